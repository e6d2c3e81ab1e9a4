// SPDX-License-Identifier: MIT
/* Between a matrix of floats and a packed B. */
#include <math.h>

#include "format/pack_b.h"

/* Each thread fetches this much at a time, or one column. */
#define READ_BYTES (128 * KIB)

/* As [count][K], in the source's own format. */
static int fetch(const struct ork_source *source, struct ork_range columns, uint8_t *to,
		 struct ork_error *err)
{
	size_t size = source->value_bytes, column_bytes = size * source->desc.k;
	int ret = 0;

	if (source->read)
		ret = source->read(source->user, columns.first, columns.count, (float *)to);
	if (ret)
		return ork_fail(err, ret < 0 ? ret : -EIO,
				"the callback failed for outputs %u to %u: %s", columns.first,
				ork_range_end(columns) - 1, strerror(ret < 0 ? -ret : EIO));
	for (ptrdiff_t k = 0; source->data && k < source->desc.k; k++, to += size) {
		const uint8_t *from =
			source->data + k * source->k_stride + columns.first * source->n_stride;

		for (size_t i = 0; i < columns.count; i++, from += source->n_stride) {
			if (size == 2)
				memcpy(to + i * column_bytes, from, 2);
			else
				memcpy(to + i * column_bytes, from, 4);
		}
	}
	return 0;
}

int ork_refuse_weight(float value, uint32_t k, uint32_t n, struct ork_error *err)
{
	return ork_fail(err, -EDOM, "B[%u][%u] is %s, but weights must be finite", k, n,
			isnan(value) ? "a NaN" : "an infinity");
}

static int refuse_column(const float *column, uint32_t count, uint32_t n, struct ork_error *err)
{
	for (uint32_t k = 0; k < count; k++)
		if (!isfinite(column[k]))
			return ork_refuse_weight(column[k], k, n, err);
	return ork_fail(err, -EDOM, "column %u of B, over its input scales, is beyond float32", n);
}

int ork_read_columns(const struct ork_source *source, struct ork_range columns,
		     ork_column_taker *take, void *state, struct ork_error *err)
{
	const struct ork_layout *layout = &source->layout;
	struct ork_quantiser q = { .format = source->format, source->desc.k, layout->k_padded };
	ptrdiff_t size = (ptrdiff_t)source->value_bytes, bytes = size * source->desc.k;
	uint32_t end = MIN(ork_range_end(columns), source->desc.n);
	uint32_t most = MAX(MIN((uint32_t)(READ_BYTES / (size_t)bytes), columns.count), 1);
	bool in_place = source->data && source->k_stride == size;
	float *scratch =
		malloc(2 * q.k_padded * sizeof(float) + (in_place ? 0 : most * (size_t)bytes));
	int ret = scratch ? 0 : ork_out_of_memory(err);

	for (uint32_t n = columns.first; !ret && n < end; n++) {
		uint8_t *fetched = (uint8_t *)(scratch + 2 * q.k_padded);
		uint32_t i = (n - columns.first) % most;
		const void *column =
			in_place ? source->data + n * source->n_stride : fetched + i * bytes;

		if (!in_place && !i)
			ret = fetch(source, ork_range_until(n, most, end), fetched, err);
		if (!ret && !take(state, &q, column, n, scratch))
			ret = refuse_column(ork_load_row(&q, column, scratch), source->desc.k, n,
					    err);
	}
	free(scratch);
	return ret;
}

struct target {
	const struct ork_packed_b *b;
	const struct ork_part *part;
};

