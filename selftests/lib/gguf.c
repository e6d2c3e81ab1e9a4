// SPDX-License-Identifier: MIT
#include "gguf.h"

#include <string.h>

#include "reference.h"

static const struct block {
	size_t weights, bytes, multipliers_at, multipliers;
} blocks[] = {
	[ORK_GGUF_Q4_0] = { 32, 18, 0, 1 },
	[ORK_GGUF_Q4_K] = { 256, 144, 0, 2 },
	[ORK_GGUF_Q6_K] = { 256, 210, 208, 1 },
};

size_t gguf_size(uint32_t format, size_t count)
{
	return count / blocks[format].weights * blocks[format].bytes;
}

static void set_multipliers(struct rng *rng, uint32_t format, uint8_t *data, size_t count,
			    uint16_t bits)
{
	const struct block *block = &blocks[format];

	for (size_t at = 0; at < gguf_size(format, count); at += block->bytes) {
		for (size_t i = 0; i < block->multipliers; i++) {
			uint16_t half = bits | (rng ? rng_next(rng) & 0x83ff : 0);

			memcpy(data + at + block->multipliers_at + 2 * i, &half, 2);
		}
	}
}

void gguf_fill(struct rng *rng, uint32_t format, uint8_t *data, size_t count, uint32_t exponent)
{
	rng_fill_i8(rng, (int8_t *)data, gguf_size(format, count));
	set_multipliers(rng, format, data, count, (uint16_t)(exponent << 10));
}

void gguf_set_multipliers(uint32_t format, uint8_t *data, size_t count, uint16_t bits)
{
	set_multipliers(NULL, format, data, count, bits);
}

static float half_at(const uint8_t *bytes)
{
	return ref_f16_to_float((uint16_t)(bytes[0] | bytes[1] << 8));
}

static int nibble(uint8_t byte, size_t high)
{
	return high ? byte / 16 : byte % 16;
}

/* The eight scales' (@which is 0) or minima's (1). The last four have their top bits apart. */
static int six_bits(const uint8_t *bytes, size_t which, size_t i)
{
	if (i < 4)
		return bytes[4 * which + i] % 64;
	return bytes[4 * which + i - 4] / 64 * 16 + nibble(bytes[4 + i], which);
}

float gguf_weight(uint32_t format, const uint8_t *data, size_t k)
{
	const uint8_t *b = data + gguf_size(format, k);
	int code;

	k %= blocks[format].weights;
	if (format == ORK_GGUF_Q4_0)
		return half_at(b) * (float)(nibble(b[2 + k % 16], k / 16) - 8);
	if (format == ORK_GGUF_Q4_K) {
		code = nibble(b[16 + k / 64 * 32 + k % 32], k % 64 / 32);
		return half_at(b) * (float)(six_bits(b + 4, 0, k / 32) * code) -
		       half_at(b + 2) * (float)six_bits(b + 4, 1, k / 32);
	}
	code = nibble(b[k / 128 * 64 + k % 64], k % 128 / 64) +
	       16 * (b[128 + k / 128 * 32 + k % 32] >> k % 128 / 32 * 2 & 3);
	return half_at(b + 208) * (float)((int8_t)b[192 + k / 16] * (code - 32));
}
