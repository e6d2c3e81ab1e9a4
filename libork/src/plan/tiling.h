/* SPDX-License-Identifier: MIT */
/* The size of a block's programs: what boards have run, within what the kernel admits. */
#ifndef ORK_PLAN_TILING_H
#define ORK_PLAN_TILING_H

#include "format/block.h"

/* From here on, the CPU's work on a chain's results is worth threads and overlapping. */
#define ORK_LARGE_RESULTS 16384

/* Ways to run one packed B, the fastest first. Those after ORK_LEVEL_BASIC are int4's. */
enum ork_level {
	ORK_LEVEL_FAST, /* the type's fast form, where it suits the rows */
	ORK_LEVEL_BASIC,
	ORK_LEVEL_WIDE, /* batched, like the next three */
	ORK_LEVEL_FITTED,
	ORK_LEVEL_NARROW,
	ORK_LEVEL_SAFE,
	ORK_LEVEL_ROW, /* one row a program: for when batching would reset a neighbour */
};

struct ork_tiling_goal {
	uint32_t cores;
	uint32_t tile_rows; /* forced, unless 0 */
	uint32_t tile_columns;
	uint32_t tallest; /* M in the batch. It picks one form for all, as a chain has only one. */
	uint64_t results; /* of the whole batch */
};

/* Sets the rows and the tiling of a block that has its rect. Fails if forced rows do not fit. */
int ork_tile(struct ork_block *block, const struct ork_tiling_goal *goal, struct ork_error *err);
/* The next level that tiles @block differently, or 0 if there is none. */
uint32_t ork_level_below(const struct ork_block *block, const struct ork_tiling_goal *goal);

/* cost.c */

struct ork_cost {
	double tile_ns;
	double column_ns;
};

/* For one tile of @rows, cut at each mc, in all the block's slices. */
struct ork_cost ork_tile_cost(const struct ork_block_key *g, uint32_t rows);
uint64_t ork_tile_programs(const struct ork_block_key *g, uint32_t rows);
/* The width of tile that gets a batch of so many @results done soonest. */
uint32_t ork_overlapping_width(const struct ork_block_key *g, uint64_t results, uint32_t cores);

#endif /* ORK_PLAN_TILING_H */
