/* SPDX-License-Identifier: MIT */
/*
 * The one pass over A: it quantises each row, lays it out for the NPU, and predicts its checksums.
 */
#ifndef ORK_FORMAT_PACK_A_H
#define ORK_FORMAT_PACK_A_H

#include "format/block.h"

/* Rows of A, ready for all the blocks that read them. */
struct ork_packed_a {
	struct ork_block **inputs; /* the first reader of each set of rows */
	uint32_t input_count;
	uint32_t rows; /* of all inputs */
	uint32_t expected_count; /* 0 leaves the check out */
	uint8_t *data;
	struct ork_scratch scales; /* a float for each row */
	struct ork_scratch exponents; /* and an int */
	struct ork_scratch expected; /* a struct ork_expected for each row of each block */
	struct ork_scratch offsets; /* floats, for the epilogue */
	struct ork_scratch scratch;
};

static inline float *ork_a_offsets(const struct ork_packed_a *a, const struct ork_block *block,
				   size_t group)
{
	return (float *)a->offsets.data + block->first_offset +
	       (group - ork_block_groups(&block->key).first) * block->rows.count;
}

int ork_pack_a(struct ork_packed_a *a, const struct ork_threads *threads, struct ork_error *err);
void ork_packed_a_free(struct ork_packed_a *a);

#endif /* ORK_FORMAT_PACK_A_H */
