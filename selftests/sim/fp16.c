// SPDX-License-Identifier: GPL-2.0-only
/*
 * fp16 dot products without floating point. Every finite fp16 is a multiple of
 * 2^-24 below 2^16, so 128 bits hold any sum of products exactly.
 */
#include "model.h"

#define INFINITE (1LL << 41)
#define NOT_A_NUMBER (1LL << 42)

#define FP32_BITS 24
#define FP32_SIGN 0x80000000U
#define FP32_INFINITY 0x7f800000U
#define FP32_NAN 0x7fc00000U

s64 sim_fp16_to_fixed(u16 half)
{
	u32 exponent = half >> 10 & 0x1f;
	s64 value = half & 0x3ff;

	if (exponent == 0x1f)
		value = value ? NOT_A_NUMBER : INFINITE;
	else if (exponent)
		value = (value | 0x400) << (exponent - 1);
	return half & 0x8000 ? -value : value;
}

static s64 magnitude(s64 value)
{
	return value < 0 ? -value : value;
}

u32 sim_fp16_dot_special(const s64 *a, const s64 *b, u32 k)
{
	u32 sum = 0, i;

	for (i = 0; i < k; i++) {
		u64 larger = sim_max(magnitude(a[i]), magnitude(b[i]));
		u32 term = FP32_INFINITY | ((a[i] < 0) != (b[i] < 0) ? FP32_SIGN : 0);

		if (larger < INFINITE)
			continue;
		if (larger == NOT_A_NUMBER || !a[i] || !b[i] || (sum && sum != term))
			return FP32_NAN;
		sum = term;
	}
	return sum;
}

static u32 length_in_bits(unsigned __int128 size)
{
	u64 high = size >> 64;

	return high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll((u64)size | 1);
}

/* Keeps the bits that an fp32 would. Ties go to even. */
static __int128 round_as_fp32(__int128 sum)
{
	u32 length = length_in_bits(sum < 0 ? -sum : sum);
	__int128 unit;

	if (length <= FP32_BITS)
		return sum;
	unit = (__int128)1 << (length - FP32_BITS);
	return (sum + (unit >> 1) - !(sum & unit)) & -unit;
}

/* @sum is rounded, and counts 2^-48, which is far above fp32's subnormals. */
static u32 to_fp32(__int128 sum)
{
	unsigned __int128 size = sum < 0 ? -sum : sum;
	u32 length = length_in_bits(size), bits;

	if (!size)
		return 0;
	/* The leading one adds the last 1 to the exponent. */
	bits = ((length - 1 - 48 + 126) << 23) + (u32)(size << (128 - length) >> (128 - FP32_BITS));
	return sum < 0 ? bits | FP32_SIGN : bits;
}

static s64 rough(s64 a, s64 b)
{
	return (s64)((__int128)(a * (1 << 23)) * b >> 64);
}

static __int128 exact_run(const s64 *a, const s64 *b)
{
	u64 low = 0;
	s64 high = 0;
	u32 i;

	/*
	 * Carries are slow under emulation, so the low 64 bits are summed exactly
	 * and the bits from 41 up roughly. The first then corrects the second.
	 */
	for (i = 0; i < SIM_FP16_RUN; i += 4) {
		low += (u64)a[i] * b[i] + (u64)a[i + 1] * b[i + 1] + (u64)a[i + 2] * b[i + 2] +
		       (u64)a[i + 3] * b[i + 3];
		high += rough(a[i], b[i]) + rough(a[i + 1], b[i + 1]) + rough(a[i + 2], b[i + 2]) +
			rough(a[i + 3], b[i + 3]);
	}
	return (__int128)high * (1LL << 41) + (s64)(low - ((u64)high << 41));
}

u32 sim_fp16_dot_finite(const s64 *a, const s64 *b, u32 k)
{
	__int128 total = 0;
	u32 i;

	for (i = 0; i < k; i += SIM_FP16_RUN)
		total = round_as_fp32(total + round_as_fp32(exact_run(a + i, b + i)));
	return to_fp32(total);
}
