// SPDX-License-Identifier: GPL-2.0-only
/*
 * What whisper.cpp times as encoding: the convolutions, the encoder, and the keys and values that
 * the decoder takes from it. The nodes are those of its three graphs, here in one.
 */
#include <math.h>

#include "graph.h"

#define EPSILON 1e-5F
#define MELS 80
#define TAPS 3

static struct ggml_tensor *stored(struct graph *g, const char *name, enum ggml_type type,
				  int64_t ne0, int64_t ne1)
{
	return weights_find(g->weights->stored, name, type, ne0, ne1);
}

static struct ggml_tensor *convolve(struct graph *g, const char *name, struct ggml_tensor *x,
				    int stride)
{
	int64_t width = g->model->hidden;
	struct ggml_tensor *taps = stored(g, name, GGML_TYPE_F16, TAPS * x->ne[1], width);

	taps = ggml_reshape_3d(g->context, taps, TAPS, x->ne[1], width);
	x = ggml_conv_1d_ph(g->context, taps, x, stride, 1);
	x = ggml_add(g->context, x, stored(g, name, GGML_TYPE_F32, 1, width));
	return ggml_gelu(g->context, x);
}

static struct ggml_tensor *add_bias(struct graph *g, struct ggml_tensor *x)
{
	return ggml_add(g->context, x, graph_vector(g, "bias", x->ne[0]));
}

static struct ggml_tensor *norm(struct graph *g, struct ggml_tensor *x)
{
	x = ggml_norm(g->context, x, EPSILON);
	return add_bias(g, ggml_mul(g->context, x, graph_vector(g, "norm", x->ne[0])));
}

static void store(struct graph *g, struct ggml_tensor *x, struct ggml_tensor *cache)
{
	cache = ggml_view_1d(g->context, cache, ggml_nelements(x), 0);
	ggml_build_forward_expand(g->nodes, ggml_cpy(g->context, x, cache));
}

/* All layers share one padded copy. */
static struct ggml_tensor *pad(struct graph *g, const char *name, struct ggml_tensor *x)
{
	struct ggml_tensor *cache = weights_find(g->weights->caches, name, GGML_TYPE_F16, x->ne[0],
						 GGML_PAD(x->ne[1], KEY_PADDING));

	store(g, x, cache);
	return ggml_view_3d(g->context, cache, g->model->head, cache->ne[1], g->model->heads,
			    cache->nb[1], ggml_row_size(cache->type, g->model->head), 0);
}

static struct ggml_tensor *attend(struct graph *g, struct ggml_tensor *x)
{
	int64_t width = x->ne[0], tokens = x->ne[1];
	struct ggml_tensor *q = add_bias(g, graph_linear(g, "attn_q", x, width));
	struct ggml_tensor *k = pad(g, "pad_k", graph_linear(g, "attn_k", x, width));
	struct ggml_tensor *v = pad(g, "pad_v", add_bias(g, graph_linear(g, "attn_v", x, width)));

	q = ggml_reshape_3d(g->context, q, g->model->head, g->model->heads, tokens);
	x = ggml_flash_attn_ext(g->context, ggml_permute(g->context, q, 0, 2, 1, 3), k, v, NULL,
				1 / sqrtf((float)g->model->head), 0, 0);
	x = ggml_reshape_2d(g->context, x, width, tokens);
	return add_bias(g, graph_linear(g, "attn_output", x, width));
}

static struct ggml_tensor *feed_forward(struct graph *g, struct ggml_tensor *x)
{
	x = ggml_gelu(g->context, add_bias(g, graph_linear(g, "ffn_up", x, g->model->ffn)));
	return add_bias(g, graph_linear(g, "ffn_down", x, g->model->hidden));
}

/* The decoder has as many layers as the encoder. */
static void prepare_decoder(struct graph *g, struct ggml_tensor *x)
{
	int64_t width = x->ne[0], keys = GGML_PAD(x->ne[1], KEY_PADDING);
	struct ggml_tensor *k = graph_linear(g, "cross_attn_k", x, width);
	struct ggml_tensor *v = add_bias(g, graph_linear(g, "cross_attn_v", x, width));

	k = ggml_scale(g->context, k, powf((float)g->model->head, -0.25F));
	store(g, k, graph_cache(g, "cross_k", width, keys));
	store(g, v, graph_cache(g, "cross_v", width, keys));
}

void whisper_build(struct graph *g)
{
	uint32_t first = g->layer;
	struct ggml_tensor *x;

	g->floats = graph_input(g, GGML_TYPE_F32, 2 * (int64_t)g->extent.tokens, MELS);
	x = convolve(g, "conv2", convolve(g, "conv1", g->floats, 1), 2);
	x = ggml_cont(g->context, ggml_transpose(g->context, x));
	x = ggml_add(g->context, stored(g, "positions", GGML_TYPE_F32, x->ne[0], x->ne[1]), x);
	for (; g->layer < g->model->layers; g->layer++) {
		x = ggml_add(g->context, attend(g, norm(g, x)), x);
		x = ggml_add(g->context, feed_forward(g, norm(g, x)), x);
	}
	g->result = norm(g, x);
	for (g->layer = first; g->layer < g->model->layers; g->layer++)
		prepare_decoder(g, g->result);
}
