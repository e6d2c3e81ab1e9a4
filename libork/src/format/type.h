/* SPDX-License-Identifier: MIT */
/* A type is a row of one of two tables. Code that has the row does not ask which it is. */
#ifndef ORK_FORMAT_TYPE_H
#define ORK_FORMAT_TYPE_H

#include "base/util.h"
#include "format/checksum.h"
#include "format/quantise.h"
#include "kernels/kernels.h"
#include "ork_npu_form.h"

/* A kind of weight: an enum ork_type. */
struct ork_b_type {
	uint32_t form; /* one that every module runs */
	uint32_t fast_form; /* the first choice from @fast_rows on */
	uint32_t fast_rows;
	uint32_t value_bytes; /* in the caller's memory */
	uint32_t slice; /* the longest that suits any weights */
	uint32_t slice_unit;
	uint32_t chain_programs;
	bool one_buffer; /* a chain's weights must share a buffer, and a retry must use one core */
	uint32_t checksum_bytes; /* for each row of a panel */
	void (*project)(void *checksums, const uint8_t *cells, size_t stride, const void *factors,
			size_t count);
};

/* NULL if there is no such type. */
const struct ork_b_type *ork_b_type(uint32_t type);

/* A kind of matmul: the types of A, B and C. */
struct ork_gemm_type {
	uint32_t b_type;
	uint32_t split; /* rows that the NPU sees for each row of A: 2 in w4a8 */
	uint32_t largest_product; /* 0 where sums cannot overflow */
	ork_quantiser *quantise; /* NULL if A comes quantised */
	/* Stores values as atoms. False if one is out of range. */
	bool (*pack)(uint8_t *atoms, size_t atom_stride, size_t row_stride, const void *values,
		     size_t count);
	/* Adds @count values from the @k-th on, each times its checksum. */
	void (*expect)(union ork_expected *sum, const void *values, const void *checksums, size_t k,
		       size_t count);
	void (*unpack)(const struct ork_unpack *u);
	void (*add)(union ork_checksum *totals, const union ork_checksum *found, size_t rows);
	bool (*agrees)(const union ork_expected *expected, union ork_checksum found);
	bool exact; /* or else rounding alone can make a right result disagree */
};

/* For a weight of @type, and A in floats or else as ork_op's @flags say. */
const struct ork_gemm_type *ork_gemm_type(uint32_t type, bool floats, uint32_t flags);

#endif /* ORK_FORMAT_TYPE_H */
