/* SPDX-License-Identifier: MIT */
/* Device memory for weights, across the address spaces. */
#ifndef ORK_EXEC_WEIGHT_POOL_H
#define ORK_EXEC_WEIGHT_POOL_H

#include "exec/workspace.h"

struct ork_weight_pool {
	struct ork_workspaces *workspaces;
	size_t slab_bytes; /* the most in a buffer that unrelated weights share */
	LIST_HEAD(, ork_slab) slabs;
};

struct ork_extent {
	struct ork_slab *slab;
	struct ork_buffer *buffer;
	size_t offset;
	bool dirty; /* it may hold an earlier weight, and not zeros */
};

/* It is free again once @users have given it back. */
int ork_pool_take(struct ork_weight_pool *pool, size_t size, size_t users,
		  struct ork_extent *extent, struct ork_error *err);
/* Accepts a zeroed extent, and one whose offset has moved within it. */
void ork_pool_give(struct ork_weight_pool *pool, const struct ork_extent *extent);

#endif /* ORK_EXEC_WEIGHT_POOL_H */
