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

/* NULL if none are wanted, or if @ok turns false. */
static void *allocate(size_t count, size_t size, bool *ok)
{
	void *memory = count ? malloc(count * size) : NULL;

	*ok &= memory || !count;
	return memory;
}

int ork_b_init(struct ork_packed_b *b, const struct ork_source *source, uint64_t seed,
	       struct ork_error *err)
{
	const struct ork_layout *layout = &b->layout;
	const struct ork_b_type *type = ork_layout_type(layout);
	size_t k = layout->k_padded, n = layout->n_padded,
	       scales = ork_scale_count(&b->desc, layout);
	bool ok = true;

	b->scales = allocate(scales, sizeof(float), &ok);
	b->input_scales = allocate(b->desc.input_scaled ? k : 0, sizeof(float), &ok);
	b->a_gains = allocate(b->desc.rotated ? 2 * k : 0, sizeof(float), &ok);
	b->factors = allocate(n, sizeof(*b->factors), &ok);
	b->checksums = allocate(ork_panel_count(layout) * k, type->checker->bytes, &ok);
	b->column_sums = allocate(type->narrow_sums ? layout->slices * n : 0, sizeof(int16_t), &ok);
	if (!ok)
		return ork_out_of_memory(err);
	b->b_gains = b->a_gains ? b->a_gains + k : NULL;
	for (uint32_t i = 0; i < n; i++)
		b->factors[i] = i < b->desc.n ? type->checker->factor(i, seed) : 0;
	for (size_t i = 0; !source->scales && i < scales; i++)
		b->scales[i] = 1;
	if (b->scales && source->scales)
		memcpy(b->scales, source->scales, scales * sizeof(float));
	if (b->input_scales && source->input_scales)
		memcpy(b->input_scales, source->input_scales, b->desc.k * sizeof(float));
	return 0;
}

void ork_b_make_gains(struct ork_packed_b *b)
{
	if (b->input_scales)
		b->input_hash =
			ork_hash(ORK_HASH_START, b->input_scales, b->desc.k * sizeof(float));
	if (!b->a_gains)
		return;
	ork_make_gains(b->a_gains, b->layout.k_padded, b->input_scales, b->desc.k, false);
	ork_make_gains(b->b_gains, b->layout.k_padded, b->input_scales, b->desc.k, true);
}

void ork_b_free(struct ork_packed_b *b)
{
	free(b->column_sums);
	free(b->checksums);
	free(b->factors);
	free(b->a_gains);
	free(b->input_scales);
	free(b->scales);
}
