// SPDX-License-Identifier: MIT
#include "format/quantise.h"

#include <math.h>

#include <ork/linear.h>

/* A row is scaled as if its largest value were at least this, which has a reciprocal to spare. */
#define SMALLEST_RANGE 1e-36F
/* A row's largest fp16 value gets this exponent: far from overflow, and from subnormals. */
#define F16_EXPONENT 12
/* The step of 16 levels with the least error for normal values, over their deviation. */
#define I4_STEP 0.36

static float load_value(const void *data, uint32_t format, ptrdiff_t i)
{
	if (format == ORK_FLOAT32)
		return ((const float *)data)[i];
	if (format == ORK_FLOAT16)
		return ork_from_half((const uint8_t *)data + 2 * i);
	return ork_bits_float((uint32_t)((const uint16_t *)data)[i] << 16);
}

const float *ork_load_row(float *scratch, const void *data, uint32_t format, ptrdiff_t stride,
			  size_t k, size_t k_padded)
{
	if (stride == 1 && format == ORK_FLOAT32 && k == k_padded)
		return data;
	if (stride == 1 && format == ORK_FLOAT32)
		memcpy(scratch, data, k * sizeof(*scratch));
	else if (stride == 1 && format == ORK_FLOAT16)
		ork_kernels()->widen(scratch, data, k);
	else
		for (size_t i = 0; i < k; i++)
			scratch[i] = load_value(data, format, (ptrdiff_t)i * stride);
	memset(scratch + k, 0, (k_padded - k) * sizeof(*scratch));
	return scratch;
}

/* The longest block that fits. */
static size_t rotation_size(size_t left)
{
	size_t size = ORK_MAX_ROTATION;

	while (size > left)
		size /= 2;
	return size;
}

/* Returns the bits of the largest size. */
static uint32_t rotate(float *out, const float *row, size_t k)
{
	uint32_t most = 0;

	for (size_t at = 0, size; at < k; at += size) {
		uint32_t bits;

		size = rotation_size(k - at);
		bits = ork_kernels()->rotate(out + at, row + at, size);
		most = MAX(most, bits);
	}
	return most;
}

void ork_unrotate(float *row, size_t k)
{
	for (size_t size; k; k -= size, row += size) {
		size = rotation_size(k);
		for (size_t i = 0; i < size; i++)
			row[i] /= (float)size;
		ork_hadamard(row, size);
		for (size_t i = 0; i < size; i++)
			row[i] /= ork_rotation_signs(size)[i] * ORK_ROTATION_LOSS;
	}
}

static float range_of(uint32_t bits)
{
	return MAX(ork_bits_float(bits), SMALLEST_RANGE);
}

float ork_quantise_i8(void *values, const float *row, float *scratch, size_t k)
{
	uint32_t most = rotate(scratch, row, k);

	if (most >= ORK_NOT_FINITE) {
		memset(values, 0, k);
		return NAN;
	}
	ork_kernels()->quantise(values, scratch, 127 / range_of(most), k);
	return range_of(most) * (ORK_ROTATION_LOSS / 127);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): every quantiser has these parameters. */
float ork_quantise_f16(void *values, const float *row, float *scratch, size_t k)
{
	uint32_t most = ork_kernels()->largest(row, k);
	/* That of the scale, with its bias: a power of two changes no digit. */
	uint32_t exponent = MAX(most >> 23, F16_EXPONENT + 1) - F16_EXPONENT;

	(void)scratch;
	if (most >= ORK_NOT_FINITE) {
		memset(values, 0, 2 * k);
		return NAN;
	}
	ork_kernels()->narrow(values, row, ork_bits_float((254 - exponent) << 23), k);
	return ork_bits_float(exponent << 23);
}

/* Loud blocks count for more, so that one of them is not clipped for the sake of quiet ones. */
static double deviation(const float *values, size_t count)
{
	double weighted = 0, total = 0;

	for (size_t at = 0; at < count; at += ORK_MAX_ROTATION) {
		size_t size = MIN(ORK_MAX_ROTATION, count - at);
		double lanes[4] = { 0 }, squares;

		for (size_t i = 0; i < size; i += 4)
			for (size_t lane = 0; lane < 4; lane++)
				lanes[lane] +=
					(double)values[at + i + lane] * values[at + i + lane];
		squares = lanes[0] + lanes[1] + lanes[2] + lanes[3];
		weighted += squares * squares / (double)size;
		total += squares;
	}
	return total > 0 ? sqrt(weighted / total) : 0;
}

bool ork_quantise_i4(int8_t *values, float *scales, const float *row, float *scratch, size_t k,
		     size_t group)
{
	if (rotate(scratch, row, k) >= ORK_NOT_FINITE)
		return false;
	for (size_t at = 0; at < k; at += group, scales++) {
		size_t count = MIN(group, k - at);
		float clipped = (float)(I4_STEP * deviation(scratch + at, count));
		float whole = ork_bits_float(ork_kernels()->largest(scratch + at, count)) / 7;
		float step = MAX(MIN(clipped, whole), SMALLEST_RANGE);

		ork_kernels()->quantise(values + at, scratch + at, 1 / step, count);
		*scales = step * ORK_ROTATION_LOSS;
	}
	for (size_t at = 0; at < k; at += ORK_K_ALIGN)
		for (int8_t *v = values + at; v < values + at + ORK_K_ALIGN; v++)
			*v = (int8_t)MAX(MIN(*v, 7), -8);
	return true;
}
