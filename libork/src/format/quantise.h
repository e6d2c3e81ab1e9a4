/* SPDX-License-Identifier: MIT */
/*
 * From a row of floats to the NPU's values and their scales. Rows of A and columns of B take the
 * same path. A rotation first spreads each outlier over its neighbours.
 */
#ifndef ORK_FORMAT_QUANTISE_H
#define ORK_FORMAT_QUANTISE_H

#include <ork/linear.h>

#include "kernels/kernels.h"
#include "ork_npu_form.h"

/* Beside the enum ork_float: values that the NPU takes as they are, and ones that are packed. */
#define ORK_VALUES (ORK_GGUF_Q6_K + 1)
#define ORK_PACKED (ORK_GGUF_Q6_K + 2)

/* Rounds floats whose largest size has the bits @most. Returns what a value of 1 stands for. */
typedef float ork_rounder(void *values, const float *floats, size_t count, uint32_t most);

ork_rounder ork_round_i8, ork_round_f16, ork_round_i4;

struct ork_quantiser {
	ork_rounder *round;
	uint32_t format; /* enum ork_float */
	size_t k;
	size_t k_padded;
	size_t group_k; /* values that share a scale; less than all only if each takes a byte */
	const float *gains; /* from ork_make_gains(); NULL does not rotate */
};

static inline size_t ork_float_bytes(uint32_t format)
{
	return format == ORK_FLOAT32 ? 4 : 2;
}

/* The row at @data as floats, padded with zeros: in @scratch, unless they can stay there. */
const float *ork_load_row(const struct ork_quantiser *q, const void *data, float *scratch);
/*
 * The row is @values times @scales times 2 to the @exponent, which is 0 except near the ends of
 * the float range. An infinity or a NaN gives zeros, and scales of NaN.
 */
void ork_quantise(const struct ork_quantiser *q, const void *data, float *scratch, void *values,
		  float *scales, int *exponent);

/* What a row is multiplied by as it is rotated. That includes @input_scales, unless it is NULL. */
void ork_make_gains(float *gains, size_t k_padded, const float *input_scales, size_t k,
		    bool divide);
/* Undoes the rotation of values that have been multiplied by their scales. */
void ork_unrotate(float *row, const float *gains, size_t k_padded);

#endif /* ORK_FORMAT_QUANTISE_H */
