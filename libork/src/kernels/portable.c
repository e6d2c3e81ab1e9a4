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

static void transpose_8(uint8_t *restrict tile, const uint8_t *restrict rows, ptrdiff_t stride)
{
	for (ptrdiff_t k = 0; k < 32; k++)
		for (ptrdiff_t n = 0; n < 32; n++)
			tile[n * 32 + k] = rows[k * stride + n];
}

static void transpose_16(uint16_t *restrict tile, const uint16_t *restrict rows, ptrdiff_t stride)
{
	for (ptrdiff_t k = 0; k < 32; k++)
		for (ptrdiff_t n = 0; n < 16; n++)
			tile[n * 32 + k] = rows[k * stride + n];
}

static void weigh_i4(int32_t *positive, int32_t *negative, const uint8_t *tile)
{
	for (size_t n = 0; n < 64; n++, tile += 16) {
		int sum = 0, above = 0;

		for (size_t i = 0; i < 16; i++) {
			int even = ork_low_nibble(tile[i]), odd = ork_high_nibble(tile[i]);

			sum += even + odd;
			above += (even > 0 ? even : 0) + (odd > 0 ? odd : 0);
		}
		positive[n] += above;
		negative[n] += above - sum;
	}
}

static const int16_t *atom_of(const struct ork_terms *terms, size_t n)
{
	return (const int16_t *)terms->first + n / 64 * terms->group_stride +
	       n / 8 % 8 * terms->atom_stride;
}

static void sum_i16(void *sums, const struct ork_terms *terms, size_t count, bool add)
{
	for (size_t n = 0; n < count; n += 8) {
		const int16_t *atom = atom_of(terms, n);
		uint32_t *out = (uint32_t *)sums + n;
		uint32_t total[8] = { 0 };

		for (size_t s = 0; s < terms->slices; s++)
			for (size_t i = 0; i < 8; i++)
				total[i] += (uint32_t)atom[s * terms->slice_stride + i];
		for (size_t i = 0; i < 8 && n + i < count; i++)
			out[i] = total[i] + (add ? out[i] : 0);
	}
}

static void sum_i32(void *sums, const struct ork_terms *terms, size_t count, bool add)
{
	const uint32_t *in = terms->first;
	uint32_t *out = sums;

	if (!add)
		memcpy(out, in, count * sizeof(*out));
	for (size_t s = !add; s < terms->slices; s++)
		for (size_t n = 0; n < count; n++)
			out[n] += in[s * terms->slice_stride + n];
}

static void sum_f32(void *sums, const struct ork_terms *terms, size_t count, bool add)
{
	const float *in = terms->first;
	float *out = sums;

	if (!add)
		memcpy(out, in, count * sizeof(*out));
	for (size_t s = !add; s < terms->slices; s++)
		for (size_t n = 0; n < count; n++)
			out[n] += in[s * terms->slice_stride + n];
}

static void sum_w4a8(int32_t *sums, const struct ork_terms *high, size_t low_at,
		     const int32_t *column_sums, size_t count, bool add)
{
	for (size_t n = 0; n < count; n += 8) {
		const int16_t *atom = atom_of(high, n);
		uint32_t total[8] = { 0 };

		for (size_t s = 0; s < high->slices; s++)
			for (size_t i = 0; i < 8; i++)
				total[i] += (uint32_t)(16 * atom[s * high->slice_stride + i] +
						       atom[s * high->slice_stride + low_at + i]);
		for (size_t i = 0; i < 8 && n + i < count; i++)
			sums[n + i] = (int32_t)(total[i] + 8 * (uint32_t)column_sums[n + i] +
						(add ? (uint32_t)sums[n + i] : 0));
	}
}

static void scale(float *c, const int32_t *sums, float a_scale, const float *b_scales, size_t count)
{
	for (size_t n = 0; n < count; n++)
		c[n] += ((float)sums[n] * a_scale) * b_scales[n];
}

static void project_i8(uint32_t *restrict sums, const uint8_t *restrict tile,
		       const int16_t *restrict factors)
{
	for (size_t n = 0; n < 32; n++, tile += 32)
		for (size_t k = 0; k < 32; k++)
			sums[k] += (uint32_t)((int8_t)tile[k] * factors[n]);
}

static void project_i4(uint32_t *restrict sums, const uint8_t *restrict tile,
		       const int16_t *restrict factors)
{
	for (size_t n = 0; n < 64; n++, tile += 16) {
		for (size_t i = 0; i < 16; i++) {
			sums[2 * i] += (uint32_t)(ork_low_nibble(tile[i]) * factors[n]);
			sums[2 * i + 1] += (uint32_t)(ork_high_nibble(tile[i]) * factors[n]);
		}
	}
}

static void project_f16(float *pairs, const uint8_t *tile, const int16_t *factors)
{
	for (size_t k = 0; k < 32; k++) {
		float sum = 0, squares = 0;

		for (size_t n = 0; n < 16; n++) {
			float value = ork_from_half(tile + 2 * (n * 32 + k));
			float product = value * (float)factors[n];
			float error = fabsf(value) < ORK_F16_SMALLEST_NORMAL
					      ? product
					      : product * ORK_F16_ERROR;

			sum += product;
			squares += error * error;
		}
		pairs[2 * k] += sum;
		pairs[2 * k + 1] += squares;
	}
}

static uint32_t dot_i8(const int8_t *values, const uint32_t *factors, size_t count)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += (uint32_t)values[i] * factors[i];
	return sum;
}

static uint32_t dot_i32(const int32_t *values, const int16_t *factors, size_t count)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += (uint32_t)values[i] * (uint32_t)factors[i];
	return sum;
}

static void dot_f32(float *lanes, const float *values, const int16_t *factors, size_t count)
{
	for (size_t i = 0; i < count; i++)
		lanes[i % ORK_LANES_F32] += values[i] * (float)factors[i];
}

static void dot_f16(float *lanes, const uint8_t *halves, const float *factors, const float *errors,
		    size_t count)
{
	for (size_t i = 0; i < count; i++) {
		float value = ork_from_half(halves + 2 * i), size = fabsf(value);
		float lost = size < ORK_F16_SMALLEST_NORMAL ? fabsf(factors[i]) : 0;

		lanes[i % ORK_LANES_F32] += value * factors[i];
		lanes[ORK_LANES_F32 + i % ORK_LANES_F32] += size * (errors[i] + lost);
	}
}

const struct ork_loops ork_portable_loops = {
	.pack_i4 = pack_i4,
	.split_w4a8 = split_w4a8,
	.transpose_8 = transpose_8,
	.transpose_16 = transpose_16,
	.weigh_i4 = weigh_i4,
	.sum_i16 = sum_i16,
	.sum_i32 = sum_i32,
	.sum_f32 = sum_f32,
	.sum_w4a8 = sum_w4a8,
	.scale = scale,
	.project_i8 = project_i8,
	.project_i4 = project_i4,
	.project_f16 = project_f16,
	.dot_i8 = dot_i8,
	.dot_i32 = dot_i32,
	.dot_f32 = dot_f32,
	.dot_f16 = dot_f16,
};
