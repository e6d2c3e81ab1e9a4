/* SPDX-License-Identifier: MIT */
/*
 * From GGUF's quantised weights to rotated int8, in 16-bit integers, which is twice as fast as in
 * floats. The weights of each rotation are first brought to full scale, and each of its stages
 * halves its sums, so that none can overflow. The NEON loops give the same bits as the portable.
 */
#ifndef ORK_KERNELS_EXPAND_H
#define ORK_KERNELS_EXPAND_H

#include <math.h>
#ifdef __aarch64__
#include <arm_neon.h>
#endif

#include <ork/linear.h>

#include "kernels/kernels.h"

/* Weights that have one scale, in any of the formats. */
#define ORK_EXPAND_RUN 16
#define ORK_EXPAND_RUNS (ORK_MAX_ROTATION / ORK_EXPAND_RUN)

/* One column on its way. */
struct ork_expansion {
	uint32_t format; /* enum ork_float */
	size_t rotations; /* of ORK_MAX_ROTATION weights each */
	/* -1 where a weight changes its sign, else 0: each run's even weights', then its odd ones'.
	 */
	int16_t signs[ORK_MAX_ROTATION];
	int16_t *values;
	float *units; /* what 1 stands for, in each rotation */
};

struct ork_expander {
	/* Sets the values and the units. Returns the step of their int8, or a NaN for bad scales.
	 */
	float (*rotate)(const struct ork_expansion *e, const uint8_t *column);
	/* Stores each 32 values as int8, @stride bytes apart. */
	void (*round)(uint8_t *to, size_t stride, const struct ork_expansion *e, float step);
	/* Makes neighbours of @count cells. It writes whole lines in order, which are not fetched.
	 */
	void (*gather)(uint8_t *to, const uint8_t *cells, size_t stride, size_t count);
};

extern const struct ork_expander ork_portable_expander, ork_neon_expander;

const struct ork_expander *ork_expander(void);

/* Of one rotation's weights. 0 if @format is not one of GGUF's. */
static inline size_t ork_gguf_bytes(uint32_t format)
{
	return format == ORK_GGUF_Q4_0 || format == ORK_GGUF_Q4_K ? 144
	       : format == ORK_GGUF_Q6_K			  ? 210
								  : 0;
}

/* The rest is what the two files of loops share. */

#define ORK_EXPAND_INLINE __attribute__((always_inline)) static inline
/* It leaves room for the rounding of the scales. */
#define ORK_FULL_SCALE 32000.0F
/* Stands in for a divisor of 0, and is below any other. */
#define ORK_NO_SCALE 1e-20F

/* A weight is (code * gain + offset) * unit. Runs of one scale use the first's entries. */
struct ork_run_scales {
	int16_t gains[ORK_EXPAND_RUNS];
	int16_t offsets[ORK_EXPAND_RUNS];
};

ORK_EXPAND_INLINE size_t ork_scale_of_run(uint32_t format, size_t run)
{
	return format == ORK_GGUF_Q6_K ? run : run / 2;
}

ORK_EXPAND_INLINE float ork_gguf_half(const uint8_t *bytes)
{
#ifdef __aarch64__
	__fp16 half;

	memcpy(&half, bytes, sizeof(half));
	return half;
#else
	return ork_from_half(bytes);
#endif
}

/* Any float may be given, which a cast would not allow. */
ORK_EXPAND_INLINE int16_t ork_nearest(float value)
{
	return (int16_t)ork_float_bits(value + 0x1.8p23F);
}

/* Eight times: an fp16 scale, and 32 codes that lie 8 above their values. */
ORK_EXPAND_INLINE float ork_scales_q4_0(struct ork_run_scales *to, const uint8_t *from)
{
	uint16_t most = 0, bits;
	float bound, factor;

#pragma GCC unroll 8
	for (size_t i = 0; i < 8; i++) {
		memcpy(&bits, from + 18 * i, sizeof(bits));
		most = MAX(most, bits & 0x7fff);
	}
	bound = 8 * ork_gguf_half((const uint8_t *)&most);
	factor = ORK_FULL_SCALE / (bound + ORK_NO_SCALE);
#pragma GCC unroll 8
	for (size_t i = 0; i < 8; i++) {
		to->gains[i] = ork_nearest(ork_gguf_half(from + 18 * i) * factor);
		to->offsets[i] = (int16_t)(-8 * to->gains[i]);
	}
	return bound * (1 / ORK_FULL_SCALE);
}

/* At least the largest byte, and less than twice that. */
ORK_EXPAND_INLINE uint8_t ork_or_bytes(uint64_t bytes)
{
	bytes |= bytes >> 32;
	bytes |= bytes >> 16;
	return (uint8_t)(bytes | bytes >> 8);
}

/* @factor has 16 bits of fraction. */
ORK_EXPAND_INLINE void ork_scale_bytes(int16_t *to, uint64_t bytes, int32_t factor)
{
#ifdef __aarch64__
	int16x8_t wide = (int16x8_t)vmovl_u8(vcreate_u8(bytes));

	vst1q_s16(to, vrshrn_high_n_s32(vrshrn_n_s32(vmovl_s16(vget_low_s16(wide)) * factor, 16),
					vmovl_high_s16(wide) * factor, 16));
#else
	for (size_t i = 0; i < 8; i++)
		to[i] = (int16_t)(((uint8_t)(bytes >> 8 * i) * factor + 0x8000) >> 16);
#endif
}

