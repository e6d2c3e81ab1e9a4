// SPDX-License-Identifier: MIT
#include "api/op.h"

/* These keep every offset far from overflow. */
#define MAX_ROWS (1U << 30)
#define MAX_STRIDE ((size_t)1 << 30)

#define OP_FLAGS (ORK_OP_W4A8 | ORK_OP_SCALED)
#define OPTION_FLAGS (ORK_OPTION_NO_RECOVERY | ORK_OPTION_BATCH_FORM | ORK_OPTION_BASIC_FORMS)

int ork_options_check(const struct ork_options *options, struct ork_error *err)
{
	if (!options)
		return 0;
	if (options->flags & ~OPTION_FLAGS || RESERVED_USED(options))
		return ork_fail(err, -EINVAL, "the options have unknown flags or reserved fields");
	if (options->check > ORK_CHECK_NEVER)
		return ork_fail(err, -EINVAL, "there is no check mode %u", options->check);
	if (options->tile_columns > ORK_MAX_PANEL)
		return ork_fail(err, -EINVAL, "tiles of %u columns are wider than the limit of %u",
				options->tile_columns, ORK_MAX_PANEL);
	return 0;
}

int ork_fail_item(struct ork_error *err, const struct ork_error *cause, const char *kind, size_t i,
		  size_t count)
{
	if (count == 1)
		return ork_fail(err, cause->code, "%s", cause->message);
	return ork_fail(err, cause->code, "%s %zu: %s", kind, i, cause->message);
}

int ork_gemm_init(struct ork_gemm *gemm, struct ork_packed_b *b, size_t m, uint32_t flags,
		  struct ork_error *err)
{
	const struct ork_layout *layout = &b->layout;

	*gemm = (struct ork_gemm){
		.type = ork_gemm_type(layout->type, layout->floats, flags),
		.b = b,
		.m = (uint32_t)m,
		.scaled = layout->floats || flags & ORK_OP_SCALED,
		.b_scales = b->scales,
	};
	if (!m || m > MAX_ROWS)
		return ork_fail(err, -EINVAL, "M is %zu, but must be 1 to %u", m, MAX_ROWS);
	if (flags & ~OP_FLAGS)
		return ork_fail(err, -EINVAL, "unknown flags %#x", flags & ~OP_FLAGS);
	if (flags & ORK_OP_W4A8 && layout->type != ORK_I4)
		return ork_fail(err, -EINVAL, "w4a8 needs an int4 weight");
	if (flags & ORK_OP_SCALED && layout->type == ORK_F16)
		return ork_fail(err, -EINVAL, "only integer matmuls take scales");
	return 0;
}

static int check_weight(const struct ork_context *context, const struct ork_weight *weight,
			bool floats, struct ork_error *err)
{
	if (weight->b.layout.floats != floats)
		return ork_fail(err, -EINVAL,
				"layers run with ork_linear_run(), and weights with ork_matmul()");
	if (weight->context != context)
		return ork_fail(err, -EINVAL, "the %s belongs to another context",
				floats ? "layer" : "weight");
	return ork_weight_check_whole(weight, err);
}

static int set_strides(struct ork_gemm *gemm, size_t a_stride, size_t c_stride,
		       struct ork_error *err)
{
	const struct ork_layout *layout = &gemm->b->layout;

	if (a_stride && (a_stride < layout->k || a_stride > MAX_STRIDE))
		return ork_fail(err, -EINVAL, "A's stride is %zu, but must be 0, or K = %u to %zu",
				a_stride, layout->k, MAX_STRIDE);
	if (c_stride && (c_stride < layout->n || c_stride > MAX_STRIDE))
		return ork_fail(err, -EINVAL, "C's stride is %zu, but must be 0, or N = %u to %zu",
				c_stride, layout->n, MAX_STRIDE);
	gemm->a.stride = ork_a_row_bytes(gemm) / layout->k * (a_stride ? a_stride : layout->k);
	gemm->c.stride = sizeof(float) * (c_stride ? c_stride : layout->n);
	return 0;
}

static size_t offset_in(const struct ork_buffer *buffer, const struct ork_rows *rows)
{
	return (uintptr_t)rows->data - (uintptr_t)ork_buffer_data(buffer);
}

static bool inside(const struct ork_buffer *buffer, const struct ork_rows *rows, size_t count,
		   size_t row_bytes)
{
	size_t offset = offset_in(buffer, rows), size = ork_buffer_size(buffer);

	return offset <= size && (count - 1) * rows->stride + row_bytes <= size - offset;
}

static bool reads_in_place(const struct ork_gemm *gemm, const struct ork_buffer *buffer)
{
	const struct ork_layout *layout = &gemm->b->layout;

	return !ork_buffer_flags(buffer) && layout->type != ORK_I4 && layout->slices == 1 &&
	       layout->k == layout->k_padded &&
	       (gemm->m == 1 || gemm->a.stride == ork_a_row_bytes(gemm)) &&
	       offset_in(buffer, &gemm->a) % ork_operand_align(DRM_ORK_ACTIVATION) == 0;
}

