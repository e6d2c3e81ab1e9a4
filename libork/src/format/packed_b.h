/* SPDX-License-Identifier: MIT */
/* B as the NPU reads it, and what the CPU keeps beside it. */
#ifndef ORK_FORMAT_PACKED_B_H
#define ORK_FORMAT_PACKED_B_H

#include "format/layout.h"

struct ork_part {
	uint8_t *data;
	struct ork_buffer *buffer; /* that @data lies in */
	uint32_t space;
};

struct ork_packed_b {
	struct ork_layout layout;
	struct ork_part *parts;
	float *scales; /* [groups][N], or NULL */
	void *factors; /* [padded N] */
	uint8_t *checksums; /* [panels][padded K] */
	uint32_t *totals; /* int4: [panels][padded K / 32 + 1] running sums of the checksums */
	int32_t *_Atomic column_sums; /* int4: [groups][padded N], from the first w4a8 run on */
};

/* The first cell of the column group that starts at @column. */
uint8_t *ork_b_at(const struct ork_packed_b *b, uint32_t slice, uint32_t column);
/* Any column's first 32 values. Its next ones are a cell further on. */
uint8_t *ork_b_column(const struct ork_packed_b *b, uint32_t slice, uint32_t column);
/* Calls @visit for each cell, with the place of its first value. */
void ork_b_visit(const struct ork_packed_b *b,
		 void (*visit)(void *state, uint8_t *cell, uint32_t k, uint32_t n), void *state);
/* The values alone, between two that differ only in their parts. */
void ork_b_copy(const struct ork_packed_b *to, const struct ork_packed_b *from);

/* Allocates factors and checksums, as they are for a B of zeros. */
bool ork_b_init(struct ork_packed_b *b);
void ork_b_free(struct ork_packed_b *b);
/* After the values have changed. */
void ork_b_take_checksums(struct ork_packed_b *b, const struct ork_threads *threads);
/* Threads may call this at once. */
bool ork_b_sum_columns(struct ork_packed_b *b, const struct ork_threads *threads);

static inline uint8_t *ork_b_checksums(const struct ork_packed_b *b, size_t panel, size_t k)
{
	return b->checksums +
	       (panel * b->layout.k_padded + k) * ork_b_type(b->layout.type)->checksum_bytes;
}

static inline uint32_t *ork_b_total(const struct ork_packed_b *b, size_t panel, size_t k)
{
	return b->totals + panel * (b->layout.k_padded / ORK_K_ALIGN + 1) + k / ORK_K_ALIGN;
}

#endif /* ORK_FORMAT_PACKED_B_H */
