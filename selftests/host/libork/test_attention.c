// SPDX-License-Identifier: MIT
/* What attention computes, what it refuses, and what it takes to do so. */
#include <math.h>

#include "exec/context.h"
#include "fixture.h"
#include "lib/attention.h"
#include "meter.h"

#define CAUSAL .op.flags = ORK_ATTENTION_CAUSAL
#define assert_passes(t) assert_true(attention_passes(t, context))

static const struct ork_threads threads = { threads_for, &(uint32_t){ 3 } };

/* Without recovery, a false alarm fails. */
static void run_random_shapes(uint64_t seed, int count, uint64_t products)
{
	struct rng rng = { seed };
	double worst = 0;

	for (int i = 0; i < count; i++) {
		struct attention t = attention_random(&rng, products);

		configure(STRICT, .cores = rng_range(&rng, 0, 3));
		t.threads = i % 4 ? NULL : &threads;
		attention_fill(&t);
		if (attention_run(&t, context))
			fail_msg("case %d: %s", i, t.error.message);
		worst = fmax(worst, attention_error(&t));
		if (worst > ATTENTION_TOLERANCE)
			fail_msg("case %d is off by %g", i, worst);
		assert_true(t.report.checks == t.report.submits && t.report.checks >= 2);
		attention_free(&t);
	}
	print_message("the worst of %d is off by %.2g\n", count, worst);
}

static void random_shapes(void **state)
{
	run_random_shapes(1, 40, 4000000);
}

static void many_random_shapes(void **state)
{
	run_random_shapes(2, 100, 60000000);
}

/* Several sweeps to a head, and the widest rows. */
static void shapes_at_the_limits(void **state)
{
	configure(STRICT);
	assert_passes(&ATTENTION(6, 2, 700, 600, 8, .mask = MASK_WINDOW,
				 .op.mask.broadcast = ORK_BROADCAST_HEADS));
	assert_passes(&ATTENTION(1, 1, 1700, 1700, 8, CAUSAL));
	assert_passes(&ATTENTION(70, 70, 3, 40, 8, .mask = MASK_SCATTERED));
	assert_passes(&ATTENTION(1, 1, 700, 33, ORK_ATTENTION_MAX_WIDTH));
	assert_passes(&ATTENTION(2, 1, 5, 520, ORK_ATTENTION_MAX_WIDTH));
}

static void no_key_gives_zeros(void **state)
{
	struct attention t = ATTENTION(2, 1, 40, 600, 16, .mask = MASK_TRIANGLE, .sinks = true);

	configure(STRICT);
	assert_passes(&ATTENTION(2, 1, 5, 0, 16));
	attention_fill(&t);
	for (size_t i = 0; i < 2 * 40 * 600; i++)
		t.values[INPUT_MASK][i] = -INFINITY;
	t.values[INPUT_Q][0] = NAN;
	assert_passes(&t);
}

/* Keys from 150 to 299 are hidden from every token, and key 400 from two thirds of them. */
static void what_is_not_finite_touches_only_those_who_see_it(void **state)
{
	static const float poisons[] = { NAN, INFINITY, -INFINITY };

	configure(STRICT);
	for (uint32_t i = 0; i < 3 * COUNT(poisons); i++) {
		struct attention t = ATTENTION(2, 2, 12, 600, 40, .mask = MASK_SEQUENCES);
		size_t nans = 0;

		t.op.k.format = t.op.v.format = i / COUNT(poisons);
		attention_fill(&t);
		for (uint32_t key = 150; key < 300; key++) {
			attention_row(&t, INPUT_K, 0, 0, key)[key % 40] =
				key % 2 ? 3e38F : poisons[i % 3];
			attention_row(&t, INPUT_V, 0, 0, key)[key % 40] =
				key % 3 ? 3e38F : poisons[i % 3];
		}
		attention_row(&t, INPUT_K, 0, 0, 400)[39] = poisons[i % 3];
		attention_row(&t, INPUT_V, 0, 1, 400)[0] = poisons[i % 3];
		attention_row(&t, INPUT_Q, 0, 0, 11)[7] = poisons[i % 3];
		assert_int_equal(attention_run(&t, context), 0);
		for (size_t n = 0; n < 2 * 12 * 40; n++)
			nans += !!isnan(t.result[n]);
		assert_int_equal(nans, (4 + 4 + 1) * 40);
		assert_passes(&t);
	}
}

