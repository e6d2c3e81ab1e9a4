// SPDX-License-Identifier: MIT
#include "plan/partition.h"

#include "plan/cost.h"

#define MAX_ROWS (1U << 30)
#define OPTION_FLAGS (ORK_OPTION_NO_RECOVERY | ORK_OPTION_BATCH_FORM)
/* With this many matmuls for each core, none needs spreading. */
#define MANY_OPS 8

struct ork_limits ork_limits_of(const struct drm_ork_query *query)
{
	static const struct drm_ork_query usual = {
		.core_count = ORK_MAX_CORES,
		.max_tasks = 4095,
		.max_slots = 1024,
		.max_buffer_size = 2048 * MIB,
		.space_size = 4096 * MIB,
	};
	const struct drm_ork_query *q = query ? query : &usual;
	size_t staging = 16 * MIB, part = MIN(1024 * MIB, q->max_buffer_size);

	/* In powers of two, so that the room that the kernel keeps does not alter plans. */
	while (staging > 64 * KIB && staging > q->space_size / 48)
		staging /= 2;
	while (part > q->space_size / 3)
		part /= 2;
	return (struct ork_limits){
		.cores = MIN(q->core_count, ORK_MAX_CORES),
		.programs = q->max_tasks,
		.pieces = MIN(q->max_slots / DRM_ORK_OPERANDS - 1, ORK_KICK_PIECES),
		.staging_bytes = staging,
		.part_bytes = part,
	};
}

int ork_options_check(const struct ork_options *options, struct ork_error *err)
{
	if (options->flags & ~OPTION_FLAGS || RESERVED_USED(options))
		return ork_fail(err, -EINVAL, "the options have unknown flags or reserved fields");
	if (options->check > ORK_CHECK_NEVER)
		return ork_fail(err, -EINVAL, "there is no check mode %u", options->check);
	if (options->tile_columns > ORK_MAX_TILE_COLUMNS)
		return ork_fail(err, -EINVAL, "tiles of %u columns are wider than the limit of %u",
				options->tile_columns, ORK_MAX_TILE_COLUMNS);
	return 0;
}

struct ork_tiling_goal ork_goal_of(const struct ork_options *options, uint32_t cores,
				   const struct ork_layout *layout, size_t count)
{
	bool batched = layout->type == ORK_I4 && options->flags & ORK_OPTION_BATCH_FORM;

	return (struct ork_tiling_goal){
		.rung = batched ? ORK_RUNG_WIDE : ORK_RUNG_FIRST,
		.cores = count / cores >= MANY_OPS ? 1 : cores,
		.alone = count == 1,
		.tile_rows = options->tile_rows,
		.tile_columns = options->tile_columns,
	};
}

int ork_op_check_shape(const struct ork_op *op, const struct ork_layout *layout,
		       struct ork_error *err)
{
	if (!op->m || op->m > MAX_ROWS)
		return ork_fail(err, -EINVAL, "M is %u, but must be 1 to %u", op->m, MAX_ROWS);
	if (op->flags & ~ORK_OP_FLAGS)
		return ork_fail(err, -EINVAL, "unknown flags %#x", op->flags & ~ORK_OP_FLAGS);
	if (op->flags & ORK_OP_W4A8 && layout->type != ORK_I4)
		return ork_fail(err, -EINVAL, "w4a8 needs an int4 weight");
	if (op->flags & ORK_OP_SCALED && layout->type == ORK_F16)
		return ork_fail(err, -EINVAL, "only integer matmuls take scales");
	return 0;
}

static void enter_part(struct ork_cursor *cursor)
{
	cursor->stack[0] = (struct ork_rectangle){
		{ 0, cursor->op->m },
		ork_grid_part(cursor->layout, &cursor->grid, cursor->part),
	};
	cursor->depth = 1;
}

void ork_cursor_start(struct ork_cursor *cursor, const struct ork_op *op,
		      const struct ork_layout *layout, const struct ork_grid *grid,
		      const struct ork_tiling_goal *goal)
{
	cursor->op = op;
	cursor->layout = layout;
	cursor->grid = *grid;
	cursor->goal = *goal;
	cursor->part = 0;
	enter_part(cursor);
}

bool ork_cursor_advance(struct ork_cursor *cursor)
{
	if (--cursor->depth)
		return true;
	if (++cursor->part == cursor->grid.parts)
		return false;
	enter_part(cursor);
	return true;
}

static uint32_t program_limit(const struct ork_block *block, const struct ork_limits *limits)
{
	return MIN(limits->programs, ork_type_rules(block->layout.type)->chain_programs);
}

/* For some whole bands of one tile. */
static uint64_t count_programs(const struct ork_block *block, uint32_t rows)
{
	uint32_t band = block->tiling.band;
	uint64_t count = 0;

	for (uint32_t s = block->region.slices.first; s < ork_span_end(block->region.slices); s++) {
		uint32_t most = ork_block_program_rows(block, s);

		count += (uint64_t)(rows / band) * howmany(band, most) + howmany(rows % band, most);
	}
	return count;
}

