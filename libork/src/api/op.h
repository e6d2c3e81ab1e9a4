/* SPDX-License-Identifier: MIT */
/* The caller's side of one matmul: where A and C lie. */
#ifndef ORK_MATMUL_OP_H
#define ORK_MATMUL_OP_H

#include "plan/partition.h"
#include "api/weight.h"

/* int32_t or float. */
#define ORK_RESULT_BYTES 4

int ork_op_check(const struct ork_context *context, const struct ork_op *op, struct ork_error *err);

static inline const uint8_t *ork_op_a(const struct ork_op *op, size_t row, size_t k)
{
	const struct ork_layout *layout = &op->weight->layout;
	size_t stride = op->a_stride ? op->a_stride : layout->k;

	return (const uint8_t *)op->a +
	       (row * stride + k) * ork_type_rules(layout->type)->value_bytes;
}

static inline void *ork_op_c(const struct ork_op *op, size_t row, size_t column)
{
	size_t stride = op->c_stride ? op->c_stride : op->weight->layout.n;

	return (uint8_t *)op->c + (row * stride + column) * ORK_RESULT_BYTES;
}

/* Where @pointer lies in @buffer. */
static inline size_t ork_offset_in(const struct ork_buffer *buffer, const void *pointer)
{
	return (uintptr_t)pointer - (uintptr_t)ork_buffer_data(buffer);
}

bool ork_op_reads_in_place(const struct ork_op *op, uint32_t space);
bool ork_op_writes_in_place(const struct ork_op *op);
/* Whether two different matmuls' Cs may share bytes. */
bool ork_ops_collide(const struct ork_op *op, const struct ork_op *other);

#endif /* ORK_MATMUL_OP_H */
