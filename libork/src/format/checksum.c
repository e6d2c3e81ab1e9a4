// SPDX-License-Identifier: MIT
#include "format/checksum.h"

#include <math.h>

/*
 * Integers are compared modulo 2^32. An odd factor has an inverse there, so no single wrong value
 * can leave its row's total as it was. All factors have about one size, so that no fp16 column
 * hides behind the others, and either sign, so that rounding errors add as squares.
 */
void ork_make_factors(void *factors, bool floats, uint32_t count)
{
	for (uint32_t n = 0; n < count; n++) {
		uint32_t bits = (n + 1) * 0x9e3779b1U;
		int32_t factor;

		bits = (bits ^ bits >> 15) * 0x85ebca6bU;
		factor = (int32_t)(bits >> 17 | 0x4001) * (bits & 0x10000 ? -1 : 1);
		if (floats)
			((float *)factors)[n] = (float)factor * 0x1p-14F;
		else
			((int32_t *)factors)[n] = factor;
	}
}

/* As the digits that dot_i8() takes. */
static void store_digits(int8_t *digits, const uint32_t *sums)
{
	for (size_t k = 0; k < ORK_K_ALIGN; k++) {
		uint32_t biased = sums[k] + 0x80808080U;

		for (size_t place = 0; place < 4; place++)
			digits[k / 16 * 64 + place * 16 + k % 16] =
				(int8_t)(biased >> 8 * place ^ 0x80);
	}
}

void ork_project_i8(void *checksums, const uint8_t *cells, size_t stride, const void *factors,
		    size_t count)
{
	uint32_t sums[ORK_K_ALIGN] = { 0 };

	for (size_t i = 0; i < count; i++)
		ork_kernels()->project_i8(sums, cells + i * stride,
					  (const int32_t *)factors + 32 * i);
	store_digits(checksums, sums);
}

void ork_project_i4(void *checksums, const uint8_t *cells, size_t stride, const void *factors,
		    size_t count)
{
	uint32_t sums[ORK_K_ALIGN] = { 0 };

	for (size_t i = 0; i < count; i++)
		ork_kernels()->project_i4(sums, cells + i * stride,
					  (const int32_t *)factors + 64 * i);
	store_digits(checksums, sums);
}

/* As the pairs that dot_f16() takes: each row's sum, and the norm of its terms. */
void ork_project_f16(void *checksums, const uint8_t *cells, size_t stride, const void *factors,
		     size_t count)
{
	double totals[2 * ORK_K_ALIGN] = { 0 };
	float sums[2 * ORK_K_ALIGN], *pairs = checksums;

	for (size_t i = 0; i < count; i++) {
		ork_kernels()->project_f16(sums, cells + i * stride,
					   (const float *)factors + 16 * i);
		for (size_t k = 0; k < ARRAY_SIZE(sums); k++)
			totals[k] += sums[k];
	}
	for (size_t k = 0; k < ORK_K_ALIGN; k++) {
		pairs[k / 16 * 32 + k % 16] = (float)totals[k];
		pairs[k / 16 * 32 + k % 16 + 16] = (float)sqrt(totals[ORK_K_ALIGN + k]);
	}
}

void ork_expect_integers(union ork_expected *sum, const void *values, const void *checksums,
			 size_t k, size_t count)
{
	sum->integer += ork_kernels()->dot_i8(values, (const int8_t *)checksums + 4 * k, count);
}

void ork_expect_halves(union ork_expected *sum, const void *values, const void *checksums, size_t k,
		       size_t count)
{
	ork_kernels()->dot_f16(sum->real, values, (const float *)checksums + 2 * k, count);
}

void ork_add_integers(union ork_checksum *totals, const union ork_checksum *found, size_t rows)
{
	for (size_t row = 0; row < rows; row++)
		totals[row].integer += found[row].integer;
}

void ork_add_floats(union ork_checksum *totals, const union ork_checksum *found, size_t rows)
{
	for (size_t row = 0; row < rows; row++)
		totals[row].real += found[row].real;
}

bool ork_integers_agree(const union ork_expected *expected, union ork_checksum found)
{
	return found.integer == expected->integer;
}

bool ork_floats_agree(const union ork_expected *expected, union ork_checksum found)
{
	/* An infinity or a NaN in the row of A leaves nothing to compare. */
	return !isfinite(expected->real[1]) ||
	       fabs(found.real - expected->real[0]) <= ORK_F16_ERROR * expected->real[1];
}
