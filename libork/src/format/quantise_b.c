// SPDX-License-Identifier: MIT
#include "format/quantise_b.h"

#include <math.h>

#include "format/bound.h"
#include "format/quantise.h"

#define SHARES 32
/* Each thread asks the caller for this much at a time, or for one column. */
#define READ_BYTES (128 * KIB)

static const uint32_t types[] = {
	[ORK_PRECISION_FP16] = ORK_F16,
	[ORK_PRECISION_INT8] = ORK_I8,
	[ORK_PRECISION_INT4] = ORK_I4,
};

/* What came of some columns. */
struct share {
	uint64_t safe; /* the lengths of an int4 slice that still are */
	int status;
	struct ork_error error;
};

struct job {
	const struct ork_linear_source *source;
	const struct ork_layout *layout;
	const struct ork_packed_b *b; /* NULL only weighs */
	struct share shares[SHARES];
};

/* One thread's memory. */
struct desk {
	float *read;
	uint32_t read_columns;
	float *scratch;
	float *scales;
	int32_t *sums;
	int8_t *values;
};

uint32_t ork_precision_of(uint32_t type)
{
	uint32_t precision = 0;

	while (precision + 1 < ARRAY_SIZE(types) && types[precision] != type)
		precision++;
	return precision;
}

int ork_floats_layout(const struct ork_linear_source *source, struct ork_layout *layout,
		      struct ork_error *err)
{
	if (source->precision >= ARRAY_SIZE(types))
		return ork_fail(err, -EINVAL, "there is no precision %u", source->precision);
	if (source->format > ORK_BFLOAT16)
		return ork_fail(err, -EINVAL, "there is no float format %u", source->format);
	if (RESERVED_USED(source))
		return ork_fail(err, -EINVAL, "the layer source's reserved fields are not zero");
	if (source->group && source->precision != ORK_PRECISION_INT4)
		return ork_fail(err, -EINVAL, "only int4 layers take groups");
	if (source->data && source->read)
		return ork_fail(err, -EINVAL, "the layer source has both data and a read callback");
	*layout = (struct ork_layout){
		.type = types[source->precision],
		.floats = true,
		.k = source->k,
		.n = source->n,
		.group = source->group,
	};
	return ork_layout_init(layout, err);
}

static const float *load_column(const struct job *job, const struct desk *desk, uint32_t n,
				uint32_t first_read)
{
	const struct ork_linear_source *source = job->source;
	bool dense = !source->k_stride && !source->n_stride;
	ptrdiff_t bytes = source->format == ORK_FLOAT32 ? 4 : 2;

	if (source->read)
		return ork_load_row(desk->scratch,
				    desk->read + (size_t)(n - first_read) * source->k, ORK_FLOAT32,
				    1, source->k, job->layout->k_padded);
	return ork_load_row(desk->scratch,
			    (const char *)source->data + bytes * n * (dense ? 1 : source->n_stride),
			    source->format, dense ? (ptrdiff_t)source->n : source->k_stride,
			    source->k, job->layout->k_padded);
}

/* False with an infinity or a NaN. */
static bool quantise_column(const struct ork_layout *layout, const struct desk *desk,
			    const float *column)
{
	if (layout->type == ORK_I4)
		return ork_quantise_i4(desk->values, desk->scales, column, desk->scratch,
				       layout->k_padded, layout->group_k);
	desk->scales[0] = ork_gemm_type(layout->type, true, 0)
				  ->quantise(desk->values, column, desk->scratch, layout->k_padded);
	return !isnan(desk->scales[0]);
}

static int refuse_column(const float *column, uint32_t count, uint32_t n, struct ork_error *err)
{
	uint32_t k = 0;

	while (k + 1 < count && isfinite(column[k]))
		k++;
	return ork_fail(err, -EDOM, "B[%u][%u] is %s, but weights must be finite", k, n,
			isnan(column[k]) ? "a NaN" : "an infinity");
}

static uint64_t weigh_column(const struct ork_layout *layout, const struct desk *desk,
			     uint64_t lengths)
{
	const int8_t *values = desk->values;
	int32_t *sums = desk->sums;

	for (size_t k = 0; k < layout->k_padded; k += ORK_K_ALIGN, sums += 2) {
		int16_t sum = 0, above = 0;

		for (size_t i = 0; i < ORK_K_ALIGN; i++) {
			sum = (int16_t)(sum + values[k + i]);
			above = (int16_t)(above + MAX(values[k + i], 0));
		}
		sums[2] = sums[0] + above;
		sums[3] = sums[1] + above - sum;
	}
	return ork_bound_safe(layout, lengths, desk->sums, 1);
}

static void store_column(const struct ork_packed_b *b, const struct desk *desk, uint32_t n)
{
	const struct ork_layout *layout = &b->layout;
	size_t run = ORK_K_ALIGN * (size_t)ork_b_type(layout->type)->value_bytes;
	const int8_t *values = desk->values;

	for (uint32_t s = 0; s < layout->slices; s++) {
		size_t cells = ork_slice_k(layout, s) / ORK_K_ALIGN;
		uint8_t *to = ork_b_column(b, s, n);

		if (layout->type == ORK_I4)
			ork_kernels()->pack_i4(to, ORK_CELL_BYTES, values, cells * ORK_K_ALIGN);
		else
			for (size_t i = 0; i < cells; i++)
				for (size_t at = 0; at < run; at += 32)
					memcpy(to + i * ORK_CELL_BYTES + at, values + i * run + at,
					       32);
		values += cells * run;
	}
	for (size_t g = 0; n < layout->n && g < layout->groups; g++)
		b->scales[g * layout->n + n] = desk->scales[g];
}

