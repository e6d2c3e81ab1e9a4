// SPDX-License-Identifier: MIT
#include "format/pack_b.h"

#include "kernels/kernels.h"

#define I4_COLUMNS 64
/* Longer int4 slices are multiples of this, at which every row count fits the data banks. */
#define I4_STEP 128
#define I4_STEPS 16

/* One tile's values before any narrowing, as [column][32]. */
union values {
	uint8_t bytes[I4_COLUMNS * ORK_K_ALIGN];
	int8_t i4[I4_COLUMNS * ORK_K_ALIGN];
	uint16_t halves[I4_COLUMNS * ORK_K_ALIGN / 2];
};

/* A dense or strided [K][N] matrix. */
struct matrix {
	const struct ork_layout *layout;
	uint8_t *data;
	ptrdiff_t k_bytes;
	ptrdiff_t n_bytes;
	size_t value_bytes;
	uint32_t tile_columns;
};

struct weighing {
	int32_t positive[I4_COLUMNS];
	int32_t negative[I4_COLUMNS];
};

static struct matrix matrix_of(const struct ork_layout *layout, const void *data,
			       ptrdiff_t k_stride, ptrdiff_t n_stride)
{
	ptrdiff_t bytes = ork_type_rules(layout->type)->value_bytes;
	bool dense = !k_stride && !n_stride;

	return (struct matrix){
		.layout = layout,
		.data = (uint8_t *)data,
		.k_bytes = bytes * (dense ? (ptrdiff_t)layout->n : k_stride),
		.n_bytes = bytes * (dense ? 1 : n_stride),
		.value_bytes = (size_t)bytes,
		.tile_columns = ork_layout_form(layout)->n_align,
	};
}

static uint8_t *matrix_at(const struct matrix *b, ptrdiff_t k, ptrdiff_t n)
{
	return b->data + k * b->k_bytes + n * b->n_bytes;
}

/* Fetches one tile, with zeros past the matrix's edges. */
static void fetch(const struct matrix *b, uint32_t k, uint32_t n, union values *tile)
{
	uint32_t rows = MIN(ORK_K_ALIGN, b->layout->k - k);
	uint32_t columns = MIN(b->tile_columns, b->layout->n - n);
	bool whole = rows == ORK_K_ALIGN && columns == b->tile_columns;
	size_t size = b->value_bytes;

	if (whole && b->n_bytes == 2 && size == 2) {
		ork_loops()->transpose_16(tile->halves, (const uint16_t *)matrix_at(b, k, n),
					  b->k_bytes / 2);
		return;
	}
	if (whole && b->n_bytes == 1) {
		for (uint32_t i = 0; i < columns; i += 32)
			ork_loops()->transpose_8(tile->bytes + (size_t)i * ORK_K_ALIGN,
						 matrix_at(b, k, n + i), b->k_bytes);
		return;
	}
	if (!whole)
		memset(tile, 0, sizeof(*tile));
	for (uint32_t i = 0; i < columns; i++) {
		uint8_t *column = tile->bytes + i * size * ORK_K_ALIGN;

		if (b->k_bytes == (ptrdiff_t)size)
			memcpy(column, matrix_at(b, k, n + i), rows * size);
		else
			for (uint32_t j = 0; j < rows; j++)
				memcpy(column + j * size, matrix_at(b, k + j, n + i), size);
	}
}

/* False if an int4 value is out of range. */
static bool pack_tile(const struct matrix *b, uint8_t *tile, uint32_t k, uint32_t n)
{
	union values values;

	fetch(b, k, n, &values);
	if (b->layout->type == ORK_I4)
		return ork_loops()->pack_i4(tile, ORK_ATOM_BYTES, values.i4, sizeof(values.i4));
	memcpy(tile, &values, ORK_TILE_BYTES);
	return true;
}

static void pack_visit(void *state, uint8_t *tile, uint32_t k, uint32_t n)
{
	pack_tile(state, tile, k, n);
}

void ork_panel_pack(const struct ork_panel *panel, const struct ork_weight_source *source)
{
	struct matrix b =
		matrix_of(panel->layout, source->data, source->k_stride, source->n_stride);

	ork_panel_visit(panel, pack_visit, &b);
}

static void widen(const struct ork_layout *layout, const uint8_t *tile, union values *values)
{
	if (layout->type != ORK_I4) {
		memcpy(values, tile, ORK_TILE_BYTES);
		return;
	}
	for (size_t i = 0; i < ORK_TILE_BYTES; i++) {
		values->i4[2 * i] = (int8_t)ork_low_nibble(tile[i]);
		values->i4[2 * i + 1] = (int8_t)ork_high_nibble(tile[i]);
	}
}

