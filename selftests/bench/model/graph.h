/* SPDX-License-Identifier: GPL-2.0-only */
/* One batch of a model, as the graph that the model's own program builds for it. */
#ifndef MODEL_GRAPH_H
#define MODEL_GRAPH_H

#include "weights.h"

/* Both programs pad the keys that attention sees to a multiple of this. */
#define KEY_PADDING 256

struct graph;

struct architecture {
	void (*build)(struct graph *graph);
	uint32_t layers, hidden, ffn, heads, kv_heads, head, vocabulary;
	uint32_t batch; /* the most tokens in one graph */
};

struct extent {
	uint32_t layers; /* the model's last ones */
	uint32_t vocabulary;
	uint32_t context; /* the tokens that the cache has room for */
	uint32_t past, tokens;
	uint32_t outputs; /* the last tokens, whose logits are wanted */
};

struct graph {
	const struct architecture *model;
	struct weights *weights;
	struct extent extent;
	struct ggml_context *context;
	struct ggml_cgraph *nodes;
	uint32_t layer; /* being built */
	/* An input that the model lacks is NULL. */
	struct ggml_tensor *floats, *positions, *cells, *mask, *output_rows;
	struct ggml_tensor *result;
};

void graph_create(struct graph *graph, const struct architecture *model, struct weights *weights,
		  struct extent extent);
void graph_set_inputs(const struct graph *graph);
void graph_destroy(struct graph *graph);

/* For the builders. Tensors have GGUF's names, by which the backend may treat them. */
struct ggml_tensor *graph_input(struct graph *graph, enum ggml_type type, int64_t ne0, int64_t ne1);
struct ggml_tensor *graph_vector(struct graph *graph, const char *name, int64_t length);
struct ggml_tensor *graph_cache(struct graph *graph, const char *name, int64_t ne0, int64_t ne1);
/* @input times the layer's matrix of that name. */
struct ggml_tensor *graph_linear(struct graph *graph, const char *name, struct ggml_tensor *input,
				 int64_t width);

void qwen3_build(struct graph *graph);
void whisper_build(struct graph *graph);

#endif /* MODEL_GRAPH_H */
