// SPDX-License-Identifier: MIT
#include "format/quantise.h"

#include <math.h>

/* A row's largest value is brought between these, where no sum times its scale leaves the range. */
#define LEAST_TAME 0x1p-64F
#define MOST_TAME 0x1p64F
/* Stands in for a range of 0, and has a reciprocal to spare. */
#define SMALLEST_RANGE 1e-36F
/* A row's largest fp16 value gets this exponent: far from overflow, and from subnormals. */
#define F16_EXPONENT 12
/* The step of 16 levels with the least error for normal values, over their deviation. */
#define I4_STEP 0.335

const float *ork_load_row(const struct ork_quantiser *q, const void *data, float *scratch)
{
	if (q->format == ORK_FLOAT32 && q->k == q->k_padded)
		return data;
	if (q->format == ORK_FLOAT32)
		memcpy(scratch, data, q->k * sizeof(*scratch));
	else if (q->format == ORK_FLOAT16)
		ork_kernels()->widen(scratch, data, q->k);
	else
		for (size_t i = 0; i < q->k; i++)
			scratch[i] = ork_bits_float((uint32_t)((const uint16_t *)data)[i] << 16);
	memset(scratch + q->k, 0, (q->k_padded - q->k) * sizeof(*scratch));
	return scratch;
}

/* The longest rotation that fits. */
static size_t rotation_size(size_t left)
{
	size_t size = ORK_MAX_ROTATION;

	while (size > left)
		size /= 2;
	return size;
}

void ork_make_gains(float *gains, size_t k_padded, const float *input_scales, size_t k, bool divide)
{
	/* Random signs keep a constant row from becoming a single spike. Saved layers need these.
	 */
	static const uint64_t signs[] = { 0x243f6a8885a308d3, 0x13198a2e03707344,
					  0xa4093822299f31d0, 0x082efa98ec4e6c89 };

	for (size_t at = 0, size; at < k_padded; at += size) {
		size = rotation_size(k_padded - at);
		/* That size makes the transform orthonormal. */
		for (size_t i = 0; i < size; i++)
			gains[at + i] = (float)((signs[i / 64] >> i % 64 & 1 ? -1 : 1) /
						sqrt((double)size));
	}
	for (size_t i = 0; input_scales && i < k; i++)
		gains[i] = divide ? gains[i] / input_scales[i] : gains[i] * input_scales[i];
}

void ork_unrotate(float *row, const float *gains, size_t k_padded)
{
	for (size_t at = 0, size; at < k_padded; at += size) {
		size = rotation_size(k_padded - at);
		/* First, so that no sum overflows. */
		for (size_t i = at; i < at + size; i++)
			row[i] /= (float)size;
		ork_hadamard(row + at, size);
		for (size_t i = at; i < at + size; i++)
			row[i] *= gains[i] * (float)size;
	}
}

/* Rotates *@row into @scratch, if it is to be. Returns the bits of its largest size. */
static uint32_t rotate(const struct ork_quantiser *q, const float **row, float *scratch)
{
	uint32_t most = 0;

	if (!q->gains)
		return ork_kernels()->largest(*row, q->k_padded);
	for (size_t at = 0, size; at < q->k_padded; at += size) {
		uint32_t bits;

		size = rotation_size(q->k_padded - at);
		bits = ork_kernels()->rotate(scratch + at, *row + at, q->gains + at, size);
		most = MAX(most, bits);
	}
	*row = scratch;
	return most;
}

/* Scales the row by a power of two, which changes no digit. False, with zeros, unless it is finite.
 */
static bool tame(const struct ork_quantiser *q, const void *data, float *scratch, int *exponent)
{
	const float *row = ork_load_row(q, data, scratch);
	uint32_t most = ork_kernels()->largest(row, q->k_padded);
	bool finite = most < ORK_NOT_FINITE;
	double factor;

	*exponent = most && finite ? ilogbf(ork_bits_float(most)) : 0;
	factor = ldexp(1, -*exponent);
	for (size_t i = 0; i < q->k_padded; i++)
		scratch[i] = finite ? (float)(row[i] * factor) : 0;
	return finite;
}

void ork_quantise(const struct ork_quantiser *q, const void *data, float *scratch, void *values,
		  float *scales, int *exponent)
{
	const float *row = ork_load_row(q, data, scratch);
	uint32_t most = rotate(q, &row, scratch);
	bool finite = true;

	*exponent = 0;
	if (most < ork_float_bits(LEAST_TAME) || most > ork_float_bits(MOST_TAME)) {
		finite = tame(q, data, scratch, exponent);
		row = scratch;
		most = rotate(q, &row, scratch);
	}
	for (size_t at = 0; at < q->k_padded; at += q->group_k, scales++) {
		size_t count = MIN(q->group_k, q->k_padded - at);

		if (count < q->k_padded)
			most = ork_kernels()->largest(row + at, count);
		*scales =
			q->round((int8_t *)values + at, row + at, count, most) * (finite ? 1 : NAN);
	}
}

float ork_round_i8(void *values, const float *floats, size_t count, uint32_t most)
{
	float range = MAX(ork_bits_float(most), SMALLEST_RANGE);

	ork_kernels()->quantise(values, floats, 127 / range, count);
	return range * (1.0F / 127);
}

float ork_round_f16(void *values, const float *floats, size_t count, uint32_t most)
{
	/* That of the scale, with its bias. */
	uint32_t exponent = MAX(most >> 23, F16_EXPONENT + 1) - F16_EXPONENT;

	ork_kernels()->narrow(values, floats, ork_bits_float((254 - exponent) << 23), count);
	return ork_bits_float(exponent << 23);
}

/* Loud stretches count for more, so that one of them is not clipped for the sake of quiet ones. */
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

static void round_down(int8_t *restrict values, const float *restrict floats, float factor,
		       size_t count)
{
	for (; count; count -= ORK_K_ALIGN, values += ORK_K_ALIGN, floats += ORK_K_ALIGN) {
		for (size_t i = 0; i < ORK_K_ALIGN; i++) {
			int level = (int)(floats[i] * factor + 8);

			values[i] = (int8_t)(MAX(MIN(level, 15), 0) - 8);
		}
	}
}

/* To half steps. */
float ork_round_i4(void *values, const float *floats, size_t count, uint32_t most)
{
	float clipped = (float)(I4_STEP * deviation(floats, count));
	float step = MAX(MIN(clipped, ork_bits_float(most) / 7.5F), SMALLEST_RANGE);

	round_down(values, floats, 1 / step, count);
	/* No level is zero. */
	return most ? step : 0;
}
