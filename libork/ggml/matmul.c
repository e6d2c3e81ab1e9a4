// SPDX-License-Identifier: MIT
/* MUL_MAT and MUL_MAT_ID. */
#include "backend.h"

/* A weight is packed early if a prompt this long will want it. */
#define LONG_PROMPT 512

/* The rows that one matrix of each weight multiplies. */
struct share {
	int64_t matrix, first_row;
	struct ork_linear_op op;
};

static bool has_dense_rows(const struct ggml_tensor *tensor)
{
	const struct ggml_type_traits *type = ggml.get_type_traits(tensor->type);
	size_t size = type->type_size, stride = tensor->nb[1];

	/* To libork a stride of 0 means dense, and not that a row is repeated. */
	return tensor->nb[0] == size && stride % size == 0 &&
	       (tensor->ne[1] == 1 || stride >= tensor->ne[0] / type->blck_size * size);
}

/* The first asks for wide sums, as ours are. The rest are hints, such as of a Hadamard matrix. */
static bool has_plain_parameters(const struct ggml_tensor *node)
{
	for (size_t i = 1; i < ARRAY_SIZE(node->op_params); i++)
		if (node->op_params[i] && !(i == 3 && node->op_params[i] >= PRECISION_Q8))
			return false;
	return !node->src[3] && (!node->src[2] || is_op(node, "MUL_MAT_ID"));
}

static bool suits_npu(const struct ggml_tensor *node)
{
	const struct ggml_tensor *weight = node->src[0], *input = node->src[1];

	/* The experts' router is tiny, and rounding it would choose other experts. */
	return home_of(weight) && !(weight->flags & GGML_TENSOR_FLAG_PARAM) &&
	       !strstr(weight->name, ".ffn_gate_inp") && has_dense_rows(weight) &&
	       (weight->type == GGML_TYPE_F32 || ggml.get_type_traits(weight->type)->to_float) &&
	       weight->ne[0] && weight->ne[0] <= ORK_LINEAR_MAX_K && weight->ne[1] <= INT32_MAX &&
	       (input->type == GGML_TYPE_F32 || input->type == GGML_TYPE_F16) &&
	       has_dense_rows(input) && (!node->src[2] || ggml.is_contiguous(input)) &&
	       node->type == GGML_TYPE_F32 && ggml.is_contiguous(node) &&
	       has_plain_parameters(node);
}

static bool is_touched_between(const struct ggml_cgraph *graph, int from, int to)
{
	for (int i = from; i < to; i++) {
		const struct ggml_tensor *node = graph->nodes[i];

		if (overlap(graph->nodes[to], node))
			return true;
		for (size_t j = 0; j < ARRAY_SIZE(node->src); j++)
			if (overlap(graph->nodes[to], node->src[j]))
				return true;
	}
	return false;
}

static bool is_sibling(const struct batch *batch, const struct ggml_tensor *node)
{
	const struct ggml_tensor *first = batch->nodes[0];

	if (node->op != first->op || node->src[1] != first->src[1] || node->src[2] != first->src[2])
		return false;
	for (size_t i = 0; i < batch->count; i++)
		if (node->src[0]->data == batch->nodes[i]->src[0]->data)
			return false;
	return node->src[0]->ne[2] == first->src[0]->ne[2] &&
	       node->src[0]->ne[3] == first->src[0]->ne[3] && is_wanted(node) && suits_npu(node);
}

bool matmul_collect(const struct pass *pass, int at, struct batch *batch)
{
	struct ggml_tensor **operands = pass->graph->nodes[at]->src;
	int end = MIN(at + WINDOW, pass->graph->n_nodes);

	if (!is_op(pass->graph->nodes[at], operands[2] ? "MUL_MAT_ID" : "MUL_MAT") ||
	    !suits_npu(pass->graph->nodes[at]))
		return false;
	for (int i = at; i < end && batch->count < MAX_BATCH; i++) {
		const struct ggml_tensor *node = pass->graph->nodes[i];

		if (i == at || (!pass->results[i] && is_sibling(batch, node))) {
			batch->nodes[batch->count] = node;
			batch->places[batch->count++] = i;
		}
		if (!is_view(node) &&
		    (overlap(node, operands[1]) || overlap(node, operands[2]) || home_of(node)))
			break;
	}
	return batch->count;
}

/* A matrix serves neighbouring slices of the input, in each of the two outer dimensions. */
static size_t share_slices(const struct ggml_tensor *node, struct share *shares)
{
	const struct ggml_tensor *weight = node->src[0], *input = node->src[1];
	int64_t each2 = node->ne[2] / weight->ne[2], each3 = node->ne[3] / weight->ne[3];
	int64_t step = ggml.is_contiguous(input) ? each2 * (weight->ne[2] > 1 ? 1 : each3) : 1;
	size_t count = 0;

	for (int64_t i = 0; i < node->ne[2] * node->ne[3]; i += step, count++) {
		int64_t i2 = i % node->ne[2], i3 = i / node->ne[2];

		shares[count].matrix = i3 / each3 * weight->ne[2] + i2 / each2;
		shares[count].first_row = i * node->ne[1];
		shares[count].op.m = step * node->ne[1];
		shares[count].op.a = slice_of(input, i2, i3);
	}
	return count;
}

