// SPDX-License-Identifier: MIT
/* Batches, runs in flight, hints, device buffers, and what a warm run costs. */
#include <time.h>

#include "fixture.h"
#include "meter.h"

static struct ork_report run_batch(const struct ork_op *ops, size_t count,
				   const struct ork_hint *hint)
{
	struct ork_report report;
	struct ork_error error;

	if (ork_matmul_batch(context, ops, count, hint, &report, &error))
		fail_msg("%s", error.message);
	return report;
}

static void grade_and_free(struct trial *trials, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(trial_wrong(&trials[i]), 0);
		trial_free(&trials[i]);
	}
}

static void experts_run_as_one_chain(void **state)
{
	struct trial experts[32];
	struct ork_op ops[COUNT(experts)];

	for (size_t i = 0; i < COUNT(experts); i++) {
		experts[i] = TRIAL(ORK_I4, 16, 2048, 512, .seed = i);
		trial_pack(&experts[i], context);
		ops[i] = trial_op(&experts[i]);
	}
	assert_int_equal(run_batch(ops, COUNT(ops), NULL).submits, 1);
	for (size_t i = 0; i < COUNT(experts); i++) {
		assert_int_equal(trial_wrong(&experts[i]), 0);
		ops[i] = trial_op(&experts[i]);
	}
	/* All of them have one shape, so a miss among them counts once. */
	sim_command("fault stall");
	assert_int_equal(run_batch(ops, COUNT(ops), NULL).form, ORK_FORM_I4);
	grade_and_free(experts, COUNT(experts));
}

static void mixed_batches(void **state)
{
	struct trial *trials = must_alloc(700, sizeof(*trials));
	struct ork_op *ops = must_alloc(700, sizeof(*ops));
	struct rng rng = { 4 };

	configure(STRICT);
	for (uint32_t i = 0; i < 700; i++) {
		uint32_t type = i < 300 ? ORK_I8 : i / 20 % 3;

		trials[i] =
			TRIAL(type, log_uniform(&rng, 5), log_uniform(&rng, 9),
			      log_uniform(&rng, 8), .seed = i, .flags = type == ORK_I4 ? i % 4 : 0);
		trial_pack(&trials[i], context);
		ops[i] = trial_op(&trials[i]);
	}
	assert_int_equal(run_batch(ops, 0, NULL).submits, 0);
	assert_int_equal(run_batch(ops, 300, NULL).submits, 2);
	run_batch(ops + 300, 400, NULL);
	grade_and_free(trials, 700);
	free(trials);
	free(ops);
}

static void a_shared_activation_is_staged_once(void **state)
{
	struct trial trials[16];
	struct ork_op ops[COUNT(trials)];

	for (size_t i = 0; i < COUNT(trials); i++) {
		trials[i] = TRIAL(ORK_I8, 16, 4096, 32, .seed = i);
		trial_pack(&trials[i], context);
		memmove(trials[i].a, trials[0].a, (size_t)16 * 4096);
		ops[i] = trial_op(&trials[i]);
		ops[i].a = trials[0].a;
	}
	assert_int_equal(run_batch(ops, COUNT(ops), NULL).staging_bytes, 2 * 65536);
	grade_and_free(trials, COUNT(trials));
}

/* The later matmul is the shorter, so its results land first. */
static void the_later_of_two_results_stands(void **state)
{
	struct trial first = TRIAL(ORK_I8, 600, 4096, 32), second = TRIAL(ORK_I8, 600, 32, 32);
	struct ork_op ops[2];

	trial_pack(&first, context);
	trial_pack(&second, context);
	ops[0] = trial_op(&first);
	ops[1] = trial_op(&second);
	ops[0].c = second.c;
	run_batch(ops, 2, NULL);
	grade_and_free(&second, 1);
	trial_free(&first);
}

/* The reader may come before or after the writer, and may share its last byte alone. */
static void one_ops_c_may_not_be_anothers_a(void **state)
{
	static const ptrdiff_t offsets[] = { -255, 0, 100, 255 };
	struct trial t = TRIAL(ORK_I8, 2, 128, 32);
	static int32_t memory[3][3][64];
	struct ork_run *run;

	trial_pack(&t, context);
	for (size_t i = 0; i < 9 * COUNT(offsets); i++) {
		struct ork_op ops[3];

		for (size_t j = 0; j < 3; j++) {
			ops[j] = trial_op(&t);
			ops[j].c = memory[j * 2 % 3][1];
		}
		ops[i % 3].a = (char *)ops[i / 3 % 3].c + offsets[i / 9];
		assert_refused(ork_matmul_batch(context, ops, 3, NULL, NULL, &t.error), -EINVAL,
			       t.error, "overlap");
		assert_int_equal(ork_run_start(context, ops, 3, NULL, &run, NULL), -EINVAL);
	}
	assert_memory_equal(memory, (int32_t[3][3][64]){ 0 }, sizeof(memory));
	trial_free(&t);
}

