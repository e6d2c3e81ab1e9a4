// SPDX-License-Identifier: GPL-2.0-only
/*
 * The drain: which of a chain's output has landed.
 *
 * The interrupt proves nothing: it can precede the writes, and it arrives when
 * tasks were dropped. Nor does any one cell, since tasks drop out of the middle
 * and writes land out of order. So every atom of output is seeded with a random
 * value before the kick, and has landed once it no longer holds that value. A
 * result that equals the seed by chance can only look missing, never present.
 */
#include <linux/minmax.h>
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/string.h>

#include "ork_drain.h"
#include "ork_lines.h"
#include "ork_mem.h"

/* Small enough to stay in the L1 cache, and to trail the NPU closely. */
#define ORK_CHUNK_BYTES		SZ_32K

/* The bytes of a task's output that count: runs, at a stride. */
struct ork_region {
	const struct ork_mem *mem;
	u64 seed;
	u32 start;
	u32 run;
	u32 stride;
	u32 bytes;
};

static struct ork_region ork_task_region(const struct ork_drain *drain, u32 index)
{
	const struct ork_ktask *task = &drain->chain->tasks[index];
	const struct ork_binding *binding = &drain->bindings[task->slot[DRM_ORK_OUTPUT]];
	u32 extent = ork_form_extent(&task->program, DRM_ORK_OUTPUT);
	u32 row_factor = ork_form_get(task->program.form)->row_factor;
	struct ork_region region = {
		.mem = binding->mem,
		.seed = binding->seed,
		.start = binding->offset + task->program.offset[DRM_ORK_OUTPUT],
		.run = extent,
		.stride = extent,
		.bytes = extent,
	};

	/* Padding lands before the core's next task does, so only the last one's counts. */
	if (row_factor > 1 && !task->last) {
		region.run = ORK_BATCH_ROW_BYTES;
		region.stride = ORK_BATCH_ROW_BYTES * row_factor;
		region.bytes = extent / row_factor;
	}
	return region;
}

/* A position counts only the bytes that count. This is where it lies in the buffer. */
static u32 ork_region_offset(const struct ork_region *region, u32 position)
{
	return region->start + position / region->run * region->stride + position % region->run;
}

/* Where the chunk from @position ends. It is synced in one call, padding and all. */
static u32 ork_region_chunk_end(const struct ork_region *region, u32 position)
{
	return min(region->bytes, position + ORK_CHUNK_BYTES / (region->stride / region->run));
}

static void ork_region_sync(const struct ork_region *region, u32 position, u32 end,
			    void (*sync)(const struct ork_mem *mem, size_t offset, size_t size))
{
	u32 offset = ork_region_offset(region, position);

	sync(region->mem, offset, ork_region_offset(region, end - 1) + 1 - offset);
}

/* The contiguous bytes from @position, up to @end at most. */
static u32 ork_region_piece(const struct ork_region *region, u32 position, u32 end)
{
	return min(region->run - position % region->run, end - position);
}

static void *ork_region_cpu(const struct ork_region *region, u32 position)
{
	return region->mem->cpu + ork_region_offset(region, position);
}

static void ork_region_seed(const struct ork_region *region)
{
	u32 start, end, position, size;

	for (start = 0; start < region->bytes; start = end) {
		end = ork_region_chunk_end(region, start);
		for (position = start; position < end; position += size) {
			size = ork_region_piece(region, position, end);
			ork_lines_seed(ork_region_cpu(region, position), size, region->seed);
		}
		ork_region_sync(region, start, end, ork_mem_clean);
		cond_resched();
	}
}

u64 ork_new_seed(void)
{
	return ork_seed_from(get_random_u64());
}

/* In whole lines. */
void ork_seed_range(const struct ork_mem *mem, size_t offset, size_t size, u64 seed)
{
	struct ork_region region = { mem, seed, offset, size, size, size };

	ork_region_seed(&region);
}

/* Reads memory afresh, and returns the position of the first line with a hole, or @end. */
static u32 ork_region_scan(const struct ork_region *region, u32 position, u32 end)
{
	u32 size, landed;

	ork_region_sync(region, position, end, ork_mem_invalidate);
	do {
		size = ork_region_piece(region, position, end);
		landed = ork_lines_landed(ork_region_cpu(region, position), size, region->seed);
		position += landed;
	} while (landed == size && position < end);
	return position;
}

/* One line says cheaply that a scan would fail. It never stands in for one. */
static bool ork_region_peek(const struct ork_region *region, u32 position)
{
	return ork_region_scan(region, position, position + ORK_LINE_BYTES) > position;
}

/* Returns false if the cursor stopped inside the task. */
static bool ork_drain_advance_task(struct ork_drain *drain, struct ork_cursor *cursor, u32 index)
{
	struct ork_region region = ork_task_region(drain, index);
	/* Chunks need no peek if they are tiny, or once the task's last line has landed. */
	bool peek = region.bytes > 2 * ORK_LINE_BYTES &&
		    (ork_region_chunk_end(&region, cursor->position) == region.bytes ||
		     !ork_region_peek(&region, region.bytes - ORK_LINE_BYTES));

	if (cursor->at_hole && !ork_region_peek(&region, cursor->position))
		return false;
	while (cursor->position < region.bytes) {
		u32 start = cursor->position, end = ork_region_chunk_end(&region, start);

		if (peek && !ork_region_peek(&region, end - ORK_LINE_BYTES))
			return false;
		cursor->position = ork_region_scan(&region, start, end);
		cursor->at_hole = cursor->position < end;
		drain->landed_bytes += cursor->position - start;
		if (cursor->at_hole)
			return false;
		cond_resched();
	}
	return true;
}

