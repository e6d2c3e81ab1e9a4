/* SPDX-License-Identifier: MIT */
/* A workspace is a device buffer that a run borrows, for a pack or for the NPU's output. */
#ifndef ORK_EXEC_WORKSPACE_H
#define ORK_EXEC_WORKSPACE_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "base/util.h"
#include "device/device.h"

struct ork_workspace {
	LIST_ENTRY(ork_workspace) link;
	struct ork_buffer *buffer;
	size_t seeded; /* bytes */
	bool kept;
};

struct ork_workspaces {
	struct ork_device *device;
	size_t room; /* that weights leave free in each address space */
	atomic_size_t bytes[DRM_ORK_MAX_SPACES];
	atomic_bool reserved[DRM_ORK_MAX_SPACES];
	LIST_HEAD(, ork_workspace) idle[DRM_ORK_MAX_SPACES];
};

/* Keeps the least that any run needs for good, so that nobody else can crowd this context out. */
int ork_workspaces_reserve(struct ork_workspaces *pool, uint32_t space, struct ork_error *err);
/* Frees the idle ones. With @all, also those that are kept. */
void ork_workspaces_trim(struct ork_workspaces *pool, uint32_t space, bool all);

/* @flags are the buffer's. For 0 bytes, gives NULL. */
int ork_workspace_take(struct ork_workspaces *pool, uint32_t space, uint32_t flags, size_t bytes,
		       struct ork_workspace **workspace, struct ork_error *err);
/* Accepts NULL. */
void ork_workspace_give(struct ork_workspaces *pool, struct ork_workspace *workspace);

static inline size_t ork_workspace_size(const struct ork_workspace *workspace)
{
	return workspace ? ork_buffer_size(workspace->buffer) : 0;
}

/* Marks an output as unwritten now, so that the NPU need not wait for that later. */
void ork_workspace_seed(struct ork_workspace *workspace, size_t bytes,
			const struct ork_threads *threads);

#endif /* ORK_EXEC_WORKSPACE_H */
