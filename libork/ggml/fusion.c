// SPDX-License-Identifier: MIT
/*
 * Runs a batch of matmuls together with the norm before them and the nodes after each, or a whole
 * feed-forward block. Only the last node of each chain gets its result, and that never lands on
 * anything that the run reads. So after a failure the CPU can start again from the first node.
 */
#include "backend.h"

#define MAX_MEMBERS ((MAX_BATCH + 1) * MAX_CHAIN)

struct fused {
	struct pass *pass;
	int from; /* the place of its first node, which is where it runs */
	struct chain norm; /* with a count of 0 if there is none */
	struct batch batch;
	struct chain wide[2]; /* a block's gate and up, or up alone */
	size_t wide_count;
	int glu; /* its place, or 0 */
	struct chain chains[MAX_BATCH]; /* those that end in a result */
	size_t count;
	void *results[MAX_BATCH];
	int members[MAX_MEMBERS]; /* the places of all the nodes that it stands for */
	size_t member_count;
};

static struct ggml_tensor *node_at(const struct fused *fused, int at)
{
	return fused->pass->graph->nodes[at];
}

static int end_of(const struct chain *chain)
{
	return chain->places[chain->count - 1];
}

static void add_members(struct fused *fused, const struct chain *chains, size_t count)
{
	for (const struct chain *chain = chains; chain < chains + count; chain++)
		for (size_t i = 0; i < chain->count; i++)
			fused->members[fused->member_count++] = chain->places[i];
}

static void list_members(struct fused *fused)
{
	fused->members[0] = fused->glu;
	fused->member_count = !!fused->glu;
	add_members(fused, &fused->norm, 1);
	add_members(fused, fused->wide, fused->wide_count);
	add_members(fused, fused->chains, fused->count);
}

static bool is_member(const struct fused *fused, const struct ggml_tensor *node)
{
	for (size_t i = 0; i < fused->member_count; i++)
		if (node_at(fused, fused->members[i]) == node)
			return true;
	return false;
}

static bool reads_from_outside(const struct fused *fused, const struct ggml_tensor *node,
			       const struct ggml_tensor *memory)
{
	for (size_t i = 0; i < ARRAY_SIZE(node->src); i++)
		if (overlap(memory, node->src[i]) && !is_member(fused, node->src[i]))
			return true;
	return false;
}

/* Whether the chain's result can be written early without harm to the run, or to other nodes. */
static bool has_room(const struct fused *fused, const struct chain *chain)
{
	const struct ggml_tensor *result = node_at(fused, end_of(chain));

	for (size_t i = 0; i < fused->member_count; i++) {
		const struct ggml_tensor *node = node_at(fused, fused->members[i]);

		/* A store's sources include the place that it stores to. */
		if (!(node == result && chain->store) && reads_from_outside(fused, node, result))
			return false;
	}
	for (const struct chain *other = fused->chains; other < fused->chains + fused->count;
	     other++)
		if (end_of(other) < end_of(chain) && overlap(result, node_at(fused, end_of(other))))
			return false;
	for (int i = fused->from; i < end_of(chain); i++) {
		const struct ggml_tensor *node = node_at(fused, i);

		if (!is_view(node) && !is_member(fused, node) &&
		    (overlap(result, node) || reads_from_outside(fused, node, result)))
			return false;
	}
	return true;
}

/* A store that would come too early is left to the CPU. Any other result can wait aside. */
static bool place_results(struct fused *fused)
{
	bool placed = true;

	list_members(fused);
	for (struct chain *chain = fused->chains; chain < fused->chains + fused->count; chain++) {
		if (chain->store && !has_room(fused, chain)) {
			chain_after(fused->pass, fused->from, chain->places[0], TO_RESIDUAL, chain);
			return place_results(fused);
		}
	}
	for (size_t i = 0; i < fused->count; i++) {
		struct chain *chain = &fused->chains[i];
		const struct ggml_tensor *result = node_at(fused, end_of(chain));

		fused->results[i] =
			has_room(fused, chain) ? result->data : malloc(ggml.nbytes(result));
		placed &= fused->results[i] != NULL;
		if (chain->rope)
			chain->fusion.rope = rope_angles(fused->pass, chain->rope, fused->from);
		chain->fusion.norm = fused->norm.fusion.norm;
	}
	return cpu_flush(fused->pass->cpu) && placed;
}

