// SPDX-License-Identifier: MIT
/* Finds the nodes before and after a matmul that libork can do in its own passes. */
#include "backend.h"

/* libork keeps heads whole, and so in the cache, if their width divides this. */
#define WIDEST_HEAD 512

/* A node that may join a chain. */
struct link {
	const struct pass *pass;
	int from, at; /* where the run is to take place, and where the node is */
	const struct ggml_tensor *input, *node;
	int64_t width; /* of the chain's first node */
};

static bool is_dense(const struct ggml_tensor *tensor)
{
	return tensor->type == GGML_TYPE_F32 && ggml.is_contiguous(tensor);
}

/* A later ggml may give the others a meaning. */
static bool has_parameters_before(const struct ggml_tensor *node, size_t end)
{
	for (size_t i = end; i < ARRAY_SIZE(node->op_params); i++)
		if (node->op_params[i])
			return false;
	return true;
}

enum ork_activation activation_of(const struct ggml_tensor *node, const char *silu,
				  const char *gelu)
{
	if (!has_parameters_before(node, 1))
		return ORK_ACTIVATION_NONE;
	if (!strcmp(ggml.op_desc(node), silu))
		return ORK_ACTIVATION_SILU;
	return strcmp(ggml.op_desc(node), gelu) ? ORK_ACTIVATION_NONE : ORK_ACTIVATION_GELU;
}

/* It already holds what the node would find in it. It may be NULL. */
static bool is_ready(const struct link *link, const struct ggml_tensor *operand)
{
	return !is_written_between(link->pass, operand, link->from, link->at);
}

/* The node's other operand, if it is an @op with @count floats, in rows like its input's. */
static const float *operand_of(const struct link *link, const char *op, int64_t count)
{
	const struct ggml_tensor *node = link->node,
				 *other = node->src[node->src[0] == link->input];

	return is_op(node, op) && is_dense(other) && other->ne[0] == node->ne[0] &&
			       ggml.nelements(other) == count && is_ready(link, other)
		       ? other->data
		       : NULL;
}

static bool take_vector(const struct link *link, const char *op, int64_t width, const float **to)
{
	*to = link->node->ne[0] == width ? operand_of(link, op, width) : NULL;
	return *to;
}

static bool take_bias(const struct link *link, struct chain *chain)
{
	return take_vector(link, "ADD", link->width, &chain->bias);
}

static bool take_activation(const struct link *link, struct chain *chain)
{
	chain->fusion.activation = activation_of(link->node, "SILU", "GELU");
	return chain->fusion.activation;
}

static bool read_norm(const struct ggml_tensor *node, struct ork_norm *norm)
{
	norm->kind = is_op(node, "RMS_NORM") ? ORK_NORM_RMS
		     : is_op(node, "NORM")   ? ORK_NORM_LAYER
					     : ORK_NORM_NONE;
	if (!has_parameters_before(node, 1) || node->src[1])
		norm->kind = ORK_NORM_NONE;
	if (norm->kind)
		memcpy(&norm->epsilon, node->op_params, sizeof(norm->epsilon));
	return norm->kind;
}

static bool has_heads(const struct link *link, const struct chain *chain)
{
	int64_t head = link->node->ne[0];

	return !(WIDEST_HEAD % head) && !(link->width % head) &&
	       (!chain->fusion.head_width || chain->fusion.head_width == head);
}

static bool take_head_norm(const struct link *link, struct chain *chain)
{
	if (!has_heads(link, chain) || !read_norm(link->node, &chain->fusion.head_norm))
		return false;
	chain->fusion.head_width = link->node->ne[0];
	return true;
}

static bool take_head_weight(const struct link *link, struct chain *chain)
{
	return take_vector(link, "MUL", chain->fusion.head_width, &chain->fusion.head_norm.weight);
}

static bool take_rope(const struct link *link, struct chain *chain)
{
	const struct ggml_tensor *node = link->node;
	int32_t mode = node->op_params[ROPE_MODE];

	if (!is_op(node, "ROPE") || node->src[0] != link->input || !has_heads(link, chain) ||
	    node->ne[0] * node->ne[1] != link->width || node->ne[3] != 1 ||
	    (mode && mode != GGML_ROPE_TYPE_NEOX) || node->op_params[ROPE_WIDTH] <= 0 ||
	    node->op_params[ROPE_OFFSET] || node->src[3] || !is_ready(link, node->src[1]) ||
	    !is_ready(link, node->src[2]))
		return false;
	chain->rope = node;
	chain->fusion.head_width = node->ne[0];
	chain->fusion.rope_width = node->op_params[ROPE_WIDTH];
	chain->fusion.pairing = mode ? ORK_PAIR_HALVES : ORK_PAIR_NEIGHBOURS;
	return true;
}

