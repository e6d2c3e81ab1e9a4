// SPDX-License-Identifier: MIT
/* From the caller's descriptions of an op to the library's own. */
#include "api/api.h"

#define OP_FLAGS (ORK_OP_W4A8 | ORK_OP_SCALED)

int ork_gemm_init(struct ork_gemm *gemm, const struct ork_packed_b *b, size_t m, uint32_t flags,
		  struct ork_error *err)
{
	const struct ork_b_type *type = ork_layout_type(&b->layout);

	*gemm = (struct ork_gemm){
		.type = b->desc.layer || flags & ORK_OP_W4A8 ? &type->wide : &type->same,
		.b = (struct ork_packed_b *)b,
		.m = (uint32_t)m,
		.m_padded = (uint32_t)m,
		.a_format = ORK_VALUES,
		.scaled = b->desc.layer || flags & ORK_OP_SCALED,
		.epilogue.b_scales = b->scales,
	};
	if (!m || m > ORK_MAX_OP_ROWS)
		return ork_fail(err, -EINVAL, "M is %zu, but must be 1 to %u", m, ORK_MAX_OP_ROWS);
	if (flags & ~OP_FLAGS)
		return ork_fail(err, -EINVAL, "unknown flags %#x", flags & ~OP_FLAGS);
	if (flags & ORK_OP_W4A8 && type->wide.split == 1)
		return ork_fail(err, -EINVAL, "w4a8 needs an int4 weight");
	if (flags & ORK_OP_SCALED && !type->integer)
		return ork_fail(err, -EINVAL, "only integer matmuls take scales");
	return 0;
}

/* Takes a reference to @weight, or without it makes the run's own from @source. */
static int take_weight(struct ork_weight **taken, struct ork_context *context, const void *weight,
		       const struct ork_source *source, const struct ork_threads *threads,
		       struct ork_error *err)
{
	if (!weight)
		return ork_weight_create_own(context, source, threads, taken, err);
	*taken = (struct ork_weight *)weight;
	if ((*taken)->b.desc.layer != source->desc.layer)
		return ork_fail(err, -EINVAL,
				"layers run with ork_linear_run(), and weights with ork_matmul()");
	if ((*taken)->context != context)
		return ork_fail(err, -EINVAL, "the %s belongs to another context",
				source->desc.layer ? "layer" : "weight");
	if (ork_weight_check_whole(*taken, err))
		return -EINVAL;
	(*taken)->references++;
	return 0;
}

/* The strides of @a and @c count elements, or are 0. */
static int set_rows(struct ork_gemm *gemm, struct ork_rows a, struct ork_rows c,
		    struct ork_error *err)
{
	if (ork_resolve_stride(&a.stride, "A", 'K', gemm->b->desc.k, err) ||
	    ork_resolve_stride(&c.stride, "C", 'N', gemm->b->desc.n, err))
		return -EINVAL;
	gemm->a = a;
	gemm->c = c;
	gemm->a.stride *= ork_value_bytes(&gemm->b->layout, gemm->a_format);
	gemm->c.stride *= ork_c_value_bytes(gemm);
	if (a.index || c.index || gemm->b->source)
		gemm->m_padded = ork_padded_rows(gemm->m);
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

	return !ork_buffer_flags(buffer) && !ork_layout_type(layout)->narrow_sums &&
	       layout->slices == 1 && gemm->b->desc.k == layout->k_padded &&
	       (gemm->m == 1 || gemm->a.stride == ork_a_row_bytes(gemm)) &&
	       offset_in(buffer, &gemm->a) % ork_operand_align(DRM_ORK_ACTIVATION) == 0;
}

