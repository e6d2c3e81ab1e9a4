// SPDX-License-Identifier: MIT
#include "format/pack_b.h"

#include <math.h>

/* Less of B does not repay another thread. */
#define SHARE_BYTES (16 * KIB)

/* A pass over some of B. Only @source is always there. */
struct packing {
	const struct ork_packed_b *b;
	const struct ork_source *source;
	const struct ork_part *part;
	size_t shares;
	struct ork_error *err;
	ork_part_syncer *sync;
};

void ork_source_set_data(struct ork_source *source, const void *data, ptrdiff_t k_stride,
			 ptrdiff_t n_stride)
{
	ptrdiff_t size = (ptrdiff_t)ork_value_bytes(&source->layout, source->format);

	source->data = data;
	source->value_bytes = (size_t)size;
	source->k_stride = size * (k_stride || n_stride ? k_stride : (ptrdiff_t)source->desc.n);
	source->n_stride = size * (k_stride || n_stride ? n_stride : 1);
}

static uint8_t *value_at(const struct ork_source *source, ptrdiff_t k, ptrdiff_t n)
{
	return (uint8_t *)source->data + k * source->k_stride + n * source->n_stride;
}

/* Fetches one cell's values as [column][32], with zeros past the matrix's edges. */
static void fetch(const struct ork_source *source, uint32_t k, uint32_t n, uint8_t *cell)
{
	uint32_t width = ork_layout_form(&source->layout)->n_align;
	uint32_t rows = MIN(ORK_K_ALIGN, source->desc.k - k),
		 columns = MIN(width, source->desc.n - n);
	bool whole = rows == ORK_K_ALIGN && columns == width;
	size_t size = source->value_bytes;

	if (whole && source->n_stride == (ptrdiff_t)size) {
		for (size_t at = 0; at < columns * size; at += 32)
			ork_kernels()->transpose(cell + at * ORK_K_ALIGN,
						 value_at(source, k, n) + at, source->k_stride,
						 size);
		return;
	}
	if (!whole)
		memset(cell, 0, width * size * ORK_K_ALIGN);
	for (uint32_t i = 0; i < columns; i++, cell += size * ORK_K_ALIGN) {
		if (source->k_stride == (ptrdiff_t)size)
			memcpy(cell, value_at(source, k, n + i), rows * size);
		else
			for (uint32_t j = 0; j < rows; j++)
				memcpy(cell + j * size, value_at(source, k + j, n + i), size);
	}
}

static int pack_cell(void *state, uint8_t *cell, uint32_t k, uint32_t n)
{
	const struct packing *p = state;
	size_t count = (size_t)ork_layout_form(&p->source->layout)->n_align * ORK_K_ALIGN;
	_Alignas(16) uint8_t values[2 * ORK_CELL_BYTES];
	uint32_t i = 0;

	fetch(p->source, k, n, values);
	if (ork_layout_type(&p->source->layout)->same.pack(cell, ORK_ATOM_BYTES, 0, values, count))
		return 0;
	while ((uint8_t)(values[i] + 8) < 16)
		i++;
	return ork_fail(p->err, -EINVAL, "B[%u][%u] is %d, but int4 holds only -8 to 7",
			k + i % ORK_K_ALIGN, n + i / ORK_K_ALIGN, (int8_t)values[i]);
}

int ork_pack_columns(const struct ork_packed_b *b, const struct ork_source *source,
		     const struct ork_part *part, struct ork_range columns, struct ork_error *err)
{
	struct ork_part whole = ork_whole_part(&b->layout, source->data);
	struct packing p = { .source = source, .err = err };

	if (source->format == ORK_VALUES)
		return ork_part_visit(&b->layout, part, columns, pack_cell, &p);
	if (source->format <= ORK_BFLOAT16)
		return ork_quantise_columns(b, source, part, columns, err);
	if (source->format != ORK_PACKED)
		return ork_expand_columns(b, source, part, columns, err);
	ork_part_copy(&b->layout, part, &whole, (struct ork_rect){ part->rect.slices, columns });
	return 0;
}

/* Sets those of @sums, unless that is NULL. False if a slice's narrow sums could overflow. */
static bool sum_columns(const struct ork_layout *layout, const struct ork_part *part,
			struct ork_range columns, int16_t *sums)
{
	static const struct ork_weighed nothing;
	bool safe = true;

	if (!ork_layout_type(layout)->narrow_sums)
		return true;
	for (uint32_t s = part->rect.slices.first; ork_range_has(part->rect.slices, s); s++) {
		const uint8_t *cell = ork_part_at(layout, part, s, columns.first);

		for (uint32_t n = columns.first; ork_range_has(columns, n); n += ORK_I4_COLUMNS) {
			struct ork_weighed w = nothing;

			for (uint32_t k = ork_slice_k(layout, s); k;
			     k -= ORK_K_ALIGN, cell += ORK_CELL_BYTES)
				ork_kernels()->weigh_i4(w.positive, w.negative, cell);
			safe &= ork_within_int16(&nothing, &w);
			for (size_t i = 0; sums && i < ORK_I4_COLUMNS; i++)
				sums[(size_t)s * layout->n_padded + n + i] =
					(int16_t)(w.positive[i] - w.negative[i]);
		}
	}
	return safe;
}

static int pack_share(void *arg, size_t i, struct ork_error *err)
{
	const struct packing *p = arg;
	const struct ork_layout *layout = &p->b->layout;
	struct ork_range all = p->part->rect.columns;
	struct ork_range columns =
		ork_share(all.count, ork_layout_form(layout)->n_align, i, p->shares);
	int ret;

	columns.first += all.first;
	ret = ork_pack_columns(p->b, p->source, p->part, columns, err);
	if (!ret && !sum_columns(layout, p->part, columns, p->b->column_sums))
		return ork_fail(err, -EINVAL, "B changed while it was being packed");
	return ret;
}

