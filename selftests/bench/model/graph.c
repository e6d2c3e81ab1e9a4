// SPDX-License-Identifier: GPL-2.0-only
#include "graph.h"

#include <math.h>

#include "lib/must.h"

#define MAX_NODES 4096

void graph_create(struct graph *graph, const struct architecture *model, struct weights *weights,
		  struct extent extent)
{
	size_t size =
		MAX_NODES * ggml_tensor_overhead() + ggml_graph_overhead_custom(MAX_NODES, false);

	*graph = (struct graph){ .model = model, .weights = weights, .extent = extent };
	graph->context = ggml_init((struct ggml_init_params){ size, NULL, true });
	graph->nodes = ggml_new_graph_custom(graph->context, MAX_NODES, false);
	graph->layer = model->layers - extent.layers;
	model->build(graph);
	ggml_set_output(graph->result);
	ggml_build_forward_expand(graph->nodes, graph->result);
}

void graph_destroy(struct graph *graph)
{
	ggml_free(graph->context);
}

void graph_set_inputs(const struct graph *graph)
{
	const ggml_fp16_t hidden = ggml_fp32_to_fp16(-INFINITY);
	const struct extent *e = &graph->extent;

	weights_randomise(graph->floats);
	for (uint32_t i = 0; graph->mask && i < e->tokens; i++) {
		ggml_fp16_t *row = (ggml_fp16_t *)graph->mask->data + i * graph->mask->ne[0];

		((int32_t *)graph->positions->data)[i] = (int32_t)(e->past + i);
		((int64_t *)graph->cells->data)[i] = e->past + i;
		for (int64_t key = 0; key < graph->mask->ne[0]; key++)
			row[key] = key > e->past + i ? hidden : 0;
	}
	for (uint32_t i = 0; graph->output_rows && i < e->outputs; i++)
		((int32_t *)graph->output_rows->data)[i] = (int32_t)(e->tokens - e->outputs + i);
}

struct ggml_tensor *graph_input(struct graph *graph, enum ggml_type type, int64_t ne0, int64_t ne1)
{
	struct ggml_tensor *input = ggml_new_tensor_2d(graph->context, type, ne0, ne1);

	ggml_set_input(input);
	return input;
}

static struct ggml_tensor *of_layer(const struct graph *graph, struct ggml_context *context,
				    const char *name, enum ggml_type type, int64_t ne0, int64_t ne1)
{
	char full[GGML_MAX_NAME];

	snprintf(full, sizeof(full), "blk.%u.%s.weight", graph->layer, name);
	return weights_find(context, full, type, ne0, ne1);
}

struct ggml_tensor *graph_vector(struct graph *graph, const char *name, int64_t length)
{
	return of_layer(graph, graph->weights->stored, name, GGML_TYPE_F32, length, 1);
}

struct ggml_tensor *graph_cache(struct graph *graph, const char *name, int64_t ne0, int64_t ne1)
{
	return of_layer(graph, graph->weights->caches, name, GGML_TYPE_F16, ne0, ne1);
}

struct ggml_tensor *graph_linear(struct graph *graph, const char *name, struct ggml_tensor *input,
				 int64_t width)
{
	const struct file_type *file = graph->weights->file;
	bool wide = graph->layer % 2 && (!strcmp(name, "attn_v") || !strcmp(name, "ffn_down"));
	struct ggml_tensor *weight = of_layer(graph, graph->weights->stored, name,
					      wide ? file->wide : file->most, input->ne[0], width);

	return ggml_set_name(ggml_mul_mat(graph->context, weight, input), name);
}
