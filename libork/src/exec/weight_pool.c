// SPDX-License-Identifier: MIT
/*
 * Every buffer costs a guard and a mapping, so small weights share slabs. A slab
 * holds weights of one size, since a model has few sizes and many of each.
 */
#include "exec/weight_pool.h"

#include "base/memory.h"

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
	uint64_t dirty;
	size_t users[SLAB_SLOTS];
};

static size_t room_in(const struct ork_workspaces *workspaces, const struct drm_ork_query *query,
		      uint32_t space)
{
	size_t staged = workspaces->bytes[space];
	size_t taken = query->space_used[space] + BUFFER_OVERHEAD + workspaces->room -
		       MIN(staged, workspaces->room);

	return query->space_size - MIN(taken, query->space_size);
}

/* Creates the buffer in the first space that has room for a slot at least. */
static int fill_slab(struct ork_workspaces *workspaces, struct ork_slab *slab, size_t slots,
		     struct ork_error *err)
{
	struct drm_ork_query query;
	int ret = ork_device_query(workspaces->device, &query, sizeof(query), err);

	if (ret)
		return ret;
	for (uint32_t space = 0; space < MIN(query.space_count, DRM_ORK_MAX_SPACES); space++) {
		size_t count = MIN(slots, room_in(workspaces, &query, space) / slab->slot_bytes);

		if (!count)
			continue;
		slab->all = UINT64_MAX >> (SLAB_SLOTS - count);
		ret = ork_memory_check(count * slab->slot_bytes, err);
		if (!ret)
			ret = ork_workspaces_reserve(workspaces, space, err);
		if (!ret)
			ret = ork_buffer_create(workspaces->device, count * slab->slot_bytes, space,
						0, &slab->buffer, err);
		/* Another client may have taken the room since the query. */
		if (ret != -ENOSPC)
			return ret;
	}
	return ork_fail(
		err, -ENOSPC,
		"no room for %zu more bytes of weights: all %u address spaces of %llu MiB are full; free some weights",
		slab->slot_bytes, query.space_count, query.space_size / MIB);
}

static void take_slot(struct ork_slab *slab, size_t users, struct ork_extent *extent)
{
	unsigned int slot = (unsigned int)__builtin_ctzll(~slab->used);

	*extent = (struct ork_extent){ slab, slab->buffer, slot * slab->slot_bytes,
				       slab->dirty >> slot & 1 };
	slab->used |= 1ULL << slot;
	slab->dirty |= 1ULL << slot;
	slab->users[slot] = users;
}

/* Returns 0 if it took a free slot, or else the slots that a new slab should have. */
static size_t take_shared(struct ork_weight_pool *pool, size_t size, size_t users,
			  struct ork_extent *extent)
{
	size_t alike = 0;

	if (size > MIN(MAX_SHARED_BYTES, pool->slab_bytes))
		return 1;
	for (struct ork_slab *slab = LIST_FIRST(&pool->slabs); slab; slab = LIST_NEXT(slab, link)) {
		if (slab->slot_bytes != size)
			continue;
		if (slab->used != slab->all) {
			take_slot(slab, users, extent);
			return 0;
		}
		alike += (size_t)__builtin_popcountll(slab->all);
	}
	/* Doubling, so that a size that stays rare wastes little. */
	alike = MAX(alike, howmany(MIN_SLAB_BYTES, size));
	return MIN(alike, MIN(SLAB_SLOTS, pool->slab_bytes / size));
}

int ork_pool_take(struct ork_weight_pool *pool, size_t size, size_t users,
		  struct ork_extent *extent, struct ork_error *err)
{
	struct ork_device *device = pool->workspaces->device;
	struct ork_slab *slab;
	size_t slots;
	int ret;

	ork_lock(device);
	slots = take_shared(pool, size, users, extent);
	ork_unlock(device);
	if (!slots)
		return 0;

	slab = calloc(1, sizeof(*slab));
	if (!slab)
		return ork_out_of_memory(err);
	slab->slot_bytes = size;
	ret = fill_slab(pool->workspaces, slab, slots, err);
	if (ret) {
		free(slab);
		return ret;
	}
	take_slot(slab, users, extent);
	ork_lock(device);
	LIST_INSERT_HEAD(&pool->slabs, slab, link);
	ork_unlock(device);
	return 0;
}

void ork_pool_give(struct ork_weight_pool *pool, const struct ork_extent *extent)
{
	struct ork_slab *slab = extent->slab;
	size_t slot;
	bool empty;

	if (!slab)
		return;
	slot = extent->offset / slab->slot_bytes;
	ork_lock(pool->workspaces->device);
	if (!--slab->users[slot])
		slab->used &= ~(1ULL << slot);
	empty = !slab->used;
	if (empty)
		LIST_REMOVE(slab, link);
	ork_unlock(pool->workspaces->device);
	if (empty) {
		ork_buffer_destroy(slab->buffer);
		free(slab);
	}
}
