/* SPDX-License-Identifier: MIT */
/* Between a matrix of floats and a packed B. */
#ifndef ORK_FORMAT_QUANTISE_B_H
#define ORK_FORMAT_QUANTISE_B_H

#include <ork/linear.h>

#include "format/packed_b.h"

uint32_t ork_precision_of(uint32_t type);
/* Checks all of @source but its values. */
int ork_floats_layout(const struct ork_linear_source *source, struct ork_layout *layout,
		      struct ork_error *err);
/* Reads int4's values, to lengthen its slices. */
int ork_floats_choose_slice(const struct ork_linear_source *source, struct ork_layout *layout,
			    const struct ork_threads *threads, struct ork_error *err);
/* Writes the values and the scales. */
int ork_quantise_b(const struct ork_packed_b *b, const struct ork_linear_source *source,
		   const struct ork_threads *threads, struct ork_error *err);
/* @columns as [count][K]. */
int ork_dequantise_b(const struct ork_packed_b *b, struct ork_range columns, float *rows,
		     struct ork_error *err);

#endif /* ORK_FORMAT_QUANTISE_B_H */
