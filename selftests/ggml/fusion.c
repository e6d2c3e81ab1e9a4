// SPDX-License-Identifier: MIT
/*
 * Random transformer layers, on the backend and on the CPU. Whatever a program may look at must be
 * the same on both. The NPU multiplies in fp16, so that a small mistake shows.
 */
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "lib/must.h"
#include "lib/random.h"
#include "lib/sim.h"

#define WIDTH 128
#define HEAD 32
#define TOKENS 12
#define CELLS 32
#define MAX_TENSORS 256
#define ERROR 0.004
#define POISON 0xff
#define OLD_KEYS 0x3a

/* One graph. Two from one seed have the same nodes, and the same values in their own tensors. */
struct rig {
	struct rng choices, values;
	struct ggml_context *stored, *kept, *context;
	ggml_backend_buffer_t weights, state, others;
	struct ggml_cgraph *graph;
	struct ggml_tensor *positions, *cells, *caches[2], *factors, *result;
	int64_t hidden;
	bool in_place;
};

static ggml_backend_t backends[2]; /* ours, and the CPU */
static struct rig ours, cpus;

#define CHOOSE(r, count) rng_range(&(r)->choices, 0, (count)-1)

static struct ggml_tensor *stored(struct rig *r, enum ggml_type type, int64_t ne0, int64_t ne1)
{
	return ggml_new_tensor_2d(r->stored, type, ne0, ne1);
}

static struct ggml_tensor *vector(struct rig *r, int64_t count)
{
	return stored(r, GGML_TYPE_F32, count, 1);
}

static struct ggml_tensor *norm(struct rig *r, struct ggml_tensor *x, bool may_shift)
{
	x = (CHOOSE(r, 2) ? ggml_norm : ggml_rms_norm)(r->context, x, 0.1F);
	if (CHOOSE(r, 4))
		x = ggml_mul(r->context, x, vector(r, x->ne[0]));
	return may_shift && CHOOSE(r, 2) ? ggml_add(r->context, x, vector(r, x->ne[0])) : x;
}

static struct ggml_tensor *linear(struct rig *r, struct ggml_tensor *x, int64_t n)
{
	x = ggml_mul_mat(r->context, stored(r, GGML_TYPE_F32, x->ne[0], n), x);
	return CHOOSE(r, 2) ? ggml_add(r->context, x, vector(r, n)) : x;
}

static struct ggml_tensor *turn(struct rig *r, struct ggml_tensor *x)
{
	int mode = CHOOSE(r, 2) ? GGML_ROPE_TYPE_NEOX : 0, width = CHOOSE(r, 3) ? HEAD : HEAD / 2;
	bool yarn = !CHOOSE(r, 3), scaled = !CHOOSE(r, 3);

	x = ggml_reshape_3d(r->context, x, HEAD, x->ne[0] / HEAD, TOKENS);
	x = CHOOSE(r, 2) ? norm(r, x, false) : x;
	x = ggml_rope_ext(r->context, x, r->positions, scaled ? r->factors : NULL, width, mode, 64,
			  1000, yarn ? 0.25F : 1, yarn, 1, 32, 1);
	return ggml_reshape_2d(r->context, x, x->ne[0] * x->ne[1], TOKENS);
}

static void remember(struct rig *r, struct ggml_tensor *cache, struct ggml_tensor *x)
{
	x = CHOOSE(r, 2)
		    ? ggml_set_rows(r->context, cache, x, r->cells)
		    : ggml_cpy(r->context, x,
			       ggml_view_1d(r->context, cache, ggml_nelements(x), cache->nb[1]));
	ggml_build_forward_expand(r->graph, x);
}

static struct ggml_tensor *add_to(struct rig *r, struct ggml_tensor *x, struct ggml_tensor *more)
{
	if (r->in_place)
		return ggml_add_inplace(r->context, x, more);
	return CHOOSE(r, 2) ? ggml_add(r->context, more, x) : ggml_add(r->context, x, more);
}

