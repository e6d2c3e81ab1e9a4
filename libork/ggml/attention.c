// SPDX-License-Identifier: MIT
/* FLASH_ATTN_EXT. */
#include <math.h>
#include <ork/attention.h>

#include "backend.h"

/* Each costs the matmuls their copies of the weights, and a pause. */
#define MAX_FAILURES 2

enum source {
	Q,
	K,
	V,
	MASK,
	SINKS,
	SOURCES
};
enum parameter {
	SCALE,
	MAX_BIAS,
	SOFTCAP,
	PRECISION,
	PARAMETERS
};

static int failures; /* in a row */

static float parameter(const struct ggml_tensor *node, enum parameter which)
{
	float value;

	memcpy(&value, &node->op_params[which], sizeof(value));
	return value;
}

/* Under that setting the types would change twice in a layer, for 107 ms each time. */
static bool resets_between_types(void)
{
	static int setting;

	if (!setting) {
		FILE *file = fopen("/sys/module/ork_npu/parameters/reset_on_type_change", "re");

		setting = file ? fgetc(file) : EOF;
		if (file)
			fclose(file);
	}
	return setting == 'Y';
}

static bool is_one_or(int64_t count, int64_t all)
{
	return count == 1 || count == all;
}

static bool is_readable(const struct ggml_tensor *tensor, int64_t batches)
{
	const struct ggml_type_traits *traits = ggml.get_type_traits(tensor->type);

	return (tensor->type == GGML_TYPE_F32 || traits->to_float) &&
	       tensor->nb[0] == traits->type_size && is_one_or(tensor->ne[3], batches) &&
	       ggml.nelements(tensor) && ggml.nelements(tensor) <= UINT32_MAX;
}

static bool is_understood(const struct ggml_tensor *node)
{
	const struct ggml_tensor *q = node->src[Q], *k = node->src[K], *v = node->src[V];
	const struct ggml_tensor *mask = node->src[MASK], *sinks = node->src[SINKS];

	for (size_t i = SOURCES; i < ARRAY_SIZE(node->src); i++)
		if (node->src[i])
			return false;
	for (size_t i = PARAMETERS; i < ARRAY_SIZE(node->op_params); i++)
		if (node->op_params[i])
			return false;
	if (mask &&
	    (mask->type != GGML_TYPE_F16 || !is_readable(mask, q->ne[3]) ||
	     mask->ne[0] < k->ne[1] || mask->ne[1] < q->ne[1] || !is_one_or(mask->ne[2], q->ne[2])))
		return false;
	if (sinks && (sinks->type != GGML_TYPE_F32 || !ggml.is_contiguous(sinks)))
		return false;
	return (!node->op_params[PRECISION] || node->op_params[PRECISION] == GGML_PREC_F32) &&
	       parameter(node, SCALE) != 0 && q->type == GGML_TYPE_F32 &&
	       is_readable(q, q->ne[3]) && is_readable(k, q->ne[3]) && is_readable(v, q->ne[3]) &&
	       k->ne[1] == v->ne[1] && k->ne[2] == v->ne[2] && node->type == GGML_TYPE_F32 &&
	       ggml.is_contiguous(node);
}

static void widen(void *traits, const void *row, float *values, size_t count)
{
	((const struct ggml_type_traits *)traits)->to_float(row, values, (int64_t)count);
}

static struct ork_tensor tensor_of(const struct ggml_tensor *from)
{
	struct ork_tensor tensor = {
		.data = from->data,
		.format = from->type == GGML_TYPE_F16 ? ORK_FLOAT16 : ORK_FLOAT32,
		.strides = { from->nb[1], from->nb[2], from->nb[3] },
	};

	for (int i = 1; i < 4; i++)
		if (from->ne[i] == 1 || !from->nb[i])
			tensor.broadcast |= ORK_BROADCAST_ROWS << (i - 1);
	if (from->type != GGML_TYPE_F16 && from->type != GGML_TYPE_F32) {
		tensor.widen = widen;
		tensor.user = (void *)ggml.get_type_traits(from->type);
	}
	return tensor;
}

/* ALiBi's: a geometric series for a power of two of heads, and for the rest the terms in between.
 */
static float *slopes_of(uint32_t heads, float max_bias)
{
	float *slopes = checked(calloc(heads, sizeof(*slopes)));
	uint32_t whole = 1U << (31 - __builtin_clz(heads));

	for (uint32_t head = 0; head < heads; head++)
		slopes[head] =
			exp2f(-max_bias / (float)whole *
			      (head < whole ? (float)head + 1 : (float)(head - whole) + 0.5F));
	return slopes;
}

static bool run(struct pass *pass, const struct ggml_tensor *node)
{
	const struct ggml_tensor *q = node->src[Q], *k = node->src[K], *mask = node->src[MASK];
	float max_bias = parameter(node, MAX_BIAS);
	float *slopes = mask && max_bias > 0 ? slopes_of(q->ne[2], max_bias) : NULL;
	const struct ork_attention_op op = {
		.batches = q->ne[3],
		.heads = q->ne[2],
		.kv_heads = k->ne[2],
		.tokens = q->ne[1],
		.keys = k->ne[1],
		.width = q->ne[0],
		.value_width = node->ne[0],
		.q = tensor_of(q),
		.k = tensor_of(k),
		.v = tensor_of(node->src[V]),
		.mask = mask ? tensor_of(mask) : (struct ork_tensor){ 0 },
		.result = node->data,
		.result_strides = { node->nb[2], node->nb[1], node->nb[3] },
		.scale = parameter(node, SCALE),
		.softcap = parameter(node, SOFTCAP),
		.slopes = slopes,
		.sinks = node->src[SINKS] ? node->src[SINKS]->data : NULL,
	};
	struct ork_report report;
	struct ork_error err;
	int ret = ork_attention_run(npu.context, &op, &(struct ork_threads){ cpu_for, pass->cpu },
				    &report, &err);

	free(slopes);
	/* None of these says anything against the matmuls. */
	if (is_refusal(ret) || ret == -EOPNOTSUPP)
		return false;
	/* While nothing else works either, a failure says nothing against attention. */
	failures = ret ? failures + !npu.failing : 0;
	matmul_passed(ret, &report, &err);
	if (failures == MAX_FAILURES)
		say("attention stays on the CPU: %s", err.message);
	return !ret;
}

void attention_run(struct pass *pass, int at)
{
	struct ggml_tensor *node = pass->graph->nodes[at];

	/* The mask, by which the cost goes, may be among what is queued. */
	if (is_understood(node) && node->src[Q]->ne[1] >= PROMPT_TOKENS && cpu_flush(pass->cpu) &&
	    cost_favours_attention(node)) {
		npu_lock();
		if (failures < MAX_FAILURES && !resets_between_types() && npu_ready() &&
		    run(pass, node))
			pass->results[at] = node->data;
		npu_unlock();
	}
	if (!pass->results[at])
		cpu_queue(pass->cpu, node, NULL);
}
