// SPDX-License-Identifier: GPL-2.0-only
/* Runs a small node of each kind on one thread, for the script "cycles" to trace. */
#include <ggml-backend.h>
#include <ggml-cpu.h>
#include <math.h>

#include "bench/estimate/probe.h"
#include "cycles.h"
#include "lib/must.h"

#define HALF_MINUS_INFINITY 0xfc00
#define SOME_POSITION 300

static struct ggml_context *context;
static struct ggml_threadpool *pool;

/* Only ggml's table of GELU is made with it, which would be most of the trace. */
float tanhf(float x)
{
	return x;
}

static void probe(int kind, int point, struct ggml_tensor *node)
{
	struct ggml_cgraph *graph = ggml_new_graph_custom(context, 16, false);
	struct ggml_cplan plan;

	ggml_build_forward_expand(graph, node);
	plan = ggml_graph_plan(graph, 1, pool);
	plan.work_data = must_alloc(plan.work_size, 1);
	printf("%d 1 %s\n", kind * POINTS + point, ggml_op_desc(node));
	probe_mark();
	ggml_graph_compute(graph, &plan);
	probe_mark();
	free(plan.work_data);
}

/* Its values are zeros, in fresh memory. */
static struct ggml_tensor *matrix(enum ggml_type type, int64_t ne0, int64_t ne1)
{
	return ggml_new_tensor_2d(context, type, ne0, ne1);
}

/* Some loops have a short cut for zeros. */
static struct ggml_tensor *floats(int64_t ne0, int64_t ne1)
{
	struct ggml_tensor *x = matrix(GGML_TYPE_F32, ne0, ne1);

	for (int64_t i = 0; i < ne0; i++)
		((float *)x->data)[i] = (float)(i * 37 % 101 - 50) / 25;
	for (int64_t row = 1; row < ne1; row++)
		memcpy((char *)x->data + row * x->nb[1], x->data, x->nb[1]);
	return x;
}

static void probe_rows(int point, int64_t width)
{
	struct ggml_tensor *x = floats(width, TRACED_ROWS), *row = floats(width, 1);
	struct ggml_tensor *halves = matrix(GGML_TYPE_F16, width, TRACED_ROWS);
	struct ggml_tensor *positions = matrix(GGML_TYPE_I32, TRACED_ROWS, 1);
	struct ggml_tensor *heads =
		ggml_reshape_3d(context, x, SHORT_ROW, width / SHORT_ROW, TRACED_ROWS);
	/* Two taps, so that the result's rows are as long as the others'. */
	struct ggml_tensor *taps = ggml_new_tensor_3d(context, GGML_TYPE_F16, 2, width / 2, 1);

	for (int i = 0; i < TRACED_ROWS; i++)
		((int32_t *)positions->data)[i] = SOME_POSITION + i;
	probe(NODE_ADD, point, ggml_add(context, x, row));
	probe(NODE_MUL, point, ggml_mul(context, x, row));
	probe(NODE_ADD_SCALAR, point, ggml_add(context, x, floats(1, TRACED_ROWS)));
	probe(NODE_SCALE, point, ggml_scale(context, x, 2));
	probe(NODE_NORM, point, ggml_norm(context, x, 1e-5F));
	probe(NODE_RMS_NORM, point, ggml_rms_norm(context, x, 1e-6F));
	probe(NODE_RMS_NORM_MUL, point, ggml_mul(context, ggml_rms_norm(context, x, 1e-6F), row));
	probe(NODE_SWIGLU, point, ggml_swiglu_split(context, x, x));
	probe(NODE_GELU, point, ggml_gelu(context, x));
	probe(NODE_ROPE, point,
	      ggml_rope(context, heads, positions, SHORT_ROW, GGML_ROPE_TYPE_NEOX));
	probe(NODE_GET_ROWS, point,
	      ggml_get_rows(context, x, matrix(GGML_TYPE_I32, TRACED_ROWS, 1)));
	probe(NODE_SET_ROWS, point,
	      ggml_set_rows(context, halves, x, matrix(GGML_TYPE_I64, TRACED_ROWS, 1)));
	probe(NODE_NARROW, point,
	      ggml_cpy(context, x, ggml_reshape_1d(context, halves, width * TRACED_ROWS)));
	probe(NODE_TRANSPOSE, point,
	      ggml_cont(context, ggml_transpose(context, floats(TRACED_ROWS, width))));
	probe(NODE_IM2COL, point,
	      ggml_im2col(context, taps, floats(TRACED_ROWS + 1, width / 2), 1, 0, 0, 0, 1, 0,
			  false, GGML_TYPE_F16));
}

