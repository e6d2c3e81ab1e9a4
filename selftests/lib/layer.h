/* SPDX-License-Identifier: MIT */
/* One float layer on seeded data like a language model's, and its grading against float64. */
#ifndef SELFTESTS_LAYER_H
#define SELFTESTS_LAYER_H

#include <ork/linear.h>

#include "trial.h"

#define PRECISIONS 3

/* Fill in the first fields, then call layer_fill(). */
struct layer {
	uint32_t precision;
	uint32_t m, k, n;
	uint32_t group;
	uint64_t seed;

	float *a, *b, *c; /* dense, with B as [K][N] */
	struct ork_linear *linear;
	struct ork_report report;
	struct ork_error error;
};

#define LAYER(kind, rows, depth, columns, ...) \
	((struct layer){                       \
		.precision = (kind), .m = (rows), .k = (depth), .n = (columns), __VA_ARGS__ })

/* The most relative RMS error that the manual allows, by precision. */
extern const double layer_tolerance[PRECISIONS];

/* B is from N(0, 0.02). A is from N(0, 1), with one column in 200 multiplied by 60. */
void layer_fill(struct layer *l);
void layer_scale(struct layer *l, float a_factor, float b_factor);
/* Makes two inputs so much louder, and their weights as much quieter. */
void layer_make_loud(struct layer *l, float factor);
struct ork_linear_source layer_source(const struct layer *l);
/* Packs @count layers together, filling those that are not yet. A failure aborts the test. */
void layer_pack(struct layer *layers, size_t count, struct ork_context *context);
size_t layer_c_bytes(const struct layer *l);
/* Also spoils C, so that a result cannot be left over from an earlier run. */
struct ork_linear_op layer_op(struct layer *l);
int layer_run(struct layer *l, struct ork_context *context);
/* The relative RMS error of C. */
double layer_error(const struct layer *l);
void layer_free(struct layer *l);

/* Packs, runs, grades and frees. If it gives false, a TAP comment says why. */
bool layer_passes(struct layer l, struct ork_context *context);

#endif /* SELFTESTS_LAYER_H */
