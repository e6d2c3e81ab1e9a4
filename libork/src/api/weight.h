/* SPDX-License-Identifier: MIT */
/* A packed weight in device memory. */
#ifndef ORK_MATMUL_WEIGHT_H
#define ORK_MATMUL_WEIGHT_H

#include "exec/weight_pool.h"
#include "format/layout.h"

struct ork_weight {
	LIST_ENTRY(ork_weight) link;
	struct ork_context *context;
	struct ork_layout layout;
	struct ork_grid grid;
	struct ork_extent *parts;
	float *scales;
	void *projection; /* for the result check */
	int32_t *column_sums; /* [groups][padded N], from the first w4a8 run on */
};

static inline uint32_t ork_weight_space(const struct ork_weight *weight, uint32_t part)
{
	return ork_buffer_space(weight->parts[part].buffer);
}

/* Needs the context's run lock. */
int ork_weight_sum_columns(const struct ork_weight *weight, struct ork_error *err);

#endif /* ORK_MATMUL_WEIGHT_H */
