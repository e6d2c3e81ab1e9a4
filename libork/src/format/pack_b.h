/* SPDX-License-Identifier: MIT */
/* Between a source and a packed B. @threads may be NULL throughout. */
#ifndef ORK_FORMAT_PACK_B_H
#define ORK_FORMAT_PACK_B_H

#include "format/packed_b.h"

/* For each column of a cell, the sizes so far of its positive and its negative values. */
struct ork_weighed {
	int32_t positive[ORK_I4_COLUMNS];
	int32_t negative[ORK_I4_COLUMNS];
};

/* Whatever the activations are. */
static inline bool ork_within_int16(const struct ork_weighed *from, const struct ork_weighed *to)
{
	bool within = true;

	for (size_t n = 0; n < ORK_I4_COLUMNS; n++) {
		int32_t positive = to->positive[n] - from->positive[n];
		int32_t negative = to->negative[n] - from->negative[n];

		within &= 7 * positive + 8 * negative <= INT16_MAX &&
			  8 * positive + 7 * negative <= -INT16_MIN;
	}
	return within;
}

/* pack_b.c */

/* From strides in elements, which are both 0 for dense [K][N]. Needs the layout and the format. */
void ork_source_set_data(struct ork_source *source, const void *data, ptrdiff_t k_stride,
			 ptrdiff_t n_stride);
/* Makes some of a part's bytes visible to the NPU. */
typedef int ork_part_syncer(const struct ork_part *part, struct ork_range bytes,
			    struct ork_error *err);
/* Fills @part. Unless @b has no checksums, it also fills what @b keeps beside it, and calls @sync.
 */
int ork_pack_b(const struct ork_packed_b *b, const struct ork_source *source,
	       const struct ork_part *part, ork_part_syncer *sync,
	       const struct ork_threads *threads, struct ork_error *err);
/* Only the values and their scales, of some of its columns. */
int ork_pack_columns(const struct ork_packed_b *b, const struct ork_source *source,
		     const struct ork_part *part, struct ork_range columns, struct ork_error *err);
/* Into dense [K][N]. */
void ork_unpack_b(const struct ork_b_desc *desc, const struct ork_layout *layout,
		  const struct ork_part *part, void *dense);
/* For an ORK_PACKED source: whether its padding is zero, and no slice can overflow. */
bool ork_packed_soundly(struct ork_source *source);

/* quantise_b.c, for sources of floats */

/* Takes column @n, with room for twice its padded K in @scratch. False unless it is finite. */
typedef bool ork_column_taker(void *state, const struct ork_quantiser *q, const void *column,
			      uint32_t n, float *scratch);
/* Leaves out the padding among @columns. */
int ork_read_columns(const struct ork_source *source, struct ork_range columns,
		     ork_column_taker *take, void *state, struct ork_error *err);
int ork_quantise_columns(const struct ork_packed_b *b, const struct ork_source *source,
			 const struct ork_part *part, struct ork_range columns,
			 struct ork_error *err);
int ork_refuse_weight(float value, uint32_t k, uint32_t n, struct ork_error *err);
/* @columns of a resident B, as [count][K]. */
int ork_dequantise_b(const struct ork_packed_b *b, struct ork_range columns, float *rows,
		     struct ork_error *err);

/* expand_b.c, for sources in GGUF's formats */

/* In place of ork_source_set_data(). */
int ork_source_set_gguf(struct ork_source *source, const struct ork_linear_source *from,
			struct ork_error *err);
int ork_expand_columns(const struct ork_packed_b *b, const struct ork_source *source,
		       const struct ork_part *part, struct ork_range columns,
		       struct ork_error *err);

/* input_scales.c */

static inline bool ork_lacks_input_scales(const struct ork_source *source, uint32_t k)
{
	return source->desc.input_scaled && !source->input_scales && !source->input_mean_squares &&
	       source->desc.k == k;
}

/* The scales that suit those of @sources which lack theirs, and have this @k. */
int ork_find_input_scales(float *scales, uint32_t k, const struct ork_source *sources, size_t count,
			  const struct ork_threads *threads, struct ork_error *err);
/* Those that suit @source's mean squares. */
void ork_calibrate_inputs(float *scales, const struct ork_source *source);
/* Fails with @code if a given scale or mean square is out of range. */
int ork_check_input_scales(const struct ork_source *source, int code, struct ork_error *err);

/* slices.c */

/* Lengthens @b's slices as far as @source allows, which checks all its values. Gives one part. */
int ork_choose_slices(struct ork_packed_b *b, const struct ork_source *source,
		      const struct ork_threads *threads, struct ork_error *err);

/* saved.c */

size_t ork_saved_bytes(const struct ork_b_desc *desc, const struct ork_layout *layout);
/* With the values of @b's parts, or if it has none with those of its source. */
int ork_save_b(const struct ork_packed_b *b, void *data, size_t capacity,
	       const struct ork_threads *threads, struct ork_error *err);
/* Verifies all of @data, which must hold a layer or not, as @layer says. */
int ork_saved_source(struct ork_source *source, bool layer, const void *data, size_t size,
		     struct ork_error *err);

#endif /* ORK_FORMAT_PACK_B_H */
