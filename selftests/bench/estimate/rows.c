// SPDX-License-Identifier: GPL-2.0-only
/* Stand-ins like those of loops.c, for the loops behind ork_row_kernels(). */
#include "kernels/rows.h"

#include "cache.h"
#include "cost.h"
#include "cycles.h"
#include "wrap.h"

static double cycles_of(enum row_loop loop, size_t count)
{
	const double *traced = &loop_cycles[ROW_LOOPS + 2 * loop];

	return traced[0] + (traced[1] - traced[0]) * ((double)count - SHORT_VALUES) /
				   (LONG_VALUES - SHORT_VALUES);
}

/* Any of @a, @b and @c may be NULL. Their values have @size. */
static void run(enum row_loop loop, void *out, const void *a, const void *b, const void *c,
		size_t size, size_t count)
{
	cache_read(a, a ? count * size : 0);
	cache_read(b, b ? count * size : 0);
	cache_read(c, c ? count * size : 0);
	cache_write(out, count * sizeof(float));
	cost_loop(cycles_of(loop, count));
}

static void normalise(float *out, const float *in, const struct ork_norm *norm, size_t count)
{
	run(norm->kind == ORK_NORM_LAYER || norm->bias ? LAYER_NORM : RMS_NORM, out, in,
	    norm->weight, norm->bias, sizeof(*in), count);
}

static void multiply(float *out, const void *a, const void *b, uint32_t format, size_t count)
{
	if (format == ORK_FLOAT32)
		run(MULTIPLY, out, a, b, NULL, 4, count);
	else
		run(b ? MULTIPLY_BFLOATS : WIDEN_BFLOATS, out, a, b, NULL, 2, count);
}

static void activate(float *values, uint32_t activation, size_t count)
{
	run(activation == ORK_ACTIVATION_SILU ? SILU : GELU, values, NULL, NULL, NULL, 0, count);
}

static void turn(float *values, const float *angles, uint32_t pairing, size_t count)
{
	run(pairing == ORK_PAIR_HALVES ? TURN_HALVES : TURN_NEIGHBOURS, values, angles, NULL, NULL,
	    sizeof(*angles), count);
}

static void add(float *values, const float *more, size_t count)
{
	run(ADD, values, more, NULL, NULL, sizeof(*more), count);
}

static void shorten(void *values, uint32_t format, size_t count)
{
	run(format == ORK_FLOAT16 ? TO_HALVES : TO_BFLOATS, values, NULL, NULL, NULL, 0, count);
}

/* The lines are written back at the usual rate, not at that of a long fill. */
static void stream(const struct ork_burst *burst)
{
	for (size_t row = 0; row < burst->rows; row++) {
		struct ork_range lines = ork_whole_lines(burst->to[row], burst->bytes);

		cache_read(burst->from + row * burst->stride, burst->bytes);
		if (lines.count)
			cache_overwrite((uint8_t *)burst->to[row] + lines.first, lines.count);
		if (lines.count < burst->bytes)
			cache_write(burst->to[row], burst->bytes);
	}
	cost_loop((double)burst->rows * cycles_of(STREAM, burst->bytes / sizeof(float)));
}

static const struct ork_row_kernels counted = ORK_ROW_TABLE;

WRAP(const struct ork_row_kernels *, ork_row_kernels, (void))
{
	return cost_timed ? &counted : __real_ork_row_kernels();
}
