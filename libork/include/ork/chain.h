/* SPDX-License-Identifier: MIT */
/*
 * The chain layer: a thin shim over the ioctls, for callers who lay out their
 * own operands. Threads may share any object. Free buffers and chains before
 * their device.
 */
#ifndef ORK_CHAIN_H
#define ORK_CHAIN_H

#include <stddef.h>
#include <stdint.h>

#include "error.h"
#include "ork_npu_program.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ork_device;
struct ork_buffer;
struct ork_chain;

/*
 * Fails with -ENODEV if the module is not loaded, -EACCES without permission,
 * -EPROTO for an incompatible module and -ENOTRECOVERABLE for a dead device.
 */
int ork_device_open(struct ork_device **device, struct ork_error *err);
void ork_device_close(struct ork_device *device);
/* Polls readable while a verdict waits. The device keeps owning it. */
int ork_device_fd(const struct ork_device *device);
/* @size is sizeof(*query), or the size of the struct drm_ork_query2 whose base it is. */
int ork_device_query(struct ork_device *device, struct drm_ork_query *query, size_t size,
		     struct ork_error *err);

/* A zeroed, mapped buffer. @flags are DRM_ORK_BUFFER_*; an output maps read-only. */
int ork_buffer_create(struct ork_device *device, size_t size, uint32_t space, uint32_t flags,
		      struct ork_buffer **buffer, struct ork_error *err);
void ork_buffer_destroy(struct ork_buffer *buffer);
void *ork_buffer_data(const struct ork_buffer *buffer);
size_t ork_buffer_size(const struct ork_buffer *buffer);
uint32_t ork_buffer_space(const struct ork_buffer *buffer);
uint32_t ork_buffer_flags(const struct ork_buffer *buffer);
/* For a struct drm_ork_binding. */
uint32_t ork_buffer_handle(const struct ork_buffer *buffer);
/* Shows the NPU the weights that the CPU wrote. */
int ork_buffer_sync(struct ork_buffer *buffer, size_t offset, size_t size, struct ork_error *err);
/* Seeds an output ahead of its submit; see DRM_ORK_SYNC_SEED. */
int ork_buffer_seed(struct ork_buffer *buffer, size_t offset, size_t size, struct ork_error *err);

/*
 * The words of @program, for a caller that makes its own ioctls. Fails with
 * -EINVAL if no form admits it.
 */
int ork_program_build(const struct ork_program *program, __u64 words[ORK_PROGRAM_WORDS],
		      struct ork_error *err);

/* A program, and the slots that its offsets count from. */
struct ork_task {
	struct ork_program program;
	uint32_t slots[DRM_ORK_OPERANDS];
};

/* @tasks holds core 0's, then core 1's, then core 2's. */
int ork_chain_create(struct ork_device *device, const struct ork_task *tasks,
		     const uint32_t task_count[DRM_ORK_MAX_CORES], struct ork_chain **chain,
		     struct ork_error *err);
void ork_chain_destroy(struct ork_chain *chain);

/* As many reruns as the kernel allows. */
#define ORK_RERUNS_MAX UINT32_MAX

/* One run of a chain. Zero it, then fill in what you need. */
struct ork_job {
	const struct drm_ork_binding *bindings; /* in: one for each slot */
	uint32_t binding_count;
	uint32_t flags; /* in: DRM_ORK_SUBMIT_RESET, DRM_ORK_SUBMIT_SERIAL */
	uint32_t reruns; /* in: the most to make */
	uint32_t count_capacity;
	struct drm_ork_count *counts; /* out: one for each task, unless NULL */
	uint64_t id; /* out, like the rest: see struct drm_ork_chain_drain */
	uint64_t device_ns;
	uint32_t attempt;
	uint32_t miss;
	uint32_t resets;
	uint32_t frontier[DRM_ORK_MAX_CORES];
	uint64_t reserved[4];
};

/* Submits and drains in one system call. 0 means that every task landed. */
int ork_chain_run(struct ork_chain *chain, struct ork_job *job, struct ork_error *err);
/* Only queues. The bindings may be reused once this returns. */
int ork_chain_submit(struct ork_chain *chain, struct ork_job *job, struct ork_error *err);
/*
 * Waits for the verdict. Returns -EINPROGRESS once @progress tasks have landed,
 * unless that is 0, and -ETIME at @deadline_ns (CLOCK_MONOTONIC, or
 * DRM_ORK_FOREVER). After either, drain again.
 */
int ork_chain_drain(struct ork_chain *chain, struct ork_job *job, uint32_t progress,
		    int64_t deadline_ns, struct ork_error *err);

#ifdef __cplusplus
}
#endif

#endif /* ORK_CHAIN_H */
