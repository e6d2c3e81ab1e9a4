// SPDX-License-Identifier: MIT
/*
 * Equal tiles all land at the end, and only then can the CPU verify and gather
 * them. Staggered ones start with a narrow tile, and each of the others lands
 * just as the CPU has finished with the one before.
 */
#include "plan/cost.h"

/* Fitted to boards' times. A program fetches A, then multiplies while B and C stream. */
#define FETCH_BYTES_PER_NS 3.6
#define MULTIPLIED_BYTES_PER_NS 840.0
#define STREAM_BYTES_PER_NS 9.3

/* The CPU's costs: a wake-up and a call for each row; a sum of one slice; seeding for one. */
#define WAKE_NS 8000.0
#define ROW_NS 60.0
#define SUM_NS 1.1
#define SEED_BYTES_PER_NS 9.0

/* That one column of @rows takes, in all slices. */
static double output_bytes(const struct ork_block *block, uint32_t rows)
{
	return (double)rows * block->region.slices.count *
	       ork_form_rules(block->tiling.form)->output_bytes;
}

struct ork_pace ork_npu_pace(const struct ork_block *block, uint32_t rows)
{
	struct ork_span slices = block->region.slices;
	double row_bytes = (double)ork_layout_bytes(
		&block->layout, ork_slices_k(&block->layout, slices.first, ork_span_end(slices)),
		1);

	return (struct ork_pace){
		rows * row_bytes / FETCH_BYTES_PER_NS,
		MAX(rows * row_bytes / MULTIPLIED_BYTES_PER_NS,
		    (row_bytes + output_bytes(block, rows)) / STREAM_BYTES_PER_NS),
	};
}

struct stagger {
	struct ork_pace npu, cpu;
	uint32_t cores;
	uint32_t tiles;
	double widths[ORK_STAGGERED_TILES];
};

/* Sets the widths that follow if the first tile lands at @ns, and returns their sum. */
static double spread(struct stagger *s, double ns)
{
	double idle_from[ORK_MAX_CORES] = { 0 }, columns = 0;

	for (uint32_t t = 0; t < s->tiles; t++) {
		s->widths[t] = (ns - idle_from[t % s->cores] - s->npu.tile_ns) / s->npu.column_ns;
		idle_from[t % s->cores] = ns;
		ns += ork_pace_ns(s->cpu, s->widths[t]);
		columns += s->widths[t];
	}
	return columns;
}

/* False if some tile would be empty, or wider than boards have run. */
static bool round_widths(const struct stagger *s, const struct ork_block *block,
			 struct ork_tiling *tiling)
{
	uint32_t align = ork_form_rules(tiling->form)->n_align, done = 0;
	double end = 0;

	tiling->tiles = s->tiles;
	for (uint32_t t = 0; t < s->tiles; t++) {
		if (s->widths[t] < align ||
		    s->widths[t] > ork_type_rules(block->layout.type)->tile_columns - 1)
			return false;
		end += s->widths[t];
		tiling->widths[t] = (uint16_t)((uint32_t)(end / align + 0.5) * align - done);
		done += tiling->widths[t];
	}
	return done == block->region.columns.count;
}

void ork_stagger(struct ork_block *block, uint32_t cores)
{
	double columns = block->region.columns.count;
	/* Until then the CPU is busy anyway, seeding for the next run. */
	double seeded_ns = columns * output_bytes(block, block->rows) / SEED_BYTES_PER_NS;
	struct stagger s = {
		.npu = ork_npu_pace(block, block->rows),
		.cpu = { WAKE_NS + ROW_NS * block->rows,
			 SUM_NS * block->rows * block->region.slices.count },
		.cores = cores,
	};
	/* When the CPU ends, less the time for the sums, which no tiling changes. */
	double best_ns = MAX(ork_pace_ns(s.npu, columns / cores), seeded_ns) +
			 cores * (s.cpu.tile_ns - WAKE_NS);

	for (s.tiles = MAX(cores, 2); s.tiles <= ORK_STAGGERED_TILES; s.tiles++) {
		struct ork_tiling trial = block->tiling;
		/* The sum is linear in the time, so two points give the time that suits. */
		double at_zero = spread(&s, 0);
		double first_ns = best_ns * (columns - at_zero) / (spread(&s, best_ns) - at_zero);
		double ns = MAX(first_ns, seeded_ns) + s.tiles * s.cpu.tile_ns;

		spread(&s, first_ns);
		if (ns < best_ns && round_widths(&s, block, &trial)) {
			best_ns = ns;
			block->tiling = trial;
		}
	}
}
