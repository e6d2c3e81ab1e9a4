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
	const struct ork_task *task = &drain->chain->tasks[index];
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

/* The contiguous piece at @position: returns its size, and where it is in @offset. */
static u32 ork_region_chunk(const struct ork_region *region, u32 position, u32 *offset)
{
	u32 into_run = position % region->run;

	*offset = region->start + position / region->run * region->stride + into_run;
	return min_t(u32, region->run - into_run, ORK_CHUNK_BYTES);
}

static void ork_region_seed(const struct ork_region *region)
{
	u32 position, offset, size;

	for (position = 0; position < region->bytes; position += size) {
		size = ork_region_chunk(region, position, &offset);
		ork_lines_seed(region->mem->cpu + offset, size, region->seed);
		ork_mem_clean(region->mem, offset, size);
		cond_resched();
	}
}

/* Seeds whole lines with a fresh value, and returns that. */
u64 ork_seed_range(const struct ork_mem *mem, size_t offset, size_t size)
{
	u64 seed = ork_seed_from(get_random_u64());
	struct ork_region region = { mem, seed, offset, size, size, size };

	ork_region_seed(&region);
	return seed;
}

/* Reads memory afresh, and returns the bytes before the first line with a hole. */
static u32 ork_region_scan(const struct ork_region *region, u32 offset, u32 size)
{
	ork_mem_invalidate(region->mem, offset, size);
	return ork_lines_landed(region->mem->cpu + offset, size, region->seed);
}

/* One line says cheaply that a scan would fail. It never stands in for one. */
static bool ork_region_peek(const struct ork_region *region, u32 position)
{
	u32 offset;

	ork_region_chunk(region, position, &offset);
	return ork_region_scan(region, offset, ORK_LINE_BYTES);
}

/* Returns false if the cursor stopped inside the task. */
static bool ork_drain_advance_task(struct ork_drain *drain, struct ork_cursor *cursor, u32 index)
{
	struct ork_region region = ork_task_region(drain, index);
	/* Chunks need no peek if they are tiny, or once the task's last line has landed. */
	bool peek = region.run > ORK_BATCH_ROW_BYTES &&
		    (region.bytes - cursor->position <= ORK_CHUNK_BYTES ||
		     !ork_region_peek(&region, region.bytes - ORK_LINE_BYTES));

	if (cursor->at_hole && !ork_region_peek(&region, cursor->position))
		return false;
	while (cursor->position < region.bytes) {
		u32 offset, size = ork_region_chunk(&region, cursor->position, &offset);
		u32 landed;

		if (peek && !ork_region_peek(&region, cursor->position + size - ORK_LINE_BYTES))
			return false;
		landed = ork_region_scan(&region, offset, size);
		cursor->position += landed;
		cursor->at_hole = landed < size;
		drain->landed_bytes += landed;
		if (cursor->at_hole)
			return false;
		cond_resched();
	}
	return true;
}

/* Moves each core's cursor up to its first hole. Returns a figure that grows if one moved. */
u64 ork_drain_advance(struct ork_drain *drain)
{
	const struct ork_chain *chain = drain->chain;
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
	const struct ork_chain *chain = drain->chain;
	u64 seed = ork_seed_from(get_random_u64());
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

void ork_drain_init(struct ork_drain *drain, const struct ork_chain *chain,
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
	u32 position, offset, size, i, atoms = 0;

	for (position = 0; position < region->bytes; position += size) {
		size = ork_region_chunk(region, position, &offset);
		ork_mem_invalidate(region->mem, offset, size);
		for (i = 0; i < size; i += ORK_ATOM_BYTES)
			atoms += ork_atom_landed(region->mem->cpu + offset + i, region->seed);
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
