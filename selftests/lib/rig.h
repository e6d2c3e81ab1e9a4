/* SPDX-License-Identifier: MIT */
/*
 * A chain with its data, driven through the raw ioctls. Each task is a matmul of its own. There
 * is a slot and a buffer for each operand, in which the tasks lie back to back with no byte to
 * spare. Tests may change any field between the steps.
 */
#ifndef SELFTESTS_RIG_H
#define SELFTESTS_RIG_H

#include <stdbool.h>

#include "layout.h"
#include "npu.h"

#define RIG_ALL_RERUNS UINT32_MAX
#define RIG_SPARE_SLOT DRM_ORK_OPERANDS

struct rig_task {
	struct ork_program program;
	__u64 words[ORK_PROGRAM_WORDS];
	void *plain[DRM_ORK_OUTPUT]; /* the two inputs */
	bool shares_weights;
	bool ends_core;
};

struct rig {
	int fd;
	uint32_t space;
	struct rng rng;
	uint32_t task_count;
	struct rig_task *tasks;
	size_t sizes[DRM_ORK_OPERANDS];
	struct npu_buffer buffers[DRM_ORK_OPERANDS];

	/* The ioctls' arguments. */
	struct drm_ork_task *descriptors;
	struct drm_ork_chain_create create;
	struct drm_ork_binding bindings[RIG_SPARE_SLOT + 1];
	uint32_t binding_count;
	struct drm_ork_chain_submit submit;
	struct drm_ork_count *counts;
};

struct rig *rig_new(int fd, uint64_t seed);
/* Appends a task; go through the cores in order. Shared weights are the previous task's. */
void rig_add(struct rig *rig, uint32_t core, struct ork_program shape, bool share_weights);
/* A new rig with @tasks tasks on each of @cores. Those of a core share weights in pairs. */
struct rig *rig_plan(int fd, struct ork_program shape, uint32_t cores, uint32_t tasks);
/* Moves a task's operand, in the programs alone. */
void rig_set_offset(struct rig *rig, uint32_t task, enum drm_ork_operand operand, uint32_t offset);
int rig_create_chain(struct rig *rig);
/* Creates the chain and the buffers, and fills the inputs. A failure aborts the test. */
struct rig *rig_build(struct rig *rig);
/* Gives a built rig a new chain, in which one operand starts a slot of its own in its old place. */
void rig_use_spare_slot(struct rig *rig, uint32_t task, enum drm_ork_operand operand);
/* Frees the kernel's objects too, unless @fd is negative. */
void rig_free(struct rig *rig);

/* Draws an input anew, so that an earlier result cannot pass for the next. */
void rig_refresh(struct rig *rig, enum drm_ork_operand input);
/* Packs an input's plain values. Syncs weights, but leaves activations to the submit. */
void rig_upload(struct rig *rig, enum drm_ork_operand input);

/* Fills in @submit for a new job, and returns it. */
struct drm_ork_chain_submit *rig_prepare(struct rig *rig, uint32_t flags, uint32_t reruns);
int rig_submit(struct rig *rig, uint32_t flags, uint32_t reruns);
int rig_drain(struct rig *rig, uint32_t progress, int64_t deadline_ns);
/* Waits for the verdict. */
int rig_wait(struct rig *rig);
/* With new activations, submits and drains in one call. */
int rig_run(struct rig *rig, uint32_t reruns);

/* The atoms that the kernel has to count for a task. */
uint32_t rig_atoms(const struct rig *rig, uint32_t task);
size_t rig_task_wrong(const struct rig *rig, uint32_t task);
/* Whether every count and frontier is at its end and every cell is right. Prints what is not. */
bool rig_exact(const struct rig *rig);

#endif /* SELFTESTS_RIG_H */