/* Sums stand in for attention itself. One reads the old keys, so the new ones must wait for it. */
static struct ggml_tensor *attend(struct rig *r, struct ggml_tensor *x)
{
	struct ggml_tensor *input = norm(r, x, true), *q = turn(r, linear(r, input, WIDTH));

	ggml_build_forward_expand(r->graph, q);
	if (!r->in_place && !CHOOSE(r, 3)) {
		q = ggml_add(r->context, q, ggml_get_rows(r->context, r->caches[0], r->positions));
		ggml_build_forward_expand(r->graph, q);
	}
	remember(r, r->caches[0], turn(r, linear(r, input, WIDTH)));
	remember(r, r->caches[1], linear(r, input, WIDTH));
	q = ggml_add(r->context, q, ggml_get_rows(r->context, r->caches[1], r->positions));
	return add_to(r, x, linear(r, q, WIDTH));
}

static struct ggml_tensor *feed_forward(struct rig *r, struct ggml_tensor *x)
{
	struct ggml_tensor *input = norm(r, x, true), *up = linear(r, input, r->hidden);
	uint32_t kind = CHOOSE(r, 4);

	if (CHOOSE(r, 2))
		ggml_build_forward_expand(r->graph, up);
	if (kind < 2)
		up = (kind ? ggml_gelu : ggml_silu)(r->context, up);
	else
		up = (kind == 2 ? ggml_swiglu_split
				: ggml_geglu_split)(r->context, linear(r, input, r->hidden), up);
	return add_to(r, x, linear(r, up, WIDTH));
}

static void fill(struct rig *r)
{
	int32_t first = (int32_t)CHOOSE(r, 4), step = 1 + (int32_t)CHOOSE(r, 2);

	for (struct ggml_tensor *t = ggml_get_first_tensor(r->stored); t;
	     t = ggml_get_next_tensor(r->stored, t)) {
		if (t->type == GGML_TYPE_F32)
			rng_fill_normal(&r->values, t->data, ggml_nelements(t),
					t->ne[1] > TOKENS ? 1 / sqrtf((float)t->ne[0]) : 1);
	}
	for (int32_t i = 0; i < TOKENS; i++) {
		((int32_t *)r->positions->data)[i] = first + i * step;
		((int64_t *)r->cells->data)[i] = first + i * step;
	}
	for (int i = 0; i < HEAD / 2; i++)
		((float *)r->factors->data)[i] = 1 + (float)i;
}

