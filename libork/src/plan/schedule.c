// SPDX-License-Identifier: MIT
/*
 * Each mc rows of each block give a line of columns. These are laid end to end, and each core takes
 * a stretch. That cuts the fewest tiles, each of which has to fetch its rows of A.
 */
#include "plan/partition.h"

#include <math.h>

#include "plan/tiling.h"

/* Results in a patch: enough to repay a thread, and few enough to keep several busy. */
#define PATCH_RESULTS 16384
#define SEARCH_STEPS 16

struct scheduler {
	const struct ork_chain_plan *plan;
	double limit_ns; /* for each core but the last */
	uint32_t core;
	double ns; /* that it has so far */
	struct ork_schedule *schedule; /* NULL only measures; with no patches, it only counts */
	struct ork_task *tasks;
};

static struct ork_task task_of(const struct ork_block_key *g, uint32_t slice, struct ork_range rows,
			       struct ork_range tile)
{
	struct ork_task task = {
		.program = { .form = g->tiling.form,
			     .rows = rows.count,
			     .k = ork_slice_k(&g->layout, slice),
			     .n = tile.count },
	};
	uint32_t *offset = task.program.offset;

	offset[DRM_ORK_ACTIVATION] =
		g->a_offset + (uint32_t)ork_a_atoms(g, slice, rows.first).first;
	offset[DRM_ORK_WEIGHT] = (uint32_t)ork_rect_offset(&g->layout, &g->part, slice, tile.first);
	offset[DRM_ORK_OUTPUT] =
		g->c_offset + (uint32_t)ork_c_atoms(g, slice, rows.first, tile, tile.first).first;
	memcpy(task.slots, g->slots, sizeof(task.slots));
	return task;
}

static void emit_tile(struct scheduler *d, uint32_t block, struct ork_range rows,
		      struct ork_range tile)
{
	const struct ork_block_key *g = &d->plan->blocks[block].key;
	uint32_t unit = MAX(g->tiling.head, 64);
	uint32_t width = MIN(roundup(howmany(PATCH_RESULTS * g->split, rows.count), unit),
			     ORK_UNPACK_COLUMNS);
	uint32_t end = ork_range_end(tile);
	struct ork_schedule *schedule = d->schedule;

	for (uint32_t s = g->rect.slices.first; s < ork_range_end(g->rect.slices); s++) {
		for (uint32_t row = rows.first; row < ork_range_end(rows);) {
			struct ork_range some = ork_range_until(
				row, ork_program_rows(g, s), ork_range_end(ork_tile_rows(g, row)));

			d->tasks[schedule->programs++] = task_of(g, s, some, tile);
			schedule->task_count[d->core]++;
			row += some.count;
		}
	}
	for (uint32_t column = tile.first; column < end; column += width) {
		if (schedule->patches)
			schedule->patches[schedule->patch_count] = (struct ork_patch){
				.block = block,
				.core = d->core,
				.end = schedule->task_count[d->core],
				.first_found = schedule->found_count,
				.rows = rows,
				.tile = tile,
				.columns = ork_range_until(column, width, end),
			};
		schedule->patch_count++;
		schedule->found_count += rows.count / g->split;
	}
}

/* As many of @left columns as the core has time for. */
static uint32_t affordable(const struct scheduler *d, const struct ork_tiling *tiling,
			   struct ork_cost cost, uint32_t left)
{
	double spare = d->limit_ns - d->ns, whole_ns = cost.tile_ns + tiling->nc * cost.column_ns;
	double tiles = floor(spare / whole_ns);
	double columns = tiles * tiling->nc +
			 MAX(spare - tiles * whole_ns - cost.tile_ns, 0) / cost.column_ns;
	uint32_t count;

	if (d->core + 1 == d->plan->cores || columns >= left)
		return left;
	count = (uint32_t)MAX(columns, 0) / tiling->step * tiling->step;
	/* A chain fills the cores from the first up. */
	return count || d->ns > 0 ? count : MIN(tiling->step, left);
}

static void schedule_rows(struct scheduler *d, uint32_t block, struct ork_range rows)
{
	const struct ork_block_key *g = &d->plan->blocks[block].key;
	struct ork_cost cost = ork_tile_cost(g, rows.count);
	struct ork_range left = g->rect.columns;

	while (left.count) {
		uint32_t count = affordable(d, &g->tiling, cost, left.count);
		uint32_t tiles = howmany(count, g->tiling.nc);

		for (uint32_t t = 0; d->schedule && t < tiles; t++) {
			/* NOLINTNEXTLINE(readability-suspicious-call-argument) */
			struct ork_range tile = ork_share(count, g->tiling.step, t, tiles);

			tile.first += left.first;
			emit_tile(d, block, rows, tile);
		}
		d->ns += tiles * cost.tile_ns + count * cost.column_ns;
		left.first += count;
		left.count -= count;
		if (left.count) {
			d->core++;
			d->ns = 0;
		}
	}
}

/* Returns the time of the last core that has work. */
static double schedule_all(struct scheduler d)
{
	for (uint32_t i = 0; i < d.plan->count; i++) {
		const struct ork_block_key *g = &d.plan->blocks[i].key;
		/* A tile's weights stay on the chip only if all its rows follow each other. */
		uint32_t height =
			ork_form_get(g->tiling.form)->reuses_weights ? g->rows : g->tiling.mc;

		for (uint32_t row = 0; row < g->rows; row += height)
			schedule_rows(&d, i, ork_range_until(row, height, g->rows));
	}
	return d.ns;
}

bool ork_schedule(const struct ork_chain_plan *plan, struct ork_schedule *schedule,
		  struct ork_task *tasks)
{
	struct scheduler d = { .plan = plan, .limit_ns = 1e18, .tasks = tasks };
	double enough = schedule_all(d) + 1, short_ns = 0;
	struct ork_patch *patches;

	for (int i = 0; i < SEARCH_STEPS; i++) {
		d.limit_ns = (enough + short_ns) / 2;
		if (schedule_all(d) <= d.limit_ns)
			enough = d.limit_ns;
		else
			short_ns = d.limit_ns;
	}
	d.limit_ns = enough;
	d.schedule = schedule;
	*schedule = (struct ork_schedule){ 0 };
	schedule_all(d);
	patches = calloc(schedule->patch_count + 1, sizeof(*patches));
	*schedule = (struct ork_schedule){ .patches = patches };
	if (patches)
		schedule_all(d);
	return patches;
}