static void fused_outputs_take_one_submit(void **state)
{
	struct trial qkv[] = { TRIAL(ORK_I8, 40, 512, 256), TRIAL(ORK_I8, 40, 512, 64, .seed = 1),
			       TRIAL(ORK_I8, 40, 512, 64, .seed = 2) };
	static int32_t c[40][256 + 64 + 64];
	struct ork_op ops[3];

	for (size_t i = 0, column = 0; i < 3; column += qkv[i++].n) {
		trial_pack(&qkv[i], context);
		ops[i] = trial_op(&qkv[i]);
		ops[i].c = &c[0][column];
		ops[i].c_stride = COUNT(c[0]);
	}
	assert_int_equal(run_batch(ops, 3, NULL).submits, 1);
	for (size_t i = 0; i < 3; i++)
		for (size_t row = 0; row < COUNT(c); row++)
			memcpy((int32_t *)qkv[i].c + row * qkv[i].n,
			       (int32_t *)ops[i].c + row * COUNT(c[0]), qkv[i].n * sizeof(int32_t));
	grade_and_free(qkv, 3);
}

static void strides_leave_the_gaps_alone(void **state)
{
	for (uint32_t i = 0; i < 4; i++) {
		struct trial t = TRIAL(i % 3, 9, 70, 75, .flags = i == 3 ? ORK_OP_SCALED : 0);
		size_t size = trial_value_bytes(&t);
		char *a = memset(must_alloc(t.m, 100 * size), 0x7f, t.m * size * 100);
		int32_t *c = must_alloc(t.m, 80 * sizeof(*c));
		struct ork_op op;

		trial_pack(&t, context);
		op = trial_op(&t);
		for (size_t row = 0; row < t.m; row++)
			memcpy(a + row * 100 * size, (char *)t.a + row * t.k * size, t.k * size);
		op.a = a;
		op.a_stride = 100;
		op.c = c;
		op.c_stride = 80;
		configure(STRICT);
		run_batch(&op, 1, NULL);
		for (size_t row = 0; row < t.m; row++) {
			memcpy((int32_t *)t.c + row * t.n, c + row * 80, t.n * sizeof(*c));
			assert_memory_equal(c + row * 80 + t.n, (int32_t[5]){ 0 }, 5 * sizeof(*c));
		}
		grade_and_free(&t, 1);
		free(a);
		free(c);
	}
}

static struct ork_buffer *buffer_of(size_t size, uint32_t flags)
{
	struct ork_buffer *buffer;

	MUST(!ork_buffer_create(ork_context_device(context), size, 0, flags, &buffer, NULL));
	return buffer;
}

static void device_buffers_need_no_staging(void **state)
{
	struct trial trials[] = { TRIAL(ORK_I8, 300, 1024, 96), TRIAL(ORK_F16, 50, 256, 4096),
				  TRIAL(ORK_I8, 1, 512, 9600) };
	struct ork_buffer *a = buffer_of(MIB, 0), *c = buffer_of(MIB, DRM_ORK_BUFFER_OUTPUT);
	struct ork_error error;
	struct ork_op ops[2];

	configure(STRICT);
	for (struct trial *t = trials; t < trials + COUNT(trials); t++) {
		trial_pack(t, context);
		ops[1] = trial_op(t);
		ops[1].a = memcpy((char *)ork_buffer_data(a) + 16, t->a,
				  trial_value_bytes(t) * t->m * t->k);
		ops[1].c = (char *)ork_buffer_data(c) + 64;
		ops[1].a_buffer = a;
		ops[1].c_buffer = c;
		/* An earlier matmul on other data, into the same C, must not show. */
		ops[0] = ops[1];
		ops[0].a = (char *)ork_buffer_data(a) + MIB / 2;
		assert_int_equal(run_batch(ops, 2, NULL).staging_bytes, 0);
		memcpy(t->c, ops[1].c, sizeof(int32_t) * t->m * t->n);
		assert_int_equal(trial_wrong(t), 0);
	}
	ops[1].c = (char *)ops[1].c + 4;
	assert_refused(ork_matmul_batch(context, ops, 2, NULL, NULL, &error), -EINVAL, error,
		       "matmul 1: the NPU cannot write C in place");
	ops[1].c = (char *)ork_buffer_data(c) + MIB - 64;
	assert_refused(ork_matmul_batch(context, ops, 2, NULL, NULL, &error), -EINVAL, error,
		       "inside its buffer");

	/* An A that is not aligned is copied. */
	ops[0] = trial_op(&trials[2]);
	ops[0].a = memcpy((char *)ork_buffer_data(a) + 1, trials[2].a, trials[2].k);
	ops[0].a_buffer = a;
	run_batch(ops, 1, NULL);
	grade_and_free(trials, COUNT(trials));
	ork_buffer_destroy(a);
	ork_buffer_destroy(c);
}

