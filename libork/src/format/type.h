/* SPDX-License-Identifier: MIT */
/* A type is a row of a table. Code that has the row does not ask which it is. */
#ifndef ORK_FORMAT_TYPE_H
#define ORK_FORMAT_TYPE_H

#include "format/checksum.h"
#include "format/quantise.h"

/* A way to multiply by a type of B: how A is packed, and what the NPU gives back. */
struct ork_a_type {
	uint32_t split; /* rows that the NPU sees for each row of A: 2 in w4a8 */
	uint32_t largest_product; /* 0 where sums cannot overflow */
	enum ork_sums sums;
	/* Stores values as atoms. False if one is out of range. */
	bool (*pack)(uint8_t *atoms, size_t atom_stride, size_t row_stride, const void *values,
		     size_t count);
};

/* An enum ork_type. */
struct ork_b_type {
	uint32_t precision; /* enum ork_precision */
	uint32_t form;
	uint32_t fast_form; /* the first choice from @fast_rows on */
	uint32_t fast_rows;
	uint32_t chain_programs;
	uint32_t value_bytes; /* in the caller's memory */
	uint32_t slice; /* the longest that suits any weights */
	uint32_t slice_unit;
	uint32_t whole_k; /* a layer's K that is a little longer is still one slice, up to this */
	bool integer; /* it takes groups and scales, and a layer of it is rotated */
	bool narrow_sums; /* in int16, so the CPU widens them and the weights bound a slice */
	bool batched; /* it has ORK_FORM_I4_BATCH to fall back on */
	bool one_buffer; /* a chain's weights must share a buffer, and a retry must use one core */

	struct ork_a_type same; /* A's values are like B's, which its pack() packs too */
	struct ork_a_type wide; /* they have 8 bits at least, as in a layer */
	ork_rounder *round_a, *round_b;
	float (*as_float)(const uint8_t *value);
	const struct ork_checker *checker;
};

#define ORK_TYPES (ORK_I4 + 1)

extern const struct ork_b_type ork_b_types[ORK_TYPES];

#endif /* ORK_FORMAT_TYPE_H */
