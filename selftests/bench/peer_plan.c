// SPDX-License-Identifier: GPL-2.0-only
/* The peer's tiles: as many rows as fit on the chip, and one run of columns for each core. */
#include "peer_plan.h"

#include <sys/param.h>

#include "lib/must.h"

#define MAX_COLUMNS 4096
#define MAX_OUTPUT_BYTES (1UL << 30)
/* Longer chains of fp16 have hung cores. */
#define MAX_FP16_PROGRAMS 512
/* From here on its tuner has chosen panels. */
#define PANEL_TOKENS 64
/* The most that it has streamed weights past on a board. */
#define PANEL_ROWS 256

/* A gate lies in the same tile as what it gates. */
static uint32_t column_unit(const struct peer_plan *plan)
{
	return MAX(ork_form_get(plan->form)->n_align, plan->batch->gated ? 2 * GATE_RUN : 1);
}

static bool fits(const struct peer_plan *plan, uint32_t rows)
{
	struct ork_program program = { plan->form, rows, 0, 64, { 0 } };
	struct drm_ork_refusal why;

	program.k = peer_wave_k(plan, 0);
	if (!ork_form_admits(&program, &why) ||
	    (plan->form == ORK_FORM_I4_PANEL && rows > PANEL_ROWS))
		return false;
	program.k = peer_wave_k(plan, plan->waves - 1);
	return ork_form_admits(&program, &why);
}

/* The fewest rows that can stand for @rows, or 0. */
static uint32_t padded(const struct peer_plan *plan, uint32_t rows)
{
	for (; rows <= ork_form_get(plan->form)->max_rows; rows += plan->split) {
		if (fits(plan, rows))
			return rows;
	}
	return 0;
}

static bool cut_bands(struct peer_plan *plan)
{
	uint32_t most = ork_form_get(plan->form)->max_rows, first = 0;

	while (most && !fits(plan, most))
		most -= plan->split;
	if (!most)
		return false;
	plan->bands = must_alloc(plan->batch->c_rows, sizeof(*plan->bands));
	for (uint32_t i = 0; i < plan->batch->count; i++) {
		for (uint32_t left = plan->batch->matmuls[i].m; left;) {
			uint32_t even = howmany(left, howmany(left, most / plan->split));
			uint32_t rows = padded(plan, even * plan->split);
			uint32_t count = MIN(rows / plan->split, left);

			plan->bands[plan->band_count++] =
				(struct band){ i, first, count, rows, plan->npu_rows };
			plan->npu_rows += rows;
			first += count;
			left -= count;
		}
	}
	return true;
}

/* Columns count through all the matmuls. Returns how many tiles that made. */
static uint32_t add_tiles(struct peer_plan *plan, uint32_t from, uint32_t to)
{
	const struct ork_form_desc *form = ork_form_get(plan->form);
	uint32_t before = plan->tile_count;

	for (uint32_t columns; from < to; from += columns) {
		uint32_t column = from % plan->n_padded;
		uint32_t left = MIN(to - from, plan->n_padded - column);

		columns = roundup(howmany(left, howmany(left, MAX_COLUMNS)), column_unit(plan));
		for (const struct band *b = plan->bands; b < plan->bands + plan->band_count; b++) {
			if (b->matmul != from / plan->n_padded)
				continue;
			plan->tiles[plan->tile_count++] =
				(struct tile){ b, column, columns, plan->wave_bytes };
			plan->wave_bytes += (size_t)b->rows * columns * form->output_bytes;
		}
	}
	return plan->tile_count - before;
}

static bool cut_tiles(struct peer_plan *plan)
{
	uint32_t unit = column_unit(plan), core = 0;
	uint32_t units = plan->n_padded / unit * plan->batch->count;
	uint32_t job_waves = plan->strategy.schedule == ONE_CHAIN ? plan->waves : 1;

	plan->tiles = must_alloc((size_t)plan->band_count * (plan->n_padded / MAX_COLUMNS + CORES),
				 sizeof(*plan->tiles));
	for (uint32_t share = 0; share < CORES; share++) {
		plan->core_tiles[core] = add_tiles(plan, units * share / CORES * unit,
						   units * (share + 1) / CORES * unit);
		if ((uint64_t)plan->core_tiles[core] * job_waves > MAX_CORE_PROGRAMS)
			return false;
		core += plan->core_tiles[core] > 0;
	}
	return plan->slots * plan->wave_bytes <= MAX_OUTPUT_BYTES &&
	       (plan->form != ORK_FORM_F16_NATIVE ||
		plan->tile_count * job_waves <= MAX_FP16_PROGRAMS);
}

bool peer_plan_create(struct peer_plan *plan, const struct batch *batch, enum kind kind,
		      struct strategy strategy)
{
	*plan = (struct peer_plan){ .batch = batch, .strategy = strategy, .split = 1 };
	plan->form = kind == FP16 ? ORK_FORM_F16_NATIVE : ORK_FORM_I8_NATIVE;
	if (kind == W4A8) {
		plan->form = batch->matmuls->m < PANEL_TOKENS ? ORK_FORM_I4 : ORK_FORM_I4_PANEL;
		plan->split = 2;
	}
	plan->n_padded = roundup(batch->n, ork_form_get(plan->form)->n_align);
	plan->waves = howmany(batch->k_padded, strategy.slice);
	plan->slots = strategy.schedule == ADD_EACH ? MIN(plan->waves, 2) : plan->waves;
	if (cut_bands(plan) && cut_tiles(plan))
		return true;
	peer_plan_destroy(plan);
	return false;
}

void peer_plan_destroy(struct peer_plan *plan)
{
	free(plan->bands);
	free(plan->tiles);
}

struct ork_program peer_program(const struct peer_plan *plan, const struct tile *tile,
				uint32_t wave)
{
	const struct band *band = tile->band;
	size_t weights = peer_bytes(plan, plan->batch->k_padded) * plan->n_padded * band->matmul;

	return (struct ork_program){
		plan->form,
		band->rows,
		peer_wave_k(plan, wave),
		tile->columns,
		{ peer_offset(plan, wave, plan->npu_rows, band->rows_before),
		  weights + peer_offset(plan, wave, plan->n_padded, tile->column),
		  wave % plan->slots * plan->wave_bytes + tile->c_offset },
	};
}