static void runs_finish_in_any_order(void **state)
{
	struct trial trials[40];
	struct ork_run *runs[COUNT(trials)];

	for (uint32_t i = 0; i < COUNT(trials); i++) {
		struct ork_op op;

		trials[i] = TRIAL(i % 3, 1 + 3 * i, 200, 200, .seed = i);
		trial_pack(&trials[i], context);
		if (i == 2)
			((int8_t *)trials[i].a)[207] = 8;
		if (i == 1)
			sim_command("fault drop times=2");
		op = trial_op(&trials[i]);
		assert_int_equal(ork_run_start(context, &op, 1, NULL, &runs[i], NULL), 0);
	}
	for (size_t i = 0; i < COUNT(trials); i++) {
		size_t which = (i * 7 + 3) % COUNT(trials);
		struct trial *t = &trials[which];

		if (which == 2) {
			assert_refused(ork_run_wait(runs[which], NULL, &t->error), -EINVAL,
				       t->error, "A[1][7] is 8");
			trial_free(t);
			continue;
		}
		assert_int_equal(ork_run_wait(runs[which], NULL, NULL), 0);
		grade_and_free(t, 1);
	}
}

/* Most of these runs have not begun when their weights go, and other weights take the room. */
static void a_run_keeps_its_weight(void **state)
{
	struct trial trials[12], others[COUNT(trials)];
	struct ork_run *runs[COUNT(trials)];

	for (uint32_t i = 0; i < COUNT(trials); i++) {
		struct ork_op op;

		trials[i] = others[i] =
			TRIAL(i % 3, 2, 600, i % 2 ? 70 : 2000, .seed = i,
			      .flags = i % 3 == ORK_I4 ? ORK_OP_W4A8 | ORK_OP_SCALED : 0);
		trial_pack(&trials[i], context);
		op = trial_op(&trials[i]);
		assert_int_equal(ork_run_start(context, &op, 1, NULL, &runs[i], NULL), 0);
		ork_weight_destroy(trials[i].weight);
		trials[i].weight = NULL;
		others[i].seed += 100;
		trial_pack(&others[i], context);
	}
	sim_command("fault drop");
	for (size_t i = 0; i < COUNT(trials); i++) {
		assert_int_equal(ork_run_wait(runs[i], NULL, NULL), 0);
		trial_free(&others[i]);
	}
	grade_and_free(trials, COUNT(trials));
}

enum {
	MANY_RUNS = 30000
};

/* In CPU seconds, with @at_once runs in flight. */
static double time_many_runs(struct trial *t, size_t at_once, bool newest_first)
{
	static struct ork_run *runs[MANY_RUNS];
	struct ork_op op = trial_op(t);
	clock_t start = clock();

	for (size_t done = 0; done < MANY_RUNS; done += at_once) {
		for (size_t i = 0; i < at_once; i++)
			MUST(!ork_run_start(context, &op, 1, NULL, &runs[i], NULL));
		for (size_t i = 0; i < at_once; i++)
			MUST(!ork_run_wait(runs[newest_first ? at_once - 1 - i : i], NULL, NULL));
	}
	assert_int_equal(trial_wrong(t), 0);
	return (double)(clock() - start) / CLOCKS_PER_SEC;
}

/* Any walk over the runs in flight makes this ratio 30 or more. */
static void runs_in_flight_cost_no_more_for_being_many(void **state)
{
	struct trial t = TRIAL(ORK_I8, 1, 32, 32);
	double alone;

	trial_pack(&t, context);
	alone = time_many_runs(&t, 1, false);
	for (int newest_first = 0; newest_first < 2; newest_first++) {
		double together = time_many_runs(&t, MANY_RUNS, newest_first);

		printf("# %d runs: %.2f s in flight, %.2f s one by one\n", MANY_RUNS, together,
		       alone);
		assert_true(together < 5 * alone);
	}
	trial_free(&t);
}

