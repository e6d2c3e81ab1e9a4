/* SPDX-License-Identifier: MIT */
/*
 * The loops that the CPU spends its time in. The NEON twins give the same bits
 * as the portable ones. Integer sums wrap. Strides count elements.
 */
#ifndef ORK_CPU_LOOPS_H
#define ORK_CPU_LOOPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A sum of floats is kept as this many, which take the terms in turn. */
#define ORK_LANES_F32 16
/*
 * The error that an fp16 product may have, as a share of its size. A false alarm
 * would fail a correct run, so this is 75 times what boards show. Nobody knows
 * whether the NPU flushes subnormals, so their products may count or not.
 */
#define ORK_F16_ERROR 0x1p-15F
#define ORK_F16_SMALLEST_NORMAL 0x1p-14F

/* One output row, in each of several K-slices. */
struct ork_terms {
	const void *first;
	size_t slices; /* at least 1 */
	size_t slice_stride;
	size_t atom_stride; /* int16 only: from 8 columns to the next 8 */
	size_t group_stride; /* and from 64 columns to the next 64 */
};

struct ork_loops {
	/*
	 * Each 32 values become an atom of 16 bytes, low nibble first, and the atoms
	 * lie @stride bytes apart. False if a value is outside -8 to 7.
	 */
	bool (*pack_i4)(uint8_t *atoms, size_t stride, const int8_t *values, size_t count);
	/* The same for the two halves of each value: 16 * high + low + 8. */
	void (*split_w4a8)(uint8_t *high, uint8_t *low, size_t stride, const int8_t *values,
			   size_t count);

	/* 32 rows of a [K][N] matrix become 32 columns of 32 bytes, or 16 of 32 halves. */
	void (*transpose_8)(uint8_t *tile, const uint8_t *rows, ptrdiff_t stride);
	void (*transpose_16)(uint16_t *tile, const uint16_t *rows, ptrdiff_t stride);
	/* Adds up the positive values, and the negative ones' sizes, in a tile's 64 columns. */
	void (*weigh_i4)(int32_t *positive, int32_t *negative, const uint8_t *tile);

	/* Sums the slices in ascending order, on top of @sums if @add. */
	void (*sum_i16)(void *sums, const struct ork_terms *terms, size_t count, bool add);
	void (*sum_i32)(void *sums, const struct ork_terms *terms, size_t count, bool add);
	void (*sum_f32)(void *sums, const struct ork_terms *terms, size_t count, bool add);
	/* Likewise 16 * @high + low + 8 * @column_sums. The low row lies @low_at after the high. */
	void (*sum_w4a8)(int32_t *sums, const struct ork_terms *high, size_t low_at,
			 const int32_t *column_sums, size_t count, bool add);
	/* c += (sums * a_scale) * b_scales, rounding each step. */
	void (*scale)(float *c, const int32_t *sums, float a_scale, const float *b_scales,
		      size_t count);

	/* Adds a tile's columns, each times its factor, to 32 sums. */
	void (*project_i8)(uint32_t *sums, const uint8_t *tile, const int16_t *factors);
	void (*project_i4)(uint32_t *sums, const uint8_t *tile, const int16_t *factors);
	/* Here each sum is followed by that of its terms' errors, squared. */
	void (*project_f16)(float *pairs, const uint8_t *tile, const int16_t *factors);
	uint32_t (*dot_i8)(const int8_t *values, const uint32_t *factors, size_t count);
	uint32_t (*dot_i32)(const int32_t *values, const int16_t *factors, size_t count);
	void (*dot_f32)(float *lanes, const float *values, const int16_t *factors, size_t count);
	/*
	 * Adds halves * factors to the first lanes, and their errors to as many more:
	 * each half's size times its error, and a subnormal one's whole product too.
	 */
	void (*dot_f16)(float *lanes, const uint8_t *halves, const float *factors,
			const float *errors, size_t count);
};

extern const struct ork_loops ork_portable_loops;
extern const struct ork_loops ork_neon_loops;

static inline const struct ork_loops *ork_loops(void)
{
#ifdef __aarch64__
	return &ork_neon_loops;
#else
	return &ork_portable_loops;
#endif
}

static inline float ork_from_half(const uint8_t *bytes)
{
	uint32_t half = bytes[0] | (uint32_t)bytes[1] << 8, bits = (half & 0x7fff) << 13;
	float size;

	if (bits >> 23 == 0) {
		size = (float)(half & 0x3ff) * 0x1p-24F;
	} else {
		bits += bits >> 23 == 31 ? 0x70000000 : 0x38000000;
		memcpy(&size, &bits, sizeof(size));
	}
	return half & 0x8000 ? -size : size;
}

static inline int ork_low_nibble(uint8_t byte)
{
	return ((byte & 15) ^ 8) - 8;
}

static inline int ork_high_nibble(uint8_t byte)
{
	return ork_low_nibble(byte >> 4);
}

#endif /* ORK_CPU_LOOPS_H */
