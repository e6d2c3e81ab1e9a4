// SPDX-License-Identifier: MIT
/* A B that belongs to its run. */
#include <math.h>

#include "fixture.h"
#include "meter.h"

static const struct ork_threads threads = { threads_for, &(uint32_t){ 3 } };

static void random_shapes(void **state)
{
	run_random_own(3, 60);
}

static int run_own_layer(struct layer *l, const struct ork_linear_source *source,
			 const struct ork_threads *lent)
{
	struct ork_linear_op op = layer_op(l);

	op.layer = NULL;
	op.b = source;
	return ork_linear_run(context, &op, 1, lent, &l->report, &l->error);
}

/* The integers' bits do not depend on the slices, which for int4 are shorter. */
static void floats_give_what_a_layer_gives(void **state)
{
	struct rng rng = { 12 };

	configure(STRICT);
	for (uint32_t i = 0; i < 8 * PRECISIONS; i++) {
		struct layer l =
			LAYER(i % PRECISIONS, log_uniform(&rng, 6), 32 + log_uniform(&rng, 12),
			      100 + log_uniform(&rng, 9), .seed = i);
		struct ork_linear_source source;
		float *want;

		layer_fill(&l);
		layer_make_loud(&l, 1000);
		layer_pack(&l, 1, context);
		assert_close(&l);
		want = copy_of(l.c, layer_c_bytes(&l));
		source = layer_source(&l);
		assert_int_equal(run_own_layer(&l, &source, i % 2 ? &threads : NULL), 0);
		assert_true(l.report.checks && !memcmp(l.c, want, layer_c_bytes(&l)));
		free(want);
		layer_free(&l);
	}
}

struct reading {
	uint32_t k;
	atomic_size_t columns;
	int result;
};

static int read_random(void *user, uint32_t first, uint32_t count, float *rows)
{
	struct reading *r = user;

	r->columns += count;
	for (size_t i = 0; i < (size_t)count * r->k; i++)
		rows[i] = (float)((first * (size_t)r->k + i) * 7919 % 255) - 127;
	return r->result;
}

/* B is 64 MiB as int8. */
static void a_large_b_is_read_once_in_bounded_memory(void **state)
{
	struct layer l = LAYER(ORK_PRECISION_INT8, 2, 8192, 1);
	struct reading reading = { .k = l.k };
	struct ork_linear_source source = { l.precision, l.k, 8192, .read = read_random,
					    .user = &reading };
	float *ones = must_alloc(l.k, sizeof(*ones)), *c = must_alloc(l.m * source.n, sizeof(*c));
	struct ork_linear_op op = { .m = l.m, .c = c, .b = &source };
	struct ork_report report;

	layer_fill(&l);
	for (size_t k = 0; k < l.k; k++)
		ones[k] = 1;
	source.input_scales = ones;
	op.a = l.a;
	meter_reset();
	report = run_ops(&op, 1);
	assert_int_equal(reading.columns, source.n);
	assert_in_range(report.staging_bytes + meter.most_heap_bytes, 1, 40 * MIB);
	for (uint32_t n = 0; n < source.n; n += 97) {
		double sum = 0, squares = 0;

		read_random(&reading, n, 1, l.b);
		for (size_t k = 0; k < l.k; k++) {
			sum += (double)l.a[k] * l.b[k];
			squares += pow((double)l.a[k] * l.b[k], 2);
		}
		assert_true(fabs(c[n] - sum) < 0.1 * sqrt(squares));
	}
	free(c);
	free(ones);
	layer_free(&l);
}

/* As in attention, where the tokens and the keys keep changing. */
static void new_sizes_need_no_chain_and_no_buffer(void **state)
{
	static const uint32_t padded[][3] = { { 32, 64, 64 },
					      { 160, 128, 704 },
					      { 64, 2112, 128 } };

	configure(STRICT);
	for (uint32_t i = 0; i < 3 * COUNT(padded); i++) {
		const uint32_t *size = padded[i / 3];

		for (uint32_t less = 0; less < 16; less++) {
			struct trial t = TRIAL(i % 3, size[0] - less, size[1] - less * 7 % 16 * 2,
					       size[2] - less * 5 % 16);

			trial_fill(&t);
			/* The first run foresees nothing, and so holds one output fewer. */
			if (!less)
				assert_int_equal(run_own(&t), 0);
			meter_reset();
			assert_int_equal(run_own(&t), 0);
			assert_int_equal(trial_wrong(&t), 0);
			assert_true(!less || !(meter.chains_created + meter.buffers_created));
			trial_free(&t);
		}
	}
}

