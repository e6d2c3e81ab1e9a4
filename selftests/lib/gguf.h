/* SPDX-License-Identifier: MIT */
/* Seeded weights in GGUF's formats, and the floats that they stand for. */
#ifndef SELFTESTS_GGUF_H
#define SELFTESTS_GGUF_H

#include <ork/linear.h>

#include "random.h"

#define GGUF_FORMATS 3
#define GGUF_FORMAT(i) (ORK_GGUF_Q4_0 + (uint32_t)((i) % GGUF_FORMATS))

/* @count is a multiple of 256 throughout. */
size_t gguf_size(uint32_t format, size_t count);
/* Any codes and any small scales. The fp16 multipliers have either sign, and this @exponent. */
void gguf_fill(struct rng *rng, uint32_t format, uint8_t *data, size_t count, uint32_t exponent);
/* Sets every fp16 multiplier to the same @bits. */
void gguf_set_multipliers(uint32_t format, uint8_t *data, size_t count, uint16_t bits);
float gguf_weight(uint32_t format, const uint8_t *data, size_t k);

#endif /* SELFTESTS_GGUF_H */
