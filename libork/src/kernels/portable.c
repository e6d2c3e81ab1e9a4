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

static void transpose_8(uint8_t *restrict cell, const uint8_t *restrict rows, ptrdiff_t stride)
{
	for (ptrdiff_t k = 0; k < 32; k++)
		for (ptrdiff_t n = 0; n < 32; n++)
			cell[n * 32 + k] = rows[k * stride + n];
}

static void transpose_16(uint16_t *restrict cell, const uint16_t *restrict rows, ptrdiff_t stride)
{
	for (ptrdiff_t k = 0; k < 32; k++)
		for (ptrdiff_t n = 0; n < 16; n++)
			cell[n * 32 + k] = rows[k * stride + n];
}

static void weigh_i4(int32_t *positive, int32_t *negative, const uint8_t *cell)
{
	for (size_t n = 0; n < 64; n++, cell += 16) {
		int sum = 0, above = 0;

		for (size_t i = 0; i < 16; i++) {
			int even = ork_low_nibble(cell[i]), odd = ork_high_nibble(cell[i]);

			sum += even + odd;
			above += (even > 0 ? even : 0) + (odd > 0 ? odd : 0);
		}
		positive[n] += above;
		negative[n] += above - sum;
	}
}

static void project_i8(uint32_t *restrict sums, const uint8_t *restrict cell,
		       const int32_t *restrict factors)
{
	for (size_t n = 0; n < 32; n++, cell += 32)
		for (size_t k = 0; k < 32; k++)
			sums[k] += (uint32_t)((int8_t)cell[k] * factors[n]);
}

static void project_i4(uint32_t *restrict sums, const uint8_t *restrict cell,
		       const int32_t *restrict factors)
{
	for (size_t n = 0; n < 64; n++, cell += 16) {
		for (size_t i = 0; i < 16; i++) {
			sums[2 * i] += (uint32_t)(ork_low_nibble(cell[i]) * factors[n]);
			sums[2 * i + 1] += (uint32_t)(ork_high_nibble(cell[i]) * factors[n]);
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

static uint32_t rotate(float *out, const float *in, size_t count)
{
	const float *signs = ork_rotation_signs(count);

	for (size_t i = 0; i < count; i++)
		out[i] = in[i] * signs[i];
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

static uint32_t dot_i8(const int8_t *values, const int8_t *digits, size_t count)
{
	uint32_t sum = 0;

	for (; count; count -= 16, values += 16) {
		for (size_t place = 0; place < 4; place++, digits += 16) {
			int part = 0;

			for (size_t i = 0; i < 16; i++)
				part += values[i] * digits[i];
			sum += (uint32_t)part << 8 * place;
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

static float scaled(const struct ork_unpack *u, size_t row, size_t n, float sum)
{
	float base = u->add ? ((float *)u->c[row])[n] : u->bias ? u->bias[n] : 0;

	return base + (sum * u->a_scales[row]) * (u->b_scales ? u->b_scales[n] : 1);
}

static inline uint32_t read_integer(const struct ork_unpack *u, const uint8_t *at, size_t bytes,
				    bool split)
{
	if (bytes == 4)
		return *(const uint32_t *)at;
	if (!split)
		return (uint32_t)(*(const int16_t *)at);
	return (uint32_t)(16 * *(const int16_t *)at + *(const int16_t *)(at + u->low_at));
}

__attribute__((always_inline)) static inline void unpack_integers(const struct ork_unpack *u,
								  size_t bytes, bool split)
{
	const int32_t *factors = u->factors;

	for (size_t row = 0; row < u->rows; row++) {
		uint32_t found = 0;

		for (size_t i = 0, n = u->first; i < u->columns; i++, n++) {
			const uint8_t *at = ork_unpack_at(u, i, bytes) + row * u->row_stride;
			uint32_t sum = 0;

			for (size_t s = 0; s < u->slices; s++)
				sum += read_integer(u, at + s * u->slice_stride, bytes, split);
			found += factors ? sum * (uint32_t)factors[n] : 0;
			if (split && u->column_sums)
				sum += 8 * (uint32_t)u->column_sums[n];
			if (u->a_scales)
				((float *)u->c[row])[n] = scaled(u, row, n, (float)(int32_t)sum);
			else if (u->c)
				((uint32_t *)u->c[row])[n] =
					sum + (u->add ? ((uint32_t *)u->c[row])[n] : 0);
		}
		if (factors)
			u->found[row].integer += found;
	}
}

static void unpack_i32(const struct ork_unpack *u)
{
	unpack_integers(u, 4, false);
}

static void unpack_i16(const struct ork_unpack *u)
{
	unpack_integers(u, 2, false);
}

static void unpack_w4a8(const struct ork_unpack *u)
{
	unpack_integers(u, 2, true);
}

static void unpack_f32(const struct ork_unpack *u)
{
	const float *factors = u->factors;

	for (size_t row = 0; row < u->rows; row++) {
		double found = 0;

		for (size_t i = 0, n = u->first; i < u->columns; i++, n++) {
			const uint8_t *at = ork_unpack_at(u, i, 4) + row * u->row_stride;
			float sum = *(const float *)at;

			for (size_t s = 1; s < u->slices; s++)
				sum += *(const float *)(at + s * u->slice_stride);
			if (factors && factors[n] != 0)
				found += (double)sum * factors[n];
			if (u->a_scales)
				((float *)u->c[row])[n] = scaled(u, row, n, sum);
			else if (u->c)
				((float *)u->c[row])[n] =
					u->add ? ((float *)u->c[row])[n] + sum : sum;
		}
		if (factors)
			u->found[row].real += found;
	}
}

const struct ork_kernels ork_portable_kernels = ORK_KERNEL_TABLE;