/* Its share of each slice's rows, in every panel. Fails if a checksum is not finite. */
static int project_share(void *arg, size_t i, struct ork_error *err)
{
	const struct packing *p = arg;
	const struct ork_layout *layout = &p->b->layout;
	const struct ork_checker *checker = ork_layout_type(layout)->checker;
	struct ork_rect rect = p->part->rect;
	bool finite = true;

	for (uint32_t n = rect.columns.first; ork_range_has(rect.columns, n);
	     n += layout->panel_n) {
		for (uint32_t s = rect.slices.first; ork_range_has(rect.slices, s); s++) {
			size_t cells = ork_slice_k(layout, s) / ORK_K_ALIGN;
			const uint8_t *first = ork_part_at(layout, p->part, s, n);

			for (size_t cell = (i + s) % p->shares; cell < cells; cell += p->shares) {
				void *sums = ork_b_checksums(
					p->b, n, ork_slice_start(layout, s) + cell * ORK_K_ALIGN);

				finite &= checker->project(
					sums, first + cell * ORK_CELL_BYTES, cells * ORK_CELL_BYTES,
					p->b->factors + n,
					ork_panel(layout, n / layout->panel_n).count,
					ork_layout_form(layout)->n_align);
			}
		}
	}
	return finite ? 0 : ork_fail(err, -EDOM, "B is not finite");
}

/* Projecting waits for the memory, and syncing does not, so in one pass each hides the other. */
static int finish_share(void *arg, size_t i, struct ork_error *err)
{
	const struct packing *p = arg;
	uint32_t bytes = (uint32_t)ork_rect_bytes(&p->b->layout, &p->part->rect);
	int ret = project_share(arg, i, err);

	return ret ? ret : p->sync(p->part, ork_share(bytes, ORK_CELL_BYTES, i, p->shares), err);
}

/* An infinity or a NaN takes its own column out of the check, and no other. A layer has none. */
static int exempt_cell(void *state, uint8_t *cell, uint32_t k, uint32_t n)
{
	const struct packing *p = state;

	for (uint32_t i = 0; i < ORK_CELL_BYTES / 2; i++, cell += 2) {
		if (isfinite(ork_from_half(cell)))
			continue;
		if (p->b->desc.layer)
			return ork_refuse_weight(ork_from_half(cell), k + i % ORK_K_ALIGN,
						 n + i / ORK_K_ALIGN, p->err);
		p->b->factors[n + i / ORK_K_ALIGN] = 0;
	}
	return 0;
}

int ork_pack_b(const struct ork_packed_b *b, const struct ork_source *source,
	       const struct ork_part *part, ork_part_syncer *sync,
	       const struct ork_threads *threads, struct ork_error *err)
{
	size_t units = part->rect.columns.count / ork_layout_form(&b->layout)->n_align;
	size_t worth = ork_rect_bytes(&b->layout, &part->rect) / SHARE_BYTES;
	struct packing p = { b,	   source,
			     part, threads ? MAX(MIN(MIN(units, worth), ORK_MAX_SHARES), 1) : 1,
			     err,  sync };
	int ret = ork_spread_checked(threads, p.shares, pack_share, &p, err);

	if (ret || !b->checksums || !ork_spread_checked(threads, p.shares, finish_share, &p, NULL))
		return ret;
	ret = ork_part_visit(&b->layout, part, part->rect.columns, exempt_cell, &p);
	return ret ? ret : ork_spread_checked(threads, p.shares, finish_share, &p, err);
}

static int unpack_cell(void *state, uint8_t *cell, uint32_t k, uint32_t n)
{
	const struct ork_source *to = state;
	const struct ork_form_desc *form = ork_layout_form(&to->layout);

	for (uint32_t j = 0; j < MIN(ORK_K_ALIGN, to->desc.k - k); j++) {
		for (uint32_t i = 0; i < MIN(form->n_align, to->desc.n - n); i++) {
			int16_t value =
				ork_packed_value(cell, form->input_bits, i * ORK_K_ALIGN + j);

			for (size_t byte = 0; byte < to->value_bytes; byte++)
				value_at(to, k + j, n + i)[byte] = (uint8_t)(value >> 8 * byte);
		}
	}
	return 0;
}

void ork_unpack_b(const struct ork_b_desc *desc, const struct ork_layout *layout,
		  const struct ork_part *part, void *dense)
{
	struct ork_source to = { *desc, *layout, .format = ORK_VALUES };

	ork_source_set_data(&to, dense, 0, 0);
	ork_part_visit(layout, part, part->rect.columns, unpack_cell, &to);
}

static int find_in_padding(void *state, uint8_t *cell, uint32_t k, uint32_t n)
{
	const struct ork_source *source = state;
	const struct ork_form_desc *form = ork_layout_form(&source->layout);
	/* A rotation spreads values into K's padding. */
	size_t rows = source->desc.rotated ? ORK_K_ALIGN : MIN(ORK_K_ALIGN, source->desc.k - k);

	for (size_t i = 0; i < form->n_align; i++)
		for (size_t j = n + i < source->desc.n ? rows : 0; j < ORK_K_ALIGN; j++)
			if (ork_packed_value(cell, form->input_bits, i * ORK_K_ALIGN + j))
				return 1;
	return 0;
}

bool ork_packed_soundly(struct ork_source *source)
{
	struct ork_part whole = ork_whole_part(&source->layout, source->data);

	return !ork_part_visit(&source->layout, &whole, whole.rect.columns, find_in_padding,
			       source) &&
	       sum_columns(&source->layout, &whole, whole.rect.columns, NULL);
}