static void probe_attention(int kind, int64_t width, int64_t tokens)
{
	for (int point = 0; point < POINTS; point++) {
		int64_t keys = point == 1 ? 2 * TILE : TILE;
		struct ggml_tensor *kv = matrix(GGML_TYPE_F16, width, keys);
		struct ggml_tensor *mask = matrix(GGML_TYPE_F16, keys, tokens);

		for (int64_t i = 0; point < 2 && i < keys * tokens; i++)
			((uint16_t *)mask->data)[i] = HALF_MINUS_INFINITY;
		probe(kind, point,
		      ggml_flash_attn_ext(context, floats(width, tokens), kv, kv, mask, 1, 0, 0));
	}
}

/* The first of the CPU's extra types of buffer gives a tensor its own layout, if it has one. */
static struct ggml_tensor *repacked(enum ggml_type type, int64_t k, int64_t n)
{
	ggml_backend_reg_t cpu = ggml_backend_cpu_reg();
	ggml_backend_dev_get_extra_bufts_t get_types =
		ggml_backend_reg_get_proc_address(cpu, "ggml_backend_dev_get_extra_bufts");
	struct ggml_tensor *weight = matrix(type, k, n);

	if (ggml_is_quantized(type)) {
		weight->buffer = ggml_backend_buft_alloc_buffer(
			*get_types(ggml_backend_reg_dev_get(cpu, 0)), ggml_nbytes(weight));
		MUST(!ggml_backend_buffer_init_tensor(weight->buffer, weight) && weight->extra);
	}
	return weight;
}

static void probe_matmul(int kind, enum ggml_type type, enum matmul_way way)
{
	bool many = way == OWN_MANY_ROWS;
	int64_t k = TRACED_K(many);
	struct ggml_tensor *input = floats(k, many ? MANY_TOKENS : 1);

	/* As in a convolution. */
	if (many && type == GGML_TYPE_F16)
		input = matrix(type, k, MANY_TOKENS);

	for (int point = 0; point < 2; point++) {
		int64_t n = TRACED_N << point;

		probe(kind, point,
		      ggml_mul_mat(context,
				   way == FILE_ONE_ROW ? matrix(type, k, n) : repacked(type, k, n),
				   input));
	}
}

int main(void)
{
	static const enum ggml_type types[TYPE_COUNT] = TRACED_TYPES;
	struct ggml_threadpool_params params = ggml_threadpool_params_default(1);
	const size_t size = 64 << 20;

	context = ggml_init((struct ggml_init_params){ size, must_alloc(size, 1), false });
	ggml_cpu_init();
	pool = ggml_threadpool_new(&params);
	probe(NODE_NONE, 0, ggml_reshape_1d(context, floats(1, 1), 1));
	probe_rows(0, SHORT_ROW);
	probe_rows(1, LONG_ROW);
	probe_attention(NODE_TILED_64, 64, TILE);
	probe_attention(NODE_TILED_128, 128, TILE);
	probe_attention(NODE_UNTILED_64, 64, 1);
	probe_attention(NODE_UNTILED_128, 128, 1);
	for (int i = 0; i < TYPE_COUNT * MATMUL_WAYS; i++)
		probe_matmul(NODE_MATMUL + i, types[i / MATMUL_WAYS], i % MATMUL_WAYS);
	return 0;
}
