/* SPDX-License-Identifier: MIT */
/* One attention op on seeded data, and its reference in float64, which shares no code with libork.
 */
#ifndef SELFTESTS_ATTENTION_H
#define SELFTESTS_ATTENTION_H

#include <ork/attention.h>
#include <stdbool.h>

#include "random.h"

#define ATTENTION_TOLERANCE 0.001
/* Beside the enum ork_float: bytes times a float that leads their row, read by a callback. */
#define FORMAT_BYTES (ORK_BFLOAT16 + 1)

enum attention_input {
	INPUT_Q,
	INPUT_K,
	INPUT_V,
	INPUT_MASK,
	INPUTS
};

enum mask_kind {
	MASK_NONE,
	MASK_TRIANGLE,
	MASK_WINDOW,
	MASK_SEQUENCES, /* blocks on the diagonal, with keys that belong to none */
	MASK_SCATTERED, /* biases, holes, and rows that see nothing */
	MASK_KINDS
};

struct attention {
	/* The test sets its sizes and numbers, and each input's format and broadcast. */
	struct ork_attention_op op;
	enum mask_kind mask;
	bool strided; /* [batch][row][head], with gaps */
	bool slopes, sinks;
	uint64_t seed;
	const struct ork_threads *threads;

	/* Dense, with one of whatever is broadcast. A run rounds them to their formats. */
	float *values[INPUTS];
	float *numbers; /* the slopes, then the sinks */
	float *result; /* dense */
	struct ork_report report;
	struct ork_error error;
};

/* With a Q of floats, and halves otherwise. */
#define ATTENTION(heads_, kv_heads_, tokens_, keys_, width_, ...) \
	((struct attention){ .op.batches = 1,                     \
			     .op.heads = (heads_),                \
			     .op.kv_heads = (kv_heads_),          \
			     .op.tokens = (tokens_),              \
			     .op.keys = (keys_),                  \
			     .op.width = (width_),                \
			     .op.k.format = ORK_FLOAT16,          \
			     .op.v.format = ORK_FLOAT16,          \
			     __VA_ARGS__ })

/* Any shape, format and option, with about @products multiplications at most. It is not filled. */
struct attention attention_random(struct rng *rng, uint64_t products);
/* Normal values, whose scores have a deviation of 2. */
void attention_fill(struct attention *t);
void attention_free(struct attention *t);
float *attention_row(const struct attention *t, enum attention_input input, uint32_t batch,
		     uint32_t head, uint32_t row);
void attention_scale(struct attention *t, enum attention_input input, float factor);
/* Aborts if the run writes between the rows of its result. */
int attention_run(struct attention *t, struct ork_context *context);
/* Relative RMS. Infinite unless the rows of NaNs and of zeros are just those that are promised. */
double attention_error(const struct attention *t);
/* Fills unless that is done, runs, grades and frees. It says what was wrong. */
bool attention_passes(struct attention *t, struct ork_context *context);

#endif /* SELFTESTS_ATTENTION_H */