static bool take_residual(const struct link *link, struct chain *chain)
{
	chain->fusion.residual = operand_of(link, "ADD", ggml.nelements(link->node));
	return chain->fusion.residual;
}

/* The first of the rows that a SET_ROWS writes, if they follow each other. Otherwise -1. */
static int64_t first_row(const struct link *link)
{
	const struct ggml_tensor *node = link->node, *list = node->src[1];
	int64_t count = ggml.nelements(link->input) / link->width;
	const int64_t *rows = list->data;

	if (node->ne[0] != link->width || node->ne[2] * node->ne[3] != 1 ||
	    list->type != GGML_TYPE_I64 || !ggml.is_contiguous(list) || !is_ready(link, list))
		return -1;
	for (int64_t i = 1; i < count; i++)
		if (rows[i] != rows[0] + i)
			return -1;
	return rows[0] <= node->ne[1] - count ? rows[0] : -1;
}

/* Into a cache of keys or values. */
static bool take_store(const struct link *link, struct chain *chain)
{
	const struct ggml_tensor *node = link->node;
	int64_t row = is_op(node, "SET_ROWS") ? first_row(link) : is_op(node, "CPY") ? 0 : -1;

	if (row < 0 || node->src[0] != link->input || node->type != GGML_TYPE_F16 ||
	    !ggml.is_contiguous(node))
		return false;
	chain->store = (uint16_t *)node->data + row * link->width;
	chain->fusion.c_format = ORK_FLOAT16;
	return true;
}

typedef bool taker(const struct link *link, struct chain *chain);

/* It gives its input's values another shape. */
static bool is_reshape(const struct link *link)
{
	return is_view(link->node) && link->node->data == link->input->data;
}

/* Goes from reader to reader, for as long as they are among the steps, in that order. */
static void follow(const struct pass *pass, int from, struct chain *chain, taker *const *steps,
		   size_t step_count)
{
	struct ggml_tensor **nodes = pass->graph->nodes;
	struct link link = { pass, from, chain->places[0], .node = nodes[chain->places[0]] };

	link.width = link.node->ne[0];
	for (size_t count = 1, step = 0; count < MAX_CHAIN && step < step_count;) {
		bool alike;

		link.at = sole_reader(pass, link.at);
		if (link.at < 0)
			return;
		link.input = link.node;
		link.node = nodes[link.at];
		alike = is_dense(link.node) &&
			ggml.nelements(link.node) == ggml.nelements(link.input);
		chain->places[count++] = link.at;
		if (alike && is_reshape(&link))
			continue;
		while (!((alike || steps[step] == take_store) && steps[step](&link, chain)))
			if (++step == step_count)
				return;
		chain->count = count;
		step++;
	}
}

void chain_after(const struct pass *pass, int from, int at, enum reach reach, struct chain *chain)
{
	static taker *const steps[] = { take_bias,	  take_activation, take_head_norm,
					take_head_weight, take_rope,	   take_residual,
					take_store };
	const size_t counts[] = { [TO_BIAS] = 1,
				  [TO_ACTIVATION] = 2,
				  [TO_RESIDUAL] = ARRAY_SIZE(steps) - 1,
				  [TO_STORE] = ARRAY_SIZE(steps) };

	*chain = (struct chain){ .places = { at }, .count = 1 };
	follow(pass, from, chain, steps, counts[reach]);
}

static bool take_weight(const struct link *link, struct chain *chain)
{
	return take_vector(link, "MUL", link->width, &chain->fusion.norm.weight);
}

static bool take_norm_bias(const struct link *link, struct chain *chain)
{
	return take_vector(link, "ADD", link->width, &chain->fusion.norm.bias);
}

bool chain_of_norm(const struct pass *pass, int at, struct chain *chain)
{
	static taker *const steps[] = { take_weight, take_norm_bias };
	const struct ggml_tensor *node = pass->graph->nodes[at];

	*chain = (struct chain){ .places = { at }, .count = 1 };
	if (!read_norm(node, &chain->fusion.norm) || !is_dense(node) || !is_dense(node->src[0]))
		return false;
	follow(pass, at, chain, steps, ARRAY_SIZE(steps));
	return true;
}
