/* SPDX-License-Identifier: MIT */
/*
 * Loops on rows of floats that are in the cache: just before A is quantised, and just after C is
 * scaled. They take any count. The NEON twins give the same bits, except in which NaN they give.
 */
#ifndef ORK_KERNELS_ROWS_H
#define ORK_KERNELS_ROWS_H

#include <math.h>
#include <ork/fusion.h>

#include "kernels/kernels.h"

/* A row's sums are taken in this many lanes, which are then folded in halves. */
#define ORK_LANES 16
/* Both activations are x / (1 + 2^t), where t is x times a constant, or x times a + b * x^2. */
#define ORK_SILU_SLOPE (-1.442695F)
#define ORK_GELU_SLOPE (-2.3022082F)
#define ORK_GELU_CUBIC (-0.10294324F)
/* t is held between these. The second gives an infinity, and so a result of 0. */
#define ORK_LEAST_POWER (-64.0F)
#define ORK_MOST_POWER 128.0F
/* Adding this leaves the nearest integer in the low bits, as a float's exponent. */
#define ORK_POWER_SHIFTER (0x1.8p23F + 127)
/* 2^x from -0.5 to 0.5, within 3e-6, from the highest power down. */
#define ORK_POWER_SERIES 0.009582853F, 0.055906425F, 0.24024099F, 0.69312419F, 1
#define ORK_SIGN_AND_EXPONENT 0xff800000U

/* Rows on their way from the cache to the caller's memory. */
struct ork_burst {
	void *const *to;
	const uint8_t *from;
	size_t stride; /* of @from */
	size_t rows;
	size_t bytes; /* of each */
};

struct ork_row_kernels {
	/* @out may be @in. */
	void (*normalise)(float *out, const float *in, const struct ork_norm *norm, size_t count);
	/* Widens @a, and multiplies by @b unless that is NULL. Both are floats, or both bfloat16.
	 */
	void (*multiply)(float *out, const void *a, const void *b, uint32_t format, size_t count);
	void (*activate)(float *values, uint32_t activation, size_t count);
	void (*turn)(float *values, const float *angles, uint32_t pairing, size_t count);
	void (*add)(float *values, const float *more, size_t count);
	/* To the nearest fp16 or bfloat16, in place. bfloat16's ties go away from zero. */
	void (*shorten)(void *values, uint32_t format, size_t count);
	/* Does not fetch the lines that it fills. */
	void (*stream)(const struct ork_burst *burst);
};

/* Both files of loops give theirs the same names. */
#define ORK_ROW_TABLE                                                                             \
	{                                                                                         \
		.normalise = normalise, .multiply = multiply, .activate = activate, .turn = turn, \
		.add = add, .shorten = shorten, .stream = stream                                  \
	}

extern const struct ork_row_kernels ork_portable_rows, ork_neon_rows;

/* Every arm64 CPU has what these need. */
const struct ork_row_kernels *ork_row_kernels(void);

static inline float ork_norm_scale(const struct ork_norm *norm, float squares, size_t count)
{
	return 1 / sqrtf(squares / (float)count + norm->epsilon);
}

/* The bytes of the whole cache lines among @bytes at @to. */
static inline struct ork_range ork_whole_lines(const void *to, size_t bytes)
{
	size_t head = MIN(-(uintptr_t)to % 64, bytes);

	return (struct ork_range){ (uint32_t)head, (uint32_t)((bytes - head) / 64 * 64) };
}

#endif /* ORK_KERNELS_ROWS_H */