/* Cuts at a power of two of units, so that most pieces come out alike. */
static void cut(struct ork_span *first, struct ork_span *second, uint32_t unit)
{
	while (unit < first->count - unit)
		unit *= 2;
	first->count = unit;
	second->first += unit;
	second->count -= unit;
}

/*
 * Cutting between bands costs nothing. Cutting N stages A again, and cutting K
 * keeps the later piece from being gathered early.
 */
static void halve(struct ork_cursor *cursor, const struct ork_block *block, bool deep)
{
	struct ork_rectangle *second = &cursor->stack[cursor->depth - 1];
	struct ork_rectangle *first = &cursor->stack[cursor->depth++];
	uint32_t band = block->tiling.band / block->split, group = cursor->layout->group_slices;
	struct ork_region region = block->region;
	bool wide = !cursor->goal.whole_rows && region.columns.count > ORK_STRIPE_COLUMNS;

	*first = *second;
	if (first->rows.count > band)
		cut(&first->rows, &second->rows, band);
	else if (wide && !deep)
		cut(&first->region.columns, &second->region.columns, ORK_STRIPE_COLUMNS);
	else if (region.slices.count > 1)
		cut(&first->region.slices, &second->region.slices,
		    region.slices.count > group ? group : 1);
	else
		cut(&first->rows, &second->rows, 1);
}

int ork_cursor_peek(struct ork_cursor *cursor, const struct ork_limits *limits,
		    struct ork_piece *piece, struct ork_error *err)
{
	struct ork_block *block = &piece->block;

	*piece = (struct ork_piece){ .op = cursor->op, .goal = cursor->goal, .part = cursor->part };
	block->layout = *cursor->layout;
	block->part = ork_grid_part(cursor->layout, &cursor->grid, cursor->part);
	block->split = ork_op_split(cursor->op);
	for (;;) {
		const struct ork_rectangle *top = &cursor->stack[cursor->depth - 1];
		bool deep;
		int ret;

		piece->first_row = top->rows.first;
		block->rows = top->rows.count * block->split;
		block->region = top->region;
		ret = ork_tile(block, &cursor->goal, err);
		if (ret)
			return ret;
		deep = ork_block_a_bytes(block) > limits->staging_bytes;
		if (!deep && ork_block_c_bytes(block) <= limits->staging_bytes) {
			uint64_t programs =
				count_programs(block, block->rows) * block->tiling.tiles;

			piece->programs = (uint32_t)programs;
			if (programs <= program_limit(block, limits))
				return 0;
		}
		halve(cursor, block, deep);
	}
}

void ork_kick_start(struct ork_kick *kick, uint32_t cores)
{
	memset(kick, 0, offsetof(struct ork_kick, pieces));
	kick->cores = cores;
	kick->slot_count = DRM_ORK_OPERANDS;
}

static bool same_activation(const struct ork_piece *p, const struct ork_piece *q)
{
	const struct ork_block *a = &p->block, *b = &q->block;

	return p->op->a == q->op->a && p->op->a_stride == q->op->a_stride &&
	       p->a_in_place == q->a_in_place && p->first_row == q->first_row &&
	       a->rows == b->rows && a->split == b->split && a->layout.k == b->layout.k &&
	       a->layout.group_k == b->layout.group_k && a->layout.k_slice == b->layout.k_slice &&
	       !memcmp(&a->region.slices, &b->region.slices, sizeof(a->region.slices)) &&
	       (a->tiling.band == b->tiling.band || !ork_form_rules(a->tiling.form)->side_by_side);
}

static bool may_follow(const struct ork_kick *kick, const struct ork_limits *limits,
		       const struct ork_piece *piece)
{
	const struct ork_piece *last = &kick->pieces[kick->count - 1];

	return kick->count < limits->pieces &&
	       last->block.tiling.form == piece->block.tiling.form &&
	       (last->op != piece->op || last->part == piece->part) &&
	       kick->programs + piece->programs <= program_limit(&piece->block, limits) &&
	       kick->result_bytes + ork_block_c_bytes(&piece->block) <= limits->staging_bytes;
}

