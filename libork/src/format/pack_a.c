// SPDX-License-Identifier: MIT
#include "format/pack_a.h"

#include "kernels/kernels.h"
#include "api/op.h"

/* One slice of one band. */
struct patch {
	const uint8_t *from;
	size_t from_stride;
	uint8_t *to;
	size_t row_bytes;
	uint32_t rows; /* as the NPU sees them */
	uint32_t k; /* without padding */
};

static void copy_rows(const struct patch *patch, size_t bytes)
{
	if (bytes == patch->row_bytes && bytes == patch->from_stride) {
		memcpy(patch->to, patch->from, patch->rows * bytes);
		return;
	}
	for (size_t row = 0; row < patch->rows; row++) {
		uint8_t *to = patch->to + row * patch->row_bytes;

		memcpy(to, patch->from + row * patch->from_stride, bytes);
		memset(to + bytes, 0, patch->row_bytes - bytes);
	}
}

static bool narrow(uint32_t split, uint8_t *to, size_t row_stride, size_t atom_stride,
		   const int8_t *from, size_t count)
{
	if (split == 1)
		return ork_loops()->pack_i4(to, atom_stride, from, count);
	ork_loops()->split_w4a8(to, to + row_stride, atom_stride, from, count);
	return true;
}

/* False if a value is out of range. */
static bool narrow_rows(const struct ork_block *block, const struct patch *patch)
{
	bool side_by_side = ork_form_rules(block->tiling.form)->side_by_side;
	size_t row_stride = side_by_side ? ORK_ATOM_BYTES : patch->row_bytes;
	size_t atom_stride = (size_t)ORK_ATOM_BYTES * (side_by_side ? patch->rows : 1);
	size_t atoms = patch->k / ORK_K_ALIGN, whole = atoms * ORK_K_ALIGN;
	const int8_t *from = (const int8_t *)patch->from;
	int8_t tail[ORK_K_ALIGN] = { 0 };
	bool good = true;

	for (size_t row = 0; row < patch->rows; row += block->split, from += patch->from_stride) {
		uint8_t *to = patch->to + row * row_stride;

		good &= narrow(block->split, to, row_stride, atom_stride, from, whole);
		if (whole == patch->k)
			continue;
		memcpy(tail, from + whole, patch->k - whole);
		good &= narrow(block->split, to + atoms * atom_stride, row_stride, atom_stride,
			       tail, ORK_K_ALIGN);
	}
	return good;
}

static int refuse_value(const struct ork_op *op, uint32_t first_row, struct ork_error *err)
{
	for (uint32_t row = first_row; row < op->m; row++) {
		const int8_t *a = (const int8_t *)ork_op_a(op, row, 0);

		for (uint32_t k = 0; k < op->weight->layout.k; k++)
			if (a[k] < -8 || a[k] > 7)
				return ork_fail(
					err, -EINVAL,
					"A[%u][%u] is %d, but int4 holds only -8 to 7; w4a8 takes any int8",
					row, k, a[k]);
	}
	return ork_fail(err, -EINVAL, "A changed during the run");
}

int ork_stage(const struct ork_piece *piece, uint8_t *staging, size_t capacity,
	      struct ork_error *err)
{
	const struct ork_block *block = &piece->block;
	const struct ork_layout *layout = &block->layout;
	const struct ork_op *op = piece->op;
	/* Only rows that lie side by side depend on their band. */
	uint32_t height =
		ork_form_rules(block->tiling.form)->side_by_side ? block->tiling.band : block->rows;
	struct patch patch = { .from_stride = (size_t)(ork_op_a(op, 1, 0) - ork_op_a(op, 0, 0)) };

	for (uint32_t s = block->region.slices.first; s < ork_span_end(block->region.slices); s++) {
		uint32_t start = ork_slice_start(layout, s), k = ork_slice_k(layout, s);

		patch.k = MIN(k, layout->k - start);
		patch.row_bytes = ork_layout_bytes(layout, k, 1);
		for (uint32_t row = 0; row < block->rows; row += height) {
			size_t at = block->a_offset + ork_block_a_at(block, s, row);
			uint32_t first_row = piece->first_row + row / block->split;

			patch.rows = MIN(height, block->rows - row);
			if (at + patch.rows * patch.row_bytes > capacity)
				return ork_fail(err, -EOVERFLOW,
						"staging A needs %zu bytes, but has %zu",
						at + patch.rows * patch.row_bytes, capacity);
			patch.from = ork_op_a(op, first_row, start);
			patch.to = staging + at;
			if (layout->type != ORK_I4)
				copy_rows(&patch, ork_layout_bytes(layout, patch.k, 1));
			else if (!narrow_rows(block, &patch))
				return refuse_value(op, first_row, err);
		}
	}
	return 0;
}