static void unpack_visit(void *state, uint8_t *tile, uint32_t k, uint32_t n)
{
	const struct matrix *b = state;
	uint32_t rows = MIN(ORK_K_ALIGN, b->layout->k - k);
	size_t columns = MIN(b->tile_columns, b->layout->n - n);
	union values values;

	widen(b->layout, tile, &values);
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

void ork_panel_unpack(const struct ork_panel *panel, void *dense)
{
	struct matrix b = matrix_of(panel->layout, dense, 0, 0);

	ork_panel_visit(panel, unpack_visit, &b);
}

/* Whether any activations keep the sums of what was weighed since @from within int16. */
static bool within_int16(const struct weighing *to, const struct weighing *from)
{
	bool within = true;

	for (size_t n = 0; n < I4_COLUMNS; n++) {
		int32_t positive = to->positive[n] - from->positive[n];
		int32_t negative = to->negative[n] - from->negative[n];

		within &= 7 * positive + 8 * negative <= INT16_MAX &&
			  8 * positive + 7 * negative <= -INT16_MIN;
	}
	return within;
}

static struct weighing weigh_slice(const struct ork_panel *panel, uint32_t slice, uint32_t column)
{
	const uint8_t *tile = ork_panel_at(panel, slice, column);
	struct weighing total = { 0 };

	for (uint32_t k = ork_slice_k(panel->layout, slice); k; k -= ORK_K_ALIGN) {
		ork_loops()->weigh_i4(total.positive, total.negative, tile);
		tile += ORK_TILE_BYTES;
	}
	return total;
}

void ork_panel_sum_columns(const struct ork_panel *panel, int32_t *sums)
{
	const struct ork_region *region = &panel->region;

	for (uint32_t s = region->slices.first; s < ork_span_end(region->slices); s++) {
		int32_t *group =
			sums + (size_t)(s / panel->layout->group_slices) * panel->layout->n_padded;

		for (uint32_t n = region->columns.first; n < ork_span_end(region->columns);
		     n += I4_COLUMNS) {
			struct weighing total = weigh_slice(panel, s, n);

			for (uint32_t i = 0; i < I4_COLUMNS; i++)
				group[n + i] += total.positive[i] - total.negative[i];
		}
	}
}

struct padding {
	struct matrix shape;
	uint8_t seen;
};

static void padding_visit(void *state, uint8_t *tile, uint32_t k, uint32_t n)
{
	struct padding *padding = state;
	const struct matrix *b = &padding->shape;
	size_t column_bytes = ORK_K_ALIGN * b->value_bytes;
	union values values;

	if (k + ORK_K_ALIGN <= b->layout->k && n + b->tile_columns <= b->layout->n)
		return;
	widen(b->layout, tile, &values);
	for (uint32_t i = 0; i < b->tile_columns; i++) {
		size_t used = n + i < b->layout->n ? (b->layout->k - k) * b->value_bytes : 0;

		for (; used < column_bytes; used++)
			padding->seen |= values.bytes[i * column_bytes + used];
	}
}

bool ork_panel_sound(const struct ork_panel *panel)
{
	static const struct weighing nothing;
	const struct ork_region *region = &panel->region;
	struct padding padding = { matrix_of(panel->layout, NULL, 0, 0), 0 };

	ork_panel_visit(panel, padding_visit, &padding);
	if (padding.seen || panel->layout->type != ORK_I4)
		return !padding.seen;
	for (uint32_t s = region->slices.first; s < ork_span_end(region->slices); s++) {
		for (uint32_t n = region->columns.first; n < ork_span_end(region->columns);
		     n += I4_COLUMNS) {
			struct weighing total = weigh_slice(panel, s, n);

			if (!within_int16(&total, &nothing))
				return false;
		}
	}
	return true;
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

/*
 * Reads 64 columns of one group, and sets bit i of @unsafe if slices of i steps
 * could overflow there. Each length needs its own test: a longer slice can be
 * safe where a shorter one is not.
 */
static int try_slices(const struct matrix *b, struct ork_span group, uint32_t n, uint32_t *unsafe,
		      struct ork_error *err)
{
	struct weighing history[I4_STEPS + 1]; /* a ring of the total after each step */
	struct weighing total = { 0 };
	uint8_t tile[ORK_TILE_BYTES];

	history[0] = total;
	for (uint32_t done = 0; done < group.count;) {
		uint32_t step = done / I4_STEP + 1;

		if (!pack_tile(b, tile, group.first + done, n))
			return refuse_value(b, group.first + done, n, err);
		ork_loops()->weigh_i4(total.positive, total.negative, tile);
		done += ORK_K_ALIGN;
		if (done % I4_STEP && done < group.count)
			continue;
		for (uint32_t i = 4; i <= I4_STEPS; i++) {
			uint32_t start = (step - 1) / i * i;

			if (!(*unsafe & 1U << i) && (step == start + i || done == group.count) &&
			    !within_int16(&total, &history[start % ARRAY_SIZE(history)]))
				*unsafe |= 1U << i;
		}
		history[step % ARRAY_SIZE(history)] = total;
	}
	return 0;
}

/* The fewest slices, and of those the shortest, which similar weights tend to share. */
static int choose_i4_slice(const struct matrix *b, struct ork_layout *layout, struct ork_error *err)
{
	uint32_t unsafe = 0;

	for (uint32_t k = 0; k < layout->k_padded; k += layout->group_k) {
		for (uint32_t n = 0; n < layout->n; n += I4_COLUMNS) {
			int ret =
				try_slices(b, ork_span_until(k, layout->group_k, layout->k_padded),
					   n, &unsafe, err);

			if (ret)
				return ret;
		}
	}
	for (uint32_t i = 4; i <= I4_STEPS; i++)
		if (!(unsafe & 1U << i) &&
		    howmany(layout->group_k, i * I4_STEP) < layout->group_slices)
			ork_layout_set_slice(layout, i * I4_STEP);
	return 0;
}

int ork_source_layout(const struct ork_weight_source *source, struct ork_layout *layout,
		      struct ork_error *err)
{
	int ret = ork_layout_init(layout, source->type, source->k, source->n, source->group, err);
	struct matrix b;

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
	return choose_i4_slice(&b, layout, err);
}
