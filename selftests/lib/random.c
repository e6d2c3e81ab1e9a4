// SPDX-License-Identifier: MIT
#include "random.h"

#define F16_SIGN_AND_FRACTION 0x83ff
#define F16_MAX_EXPONENT 30

/* SplitMix64 */
uint64_t rng_next(struct rng *rng)
{
	uint64_t z = rng->state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

uint32_t rng_range(struct rng *rng, uint32_t low, uint32_t high)
{
	return low + (uint32_t)(rng_next(rng) % ((uint64_t)high - low + 1));
}

void rng_fill_i8(struct rng *rng, int8_t *values, size_t count)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < count; i++, bits >>= 8) {
		if (i % 8 == 0)
			bits = rng_next(rng);
		values[i] = (int8_t)bits;
	}
}

void rng_fill_i4(struct rng *rng, int8_t *values, size_t count)
{
	rng_fill_i8(rng, values, count);
	for (size_t i = 0; i < count; i++)
		values[i] = (int8_t)((values[i] & 15) - 8);
}

void rng_fill_f16(struct rng *rng, uint16_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t bits = rng_next(rng);
		/* Each exponent covers half as much of the range as the one above. */
		int exponent =
			F16_MAX_EXPONENT - __builtin_ctzll(bits >> 16 | 1 << F16_MAX_EXPONENT);

		values[i] = (uint16_t)((bits & F16_SIGN_AND_FRACTION) | exponent << 10);
	}
}

void rng_fill_f16_bits(struct rng *rng, uint16_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t exponent = rng_range(rng, 0, F16_MAX_EXPONENT);

		values[i] = (uint16_t)((rng_next(rng) & F16_SIGN_AND_FRACTION) | exponent << 10);
	}
}

/* The sum of twelve uniform numbers needs no libm, whose last bits differ between machines. */
void rng_fill_normal(struct rng *rng, float *values, size_t count, float deviation)
{
	for (size_t i = 0; i < count; i++) {
		int32_t sum = 0;

		for (int word = 0; word < 3; word++) {
			uint64_t bits = rng_next(rng);

			for (int shift = 0; shift < 64; shift += 16)
				sum += (uint16_t)(bits >> shift);
		}
		values[i] = (float)(sum - 6 * UINT16_MAX) * 0x1p-16F * deviation;
	}
}
