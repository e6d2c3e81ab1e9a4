// SPDX-License-Identifier: MIT
/*
 * RoPE's cosines and sines. The CPU finds them, by turning pairs of 1 and 0, so they follow its
 * rules for bases, scales and YaRN. Layers that turn alike share a table.
 */
#include "backend.h"

struct angles {
	struct ggml_tensor node, pairs;
	int at; /* in the graph: it held up to there */
	struct angles *next;
	float values[]; /* the pairs, and then the table */
};

static void set_rows(struct ggml_tensor *tensor, float *data, int64_t width, size_t stride)
{
	tensor->data = data;
	tensor->view_src = NULL;
	tensor->ne[0] = width;
	tensor->ne[1] = 1;
	tensor->nb[1] = width * sizeof(*data);
	tensor->nb[2] = stride;
	tensor->nb[3] = stride * tensor->ne[2];
}

static struct angles *compute(struct pass *pass, const struct ggml_tensor *rope)
{
	size_t width = rope->op_params[ROPE_WIDTH];
	bool halves = rope->op_params[ROPE_MODE] == GGML_ROPE_TYPE_NEOX;
	struct angles *new =
		checked(calloc(1, sizeof(*new) + (1 + rope->ne[2]) * width * sizeof(float)));

	for (size_t i = 0; i < width / 2; i++)
		new->values[halves ? i : 2 * i] = 1;
	new->node = *rope;
	new->pairs = *rope->src[0];
	new->node.src[0] = &new->pairs;
	set_rows(&new->pairs, new->values, width, 0);
	set_rows(&new->node, new->values + width, width, width * sizeof(float));
	cpu_queue(pass->cpu, &new->node, NULL);
	new->next = pass->angles;
	pass->angles = new;
	return new;
}

static bool holds_for(const struct pass *pass, const struct angles *angles,
		      const struct ggml_tensor *rope, int at)
{
	return angles->node.src[1] == rope->src[1] && angles->node.src[2] == rope->src[2] &&
	       !memcmp(angles->node.op_params, rope->op_params, sizeof(rope->op_params)) &&
	       !is_written_between(pass, rope->src[1], angles->at, at) &&
	       !is_written_between(pass, rope->src[2], angles->at, at);
}

const float *rope_angles(struct pass *pass, const struct ggml_tensor *rope, int at)
{
	struct angles *angles = pass->angles;

	while (angles && !holds_for(pass, angles, rope, at))
		angles = angles->next;
	angles = angles ?: compute(pass, rope);
	angles->at = at;
	return angles->node.data;
}

void rope_forget(struct pass *pass)
{
	for (struct angles *next; pass->angles; pass->angles = next) {
		next = pass->angles->next;
		free(pass->angles);
	}
}
