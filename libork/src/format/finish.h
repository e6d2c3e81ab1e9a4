/* SPDX-License-Identifier: MIT */
/* The last steps of C's one pass: what is fused into it, on floats in the cache, and the store. */
#ifndef ORK_FORMAT_FINISH_H
#define ORK_FORMAT_FINISH_H

#include "format/block.h"

/* Scaled results of up to ORK_UNPACK_ROWS rows of an op, in whole heads. */
struct ork_unfinished {
	float *data;
	size_t stride; /* floats */
	struct ork_range rows;
	struct ork_range columns;
};

/* Stores them in C, and spoils them. */
void ork_finish(const struct ork_gemm *gemm, const struct ork_unfinished *results);
/* Whether its results gather in [rows][N] floats, for want of later slices or of whole heads. */
static inline bool ork_block_gathers(const struct ork_block *block)
{
	return ork_gemm_finishes(block->gemm) && ork_block_partial(block);
}

/* For such a block, once it has passed: finishes what it has made complete. */
void ork_finish_gathered(const struct ork_block *block, float *gathered,
			 const struct ork_threads *threads);

#endif /* ORK_FORMAT_FINISH_H */