/* A @hidden width that is given makes it a feed-forward block alone. */
static void build(struct rig *r, ggml_backend_t backend, uint64_t seed, bool in_place,
		  int64_t hidden)
{
	const struct ggml_init_params params = { .mem_size = 1 << 20, .no_alloc = true };
	struct ggml_tensor *x;

	*r = (struct rig){ .choices = { seed }, .values = { seed } };
	r->stored = ggml_init(params);
	r->kept = ggml_init(params);
	r->context = ggml_init(params);
	r->hidden = hidden ?: 192;
	r->in_place = in_place;
	r->graph = ggml_new_graph_custom(r->context, MAX_TENSORS, false);
	r->positions = stored(r, GGML_TYPE_I32, TOKENS, 1);
	r->cells = stored(r, GGML_TYPE_I64, TOKENS, 1);
	r->factors = vector(r, HEAD / 2);
	for (size_t i = 0; i < 2; i++)
		r->caches[i] = ggml_new_tensor_2d(r->kept, GGML_TYPE_F16, WIDTH, CELLS);
	r->state = ggml_backend_alloc_ctx_tensors(r->kept, backend);
	ggml_backend_buffer_clear(r->state, OLD_KEYS);
	x = ggml_scale(r->context, stored(r, GGML_TYPE_F32, WIDTH, TOKENS), 2);
	x = feed_forward(r, hidden ? x : attend(r, x));
	/* The last node's sources stay as they are, for a callback's sake. */
	r->result = ggml_scale(r->context, x, 2);
	ggml_set_output(r->result);
	ggml_build_forward_expand(r->graph, r->result);
	r->weights = ggml_backend_alloc_ctx_tensors(r->stored, backend);
	ggml_backend_buffer_set_usage(r->weights, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
	fill(r);
}

/* Each node has memory of its own. */
static void compute_apart(struct rig *r, ggml_backend_t backend)
{
	r->others = ggml_backend_alloc_ctx_tensors(r->context, backend);
	ggml_backend_buffer_clear(r->others, POISON);
	MUST(ggml_backend_graph_compute(backend, r->graph) == GGML_STATUS_SUCCESS);
}

static void start(uint64_t seed, bool in_place, int64_t hidden)
{
	build(&ours, backends[0], seed, in_place, hidden);
	build(&cpus, backends[1], seed, in_place, hidden);
	for (int i = 0; i < ggml_graph_n_nodes(cpus.graph); i++)
		ggml_set_output(ggml_graph_node(cpus.graph, i));
	compute_apart(&cpus, backends[1]);
}

static double value_of(const struct ggml_tensor *t, int64_t i)
{
	return t->type == GGML_TYPE_F16 ? ggml_fp16_to_fp32(((ggml_fp16_t *)t->data)[i])
					: ((float *)t->data)[i];
}

static void assert_alike(const struct ggml_tensor *got, const struct ggml_tensor *right)
{
	double error = 0, total = 0;

	for (int64_t i = 0; i < ggml_nelements(right); i++) {
		error += pow(value_of(got, i) - value_of(right, i), 2);
		total += pow(value_of(right, i), 2);
	}
	if (!(sqrt(error / total) < ERROR))
		fail_msg("%s is off by %g", ggml_op_desc(got), sqrt(error / total));
}

static void finish(void)
{
	assert_alike(ours.result, cpus.result);
	for (size_t i = 0; i < 2; i++)
		assert_alike(ours.caches[i], cpus.caches[i]);
	for (struct rig *r = &ours; r; r = r == &ours ? &cpus : NULL) {
		ggml_backend_buffer_free(r->others);
		ggml_backend_buffer_free(r->weights);
		ggml_backend_buffer_free(r->state);
		ggml_free(r->context);
		ggml_free(r->kept);
		ggml_free(r->stored);
	}
}

static int watched, looks;

static bool look(struct ggml_tensor *node, bool asks, void *unused)
{
	const struct ggml_tensor *right = ggml_graph_node(cpus.graph, watched);

	if (asks)
		return node == ggml_graph_node(ours.graph, watched);
	/* That is of a cache, which the CPU's graph has gone on to write. */
	if (node->op != GGML_OP_VIEW)
		assert_alike(node, right);
	/* Those that it has not overwritten, and that the CPU's graph has not changed since. */
	for (size_t i = 0; i < 2; i++)
		if (node->src[i] && node->src[i]->type == GGML_TYPE_F32 &&
		    node->src[i]->data != node->data)
			assert_alike(node->src[i], right->src[i]);
	looks++;
	return true;
}

/* As llama.cpp does it, with memory that is used again and again. The caller frees the result. */
static ggml_backend_sched_t schedule(ggml_backend_sched_eval_callback callback)
{
	ggml_backend_sched_t sched =
		ggml_backend_sched_new(backends, NULL, 2, MAX_TENSORS, false, true);

	ggml_backend_sched_set_eval_callback(sched, callback, NULL);
	MUST(ggml_backend_sched_graph_compute(sched, ours.graph) == GGML_STATUS_SUCCESS);
	return sched;
}

static void layers_agree(void **state)
{
	for (uint64_t seed = 0; seed < 100; seed++) {
		uint64_t kicks = sim_stat("kicks");
		ggml_backend_sched_t sched;

		start(seed, seed % 4 == 0, 0);
		sched = schedule(NULL);
		assert_true(sim_stat("kicks") - kicks >= 4);
		finish();
		ggml_backend_sched_free(sched);
	}
}

static bool is_written(const struct ggml_tensor *node)
{
	return *(const uint32_t *)node->data != UINT32_MAX;
}

static void what_lies_between_is_never_stored(void **state)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		start(seed, false, 0);
		compute_apart(&ours, backends[0]);
		for (int i = 0; i < ggml_graph_n_nodes(ours.graph); i++) {
			const struct ggml_tensor *node = ggml_graph_node(ours.graph, i);

			if ((node->ne[0] == ours.hidden || node->op == GGML_OP_NORM ||
			     node->op == GGML_OP_RMS_NORM || node->op == GGML_OP_MUL) &&
			    is_written(node))
				fail_msg("seed %d stores node %d, %s", (int)seed, i,
					 ggml_op_desc(node));
		}
		finish();
	}
}

