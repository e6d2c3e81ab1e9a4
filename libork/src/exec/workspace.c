// SPDX-License-Identifier: MIT
#include "exec/workspace.h"

#include "format/unpack_c.h"
#include "api/op.h"
#include "format/pack_a.h"

#define MIN_STAGING_BYTES (64 * KIB)
/* Each is a system call, and the last leaves this share of the gather for the end. */
#define MAX_WAKEUPS 16

struct ork_demand ork_demand_of(const struct ork_kick *kick)
{
	const struct ork_piece *first = kick->pieces;
	uint64_t cells = 0;

	/* A single row is bound by reading the weights, however wide it is. */
	for (const struct ork_piece *p = first; p < first + kick->count; p++)
		if (p->op->m > 1)
			cells += (uint64_t)p->block.rows * p->block.region.columns.count;
	return (struct ork_demand){
		.space = ork_weight_space(first->op->weight, first->part),
		.a_bytes = kick->a_bytes,
		.c_bytes = kick->c_bytes,
		.large = cells >= ORK_STREAM_CELLS,
	};
}

static void free_buffer(struct ork_arena *arena, struct ork_buffer **buffer)
{
	if (!*buffer)
		return;
	arena->staged[ork_buffer_space(*buffer)] -= ork_buffer_size(*buffer);
	ork_buffer_destroy(*buffer);
	*buffer = NULL;
}

static int grow_buffer(struct ork_arena *arena, struct ork_buffer **buffer, size_t needed,
		       uint32_t space, uint32_t flags, struct ork_error *err)
{
	size_t size = MIN_STAGING_BYTES;
	int ret;

	if (needed <= (*buffer ? ork_buffer_size(*buffer) : 0))
		return 0;
	free_buffer(arena, buffer);
	while (size < needed)
		size *= 2;
	ret = ork_buffer_create(arena->device, size, space, flags, buffer, err);
	if (!ret)
		arena->staged[space] += size;
	return ret;
}

int ork_lane_provide(struct ork_lane *lane, const struct ork_demand *demand, struct ork_error *err)
{
	struct ork_staging *staging = &lane->staging[demand->space];
	int ret = grow_buffer(lane->arena, &staging->a, demand->a_bytes, demand->space, 0, err);

	if (ret)
		return ret;
	if (staging->c && demand->c_bytes > ork_buffer_size(staging->c))
		staging->seeded = 0;
	return grow_buffer(lane->arena, &staging->c, demand->c_bytes, demand->space,
			   DRM_ORK_BUFFER_OUTPUT, err);
}

void ork_lane_seed(struct ork_lane *lane, const struct ork_demand *demand)
{
	struct ork_staging *staging = &lane->staging[demand->space];

	/* If this fails, the submit seeds. */
	if (staging->seeded < demand->c_bytes &&
	    !ork_buffer_seed(staging->c, 0, demand->c_bytes, NULL))
		staging->seeded = demand->c_bytes;
}

void ork_lane_free_staging(struct ork_lane *lane, uint32_t space)
{
	free_buffer(lane->arena, &lane->staging[space].a);
	free_buffer(lane->arena, &lane->staging[space].c);
	lane->staging[space].seeded = 0;
}

/* Each binding is as small as the plan says, so the kernel holds the programs to the plan. */
static void bind(struct ork_lane *lane, uint32_t slot, const struct ork_buffer *buffer,
		 size_t offset, size_t size)
{
	lane->bindings[slot] = (struct drm_ork_binding){
		.handle = size ? ork_buffer_handle(buffer) : 0,
		.offset = offset,
		.size = size,
	};
}

static const uint8_t *c_in_place(const struct ork_piece *piece)
{
	return ork_op_c(piece->op, piece->first_row, piece->block.region.columns.first);
}

int ork_lane_load(struct ork_lane *lane, struct ork_error *err)
{
	const struct ork_staging *staging = &lane->staging[lane->demand.space];
	const struct ork_kick *kick = &lane->kick;

	bind(lane, DRM_ORK_ACTIVATION, staging->a, 0, kick->a_bytes);
	bind(lane, DRM_ORK_OUTPUT, staging->c, 0, kick->c_bytes);
	for (const struct ork_piece *p = kick->pieces; p < kick->pieces + kick->count; p++) {
		const struct ork_extent *part = &p->op->weight->parts[p->part];
		const struct ork_block *block = &p->block;
		const struct ork_op *op = p->op;
		int ret = 0;

		bind(lane, block->slots[DRM_ORK_WEIGHT], part->buffer, part->offset,
		     ork_region_bytes(&block->layout, &block->part));
		if (p->c_in_place)
			bind(lane, block->slots[DRM_ORK_OUTPUT], op->c_buffer,
			     ork_offset_in(op->c_buffer, c_in_place(p)), ork_block_c_bytes(block));
		if (p->a_in_place)
			bind(lane, block->slots[DRM_ORK_ACTIVATION], op->a_buffer,
			     ork_offset_in(op->a_buffer, ork_op_a(op, p->first_row, 0)),
			     ork_block_a_bytes(block));
		else if (!p->a_shared)
			ret = ork_stage(p, ork_buffer_data(staging->a), ork_buffer_size(staging->a),
					err);
		if (ret)
			return ret;
	}
	lane->job.bindings = lane->bindings;
	lane->job.binding_count = kick->slot_count;
	return 0;
}

