/* SPDX-License-Identifier: GPL-2.0-only */
/* A case's matmuls: their operands, and the grading of their results. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <stdbool.h>

#include <ork/ork.h>

#define MAX_SHAPES 4
#define MAX_OPS 32

/* One batch: @count matmuls of one M and K, whose last ones may be narrower. */
struct shape {
	uint32_t m, k, n;
	uint32_t count;
	uint32_t later_n; /* of all but the first; 0 is @n */
	bool one_a;
};

/* What one call does: its batches, one after another. */
struct recipe {
	enum ork_type type;
	uint32_t op_flags;
	uint32_t option_flags;
	struct shape shapes[MAX_SHAPES];
};

struct workload {
	const struct recipe *recipe;
	struct ork_context *context; /* it holds the weights of @ops */
	size_t batches;
	size_t first[MAX_SHAPES + 1]; /* each batch's first matmul, and then their count */
	size_t count;
	struct ork_op ops[MAX_OPS];
	struct ork_weight_source sources[MAX_OPS];
	void *graded[MAX_OPS]; /* a C that has passed the reference */
};

struct workload *workload_create(const struct recipe *recipe);
void workload_destroy(struct workload *work);
/* A new context with the recipe's options, and the matmuls with their weights packed in it. */
struct ork_context *workload_pack(const struct workload *work, enum ork_check check,
				  struct ork_op *ops);

/* Grades every C, and then spoils it, so that only another call can pass again. */
bool workload_grade(struct workload *work);

double workload_operations(const struct workload *work);
/* The most cache maintenance that a call should need, from the sizes alone. */
double workload_cache_bytes(const struct workload *work);

#endif /* BENCH_WORKLOAD_H */
