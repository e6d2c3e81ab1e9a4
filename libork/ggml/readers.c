// SPDX-License-Identifier: MIT
/* Who reads a node's result, and who changes a tensor. */
#include "backend.h"

/* In the program's whole graph, of which ours may be a part. */
static int32_t use_count(const struct ggml_cgraph *graph, const struct ggml_tensor *node)
{
	const struct ggml_hash_set *set = &graph->visited_hash_set;

	for (size_t tries = 0; graph->use_counts && tries < set->size; tries++) {
		size_t at = (((uintptr_t)node >> 4) + tries) % set->size;

		if (!(set->used[at / 32] >> at % 32 & 1))
			break;
		if (set->keys[at] == node)
			return graph->use_counts[at];
	}
	return -1;
}

static bool reads(const struct ggml_tensor *reader, const struct ggml_tensor *node)
{
	for (size_t i = 0; i < ARRAY_SIZE(reader->src); i++)
		if (reader->src[i] == node)
			return true;
	return false;
}

/*
 * The scheduler cuts a graph after each node that a callback asks for, and the callback may then
 * read that node's sources too, as llama-imatrix does. No count shows that.
 */
bool is_private(const struct pass *pass, const struct ggml_tensor *node, size_t readers)
{
	/* An older llama.cpp may read its embeddings from this, without flagging it. */
	if (!ggml.marks_work && !strcmp(node->name, "result_norm"))
		return false;
	return use_count(pass->graph, node) == (int32_t)readers &&
	       !(node->flags & GGML_TENSOR_FLAG_OUTPUT) && (!node->view_src || is_view(node)) &&
	       !reads(pass->graph->nodes[pass->graph->n_nodes - 1], node);
}

int sole_reader(const struct pass *pass, int at)
{
	struct ggml_tensor **nodes = pass->graph->nodes;

	if (!is_private(pass, nodes[at], 1))
		return -1;
	for (int i = at + 1; i < MIN(at + WINDOW, pass->graph->n_nodes); i++)
		if (reads(nodes[i], nodes[at]))
			return is_wanted(nodes[i]) && !pass->results[i] ? i : -1;
	return -1;
}

bool is_written_between(const struct pass *pass, const struct ggml_tensor *tensor, int from, int to)
{
	for (int i = from; i < to; i++)
		if (overlap(pass->graph->nodes[i], tensor) && !is_view(pass->graph->nodes[i]))
			return true;
	return false;
}
