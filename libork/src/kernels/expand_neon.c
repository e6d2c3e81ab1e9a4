// SPDX-License-Identifier: MIT
#include "kernels/expand.h"

#ifdef __aarch64__

#define INLINE ORK_EXPAND_INLINE
#define UNROLL _Pragma("GCC unroll 16")
/* Of half a rotation, which the registers hold. */
#define VECTORS 16

INLINE uint8x16_t load_codes(const uint8_t *from, uint32_t format, size_t run)
{
	struct ork_run_place place = ork_run_place(format, run);
	uint8x16_t codes = vld1q_u8(from + place.at), top;

	codes = place.high ? codes >> 4 : codes & 15;
	if (format != ORK_GGUF_Q6_K)
		return codes;
	top = vld1q_u8(from + place.top_at);
	top = place.top_shift < 4 ? top << (4 - place.top_shift) : top >> (place.top_shift - 4);
	return vbslq_u8(vdupq_n_u8(0x30), top, codes);
}

INLINE void butterfly(int16x8_t *sum, int16x8_t *difference, int16x8_t x, int16x8_t y)
{
	*sum = vhaddq_s16(x, y);
	*difference = vhsubq_s16(x, y);
}

/* The first four stages, each of which parts the even values from the odd. So does widening. */
INLINE void rotate_run(int16x8_t *v, const uint8_t *from, const struct ork_run_scales *scales,
		       const int16_t *signs, uint32_t format, size_t run)
{
	uint16x8_t codes = (uint16x8_t)load_codes(from, format, run);
	/* Unsigned, since a product may wrap before its offset brings it back. */
	uint16x8_t gain = (uint16x8_t)vld1q_dup_s16(&scales->gains[ork_scale_of_run(format, run)]);
	uint16x8_t offset =
		(uint16x8_t)vld1q_dup_s16(&scales->offsets[ork_scale_of_run(format, run)]);

	signs += run * ORK_EXPAND_RUN;
	butterfly(v, v + 1, (int16x8_t)((codes & 255) * gain + offset) ^ vld1q_s16(signs),
		  (int16x8_t)((codes >> 8) * gain + offset) ^ vld1q_s16(signs + 8));
	UNROLL
	for (size_t i = 1; i < 4; i++)
		butterfly(v, v + 1, vuzp1q_s16(v[0], v[1]), vuzp2q_s16(v[0], v[1]));
}

INLINE void rotate_half(int16x8_t *v, const uint8_t *from, const struct ork_run_scales *scales,
			const int16_t *signs, uint32_t format, size_t half)
{
	UNROLL
	for (size_t i = 0; i < VECTORS; i += 2)
		rotate_run(v + i, from, scales, signs, format, (half * VECTORS + i) / 2);
	UNROLL
	for (size_t stage = 1; stage < 4; stage++) {
		UNROLL
		for (size_t i = 0; i < VECTORS; i++)
			if (i >> stage & 1)
				butterfly(&v[i - (1U << stage)], &v[i], v[i - (1U << stage)], v[i]);
	}
}

/* Returns the largest size. */
INLINE int rotate_256(int16_t *to, const uint8_t *from, const struct ork_run_scales *scales,
		      const int16_t *signs, uint32_t format)
{
	int16x8_t v[VECTORS], most = { 0 }, least = { 0 };

	rotate_half(v, from, scales, signs, format, 0);
	UNROLL
	for (size_t i = 0; i < VECTORS; i++)
		vst1q_s16(to + 8 * i, v[i]);
	rotate_half(v, from, scales, signs, format, 1);
	UNROLL
	for (size_t i = 0; i < VECTORS; i++) {
		int16x8_t sum, difference;

		butterfly(&sum, &difference, vld1q_s16(to + 8 * i), v[i]);
		vst1q_s16(to + 8 * i, sum);
		vst1q_s16(to + 8 * (VECTORS + i), difference);
		most = vmaxq_s16(most, vmaxq_s16(sum, difference));
		least = vminq_s16(least, vminq_s16(sum, difference));
	}
	return vmaxvq_s16(vmaxq_s16(most, -least));
}

/* The next rotation's scales are found first, so that the vectors never wait for them. */
INLINE float rotate_format(const struct ork_expansion *e, const uint8_t *column, uint32_t format)
{
	struct ork_run_scales scales[2];
	float step = 0;

	e->units[0] = ork_run_scales(scales, column, format);
	for (size_t r = 0; r < e->rotations; r++, column += ork_gguf_bytes(format)) {
		int most;

		if (!isfinite(e->units[r]))
			return NAN;
		if (r + 1 < e->rotations)
			e->units[r + 1] = ork_run_scales(&scales[(r + 1) % 2],
							 column + ork_gguf_bytes(format), format);
		most = rotate_256(e->values + r * ORK_MAX_ROTATION, column, &scales[r % 2],
				  e->signs, format);
		step = fmaxf(step, ork_least_step(e->units[r], most));
	}
	return step;
}

static float rotate(const struct ork_expansion *e, const uint8_t *column)
{
	if (e->format == ORK_GGUF_Q4_0)
		return rotate_format(e, column, ORK_GGUF_Q4_0);
	if (e->format == ORK_GGUF_Q4_K)
		return rotate_format(e, column, ORK_GGUF_Q4_K);
	return rotate_format(e, column, ORK_GGUF_Q6_K);
}

static void round_values(uint8_t *to, size_t stride, const struct ork_expansion *e, float step)
{
	const int16_t *values = e->values;

	for (size_t r = 0; r < e->rotations; r++) {
		int16x8_t factor = vdupq_n_s16(ork_step_factor(e->units[r], step));

		UNROLL
		for (size_t i = 0; i < VECTORS; i++, values += 16) {
			int16x8_t low = vqrdmulhq_s16(vld1q_s16(values), factor);
			int16x8_t high = vqrdmulhq_s16(vld1q_s16(values + 8), factor);

			vst1q_u8(to + i % 2 * 16, vuzp1q_u8((uint8x16_t)low, (uint8x16_t)high));
			to += i % 2 * stride;
		}
	}
}

static void gather(uint8_t *to, const uint8_t *cells, size_t stride, size_t count)
{
	for (; count; count--, cells += stride) {
		for (size_t at = 0; at < ORK_CELL_BYTES; at += 128, to += 128) {
			uint8x16_t v[8];

			UNROLL
			for (size_t i = 0; i < 8; i++)
				v[i] = vld1q_u8(cells + at + 16 * i);
			UNROLL
			for (size_t i = 0; i < 8; i++)
				vst1q_u8(to + 16 * i, v[i]);
		}
	}
}

const struct ork_expander ork_neon_expander = { rotate, round_values, gather };

#endif /* __aarch64__ */
