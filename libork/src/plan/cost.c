// SPDX-License-Identifier: MIT
#include "plan/tiling.h"

#include <math.h>

/* Fitted to boards' times. A program fetches A, then multiplies while B and C stream. */
#define PROGRAM_NS 2000.0
#define FETCH_BYTES_PER_NS 3.6
#define MULTIPLIED_BYTES_PER_NS 840.0
#define STREAM_BYTES_PER_NS 9.3
/* The CPU scans and unpacks the NPU's output at about this rate. */
#define TAKEN_BYTES_PER_NS 4.0

static uint64_t slice_programs(const struct ork_block_key *g, uint32_t slice, uint32_t rows)
{
	uint32_t mc = g->tiling.mc, most = ork_program_rows(g, slice);

	return (uint64_t)(rows / mc) * howmany(mc, most) + howmany(rows % mc, most);
}

uint64_t ork_tile_programs(const struct ork_block_key *g, uint32_t rows)
{
	uint64_t count = 0;

	for (uint32_t s = g->rect.slices.first; s < ork_range_end(g->rect.slices); s++)
		count += slice_programs(g, s, rows);
	return count;
}

struct ork_cost ork_tile_cost(const struct ork_block_key *g, uint32_t rows)
{
	double written = (double)rows * (double)ork_sum_bytes(g);
	struct ork_cost cost = { 0 };

	for (uint32_t s = g->rect.slices.first; s < ork_range_end(g->rect.slices); s++) {
		double bytes = (double)ork_layout_bytes(&g->layout, ork_slice_k(&g->layout, s), 1);
		double programs = (double)slice_programs(g, s, rows);

		cost.tile_ns += programs * PROGRAM_NS + rows * bytes / FETCH_BYTES_PER_NS;
		cost.column_ns += MAX(rows * bytes / MULTIPLIED_BYTES_PER_NS,
				      (programs * bytes + written) / STREAM_BYTES_PER_NS);
	}
	return cost;
}

/*
 * The CPU takes each core's tiles while the NPU does the next, so only the last is waited for. But
 * every tile fetches its A again. The sum of those two costs is least at this many tiles a core.
 */
uint32_t ork_overlapping_width(const struct ork_block_key *g, uint64_t results, uint32_t cores)
{
	double taken = (double)(results * g->split * g->rect.slices.count * ork_sum_bytes(g));
	double tiles = sqrt(taken / TAKEN_BYTES_PER_NS / ork_tile_cost(g, g->tiling.mc).tile_ns);
	double columns = (double)(results * g->split) / g->tiling.mc / cores / MAX(round(tiles), 1);

	return roundup((uint32_t)MIN(ceil(columns) + 1, ORK_MAX_PANEL), g->tiling.step);
}