static bool quantise_column(void *state, const struct ork_quantiser *plain, const void *column,
			    uint32_t n, float *scratch)
{
	const struct target *to = state;
	const struct ork_layout *layout = &to->b->layout;
	const struct ork_b_type *type = ork_layout_type(layout);
	struct ork_range slices = to->part->rect.slices;
	size_t atoms = ork_layout_bytes(layout, ORK_K_ALIGN, 1) / ORK_ATOM_BYTES;
	uint8_t *from = (uint8_t *)scratch;
	uint8_t *values = (uint8_t *)(scratch + layout->k_padded);
	float *scales = scratch + layout->k_padded + layout->k_padded / 2;
	struct ork_quantiser q = *plain;
	bool finite = true;
	int exponent;

	q.round = type->round_b;
	q.group_k = layout->group_k;
	q.gains = to->b->b_gains;
	ork_quantise(&q, column, scratch, values, scales, &exponent);
	for (size_t g = 0; g < layout->groups; g++) {
		to->b->scales[g * to->b->desc.n + n] = ldexpf(scales[g], exponent);
		finite &= isfinite(to->b->scales[g * to->b->desc.n + n]);
	}
	type->same.pack(from, ORK_ATOM_BYTES, 0, values, layout->k_padded);
	from += ork_layout_bytes(layout, ork_slice_start(layout, slices.first), 1);
	for (uint32_t s = slices.first; ork_range_has(slices, s); s++) {
		uint8_t *cell = ork_part_at(layout, to->part, s, n);

		for (size_t k = ork_slice_k(layout, s); k; k -= ORK_K_ALIGN, cell += ORK_CELL_BYTES)
			for (size_t i = 0; i < atoms; i++, from += ORK_ATOM_BYTES)
				memcpy(cell + i * ORK_ATOM_BYTES, from, ORK_ATOM_BYTES);
	}
	return finite;
}

int ork_quantise_columns(const struct ork_packed_b *b, const struct ork_source *source,
			 const struct ork_part *part, struct ork_range columns,
			 struct ork_error *err)
{
	const struct ork_layout *layout = &b->layout;
	uint32_t step = ork_layout_form(layout)->n_align, end = ork_range_end(columns);
	struct target to = { b, part };
	bool zeros = !source->data && !source->read;
	/* From the cells that have padding on. */
	uint32_t cleared = zeros ? columns.first : MIN(end, b->desc.n / step * step);

	for (uint32_t s = part->rect.slices.first; ork_range_has(part->rect.slices, s); s++)
		memset(ork_part_at(layout, part, s, cleared), 0,
		       ork_layout_bytes(layout, ork_slice_k(layout, s), end - cleared));
	return zeros ? 0 : ork_read_columns(source, columns, quantise_column, &to, err);
}

static void dequantise_slice(const struct ork_packed_b *b, uint32_t slice, uint32_t n, float *row)
{
	const struct ork_layout *layout = &b->layout;
	const struct ork_b_type *type = ork_layout_type(layout);
	const uint8_t *cell =
		ork_part_at(layout, &b->parts[ork_part_of(layout, slice, n)], slice, n);
	float scale = b->scales[(size_t)(slice / layout->group_slices) * b->desc.n + n];
	float offset = b->desc.half_steps ? 0.5F : 0;

	for (size_t k = 0, count = ork_slice_k(layout, slice); k < count; k++) {
		int16_t value =
			ork_packed_value(cell + k / ORK_K_ALIGN * ORK_CELL_BYTES,
					 ork_layout_form(layout)->input_bits, k % ORK_K_ALIGN);

		row[k] = (type->as_float((const uint8_t *)&value) + offset) * scale;
	}
}

int ork_dequantise_b(const struct ork_packed_b *b, struct ork_range columns, float *rows,
		     struct ork_error *err)
{
	const struct ork_layout *layout = &b->layout;
	float *row = malloc(layout->k_padded * sizeof(*row));

	if (!row)
		return ork_out_of_memory(err);
	for (uint32_t n = columns.first; n < ork_range_end(columns); n++, rows += b->desc.k) {
		for (uint32_t s = 0; s < layout->slices; s++)
			dequantise_slice(b, s, n, row + ork_slice_start(layout, s));
		if (b->desc.rotated)
			ork_unrotate(row, b->a_gains, layout->k_padded);
		memcpy(rows, row, b->desc.k * sizeof(*rows));
	}
	free(row);
	return 0;
}
