/* SPDX-License-Identifier: MIT */
/* The ioctls, with no libork in between. Calls that return an int give 0 or a negative errno. */
#ifndef SELFTESTS_NPU_H
#define SELFTESTS_NPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ork_npu_program.h"

#define NPU_SHARED_SKIP "would reset the NPU under another program that has rknpu open"

struct npu_buffer {
	uint32_t handle;
	uint64_t mmap_offset;
	size_t size;
	uint8_t *data;
};

/* A descriptor of ork_npu's render node, or -ENODEV. */
int npu_open(void);
/* The same for any DRM driver. */
int npu_open_driver(const char *driver);
/* Once: a signal gives -EINTR. */
int npu_ioctl_once(int fd, unsigned long request, void *args);
/* Restarts after a signal, as libdrm does. */
int npu_ioctl(int fd, unsigned long request, void *args);

struct drm_ork_query npu_query(int fd);
struct drm_ork_query2 npu_query2(int fd);
bool npu_shared(int fd);

/* Creates and maps. */
int npu_buffer_try(int fd, size_t size, uint32_t space, uint32_t flags, struct npu_buffer *buffer);
/* The same, but a failure aborts the test. */
struct npu_buffer npu_buffer_create(int fd, size_t size, uint32_t space, uint32_t flags);
void npu_buffer_free(int fd, struct npu_buffer *buffer);
int npu_buffer_sync(int fd, uint32_t handle, uint32_t flags, uint64_t offset, uint64_t size);
int npu_handle_close(int fd, uint32_t handle);

int npu_chain_destroy(int fd, uint32_t handle);

#endif /* SELFTESTS_NPU_H */
