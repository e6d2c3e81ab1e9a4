// SPDX-License-Identifier: MIT
#include "kernels/kernels.h"

#include <math.h>

static bool pack_i4(uint8_t *restrict atoms, size_t stride, const int8_t *restrict values,
		    size_t count)
{
	uint8_t seen = 0;

	for (; count; count -= 32, values += 32, atoms += stride) {
		for (size_t i = 0; i < 16; i++) {
			uint8_t even = (uint8_t)values[2 * i], odd = (uint8_t)values[2 * i + 1];

			seen |= (uint8_t)(even + 8) | (uint8_t)(odd + 8);
			atoms[i] = (uint8_t)((even & 15) | odd << 4);
		}
	}
	return seen < 16;
}

static void split_w4a8(uint8_t *restrict high, uint8_t *restrict low, size_t stride,
		       const int8_t *restrict values, size_t count)
{
	for (; count; count -= 32, values += 32, high += stride, low += stride) {
		for (size_t i = 0; i < 16; i++) {
			uint8_t even = (uint8_t)values[2 * i], odd = (uint8_t)values[2 * i + 1];

			high[i] = even >> 4 | (odd & 0xf0);
			low[i] = (uint8_t)((even & 15) | odd << 4) ^ 0x88;
		}
	}
}

static void transpose(uint8_t *restrict columns, const uint8_t *restrict rows, ptrdiff_t stride,
		      size_t size)
{
	for (size_t k = 0; k < 32; k++, rows += stride)
		for (size_t at = 0; at < 32; at++)
			columns[(at & -size) * 32 + k * size + (at & (size - 1))] = rows[at];
}

static inline int low_nibble(int byte)
{
	return ((byte & 15) ^ 8) - 8;
}

static void weigh_i4(int32_t *positive, int32_t *negative, const uint8_t *cell)
{
	for (size_t n = 0; n < 64; n++, cell += 16) {
		int sum = 0, above = 0;

		for (size_t i = 0; i < 16; i++) {
			int even = low_nibble(cell[i]), odd = low_nibble(cell[i] >> 4);

			sum += even + odd;
			above += (even > 0 ? even : 0) + (odd > 0 ? odd : 0);
		}
		positive[n] += above;
		negative[n] += above - sum;
	}
}

static void project(int64_t *restrict sums, const uint8_t *restrict cells, size_t stride,
		    const int32_t *restrict factors, size_t count, bool nibbles)
{
	memset(sums, 0, 32 * sizeof(*sums));
	for (; count; count--, cells += stride) {
		for (const uint8_t *at = cells; at < cells + ORK_CELL_BYTES; factors++) {
			for (size_t k = 0; k < 32; k += 2, at += nibbles ? 1 : 2) {
				int even = nibbles ? low_nibble(*at) : (int8_t)at[0];
				int odd = nibbles ? low_nibble(*at >> 4) : (int8_t)at[1];

				sums[k] += (int64_t)*factors * even;
				sums[k + 1] += (int64_t)*factors * odd;
			}
		}
	}
}

static void project_f16(float *restrict sums, const uint8_t *restrict cell, const float *factors)
{
	memset(sums, 0, 64 * sizeof(*sums));
	for (size_t n = 0; n < 16; n++, cell += 64) {
		for (size_t k = 0; factors[n] != 0 && k < 32; k++) {
			float product = ork_from_half(cell + 2 * k) * factors[n];

			sums[k] += product;
			sums[32 + k] += product * product;
		}
	}
}

static void widen(float *restrict out, const uint8_t *restrict halves, size_t count)
{
	for (size_t i = 0; i < count; i++)
		out[i] = ork_from_half(halves + 2 * i);
}

static uint32_t largest(const float *in, size_t count)
{
	uint32_t most = 0;

	for (size_t i = 0; i < count; i++)
		most = MAX(most, ork_float_bits(in[i]) & INT32_MAX);
	return most;
}

void ork_hadamard(float *values, size_t count)
{
	for (size_t distance = 1; distance < count; distance *= 2) {
		for (float *v = values; v < values + count; v += 2 * distance) {
			for (size_t i = 0; i < distance; i++) {
				float sum = v[i] + v[i + distance];

				v[i + distance] = v[i] - v[i + distance];
				v[i] = sum;
			}
		}
	}
}

static uint32_t rotate(float *out, const float *in, const float *gains, size_t count)
{
	for (size_t i = 0; i < count; i++)
		out[i] = in[i] * gains[i];
	ork_hadamard(out, count);
	return largest(out, count);
}

static void quantise(int8_t *restrict out, const float *restrict in, float factor, size_t count)
{
	/* Adding this leaves the nearest integer in the low bits. */
	const float shifter = 0x1.8p23F;

	for (size_t i = 0; i < count; i++) {
		float value = in[i] * factor;

		out[i] = (int8_t)ork_float_bits(MAX(MIN(value, 127.0F), -128.0F) + shifter);
	}
}

