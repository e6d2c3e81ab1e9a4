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
#define ORK_CELL_BYTES 1024
#define ORK_I4_COLUMNS 64
/* The signed digits of base 256 in an integer checksum of B. */
#define ORK_DIGITS 6
#define ORK_MIN_ROTATION 64
#define ORK_MAX_ROTATION 256
/* The bits of a float's size, from which on it is an infinity or a NaN. */
#define ORK_NOT_FINITE 0x7f800000U

/* A type adds to one of these, and leaves the other at 0. */
struct ork_checksum {
	uint64_t integer;
	double real;
};

/* What the NPU has written. */
enum ork_sums {
	ORK_SUMS_I32,
	ORK_SUMS_I16,
	ORK_SUMS_W4A8, /* two rows of int16 for each row of A */
	ORK_SUMS_F32,
};

/* What becomes of a sum: bias + ((sum + a_offset) * a_scale) * b_scale, rounding each step. */
struct ork_epilogue {
	const float *a_offsets; /* NULL is all 0 */
	const float *a_scales;
	const int *a_exponents; /* a row's products gain this power of two; NULL is all 0 */
	const float *b_scales; /* NULL is all 1 */
	const float *bias; /* NULL is all 0 */
};

/* A rectangle of the NPU's output, and what to make of it. Strides count bytes. */
struct ork_unpack {
	enum ork_sums kind;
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
	struct ork_checksum *found; /* each row's gains its sums times their factors */
	/* w4a8: a sum first gains 8 times its column's value in each of these rows. */
	const int16_t *column_sums;
	size_t column_sum_rows;
	size_t column_sum_stride; /* elements */

	void *const *c; /* each row, or NULL to store nothing */
	bool add; /* to what C holds, in place of the bias */
	struct ork_epilogue epilogue; /* with no scales for A, the sums are stored as they are */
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

	/* 32 bytes of each of 32 rows become columns of 32 values, of @size 1 or 2. */
	void (*transpose)(uint8_t *columns, const uint8_t *rows, ptrdiff_t stride, size_t size);
	/* Adds up the positive values, and the negative ones' sizes, in a cell's 64 columns. */
	void (*weigh_i4)(int32_t *positive, int32_t *negative, const uint8_t *cell);
	/* 32 sums of the columns in @count cells, @stride bytes apart, each times its factor. */
	void (*project)(int64_t *sums, const uint8_t *cells, size_t stride, const int32_t *factors,
			size_t count, bool nibbles);
	/* Such sums for one cell, then 32 of the squared terms. A factor of 0 skips its column. */
	void (*project_f16)(float *sums, const uint8_t *cell, const float *factors);

	/* Any count. */
	void (*widen)(float *out, const uint8_t *halves, size_t count);
	/* The bits of the largest size. */
	uint32_t (*largest)(const float *in, size_t count);
	/* ork_hadamard() of 64, 128 or 256 values, each times its gain. Returns largest() of that.
	 */
	uint32_t (*rotate)(float *out, const float *in, const float *gains, size_t count);
	/* Both round to nearest even. Products must be below 2^15; quantise() saturates them. */
	void (*quantise)(int8_t *out, const float *in, float factor, size_t count);
	void (*narrow)(uint16_t *out, const float *in, float factor, size_t count);

	int32_t (*sum_i8)(const int8_t *values, size_t count);
	/* Each 16 multipliers come as ORK_DIGITS times 16 digits, the lowest first. Up to 2^19. */
	uint64_t (*dot_i8)(const int8_t *values, const int8_t *digits, size_t count);
	/* Each 16 multipliers are followed by 16 for the values' sizes, which give a second sum. */
	void (*dot_f16)(double *sums, const uint8_t *halves, const float *pairs, size_t count);

	void (*unpack)(const struct ork_unpack *u);
};

/* Both files of loops give theirs the same names. */
#define ORK_KERNEL_TABLE                                                                          \
	{                                                                                         \
		.pack_i4 = pack_i4, .split_w4a8 = split_w4a8, .copy_atoms = copy_atoms,           \
		.transpose = transpose, .weigh_i4 = weigh_i4, .project = project,                 \
		.project_f16 = project_f16, .widen = widen, .largest = largest, .rotate = rotate, \
		.quantise = quantise, .narrow = narrow, .dot_i8 = dot_i8, .dot_f16 = dot_f16,     \
		.sum_i8 = sum_i8, .unpack = unpack                                                \
	}

extern const struct ork_kernels ork_portable_kernels;
extern const struct ork_kernels ork_neon_kernels;

const struct ork_kernels *ork_kernels(void);

/* The Walsh-Hadamard transform, in natural order and not normalised. */
void ork_hadamard(float *values, size_t count);

static inline size_t ork_sum_size(enum ork_sums kind)
{
	return kind == ORK_SUMS_I16 || kind == ORK_SUMS_W4A8 ? 2 : 4;
}

/* In the first row of the first slice. */
static inline const uint8_t *ork_unpack_at(const struct ork_unpack *u, size_t column)
{
	size_t at = column % 64 * ork_sum_size(u->kind);

	return u->sums + column / 64 * u->stride_64 + at / 16 * u->atom_stride + at % 16;
}

union ork_float32 {
	float value;
	uint32_t bits;
};

static inline uint32_t ork_float_bits(float value)
{
	return (union ork_float32){ .value = value }.bits;
}

static inline float ork_bits_float(uint32_t bits)
{
	return (union ork_float32){ .bits = bits }.value;
}

static inline float ork_from_half(const uint8_t *bytes)
{
	uint32_t half = bytes[0] | (uint32_t)bytes[1] << 8, bits = (half & 0x7fff) << 13;
	float size = bits >> 23
			     ? ork_bits_float(bits + (bits >> 23 == 31 ? 0x70000000 : 0x38000000))
			     : (float)(half & 0x3ff) * 0x1p-24F;

	return half & 0x8000 ? -size : size;
}

#endif /* ORK_KERNELS_KERNELS_H */
