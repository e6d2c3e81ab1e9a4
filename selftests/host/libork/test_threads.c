// SPDX-License-Identifier: MIT
/* Threads that share a context, and the threads that a caller lends to one run. */
#include <pthread.h>
#include <semaphore.h>

#include "fixture.h"
#include "libork/tools/threads.h"
#include "meter.h"

#define THREADS 4
/* Only a failure waits this long. */
#define PATIENCE_SECONDS 30

static void *run_some(void *failures)
{
	uint64_t seed = (uintptr_t)failures % 64;

	for (uint32_t i = 0; i < 12; i++) {
		*(int *)failures +=
			!trial_passes(TRIAL(i % 3, 1 + 9 * i, 300, 130, .seed = seed), context);
		*(int *)failures +=
			!layer_passes(LAYER(i % 3, 1 + 3 * i, 300, 130, .seed = seed), context);
	}
	return NULL;
}

static void on_every_thread(void *(*body)(void *failures))
{
	pthread_t threads[THREADS];
	int failures[THREADS] = { 0 };

	for (size_t i = 0; i < THREADS; i++)
		MUST(!pthread_create(&threads[i], NULL, body, &failures[i]));
	for (size_t i = 0; i < THREADS; i++)
		MUST(!pthread_join(threads[i], NULL));
	assert_memory_equal(failures, (int[THREADS]){ 0 }, sizeof(failures));
}

static void threads_share_a_context(void **state)
{
	on_every_thread(run_some);
}

static void threads_recover_side_by_side(void **state)
{
	sim_command("fault random seed=1 rate=10 kinds=drop,hole,late");
	on_every_thread(run_some);
	sim_command("clear");
	reopen("board harsh");
	on_every_thread(run_some);
}

static struct trial shared_trial;
static struct layer shared_layer;

/* A weight's first w4a8 run is the one that may prepare something in it. */
static void *use_shared(void *failures)
{
	struct trial t = shared_trial;
	struct layer l = shared_layer;

	t.c = must_alloc((size_t)t.m * t.n, sizeof(int32_t));
	l.c = must_alloc(layer_c_bytes(&l), 1);
	for (uint32_t i = 0; i < 12; i++) {
		const struct ork_options options = { .cores = 1 +
							      ((uintptr_t)failures / 4 + i) % 3 };
		struct ork_op op = trial_op(&t);

		/* Options belong to the run: nobody else's apply to it. */
		*(int *)failures +=
			ork_matmul_with(context, &op, 1, &options, NULL, NULL, &t.report, NULL) ||
			trial_wrong(&t) || !t.report.programs[options.cores - 1] ||
			(options.cores < 3 && t.report.programs[options.cores]);
		*(int *)failures += ork_context_configure(context, &options, NULL) ||
				    layer_run(&l, context) ||
				    !(layer_error(&l) <= layer_tolerance[l.precision]);
	}
	free(t.c);
	free(l.c);
	return NULL;
}

static void threads_share_weights_but_not_options(void **state)
{
	shared_trial = TRIAL(ORK_I4, 8, 480, 1536, .flags = ORK_OP_W4A8);
	shared_layer = LAYER(ORK_PRECISION_INT4, 4, 300, 200);
	trial_pack(&shared_trial, context);
	layer_pack(&shared_layer, 1, context);
	on_every_thread(use_shared);
	trial_free(&shared_trial);
	layer_free(&shared_layer);
}

/* One thread stops at each of its ioctls and parallel loops, until the other has made a run. */
static struct {
	sem_t stopped, released;
	atomic_bool finished;
	bool timed_out, passed;
} relay;

static void stop(void)
{
	struct timespec deadline;

	if (relay.timed_out)
		return;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += PATIENCE_SECONDS;
	sem_post(&relay.stopped);
	relay.timed_out = sem_timedwait(&relay.released, &deadline);
}

static void stop_then_loop(void *pool, size_t count, void (*work)(void *arg, size_t i), void *arg)
{
	stop();
	for (size_t i = 0; i < count; i++)
		work(arg, i);
}

static void *run_haltingly(void *unused)
{
	const struct ork_threads threads = { .parallel_for = stop_then_loop };
	struct layer l = LAYER(ORK_PRECISION_INT8, 128, 1024, 1100);
	struct ork_linear_op op;

	before_ioctl = stop;
	layer_pack(&l, 1, context);
	op = layer_op(&l);
	relay.passed = !ork_linear_run(context, &op, 1, &threads, NULL, NULL) &&
		       layer_error(&l) <= layer_tolerance[l.precision];
	layer_free(&l);
	relay.passed &= trial_passes(TRIAL(ORK_F16, 1, 256, 256), context);
	relay.finished = true;
	sem_post(&relay.stopped);
	return unused;
}