static void a_context_ends_its_runs_and_weights(void **state)
{
	struct trial t = TRIAL(ORK_I8, 64, 512, 512);
	struct ork_run *run;
	struct ork_op op;

	trial_pack(&t, context);
	op = trial_op(&t);
	for (int i = 0; i < 6; i++)
		assert_int_equal(ork_run_start(context, &op, 1, NULL, &run, NULL), 0);
	ork_context_destroy(context);
	context = NULL;
	assert_int_equal(sim_stat("objects"), 0);
	t.weight = NULL;
	trial_free(&t);
}

static void a_warm_row_is_one_system_call(void **state)
{
	struct trial trials[] = {
		TRIAL(ORK_I8, 1, 2048, 2048),
		TRIAL(ORK_I8, 1, 64, 40000),
		TRIAL(ORK_F16, 1, 2500, 100),
		TRIAL(ORK_I4, 1, 2048, 512, .flags = ORK_OP_W4A8 | ORK_OP_SCALED),
	};

	for (struct trial *t = trials; t < trials + COUNT(trials); t++) {
		trial_pack(t, context);
		assert_exact(t);
		/* The chain is the shape's, so another weight is warm too. */
		ork_weight_destroy(t->weight);
		trial_pack(t, context);
		if (t->flags & ORK_OP_W4A8)
			assert_exact(t);
		meter_reset();
		assert_int_equal(trial_run(t, context), 0);
		assert_int_equal(meter.ioctls, 1);
		assert_int_equal(meter.allocations, 0);
	}
	grade_and_free(trials, COUNT(trials));
}

/* Waking for each step of progress must not read the output again. */
static void output_is_seeded_once_and_read_once(void **state)
{
	struct trial trials[] = {
		TRIAL(ORK_F16, 128, 1024, 1000),
		TRIAL(ORK_I8, 100, 2048, 2000, .flags = ORK_OP_SCALED),
		TRIAL(ORK_I8, 60, 4096, 3333),
	};

	configure(STRICT);
	for (struct trial *t = trials; t < trials + COUNT(trials); t++) {
		struct ork_shape shape = { .type = t->type, .m = t->m, .k = t->k, .n = t->n };
		uint64_t before, needed;
		struct ork_plan_chain chain;
		struct ork_plan *plan;

		assert_int_equal(ork_plan_create(&shape, NULL, &plan, NULL), 0);
		assert_int_equal(ork_plan_get_chain(plan, 0, &chain, NULL), 0);
		needed = chain.slot_bytes[0] + 2 * chain.slot_bytes[2];
		ork_plan_destroy(plan);

		trial_pack(t, context);
		assert_int_equal(trial_run(t, context), 0);
		assert_int_equal(trial_run(t, context), 0);
		before = sim_stat("cache_bytes");
		assert_int_equal(trial_run(t, context), 0);
		assert_in_range(sim_stat("cache_bytes") - before, needed, needed + needed / 50);
	}
	grade_and_free(trials, COUNT(trials));
}

static void a_hint_readies_the_next_chain(void **state)
{
	struct trial trials[] = { TRIAL(ORK_I8, 1, 512, 512), TRIAL(ORK_I8, 3, 256, 96) };
	struct ork_hint hint = { .m = 3, .span = trials, .span_bytes = SIZE_MAX };
	struct ork_op op;

	trial_pack(&trials[0], context);
	trial_pack(&trials[1], context);
	hint.weight = trials[1].weight;
	op = trial_op(&trials[0]);
	run_batch(&op, 1, &hint);
	meter_reset();
	assert_int_equal(trial_run(&trials[1], context), 0);
	assert_int_equal(meter.ioctls, 1);

	/* Nonsense changes nothing. */
	hint = (struct ork_hint){ .weight = trials[1].weight, .flags = ~0U };
	op = trial_op(&trials[0]);
	run_batch(&op, 1, &hint);
	hint.reserved[0] = 1;
	assert_int_equal(ork_matmul_batch(context, &op, 1, &hint, NULL, NULL), -EINVAL);
	grade_and_free(trials, COUNT(trials));
}