/* What keeps the NPU's own output from being C, or NULL. */
static const char *in_place_obstacle(const struct ork_gemm *gemm, const struct ork_buffer *buffer)
{
	const struct ork_layout *layout = &gemm->b->layout;

	if (layout->type == ORK_I4 || gemm->scaled)
		return "int4 and scaled results need the CPU";
	if (layout->slices > 1)
		return "K takes several slices, which the CPU adds up";
	if (layout->n != layout->n_padded)
		return "N is not a multiple of 32 (int8) or 16 (fp16)";
	if (gemm->m > 1 && gemm->c.stride != ork_c_row_bytes(gemm))
		return "its rows are not dense";
	if (ork_part_count(layout) > 1 || (gemm->m > 1 && ork_panel_count(layout) > 1))
		return "N is too wide for one program";
	if (offset_in(buffer, &gemm->c) % ork_operand_align(DRM_ORK_OUTPUT))
		return "it does not start on a 64-byte line";
	if (ork_buffer_space(buffer) != gemm->b->parts->space)
		return "its buffer is not in the weight's address space";
	return NULL;
}

static int set_buffers(struct ork_gemm *gemm, const struct ork_op *op, struct ork_error *err)
{
	const char *obstacle;

	if (op->a_buffer && !inside(op->a_buffer, &gemm->a, gemm->m, ork_a_row_bytes(gemm)))
		return ork_fail(err, -EINVAL, "A does not lie inside its buffer");
	if (op->c_buffer && !inside(op->c_buffer, &gemm->c, gemm->m, ork_c_row_bytes(gemm)))
		return ork_fail(err, -EINVAL, "C does not lie inside its buffer");
	if (op->a_buffer && reads_in_place(gemm, op->a_buffer)) {
		gemm->a_buffer = op->a_buffer;
		gemm->a_space = ork_buffer_space(op->a_buffer);
	}
	if (!op->c_buffer || !(ork_buffer_flags(op->c_buffer) & DRM_ORK_BUFFER_OUTPUT))
		return 0;
	obstacle = in_place_obstacle(gemm, op->c_buffer);
	if (obstacle)
		return ork_fail(err, -EINVAL,
				"the NPU cannot write C in place: %s; use ordinary memory",
				obstacle);
	gemm->c_buffer = op->c_buffer;
	return 0;
}

int ork_gemm_of_op(struct ork_gemm *gemm, const struct ork_context *context,
		   const struct ork_op *op, struct ork_error *err)
{
	int ret;

	if (!op->weight || !op->a || !op->c)
		return ork_fail(err, -EINVAL, "a matmul needs a weight, an A and a C");
	if (RESERVED_USED(op))
		return ork_fail(err, -EINVAL, "the matmul's reserved fields are not zero");
	if ((op->a_scales || op->b_scales) && !(op->flags & ORK_OP_SCALED))
		return ork_fail(err, -EINVAL, "scales were given without ORK_OP_SCALED");
	ret = check_weight(context, op->weight, false, err);
	if (!ret)
		ret = ork_gemm_init(gemm, (struct ork_packed_b *)&op->weight->b, op->m, op->flags,
				    err);
	if (ret)
		return ret;
	gemm->a.data = (uint8_t *)op->a;
	gemm->c.data = op->c;
	gemm->a_scales = op->a_scales;
	if (op->b_scales)
		gemm->b_scales = op->b_scales;
	ret = set_strides(gemm, op->a_stride, op->c_stride, err);
	return ret ? ret : set_buffers(gemm, op, err);
}

int ork_gemm_of_linear_op(struct ork_gemm *gemm, const struct ork_context *context,
			  const struct ork_linear_op *op, struct ork_error *err)
{
	int ret;

	gemm->m = 0;
	if (RESERVED_USED(op))
		return ork_fail(err, -EINVAL, "the op's reserved fields are not zero");
	if (!op->m)
		return 0;
	if (!op->layer || !op->c || !op->a == !op->a_fp16)
		return ork_fail(err, -EINVAL,
				"an op needs a layer, a C, and an A: either a or a_fp16");
	ret = check_weight(context, &op->layer->weight, true, err);
	if (!ret)
		ret = ork_gemm_init(gemm, (struct ork_packed_b *)&op->layer->weight.b, op->m, 0,
				    err);
	if (ret)
		return ret;
	gemm->a_format = op->a ? ORK_FLOAT32 : ORK_FLOAT16;
	gemm->a.data = op->a ? (uint8_t *)op->a : (uint8_t *)op->a_fp16;
	gemm->a.index = op->a_rows;
	gemm->c.data = (uint8_t *)op->c;
	gemm->c.index = op->c_rows;
	gemm->bias = op->bias;
	return set_strides(gemm, op->a_stride, op->c_stride, err);
}