/* What keeps the NPU's own output from being C, or NULL. */
static const char *in_place_obstacle(const struct ork_gemm *gemm, const struct ork_buffer *buffer)
{
	const struct ork_layout *layout = &gemm->b->layout;

	if (ork_layout_type(layout)->narrow_sums || gemm->scaled)
		return "int4 and scaled results need the CPU";
	if (layout->slices > 1)
		return "K takes several slices, which the CPU adds up";
	if (gemm->b->desc.n != layout->n_padded)
		return "N is not a multiple of 32 (int8) or 16 (fp16)";
	if (gemm->m > 1 && gemm->c.stride != ork_c_row_bytes(gemm))
		return "its rows are not dense";
	if (ork_part_count(layout) > 1 || (gemm->m > 1 && ork_panel_count(layout) > 1))
		return "N is too wide for one program";
	if (offset_in(buffer, &gemm->c) % ork_operand_align(DRM_ORK_OUTPUT))
		return "it does not start on a 64-byte line";
	if (ork_buffer_space(buffer) != (gemm->b->parts ? gemm->b->parts->space : 0))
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
		gemm->m_padded = gemm->m;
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
	gemm->m_padded = gemm->m;
	gemm->c_buffer = op->c_buffer;
	return 0;
}

int ork_read_op(struct ork_gemm *gemm, struct ork_context *context, const void *ops, size_t i,
		const struct ork_threads *threads, struct ork_error *err)
{
	const struct ork_op *op = (const struct ork_op *)ops + i;
	struct ork_source source = { .desc.layer = false };
	struct ork_weight *weight;
	int ret = op->b ? ork_source_of_weight(&source, op->b, true, err) : 0;

	if (ret)
		return ret;
	if (!op->weight == !op->b || !op->a || !op->c)
		return ork_fail(err, -EINVAL, "a matmul needs a weight or else a B, an A and a C");
	if (RESERVED_USED(op, 1))
		return ork_fail(err, -EINVAL, "the matmul's reserved fields are not zero");
	if ((op->a_scales || op->b_scales) && !(op->flags & ORK_OP_SCALED))
		return ork_fail(err, -EINVAL, "scales were given without ORK_OP_SCALED");
	ret = take_weight(&weight, context, op->weight, &source, threads, err);
	if (ret)
		return ret;
	ret = ork_gemm_init(gemm, &weight->b, op->m, op->flags, err);
	gemm->epilogue.a_scales = op->a_scales;
	if (op->b_scales)
		gemm->epilogue.b_scales = op->b_scales;
	if (!ret)
		ret = set_rows(gemm, (struct ork_rows){ (uint8_t *)op->a, op->a_stride, NULL },
			       (struct ork_rows){ op->c, op->c_stride, NULL }, err);
	return ret ? ret : set_buffers(gemm, op, err);
}

int ork_read_linear_op(struct ork_gemm *gemm, struct ork_context *context, const void *ops,
		       size_t i, const struct ork_threads *threads, struct ork_error *err)
{
	const struct ork_linear_op *op = (const struct ork_linear_op *)ops + i;
	uint8_t *a = op->a ? (uint8_t *)op->a : (uint8_t *)op->a_fp16;
	struct ork_source source = { .desc.layer = true };
	struct ork_weight *weight;
	int ret;

	if (RESERVED_USED(op, 2))
		return ork_fail(err, -EINVAL, "the op's reserved fields are not zero");
	if (!op->m)
		return 0;
	if (!op->layer == !op->b || !op->c || !op->a == !op->a_fp16)
		return ork_fail(
			err, -EINVAL,
			"an op needs a layer or else a B, a C, and an A: either a or a_fp16");
	ret = op->b ? ork_source_of_layer(&source, op->b, err) : 0;
	if (!ret)
		ret = take_weight(&weight, context, op->layer, &source, threads, err);
	if (ret)
		return ret;
	ret = ork_gemm_init(gemm, &weight->b, op->m, 0, err);
	gemm->a_format = op->a ? ORK_FLOAT32 : ORK_FLOAT16;
	gemm->epilogue.bias = op->bias;
	if (!ret && op->fusion)
		ret = ork_read_fusion(gemm, op->fusion, err);
	return ret ? ret
		   : set_rows(gemm, (struct ork_rows){ a, op->a_stride, op->a_rows },
			      (struct ork_rows){ (uint8_t *)op->c, op->c_stride, op->c_rows }, err);
}
