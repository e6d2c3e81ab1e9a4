// SPDX-License-Identifier: MIT
/* From GGUF's quantised weights to a packed int8 B, fast enough to do for every run. */
#include "format/pack_b.h"
#include "kernels/expand.h"

#define CELL_COLUMNS (ORK_CELL_BYTES / ORK_K_ALIGN)
/* A column's stores would otherwise all fall into a few of the cache's sets. */
#define CELL_STRIDE (ORK_CELL_BYTES + ORK_LINE_BYTES)

int ork_source_set_gguf(struct ork_source *source, const struct ork_linear_source *from,
			struct ork_error *err)
{
	size_t bytes = from->k / ORK_MAX_ROTATION * ork_gguf_bytes(source->format);

	if (from->precision != ORK_PRECISION_INT8 || from->k % ORK_MAX_ROTATION)
		return ork_fail(err, -EINVAL,
				"GGUF's formats need int8, and a K that is a multiple of %d",
				ORK_MAX_ROTATION);
	if (from->k_stride || from->input_scales || from->input_mean_squares)
		return ork_fail(err, -EINVAL,
				"GGUF's formats take no k_stride, input scales or mean squares");
	source->desc.input_scaled = false;
	source->data = from->data;
	source->value_bytes = bytes;
	source->n_stride = from->n_stride ? from->n_stride : (ptrdiff_t)bytes;
	return 0;
}

/* One cell's width from column @first on, down all of K. */
static int expand_cells(const struct ork_packed_b *b, const struct ork_source *source,
			const struct ork_expansion *e, uint8_t *cells, uint32_t first,
			struct ork_error *err)
{
	const struct ork_expander *loops = ork_expander();

	if (b->desc.n - first < CELL_COLUMNS)
		memset(cells, 0, (size_t)b->desc.k / ORK_K_ALIGN * CELL_STRIDE);
	for (uint32_t n = first; n < MIN(first + CELL_COLUMNS, b->desc.n);
	     n++, cells += ORK_K_ALIGN) {
		b->scales[n] = loops->rotate(e, source->data + n * source->n_stride);
		if (isnan(b->scales[n]))
			return ork_fail(err, -EDOM, "column %u of B has a scale that is not finite",
					n);
		loops->round(cells, CELL_STRIDE, e, b->scales[n]);
	}
	return 0;
}

int ork_expand_columns(const struct ork_packed_b *b, const struct ork_source *source,
		       const struct ork_part *part, struct ork_range columns, struct ork_error *err)
{
	const struct ork_layout *layout = &b->layout;
	size_t k = layout->k_padded, cell_bytes = k / ORK_K_ALIGN * CELL_STRIDE;
	struct ork_expansion e = { source->format, .rotations = k / ORK_MAX_ROTATION };
	size_t bytes = cell_bytes + k * sizeof(*e.values) + e.rotations * sizeof(*e.units);
	uint8_t *cells = aligned_alloc(ORK_LINE_BYTES, roundup(bytes, ORK_LINE_BYTES));
	int ret = 0;

	if (!cells)
		return ork_out_of_memory(err);
	e.values = (int16_t *)(cells + cell_bytes);
	e.units = (float *)(e.values + k);
	for (size_t i = 0; i < ORK_MAX_ROTATION; i++)
		e.signs[i - i % ORK_EXPAND_RUN + i % ORK_EXPAND_RUN / 2 +
			i % 2 * ORK_EXPAND_RUN / 2] = b->b_gains[i] < 0 ? -1 : 0;
	for (uint32_t n = columns.first; !ret && ork_range_has(columns, n); n += CELL_COLUMNS) {
		ret = expand_cells(b, source, &e, cells, n, err);
		for (uint32_t s = part->rect.slices.first;
		     !ret && ork_range_has(part->rect.slices, s); s++)
			ork_expander()->gather(ork_part_at(layout, part, s, n),
					       cells + (size_t)ork_slice_start(layout, s) /
							       ORK_K_ALIGN * CELL_STRIDE,
					       CELL_STRIDE, ork_slice_k(layout, s) / ORK_K_ALIGN);
	}
	free(cells);
	return ret;
}
