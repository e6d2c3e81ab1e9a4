// SPDX-License-Identifier: MIT
#include "format/pack_b.h"

#include "format/bound.h"

/* Longer int4 slices are multiples of this, at which every row count fits the data banks. */
#define I4_STEP 128

/* One cell's values before any narrowing, as [column][32]. */
union values {
	uint8_t bytes[ORK_I4_COLUMNS * ORK_K_ALIGN];
	int8_t i4[ORK_I4_COLUMNS * ORK_K_ALIGN];
	uint16_t halves[ORK_I4_COLUMNS * ORK_K_ALIGN / 2];
};

/* A dense or strided [K][N] matrix. */
struct matrix {
	const struct ork_layout *layout;
	uint8_t *data;
	ptrdiff_t k_bytes;
	ptrdiff_t n_bytes;
	size_t value_bytes;
	uint32_t cell_columns;
};

static struct matrix matrix_of(const struct ork_layout *layout, const void *data,
			       ptrdiff_t k_stride, ptrdiff_t n_stride)
{
	ptrdiff_t bytes = ork_b_type(layout->type)->value_bytes;
	bool dense = !k_stride && !n_stride;

	return (struct matrix){
		.layout = layout,
		.data = (uint8_t *)data,
		.k_bytes = bytes * (dense ? (ptrdiff_t)layout->n : k_stride),
		.n_bytes = bytes * (dense ? 1 : n_stride),
		.value_bytes = (size_t)bytes,
		.cell_columns = ork_layout_form(layout)->n_align,
	};
}

static uint8_t *matrix_at(const struct matrix *b, ptrdiff_t k, ptrdiff_t n)
{
	return b->data + k * b->k_bytes + n * b->n_bytes;
}

/* Fetches one cell, with zeros past the matrix's edges. */
static void fetch(const struct matrix *b, uint32_t k, uint32_t n, union values *cell)
{
	uint32_t rows = MIN(ORK_K_ALIGN, b->layout->k - k);
	uint32_t columns = MIN(b->cell_columns, b->layout->n - n);
	bool whole = rows == ORK_K_ALIGN && columns == b->cell_columns;
	size_t size = b->value_bytes;

	if (whole && b->n_bytes == 2 && size == 2) {
		ork_kernels()->transpose_16(cell->halves, (const uint16_t *)matrix_at(b, k, n),
					    b->k_bytes / 2);
		return;
	}
	if (whole && b->n_bytes == 1) {
		for (uint32_t i = 0; i < columns; i += 32)
			ork_kernels()->transpose_8(cell->bytes + (size_t)i * ORK_K_ALIGN,
						   matrix_at(b, k, n + i), b->k_bytes);
		return;
	}
	if (!whole)
		memset(cell, 0, sizeof(*cell));
	for (uint32_t i = 0; i < columns; i++) {
		uint8_t *column = cell->bytes + i * size * ORK_K_ALIGN;

		if (b->k_bytes == (ptrdiff_t)size)
			memcpy(column, matrix_at(b, k, n + i), rows * size);
		else
			for (uint32_t j = 0; j < rows; j++)
				memcpy(column + j * size, matrix_at(b, k + j, n + i), size);
	}
}

/* False if an int4 value is out of range. */
static bool pack_cell(const struct matrix *b, uint8_t *cell, uint32_t k, uint32_t n)
{
	union values values;

	fetch(b, k, n, &values);
	if (b->layout->type == ORK_I4)
		return ork_kernels()->pack_i4(cell, ORK_ATOM_BYTES, values.i4, sizeof(values.i4));
	memcpy(cell, &values, ORK_CELL_BYTES);
	return true;
}

static void pack_visit(void *state, uint8_t *cell, uint32_t k, uint32_t n)
{
	pack_cell(state, cell, k, n);
}

void ork_pack_b(const struct ork_packed_b *packed, const struct ork_weight_source *source)
{
	struct matrix b =
		matrix_of(&packed->layout, source->data, source->k_stride, source->n_stride);

	ork_b_visit(packed, pack_visit, &b);
}

static void widen(const struct ork_layout *layout, const uint8_t *cell, union values *values)
{
	if (layout->type != ORK_I4) {
		memcpy(values, cell, ORK_CELL_BYTES);
		return;
	}
	for (size_t i = 0; i < ORK_CELL_BYTES; i++) {
		values->i4[2 * i] = (int8_t)ork_low_nibble(cell[i]);
		values->i4[2 * i + 1] = (int8_t)ork_high_nibble(cell[i]);
	}
}

static void unpack_visit(void *state, uint8_t *cell, uint32_t k, uint32_t n)
{
	const struct matrix *b = state;
	uint32_t rows = MIN(ORK_K_ALIGN, b->layout->k - k);
	size_t columns = MIN(b->cell_columns, b->layout->n - n);
	union values values;

	widen(b->layout, cell, &values);
	for (uint32_t j = 0; j < rows; j++) {
		uint8_t *row = matrix_at(b, k + j, n);

		for (size_t i = 0; i < columns; i++) {
			if (b->value_bytes == 2)
				memcpy(row + 2 * i, &values.halves[i * ORK_K_ALIGN + j], 2);
			else
				row[i] = values.bytes[i * ORK_K_ALIGN + j];
		}
	}
}

void ork_unpack_b(const struct ork_packed_b *packed, void *dense)
{
	struct matrix b = matrix_of(&packed->layout, dense, 0, 0);

	ork_b_visit(packed, unpack_visit, &b);
}

