/* SPDX-License-Identifier: MIT */
/* From the caller's descriptions of a matmul to the library's own. */
#ifndef ORK_API_OP_H
#define ORK_API_OP_H

#include <ork/linear.h>

#include "exec/weight.h"

struct ork_linear {
	struct ork_weight weight;
};

int ork_options_check(const struct ork_options *options, struct ork_error *err);
/* Starts @gemm with its type and shape. @flags are ORK_OP_*. */
int ork_gemm_init(struct ork_gemm *gemm, struct ork_packed_b *b, size_t m, uint32_t flags,
		  struct ork_error *err);
int ork_gemm_of_op(struct ork_gemm *gemm, const struct ork_context *context,
		   const struct ork_op *op, struct ork_error *err);
/* An op with no rows gives an M of 0. */
int ork_gemm_of_linear_op(struct ork_gemm *gemm, const struct ork_context *context,
			  const struct ork_linear_op *op, struct ork_error *err);
/* Passes on @cause, and names the item that it concerns unless that is the only one. */
int ork_fail_item(struct ork_error *err, const struct ork_error *cause, const char *kind, size_t i,
		  size_t count);

static inline size_t ork_a_row_bytes(const struct ork_gemm *gemm)
{
	size_t value_bytes = ork_b_type(gemm->type->b_type)->value_bytes;

	if (gemm->type->quantise)
		value_bytes = gemm->a_format == ORK_FLOAT32 ? 4 : 2;
	return value_bytes * gemm->b->layout.k;
}

/* Results are int32_t or float. */
static inline size_t ork_c_row_bytes(const struct ork_gemm *gemm)
{
	return sizeof(float) * gemm->b->layout.n;
}

#endif /* ORK_API_OP_H */