/* Two fp16 multipliers, of eight scales and of eight minima, which take 6 bits each. Then codes. */
ORK_EXPAND_INLINE float ork_scales_q4_k(struct ork_run_scales *to, const uint8_t *from)
{
	float scale = ork_gguf_half(from), least = ork_gguf_half(from + 2), top, bottom, bound;
	uint64_t scales, minima, all_scales, all_minima;
	int32_t gain, offset;
	uint32_t six[3];

	/* A byte for each. The last four have their top bits apart. */
	memcpy(six, from + 4, sizeof(six));
	scales = (six[0] & 0x3f3f3f3f) |
		 (uint64_t)((six[2] & 0x0f0f0f0f) | (six[0] >> 2 & 0x30303030)) << 32;
	minima = (six[1] & 0x3f3f3f3f) |
		 (uint64_t)((six[2] >> 4 & 0x0f0f0f0f) | (six[1] >> 2 & 0x30303030)) << 32;
	all_scales = ork_or_bytes(scales);
	all_minima = ork_or_bytes(minima);
	top = scale * (float)(15 * all_scales);
	bottom = least * (float)all_minima;
	if (!isfinite(top - bottom))
		return NAN;
	bound = MAX(fabsf(top - bottom), MAX(fabsf(top), fabsf(bottom)));
	gain = all_scales ? (int32_t)(scale * (ORK_FULL_SCALE * 0x1p16F / (bound + ORK_NO_SCALE)))
			  : 0;
	offset = all_minima
			 ? (int32_t)(-least * (ORK_FULL_SCALE * 0x1p16F / (bound + ORK_NO_SCALE)))
			 : 0;
	ork_scale_bytes(to->gains, scales, gain);
	ork_scale_bytes(to->offsets, minima, offset);
	return bound * (1 / ORK_FULL_SCALE);
}

/* Codes that lie 32 above their values, sixteen int8 scales, and an fp16 multiplier of those. */
ORK_EXPAND_INLINE float ork_scales_q6_k(struct ork_run_scales *to, const uint8_t *from)
{
	int8_t scales[ORK_EXPAND_RUNS];
	uint8_t most = 0;
	int16_t gain;

	memcpy(scales, from + 192, sizeof(scales));
	for (size_t i = 0; i < ORK_EXPAND_RUNS; i++)
		most = MAX(most, (uint8_t)abs(scales[i]));
	gain = (int16_t)((int)ORK_FULL_SCALE / 32 / MAX(most, 1));
	for (size_t i = 0; i < ORK_EXPAND_RUNS; i++) {
		to->gains[i] = (int16_t)(gain * scales[i]);
		to->offsets[i] = (int16_t)(-32 * to->gains[i]);
	}
	return ork_gguf_half(from + 208) * (most ? 1 / (float)gain : 0);
}

/* Returns the unit that the values have once they are rotated, which is not finite if @from's is
 * not. */
ORK_EXPAND_INLINE float ork_run_scales(struct ork_run_scales *to, const uint8_t *from,
				       uint32_t format)
{
	/* Eight halvings, where an orthonormal transform has four. */
	return 16 * (format == ORK_GGUF_Q4_0   ? ork_scales_q4_0(to, from)
		     : format == ORK_GGUF_Q4_K ? ork_scales_q4_k(to, from)
					       : ork_scales_q6_k(to, from));
}

/* Where a run's 16 codes lie: in nibbles, and for Q6_K their two top bits elsewhere. */
struct ork_run_place {
	size_t at, top_at;
	bool high;
	int top_shift;
};

ORK_EXPAND_INLINE struct ork_run_place ork_run_place(uint32_t format, size_t run)
{
	if (format == ORK_GGUF_Q4_0)
		return (struct ork_run_place){ run / 2 * 18 + 2, .high = run % 2 };
	if (format == ORK_GGUF_Q4_K)
		return (struct ork_run_place){ 16 + run / 4 * 32 + run % 2 * 16,
					       .high = run / 2 % 2 };
	return (struct ork_run_place){ run / 8 * 64 + run % 4 * 16,
				       128 + run / 8 * 32 + run % 2 * 16, run / 4 % 2,
				       (int)(run / 2 % 4 * 2) };
}

/* The least step for values up to @most in size. It is above the unit, as ork_step_factor() needs.
 */
ORK_EXPAND_INLINE float ork_least_step(float unit, int most)
{
	return fabsf(unit) * ((float)MAX(most, 128) * (1.0F / 127));
}

/* Values times this, over 2^15, are in steps. It is rounded towards 0, so that none passes 127. */
ORK_EXPAND_INLINE int16_t ork_step_factor(float unit, float step)
{
	return (int16_t)(unit * (0x1p15F / (step + ORK_NO_SCALE)));
}

#endif /* ORK_KERNELS_EXPAND_H */