/* Ends a run whose results have been placed. */
static void conclude(struct fused *fused, bool done)
{
	void **results = fused->pass->results;

	for (size_t i = 0; done && i < fused->member_count; i++)
		results[fused->members[i]] = node_at(fused, fused->members[i])->data;
	for (size_t i = 0; i < fused->count; i++) {
		int end = end_of(&fused->chains[i]);

		if (done)
			results[end] = fused->results[i];
		else if (fused->results[i] != node_at(fused, end)->data)
			free(fused->results[i]);
	}
}

static const float *input_of(const struct fused *fused)
{
	return fused->norm.count ? node_at(fused, fused->from)->src[0]->data
				 : fused->batch.nodes[0]->src[1]->data;
}

static void run_layers(struct fused *fused)
{
	const struct ork_threads threads = { cpu_for, fused->pass->cpu };
	struct ork_linear_op ops[MAX_BATCH];
	bool gains = fused->norm.count, good;
	struct ork_report report;
	struct ork_error err;

	for (size_t i = 0; i < fused->batch.count; i++) {
		chain_after(fused->pass, fused->from, fused->batch.places[i], TO_STORE,
			    &fused->chains[fused->count++]);
		gains |= fused->chains[i].count > 1;
	}
	if (!gains)
		return;
	matmul_pack(fused->pass, &fused->batch);
	good = place_results(fused);
	for (size_t i = 0; good && i < fused->count; i++) {
		good = matmul_op(&fused->batch, i, &ops[i]);
		ops[i].a = input_of(fused);
		ops[i].c = fused->chains[i].store ?: fused->results[i];
		ops[i].bias = fused->chains[i].bias;
		ops[i].fusion = &fused->chains[i].fusion;
	}
	conclude(fused, good && matmul_passed(ork_linear_run(npu.context, ops, fused->count,
							     &threads, &report, &err),
					      &report, &err));
}

static bool is_plain(const struct batch *batch)
{
	const struct ggml_tensor *node = batch->nodes[0], *weight = node->src[0];

	return !node->src[2] && weight->ne[2] * weight->ne[3] == 1 &&
	       node->src[1]->type == GGML_TYPE_F32 && ggml.is_contiguous(node->src[1]);
}

/* The place of what a block's last layer would read, if @op has found an activation. */
static int find_hidden(struct fused *fused, struct ork_ffn_op *op)
{
	const struct batch *batch = &fused->batch;
	const struct chain *wide = fused->wide;
	const struct ggml_tensor *glu;
	int at;

	for (size_t i = 0; i < batch->count; i++)
		chain_after(fused->pass, fused->from, batch->places[i],
			    batch->count == 1 ? TO_ACTIVATION : TO_BIAS, &fused->wide[i]);
	op->activation = wide->fusion.activation;
	if (batch->count == 1)
		return end_of(wide);
	at = sole_reader(fused->pass, end_of(&wide[0]));
	if (at < 0 || at != sole_reader(fused->pass, end_of(&wide[1])))
		return 0;
	glu = node_at(fused, at);
	if (!glu->src[2] && glu->type == GGML_TYPE_F32)
		op->activation = activation_of(glu, "SWIGLU", "GEGLU");
	return at;
}

