/* SPDX-License-Identifier: MIT */
/* The one pass over the NPU's output: it adds the slices, takes checksums, scales and stores. */
#ifndef ORK_FORMAT_UNPACK_C_H
#define ORK_FORMAT_UNPACK_C_H

#include "format/pack_a.h"

/* A sum that does not fit in int32. */
struct ork_overflow {
	_Atomic bool seen;
	size_t row;
	size_t column;
	int64_t sum;
};

/* What the blocks of one chain are unpacked from, and with. */
struct ork_results {
	const struct ork_packed_a *a;
	const struct ork_block *blocks;
	const uint8_t *sums; /* the workspace that the NPU wrote */
	struct ork_checksum *found;
	int64_t *carry; /* [rows][columns] of a block that carries, kept from the one before it */
	float *gathered; /* likewise, for one that gathers */
	bool streams; /* C is too large to be worth fetching into the cache */
	struct ork_overflow overflow;
};

static inline const uint8_t *ork_block_sums(const struct ork_results *out,
					    const struct ork_block *block)
{
	const struct ork_gemm *gemm = block->gemm;

	if (gemm->c_buffer)
		return ork_row(&gemm->c, block->rows.first) +
		       block->key.rect.columns.first * ork_sum_bytes(&block->key);
	return out->sums + block->key.c_offset;
}

/* The rows of A in @patch, counted from the block's first. */
static inline struct ork_range ork_patch_rows(const struct ork_block *block,
					      const struct ork_patch *patch)
{
	uint32_t first = MIN(patch->rows.first / block->key.split, block->rows.count);

	return ork_range_until(first, patch->rows.count / block->key.split, block->rows.count);
}

/* Its columns without padding. */
static inline struct ork_range ork_patch_columns(const struct ork_block *block,
						 const struct ork_patch *patch)
{
	return ork_range_until(patch->columns.first, patch->columns.count, block->gemm->b->desc.n);
}

/* Threads may unpack different patches at once. Unless the block is partial, this can be repeated.
 */
void ork_unpack_c(struct ork_results *out, const struct ork_patch *patch);
/*
 * Compares the checksums that unpacking found with those that packing predicted, for all @count
 * patches of one block. @totals takes one for each row.
 */
bool ork_verify(const struct ork_results *out, const struct ork_patch *patches, size_t count,
		struct ork_checksum *totals);
/* The last word on one sum, where rounding may be why a check failed. @column is in a packed B. */
bool ork_f16_sum_right(const float *a, const uint8_t *column, size_t count, float found);

#endif /* ORK_FORMAT_UNPACK_C_H */