/* So one thread packs A, and more, while the NPU has the other's job. */
static void a_waiting_thread_holds_nobody_up(void **state)
{
	uint32_t stops = 0, failures = 0;
	pthread_t thread;

	MUST(!sem_init(&relay.stopped, 0, 0) && !sem_init(&relay.released, 0, 0));
	MUST(!pthread_create(&thread, NULL, run_haltingly, NULL));
	while (!sem_wait(&relay.stopped) && !relay.finished) {
		failures += !layer_passes(LAYER(stops % PRECISIONS, 2 + stops, 200, 100), context);
		stops++;
		sem_post(&relay.released);
	}
	MUST(!pthread_join(thread, NULL));
	assert_false(relay.timed_out);
	assert_true(relay.passed && !failures && stops > 6);
}

static size_t loops, widest_loop;

static void count_then_loop(void *pool, size_t count, void (*work)(void *arg, size_t i), void *arg)
{
	loops++;
	widest_loop = MAX(widest_loop, count);
	threads_for(pool, count, work, arg);
}

static void loop_backwards(void *pool, size_t count, void (*work)(void *arg, size_t i), void *arg)
{
	while (count--)
		work(arg, count);
}

static const struct ork_threads pools[] = {
	{ count_then_loop, &(uint32_t){ THREADS } },
	{ loop_backwards, NULL },
};

static void layers_do_not_depend_on_the_threads(void **state)
{
	for (uint32_t p = 0; p < PRECISIONS; p++) {
		struct layer l = LAYER(p, 67, 2200, 330);
		struct ork_linear_source source;
		struct ork_linear_op op;
		float *want;

		layer_pack(&l, 1, context);
		assert_close(&l);
		want = copy_of(l.c, layer_c_bytes(&l));
		source = layer_source(&l);
		for (size_t i = 0; i < COUNT(pools); i++) {
			ork_linear_destroy(l.linear);
			widest_loop = 0;
			assert_int_equal(
				ork_linear_pack(context, &source, 1, &pools[i], &l.linear, NULL),
				0);
			assert_true(i || widest_loop > 1);
			op = layer_op(&l);
			loops = widest_loop = 0;
			assert_int_equal(ork_linear_run(context, &op, 1, &pools[i], NULL, NULL), 0);
			assert_true(i || (loops >= 2 && widest_loop >= THREADS));
			assert_true(!memcmp(l.c, want, layer_c_bytes(&l)));
		}

		/* One row stays on the caller's thread. */
		loops = 0;
		op.m = 1;
		assert_int_equal(ork_linear_run(context, &op, 1, &pools[0], NULL, NULL), 0);
		assert_int_equal(loops, 0);
		free(want);
		layer_free(&l);
	}
}

static void lent_threads_find_faults_and_bad_values(void **state)
{
	for (uint32_t i = 0; i < 4; i++) {
		struct trial t = TRIAL(MIN(i, ORK_I4), 68, 1100, 320,
				       .flags = i == 3 ? ORK_OP_W4A8 | ORK_OP_SCALED : 0);
		struct ork_op op;

		trial_pack(&t, context);
		op = trial_op(&t);
		sim_command("fault %s", t.type == ORK_F16 ? "drop" : "corrupt");
		loops = 0;
		assert_int_equal(
			ork_matmul_with(context, &op, 1, NULL, pools, NULL, &t.report, NULL), 0);
		assert_true(loops && t.report.reruns && !trial_wrong(&t));
		if (i == ORK_I4) {
			((int8_t *)t.a)[60 * t.k + 1] = ((int8_t *)t.a)[30 * t.k + 9] = 8;
			for (size_t j = 0; j < COUNT(pools); j++)
				assert_refused(ork_matmul_with(context, &op, 1, NULL, &pools[j],
							       NULL, NULL, &t.error),
					       -EINVAL, t.error, "A[30][9] is 8");
		}
		trial_free(&t);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(threads_share_a_context),
		FIXTURE_TEST(threads_recover_side_by_side),
		FIXTURE_TEST(threads_share_weights_but_not_options),
		FIXTURE_TEST(a_waiting_thread_holds_nobody_up),
		FIXTURE_TEST(layers_do_not_depend_on_the_threads),
		FIXTURE_TEST(lent_threads_find_faults_and_bad_values),
	};

	return cmocka_run_group_tests_name("libork threads", tests, NULL, NULL);
}