static bool find_down(const struct fused *fused, int hidden, struct batch *down)
{
	const struct ggml_tensor *input = node_at(fused, hidden), *weight;
	int at = sole_reader(fused->pass, hidden);

	if (at < 0 || !matmul_collect(fused->pass, at, down) || down->nodes[0]->src[1] != input ||
	    input->ne[0] != fused->batch.nodes[0]->ne[0])
		return false;
	weight = down->nodes[0]->src[0];
	/* Packing a weight drops the copies of others in its place. */
	for (size_t i = 0; i < fused->batch.count; i++)
		if (overlap(weight, fused->batch.nodes[i]->src[0]))
			return false;
	return is_plain(down) && !is_written_between(fused->pass, weight, fused->from, at) &&
	       matmul_pays(fused->pass, down);
}

static bool describe(struct ork_ffn_layer *layer, const struct batch *batch, size_t i,
		     const struct chain *chain)
{
	struct ork_linear_op op;
	bool good = matmul_op(batch, i, &op);

	*layer = (struct ork_ffn_layer){ op.layer, op.b, chain->bias };
	return good;
}

static void run_block(struct fused *fused, int hidden, struct batch *down, struct ork_ffn_op *op)
{
	const struct ork_threads threads = { cpu_for, fused->pass->cpu };
	const struct ggml_tensor *node = node_at(fused, hidden);
	bool gated = fused->batch.count == 2, good;
	size_t up = gated && node->src[1] == node_at(fused, end_of(&fused->wide[1]));
	struct ork_report report;
	struct ork_error err;

	fused->wide_count = fused->batch.count;
	fused->glu = gated ? hidden : 0;
	chain_after(fused->pass, fused->from, down->places[0], TO_STORE,
		    &fused->chains[fused->count++]);
	matmul_pack(fused->pass, &fused->batch);
	if (npu.context)
		matmul_pack(fused->pass, down);
	good = place_results(fused) && npu.context &&
	       (!gated || describe(&op->gate, &fused->batch, !up, &fused->wide[!up])) &&
	       describe(&op->up, &fused->batch, up, &fused->wide[up]) &&
	       describe(&op->down, down, 0, fused->chains);
	op->m = ggml.nelements(node) / node->ne[0];
	op->a = input_of(fused);
	op->c = fused->chains->store ?: fused->results[0];
	op->fusion = &fused->chains->fusion;
	conclude(fused, good && matmul_passed(ork_ffn_run(npu.context, op, &threads, &report, &err),
					      &report, &err));
}

/* The place of the matmul that follows the norm with nothing to compute between them, or -1. */
static int after_norm(const struct fused *fused)
{
	const struct ggml_tensor *result = node_at(fused, end_of(&fused->norm));

	for (int i = fused->from; i < fused->pass->graph->n_nodes; i++) {
		const struct ggml_tensor *node = node_at(fused, i);

		if (!is_view(node) && !is_member(fused, node))
			return node->src[1] == result ? i : -1;
	}
	return -1;
}

static void try_npu(struct fused *fused, int at)
{
	struct pass *pass = fused->pass;
	struct batch *batch = &fused->batch, down = { 0 };
	struct ork_ffn_op op = { 0 };
	int hidden = 0;

	if (at < 0 || !matmul_collect(pass, at, batch) || !is_plain(batch) ||
	    (fused->norm.count && !is_private(pass, batch->nodes[0]->src[1], batch->count)) ||
	    !matmul_pays(pass, batch) || !matmul_ready(pass))
		return;
	if (batch->count <= ARRAY_SIZE(fused->wide))
		hidden = find_hidden(fused, &op);
	if (op.activation && find_down(fused, hidden, &down))
		run_block(fused, hidden, &down, &op);
	else
		run_layers(fused);
}

void fusion_run(struct pass *pass, int at)
{
	struct ggml_tensor *node = pass->graph->nodes[at];
	struct fused fused = { .pass = pass, .from = at };

	if (is_op(node, "MUL_MAT")) {
		LOCKED(try_npu(&fused, at));
		if (!pass->results[at])
			matmul_run(pass, at);
		return;
	}
	if (chain_of_norm(pass, at, &fused.norm)) {
		list_members(&fused);
		LOCKED(try_npu(&fused, after_norm(&fused)));
	}
	if (!pass->results[at])
		cpu_queue(pass->cpu, node, NULL);
}
