// SPDX-License-Identifier: MIT
/* How libork reads each matrix of a weight, and at which precision. */
#include "backend.h"

/* The multiple of K that libork's own loops take. */
#define EXPANDED_K 256

static int read_rows(void *user, uint32_t first, uint32_t count, float *rows)
{
	const struct matrix *matrix = user;
	const struct ggml_tensor *weight = matrix->weight;
	const struct ggml_type_traits *type = ggml.get_type_traits(weight->type);

	for (size_t i = first; i < first + count; i++, rows += weight->ne[0])
		type->to_float(matrix->data + i * weight->nb[1], rows, weight->ne[0]);
	return 0;
}

static void describe(struct matrix *matrix, const struct ggml_tensor *weight, int64_t i)
{
	struct ork_linear_source *source = &matrix->source;

	matrix->weight = weight;
	matrix->data = slice_of(weight, i % weight->ne[2], i / weight->ne[2]);
	*source = (struct ork_linear_source){ .precision = npu.precision,
					      .k = weight->ne[0],
					      .n = weight->ne[1] };
	if (weight->type == GGML_TYPE_F32 || weight->type == GGML_TYPE_F16) {
		source->format = weight->type == GGML_TYPE_F32 ? ORK_FLOAT32 : ORK_FLOAT16;
		source->data = matrix->data;
		source->k_stride = 1;
		source->n_stride = weight->nb[1] / weight->nb[0];
	} else {
		source->read = read_rows;
		source->user = matrix;
	}
}

void source_for_copy(struct matrix *matrix, const struct home *home,
		     const struct ggml_tensor *weight, int64_t i)
{
	describe(matrix, weight, i);
	matrix->source.input_mean_squares = imatrix_sums(home, weight, i);
	if (matrix->source.input_mean_squares)
		matrix->source.precision = ORK_PRECISION_INT4;
}

uint32_t source_fast_format(const struct ggml_tensor *weight)
{
	if (npu.precision != ORK_PRECISION_INT8 || weight->ne[0] % EXPANDED_K)
		return 0;
	return weight->type == GGML_TYPE_Q4_0	? ORK_GGUF_Q4_0
	       : weight->type == GGML_TYPE_Q4_K ? ORK_GGUF_Q4_K
	       : weight->type == GGML_TYPE_Q6_K ? ORK_GGUF_Q6_K
						: 0;
}

void source_for_run(struct matrix *matrix, const struct ggml_tensor *weight, int64_t i)
{
	static float ones[ORK_LINEAR_MAX_K];
	struct ork_linear_source *source = &matrix->source;

	describe(matrix, weight, i);
	if (source_fast_format(weight)) {
		source->format = source_fast_format(weight);
		source->data = matrix->data;
		source->n_stride = (ptrdiff_t)weight->nb[1];
		source->read = NULL;
	} else if (npu.precision == ORK_PRECISION_INT8 &&
		   ggml.get_type_traits(weight->type)->is_quantized) {
		/* Finding scales takes another pass, and the quiet rows that they save are lost. */
		for (size_t k = source->k; k-- && ones[k] == 0;)
			ones[k] = 1;
		source->input_scales = ones;
	}
}