static void any_size_of_score_or_value_will_do(void **state)
{
	static const struct {
		uint32_t format;
		float q, k, v;
	} cases[] = {
		{ ORK_FLOAT16, 30, 1, 10000 },	       { ORK_FLOAT16, 5000, 10000, 1e-5F },
		{ ORK_FLOAT32, 1e25F, 1e-25F, 3e37F }, { ORK_FLOAT32, 1e-30F, 1e30F, 1e-30F },
		{ ORK_BFLOAT16, 1e15F, 1e15F, 1e9F },  { ORK_FLOAT32, 0, 1e-30F, 1 },
	};

	configure(STRICT);
	for (size_t i = 0; i < 2 * COUNT(cases); i++) {
		struct attention t = ATTENTION(1, 1, 20, 700, 32, CAUSAL, .op.past = 660);

		t.op.q.format = t.op.k.format = t.op.v.format = cases[i / 2].format;
		t.op.softcap = i % 2 ? 30 : 0;
		attention_fill(&t);
		attention_scale(&t, INPUT_Q, cases[i / 2].q);
		attention_scale(&t, INPUT_K, cases[i / 2].k);
		attention_scale(&t, INPUT_V, cases[i / 2].v);
		assert_passes(&t);
	}
}

/* Some frameworks hide with the lowest float. A row of nothing else weighs all keys alike. */
static void the_lowest_float_is_only_a_bias(void **state)
{
	struct attention t = ATTENTION(1, 1, 20, 600, 16, .mask = MASK_SCATTERED);

	attention_fill(&t);
	for (size_t i = 0; i < 20 * 600; i++)
		if (i < 600 || isinf(t.values[INPUT_MASK][i]))
			t.values[INPUT_MASK][i] = -__FLT_MAX__;
	assert_passes(&t);
}

static void threads_and_cores_change_no_bit(void **state)
{
	struct attention t = ATTENTION(4, 2, 90, 600, 16, .mask = MASK_WINDOW);
	size_t bytes = sizeof(float) * 4 * 90 * 16;
	float *first;

	attention_fill(&t);
	assert_int_equal(attention_run(&t, context), 0);
	assert_true(t.report.form == ORK_FORM_F16_NATIVE && t.report.programs[1]);
	assert_memory_equal(t.report.landed, t.report.programs, sizeof(t.report.landed));
	first = copy_of(t.result, bytes);
	configure(.cores = 1, .check = ORK_CHECK_NEVER);
	t.threads = &threads;
	assert_int_equal(attention_run(&t, context), 0);
	assert_true(!t.report.programs[1] && !t.report.checks && !memcmp(first, t.result, bytes));
	free(first);
	attention_free(&t);
}

static uint64_t busy_ns(struct attention t)
{
	uint64_t before = sim_stat("device_busy_ns");

	assert_passes(&t);
	return sim_stat("device_busy_ns") - before;
}

static void hidden_tiles_are_skipped(void **state)
{
	uint64_t all;

	configure(.cores = 1);
	all = busy_ns(ATTENTION(1, 1, 768, 2048, 1));
	assert_true(busy_ns(ATTENTION(1, 1, 768, 2048, 1, .mask = MASK_SEQUENCES)) < all / 3);
	assert_true(busy_ns(ATTENTION(1, 1, 768, 2048, 1, CAUSAL)) < all / 3);
}

static float zeros[6000], results[COUNT(zeros)];

static struct ork_attention_op op_on_zeros(uint32_t tokens, uint32_t keys)
{
	return (struct ork_attention_op){ .heads = 1,
					  .tokens = tokens,
					  .keys = keys,
					  .width = 1,
					  .q.data = zeros,
					  .k.data = zeros,
					  .v.data = zeros,
					  .result = results };
}

static struct ork_report run_on_zeros(uint32_t tokens, uint32_t keys)
{
	struct ork_attention_op op = op_on_zeros(tokens, keys);
	struct ork_report report;

	meter_reset();
	assert_int_equal(ork_attention_run(context, &op, NULL, &report, NULL), 0);
	return report;
}

static void nearby_sizes_need_no_chain_and_no_memory(void **state)
{
	run_on_zeros(48, 576);
	assert_true(meter.chains_created);
	for (uint32_t less = 1; less < 16; less += 2) {
		run_on_zeros(48 - less, 576 - 2 * less);
		assert_int_equal(meter.chains_created + meter.buffers_created + meter.allocations,
				 0);
	}
}

