/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A case's data. Every column of weights is a window on one long run of normal values, the pool,
 * so a layer of a hundred million weights takes no time to make up.
 */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <ork/ork.h>

#include "cases.h"

#define POOL_VALUES (1 << 21)
/* Windows start at multiples of this, and rows of A are padded to one with zeros. */
#define POOL_RUN 32
/* In a gated batch, the columns of gate and up take turns in runs of this. */
#define GATE_RUN 32UL

/* One expert's share of a batch, or all of a batch that has no experts. */
struct matmul {
	uint32_t m;
	uint32_t *a_rows;
	uint32_t *c_rows;
	uint32_t first_column; /* for workload_window() */
};

/* A batch's weights lie side by side, and so do their results. */
struct batch {
	const struct batch_shape *shape;
	uint32_t k, k_padded, n;
	uint32_t count;
	struct matmul matmuls[MAX_EXPERTS];
	size_t c_rows;
	float *a; /* [][k_padded]; after a gated batch, its result */
	float *c; /* [c_rows][n] */
	float *gated; /* [c_rows][n / 2]: the result of such a batch, whose C is scratch */
	int8_t *a_codes; /* for BATCHED_INT4, whose C is int32_t */
};

struct workload {
	const struct bench_case *recipe;
	const float *pool;
	size_t count;
	struct batch batches[MAX_BATCHES];
};

void workload_create(struct workload *work, const struct bench_case *recipe);
void workload_destroy(struct workload *work);

/* Where in the pool a column of @matmul starts. */
size_t workload_window(const struct matmul *matmul, uint32_t column);
/* The batch's column that is the @n-th of its @weight-th weight. */
uint32_t workload_column(const struct batch *batch, uint32_t weight, uint32_t n);
/* The int4 code that stands for a value of the pool, and what one step of such codes is worth. */
int8_t workload_int4(float value);
#define INT4_STEP 0.36F

/* Fills C with what no arm would write. */
void workload_spoil(const struct workload *work);
/* Whether C is right, by a sample that has every row and every column. */
bool workload_grade(const struct workload *work);

#endif /* BENCH_WORKLOAD_H */
