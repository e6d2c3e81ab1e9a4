// SPDX-License-Identifier: GPL-2.0-only
/*
 * libFuzzer's target for the checker. Random words would never get past the first comparison,
 * so an input is a shape, legal or not, and then changes to the words of that shape's program.
 */
#include <stddef.h>
#include <string.h>

#include "oracle.h"

/* The largest programs take a second, so only one input in 256 runs them. */
#define QUICK_MACS (1 << 21)

struct __attribute__((packed)) shape {
	uint8_t form;
	uint16_t rows, k, n;
	uint32_t offset[DRM_ORK_OPERANDS];
};

struct __attribute__((packed)) change {
	uint8_t word;
	uint64_t flips;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	__u64 words[ORK_PROGRAM_WORDS];
	struct ork_program program;
	struct shape shape = { 0 };
	struct change change;
	uint32_t hash = 0;

	memcpy(&shape, data, size < sizeof(shape) ? size : sizeof(shape));
	program = (struct ork_program){
		.form = shape.form % ORK_FORM_COUNT,
		.rows = shape.rows,
		.k = shape.k ? shape.k : 1U << 16,
		.n = shape.n,
		.offset = { shape.offset[0], shape.offset[1], shape.offset[2] },
	};
	ork_form_emit(&program, words);
	for (size_t at = sizeof(shape); at + sizeof(change) <= size; at += sizeof(change)) {
		memcpy(&change, data + at, sizeof(change));
		words[change.word % ORK_PROGRAM_WORDS] ^= change.flips;
	}
	for (size_t i = 0; i < size; i++)
		hash = (hash + data[i] + 1) * 0x9e3779b1;
	oracle_accepts(words, hash >> 24 ? QUICK_MACS : UINT64_MAX);
	return 0;
}
