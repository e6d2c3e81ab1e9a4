// SPDX-License-Identifier: MIT
#include "kernels/rows.h"

static float total(const float *in, float mean, bool squared, size_t count)
{
	float lanes[ORK_LANES] = { 0 };

	for (size_t i = 0; i < count; i++)
		lanes[i % ORK_LANES] += squared ? (in[i] - mean) * (in[i] - mean) : in[i];
	for (size_t half = ORK_LANES / 2; half; half /= 2)
		for (size_t i = 0; i < half; i++)
			lanes[i] += lanes[half + i];
	return lanes[0];
}

static void normalise(float *out, const float *in, const struct ork_norm *norm, size_t count)
{
	float mean = norm->kind == ORK_NORM_LAYER ? total(in, 0, false, count) / (float)count : 0;
	float scale = ork_norm_scale(norm, total(in, mean, true, count), count);

	for (size_t i = 0; i < count; i++) {
		float value = (in[i] - mean) * scale * (norm->weight ? norm->weight[i] : 1);

		out[i] = norm->bias ? value + norm->bias[i] : value;
	}
}

static inline float float_at(const void *row, uint32_t format, size_t i)
{
	return format == ORK_FLOAT32 ? ((const float *)row)[i]
				     : ork_bits_float((uint32_t)((const uint16_t *)row)[i] << 16);
}

static void multiply(float *out, const void *a, const void *b, uint32_t format, size_t count)
{
	for (size_t i = 0; i < count; i++)
		out[i] = float_at(a, format, i) * (b ? float_at(b, format, i) : 1);
}

static void activate(float *values, uint32_t activation, size_t count)
{
	static const float series[] = { ORK_POWER_SERIES };

	for (size_t i = 0; i < count; i++) {
		float x = values[i], power = series[0], whole;
		float t = activation == ORK_ACTIVATION_SILU
				  ? x * ORK_SILU_SLOPE
				  : x * (x * x * ORK_GELU_CUBIC + ORK_GELU_SLOPE);

		t = MIN(MAX(t, ORK_LEAST_POWER), ORK_MOST_POWER);
		whole = t + ORK_POWER_SHIFTER;
		t -= whole - ORK_POWER_SHIFTER;
		for (size_t j = 1; j < ARRAY_SIZE(series); j++)
			power = power * t + series[j];
		values[i] = x / (power * ork_bits_float(ork_float_bits(whole) << 23) + 1);
	}
}

static void turn(float *values, const float *angles, uint32_t pairing, size_t count)
{
	size_t step = pairing == ORK_PAIR_HALVES ? 1 : 2, apart = step == 1 ? count / 2 : 1;

	for (size_t i = 0; i < count / 2 * step; i += step) {
		float x = values[i], y = values[i + apart];

		values[i] = x * angles[i] - y * angles[i + apart];
		values[i + apart] = x * angles[i + apart] + y * angles[i];
	}
}

static void add(float *values, const float *more, size_t count)
{
	for (size_t i = 0; i < count; i++)
		values[i] += more[i];
}

static uint16_t to_half(float value)
{
	uint16_t half = isnan(value) ? 0x7e00 : signbit(value) ? 0xfc00 : 0x7c00;

	/* From there on it rounds to an infinity. */
	if (fabsf(value) < 65520)
		ork_portable_kernels.narrow(&half, &value, 1, 1);
	return half;
}

/* Half a last digit is added as a float, since a carry could make a number of a NaN. */
static uint16_t to_bfloat(float value)
{
	float power = ork_bits_float(ork_float_bits(value) & ORK_SIGN_AND_EXPONENT);

	return (uint16_t)(ork_float_bits(value + power * 0x1p-8F) >> 16);
}

static void shorten(void *values, uint32_t format, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		float value = ((const float *)values)[i];
		uint16_t bits = format == ORK_FLOAT16 ? to_half(value) : to_bfloat(value);

		memcpy((uint16_t *)values + i, &bits, sizeof(bits));
	}
}

static void stream(const struct ork_burst *burst)
{
	for (size_t row = 0; row < burst->rows; row++)
		memcpy(burst->to[row], burst->from + row * burst->stride, burst->bytes);
}

const struct ork_row_kernels ork_portable_rows = ORK_ROW_TABLE;

const struct ork_row_kernels *ork_row_kernels(void)
{
#ifdef __aarch64__
	return &ork_neon_rows;
#else
	return &ork_portable_rows;
#endif
}
