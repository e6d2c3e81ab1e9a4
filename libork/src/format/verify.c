// SPDX-License-Identifier: MIT
#include "format/verify.h"

#include <math.h>

#include "format/checksum.h"

#define SMALLEST_NORMAL_HALF 0x1p-14F

static bool sum_right(const float *a, const uint8_t *column, size_t count, float found)
{
	double sum = 0, allowed = 0;

	for (size_t k = 0; k < count; k++) {
		float b = ork_from_half(column + k / ORK_K_ALIGN * ORK_CELL_BYTES +
					k % ORK_K_ALIGN * 2);
		/* Only one source says that the NPU keeps subnormal inputs. */
		bool subnormal = MIN(fabsf(a[k]), fabsf(b)) < SMALLEST_NORMAL_HALF;
		double product = (double)a[k] * b;

		sum += product;
		allowed += fabs(product) * (subnormal ? 1 : ORK_F16_ERROR);
	}
	return fabs(found - sum) <= allowed;
}

/* Recomputes one fp16 row of one slice of @patch. */
static bool slice_right(const struct ork_results *out, const struct ork_patch *patch, uint32_t row,
			uint32_t slice)
{
	const struct ork_block *block = &out->blocks[patch->block];
	const struct ork_gemm *gemm = block->gemm;
	const uint8_t *image = block->a_in_place ? ork_row(&gemm->a, block->rows.first)
						 : out->a->images + block->image;
	struct ork_atoms in = ork_a_atoms(&block->g, slice, row);
	struct ork_atoms at = ork_c_atoms(&block->g, slice, row, patch->tile, patch->columns.first);
	struct ork_unpack sums = { .sums = ork_block_sums(out, block) + at.first,
				   .atom_stride = at.atom_stride,
				   .stride_64 = at.stride_64 };
	size_t count = ork_slice_k(&block->g.layout, slice), in_atom = ORK_ATOM_BYTES / 2;
	float a[ORK_MAX_SLICE];

	for (size_t k = 0; k < count; k++)
		a[k] = ork_from_half(image + in.first + k / in_atom * in.atom_stride +
				     k % in_atom * 2);
	for (uint32_t i = 0, n = patch->columns.first; i < patch->columns.count; i++, n++)
		if (((const float *)gemm->b->factors)[n] != 0 &&
		    !sum_right(a, ork_b_column(gemm->b, slice, n), count,
			       *(const float *)ork_unpack_at(&sums, i, sizeof(float))))
			return false;
	return true;
}

/* A false alarm would cost a reset, so the CPU has the last word on a row that rounding may
 * explain. */
static bool row_right(const struct ork_results *out, const struct ork_patch *patches, size_t count,
		      uint32_t row)
{
	struct ork_range slices = out->blocks[patches->block].g.rect.slices;

	for (const struct ork_patch *patch = patches; patch < patches + count; patch++) {
		if (row - patch->rows.first >= patch->rows.count)
			continue;
		for (uint32_t s = slices.first; s < ork_range_end(slices); s++)
			if (!slice_right(out, patch, row, s))
				return false;
	}
	return true;
}

bool ork_verify(const struct ork_results *out, const struct ork_patch *patches, size_t count,
		union ork_checksum *totals)
{
	const struct ork_block *block = &out->blocks[patches->block];
	const struct ork_gemm_type *type = block->gemm->type;
	const union ork_expected *expected = out->a->expected.data;

	memset(totals, 0, block->rows.count * sizeof(*totals));
	for (const struct ork_patch *patch = patches; patch < patches + count; patch++) {
		struct ork_range rows = ork_patch_rows(block, patch);

		type->add(totals + rows.first, out->found + patch->first_found, rows.count);
	}
	for (uint32_t row = 0; row < block->rows.count; row++)
		if (!type->agrees(&expected[block->first_expected + row], totals[row]) &&
		    (type->exact || !row_right(out, patches, count, row)))
			return false;
	return true;
}
