/* SPDX-License-Identifier: MIT */
/*
 * The queries of all heads that share a KV head are stacked, token by token, and cut into bands.
 * The keys are cut into slices. A sweep is some bands of some KV heads, and goes over the keys in
 * steps of one slice. A step has a tile for each band that sees any of its keys, and two jobs:
 * scores = Q x K', and values = weights x V. Each step's values are merged into the result by their
 * highest scores, as in flash attention.
 */
#ifndef ORK_NN_ATTENTION_H
#define ORK_NN_ATTENTION_H

#include <ork/attention.h>

#include "exec/direct.h"
#include "kernels/softmax.h"

#define ORK_ATTENTION_FORM ORK_FORM_F16_NATIVE
#define ORK_SLICE_KEYS 512
/* With a whole slice they leave four banks, which hold a V that is 128 wide. */
#define ORK_BAND_ROWS 256
#define ORK_STEP_TILES ORK_DIRECT_PROGRAMS
/* One each is being packed, scored, weighed and merged. */
#define ORK_STEPS 4
/* The columns in a cell of fp16. */
#define ORK_F16_COLUMNS 16

/* It depends on the op's sizes alone. */
struct ork_attention_plan {
	uint32_t group; /* heads to a KV head */
	uint32_t rows; /* of a KV head */
	uint32_t width; /* padded, like the next three */
	uint32_t value_width;
	uint32_t band_rows;
	uint32_t slice_keys;
	uint32_t slices;
	uint32_t bands; /* of each KV head in a sweep, at most */
	uint32_t heads; /* KV heads in a sweep, at most */
	uint32_t tiles; /* their product */
	/* What a step may need of each, in bytes. */
	size_t q_bytes, k_bytes, v_bytes, weight_bytes, score_bytes, value_bytes;
	size_t input_bytes, output_bytes; /* of all that are on their way */
};

/* A bit for each key of a slice. */
struct ork_keys {
	uint32_t words[ORK_SLICE_KEYS / 32];
};

/* What a band sees of a slice. */
struct ork_sight {
	struct ork_keys seen; /* by any row */
	uint32_t keys; /* up to the last of those, with padding */
	uint32_t plain; /* the first so many scores need only be scaled */
};

struct ork_sweep {
	uint32_t batch;
	struct ork_range heads; /* KV heads */
	struct ork_range rows;
	uint8_t *q; /* [head][band], as the NPU takes it */
	uint16_t *q_rows; /* [head][band][row][width], for the check */
	float *q_scales; /* of each of those rows; NaN if it is not finite */
};

struct ork_step_tile {
	uint32_t head; /* within the sweep */
	uint32_t band; /* among all of the sweep's */
	struct ork_range rows; /* of the KV head, without padding */
	uint32_t keys, plain;
	bool first; /* of its band */
	uint32_t twin; /* the head's first tile with as many keys, whose V and checksums serve */
};

/* A KV head's slice of K, or of V. */
struct ork_slice {
	struct ork_keys broken; /* they are not finite, and were packed as zeros */
	bool any_broken;
	float scale; /* what a packed 1 stands for */
	float size; /* V only: of all its checksums */
};

/* Of a row's weights: in one tile, or in all that have been merged. */
struct ork_weights {
	float top; /* the score that has ORK_WEIGHT_UNIT; -inf if there is none */
	float sum;
	float expected; /* by the check of a tile's values */
};

struct ork_step {
	struct ork_attention *attention;
	struct ork_sweep sweep;
	bool first; /* of its sweep */
	uint32_t first_key;
	uint32_t tile_count;
	struct ork_step_tile tiles[ORK_STEP_TILES];
	struct {
		struct ork_range tiles;
		uint32_t keys; /* the most of any tile */
		struct ork_keys seen;
		struct ork_slice k, v;
	} heads[ORK_STEP_TILES];
	/* Each has a program for each tile, whose offsets count from these. */
	struct ork_direct_job scoring, weighing;
	uint8_t *k, *v, *weights;
	const uint8_t *scores, *values;
	float *k_checksums; /* [tile][2 * width] */
	float *v_checksums; /* [head][slice_keys] */
	struct ork_weights *rows; /* [tile][band_rows] */
};