/* More shapes than the kernel allows chains. */
static void the_chain_cache_evicts(void **state)
{
	for (uint32_t k = 1; k <= query().max_chains / 16 + 1; k++) {
		struct trial t = TRIAL(ORK_I8, 16, k, 1);

		trial_pack(&t, context);
		for (; t.m; t.m--)
			assert_exact(&t);
		trial_free(&t);
	}
}

static void bad_matmuls_are_refused(void **state)
{
	struct trial t = TRIAL(ORK_I8, 4, 64, 64);
	struct ork_context *other;
	struct ork_op good;

	trial_pack(&t, context);
	good = trial_op(&t);
#define REFUSES(change, words)                                                                   \
	do {                                                                                     \
		struct ork_op op = good;                                                         \
		op.change;                                                                       \
		assert_refused(ork_matmul_batch(context, &op, 1, NULL, NULL, &t.error), -EINVAL, \
			       t.error, words);                                                  \
	} while (0)
	REFUSES(m = 0, "M is 0");
	REFUSES(m = UINT32_MAX, "M is 4294967295");
	REFUSES(weight = NULL, "needs a weight");
	REFUSES(flags = ORK_OP_W4A8, "int4 weight");
	REFUSES(flags = 4, "unknown flags");
	REFUSES(a_stride = 63, "stride");
	REFUSES(c_stride = SIZE_MAX, "stride");
	REFUSES(a_scales = t.a, "ORK_OP_SCALED");
	REFUSES(a = (char *)t.c + 1023, "overlaps");
	REFUSES(reserved[3] = 1, "reserved");
	assert_int_equal(ork_context_create(NULL, &other, NULL), 0);
	assert_refused(ork_matmul(other, t.weight, 4, t.a, t.c, &t.error), -EINVAL, t.error,
		       "another context");
	ork_context_destroy(other);
	assert_int_equal(ork_context_create(&(struct ork_options){ .check = 3 }, &other, NULL),
			 -EINVAL);
	assert_exact(&t);
	trial_free(&t);
}

static void repacking_replaces_everything(void **state)
{
	struct trial t = TRIAL(ORK_I4, 3, 1500, 70, .flags = ORK_OP_W4A8 | ORK_OP_SCALED), next = t;
	struct ork_weight_source source;
	int8_t *values = must_alloc(t.k, t.n);

	configure(STRICT);
	trial_pack(&t, context);
	assert_exact(&t);
	next.seed = 1;
	trial_fill(&next);
	source = trial_source(&next);
	((int8_t *)next.b)[t.k * t.n - 1] = -9;
	assert_refused(ork_weight_repack(t.weight, &source, &t.error), -EINVAL, t.error,
		       "B[1499][69] is -9");
	assert_exact(&t);

	trial_soften(&next);
	assert_int_equal(ork_weight_repack(t.weight, &source, NULL), 0);
	next.weight = t.weight;
	t.weight = NULL;
	assert_exact(&next);
	ork_weight_unpack(next.weight, values);
	assert_memory_equal(values, next.b, (size_t)t.k * t.n);
	source.n--;
	assert_int_equal(ork_weight_repack(next.weight, &source, NULL), -EINVAL);
	free(values);
	trial_free(&t);
	trial_free(&next);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		LARGE_TEST(experts_run_as_one_chain),
		FIXTURE_TEST(mixed_batches),
		FIXTURE_TEST(a_shared_activation_is_staged_once),
		FIXTURE_TEST(the_later_of_two_results_stands),
		FIXTURE_TEST(one_ops_c_may_not_be_anothers_a),
		FIXTURE_TEST(fused_outputs_take_one_submit),
		FIXTURE_TEST(strides_leave_the_gaps_alone),
		FIXTURE_TEST(device_buffers_need_no_staging),
		FIXTURE_TEST(runs_finish_in_any_order),
		FIXTURE_TEST(a_run_keeps_its_weight),
		LARGE_TEST(runs_in_flight_cost_no_more_for_being_many),
		FIXTURE_TEST(a_context_ends_its_runs_and_weights),
		FIXTURE_TEST(a_warm_row_is_one_system_call),
		LARGE_TEST(output_is_seeded_once_and_read_once),
		FIXTURE_TEST(a_hint_readies_the_next_chain),
		LARGE_TEST(the_chain_cache_evicts),
		FIXTURE_TEST(bad_matmuls_are_refused),
		FIXTURE_TEST(repacking_replaces_everything),
	};

	return cmocka_run_group_tests_name("libork batches", tests, NULL, NULL);
}