static void narrow(uint16_t *restrict out, const float *restrict in, float factor, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		float value = in[i] * factor;
		uint32_t bits = ork_float_bits(value) & INT32_MAX;

		if (fabsf(value) < 0x1p-14F)
			bits = ork_float_bits(fabsf(value) + 0.5F) - ork_float_bits(0.5F);
		else
			bits = (bits - 0x38000000 + 0xfff + (bits >> 13 & 1)) >> 13;
		out[i] = (uint16_t)(bits | (signbit(value) ? 0x8000 : 0));
	}
}

static void copy_atoms(uint8_t *restrict atoms, size_t stride, const uint8_t *restrict from,
		       size_t bytes)
{
	for (size_t at = 0; at < bytes; at += 16, atoms += stride)
		memcpy(atoms, from + at, 16);
}

static int32_t sum_i8(const int8_t *values, size_t count)
{
	int32_t sum = 0;

	for (; count; count -= 32, values += 32)
		for (size_t i = 0; i < 32; i++)
			sum += values[i];
	return sum;
}

static uint64_t dot_i8(const int8_t *values, const int8_t *digits, size_t count)
{
	uint64_t sum = 0;

	for (; count; count -= 16, values += 16) {
		for (size_t place = 0; place < ORK_DIGITS; place++, digits += 16) {
			int part = 0;

			for (size_t i = 0; i < 16; i++)
				part += values[i] * digits[i];
			sum += (uint64_t)part << 8 * place;
		}
	}
	return sum;
}

static void dot_f16(double *sums, const uint8_t *halves, const float *pairs, size_t count)
{
	for (; count; count -= 16, halves += 32, pairs += 32) {
		float sum = 0, size = 0;

		for (size_t i = 0; i < 16; i++) {
			float value = ork_from_half(halves + 2 * i);

			sum += value * pairs[i];
			size += fabsf(value) * pairs[16 + i];
		}
		sums[0] += sum;
		sums[1] += size;
	}
}

static float finish(const struct ork_unpack *u, size_t row, size_t n, float sum)
{
	const struct ork_epilogue *e = &u->epilogue;
	float base = u->add ? ((float *)u->c[row])[n] : e->bias ? e->bias[n] : 0;
	float whole = e->a_offsets ? sum + e->a_offsets[row] : sum;
	/* This product is exact and cannot leave the range, so only the cast below rounds it. */
	double product = (double)(whole * e->a_scales[row]) * (e->b_scales ? e->b_scales[n] : 1);

	return base + (float)(e->a_exponents ? ldexp(product, e->a_exponents[row]) : product);
}

static inline void unpack_integer(const struct ork_unpack *u, size_t row, size_t n,
				  const uint8_t *at)
{
	uint32_t sum = 0;

	for (size_t s = 0; s < u->slices; s++, at += u->slice_stride) {
		if (u->kind == ORK_SUMS_I32)
			sum += *(const uint32_t *)at;
		else if (u->kind == ORK_SUMS_I16)
			sum += (uint32_t)(*(const int16_t *)at);
		else
			sum += (uint32_t)(16 * *(const int16_t *)at +
					  *(const int16_t *)(at + u->low_at));
	}
	for (size_t s = 0; s < u->column_sum_rows; s++)
		sum += (uint32_t)(8 * u->column_sums[s * u->column_sum_stride + n]);
	if (u->factors)
		u->found[row].integer +=
			(uint64_t)((int64_t)(int32_t)sum * ((const int32_t *)u->factors)[n]);
	if (u->epilogue.a_scales)
		((float *)u->c[row])[n] = finish(u, row, n, (float)(int32_t)sum);
	else if (u->c)
		((uint32_t *)u->c[row])[n] = sum + (u->add ? ((uint32_t *)u->c[row])[n] : 0);
}

static inline void unpack_float(const struct ork_unpack *u, size_t row, size_t n, const uint8_t *at)
{
	const float *factors = u->factors;
	float sum = *(const float *)at;

	for (size_t s = 1; s < u->slices; s++)
		sum += *(const float *)(at + s * u->slice_stride);
	if (factors && factors[n] != 0)
		u->found[row].real += (double)sum * factors[n];
	if (u->epilogue.a_scales)
		((float *)u->c[row])[n] = finish(u, row, n, sum);
	else if (u->c)
		((float *)u->c[row])[n] = u->add ? ((float *)u->c[row])[n] + sum : sum;
}

static void unpack(const struct ork_unpack *shared)
{
	/* A copy, which the stores to C cannot alias. */
	const struct ork_unpack u = *shared;

	for (size_t row = 0; row < u.rows; row++) {
		for (size_t i = 0; i < u.columns; i++) {
			const uint8_t *at = ork_unpack_at(&u, i) + row * u.row_stride;

			if (u.kind == ORK_SUMS_F32)
				unpack_float(&u, row, u.first + i, at);
			else
				unpack_integer(&u, row, u.first + i, at);
		}
	}
}

const struct ork_kernels ork_portable_kernels = ORK_KERNEL_TABLE;