/* The scores would be 72 MB. */
static void memory_does_not_grow_with_the_scores(void **state)
{
	uint64_t staging = run_on_zeros(3000, COUNT(zeros)).staging_bytes;

	assert_in_range(staging + meter.most_heap_bytes, 1, 26 * MIB);
}

static void unused_widen(void *user, const void *row, float *values, size_t count)
{
	memset(values, 0, count * sizeof(*values));
	fail();
}

static void bad_ops_are_refused(void **state)
{
	struct ork_attention_op op;
	struct ork_error error;

#define REFUSES(code, words, ...)                                                                \
	do {                                                                                     \
		op = op_on_zeros(4, 5);                                                          \
		__VA_ARGS__;                                                                     \
		assert_refused(ork_attention_run(context, &op, NULL, NULL, &error), code, error, \
			       words);                                                           \
	} while (0)
	REFUSES(-EINVAL, "unknown flags", op.flags = 2);
	REFUSES(-EINVAL, "reserved", op.reserved[3] = 1);
	REFUSES(-EINVAL, "needs heads", op.heads = 0);
	REFUSES(-EINVAL, "needs a width", op.width = 0);
	REFUSES(-EINVAL, "3 heads cannot be shared evenly among 2", op.heads = 3, op.kv_heads = 2);
	REFUSES(-E2BIG, "a width of 1025", op.value_width = 1025);
	REFUSES(-E2BIG, "4294967295 keys", op.keys = UINT32_MAX);
	REFUSES(-E2BIG, "65536 tokens in 65536 heads", op.tokens = op.heads = 65536);
	REFUSES(-EINVAL, "a scale of inf", op.scale = INFINITY);
	REFUSES(-EINVAL, "a softcap of nan", op.softcap = NAN);
	REFUSES(-EINVAL, "a past needs", op.past = 1);
	REFUSES(-EINVAL, "slopes need a mask", op.slopes = zeros);
	REFUSES(-EINVAL, "slope 0 is 0", op.slopes = zeros, op.mask.data = zeros);
	REFUSES(-EINVAL, "sink 0 is nan", op.sinks = &(float){ NAN });
	REFUSES(-EINVAL, "K has no data", op.k.data = NULL);
	REFUSES(-EINVAL, "the result has no data", op.result = NULL);
	REFUSES(-EINVAL, "V has an unknown format", op.v.format = 3);
	REFUSES(-EINVAL, "Q has an unknown format, flags", op.q.broadcast = 8);
	REFUSES(-EINVAL, "needs a stride", op.k.widen = unused_widen);
	REFUSES(-EINVAL, "the mask cannot", op.mask.widen = unused_widen);
	REFUSES(-EINVAL, "no multiple of 4", op.q.strides.row = 6);
	REFUSES(-EINVAL, "K does not fit in memory", op.k.strides.row = PTRDIFF_MIN);
	REFUSES(-EINVAL, "rows overlap", op.width = 2, op.result_strides.row = 4);
	REFUSES(-EINVAL, "rows overlap", op.heads = 2, op.result_strides.head = 12);
	REFUSES(-EINVAL, "V overlaps the result", op.v.data = results + 7, op.v.strides.row = -4);
	REFUSES(-EINVAL, "sinks overlaps the result", op.sinks = results + 3);
	REFUSES(-EOPNOTSUPP, "fp16-native", configure(.flags = ORK_OPTION_BASIC_FORMS));
	configure(.flags = 0);
	REFUSES(-EOPNOTSUPP, "memo",
		ork_fallback_add(&context->fallbacks, NULL, ORK_FORM_F16_NATIVE));
	assert_int_equal(run_on_zeros(0, 5).submits, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(random_shapes),
		LARGE_TEST(many_random_shapes),
		LARGE_TEST(shapes_at_the_limits),
		FIXTURE_TEST(no_key_gives_zeros),
		FIXTURE_TEST(what_is_not_finite_touches_only_those_who_see_it),
		FIXTURE_TEST(any_size_of_score_or_value_will_do),
		FIXTURE_TEST(the_lowest_float_is_only_a_bias),
		FIXTURE_TEST(threads_and_cores_change_no_bit),
		LARGE_TEST(hidden_tiles_are_skipped),
		FIXTURE_TEST(nearby_sizes_need_no_chain_and_no_memory),
		LARGE_TEST(memory_does_not_grow_with_the_scores),
		FIXTURE_TEST(bad_ops_are_refused),
	};

	return cmocka_run_group_tests_name("libork, attention", tests, NULL, NULL);
}
