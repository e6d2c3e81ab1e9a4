// SPDX-License-Identifier: MIT
#include "format/pack_b.h"

#include <math.h>

/* Less of B does not repay another thread. */
#define SHARE_BYTES (16 * KIB)
/* So that a narrow B keeps several threads busy with its checksums too. */
#define SHARES_OF_A_SLICE 4

/* One cell's values as the caller has them, as [column][32]. */
typedef uint8_t cell_values[2 * ORK_CELL_BYTES];

/* A matrix of values in the caller's memory. */
struct matrix {
	const struct ork_source *source;
	const struct ork_b_type *type;
	uint32_t cell_columns;
	struct ork_error *err;
};

static struct matrix matrix_of(const struct ork_source *source, struct ork_error *err)
{
	return (struct matrix){ source, ork_layout_type(&source->layout),
				ork_layout_form(&source->layout)->n_align, err };
}

static uint8_t *value_at(const struct ork_source *source, ptrdiff_t k, ptrdiff_t n)
{
	return (uint8_t *)source->data + k * source->k_stride + n * source->n_stride;
}

/* Fetches one cell, with zeros past the matrix's edges. */
static void fetch(const struct matrix *b, uint32_t k, uint32_t n, uint8_t *cell)
{
	const struct ork_source *source = b->source;
	uint32_t rows = MIN(ORK_K_ALIGN, source->desc.k - k);
	uint32_t columns = MIN(b->cell_columns, source->desc.n - n);
	bool whole = rows == ORK_K_ALIGN && columns == b->cell_columns;
	size_t size = b->type->value_bytes;

	if (whole && source->n_stride == (ptrdiff_t)size) {
		for (size_t at = 0; at < columns * size; at += 32)
			ork_kernels()->transpose(cell + at * ORK_K_ALIGN,
						 value_at(source, k, n) + at, source->k_stride,
						 size);
		return;
	}
	if (!whole)
		memset(cell, 0, sizeof(cell_values));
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
	const struct matrix *b = state;
	_Alignas(16) cell_values values;
	uint32_t i = 0;

	fetch(b, k, n, values);
	if (b->type->same.pack(cell, ORK_ATOM_BYTES, 0, values,
			       (size_t)b->cell_columns * ORK_K_ALIGN))
		return 0;
	while ((uint8_t)(values[i] + 8) < 16)
		i++;
	return ork_fail(b->err, -EINVAL, "B[%u][%u] is %d, but int4 holds only -8 to 7",
			k + i % ORK_K_ALIGN, n + i / ORK_K_ALIGN, (int8_t)values[i]);
}

int ork_pack_columns(const struct ork_packed_b *b, const struct ork_source *source,
		     const struct ork_part *part, struct ork_range columns, struct ork_error *err)
{
	const struct ork_layout *layout = &b->layout;
	struct ork_part whole = ork_whole_part(layout, source->data);
	struct ork_range slices = part->rect.slices;
	struct matrix matrix = matrix_of(source, err);

	if (source->format == ORK_PACKED)
		ork_part_copy(layout, part, &whole, (struct ork_rect){ slices, columns });
	else if (source->format == ORK_VALUES)
		return ork_part_visit(layout, part, columns, pack_cell, &matrix);
	else
		return ork_quantise_columns(b, source, part, columns, err);
	return 0;
}

struct packing {
	const struct ork_packed_b *b;
	const struct ork_source *source;
	const struct ork_part *part;
	size_t shares;
	struct ork_error *err;
};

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
	if (!ret && !ork_sum_columns(layout, p->part, columns, p->b->column_sums))
		return ork_fail(err, -EINVAL, "B changed while it was being packed");
	return ret;
}

static void project_share(void *arg, size_t i)
{
	const struct packing *p = arg;
	const struct ork_layout *layout = &p->b->layout;
	const struct ork_rect *rect = &p->part->rect;
	uint32_t which = (uint32_t)(i / SHARES_OF_A_SLICE);
	uint32_t slice = rect->slices.first + which % rect->slices.count;
	struct ork_range columns = ork_panel(layout, rect->columns.first / layout->panel_n +
							     which / rect->slices.count);
	uint32_t cells = ork_slice_k(layout, slice) / ORK_K_ALIGN;
	struct ork_range share = ork_share(cells, 1, i % SHARES_OF_A_SLICE, SHARES_OF_A_SLICE);
	const uint8_t *first = ork_part_at(layout, p->part, slice, columns.first);

	for (size_t cell = share.first; cell < ork_range_end(share); cell++)
		ork_layout_type(layout)->checker->project(
			ork_b_checksums(p->b, columns.first,
					ork_slice_start(layout, slice) + cell * ORK_K_ALIGN),
			first + cell * ORK_CELL_BYTES, (size_t)cells * ORK_CELL_BYTES,
			p->b->factors + columns.first, columns.count,
			ork_layout_form(layout)->n_align);
}

