// SPDX-License-Identifier: MIT
#include "format/unpack_c.h"

/* The NPU sums each 32 products exactly, and rounds to float after each. It keeps subnormals. */
bool ork_f16_sum_right(const float *a, const uint8_t *column, size_t count, float found)
{
	double sum = 0, size = 0;

	for (size_t k = 0; k < count; k++) {
		double product =
			(double)a[k] * ork_from_half(column + k / ORK_K_ALIGN * ORK_CELL_BYTES +
						     k % ORK_K_ALIGN * 2);

		sum += product;
		size += fabs(product);
	}
	return fabs(found - sum) <= size * (ORK_F16_ERROR + 0x1p-24 * (double)count / ORK_K_ALIGN);
}

/* Recomputes one fp16 row of one slice of @patch. */
static bool slice_right(const struct ork_results *out, const struct ork_patch *patch, uint32_t row,
			uint32_t slice)
{
	const struct ork_block *block = &out->blocks[patch->block];
	const struct ork_gemm *gemm = block->gemm;
	const uint8_t *packed = block->a_in_place ? ork_row(&gemm->a, block->rows.first)
						  : out->a->data + block->a_at;
	struct ork_atoms in = ork_a_atoms(&block->key, slice, row);
	struct ork_atoms at =
		ork_c_atoms(&block->key, slice, row, patch->tile, patch->columns.first);
	struct ork_unpack sums = { .kind = ORK_SUMS_F32,
				   .sums = ork_block_sums(out, block) + at.first,
				   .atom_stride = at.atom_stride,
				   .stride_64 = at.stride_64 };
	size_t count = ork_slice_k(&block->key.layout, slice), in_atom = ORK_ATOM_BYTES / 2;
	float a[ORK_MAX_SLICE];

	for (size_t k = 0; k < count; k++)
		a[k] = ork_from_half(packed + in.first + k / in_atom * in.atom_stride +
				     k % in_atom * 2);
	for (uint32_t i = 0, n = patch->columns.first; i < ork_patch_columns(block, patch).count;
	     i++, n++)
		if (gemm->b->factors[n] &&
		    !ork_f16_sum_right(a, ork_part_at(&block->key.layout, &block->part, slice, n),
				       count, *(const float *)ork_unpack_at(&sums, i)))
			return false;
	return true;
}

/* A false alarm costs a reset, so the CPU has the last word where rounding may be the cause. */
static bool row_right(const struct ork_results *out, const struct ork_patch *patches, size_t count,
		      uint32_t row)
{
	struct ork_range slices = out->blocks[patches->block].key.rect.slices;

	for (const struct ork_patch *patch = patches; patch < patches + count; patch++) {
		if (!ork_range_has(patch->rows, row))
			continue;
		for (uint32_t s = slices.first; s < ork_range_end(slices); s++)
			if (!slice_right(out, patch, row, s))
				return false;
	}
	return true;
}

bool ork_verify(const struct ork_results *out, const struct ork_patch *patches, size_t count,
		struct ork_checksum *totals)
{
	const struct ork_block *block = &out->blocks[patches->block];
	const struct ork_expected *expected = out->a->expected.data;

	memset(totals, 0, block->rows.count * sizeof(*totals));
	for (const struct ork_patch *patch = patches; patch < patches + count; patch++) {
		struct ork_range rows = ork_patch_rows(block, patch);

		for (uint32_t i = 0; i < rows.count; i++) {
			totals[rows.first + i].integer +=
				out->found[patch->first_found + i].integer;
			totals[rows.first + i].real += out->found[patch->first_found + i].real;
		}
	}
	expected += block->first_expected;
	for (uint32_t i = 0; i < block->rows.count; i++)
		if (totals[i].integer != expected[i].integer ||
		    (!ork_reals_agree(&expected[i], totals[i].real) &&
		     !row_right(out, patches, count, i)))
			return false;
	return true;
}
