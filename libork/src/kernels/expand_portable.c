// SPDX-License-Identifier: MIT
#include "kernels/expand.h"

#define HALF (ORK_MAX_ROTATION / 2)

static void decode(int16_t *restrict to, const uint8_t *restrict from,
		   const struct ork_run_scales *scales, const struct ork_expansion *e)
{
	int top_mask = e->format == ORK_GGUF_Q6_K ? 3 : 0;

	for (size_t run = 0; run < ORK_EXPAND_RUNS; run++, to += ORK_EXPAND_RUN) {
		struct ork_run_place place = ork_run_place(e->format, run);
		size_t scale = ork_scale_of_run(e->format, run);
		const int16_t *signs = e->signs + run * ORK_EXPAND_RUN;

		for (size_t i = 0; i < ORK_EXPAND_RUN; i++) {
			int code = (from[place.at + i] >> 4 * place.high & 15) |
				   (from[place.top_at + i] >> place.top_shift & top_mask) << 4;

			to[i] = (int16_t)(code * scales->gains[scale] + scales->offsets[scale]);
		}
		for (size_t i = 0; i < ORK_EXPAND_RUN / 2; i++) {
			to[2 * i] = (int16_t)(to[2 * i] ^ signs[i]);
			to[2 * i + 1] = (int16_t)(to[2 * i + 1] ^ signs[ORK_EXPAND_RUN / 2 + i]);
		}
	}
}

/* Eight of these give the transform in its natural order. */
static void stage(int16_t *restrict to, const int16_t *restrict from)
{
	for (size_t i = 0; i < HALF; i++) {
		to[i] = (int16_t)((from[2 * i] + from[2 * i + 1]) >> 1);
		to[HALF + i] = (int16_t)((from[2 * i] - from[2 * i + 1]) >> 1);
	}
}

static float rotate(const struct ork_expansion *e, const uint8_t *column)
{
	float step = 0;

	for (size_t r = 0; r < e->rotations; r++, column += ork_gguf_bytes(e->format)) {
		int16_t *values = e->values + r * ORK_MAX_ROTATION, other[ORK_MAX_ROTATION];
		struct ork_run_scales scales = { 0 };
		int most = 0;

		e->units[r] = ork_run_scales(&scales, column, e->format);
		if (!isfinite(e->units[r]))
			return NAN;
		decode(values, column, &scales, e);
		for (size_t left = ORK_MAX_ROTATION; left > 1; left /= 4) {
			stage(other, values);
			stage(values, other);
		}
		for (size_t i = 0; i < ORK_MAX_ROTATION; i++)
			most = MAX(most, abs(values[i]));
		step = MAX(step, ork_least_step(e->units[r], most));
	}
	return step;
}

static void round_values(uint8_t *restrict to, size_t stride, const struct ork_expansion *e,
			 float step)
{
	const int16_t *restrict values = e->values;

	for (size_t r = 0; r < e->rotations; r++) {
		int16_t factor = ork_step_factor(e->units[r], step);

		for (size_t k = 0; k < ORK_MAX_ROTATION; k += 32, values += 32, to += stride)
			for (size_t i = 0; i < 32; i++)
				to[i] = (uint8_t)((values[i] * factor + 0x4000) >> 15);
	}
}

static void gather(uint8_t *to, const uint8_t *cells, size_t stride, size_t count)
{
	for (size_t i = 0; i < count; i++)
		memcpy(to + i * ORK_CELL_BYTES, cells + i * stride, ORK_CELL_BYTES);
}

const struct ork_expander ork_portable_expander = { rotate, round_values, gather };

const struct ork_expander *ork_expander(void)
{
#ifdef __aarch64__
	return &ork_neon_expander;
#else
	return &ork_portable_expander;
#endif
}
