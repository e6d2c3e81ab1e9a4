// SPDX-License-Identifier: GPL-2.0-only
/* Qwen3, with the nodes and their order as in llama.cpp, from the tokens' embeddings on. */
#include <math.h>

#include "graph.h"

#define EPSILON 1e-6F
#define TRAINED_CONTEXT 40960
#define ROPE_BASE 1e6F

static struct ggml_tensor *norm(struct graph *g, const char *name, struct ggml_tensor *x)
{
	x = ggml_set_name(ggml_rms_norm(g->context, x, EPSILON), name);
	return ggml_set_name(ggml_mul(g->context, x, graph_vector(g, name, x->ne[0])), name);
}

static struct ggml_tensor *project(struct graph *g, const char *name, struct ggml_tensor *x,
				   int64_t heads)
{
	return ggml_reshape_3d(g->context, graph_linear(g, name, x, heads * g->model->head),
			       g->model->head, heads, x->ne[1]);
}

static struct ggml_tensor *rope(struct graph *g, struct ggml_tensor *x)
{
	return ggml_rope_ext(g->context, x, g->positions, NULL, (int)g->model->head,
			     GGML_ROPE_TYPE_NEOX, TRAINED_CONTEXT, ROPE_BASE, 1, 0, 1, 32, 1);
}

/* Stores @x, and returns all the keys or values that attention is to see. */
static struct ggml_tensor *remember(struct graph *g, const char *name, struct ggml_tensor *x)
{
	int64_t width = x->ne[0] * x->ne[1], keys = g->mask->ne[0];
	struct ggml_tensor *cache = graph_cache(g, name, width, g->extent.context);
	struct ggml_tensor *rows = ggml_view_2d(g->context, x, width, x->ne[2], x->nb[2], 0);

	ggml_build_forward_expand(g->nodes, ggml_set_rows(g->context, cache, rows, g->cells));
	cache = ggml_view_4d(g->context, cache, x->ne[0], x->ne[1], keys, 1,
			     ggml_row_size(cache->type, x->ne[0]), cache->nb[1], cache->nb[2], 0);
	return ggml_permute(g->context, cache, 0, 2, 1, 3);
}

static struct ggml_tensor *attend(struct graph *g, struct ggml_tensor *x)
{
	const struct architecture *model = g->model;
	struct ggml_tensor *q = project(g, "attn_q", x, model->heads);
	struct ggml_tensor *k = project(g, "attn_k", x, model->kv_heads);
	struct ggml_tensor *v = project(g, "attn_v", x, model->kv_heads);

	q = rope(g, norm(g, "attn_q_norm", q));
	k = rope(g, norm(g, "attn_k_norm", k));
	ggml_build_forward_expand(g->nodes, q);
	ggml_build_forward_expand(g->nodes, v);
	ggml_build_forward_expand(g->nodes, k);
	k = remember(g, "cache_k", k);
	v = remember(g, "cache_v", v);
	q = ggml_view_4d(g->context, q, q->ne[0], q->ne[1], q->ne[2], 1, q->nb[1], q->nb[2],
			 q->nb[3], 0);
	x = ggml_flash_attn_ext(g->context, ggml_permute(g->context, q, 0, 2, 1, 3), k, v, g->mask,
				1 / sqrtf((float)model->head), 0, 0);
	ggml_prec_set_acc(x, GGML_PREC_F32);
	x = ggml_reshape_2d(g->context, x, x->ne[0] * x->ne[1], x->ne[2]);
	ggml_build_forward_expand(g->nodes, x);
	return graph_linear(g, "attn_output", x, model->hidden);
}

static struct ggml_tensor *feed_forward(struct graph *g, struct ggml_tensor *x)
{
	struct ggml_tensor *up = graph_linear(g, "ffn_up", x, g->model->ffn);
	struct ggml_tensor *gate = graph_linear(g, "ffn_gate", x, g->model->ffn);

	return graph_linear(g, "ffn_down", ggml_swiglu_split(g->context, gate, up), x->ne[0]);
}

void qwen3_build(struct graph *g)
{
	const struct extent *e = &g->extent;
	struct ggml_tensor *x, *output;

	x = g->floats = graph_input(g, GGML_TYPE_F32, g->model->hidden, e->tokens);
	g->positions = graph_input(g, GGML_TYPE_I32, e->tokens, 1);
	g->cells = graph_input(g, GGML_TYPE_I64, e->tokens, 1);
	g->mask = graph_input(g, GGML_TYPE_F16, GGML_PAD(e->past + e->tokens, KEY_PADDING),
			      e->tokens);
	g->output_rows = graph_input(g, GGML_TYPE_I32, e->outputs, 1);
	for (; g->layer < g->model->layers; g->layer++) {
		struct ggml_tensor *attended = attend(g, norm(g, "attn_norm", x));

		if (g->layer + 1 == g->model->layers) {
			attended = ggml_get_rows(g->context, attended, g->output_rows);
			x = ggml_get_rows(g->context, x, g->output_rows);
		}
		x = ggml_add(g->context, attended, x);
		x = ggml_add(g->context, feed_forward(g, norm(g, "ffn_norm", x)), x);
	}
	x = norm(g, "output_norm", x);
	ggml_set_output(x);
	output = weights_find(g->weights->stored, "output.weight", g->weights->file->output,
			      x->ne[0], e->vocabulary);
	g->result = ggml_set_name(ggml_mul_mat(g->context, output, x), "output");
}