/* Moves each core's cursor up to its first hole. Returns a figure that grows if one moved. */
u64 ork_drain_advance(struct ork_drain *drain)
{
	const struct ork_kchain *chain = drain->chain;
	u64 landed_bytes;
	u32 core;

	rt_mutex_lock(&drain->lock);
	for (core = 0; core < chain->cores && !drain->closed; core++) {
		struct ork_cursor *cursor = &drain->cursors[core];

		while (cursor->task < chain->count[core] &&
		       ork_drain_advance_task(drain, cursor, chain->first[core] + cursor->task))
			*cursor = (struct ork_cursor) { .task = cursor->task + 1 };
	}
	landed_bytes = drain->landed_bytes;
	rt_mutex_unlock(&drain->lock);
	return landed_bytes;
}

/* Whether the frontier of each core in the mask is at its end. */
bool ork_drain_landed(struct ork_drain *drain, u32 cores)
{
	bool landed = true;
	u32 core;

	rt_mutex_lock(&drain->lock);
	for (core = 0; core < drain->chain->cores; core++) {
		if (cores & BIT(core) && drain->cursors[core].task < drain->chain->count[core])
			landed = false;
	}
	rt_mutex_unlock(&drain->lock);
	return landed;
}

/* Output lands before a job retires, so the vendor call has to vouch for each core too. */
void ork_drain_retire(struct ork_drain *drain, u32 cores)
{
	drain->retired |= cores;
}

/* The only way to a verdict of 0. */
bool ork_drain_done(struct ork_drain *drain)
{
	u32 all = BIT(drain->chain->cores) - 1;

	return drain->retired == all && ork_drain_landed(drain, all);
}

/* Seeds the slots that have no seed yet. */
static void ork_drain_seed(struct ork_drain *drain)
{
	const struct ork_kchain *chain = drain->chain;
	u64 seed = ork_new_seed();
	u32 i;

	for (i = 0; i < chain->task_count; i++) {
		struct ork_binding *binding = &drain->bindings[chain->tasks[i].slot[DRM_ORK_OUTPUT]];
		struct ork_region region;

		if (binding->seeded)
			continue;
		binding->seed = seed;
		region = ork_task_region(drain, i);
		ork_region_seed(&region);
	}
}

void ork_drain_init(struct ork_drain *drain, const struct ork_kchain *chain,
		    struct ork_binding *bindings)
{
	*drain = (struct ork_drain) { .chain = chain, .bindings = bindings };
	rt_mutex_init(&drain->lock);
	ork_drain_seed(drain);
}

/* Trusts nothing of the last attempt: a task that landed may have used stale weights. */
void ork_drain_restart(struct ork_drain *drain)
{
	u32 slot;

	rt_mutex_lock(&drain->lock);
	drain->attempt++;
	drain->retired = 0;
	memset(drain->cursors, 0, sizeof(drain->cursors));
	for (slot = 0; slot < drain->chain->slot_count; slot++)
		drain->bindings[slot].seeded = false;
	ork_drain_seed(drain);
	rt_mutex_unlock(&drain->lock);
}

/*
 * Ends all reading of the output, before another job may have it. A thread that
 * still waits here could otherwise invalidate that job's seeds before their clean.
 */
void ork_drain_close(struct ork_drain *drain)
{
	rt_mutex_lock(&drain->lock);
	drain->closed = true;
	rt_mutex_unlock(&drain->lock);
}

/* Reports an attempt together with its own frontiers, and returns their sum. */
u32 ork_drain_progress(struct ork_drain *drain, struct drm_ork_chain_drain *out)
{
	u32 core, tasks = 0;

	rt_mutex_lock(&drain->lock);
	out->attempt = drain->attempt;
	for (core = 0; core < DRM_ORK_MAX_CORES; core++) {
		out->frontier[core] = drain->cursors[core].task;
		tasks += out->frontier[core];
	}
	rt_mutex_unlock(&drain->lock);
	return tasks;
}

static u32 ork_region_count(const struct ork_region *region)
{
	u32 position = 0, end, atoms = 0;

	while (position < region->bytes) {
		end = ork_region_chunk_end(region, position);
		ork_region_sync(region, position, end, ork_mem_invalidate);
		for (; position < end; position += ORK_ATOM_BYTES)
			atoms += ork_atom_landed(ork_region_cpu(region, position), region->seed);
		cond_resched();
	}
	return atoms;
}

/* A task's completion count. Beyond the frontier it is read from memory now. */
struct drm_ork_count ork_drain_count(struct ork_drain *drain, u32 task)
{
	u32 core = ork_chain_core(drain->chain, task);
	struct drm_ork_count count;
	struct ork_region region;

	rt_mutex_lock(&drain->lock);
	region = ork_task_region(drain, task);
	count.total = region.bytes / ORK_ATOM_BYTES;
	if (task - drain->chain->first[core] < drain->cursors[core].task)
		count.landed = count.total;
	else
		count.landed = drain->closed ? 0 : ork_region_count(&region);
	rt_mutex_unlock(&drain->lock);
	return count;
}