const uint8_t *ork_lane_output(const struct ork_lane *lane, const struct ork_piece *piece)
{
	if (piece->c_in_place)
		return c_in_place(piece);
	return (const uint8_t *)ork_buffer_data(lane->staging[lane->demand.space].c) +
	       piece->block.c_offset;
}

int ork_lane_submit(struct ork_lane *lane, bool drain, struct ork_error *err)
{
	int ret = (drain ? ork_chain_run : ork_chain_submit)(lane->cached->chain, &lane->job, err);

	memset(lane->gathered, 0, sizeof(lane->gathered));
	if (lane->job.id && lane->kick.c_bytes)
		lane->staging[lane->demand.space].seeded = 0;
	lane->queued = !ret && !drain;
	return ret;
}

/* Gathers the cells that end behind @frontier, in the order of their pieces. */
static int gather_to(struct ork_lane *lane, const uint32_t *frontier, int64_t *carry,
		     struct ork_error *err)
{
	const struct ork_schedule *schedule = &lane->cached->schedule;

	for (uint32_t i = 0; i < schedule->cell_count; i++) {
		const struct ork_cell *cell = &schedule->cells[i];
		const struct ork_piece *piece = &lane->kick.pieces[cell->piece];
		int ret = 0;

		if (cell->end <= lane->gathered[cell->core] || cell->end > frontier[cell->core])
			continue;
		if (!piece->c_in_place)
			ret = ork_gather(piece, cell, ork_lane_output(lane, piece), carry, err);
		if (ret)
			return ret;
		lane->gathered[cell->core] = cell->end;
	}
	return 0;
}

int ork_lane_gather(struct ork_lane *lane, int64_t *carry, struct ork_error *err)
{
	return gather_to(lane, lane->cached->schedule.task_count, carry, err);
}

/* Early results come in any order, and may have to be gathered again. */
static bool may_gather_early(const struct ork_kick *kick)
{
	for (const struct ork_piece *p = kick->pieces; p < kick->pieces + kick->count; p++) {
		if (!ork_gather_repeatable(p))
			return false;
		for (const struct ork_piece *earlier = kick->pieces; earlier < p; earlier++)
			if (ork_ops_collide(earlier->op, p->op))
				return false;
	}
	return true;
}

/* The least progress at which another cell can be ready; 0 for the verdict. */
static uint32_t next_progress(const struct ork_lane *lane, const uint32_t *frontier)
{
	const struct ork_cached *cached = lane->cached;
	uint32_t step = cached->programs, progress = 0;

	for (uint32_t i = 0; i < cached->schedule.cell_count; i++) {
		const struct ork_cell *cell = &cached->schedule.cells[i];

		if (cell->end > frontier[cell->core])
			step = MIN(step, cell->end - frontier[cell->core]);
	}
	for (uint32_t core = 0; core < ORK_MAX_CORES; core++)
		progress += frontier[core];
	progress += MAX(step, cached->programs / MAX_WAKEUPS);
	return progress < cached->programs ? progress : 0;
}

int ork_lane_drain(struct ork_lane *lane, bool gather, struct ork_error *err)
{
	static const uint32_t start[ORK_MAX_CORES];
	bool early =
		gather && lane->demand.large && lane->kick.c_bytes && may_gather_early(&lane->kick);
	uint32_t progress = early ? next_progress(lane, start) : 0, attempt = 0;
	struct ork_job *job = &lane->job;
	int ret;

	for (;;) {
		ret = ork_chain_drain(lane->cached->chain, job, progress, DRM_ORK_FOREVER, err);
		if (job->attempt != attempt)
			memset(lane->gathered, 0, sizeof(lane->gathered));
		attempt = job->attempt;
		if (ret != -EINPROGRESS)
			break;
		gather_to(lane, job->frontier, NULL, NULL);
		progress = next_progress(lane, job->frontier);
	}
	lane->queued = false;
	return ret;
}
