// SPDX-License-Identifier: MIT
#include "kernels/rows.h"

#ifdef __aarch64__

#include <arm_neon.h>

#define INLINE __attribute__((always_inline)) static inline
#define UNROLL _Pragma("GCC unroll 4")
/* DCZID_EL0, where DC ZVA is allowed and takes one line. */
#define ZEROES_A_LINE 4

INLINE float total(const float *in, float mean, bool squared, size_t count)
{
	float32x4_t lanes[4] = { 0 }, all;

	for (; count; count -= 16, in += 16) {
		UNROLL
		for (size_t i = 0; i < 4; i++) {
			float32x4_t x = vld1q_f32(in + 4 * i) - mean;

			lanes[i] += squared ? x * x : x;
		}
	}
	all = (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
	return vaddv_f32(vget_low_f32(all) + vget_high_f32(all));
}

INLINE void normalise_about(float *out, const float *in, struct ork_norm norm, float mean,
			    size_t count)
{
	float scale = ork_norm_scale(&norm, total(in, mean, true, count), count);

	for (size_t at = 0; at < count; at += 16) {
		float32x4_t v[4];

		UNROLL
		for (size_t i = 0; i < 4; i++)
			v[i] = (vld1q_f32(in + at + 4 * i) - mean) * scale;
		UNROLL
		for (size_t i = 0; i < 4; i++)
			v[i] = norm.weight ? v[i] * vld1q_f32(norm.weight + at + 4 * i) : v[i];
		UNROLL
		for (size_t i = 0; i < 4; i++)
			v[i] = norm.bias ? v[i] + vld1q_f32(norm.bias + at + 4 * i) : v[i];
		UNROLL
		for (size_t i = 0; i < 4; i++)
			vst1q_f32(out + at + 4 * i, v[i]);
	}
}

static void normalise(float *out, const float *in, const struct ork_norm *norm, size_t count)
{
	if (count % 16)
		ork_portable_rows.normalise(out, in, norm, count);
	else if (norm->kind == ORK_NORM_LAYER)
		normalise_about(out, in, *norm, total(in, 0, false, count) / (float)count, count);
	else
		normalise_about(out, in, *norm, 0, count);
}

INLINE void load_16(float32x4_t *v, const uint8_t *from, size_t size)
{
	UNROLL
	for (size_t i = 0; i < 4; i++) {
		uint16x8_t bits = vld1q_u16((const uint16_t *)from + i * size / 4 * 8);
		uint16x8_t zero = vdupq_n_u16(0);

		if (size == 2)
			bits = i % 2 ? vzip2q_u16(zero, bits) : vzip1q_u16(zero, bits);
		v[i] = (float32x4_t)bits;
	}
}

INLINE void multiply_by(float *out, const uint8_t *a, const uint8_t *b, size_t size, size_t count)
{
	for (size_t at = 0; at < count; at += 16) {
		float32x4_t x[4], y[4];

		load_16(x, a + at * size, size);
		if (b)
			load_16(y, b + at * size, size);
		UNROLL
		for (size_t i = 0; i < 4; i++)
			vst1q_f32(out + at + 4 * i, b ? x[i] * y[i] : x[i]);
	}
}

static void multiply(float *out, const void *a, const void *b, uint32_t format, size_t count)
{
	if (count % 16 || (format == ORK_FLOAT32 && !b))
		ork_portable_rows.multiply(out, a, b, format, count);
	else if (format == ORK_FLOAT32)
		multiply_by(out, a, b, 4, count);
	else if (b)
		multiply_by(out, a, b, 2, count);
	else
		multiply_by(out, a, NULL, 2, count);
}

/* Four vectors go through each step together, since one's steps all wait for each other. */
INLINE void activate_16(float *values, bool cubic)
{
	static const float series[] = { ORK_POWER_SERIES };
	float32x4_t x[4], t[4], whole[4], power[4];

	UNROLL
	for (size_t i = 0; i < 4; i++) {
		x[i] = vld1q_f32(values + 4 * i);
		t[i] = cubic ? x[i] * (x[i] * x[i] * ORK_GELU_CUBIC + ORK_GELU_SLOPE)
			     : x[i] * ORK_SILU_SLOPE;
		t[i] = vminq_f32(vmaxq_f32(t[i], vdupq_n_f32(ORK_LEAST_POWER)),
				 vdupq_n_f32(ORK_MOST_POWER));
		whole[i] = t[i] + ORK_POWER_SHIFTER;
		t[i] -= whole[i] - ORK_POWER_SHIFTER;
		power[i] = vdupq_n_f32(series[0]);
	}
	UNROLL
	for (size_t j = 1; j < ARRAY_SIZE(series); j++) {
		UNROLL
		for (size_t i = 0; i < 4; i++)
			power[i] = power[i] * t[i] + series[j];
	}
	UNROLL
	for (size_t i = 0; i < 4; i++)
		vst1q_f32(values + 4 * i,
			  x[i] / (power[i] * (float32x4_t)((uint32x4_t)whole[i] << 23) + 1));
}

static void activate(float *values, uint32_t activation, size_t count)
{
	for (; count >= 16 && activation == ORK_ACTIVATION_SILU; count -= 16, values += 16)
		activate_16(values, false);
	for (; count >= 16; count -= 16, values += 16)
		activate_16(values, true);
	if (count)
		ork_portable_rows.activate(values, activation, count);
}

static inline float32x4x2_t turned(float32x4x2_t v, float32x4x2_t by)
{
	return (float32x4x2_t){ { v.val[0] * by.val[0] - v.val[1] * by.val[1],
				  v.val[0] * by.val[1] + v.val[1] * by.val[0] } };
}

static inline float32x4x2_t load_apart(const float *from, size_t apart)
{
	return (float32x4x2_t){ { vld1q_f32(from), vld1q_f32(from + apart) } };
}

static void turn(float *values, const float *angles, uint32_t pairing, size_t count)
{
	if (count % 8) {
		ork_portable_rows.turn(values, angles, pairing, count);
	} else if (pairing == ORK_PAIR_NEIGHBOURS) {
		for (size_t i = 0; i < count; i += 8)
			vst2q_f32(values + i, turned(vld2q_f32(values + i), vld2q_f32(angles + i)));
	} else {
		for (size_t i = 0, half = count / 2; i < half; i += 4) {
			float32x4x2_t v =
				turned(load_apart(values + i, half), load_apart(angles + i, half));

			vst1q_f32(values + i, v.val[0]);
			vst1q_f32(values + i + half, v.val[1]);
		}
	}
}

static void add(float *restrict values, const float *restrict more, size_t count)
{
	for (; count >= 16; count -= 16, values += 16, more += 16) {
		UNROLL
		for (size_t i = 0; i < 16; i += 4)
			vst1q_f32(values + i, vld1q_f32(values + i) + vld1q_f32(more + i));
	}
	if (count)
		ork_portable_rows.add(values, more, count);
}

INLINE void shorten_to(uint8_t *values, bool halves, size_t count)
{
	for (size_t at = 0; at < count; at += 16) {
		float32x4_t v[4];

		UNROLL
		for (size_t i = 0; i < 4; i++) {
			v[i] = (float32x4_t)vld1q_u8(values + 4 * at + 16 * i);
			if (!halves)
				v[i] = vfmaq_n_f32(
					v[i],
					(float32x4_t)((uint32x4_t)v[i] & ORK_SIGN_AND_EXPONENT),
					0x1p-8F);
		}
		UNROLL
		for (size_t i = 0; i < 4; i += 2)
			vst1q_u8(
				values + 2 * at + 8 * i,
				halves ? (uint8x16_t)vcvt_high_f16_f32(vcvt_f16_f32(v[i]), v[i + 1])
				       : (uint8x16_t)vuzp2q_u16((uint16x8_t)v[i],
								(uint16x8_t)v[i + 1]));
	}
}

static void shorten(void *values, uint32_t format, size_t count)
{
	if (count % 16)
		ork_portable_rows.shorten(values, format, count);
	else if (format == ORK_FLOAT16)
		shorten_to(values, true, count);
	else
		shorten_to(values, false, count);
}

/*
 * The A76 stops fetching the lines that it writes when it sees DC ZVA, and starts again at a line
 * that is not written whole, or when many stores hit the cache (its manual's "Write streaming
 * mode"). So the first loop stores nothing but whole lines, and the rows' ragged ends come last.
 */
static void stream(const struct ork_burst *shared)
{
	const struct ork_burst burst = *shared;
	bool ragged = false;
	uint64_t zeroes;

	__asm__("mrs %0, dczid_el0" : "=r"(zeroes));
	for (size_t row = 0; row < burst.rows; row++) {
		struct ork_range lines = ork_whole_lines(burst.to[row], burst.bytes);
		const uint8_t *from = burst.from + row * burst.stride + lines.first;
		uint8_t *to = (uint8_t *)burst.to[row] + lines.first, *end = to + lines.count;

		ragged |= lines.count < burst.bytes;
		if (lines.count && zeroes == ZEROES_A_LINE)
			__asm__ volatile("dc zva, %0" : : "r"(to) : "memory");
		for (; to < end; to += 64, from += 64)
			vst1q_u8_x4(to, vld1q_u8_x4(from));
	}
	for (size_t row = 0; ragged && row < burst.rows; row++) {
		struct ork_range lines = ork_whole_lines(burst.to[row], burst.bytes);
		const uint8_t *from = burst.from + row * burst.stride;
		size_t end = ork_range_end(lines);

		memcpy(burst.to[row], from, lines.first);
		memcpy((uint8_t *)burst.to[row] + end, from + end, burst.bytes - end);
	}
}

const struct ork_row_kernels ork_neon_rows = ORK_ROW_TABLE;

#endif /* __aarch64__ */
