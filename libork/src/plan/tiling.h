/* SPDX-License-Identifier: MIT */
/* The size of a block's programs: what boards have run, within what the kernel admits. */
#ifndef ORK_MATMUL_TILING_H
#define ORK_MATMUL_TILING_H

#include "plan/block.h"

/* The int4 ladder. The other types have only its first rung. */
enum ork_rung {
	ORK_RUNG_FIRST = 0, /* unpadded */
	ORK_RUNG_WIDE = 1, /* batched from here on */
	ORK_RUNG_FITTED = 2,
	ORK_RUNG_NARROW = 3,
	ORK_RUNG_SAFE = 4,
};

/* Below this many results, waking up to gather some of them early costs more than it saves. */
#define ORK_STREAM_CELLS 16384

struct ork_tiling_goal {
	uint32_t rung;
	uint32_t cores; /* that the block should keep busy by itself */
	uint32_t tile_rows; /* forced, unless 0 */
	uint32_t tile_columns;
	bool alone; /* no other matmul can run while the CPU gathers this one */
	bool whole_rows; /* C is written in place */
};

/* Sets @block's tiling. Fails only if the forced rows do not fit. */
int ork_tile(struct ork_block *block, const struct ork_tiling_goal *goal, struct ork_error *err);
/* The next rung that tiles an int4 @block differently, or 0 if there is none. */
uint32_t ork_rung_below(const struct ork_block *block, const struct ork_tiling_goal *goal);

#endif /* ORK_MATMUL_TILING_H */
