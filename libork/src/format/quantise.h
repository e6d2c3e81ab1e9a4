/* SPDX-License-Identifier: MIT */
/*
 * From a row of floats to the NPU's values and a scale. Rows of A and columns of B take the same
 * path. Integers are rotated first, which spreads each outlier over a block of its neighbours.
 */
#ifndef ORK_FORMAT_QUANTISE_H
#define ORK_FORMAT_QUANTISE_H

#include "base/util.h"
#include "kernels/kernels.h"
#include "ork_npu_form.h"

/* A row's values as the NPU takes them are @values, and as the caller meant them times this. */
typedef float ork_quantiser(void *values, const float *row, float *scratch, size_t k);

/*
 * @k values of an enum ork_float, @stride elements apart, as floats with zeros up to @k_padded.
 * They are in @scratch unless they could stay where they were.
 */
const float *ork_load_row(float *scratch, const void *data, uint32_t format, ptrdiff_t stride,
			  size_t k, size_t k_padded);

/* With an infinity or a NaN in @row, these give zeros and a scale of NaN. @scratch may be @row. */
ork_quantiser ork_quantise_i8, ork_quantise_f16;
/* A scale for each @group values. False with an infinity or a NaN. */
bool ork_quantise_i4(int8_t *values, float *scales, const float *row, float *scratch, size_t k,
		     size_t group);

/* Undoes the rotation of values that have been multiplied by their scale. */
void ork_unrotate(float *row, size_t k);

#endif /* ORK_FORMAT_QUANTISE_H */
