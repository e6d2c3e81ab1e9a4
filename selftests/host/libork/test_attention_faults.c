// SPDX-License-Identifier: MIT
/* Attention on an NPU that misses, miscomputes, or is shared. */
#include <math.h>
#include <pthread.h>

#include "fixture.h"
#include "lib/attention.h"
#include "meter.h"

/* Two steps, and so four jobs: scores, scores, values, values. No row is padding. */
#define TWO_STEPS(...) \
	ATTENTION(2, 1, 24, 640, 32, .op.flags = ORK_ATTENTION_CAUSAL, .op.past = 616, __VA_ARGS__)
#define JOBS 4
/* The kinds after these only delay a job. */
#define MISSES 5

static uint64_t kicks_before_fault;
static const char *fault;

static void arm_when_due(void)
{
	if (fault && sim_stat("kicks") >= kicks_before_fault) {
		sim_command("fault %s", fault);
		fault = NULL;
	}
}

/* The fault is armed once @jobs have begun. */
static struct ork_report run_with_fault(struct attention t, const char *spec, uint32_t jobs)
{
	kicks_before_fault = sim_stat("kicks") + jobs;
	fault = spec;
	before_ioctl = arm_when_due;
	if (!attention_passes(&t, context))
		fail_msg("after %u jobs: %s", jobs, spec);
	before_ioctl = NULL;
	assert_true(!fault && !sim_stat("faults_armed"));
	return t.report;
}

static void every_miss_is_recovered_from(void **state)
{
	static const char *const kinds[] = { "drop",  "hole",  "stall", "noirq",
					     "reset", "stuck", "late",	"poweroff" };

	for (uint32_t i = 0; i < JOBS * COUNT(kinds); i++) {
		struct ork_report report =
			run_with_fault(TWO_STEPS(.seed = i), kinds[i / JOBS], i % JOBS);

		assert_true(report.reruns || i / JOBS >= MISSES);
		reopen(NULL);
	}
}

static void every_corruption_of_either_product_is_caught(void **state)
{
	static const char *const kinds[] = { "corrupt how=topbit", "corrupt how=swap",
					     "corrupt how=halve",  "corrupt how=zero",
					     "corrupt how=stale",  "corrupt how=value",
					     "corrupt how=value",  "corrupt how=value" };

	for (uint32_t i = 0; i < JOBS * COUNT(kinds); i++) {
		struct ork_report report =
			run_with_fault(TWO_STEPS(.seed = i), kinds[i / JOBS], i % JOBS);

		assert_true(report.failed_checks == 1 && report.reruns == 1 && report.resets == 1);
	}
}

static void random_shapes_under_random_faults(void **state)
{
	struct rng rng = { 3 };
	uint32_t failed_checks = 0, reruns = 0;

	sim_command("fault random seed=1 rate=10 kinds=drop,hole,late");
	sim_command("fault random seed=2 rate=15 kinds=corrupt");
	for (int i = 0; i < 60; i++) {
		struct attention t = attention_random(&rng, 10000000);

		/* A board whose misses are this many soon has no core left. */
		if (i % 10 == 9)
			reopen(NULL);
		assert_true(attention_passes(&t, context));
		failed_checks += t.report.failed_checks;
		reruns += t.report.reruns;
	}
	sim_command("clear");
	assert_true(failed_checks >= 3 && reruns > failed_checks);
}

static void what_cannot_be_mended_is_an_error(void **state)
{
	struct attention t = TWO_STEPS();

	attention_fill(&t);
	sim_command("fault corrupt how=halve times=always");
	assert_refused(attention_run(&t, context), -EIO, t.error, "the result check failed");
	assert_int_equal(t.report.failed_checks, 6);
	sim_command("clear");
	configure(STRICT);
	for (int i = 0; i < 2; i++) {
		sim_command("fault %s", i ? "drop" : "corrupt how=zero");
		assert_int_equal(attention_run(&t, context), -EIO);
		assert_int_equal(t.report.reruns, 0);
	}
	assert_true(attention_passes(&t, context));
}

/* Values that cancel leave the quick check nothing to go by. */
static void rounding_raises_no_alarm(void **state)
{
	struct attention t = ATTENTION(1, 1, 16, 512, 64);

	configure(STRICT);
	attention_fill(&t);
	attention_scale(&t, INPUT_Q, 0);
	for (size_t i = 0; i < 256 * 64; i++) {
		t.values[INPUT_V][i] = 1000 * (i % 64 ? fabsf(t.values[INPUT_V][i]) : 0);
		t.values[INPUT_V][512 * 64 - 64 - i / 64 * 64 + i % 64] = -t.values[INPUT_V][i];
	}
	assert_int_equal(attention_run(&t, context), 0);
	for (size_t i = 0; i < 16 * 64; i++)
		assert_true(fabsf(t.result[i]) < 0.01F);
	attention_free(&t);
}

static void *work(void *seed)
{
	struct rng rng = { *(uint64_t *)seed };

	for (int i = 0; i < 2; i++) {
		struct attention t = TWO_STEPS(.seed = rng_next(&rng));

		MUST(attention_passes(&t, context));
		MUST(trial_passes(TRIAL(ORK_I8, 4, 64, 64, .seed = t.seed), context));
	}
	return NULL;
}

static void threads_share_a_context(void **state)
{
	pthread_t threads[10];
	uint64_t seeds[COUNT(threads)];

	sim_command("fault corrupt how=zero times=2");
	for (size_t i = 0; i < COUNT(threads); i++) {
		seeds[i] = i;
		MUST(!pthread_create(&threads[i], NULL, work, &seeds[i]));
	}
	for (size_t i = 0; i < COUNT(threads); i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(sim_stat("faults_armed"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(every_miss_is_recovered_from),
		FIXTURE_TEST(every_corruption_of_either_product_is_caught),
		LARGE_TEST(random_shapes_under_random_faults),
		FIXTURE_TEST(what_cannot_be_mended_is_an_error),
		FIXTURE_TEST(rounding_raises_no_alarm),
		FIXTURE_TEST(threads_share_a_context),
	};

	return cmocka_run_group_tests_name("libork, attention under faults", tests, NULL, NULL);
}