bool ork_kick_add(struct ork_kick *kick, const struct ork_limits *limits,
		  const struct ork_piece *piece)
{
	size_t a_bytes = ork_block_a_bytes(&piece->block);
	size_t c_bytes = ork_block_c_bytes(&piece->block);
	const struct ork_block *same_a = NULL, *same_b = NULL;
	struct ork_block *block;

	if (kick->count && !may_follow(kick, limits, piece))
		return false;
	for (const struct ork_piece *p = kick->pieces; p < kick->pieces + kick->count; p++) {
		if (!same_a && same_activation(p, piece))
			same_a = &p->block;
		if (p->op->weight == piece->op->weight && p->part == piece->part)
			same_b = &p->block;
	}
	if (!same_a && !piece->a_in_place && kick->a_bytes + a_bytes > limits->staging_bytes)
		return false;

	kick->pieces[kick->count] = *piece;
	kick->pieces[kick->count].a_shared = same_a;
	block = &kick->pieces[kick->count].block;
	if (same_b)
		block->slots[DRM_ORK_WEIGHT] = same_b->slots[DRM_ORK_WEIGHT];
	else
		block->slots[DRM_ORK_WEIGHT] = kick->count ? kick->slot_count++ : DRM_ORK_WEIGHT;
	if (same_a) {
		block->slots[DRM_ORK_ACTIVATION] = same_a->slots[DRM_ORK_ACTIVATION];
		block->a_offset = same_a->a_offset;
	} else if (piece->a_in_place) {
		block->slots[DRM_ORK_ACTIVATION] = kick->slot_count++;
	} else {
		block->slots[DRM_ORK_ACTIVATION] = DRM_ORK_ACTIVATION;
		block->a_offset = (uint32_t)kick->a_bytes;
		kick->a_bytes += a_bytes;
	}
	if (piece->c_in_place) {
		block->slots[DRM_ORK_OUTPUT] = kick->slot_count++;
	} else {
		block->slots[DRM_ORK_OUTPUT] = DRM_ORK_OUTPUT;
		block->c_offset = (uint32_t)kick->c_bytes;
		kick->c_bytes += c_bytes;
	}
	kick->result_bytes += c_bytes;
	kick->programs += piece->programs;
	kick->count++;
	return true;
}

/*
 * Each cell goes to the core with the least work so far, so results land in
 * about the order of the pieces, with the short last band last.
 */
static void deal_cells(const struct ork_kick *kick, uint32_t piece, struct ork_schedule *schedule,
		       double *load)
{
	const struct ork_block *block = &kick->pieces[piece].block;
	/* Batched programs reuse a tile's weights, if all its bands follow each other. */
	uint32_t height =
		block->tiling.form == ORK_FORM_I4_BATCH ? block->rows : block->tiling.band;

	for (uint32_t row = 0; row < block->rows; row += height) {
		struct ork_span rows = ork_span_until(row, height, block->rows);
		uint32_t programs = (uint32_t)count_programs(block, rows.count);
		struct ork_pace pace = ork_npu_pace(block, rows.count);

		for (uint32_t t = 0; t < block->tiling.tiles; t++) {
			struct ork_span tile = ork_block_tile(block, t);
			uint32_t core = 0;

			for (uint32_t c = 1; c < kick->cores; c++)
				if (load[c] < load[core])
					core = c;
			load[core] += ork_pace_ns(pace, tile.count);
			schedule->task_count[core] += programs;
			schedule->cells[schedule->cell_count++] =
				(struct ork_cell){ piece, core, schedule->task_count[core], rows,
						   tile };
		}
	}
}

static struct ork_task task_of(const struct ork_block *block, uint32_t slice, struct ork_span tile,
			       struct ork_span rows)
{
	struct ork_task task = {
		.program = { .form = block->tiling.form,
			     .rows = rows.count,
			     .k = ork_slice_k(&block->layout, slice),
			     .n = tile.count },
	};
	uint32_t *offset = task.program.offset;

	offset[DRM_ORK_ACTIVATION] =
		block->a_offset + (uint32_t)ork_block_a_at(block, slice, rows.first);
	offset[DRM_ORK_WEIGHT] =
		(uint32_t)ork_region_offset(&block->layout, &block->part, slice, tile.first);
	offset[DRM_ORK_OUTPUT] =
		block->c_offset + (uint32_t)ork_block_c_at(block, slice, tile, rows.first);
	memcpy(task.slots, block->slots, sizeof(task.slots));
	return task;
}

static struct ork_task *emit_cell(const struct ork_block *block, const struct ork_cell *cell,
				  struct ork_task *task)
{
	uint32_t end = ork_span_end(cell->rows);

	for (uint32_t s = block->region.slices.first; s < ork_span_end(block->region.slices); s++) {
		uint32_t most = ork_block_program_rows(block, s);

		for (uint32_t row = cell->rows.first; row < end; row += most)
			*task++ = task_of(block, s, cell->tile, ork_span_until(row, most, end));
	}
	return task;
}

void ork_kick_schedule(const struct ork_kick *kick, struct ork_schedule *schedule,
		       struct ork_task *tasks)
{
	double load[ORK_MAX_CORES] = { 0 };
	struct ork_task *next[ORK_MAX_CORES];

	*schedule = (struct ork_schedule){ .cells = schedule->cells };
	for (uint32_t i = 0; i < kick->count; i++)
		deal_cells(kick, i, schedule, load);
	for (uint32_t core = 0; core < ORK_MAX_CORES; core++) {
		next[core] = tasks;
		tasks += schedule->task_count[core];
	}
	for (uint32_t i = 0; i < schedule->cell_count; i++) {
		const struct ork_cell *cell = &schedule->cells[i];

		next[cell->core] =
			emit_cell(&kick->pieces[cell->piece].block, cell, next[cell->core]);
	}
}
