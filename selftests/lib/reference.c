// SPDX-License-Identifier: MIT
#include "reference.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "must.h"

float ref_f16_to_float(uint16_t bits)
{
	int exponent = bits >> 10 & 31, fraction = bits & 1023;
	float value;

	if (exponent == 31)
		value = fraction ? NAN : INFINITY;
	else if (exponent)
		value = (float)(1024 + fraction) * (float)(1 << exponent) * 0x1p-25F;
	else
		value = (float)fraction * 0x1p-24F;
	return bits & 0x8000 ? -value : value;
}

uint16_t ref_float_to_f16(float value)
{
	int sign = signbit(value) ? 0x8000 : 0;
	float size = fabsf(value);
	int exponent;

	if (isnan(value))
		return sign | 0x7e00;
	if (size >= 65520.0F)
		return sign | 0x7c00;
	exponent = size < 0x1p-14F ? -14 : ilogbf(size);
	/* The leading one, and any carry from rounding, add to the exponent. */
	return sign | (((exponent + 14) << 10) + (int)rintf(ldexpf(size, 10 - exponent)));
}

static void row_int(const int8_t *restrict a, const int8_t *restrict b, uint32_t *restrict sums,
		    size_t k, size_t n)
{
	memset(sums, 0, n * sizeof(*sums));
	for (size_t i = 0; i < k; i++, b += n)
		for (size_t j = 0; j < n; j++)
			sums[j] += (uint32_t)(int16_t)(a[i] * b[j]);
}

void ref_matmul_int(const int8_t *a, const int8_t *b, int32_t *c, size_t m, size_t k, size_t n)
{
	for (size_t row = 0; row < m; row++)
		row_int(a + row * k, b, (uint32_t *)c + row * n, k, n);
}

static void print_wrong(size_t row, size_t column, double found, double expected)
{
	printf("# C[%zu][%zu] is %.10g, not %.10g\n", row, column, found, expected);
}

size_t ref_wrong_int(const int8_t *a, const int8_t *b, const int32_t *c, size_t m, size_t k,
		     size_t n)
{
	int32_t *sums = must_alloc(n, sizeof(*sums));
	size_t wrong = 0;

	for (size_t row = 0; row < m; row++, c += n) {
		ref_matmul_int(a + row * k, b, sums, 1, k, n);
		for (size_t j = 0; j < n; j++)
			if (c[j] != sums[j] && !wrong++)
				print_wrong(row, j, c[j], sums[j]);
	}
	free(sums);
	return wrong;
}

static void row_f16(const uint16_t *a, const float *restrict b, double *restrict sums,
		    double *restrict sizes, size_t k, size_t n)
{
	memset(sums, 0, n * sizeof(*sums));
	memset(sizes, 0, n * sizeof(*sizes));
	for (size_t i = 0; i < k; i++, b += n) {
		float factor = ref_f16_to_float(a[i]);

		for (size_t j = 0; j < n; j++) {
			/* Two 11-bit significands multiply exactly in a float. */
			double product = factor * b[j];

			sums[j] += product;
			sizes[j] += fabs(product);
		}
	}
}

size_t ref_wrong_f16(const uint16_t *a, const uint16_t *b, const float *c, size_t m, size_t k,
		     size_t n)
{
	return ref_beyond_f16(a, b, c, m, k, n, 2e-7 * (1 + sqrt((double)k / 1024)));
}

size_t ref_beyond_f16(const uint16_t *a, const uint16_t *b, const float *c, size_t m, size_t k,
		      size_t n, double bound)
{
	double *sums = must_alloc(2 * n, sizeof(*sums)), *sizes = sums + n;
	float *wide = must_alloc(k * n, sizeof(*wide));
	size_t wrong = 0;

	for (size_t i = 0; i < k * n; i++)
		wide[i] = ref_f16_to_float(b[i]);
	for (size_t row = 0; row < m; row++, c += n) {
		row_f16(a + row * k, wide, sums, sizes, k, n);
		/* Written so that a NaN is wrong. */
		for (size_t j = 0; j < n; j++)
			if (!(fabs(c[j] - sums[j]) <= bound * sizes[j]) && !wrong++)
				print_wrong(row, j, c[j], sums[j]);
	}
	free(wide);
	free(sums);
	return wrong;
}

double ref_relative_error(const float *a, const float *b, const float *c, size_t m, size_t k,
			  size_t n)
{
	double *sums = must_alloc(n, sizeof(*sums)), error = 0, size = 0;

	for (size_t row = 0; row < m; row++, a += k, c += n) {
		memset(sums, 0, n * sizeof(*sums));
		for (size_t i = 0; i < k; i++)
			for (size_t j = 0; j < n; j++)
				sums[j] += (double)a[i] * b[i * n + j];
		for (size_t j = 0; j < n; j++) {
			error += (c[j] - sums[j]) * (c[j] - sums[j]);
			size += sums[j] * sums[j];
		}
	}
	free(sums);
	return sqrt(error / size);
}
