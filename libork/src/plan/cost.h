/* SPDX-License-Identifier: MIT */
/* How long a core takes, which is all that sharing work between cores needs. */
#ifndef ORK_PLAN_COST_H
#define ORK_PLAN_COST_H

#include "format/block.h"

struct ork_cost {
	double tile_ns;
	double column_ns;
};

/* For one tile of @rows, which are whole bands, in all the block's slices. */
struct ork_cost ork_tile_cost(const struct ork_block_key *g, uint32_t rows);
uint64_t ork_tile_programs(const struct ork_block_key *g, uint32_t rows);
/* The width of tile that gets a batch of so many @results done soonest. */
uint32_t ork_overlapping_width(const struct ork_block_key *g, uint64_t results, uint32_t cores);

#endif /* ORK_PLAN_COST_H */
