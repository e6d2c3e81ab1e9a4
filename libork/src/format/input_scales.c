// SPDX-License-Identifier: MIT
/*
 * An input that is always loud would use up the integers' range, but its weights are as much
 * quieter. So row k of B is divided by its RMS, and column k of A multiplied by it. Each
 * column of B counts alike in the RMS, whatever its size, since each is scaled by itself later,
 * and each layer alike, or a wide one's quiet rows would be raised at a narrow one's cost.
 */
#include <float.h>
#include <math.h>

#include "format/pack_b.h"

/*
 * A row is only brought within these multiples of the RMS of all rows. Somewhat loud rows often
 * have loud inputs too: levelling those doubled the error of GPT-2, and of SmolLM2's output layer.
 */
#define QUIET 0.8
#define LOUD 8
/* A row of zeros needs one. */
#define FLOOR 0x1p-16
/* Within this factor of 1, no scale can take a tame row out of the float range. */
#define LIMIT 1e9F
#define SHARE_COLUMNS 64
/* Of the median mean square. An input that was idle in calibration may not stay so. */
#define IDLE 0.05

struct measuring {
	const struct ork_source *source;
	size_t shares;
	double layers;
	/* In fixed point, so that the order of the threads leaves no trace. */
	_Atomic uint64_t *totals;
};

/* Adds each weight's share of its column's energy. */
static bool measure_column(void *state, const struct ork_quantiser *q, const void *column,
			   uint32_t n, float *scratch)
{
	const float *weights = ork_load_row(q, column, scratch);
	uint32_t most = ork_kernels()->largest(weights, q->k_padded);
	float *restrict squares = scratch + q->k_padded, *restrict sums = state;
	float factor = 1 / MAX(ork_bits_float(most), FLT_MIN), lanes[ORK_K_ALIGN] = { 0 },
	      total = 0;

	(void)n;
	if (!most || most >= ORK_NOT_FINITE)
		return !most;
	for (size_t k = 0; k < q->k_padded; k += ORK_K_ALIGN) {
		for (size_t i = 0; i < ORK_K_ALIGN; i++) {
			squares[k + i] = (weights[k + i] * factor) * (weights[k + i] * factor);
			lanes[i] += squares[k + i];
		}
	}
	for (size_t i = 0; i < ORK_K_ALIGN; i++)
		total += lanes[i];
	factor = 1 / total;
	for (size_t k = 0; k < q->k_padded; k += ORK_K_ALIGN)
		for (size_t i = 0; i < ORK_K_ALIGN; i++)
			sums[k + i] += squares[k + i] * factor;
	return true;
}

static int measure_share(void *arg, size_t i, struct ork_error *err)
{
	const struct measuring *m = arg;
	const struct ork_source *source = m->source;
	float *sums = calloc(source->layout.k_padded, sizeof(*sums));
	int ret = sums ? ork_read_columns(source,
					  ork_share(source->desc.n, SHARE_COLUMNS, i, m->shares),
					  measure_column, sums, err)
		       : ork_out_of_memory(err);

	for (size_t k = 0; !ret && k < source->desc.k; k++)
		m->totals[k] += (uint64_t)(sums[k] * 0x1p62 / m->layers / source->desc.n);
	free(sums);
	return ret;
}

int ork_find_input_scales(float *scales, uint32_t k, const struct ork_source *sources, size_t count,
			  const struct ork_threads *threads, struct ork_error *err)
{
	struct measuring m = { .totals = calloc(k, sizeof(*m.totals)) };
	int ret = m.totals ? 0 : ork_out_of_memory(err);
	struct ork_error cause;
	double mean = 0;

	for (size_t i = 0; i < count; i++)
		m.layers += ork_lacks_input_scales(&sources[i], k);
	for (m.source = sources; !ret && m.source < sources + count; m.source++) {
		m.shares = MIN(howmany(m.source->desc.n, SHARE_COLUMNS), ORK_MAX_SHARES);
		if (ork_lacks_input_scales(m.source, k) && (m.source->data || m.source->read) &&
		    ork_spread_checked(threads, m.shares, measure_share, &m, &cause))
			ret = ork_fail_item(err, &cause, "layer", (size_t)(m.source - sources),
					    count);
	}
	for (size_t i = 0; !ret && i < k; i++)
		mean += (double)m.totals[i] / k;
	for (size_t i = 0; !ret && i < k; i++) {
		double rms = mean > 0 ? sqrt((double)m.totals[i] / mean) : 1;

		scales[i] = (float)fmax(rms / fmin(fmax(rms, QUIET), LOUD), FLOOR);
	}
	free(m.totals);
	return ret;
}

static int by_size(const void *one, const void *other)
{
	float x = *(const float *)one, y = *(const float *)other;

	return (x > y) - (x < y);
}

/*
 * The rotation gives every row of B the same error, which a loud input then magnifies. Scales that
 * go with the inverse fourth root of the mean squares make the sum of those errors least.
 */
void ork_calibrate_inputs(float *scales, const struct ork_source *source)
{
	size_t count = source->desc.k, zeros = 0;
	double median;

	qsort(memcpy(scales, source->input_mean_squares, count * sizeof(*scales)), count,
	      sizeof(*scales), by_size);
	while (zeros + 1 < count && scales[zeros] == 0)
		zeros++;
	median = MAX(scales[(zeros + count) / 2], FLT_TRUE_MIN);
	for (size_t k = 0; k < count; k++)
		scales[k] = fmaxf(
			(float)(1 / sqrt(sqrt(source->input_mean_squares[k] / median + IDLE))),
			1 / LIMIT);
}

int ork_check_input_scales(const struct ork_source *source, int code, struct ork_error *err)
{
	for (uint32_t k = 0; source->input_mean_squares && k < source->desc.k; k++)
		if (!isfinite(source->input_mean_squares[k]) || source->input_mean_squares[k] < 0)
			return ork_fail(err, code,
					"mean square %u is %g, but must be finite and not negative",
					k, source->input_mean_squares[k]);
	for (uint32_t k = 0; source->input_scales && k < source->desc.k; k++) {
		float scale;

		memcpy(&scale, (const uint8_t *)source->input_scales + k * sizeof(scale),
		       sizeof(scale));
		if (!(scale >= 1 / LIMIT && scale <= LIMIT))
			return ork_fail(err, code, "input scale %u is %g, but must be 1e-9 to 1e9",
					k, scale);
	}
	return 0;
}
