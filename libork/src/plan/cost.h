/* SPDX-License-Identifier: MIT */
/* Estimates of time, and the tiles that they favour. A wrong one costs only speed. */
#ifndef ORK_MATMUL_PACE_H
#define ORK_MATMUL_PACE_H

#include "plan/block.h"

/* What one tile takes, over all of a block's slices. */
struct ork_pace {
	double tile_ns;
	double column_ns;
};

static inline double ork_pace_ns(struct ork_pace pace, double columns)
{
	return pace.tile_ns + pace.column_ns * columns;
}

/* On one of three busy cores. */
struct ork_pace ork_npu_pace(const struct ork_block *block, uint32_t rows);
/* Gives a block of one band uneven tiles, if it then ends sooner than with one for each core. */
void ork_stagger(struct ork_block *block, uint32_t cores);

#endif /* ORK_MATMUL_PACE_H */