static void faults_are_recovered_from(void **state)
{
	static const char *const faults[] = { "drop", "corrupt", "corrupt times=3", "stall" };

	for (uint32_t i = 0; i < 4 * COUNT(faults); i++) {
		struct trial t = TRIAL(MIN(i % 4, ORK_I4), 9, 1100, 192,
				       .flags = i % 4 == 3 ? ORK_OP_W4A8 | ORK_OP_SCALED : 0);

		trial_fill(&t);
		sim_command("fault %s%s", faults[i / 4],
			    strchr(faults[i / 4], 'u') ? " how=zero" : "");
		assert_int_equal(run_own(&t), 0);
		assert_true(t.report.reruns && !trial_wrong(&t));
		trial_free(&t);
	}
}

/* Only the values have to stay until the wait. */
static void own_and_resident_share_a_started_run(void **state)
{
	struct trial trials[6];
	struct ork_weight_source sources[COUNT(trials)];
	struct ork_op ops[COUNT(trials)];
	struct ork_report report;
	struct ork_run *run;

	for (uint32_t i = 0; i < COUNT(trials); i++) {
		trials[i] = TRIAL(ORK_I8, 5, 200, 70, .seed = i, .flags = ORK_OP_SCALED);
		trial_pack(&trials[i], context);
		sources[i] = trial_source(&trials[i]);
		ops[i] = trial_op(&trials[i]);
		if (i % 3) {
			ops[i].weight = NULL;
			ops[i].b = &sources[i];
		}
	}
	assert_int_equal(ork_run_start(context, ops, COUNT(ops), NULL, &run, NULL), 0);
	memset(sources, 0xff, sizeof(sources));
	assert_int_equal(ork_run_wait(run, &report, NULL), 0);
	assert_int_equal(report.submits, 1);
	for (size_t i = 0; i < COUNT(trials); i++) {
		assert_int_equal(trial_wrong(&trials[i]), 0);
		trial_free(&trials[i]);
	}
}

static void a_bad_b_is_refused(void **state)
{
	struct layer l = LAYER(ORK_PRECISION_FP16, 2, 64, 64);
	struct reading reading = { .k = l.k, .result = -ENOSPC };
	struct trial t = TRIAL(ORK_I4, 2, 100, 70);
	struct ork_weight_source b;
	struct ork_linear_source floats;
	struct ork_op op;

	trial_pack(&t, context);
#define REFUSES(change, words)                                                                   \
	do {                                                                                     \
		b = trial_source(&t);                                                            \
		op = trial_op(&t);                                                               \
		op.weight = NULL;                                                                \
		op.b = &b;                                                                       \
		change;                                                                          \
		assert_refused(ork_matmul_batch(context, &op, 1, NULL, NULL, &t.error), -EINVAL, \
			       t.error, words);                                                  \
	} while (0)
	REFUSES(op.weight = t.weight, "or else a B");
	REFUSES(b.data = NULL, "no data");
	REFUSES(b.k = 0, "K is 0");
	REFUSES(b.reserved[1] = 1, "reserved");
	REFUSES(op.m = 0, "M is 0");
	REFUSES(op.c = (char *)t.b + t.k * t.n - 4, "a B overlaps a C");
	REFUSES(((int8_t *)t.b)[99 * t.n + 69] = 8, "B[99][69] is 8");
	trial_free(&t);

	layer_fill(&l);
	l.b[5 * l.n + 6] = NAN;
	floats = layer_source(&l);
	assert_refused(run_own_layer(&l, &floats, NULL), -EDOM, l.error, "B[5][6]");

	/* The callback's errno is not one of the device's, which are waited out. */
	floats.data = NULL;
	floats.read = read_random;
	floats.user = &reading;
	assert_refused(run_own_layer(&l, &floats, NULL), -ENOSPC, l.error, "callback");
	assert_int_equal(reading.columns, l.n);
	layer_free(&l);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(random_shapes),
		FIXTURE_TEST(floats_give_what_a_layer_gives),
		LARGE_TEST(a_large_b_is_read_once_in_bounded_memory),
		LARGE_TEST(new_sizes_need_no_chain_and_no_buffer),
		FIXTURE_TEST(faults_are_recovered_from),
		FIXTURE_TEST(own_and_resident_share_a_started_run),
		FIXTURE_TEST(a_bad_b_is_refused),
	};

	return cmocka_run_group_tests_name("libork, a run's own B", tests, NULL, NULL);
}
