/* SPDX-License-Identifier: MIT */
/*
 * The CPU reference, which shares no code with libork or the simulator.
 * A is m x k, B is k x n and C is m x n, all dense and row-major.
 */
#ifndef SELFTESTS_REFERENCE_H
#define SELFTESTS_REFERENCE_H

#include <stddef.h>
#include <stdint.h>

float ref_f16_to_float(uint16_t bits);
/* Rounds to nearest even. */
uint16_t ref_float_to_f16(float value);

/* For int8, and for int4 held one value a byte. Sums wrap modulo 2^32. */
void ref_matmul_int(const int8_t *a, const int8_t *b, int32_t *c, size_t m, size_t k, size_t n);

/* The graders return how many cells of @c are wrong, and print the first as a TAP comment. */
size_t ref_wrong_int(const int8_t *a, const int8_t *b, const int32_t *c, size_t m, size_t k,
		     size_t n);
/*
 * For finite inputs. A cell may be off by 2e-7 * (1 + sqrt(k / 1024)) of the sum of its absolute
 * products, the bound that boards meet on random data.
 */
size_t ref_wrong_f16(const uint16_t *a, const uint16_t *b, const float *c, size_t m, size_t k,
		     size_t n);
/* The same, with another share of those products. */
size_t ref_beyond_f16(const uint16_t *a, const uint16_t *b, const float *c, size_t m, size_t k,
		      size_t n, double bound);
/* The RMS of @c's error against the product in float64, over the RMS of that product. */
double ref_relative_error(const float *a, const float *b, const float *c, size_t m, size_t k,
			  size_t n);

#endif /* SELFTESTS_REFERENCE_H */