enum way {
	BY_CALLBACK,
	AS_OUTPUT,
	BY_ANOTHER_NODE
};

/* Of each node in turn. */
static void every_node_can_be_seen(enum way way)
{
	for (uint64_t seed = 0; seed < 4; seed++) {
		int count = 1;

		for (watched = 0; watched < count; watched++) {
			struct ggml_tensor *node, *seen;
			ggml_backend_sched_t sched;

			start(seed + 4UL * way, false, 0);
			count = ggml_graph_n_nodes(ours.graph);
			node = ggml_graph_node(ours.graph, watched);
			seen = way == BY_ANOTHER_NODE ? ggml_cont(ours.context, node) : node;
			if (way == BY_ANOTHER_NODE)
				ggml_build_forward_expand(ours.graph,
							  ggml_cont(ours.context, seen));
			if (way != BY_CALLBACK) {
				ggml_set_output(seen);
				ggml_set_output(seen->view_src ?: seen);
			}
			looks = 0;
			sched = schedule(way == BY_CALLBACK ? look : NULL);
			if (way == BY_CALLBACK)
				assert_int_equal(looks, 1);
			else
				assert_alike(seen, ggml_graph_node(cpus.graph, watched));
			finish();
			ggml_backend_sched_free(sched);
		}
	}
}

static void a_callback_sees_a_node_and_its_sources(void **state)
{
	every_node_can_be_seen(BY_CALLBACK);
}

static void an_output_is_stored(void **state)
{
	every_node_can_be_seen(AS_OUTPUT);
}

static void a_second_reader_gets_its_input(void **state)
{
	every_node_can_be_seen(BY_ANOTHER_NODE);
}

/* Only down has a task 8. Its wrong results are stored before they are found to be wrong. */
static void the_cpu_takes_over_a_block_that_adds_in_place(void **state)
{
	ggml_backend_sched_t sched;

	start(1, true, 9216);
	sim_command("fault corrupt how=zero task=8 times=always");
	sched = schedule(NULL);
	assert_true(sim_stat("resets") > 0);
	finish();
	ggml_backend_sched_free(sched);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(layers_agree),
		cmocka_unit_test(what_lies_between_is_never_stored),
		cmocka_unit_test(a_callback_sees_a_node_and_its_sources),
		cmocka_unit_test(an_output_is_stored),
		cmocka_unit_test(a_second_reader_gets_its_input),
		cmocka_unit_test(the_cpu_takes_over_a_block_that_adds_in_place),
	};

	backends[0] = ggml_backend_init_by_name("ORK", NULL);
	backends[1] = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL);
	for (size_t i = 0; i < 2; i++) {
		ggml_backend_set_n_threads_t set_threads;

		MUST(backends[i]);
		set_threads = ggml_backend_reg_get_proc_address(
			ggml_backend_dev_backend_reg(ggml_backend_get_device(backends[i])),
			"ggml_backend_set_n_threads");
		set_threads(backends[i], 1);
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
