/* SPDX-License-Identifier: MIT */
/* Reads the NPU's output for one band of one tile, in whichever form it was written. */
#ifndef ORK_MATMUL_VIEW_H
#define ORK_MATMUL_VIEW_H

#include "kernels/kernels.h"
#include "plan/block.h"

struct ork_view {
	void (*sum)(void *sums, const struct ork_terms *terms, size_t count, bool add);
	struct ork_terms terms;
	size_t row_bytes;
};

/* @output is the block's. The view sums @slices. */
static inline struct ork_view ork_view_of(const struct ork_block *block, const uint8_t *output,
					  struct ork_span slices, struct ork_span tile,
					  struct ork_span band)
{
	const struct ork_rules *rules = ork_form_rules(block->tiling.form);
	size_t atom = ORK_ATOM_BYTES / rules->output_bytes;
	struct ork_view view = {
		.sum = ork_loops()->sum_i16,
		.terms = {
			.first = output + ork_block_c_at(block, slices.first, tile, band.first),
			.slices = slices.count,
			.slice_stride = (size_t)block->region.columns.count * block->rows *
					rules->row_factor,
			.atom_stride = rules->side_by_side ? atom * band.count : atom,
			.group_stride = (size_t)rules->n_align * band.count * rules->row_factor,
		},
		.row_bytes = rules->side_by_side ? ORK_ATOM_BYTES
						 : ORK_BATCH_ROW_BYTES * rules->row_factor,
	};

	if (block->layout.type != ORK_I4) {
		view.sum =
			block->layout.type == ORK_I8 ? ork_loops()->sum_i32 : ork_loops()->sum_f32;
		view.row_bytes = (size_t)tile.count * rules->output_bytes;
	}
	return view;
}

/* @row counts from the band's first. */
static inline void ork_view_sum(const struct ork_view *view, size_t row, void *sums, size_t count,
				bool add)
{
	struct ork_terms terms = view->terms;

	terms.first = (const uint8_t *)terms.first + row * view->row_bytes;
	view->sum(sums, &terms, count, add);
}

/* For a @row of A, which the NPU saw as two. */
static inline void ork_view_sum_w4a8(const struct ork_view *view, size_t row, int32_t *sums,
				     const int32_t *column_sums, size_t count, bool add)
{
	struct ork_terms terms = view->terms;

	terms.first = (const uint8_t *)terms.first + 2 * row * view->row_bytes;
	ork_loops()->sum_w4a8(sums, &terms, view->row_bytes / sizeof(int16_t), column_sums, count,
			      add);
}

#endif /* ORK_MATMUL_VIEW_H */
