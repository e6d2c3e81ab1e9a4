/* SPDX-License-Identifier: MIT */
/* B as the NPU reads it, and what the CPU keeps beside it. */
#ifndef ORK_FORMAT_PACKED_B_H
#define ORK_FORMAT_PACKED_B_H

#include "format/layout.h"

/* B as the caller has it. With neither @data nor @read it is zeros. */
struct ork_source {
	struct ork_b_desc desc;
	struct ork_layout layout; /* in one part; its slices hold for good if it is ORK_PACKED */
	uint32_t format; /* enum ork_float, ORK_VALUES or ORK_PACKED */
	uint32_t slice_unit; /* of the longer slices that its values may allow; 0 keeps them */
	const uint8_t *data;
	size_t value_bytes;
	ptrdiff_t k_stride; /* bytes, like the next */
	ptrdiff_t n_stride;
	int (*read)(void *user, uint32_t first, uint32_t count, float *rows);
	void *user;
	/* These need not be aligned. Where @desc calls for one that is NULL, packing makes it. */
	const void *scales;
	const void *input_scales;
	const float *input_mean_squares;
};

struct ork_part {
	struct ork_rect rect;
	uint8_t *data;
	struct ork_buffer *buffer; /* that @data lies in */
	uint32_t space;
	struct ork_allocation *allocation; /* if it is resident */
};

struct ork_packed_b {
	struct ork_b_desc desc;
	struct ork_layout layout;
	struct ork_part *parts; /* if it is resident */
	const struct ork_source *source; /* if it is a run's own, which packs a block at a time */
	float *scales; /* [groups][N] */
	float *input_scales; /* [K] */
	uint64_t input_hash; /* of those: ops can share a packed A only if it is the same */
	float *a_gains, *b_gains; /* [padded K], if it is rotated */
	uint32_t *factors; /* [padded N]; all the arrays but @scales are in its allocation */
	uint8_t *checksums; /* [panels][padded K] */
	int16_t *column_sums; /* [slices][padded N], with narrow sums: w4a8 needs them */
};

static inline size_t ork_scale_count(const struct ork_b_desc *desc, const struct ork_layout *layout)
{
	return desc->scaled ? (size_t)layout->groups * desc->n : 0;
}

static inline uint8_t *ork_b_checksums(const struct ork_packed_b *b, size_t column, size_t k)
{
	return b->checksums + (column / b->layout.panel_n * b->layout.k_padded + k) *
				      ork_layout_type(&b->layout)->checker->bytes;
}

/* All of a B, at @data. */
static inline struct ork_part ork_whole_part(const struct ork_layout *layout, const uint8_t *data)
{
	return (struct ork_part){ { { 0, layout->slices }, { 0, layout->n_padded } },
				  .data = (uint8_t *)data };
}

/* The @i-th of some packed values of @bits each, with its sign extended. */
static inline int16_t ork_packed_value(const uint8_t *packed, size_t bits, size_t i)
{
	uint32_t bytes = packed[i * bits / 8] | packed[(i * bits + bits - 1) / 8] << 8;

	return (int16_t)((int16_t)(bytes >> i * bits % 8 << (16 - bits)) >> (16 - bits));
}

/* Any column's first 32 values in @slice. Its next ones are a cell further on. */
uint8_t *ork_part_at(const struct ork_layout *layout, const struct ork_part *part, uint32_t slice,
		     uint32_t column);
/* Calls @visit for each cell of @columns, with the place of its first value, until one fails. */
int ork_part_visit(const struct ork_layout *layout, const struct ork_part *part,
		   struct ork_range columns,
		   int (*visit)(void *state, uint8_t *cell, uint32_t k, uint32_t n), void *state);
/* The values in @rect, which both parts hold. */
void ork_part_copy(const struct ork_layout *layout, const struct ork_part *to,
		   const struct ork_part *from, struct ork_rect rect);

/*
 * Allocates what the CPU keeps, for @b's descriptor and layout, and takes @source's scales. @seed
 * picks the check's factors. Free @b even if this fails.
 */
int ork_b_init(struct ork_packed_b *b, const struct ork_source *source, uint64_t seed,
	       struct ork_error *err);
/* Call this once the input scales are known, if there are any. */
void ork_b_make_gains(struct ork_packed_b *b);
void ork_b_free(struct ork_packed_b *b);

#endif /* ORK_FORMAT_PACKED_B_H */
