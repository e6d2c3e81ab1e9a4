// SPDX-License-Identifier: MIT
/*
 * Every buffer costs a guard and a mapping, so small weights share slabs. A slab
 * holds weights of one size, since a model has few sizes and many of each.
 */
#include "exec/weight_pool.h"

#include <stdlib.h>

#define SLAB_SLOTS 64
#define MIN_SLAB_BYTES (64 * KIB)
/* At most this much of a larger weight's space goes to its guard. */
#define MAX_SHARED_BYTES (32 * (size_t)DRM_ORK_INPUT_GUARD)
/* The guard, and rounding up to the largest page size. */
#define BUFFER_OVERHEAD (DRM_ORK_INPUT_GUARD + 64 * KIB)

struct ork_slab {
	LIST_ENTRY(ork_slab) link;
	struct ork_buffer *buffer;
	size_t slot_bytes;
	uint64_t all; /* a bit for each slot */
	uint64_t used;
};

static size_t room_in(const struct ork_arena *arena, const struct drm_ork_query *query,
		      uint32_t space)
{
	size_t staged = arena->staged[space];
	size_t taken = query->space_used[space] + BUFFER_OVERHEAD + arena->staging_room -
		       MIN(staged, arena->staging_room);

	return query->space_size - MIN(taken, query->space_size);
}

/* Creates the buffer in the first space that has room for a slot at least. */
static int fill_slab(struct ork_arena *arena, struct ork_slab *slab, size_t slots,
		     struct ork_error *err)
{
	struct drm_ork_query query;
	int ret = ork_device_query(arena->device, &query, sizeof(query), err);

	if (ret)
		return ret;
	for (uint32_t space = 0; space < MIN(query.space_count, DRM_ORK_MAX_SPACES); space++) {
		size_t count = MIN(slots, room_in(arena, &query, space) / slab->slot_bytes);

		if (!count)
			continue;
		slab->all = UINT64_MAX >> (SLAB_SLOTS - count);
		ret = ork_buffer_create(arena->device, count * slab->slot_bytes, space, 0,
					&slab->buffer, err);
		/* Another client may have taken the room since the query. */
		if (ret != -ENOSPC)
			return ret;
	}
	return ork_fail(
		err, -ENOSPC,
		"no room for %zu more bytes of weights: all %u address spaces of %llu MiB are full; free some weights",
		slab->slot_bytes, query.space_count, query.space_size / MIB);
}

static void take_slot(struct ork_slab *slab, struct ork_extent *extent)
{
	unsigned int slot = (unsigned int)__builtin_ctzll(~slab->used);

	slab->used |= 1ULL << slot;
	*extent = (struct ork_extent){ slab, slab->buffer, slot * slab->slot_bytes };
}

int ork_arena_take(struct ork_arena *arena, size_t size, struct ork_extent *extent,
		   struct ork_error *err)
{
	size_t alike = 0, slots = 1;
	struct ork_slab *slab;
	int ret;

	if (size <= MIN(MAX_SHARED_BYTES, arena->slab_bytes)) {
		for (slab = LIST_FIRST(&arena->slabs); slab; slab = LIST_NEXT(slab, link)) {
			if (slab->slot_bytes != size)
				continue;
			if (slab->used != slab->all) {
				take_slot(slab, extent);
				return 0;
			}
			alike += (size_t)__builtin_popcountll(slab->all);
		}
		/* Doubling, so that a size that stays rare wastes little. */
		slots = MAX(alike, howmany(MIN_SLAB_BYTES, size));
		slots = MIN(slots, MIN(SLAB_SLOTS, arena->slab_bytes / size));
	}

	slab = calloc(1, sizeof(*slab));
	if (!slab)
		return ork_out_of_memory(err);
	slab->slot_bytes = size;
	ret = fill_slab(arena, slab, slots, err);
	if (ret) {
		free(slab);
		return ret;
	}
	LIST_INSERT_HEAD(&arena->slabs, slab, link);
	take_slot(slab, extent);
	return 0;
}

void ork_arena_give(const struct ork_extent *extent)
{
	struct ork_slab *slab = extent->slab;

	if (!slab)
		return;
	slab->used &= ~(1ULL << extent->offset / slab->slot_bytes);
	if (slab->used)
		return;
	LIST_REMOVE(slab, link);
	ork_buffer_destroy(slab->buffer);
	free(slab);
}
