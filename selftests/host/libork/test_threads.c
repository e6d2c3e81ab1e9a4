// SPDX-License-Identifier: MIT
/* Threads that share a context, and the threads that a caller lends to one run. */
#include <pthread.h>
#include <semaphore.h>

#include "fixture.h"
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

/* What packing and loading give does not depend on the threads either. */
static void weights_are_packed_and_loaded_on_lent_threads(void **state)
{
	for (uint32_t i = 0; i < 3 * COUNT(pools); i++) {
		struct trial t = TRIAL(i % 3, 2, 1100, 330);
		struct layer l = LAYER(i % 3, 2, 1100, 330);
		struct ork_weight_source source;
		static uint8_t saved[2][MIB];
		const void *data = saved[0];
		struct ork_weight_info info;
		struct ork_linear_info layer;

		trial_fill(&t);
		if (t.type == ORK_I4)
			trial_soften(&t);
		source = trial_source(&t);
		MUST(!ork_source_save(&source, saved[0], MIB, NULL));
		source.threads = &pools[i / 3];
		loops = 0;
		MUST(!ork_weight_pack(context, &source, &t.weight, NULL));
		assert_true(loops >= 2 || i >= 3);
		ork_weight_describe(t.weight, &info);
		MUST(!ork_weight_save(t.weight, saved[1], MIB, NULL));
		assert_true(!memcmp(saved[0], saved[1], info.saved_bytes));
		ork_weight_destroy(t.weight);
		loops = 0;
		MUST(!ork_weight_load_with(context, data, info.saved_bytes, source.threads,
					   &t.weight, NULL));
		assert_true(loops >= 2 || i >= 3);
		assert_exact(&t);
		trial_free(&t);

		layer_pack(&l, 1, context);
		ork_linear_describe(l.linear, &layer);
		MUST(!ork_linear_save(l.linear, saved[0], MIB, NULL));
		ork_linear_destroy(l.linear);
		loops = 0;
		MUST(!ork_linear_load_with(context, &data, &(size_t){ layer.saved_bytes }, 1,
					   source.threads, &l.linear, NULL));
		assert_true(loops >= 2 || i >= 3);
		assert_close(&l);
		layer_free(&l);
	}
}

enum {
	CROWD = 128,
	RUNS_EACH = 3
};

static struct {
	pthread_barrier_t gate;
	atomic_size_t packs, failures;
} crowd;

/* A run this small has one parallel loop each time that it packs A, and no other. */
static void count_pack(void *pool, size_t count, void (*work)(void *arg, size_t i), void *arg)
{
	crowd.packs++;
	loop_backwards(pool, count, work, arg);
}

static void *join_crowd(void *unused)
{
	const struct ork_threads threads = { .parallel_for = count_pack };
	struct trial t = shared_trial;
	struct ork_run *run;
	struct ork_op op;

	t.c = must_alloc((size_t)t.m * t.n, sizeof(int32_t));
	pthread_barrier_wait(&crowd.gate);
	for (int i = 0; i < RUNS_EACH; i++) {
		op = trial_op(&t);
		crowd.failures +=
			ork_matmul_with(context, &op, 1, NULL, &threads, NULL, NULL, NULL) ||
			trial_wrong_row(&t, i);
		op = trial_op(&t);
		crowd.failures += ork_run_start(context, &op, 1, NULL, &run, NULL) ||
				  ork_run_wait(run, NULL, NULL) || trial_wrong_row(&t, i);
	}
	free(t.c);
	return unused;
}

/* There are far more threads than the kernel takes jobs, and none is ever refused. */
static void a_crowd_packs_once_a_run(void **state)
{
	pthread_t threads[CROWD];

	shared_trial = TRIAL(ORK_I8, 16, 1024, 64);
	trial_pack(&shared_trial, context);
	MUST(!pthread_barrier_init(&crowd.gate, NULL, CROWD));
	meter_reset();
	for (size_t i = 0; i < CROWD; i++)
		MUST(!pthread_create(&threads[i], NULL, join_crowd, NULL));
	for (size_t i = 0; i < CROWD; i++)
		MUST(!pthread_join(threads[i], NULL));
	assert_int_equal(crowd.failures, 0);
	assert_int_equal(crowd.packs, CROWD * RUNS_EACH);
	assert_in_range(meter.ioctls, 1, 5 * CROWD * RUNS_EACH);
	trial_free(&shared_trial);
}

/* As a work-stealing pool may, each loop first takes up another run. */
static void run_nested(void *depth, size_t count, void (*work)(void *arg, size_t i), void *arg)
{
	const struct ork_threads threads = { run_nested, &(int){ *(int *)depth - 1 } };
	struct trial t = TRIAL(ORK_I8, 16, 1024, 64);
	struct ork_op op;

	if (*(int *)depth) {
		trial_fill(&t);
		op = trial_op(&t);
		op.weight = shared_trial.weight;
		crowd.failures +=
			ork_matmul_with(context, &op, 1, NULL, &threads, NULL, NULL, NULL) ||
			trial_wrong(&t);
		trial_free(&t);
	}
	loop_backwards(NULL, count, work, arg);
}

static void runs_within_runs_do_not_wait_for_ever(void **state)
{
	shared_trial = TRIAL(ORK_I8, 16, 1024, 64);
	trial_pack(&shared_trial, context);
	crowd.failures = 0;
	run_nested(&(int){ 9 }, 0, NULL, NULL);
	assert_int_equal(crowd.failures, 0);
	trial_free(&shared_trial);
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
		FIXTURE_TEST(weights_are_packed_and_loaded_on_lent_threads),
		FIXTURE_TEST(a_crowd_packs_once_a_run),
		LARGE_TEST(runs_within_runs_do_not_wait_for_ever),
	};

	return cmocka_run_group_tests_name("libork threads", tests, NULL, NULL);
}
