/* SPDX-License-Identifier: MIT */
/* <ork/ork.h> and <ork/linear.h> are two faces of one weight and one op. This is what they share.
 */
#ifndef ORK_API_API_H
#define ORK_API_API_H

#include "exec/weight.h"

/* These keep every offset far from overflow. */
#define ORK_MAX_OP_ROWS (1U << 30)
#define ORK_MAX_STRIDE ((size_t)1 << 30)

/* context.c */

int ork_options_check(const struct ork_options *options, struct ork_error *err);

/* weight.c and linear.c. These check all of @from but its weights. */

int ork_source_of_weight(struct ork_source *source, const struct ork_weight_source *from,
			 bool needs_data, struct ork_error *err);
int ork_source_of_layer(struct ork_source *source, const struct ork_linear_source *from,
			struct ork_error *err);
/* Refuses a source that @weight cannot be repacked from. */
int ork_check_same_shape(const struct ork_weight *weight, const struct ork_b_desc *desc,
			 struct ork_error *err);

/* op.c */

/* Starts @gemm with its type and shape. @flags are ORK_OP_*. */
int ork_gemm_init(struct ork_gemm *gemm, const struct ork_packed_b *b, size_t m, uint32_t flags,
		  struct ork_error *err);

/*
 * Each makes a gemm of @ops[@i]. If it sets the gemm's B, that holds a reference, even on failure.
 * It does not for an op with nothing to do.
 */
typedef int ork_op_reader(struct ork_gemm *gemm, struct ork_context *context, const void *ops,
			  size_t i, const struct ork_threads *threads, struct ork_error *err);

ork_op_reader ork_read_op, ork_read_linear_op;

/* For @what's rows of @width, whose letter is @side. A stride of 0 becomes that. */
static inline int ork_resolve_stride(size_t *stride, const char *what, char side, uint32_t width,
				     struct ork_error *err)
{
	if (*stride && (*stride < width || *stride > ORK_MAX_STRIDE))
		return ork_fail(err, -EINVAL,
				"%s's stride is %zu, but must be 0, or %c = %u to %zu", what,
				*stride, side, width, ORK_MAX_STRIDE);
	*stride = *stride ?: width;
	return 0;
}

static inline size_t ork_a_row_bytes(const struct ork_gemm *gemm)
{
	return ork_value_bytes(&gemm->b->layout, gemm->a_format) * gemm->b->desc.k;
}

static inline size_t ork_c_row_bytes(const struct ork_gemm *gemm)
{
	return ork_c_value_bytes(gemm) * gemm->b->desc.n;
}

/* fusion.c */

int ork_read_fusion(struct ork_gemm *gemm, const struct ork_fusion *from, struct ork_error *err);

/* overlap.c */

/*
 * Refuses a C that overlaps anything that an op reads. Cs that overlap each other set @collide, or
 * without it are refused. Two ops' rows may interleave. An A or a C with no data is left out.
 */
int ork_check_overlap(const struct ork_gemm *gemms, size_t count, bool *collide,
		      struct ork_error *err);

#endif /* ORK_API_API_H */
