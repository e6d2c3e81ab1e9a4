// SPDX-License-Identifier: MIT
#include "format/packed_b.h"

/* Visiting so many columns at a time suits the caches, whichever way the caller's matrix lies. */
#define VISIT_COLUMNS 512

uint8_t *ork_part_at(const struct ork_layout *layout, const struct ork_part *part, uint32_t slice,
		     uint32_t column)
{
	uint32_t within = column % ork_layout_form(layout)->n_align;

	return part->data + ork_rect_offset(layout, &part->rect, slice, column - within) +
	       ork_layout_bytes(layout, ORK_K_ALIGN, within);
}

int ork_part_visit(const struct ork_layout *layout, const struct ork_part *part,
		   struct ork_range columns,
		   int (*visit)(void *state, uint8_t *cell, uint32_t k, uint32_t n), void *state)
{
	uint32_t step = ork_layout_form(layout)->n_align, end = ork_range_end(columns);
	int ret = 0;

	for (uint32_t first = columns.first; !ret && first < end; first += VISIT_COLUMNS) {
		uint32_t across = MIN(VISIT_COLUMNS, end - first) / step;

		for (uint32_t s = part->rect.slices.first; ork_range_has(part->rect.slices, s);
		     s++) {
			uint32_t k = ork_slice_start(layout, s);
			size_t down = ork_slice_k(layout, s) / ORK_K_ALIGN;
			uint8_t *cells = ork_part_at(layout, part, s, first);

			for (uint32_t i = 0; i < down; i++, k += ORK_K_ALIGN)
				for (uint32_t j = 0; !ret && j < across; j++)
					ret = visit(state, cells + (j * down + i) * ORK_CELL_BYTES,
						    k, first + j * step);
		}
	}
	return ret;
}

void ork_part_copy(const struct ork_layout *layout, const struct ork_part *to,
		   const struct ork_part *from, struct ork_rect rect)
{
	for (uint32_t s = rect.slices.first; ork_range_has(rect.slices, s); s++)
		memcpy(ork_part_at(layout, to, s, rect.columns.first),
		       ork_part_at(layout, from, s, rect.columns.first),
		       ork_layout_bytes(layout, ork_slice_k(layout, s), rect.columns.count));
}

int ork_b_init(struct ork_packed_b *b, const struct ork_source *source, uint64_t seed,
	       struct ork_error *err)
{
	const struct ork_layout *layout = &b->layout;
	const struct ork_b_type *type = ork_layout_type(layout);
	size_t k = layout->k_padded, n = layout->n_padded, gains = b->desc.rotated ? k : 0;
	size_t checksum_bytes = ork_panel_count(layout) * k * type->checker->bytes;
	size_t sums = type->narrow_sums ? layout->slices * n : 0;
	size_t scales = ork_scale_count(&b->desc, layout);

	b->scales = scales ? malloc(scales * sizeof(float)) : NULL;
	b->factors =
		malloc((n + 3 * gains) * sizeof(float) + checksum_bytes + sums * sizeof(int16_t));
	if (!b->factors || (scales && !b->scales))
		return ork_out_of_memory(err);
	b->a_gains = gains ? (float *)b->factors + n : NULL;
	b->b_gains = gains ? b->a_gains + k : NULL;
	b->input_scales = b->desc.input_scaled ? b->b_gains + k : NULL;
	b->checksums = (uint8_t *)(b->factors + n + 3 * gains);
	b->column_sums = (int16_t *)(b->checksums + checksum_bytes);
	for (uint32_t i = 0; i < n; i++)
		b->factors[i] = i < b->desc.n ? type->checker->factor(i, seed) : 0;
	/* These stay for a B of zeros, which half steps can give in no other way. */
	for (size_t i = 0; !source->scales && i < scales; i++)
		b->scales[i] = b->desc.half_steps ? 0 : 1;
	if (b->scales && source->scales)
		memcpy(b->scales, source->scales, scales * sizeof(float));
	if (b->input_scales && source->input_scales)
		memcpy(b->input_scales, source->input_scales, b->desc.k * sizeof(float));
	return 0;
}

void ork_b_make_gains(struct ork_packed_b *b)
{
	size_t bytes = b->input_scales ? b->desc.k * sizeof(float) : 0;

	b->input_hash = ork_hash(0, b->input_scales, bytes);
	if (!b->a_gains)
		return;
	ork_make_gains(b->a_gains, b->layout.k_padded, b->input_scales, b->desc.k, false);
	ork_make_gains(b->b_gains, b->layout.k_padded, b->input_scales, b->desc.k, true);
}

void ork_b_free(struct ork_packed_b *b)
{
	free(b->factors);
	free(b->scales);
}
