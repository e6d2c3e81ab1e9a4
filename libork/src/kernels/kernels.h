/* SPDX-License-Identifier: MIT */
/*
 * The loops that the CPU spends its time in. The NEON twins give the same bits as the portable
 * ones, except in the rounding of float checksums. Integer sums wrap. A count is a multiple of
 * 32 unless its loop says otherwise.
 */
#ifndef ORK_KERNELS_KERNELS_H
#define ORK_KERNELS_KERNELS_H

#include "base/util.h"

#define ORK_UNPACK_ROWS 128
/* Float checksums are kept in single precision for this many columns at most. */
#define ORK_UNPACK_COLUMNS 512
#define ORK_I4_COLUMNS 64
#define ORK_MIN_ROTATION 64
#define ORK_MAX_ROTATION 256
/* Rotating divides by this as well, so that no finite input can overflow. */
#define ORK_ROTATION_LOSS 16.0F
/* The bits of a float's size, from which on it is an infinity or a NaN. */
#define ORK_NOT_FINITE 0x7f800000U

union ork_checksum {
	uint32_t integer;
	double real;
};

/* A rectangle of the NPU's output, and what to make of it. Strides count bytes. */
struct ork_unpack {
	const uint8_t *sums;
	size_t rows;
	size_t columns; /* any number */
	size_t slices; /* at least 1; added in ascending order */
	size_t row_stride;
	size_t atom_stride; /* from 16 bytes of a row to the next 16 */
	size_t stride_64; /* from 64 columns to the next 64 */
	size_t slice_stride;
	size_t low_at; /* w4a8: a sum is 16 times the value here, plus the one this much later */

	size_t first; /* the rectangle's place in the arrays of columns below, and in C's rows */
	const void *factors; /* int32_t or float; a float of 0 exempts its column, NULL all */
	union ork_checksum *found; /* each row's gains its sums times their factors */
	const int32_t *column_sums; /* w4a8: then a sum gains 8 times its column's, unless NULL */

	void *const *c; /* each row, or NULL to store nothing; then @a_scales is NULL too */
	bool add; /* to what C holds, in place of the bias */
	/* C is bias + (sum * a_scale) * b_scale, rounding each step. NULL stores the sums. */
	const float *a_scales;
	const float *b_scales; /* NULL is all 1 */
	const float *bias; /* NULL is all 0 */
};

struct ork_kernels {
	/*
	 * Each 32 values become an atom of 16 bytes, low nibble first, and the atoms
	 * lie @stride bytes apart. False if a value is outside -8 to 7.
	 */
	bool (*pack_i4)(uint8_t *atoms, size_t stride, const int8_t *values, size_t count);
	/* The same for the two halves of each value: 16 * high + low + 8. */
	void (*split_w4a8)(uint8_t *high, uint8_t *low, size_t stride, const int8_t *values,
			   size_t count);
	void (*copy_atoms)(uint8_t *atoms, size_t stride, const uint8_t *from, size_t bytes);

	/* 32 rows of a [K][N] matrix become 32 columns of 32 bytes, or 16 of 32 halves. */
	void (*transpose_8)(uint8_t *cell, const uint8_t *rows, ptrdiff_t stride);
	void (*transpose_16)(uint16_t *cell, const uint16_t *rows, ptrdiff_t stride);
	/* Adds up the positive values, and the negative ones' sizes, in a cell's 64 columns. */
	void (*weigh_i4)(int32_t *positive, int32_t *negative, const uint8_t *cell);
	/* Adds a cell's columns, each times its 16-bit factor, to 32 sums. */
	void (*project_i8)(uint32_t *sums, const uint8_t *cell, const int32_t *factors);
	void (*project_i4)(uint32_t *sums, const uint8_t *cell, const int32_t *factors);
	/* Writes such sums, and then 32 of the squared terms. A factor of 0 skips its column. */
	void (*project_f16)(float *sums, const uint8_t *cell, const float *factors);

	/* Any count. */
	void (*widen)(float *out, const uint8_t *halves, size_t count);
	/* The bits of the largest size. */
	uint32_t (*largest)(const float *in, size_t count);
	/* One block of 64, 128 or 256 values, in place if need be. Returns largest() of it. */
	uint32_t (*rotate)(float *out, const float *in, size_t count);
	/* Both round to nearest even. Products must be below 2^15; quantise() saturates them. */
	void (*quantise)(int8_t *out, const float *in, float factor, size_t count);
	void (*narrow)(uint16_t *out, const float *in, float factor, size_t count);

	/* Each 16 multipliers come as 4 times 16 signed digits of base 256, the lowest first. */
	uint32_t (*dot_i8)(const int8_t *values, const int8_t *digits, size_t count);
	/* Each 16 multipliers are followed by 16 for the values' sizes, which give a second sum. */
	void (*dot_f16)(double *sums, const uint8_t *halves, const float *pairs, size_t count);

	void (*unpack_i32)(const struct ork_unpack *u);
	void (*unpack_i16)(const struct ork_unpack *u);
	void (*unpack_w4a8)(const struct ork_unpack *u);
	void (*unpack_f32)(const struct ork_unpack *u);
};

/* Both files of loops give theirs the same names. */
#define ORK_KERNEL_TABLE                                                                          \
	{                                                                                         \
		.pack_i4 = pack_i4, .split_w4a8 = split_w4a8, .copy_atoms = copy_atoms,           \
		.transpose_8 = transpose_8, .transpose_16 = transpose_16, .weigh_i4 = weigh_i4,   \
		.project_i8 = project_i8, .project_i4 = project_i4, .project_f16 = project_f16,   \
		.widen = widen, .largest = largest, .rotate = rotate, .quantise = quantise,       \
		.narrow = narrow, .dot_i8 = dot_i8, .dot_f16 = dot_f16, .unpack_i32 = unpack_i32, \
		.unpack_i16 = unpack_i16, .unpack_w4a8 = unpack_w4a8, .unpack_f32 = unpack_f32    \
	}

extern const struct ork_kernels ork_portable_kernels;
extern const struct ork_kernels ork_neon_kernels;

const struct ork_kernels *ork_kernels(void);

/* A rotation multiplies a block of @count values by these, and then applies ork_hadamard(). */
const float *ork_rotation_signs(size_t count);
/* The Walsh-Hadamard transform, in natural order and not normalised. */
void ork_hadamard(float *values, size_t count);

/* In the first row of the first slice, for sums of @bytes each. */
static inline const uint8_t *ork_unpack_at(const struct ork_unpack *u, size_t column, size_t bytes)
{
	size_t at = column % 64 * bytes;

	return u->sums + column / 64 * u->stride_64 + at / 16 * u->atom_stride + at % 16;
}

static inline uint32_t ork_float_bits(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static inline float ork_bits_float(uint32_t bits)
{
	float value;

	memcpy(&value, &bits, sizeof(value));
	return value;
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

#endif /* ORK_KERNELS_KERNELS_H */
