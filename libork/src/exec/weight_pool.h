/* SPDX-License-Identifier: MIT */
/* Device memory for weights, across the address spaces. The caller serialises. */
#ifndef ORK_MATMUL_ARENA_H
#define ORK_MATMUL_ARENA_H

#include <stdatomic.h>
#include <sys/queue.h>

#include <ork/chain.h>

#include "base/util.h"

struct ork_arena {
	struct ork_device *device;
	size_t slab_bytes; /* the most in a shared buffer */
	size_t staging_room; /* kept free of weights in each space */
	atomic_size_t staged[DRM_ORK_MAX_SPACES]; /* how much of that room is in use */
	LIST_HEAD(, ork_slab) slabs;
};

struct ork_extent {
	struct ork_slab *slab;
	struct ork_buffer *buffer;
	size_t offset;
};

int ork_arena_take(struct ork_arena *arena, size_t size, struct ork_extent *extent,
		   struct ork_error *err);
/* Accepts a zeroed extent. */
void ork_arena_give(const struct ork_extent *extent);

#endif /* ORK_MATMUL_ARENA_H */