/* Sorts the result's rows by expert, into @rows. If an id names none, all are left to the CPU. */
static size_t share_experts(const struct ggml_tensor *node, struct share *shares, uint32_t *rows)
{
	const struct ggml_tensor *input = node->src[1], *ids = node->src[2];
	int64_t total = ggml.nelements(ids), found = 0;

	for (int64_t expert = 0; expert < node->src[0]->ne[2]; expert++) {
		struct ork_linear_op *op = &shares[expert].op;

		shares[expert].matrix = expert;
		op->a = input->data;
		op->a_rows = rows + found;
		op->c_rows = rows + total + found;
		for (int64_t token = 0; token < ids->ne[1]; token++) {
			const char *chosen = (char *)ids->data + token * ids->nb[1];

			for (int64_t i = 0; i < ids->ne[0]; i++) {
				if (*(const int32_t *)(chosen + i * ids->nb[0]) != expert)
					continue;
				rows[found] = token * input->ne[1] + i % input->ne[1];
				rows[total + found++] = token * ids->ne[0] + i;
				op->m++;
			}
		}
	}
	return found == total ? node->src[0]->ne[2] : 0;
}

static struct ork_linear_op op_for(const struct share *share, const struct ggml_tensor *node,
				   const struct matrix *layers, float *result)
{
	const struct ggml_tensor *input = node->src[1];
	struct ork_linear_op op = share->op;

	op.layer = layers[share->matrix].layer;
	op.b = op.layer ? NULL : &layers[share->matrix].source;
	op.c = result + share->first_row * node->ne[0];
	op.a_stride = ggml.is_contiguous(input) ? 0 : input->nb[1] / input->nb[0];
	if (input->type == GGML_TYPE_F16) {
		op.a_fp16 = (const void *)op.a;
		op.a = NULL;
	}
	return op;
}

bool matmul_op(const struct batch *batch, size_t i, struct ork_linear_op *op)
{
	const struct ggml_tensor *node = batch->nodes[i];
	struct share all = { 0 };

	*op = all.op;
	if (!batch->layers[i])
		return false;
	share_slices(node, &all);
	*op = op_for(&all, node, batch->layers[i], node->data);
	return true;
}

bool matmul_passed(int code, const struct ork_report *report, const struct ork_error *err)
{
	if (!code)
		report_run(report);
	else if (!is_refusal(code))
		weights_lose_npu(err->message);
	return !code;
}

static void run(struct pass *pass, const struct batch *batch)
{
	const struct ggml_tensor *first = batch->nodes[0], *ids = first->src[2];
	size_t most = ids ? first->src[0]->ne[2] : first->ne[2] * first->ne[3], op_count = 0;
	struct share *shares = checked(calloc(most, sizeof(*shares)));
	struct ork_linear_op *ops = checked(calloc(batch->count * most, sizeof(*ops)));
	uint32_t *rows = ids ? checked(calloc(2 * ggml.nelements(ids), sizeof(*rows))) : NULL;
	size_t count = ids ? share_experts(first, shares, rows) : share_slices(first, shares);
	const struct ork_threads threads = { cpu_for, pass->cpu };
	struct ork_report report;
	struct ork_error err;

	for (size_t i = 0; i < batch->count && count; i++) {
		const struct ggml_tensor *node = batch->nodes[i];
		bool aside = is_touched_between(pass->graph, batch->places[0], batch->places[i]);
		void **result = &pass->results[batch->places[i]];

		*result = !batch->layers[i] ? NULL : aside ? malloc(ggml.nbytes(node)) : node->data;
		for (const struct share *share = shares; *result && share < shares + count; share++)
			ops[op_count++] = op_for(share, node, batch->layers[i], *result);
	}
	if (op_count &&
	    !matmul_passed(ork_linear_run(npu.context, ops, op_count, &threads, &report, &err),
			   &report, &err)) {
		for (size_t i = 0; i < batch->count; i++) {
			if (pass->results[batch->places[i]] != batch->nodes[i]->data)
				free(pass->results[batch->places[i]]);
			pass->results[batch->places[i]] = NULL;
		}
	}
	free(rows);
	free(ops);
	free(shares);
}

bool matmul_pays(const struct pass *pass, const struct batch *batch)
{
	return cost_favours_npu(pass, batch, tokens_of(batch->nodes[0]));
}

bool matmul_ready(struct pass *pass)
{
	bool flushed;

	npu_unlock();
	flushed = cpu_flush(pass->cpu);
	npu_lock();
	return flushed && npu_ready();
}

void matmul_pack(struct pass *pass, struct batch *batch)
{
	bool mapped = home_of(batch->nodes[0]->src[0])->file >= 0;

	weights_pack(batch, mapped && cost_favours_npu(pass, batch, 1), pass->cpu);
}

/* A program's warm-up is a short prompt, and can spare its first request the packing. */
static bool packs_early(const struct pass *pass, const struct batch *batch)
{
	const struct ggml_tensor *node = batch->nodes[0], *weight = node->src[0];

	return home_of(weight)->file >= 0 && tokens_of(node) > 1 && weight_is_new(weight) &&
	       cost_favours_npu(pass, batch, LONG_PROMPT);
}

static void try_npu(struct pass *pass, struct batch *batch)
{
	bool pays = matmul_pays(pass, batch);

	if ((!pays && !packs_early(pass, batch)) || !matmul_ready(pass))
		return;
	matmul_pack(pass, batch);
	if (pays)
		run(pass, batch);
}

void matmul_run(struct pass *pass, int at)
{
	struct ggml_tensor *node = pass->graph->nodes[at], *repacked = NULL;
	struct batch batch = { 0 };

	npu_lock();
	if (matmul_collect(pass, at, &batch)) {
		try_npu(pass, &batch);
		repacked = pass->results[at] ? NULL : weight_repacked(node);
	}
	npu_unlock();
	if (!pass->results[at])
		cpu_queue(pass->cpu, node, repacked);
}