static int refuse_value(const struct matrix *b, uint32_t k, uint32_t n, struct ork_error *err)
{
	union values values;
	uint32_t i = 0;

	fetch(b, k, n, &values);
	while (i < sizeof(values.i4) - 1 && values.i4[i] >= -8 && values.i4[i] <= 7)
		i++;
	return ork_fail(err, -EINVAL, "B[%u][%u] is %d, but int4 holds only -8 to 7",
			k + i % ORK_K_ALIGN, n + i / ORK_K_ALIGN, values.i4[i]);
}

/* Makes the sums after @cell from those before it; see ork_bound_safe(). */
static int32_t *weigh(int32_t *before, const uint8_t *cell)
{
	int32_t *after = before + 2 * (size_t)ORK_I4_COLUMNS;

	memcpy(after, before, sizeof(*before) * 2 * ORK_I4_COLUMNS);
	ork_kernels()->weigh_i4(after, after + ORK_I4_COLUMNS, cell);
	return after;
}

static int choose_i4_slice(const struct matrix *b, struct ork_layout *layout, int32_t *sums,
			   struct ork_error *err)
{
	uint64_t safe = ork_bound_candidates(layout, I4_STEP);
	uint8_t cell[ORK_CELL_BYTES];

	for (uint32_t n = 0; n < layout->n; n += ORK_I4_COLUMNS) {
		int32_t *at = sums;

		for (uint32_t k = 0; k < layout->k_padded; k += ORK_K_ALIGN) {
			if (!pack_cell(b, cell, k, n))
				return refuse_value(b, k, n, err);
			at = weigh(at, cell);
		}
		safe = ork_bound_safe(layout, safe, sums, ORK_I4_COLUMNS);
	}
	ork_bound_choose(layout, safe);
	return 0;
}

int ork_source_layout(const struct ork_weight_source *source, struct ork_layout *layout,
		      struct ork_error *err)
{
	struct matrix b;
	int32_t *sums;
	int ret;

	*layout = (struct ork_layout){
		.type = source->type, .k = source->k, .n = source->n, .group = source->group
	};
	ret = ork_layout_init(layout, err);
	if (ret)
		return ret;
	if (RESERVED_USED(source))
		return ork_fail(err, -EINVAL, "the weight source's reserved fields are not zero");
	if (source->type == ORK_F16 && (source->group || source->scales))
		return ork_fail(err, -EINVAL, "fp16 weights take no groups or scales");
	if (!source->data)
		return ork_fail(err, -EINVAL, "the weight source has no data");
	if (source->type != ORK_I4)
		return 0;
	b = matrix_of(layout, source->data, source->k_stride, source->n_stride);
	sums = calloc(ork_bound_sums(layout, ORK_I4_COLUMNS), sizeof(*sums));
	ret = sums ? choose_i4_slice(&b, layout, sums, err) : ork_out_of_memory(err);
	free(sums);
	return ret;
}

struct padding {
	struct matrix shape;
	uint32_t k; /* a rotation spreads values into K's padding */
	uint8_t seen;
};

static void padding_visit(void *state, uint8_t *cell, uint32_t k, uint32_t n)
{
	struct padding *padding = state;
	const struct matrix *b = &padding->shape;
	size_t column_bytes = ORK_K_ALIGN * b->value_bytes;
	union values values;

	if (k + ORK_K_ALIGN <= padding->k && n + b->cell_columns <= b->layout->n)
		return;
	widen(b->layout, cell, &values);
	for (uint32_t i = 0; i < b->cell_columns; i++) {
		size_t used = n + i < b->layout->n ? (padding->k - k) * b->value_bytes : 0;

		for (; used < column_bytes; used++)
			padding->seen |= values.bytes[i * column_bytes + used];
	}
}

static bool slices_safe(const struct ork_packed_b *b, int32_t *sums)
{
	const struct ork_layout *layout = &b->layout;

	for (uint32_t n = 0; n < layout->n; n += ORK_I4_COLUMNS) {
		int32_t *at = sums;

		for (uint32_t s = 0; s < layout->slices; s++) {
			const uint8_t *cells = ork_b_at(b, s, n);

			for (size_t i = 0; i < ork_slice_k(layout, s) / ORK_K_ALIGN; i++)
				at = weigh(at, cells + i * ORK_CELL_BYTES);
		}
		if (!ork_bound_safe(layout, ork_bound_length(layout->k_slice), sums,
				    ORK_I4_COLUMNS))
			return false;
	}
	return true;
}

int ork_b_check(const struct ork_packed_b *b, struct ork_error *err)
{
	const struct ork_layout *layout = &b->layout;
	struct padding padding = { matrix_of(layout, NULL, 0, 0),
				   ork_layout_rotated(layout) ? layout->k_padded : layout->k, 0 };
	bool safe = true;

	ork_b_visit(b, padding_visit, &padding);
	if (layout->type == ORK_I4) {
		int32_t *sums = calloc(ork_bound_sums(layout, ORK_I4_COLUMNS), sizeof(*sums));

		if (!sums)
			return ork_out_of_memory(err);
		safe = slices_safe(b, sums);
		free(sums);
	}
	if (safe && !padding.seen)
		return 0;
	return ork_fail(
		err, -EBADMSG,
		"the saved weight was packed wrongly: its padding is not zero, or its slices could overflow");
}
