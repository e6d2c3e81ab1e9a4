// SPDX-License-Identifier: MIT
#include "format/checksum.h"

/* The most that dot_i8() takes. */
#define DOT_VALUES (1U << 19)

static uint32_t random_bits(uint32_t column, uint64_t seed)
{
	const uint64_t words[] = { column, seed, 0 };

	return (uint32_t)ork_hash(seed, words, sizeof(words));
}

/*
 * Integers are compared in 64 bits, which no error times a factor can fill. The low 12 bits of a
 * factor's size are a shuffle of its column's, so two errors of one size cannot cancel either,
 * as those of a swap or of a stuck bit would. With 27 bits, a panel's checksums fit ORK_DIGITS.
 */
static uint32_t integer_factor(uint32_t column, uint64_t seed)
{
	uint32_t bits = random_bits(column, seed), low = (column ^ (uint32_t)seed) * 0x9e5;

	low = (low ^ low % ORK_MAX_PANEL >> 5) * 0x6b3 % ORK_MAX_PANEL;
	low |= 1U << 26 | (bits & 0x3fff000);
	return bits >> 31 ? -low : low;
}

/*
 * From 1 to 2, so that no column hides behind the others, and of either sign, so that rounding
 * errors add as squares.
 */
static uint32_t float_factor(uint32_t column, uint64_t seed)
{
	return (random_bits(column, seed) & 0x807fffff) | ork_float_bits(1);
}

/* As the digits that dot_i8() takes. */
static bool project_integers(void *checksums, const uint8_t *cells, size_t stride,
			     const void *factors, size_t count, size_t columns)
{
	int64_t sums[ORK_K_ALIGN];

	ork_kernels()->project(sums, cells, stride, factors, count / columns,
			       columns == ORK_I4_COLUMNS);
	for (size_t k = 0; k < ORK_K_ALIGN; k++) {
		uint64_t biased = (uint64_t)sums[k] + 0x8080808080808080;

		for (size_t place = 0; place < ORK_DIGITS; place++)
			((uint8_t *)checksums)[(k / 16 * ORK_DIGITS + place) * 16 + k % 16] =
				(uint8_t)(biased >> 8 * place ^ 0x80);
	}
	return true;
}

/* As the pairs that dot_f16() takes: each row's sum, and the norm of its terms. */
static bool project_f16(void *checksums, const uint8_t *cells, size_t stride, const void *factors,
			size_t count, size_t columns)
{
	double totals[2 * ORK_K_ALIGN] = { 0 };
	float sums[2 * ORK_K_ALIGN], *pairs = checksums;

	for (size_t i = 0; i < count / columns; i++) {
		ork_kernels()->project_f16(sums, cells + i * stride,
					   (const float *)factors + columns * i);
		for (size_t k = 0; k < ARRAY_SIZE(sums); k++)
			totals[k] += sums[k];
	}
	for (size_t k = 0; k < ORK_K_ALIGN; k++) {
		pairs[k / 16 * 32 + k % 16] = (float)totals[k];
		pairs[k / 16 * 32 + k % 16 + 16] = (float)sqrt(totals[ORK_K_ALIGN + k]);
	}
	return ork_kernels()->largest(pairs, ARRAY_SIZE(sums)) < ORK_NOT_FINITE;
}

static void expect_integers(struct ork_expected *sum, const void *values, const void *checksums,
			    size_t count)
{
	for (size_t k = 0; k < count; k += DOT_VALUES)
		sum->integer += ork_kernels()->dot_i8((const int8_t *)values + k,
						      (const int8_t *)checksums + ORK_DIGITS * k,
						      MIN(DOT_VALUES, count - k));
}

static void expect_halves(struct ork_expected *sum, const void *values, const void *checksums,
			  size_t count)
{
	ork_kernels()->dot_f16(sum->real, values, checksums, count);
}

const struct ork_checker ork_integer_checker = { ORK_DIGITS, integer_factor, project_integers,
						 expect_integers };
const struct ork_checker ork_f16_checker = { 2 * sizeof(float), float_factor, project_f16,
					     expect_halves };