struct ork_attention {
	const struct ork_attention_op *op;
	struct ork_attention_plan plan;
	struct ork_run *run;
	struct ork_workspace *input, *scores, *values; /* the last may be NULL */
	struct ork_sweep sweep;
	uint64_t sweeps; /* so far */
	uint32_t slice; /* its next */
	uint32_t started; /* a bit for each band of the sweep that has had a tile */
	struct ork_sight *sights; /* [head, if the mask has heads][band][slice] */
	struct ork_weights *merged; /* [head][band][row], of the sweep that is being merged */
	uint16_t *q_rows; /* of two sweeps, like the next */
	float *q_scales;
	float key_factors[ORK_SLICE_KEYS];
	float value_factors[ORK_ATTENTION_MAX_WIDTH];
	float value_pairs[2 * ORK_ATTENTION_MAX_WIDTH]; /* the same, as a check expects them */
	struct ork_step steps[ORK_STEPS];
};

static inline bool ork_has_key(const struct ork_keys *keys, uint32_t key)
{
	return keys->words[key / 32] >> key % 32 & 1;
}

static inline void ork_add_key(struct ork_keys *keys, uint32_t key)
{
	keys->words[key / 32] |= 1U << key % 32;
}

static inline ptrdiff_t ork_offset(const struct ork_strides *strides, uint32_t batch, uint32_t head,
				   uint32_t row)
{
	return batch * strides->batch + head * strides->head + row * strides->row;
}

struct ork_query {
	uint32_t head;
	uint32_t token;
};

/* Which query a @row of the sweep's KV head @head is. */
static inline struct ork_query ork_query_of(const struct ork_attention *a,
					    const struct ork_sweep *sweep, uint32_t head,
					    uint32_t row)
{
	return (struct ork_query){ (sweep->heads.first + head) * a->plan.group +
					   row % a->plan.group,
				   row / a->plan.group };
}

static inline const uint8_t *ork_query_row(const struct ork_tensor *tensor,
					   const struct ork_sweep *sweep, struct ork_query query)
{
	return (const uint8_t *)tensor->data +
	       ork_offset(&tensor->strides, sweep->batch, query.head, query.token);
}

/* Column @n of a packed B that is @k deep. */
static inline size_t ork_column_offset(size_t k, size_t n)
{
	return 2 * (n / ORK_F16_COLUMNS * ORK_F16_COLUMNS * k + n % ORK_F16_COLUMNS * ORK_K_ALIGN);
}

/* attention.c. Here and below, an op has been checked, has tokens, and has no default left. */

void ork_attend(struct ork_run *run, const struct ork_attention_op *op);

/* attention_plan.c */

/* Keeps both workspaces within @staging_bytes, as far as the widths allow. */
void ork_plan_attention(struct ork_attention_plan *plan, const struct ork_attention_op *op,
			size_t staging_bytes);
/* The sweep after @sweep, or after one of zeros the first. False at the end. */
bool ork_plan_sweep(const struct ork_attention *a, struct ork_sweep *sweep);
/* Lists the tiles and programs of the sweep's next slice, of which there may be none. */
void ork_plan_step(struct ork_attention *a, struct ork_step *step);

/* attention_mask.c */

size_t ork_sight_count(const struct ork_attention_op *op, const struct ork_attention_plan *plan);
/* Finds the sweep's @i-th. */
void ork_survey(void *attention, size_t i);
struct ork_sight *ork_sight_of(const struct ork_attention *a, uint32_t head, uint32_t band,
			       uint32_t slice);
/* What is added to a query's scores for @keys, which begin within the op's. */
void ork_read_mask(const struct ork_attention *a, const struct ork_sweep *sweep,
		   struct ork_query query, struct ork_range keys, float *mask);

/* attention_pack.c. @band is among all of the sweep's. */

void ork_pack_q(const struct ork_step *step, uint32_t band);
void ork_pack_k(struct ork_step *step, uint32_t head);
void ork_pack_v(struct ork_step *step, uint32_t head);

/* attention_softmax.c. Both take up to ORK_SOFTMAX_ROWS of a tile, and say if they were right. */

bool ork_softmax(const struct ork_step *step, uint32_t tile, struct ork_range rows);
/* If not, it has changed nothing. */
bool ork_merge(const struct ork_step *step, uint32_t tile, struct ork_range rows);

#endif /* ORK_NN_ATTENTION_H */
