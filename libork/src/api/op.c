// SPDX-License-Identifier: MIT
#include "api/op.h"

/* Keeps every offset far from overflow. */
#define MAX_STRIDE ((size_t)1 << 30)

/* From a matrix's first value to the end of its last. */
struct range {
	uintptr_t first;
	uintptr_t end;
};

static struct range a_range(const struct ork_op *op)
{
	return (struct range){ (uintptr_t)op->a,
			       (uintptr_t)ork_op_a(op, op->m - 1, op->weight->layout.k) };
}

static struct range c_range(const struct ork_op *op)
{
	return (struct range){ (uintptr_t)op->c,
			       (uintptr_t)ork_op_c(op, op->m - 1, op->weight->layout.n) };
}

static bool overlap(struct range one, struct range other)
{
	return one.first < other.end && other.first < one.end;
}

static bool inside(struct range range, const struct ork_buffer *buffer)
{
	uintptr_t first = (uintptr_t)ork_buffer_data(buffer);

	return range.first >= first && range.end <= first + ork_buffer_size(buffer);
}

bool ork_ops_collide(const struct ork_op *op, const struct ork_op *other)
{
	return op != other && overlap(c_range(op), c_range(other));
}

bool ork_op_reads_in_place(const struct ork_op *op, uint32_t space)
{
	const struct ork_layout *layout = &op->weight->layout;

	return op->a_buffer && !ork_buffer_flags(op->a_buffer) &&
	       ork_buffer_space(op->a_buffer) == space && layout->type != ORK_I4 &&
	       layout->slices == 1 && layout->k == layout->k_padded &&
	       (op->m == 1 || !op->a_stride || op->a_stride == layout->k) &&
	       ork_offset_in(op->a_buffer, op->a) % ork_operand_align(DRM_ORK_ACTIVATION) == 0;
}

bool ork_op_writes_in_place(const struct ork_op *op)
{
	return op->c_buffer && ork_buffer_flags(op->c_buffer) & DRM_ORK_BUFFER_OUTPUT;
}

/* What keeps the NPU's own output from being C, or NULL. */
static const char *in_place_obstacle(const struct ork_op *op)
{
	const struct ork_weight *weight = op->weight;
	const struct ork_layout *layout = &weight->layout;

	if (layout->type == ORK_I4 || op->flags)
		return "int4 and scaled results need the CPU";
	if (layout->slices > 1)
		return "K takes several slices, which the CPU adds up";
	if (layout->n != layout->n_padded)
		return "N is not a multiple of 32 (int8) or 16 (fp16)";
	if (op->m > 1 && op->c_stride && op->c_stride != layout->n)
		return "its rows are not dense";
	if (weight->grid.parts > 1 || (op->m > 1 && layout->n > ORK_MAX_TILE_COLUMNS))
		return "N is too wide for one program";
	if (ork_offset_in(op->c_buffer, op->c) % ork_operand_align(DRM_ORK_OUTPUT))
		return "it does not start on a 64-byte line";
	if (ork_buffer_space(op->c_buffer) != ork_weight_space(weight, 0))
		return "its buffer is not in the weight's address space";
	return NULL;
}

static bool bad_stride(size_t stride, uint32_t dense)
{
	return stride && (stride < dense || stride > MAX_STRIDE);
}

int ork_op_check(const struct ork_context *context, const struct ork_op *op, struct ork_error *err)
{
	const struct ork_layout *layout;
	const char *obstacle;
	int ret;

	if (!op->weight || !op->a || !op->c)
		return ork_fail(err, -EINVAL, "a matmul needs a weight, an A and a C");
	if (op->weight->context != context)
		return ork_fail(err, -EINVAL, "the weight belongs to another context");
	if (RESERVED_USED(op))
		return ork_fail(err, -EINVAL, "the matmul's reserved fields are not zero");
	layout = &op->weight->layout;
	ret = ork_op_check_shape(op, layout, err);
	if (ret)
		return ret;
	if (bad_stride(op->a_stride, layout->k))
		return ork_fail(err, -EINVAL, "A's stride is %zu, but must be 0, or K = %u to %zu",
				op->a_stride, layout->k, MAX_STRIDE);
	if (bad_stride(op->c_stride, layout->n))
		return ork_fail(err, -EINVAL, "C's stride is %zu, but must be 0, or N = %u to %zu",
				op->c_stride, layout->n, MAX_STRIDE);
	if ((op->a_scales || op->b_scales) && !(op->flags & ORK_OP_SCALED))
		return ork_fail(err, -EINVAL, "scales were given without ORK_OP_SCALED");
	if (overlap(a_range(op), c_range(op)))
		return ork_fail(err, -EINVAL, "A overlaps C");
	if (op->a_buffer && !inside(a_range(op), op->a_buffer))
		return ork_fail(err, -EINVAL, "A does not lie inside its buffer");
	if (op->c_buffer && !inside(c_range(op), op->c_buffer))
		return ork_fail(err, -EINVAL, "C does not lie inside its buffer");
	obstacle = ork_op_writes_in_place(op) ? in_place_obstacle(op) : NULL;
	if (obstacle)
		return ork_fail(err, -EINVAL,
				"the NPU cannot write C in place: %s; use ordinary memory",
				obstacle);
	return 0;
}
