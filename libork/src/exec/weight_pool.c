// SPDX-License-Identifier: MIT
/*
 * Every buffer costs a guard and a mapping, so weights share them. What is given back joins its
 * free neighbours, and is listed by size. A buffer goes once all of it is free.
 */
#include "exec/weight_pool.h"

#include "base/util.h"

#define MIN_BUFFER_BYTES (64 * KIB)
/* A larger weight gets a buffer of just its size, and loses little to the guard. */
#define MAX_SMALL_BYTES (32 * (size_t)DRM_ORK_INPUT_GUARD)
/* The guard, and rounding up to the largest page size. */
#define BUFFER_OVERHEAD (DRM_ORK_INPUT_GUARD + 64 * KIB)
/* In a size's own class, where some may be too small. Searching on would cost quadratic time. */
#define MAX_LOOKS 8

/* Sizes are whole cells. */
static size_t class_of(size_t size)
{
	size_t top = 63 - (size_t)__builtin_clzll(size);

	return 8 * (top - 3) + (size >> (top - 3) & 7);
}

/* This and the next two need the lock. */
static void set_free(struct ork_weight_pool *pool, struct ork_allocation *allocation, bool free)
{
	allocation->free = free;
	pool->free_bytes += free ? allocation->size : -allocation->size;
	if (free)
		LIST_INSERT_HEAD(&pool->free[class_of(allocation->size)], allocation, link);
	else
		LIST_REMOVE(allocation, link);
}

static struct ork_allocation *take_free(struct ork_weight_pool *pool, size_t size)
{
	for (size_t class = class_of(size); class < ORK_SIZE_CLASSES; class ++) {
		struct ork_allocation *a = LIST_FIRST(&pool->free[class]);

		for (int looks = 0; a && looks < MAX_LOOKS; looks++, a = LIST_NEXT(a, link)) {
			if (a->size >= size) {
				set_free(pool, a, false);
				return a;
			}
		}
	}
	return NULL;
}

static void join_next(struct ork_allocation *allocation)
{
	struct ork_allocation *next = allocation->after;

	allocation->size += next->size;
	allocation->after = next->after;
	if (next->after)
		next->after->before = allocation;
	free(next);
}

static size_t room_in(const struct ork_workspaces *workspaces, const struct drm_ork_query *query,
		      uint32_t space)
{
	size_t held = workspaces->bytes[space];
	size_t taken = query->space_used[space] + BUFFER_OVERHEAD + workspaces->room -
		       MIN(held, workspaces->room);

	return (query->space_size - MIN(taken, query->space_size)) / KIB * KIB;
}

static int refuse(uint64_t bytes, const struct drm_ork_query *query, struct ork_error *err)
{
	return ork_fail(
		err, -ENOSPC,
		"no room for %llu more bytes of weights in the NPU's %u address spaces of %llu MiB; free some weights",
		(unsigned long long)bytes, query->space_count, query->space_size / MIB);
}

int ork_pool_check(struct ork_weight_pool *pool, uint64_t bytes, struct ork_error *err)
{
	struct drm_ork_query query;
	uint64_t idle = pool->free_bytes, more = bytes - MIN(bytes, idle), room = 0;
	int ret;

	/* So little is tried as quickly as it is checked. */
	if (more <= pool->shared_bytes)
		return 0;
	ret = ork_device_query(pool->workspaces->device, &query, sizeof(query), err);
	if (ret)
		return ret;
	for (uint32_t space = 0; space < MIN(query.space_count, DRM_ORK_MAX_SPACES); space++)
		room += room_in(pool->workspaces, &query, space);
	return more > room ? refuse(bytes, &query, err) : ork_memory_check(more, err);
}

/* Gives @new a buffer of @size or more, in the first space that has room. */
static int grow(struct ork_weight_pool *pool, struct ork_allocation *new, size_t size,
		struct ork_error *err)
{
	struct ork_workspaces *workspaces = pool->workspaces;
	/* In proportion to what there is, so that buffers are few and little of them lies idle. */
	size_t held = pool->bytes, ample = MIN(MAX(held / 4, MIN_BUFFER_BYTES), pool->shared_bytes);
	struct drm_ork_query query;
	int ret = ork_device_query(workspaces->device, &query, sizeof(query), err);

	if (ret)
		return ret;
	for (uint32_t space = 0; space < MIN(query.space_count, DRM_ORK_MAX_SPACES); space++) {
		size_t room = room_in(workspaces, &query, space);

		if (room < size)
			continue;
		/* NOLINTNEXTLINE(*.DivideZero): no weight is empty */
		new->size = size > MAX_SMALL_BYTES ? size : MIN(roundup(ample, size), room);
		ret = ork_memory_check(new->size, err);
		if (!ret)
			ret = ork_workspaces_reserve(workspaces, space, err);
		if (!ret)
			ret = ork_buffer_create(workspaces->device, new->size, space, 0,
						&new->buffer, err);
		pool->bytes += ret ? 0 : new->size;
		/* Another client may have taken the room since the query. */
		if (ret != -ENOSPC)
			return ret;
	}
	return refuse(size, &query, err);
}

int ork_pool_take(struct ork_weight_pool *pool, size_t size, struct ork_allocation **allocation,
		  struct ork_error *err)
{
	struct ork_allocation *found;
	int ret = 0;

	ork_lock(pool->workspaces->device);
	found = take_free(pool, size);
	ork_unlock(pool->workspaces->device);
	if (!found) {
		found = calloc(1, sizeof(*found));
		ret = found ? grow(pool, found, size, err) : ork_out_of_memory(err);
	}
	*allocation = ret ? NULL : found;
	if (ret)
		free(found);
	else if (found->size > size)
		ork_pool_give(pool, ork_pool_split(pool, found, size));
	return ret;
}

struct ork_allocation *ork_pool_split(struct ork_weight_pool *pool,
				      struct ork_allocation *allocation, size_t size)
{
	struct ork_allocation *rest = malloc(sizeof(*rest));

	if (!rest)
		return NULL;
	ork_lock(pool->workspaces->device);
	*rest = (struct ork_allocation){ allocation->buffer, allocation->offset + size,
					 allocation->size - size, .before = allocation,
					 allocation->after };
	if (rest->after)
		rest->after->before = rest;
	allocation->after = rest;
	allocation->size = size;
	ork_unlock(pool->workspaces->device);
	return rest;
}

void ork_pool_give(struct ork_weight_pool *pool, struct ork_allocation *allocation)
{
	bool whole;

	if (!allocation)
		return;
	ork_lock(pool->workspaces->device);
	if (allocation->after && allocation->after->free) {
		set_free(pool, allocation->after, false);
		join_next(allocation);
	}
	if (allocation->before && allocation->before->free) {
		allocation = allocation->before;
		set_free(pool, allocation, false);
		join_next(allocation);
	}
	whole = !allocation->before && !allocation->after;
	if (!whole)
		set_free(pool, allocation, true);
	ork_unlock(pool->workspaces->device);
	if (whole) {
		pool->bytes -= allocation->size;
		ork_buffer_destroy(allocation->buffer);
		free(allocation);
	}
}
