/* SPDX-License-Identifier: MIT */
/* Seeded test data. A seed gives the same data on every machine. */
#ifndef SELFTESTS_RANDOM_H
#define SELFTESTS_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* Any value is a good seed: struct rng rng = { 1 }; */
struct rng {
	uint64_t state;
};

uint64_t rng_next(struct rng *rng);
/* From @low to @high, both included. */
uint32_t rng_range(struct rng *rng, uint32_t low, uint32_t high);

/* -128 to 127. */
void rng_fill_i8(struct rng *rng, int8_t *values, size_t count);
/* -8 to 7, one value a byte. */
void rng_fill_i4(struct rng *rng, int8_t *values, size_t count);
/* Uniform from -65504 to 65504, so that every product counts in its sum. */
void rng_fill_f16(struct rng *rng, uint16_t *values, size_t count);
/* Every finite bit pattern alike, subnormals included. A few products outweigh the rest. */
void rng_fill_f16_bits(struct rng *rng, uint16_t *values, size_t count);
/* Close to N(0, @deviation), with tails out to six deviations. */
void rng_fill_normal(struct rng *rng, float *values, size_t count, float deviation);

#endif /* SELFTESTS_RANDOM_H */