static int take_columns(const struct job *job, const struct desk *desk, struct ork_range columns,
			struct share *share)
{
	const struct ork_linear_source *source = job->source;
	const struct ork_layout *layout = job->layout;
	int ret = source->read
			  ? source->read(source->user, columns.first, columns.count, desk->read)
			  : 0;

	if (ret)
		return ork_fail(&share->error, ret < 0 ? ret : -EIO,
				"the callback failed for outputs %u to %u: %s", columns.first,
				ork_range_end(columns) - 1, strerror(ret < 0 ? -ret : EIO));
	for (uint32_t n = columns.first; n < ork_range_end(columns); n++) {
		if (!quantise_column(layout, desk, load_column(job, desk, n, columns.first)))
			return refuse_column(load_column(job, desk, n, columns.first), layout->k, n,
					     &share->error);
		if (share->safe)
			share->safe = weigh_column(layout, desk, share->safe);
		if (!job->b)
			continue;
		if (layout->type == ORK_I4 && !share->safe)
			return ork_fail(&share->error, -EINVAL,
					"output %u changed while it was being packed", n);
		store_column(job->b, desk, n);
	}
	return 0;
}

static bool open_desk(struct desk *desk, const struct job *job)
{
	const struct ork_layout *layout = job->layout;
	size_t k = layout->k_padded, sums = ork_bound_sums(layout, 1), read;

	desk->read_columns = (uint32_t)MAX(READ_BYTES / sizeof(float) / k, 1);
	read = job->source->read ? desk->read_columns * k : 0;
	desk->read = calloc(read + k + layout->groups + sums + k / 2, sizeof(float));
	if (!desk->read)
		return false;
	desk->scratch = desk->read + read;
	desk->scales = desk->scratch + k;
	desk->sums = (int32_t *)(desk->scales + layout->groups);
	desk->values = (int8_t *)(desk->sums + sums);
	return true;
}

static void take_share(void *arg, size_t i)
{
	struct job *job = arg;
	const struct ork_layout *layout = job->layout;
	struct ork_range all =
		ork_share(layout->n_padded, ork_layout_form(layout)->n_align, i, SHARES);
	uint32_t end = MIN(ork_range_end(all), layout->n);
	struct share *share = &job->shares[i];
	struct desk desk;

	if (!all.count)
		return;
	if (!open_desk(&desk, job)) {
		share->status = ork_out_of_memory(&share->error);
		return;
	}
	/* The values are still zeros. */
	for (uint32_t n = end; job->b && n < ork_range_end(all); n++)
		store_column(job->b, &desk, n);
	for (uint32_t n = all.first; n < end && !share->status; n += desk.read_columns)
		share->status =
			take_columns(job, &desk, ork_range_until(n, desk.read_columns, end), share);
	free(desk.read);
}

/* Narrows @safe. The first column that fails gives the error, whatever the threads do. */
static int take_all(struct job *job, uint64_t *safe, const struct ork_threads *threads,
		    struct ork_error *err)
{
	for (size_t i = 0; i < SHARES; i++)
		job->shares[i].safe = *safe;
	ork_spread(threads, SHARES, take_share, job);
	for (const struct share *share = job->shares; share < job->shares + SHARES; share++) {
		if (share->status)
			return ork_fail(err, share->status, "%s", share->error.message);
		*safe &= share->safe;
	}
	return 0;
}

int ork_floats_choose_slice(const struct ork_linear_source *source, struct ork_layout *layout,
			    const struct ork_threads *threads, struct ork_error *err)
{
	uint64_t safe = layout->type == ORK_I4 ? ork_bound_candidates(layout, ORK_K_ALIGN) : 0;
	struct job job = { .source = source, .layout = layout };
	int ret = safe ? take_all(&job, &safe, threads, err) : 0;

	if (!ret)
		ork_bound_choose(layout, safe);
	return ret;
}

int ork_quantise_b(const struct ork_packed_b *b, const struct ork_linear_source *source,
		   const struct ork_threads *threads, struct ork_error *err)
{
	uint64_t safe = b->layout.type == ORK_I4 ? ork_bound_length(b->layout.k_slice) : 0;
	struct job job = { .source = source, .layout = &b->layout, .b = b };

	return take_all(&job, &safe, threads, err);
}

static float value_at(uint32_t type, const uint8_t *column, size_t k)
{
	const uint8_t *run = column + k / ORK_K_ALIGN * ORK_CELL_BYTES;

	k %= ORK_K_ALIGN;
	if (type == ORK_I4)
		return (float)(k % 2 ? ork_high_nibble(run[k / 2]) : ork_low_nibble(run[k / 2]));
	return type == ORK_I8 ? (float)(int8_t)run[k] : ork_from_half(run + 2 * k);
}

int ork_dequantise_b(const struct ork_packed_b *b, struct ork_range columns, float *rows,
		     struct ork_error *err)
{
	const struct ork_layout *layout = &b->layout;
	float *row = malloc(layout->k_padded * sizeof(*row));

	if (!row)
		return ork_out_of_memory(err);
	for (uint32_t n = columns.first; n < ork_range_end(columns); n++, rows += layout->k) {
		for (uint32_t s = 0; s < layout->slices; s++) {
			float scale = b->scales[(size_t)(s / layout->group_slices) * layout->n + n];
			float *to = row + ork_slice_start(layout, s);
			const uint8_t *column = ork_b_column(b, s, n);

			for (size_t k = 0, count = ork_slice_k(layout, s); k < count; k++)
				to[k] = value_at(layout->type, column, k) * scale;
		}
		if (ork_layout_rotated(layout))
			ork_unrotate(row, layout->k_padded);
		memcpy(rows, row, layout->k * sizeof(*rows));
	}
	free(row);
	return 0;
}
