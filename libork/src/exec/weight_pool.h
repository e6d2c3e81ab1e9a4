/* SPDX-License-Identifier: MIT */
/* Device memory for weights, across the address spaces. */
#ifndef ORK_EXEC_WEIGHT_POOL_H
#define ORK_EXEC_WEIGHT_POOL_H

#include "exec/workspace.h"

/* Eight for each doubling of the size, up to 2^34 bytes. */
#define ORK_SIZE_CLASSES 256

/* Some of a buffer. */
struct ork_allocation {
	struct ork_buffer *buffer;
	size_t offset;
	size_t size;
	bool free;
	LIST_ENTRY(ork_allocation) link; /* if it is free */
	struct ork_allocation *before, *after; /* in the buffer */
};

struct ork_weight_pool {
	struct ork_workspaces *workspaces;
	size_t shared_bytes; /* the most in a buffer that is made for small weights */
	atomic_size_t bytes;
	atomic_size_t free_bytes;
	LIST_HEAD(, ork_allocation) free[ORK_SIZE_CLASSES];
};

/* Fails at once if so many more bytes cannot fit in the address spaces, or in memory. */
int ork_pool_check(struct ork_weight_pool *pool, uint64_t bytes, struct ork_error *err);
int ork_pool_take(struct ork_weight_pool *pool, size_t size, struct ork_allocation **allocation,
		  struct ork_error *err);
/* Makes all beyond @size an allocation of its own, and returns that; NULL if out of memory. */
struct ork_allocation *ork_pool_split(struct ork_weight_pool *pool,
				      struct ork_allocation *allocation, size_t size);
/* Accepts NULL. */
void ork_pool_give(struct ork_weight_pool *pool, struct ork_allocation *allocation);

#endif /* ORK_EXEC_WEIGHT_POOL_H */