/* False if a checksum is not finite. */
static bool project(struct packing *p, const struct ork_threads *threads)
{
	const struct ork_layout *layout = &p->b->layout;
	struct ork_range slices = p->part->rect.slices, columns = p->part->rect.columns;
	uint32_t k = ork_slice_start(layout, slices.first);
	size_t count = ork_slices_k(layout, slices.first, ork_range_end(slices));

	ork_spread(threads,
		   (size_t)howmany(columns.count, layout->panel_n) * slices.count *
			   SHARES_OF_A_SLICE,
		   project_share, p);
	for (uint32_t n = columns.first; ork_range_has(columns, n); n += layout->panel_n)
		if (!ork_layout_type(layout)->checker->exact &&
		    ork_kernels()->largest((float *)ork_b_checksums(p->b, n, k), 2 * count) >=
			    ORK_NOT_FINITE)
			return false;
	return true;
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
	       const struct ork_part *part, const struct ork_threads *threads,
	       struct ork_error *err)
{
	size_t units = part->rect.columns.count / ork_layout_form(&b->layout)->n_align;
	size_t worth = ork_rect_bytes(&b->layout, &part->rect) / SHARE_BYTES;
	struct packing p = { b, source, part, 1, err };
	int ret;

	if (threads && worth > 1)
		p.shares = MIN(MIN(units, worth), ORK_MAX_SHARES);
	else
		threads = NULL;
	ret = ork_spread_checked(threads, p.shares, pack_share, &p, err);
	if (ret || !b->checksums || project(&p, threads))
		return ret;
	ret = ork_part_visit(&b->layout, part, part->rect.columns, exempt_cell, &p);
	project(&p, threads);
	return ret;
}

static int unpack_cell(void *state, uint8_t *cell, uint32_t k, uint32_t n)
{
	const struct matrix *b = state;
	size_t bits = ork_layout_form(&b->source->layout)->input_bits;

	for (uint32_t j = 0; j < MIN(ORK_K_ALIGN, b->source->desc.k - k); j++) {
		for (uint32_t i = 0; i < MIN(b->cell_columns, b->source->desc.n - n); i++) {
			int16_t value = ork_packed_value(cell, bits, i * ORK_K_ALIGN + j);

			for (size_t byte = 0; byte < b->type->value_bytes; byte++)
				value_at(b->source, k + j, n + i)[byte] =
					(uint8_t)(value >> 8 * byte);
		}
	}
	return 0;
}

void ork_unpack_b(const struct ork_b_desc *desc, const struct ork_layout *layout,
		  const struct ork_part *part, void *dense)
{
	ptrdiff_t size = ork_layout_type(layout)->value_bytes;
	struct ork_source to = { *desc, *layout, .data = dense, size * desc->n, size };
	struct matrix matrix = matrix_of(&to, NULL);

	ork_part_visit(layout, part, part->rect.columns, unpack_cell, &matrix);
}

static int find_in_padding(void *state, uint8_t *cell, uint32_t k, uint32_t n)
{
	const struct matrix *b = state;
	const struct ork_b_desc *desc = &b->source->desc;
	/* A rotation spreads values into K's padding. */
	size_t rows = desc->rotated ? ORK_K_ALIGN : MIN(ORK_K_ALIGN, desc->k - k);
	size_t bits = ork_layout_form(&b->source->layout)->input_bits;

	for (size_t i = 0; i < b->cell_columns; i++)
		for (size_t j = n + i < desc->n ? rows : 0; j < ORK_K_ALIGN; j++)
			if (ork_packed_value(cell, bits, i * ORK_K_ALIGN + j))
				return 1;
	return 0;
}

bool ork_padding_is_zero(const struct ork_source *source)
{
	struct ork_part whole = ork_whole_part(&source->layout, source->data);
	struct matrix matrix = matrix_of(source, NULL);

	return !ork_part_visit(&source->layout, &whole, whole.rect.columns, find_in_padding,
			       &matrix);
}
