// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include "harness.h"

#define MANY 3000
#define THREADS 4

static void the_context_describes_the_device(void **state)
{
	assert_string_equal(ork_npu_soc(ctx), "rk3588");
	assert_int_equal(ork_npu_cores(ctx), 3);
	assert_int_equal(ork_npu_validated(ctx), 1);
	assert_string_equal(ork_npu_version(), "1.0.53+libork." ORK_VERSION);
	assert_int_equal(ORK_RC_WEDGE_PRONE, -501);
	assert_int_equal(sizeof(ork_f16), 2);
}

static void busy_means_a_job_is_pending(void **state)
{
	struct problem p = packed(I8, 4, 64, 64);
	ork_async *handle;

	assert_int_equal(ork_npu_busy(ctx), 0);
	/* The emulator runs a job only when it is waited for. */
	handle = ork_i8_mm_run_async(ctx, p.w, p.m, p.a, p.c);
	assert_int_equal(ork_npu_busy(ctx), 1);
	assert_int_equal(ork_async_wait(handle), 0);
	assert_int_equal(ork_npu_busy(ctx), 0);
}

static void thousands_of_weights_need_no_descriptors(void **state)
{
	struct problem first = draw(I8, 4, 32, 32), filler = draw(I8, 4, 32, 32);
	struct problem last = draw(I8, 4, 32, 32);
	struct rlimit before, tight;

	MUST(!getrlimit(RLIMIT_NOFILE, &before));
	tight = (struct rlimit){ 64, before.rlim_max };
	MUST(!setrlimit(RLIMIT_NOFILE, &tight));
	first.w = pack(ctx, &first);
	for (int i = 2; i < MANY; i++)
		assert_non_null(pack(ctx, &filler));
	last.w = pack(ctx, &last);
	run_and_grade(ctx, &first);
	run_and_grade(ctx, &last);
	MUST(!setrlimit(RLIMIT_NOFILE, &before));
}

static void two_contexts_live_side_by_side(void **state)
{
	struct problem mine = packed(I8, 8, 128, 64), theirs = draw(F16, 8, 128, 64);
	ork_npu *other = ork_npu_init();

	theirs.w = pack(other, &theirs);
	for (int i = 0; i < 2; i++) {
		run_and_grade(ctx, &mine);
		run_and_grade(other, &theirs);
	}
	refuses(run(ctx, &theirs), -2, "another context's");
	ork_npu_free(other);
	run_and_grade(ctx, &mine);
}

static void *pack_and_run(void *argument)
{
	struct problem *p = argument;

	for (int i = 0; i < 50; i++) {
		p->w = pack(ctx, p);
		spoil(p);
		MUST(!run(ctx, p) && !wrong_cells(p));
		ork_w_free(p->w);
	}
	return NULL;
}

static void threads_share_a_context(void **state)
{
	struct problem problems[THREADS];
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++) {
		problems[i] = draw(i % TYPES, 3, 64, 64);
		MUST(!pthread_create(&threads[i], NULL, pack_and_run, &problems[i]));
	}
	for (int i = 0; i < THREADS; i++) {
		MUST(!pthread_join(threads[i], NULL));
		grade(&problems[i]);
	}
}

static void freeing_a_weight_returns_its_address_space(void **state)
{
	/* The first weight also reserves the context's least staging, which stays. */
	packed(I8, 1, 32, 32);
	for (enum type type = 0; type < TYPES; type++) {
		static const int bits[] = { [I8] = 8, [I4] = 4, [F16] = 16 };
		uint64_t before = sim_stat("mapped_bytes");
		struct problem p = packed(type, 1, 2048, 4096);
		size_t bytes = ork_w_bytes(p.w);

		assert_in_range(bytes, 2048 * 4096 / 8 * bits[type], 2048 * 4200 / 8 * bits[type]);
		assert_int_equal(bytes, ork_w_resident_bytes(ctx, p.k, p.n, bits[type], -1));
		assert_true(sim_stat("mapped_bytes") >= before + bytes);
		if (type == I8)
			ork_w_free(p.w);
		else
			ork_mm_free(ctx, p.w);
		assert_int_equal(sim_stat("mapped_bytes"), before);
	}
	refuses(ork_w_resident_bytes(ctx, 32, 32, 3, 0), 0, "wbits is 3");
}

/* The sanitizer's leak check and the simulator's count each see one half. */
static void a_context_takes_its_weights_with_it(void **state)
{
	for (int i = 0; i < 3; i++) {
		struct problem old = packed(I4, 4, 64, 64), new;

		run_and_grade(ctx, &old);
		assert_non_null(ork_dma_alloc(ctx, 100));
		ork_npu_free(ctx);
		assert_int_equal(sim_stat("objects"), 0);
		assert_int_equal(sim_stat("mapped_bytes"), 0);

		ctx = ork_npu_init();
		new = packed(I4, 4, 64, 64);
		assert_int_equal(ork_w_bytes(old.w), 0);
		refuses(run(ctx, &old), -2, "has been freed");
		ork_w_free(old.w);
		run_and_grade(ctx, &new);
	}
	ork_w_free(NULL);
	ork_npu_free(NULL);
}

static void domains_read_back_and_all_run(void **state)
{
	struct problem p[4];
	int taken = 0;

	assert_int_equal(ork_npu_pack_domain(ctx), -1);
	ork_npu_set_ndomains(ctx, 16);
	for (int i = 0; i < 4; i++) {
		ork_npu_set_pack_domain(ctx, 5 * i);
		assert_int_equal(ork_npu_pack_domain(ctx), 5 * i);
		p[i] = packed(I8, 2, 64, 32);
	}
	for (int i = 3; i >= 0; i--) {
		run_and_grade(ctx, &p[i]);
		assert_int_equal(ork_w_domain(p[i].w), 5 * i);
		assert_int_equal(ork_npu_active_domain(ctx), 5 * i);
	}
	ork_npu_activate_domain(ctx, 7);
	assert_int_equal(ork_npu_active_domain(ctx), 7);
	ork_npu_set_pack_domain(ctx, -1);
	assert_int_equal(ork_w_domain(pack(ctx, &p[0])), 0);

	while (taken < 63)
		assert_int_equal(ork_npu_domain_alloc(ctx), ++taken);
	refuses(ork_npu_domain_alloc(ctx), -1, "taken");
	assert_int_equal(ork_npu_domain_free(ctx, 9), 0);
	refuses(ork_npu_domain_free(ctx, 9), -2, "domain 9 is not allocated");
	refuses(ork_npu_domain_free(ctx, 64), -2, "domain 64 is not allocated");
	assert_int_equal(ork_npu_domain_alloc(ctx), 9);
}

/* A fault fires only on a core that has work. @bound is run_experts's own. */
static int cores_used(int bound)
{
	struct problem p = packed(I4, 8, 512, 1536);
	int cores = 0;

	for (int core = 0; core < 3; core++) {
		uint64_t fired = sim_stat("faults_fired");

		sim_command("fault late core=%d", core);
		assert_int_equal(ork_i4_mm_run_experts(ctx, &(ork_mm_task_i4){ p.w, p.m, p.a, p.c },
						       1, bound),
				 0);
		grade(&p);
		cores += sim_stat("faults_fired") > fired;
		sim_command("clear");
	}
	return cores;
}

static void the_tightest_core_bound_holds(void **state)
{
	assert_int_equal(cores_used(1), 1);
	assert_int_equal(cores_used(0), 3);
	ork_npu_set_core_budget(ctx, 2);
	assert_int_equal(cores_used(3), 2);

	reopen_with("ORK_CORES", "2");
	assert_int_equal(cores_used(0), 2);
	ork_npu_set_core_budget(ctx, 1);
	assert_int_equal(cores_used(0), 1);
	ork_npu_set_core_budget(ctx, 0);
	assert_int_equal(cores_used(0), 2);
}

static void *run_experts_on_one_core(void *problem)
{
	const struct problem *p = problem;

	for (int i = 0; i < 200; i++)
		MUST(!ork_i4_mm_run_experts(ctx, &(ork_mm_task_i4){ p->w, p->m, p->a, p->c }, 1,
					    1));
	return NULL;
}

/* The plan has a program for each core that a run may use. */
static void one_runs_core_bound_binds_no_other(void **state)
{
	struct problem expert = packed(I4, 2, 64, 192), other = packed(I8, 2, 64, 96);
	int before, programs;
	pthread_t thread;

	assert_int_equal(ork_f16_mm_plan(ctx, 1, 1024, 1536, &before), 0);
	assert_int_equal(before, 3);
	MUST(!pthread_create(&thread, NULL, run_experts_on_one_core, &expert));
	for (int i = 0; i < 200; i++) {
		ork_npu_set_core_budget(ctx, 0);
		run_and_grade(ctx, &other);
		assert_int_equal(ork_f16_mm_plan(ctx, 1, 1024, 1536, &programs), 0);
		assert_int_equal(programs, before);
	}
	MUST(!pthread_join(thread, NULL));
	grade(&expert);
}

/* Runs that come back wrong, of @runs that each have one value corrupted after a good run. */
static int corrupt_runs_missed(int runs)
{
	struct problem p = packed(I8, 4, 64, 64);
	int32_t good[4 * 64];
	int missed = 0;

	assert_int_equal(run(ctx, &p), 0);
	assert_int_equal(wrong_cells(&p), 0);
	memcpy(good, p.c, sizeof(good));
	for (int i = 0; i < runs; i++) {
		sim_command("fault corrupt");
		assert_int_equal(run(ctx, &p), 0);
		missed += memcmp(good, p.c, sizeof(good)) != 0;
	}
	return missed;
}

static void ork_check_chooses_the_result_check(void **state)
{
	assert_int_equal(corrupt_runs_missed(4), 0);
	reopen_with("ORK_CHECK", "always");
	assert_int_equal(corrupt_runs_missed(4), 0);
	reopen_with("ORK_CHECK", "never");
	assert_int_equal(corrupt_runs_missed(4), 4);
}

static void a_mistyped_setting_stops_the_open(void **state)
{
	static const char *const bad[][2] = {
		{ "ORK_CHECK", "allways" }, { "ORK_CHECK", "1" },  { "ORK_CORES", "two" },
		{ "ORK_CORES", "2x" },	    { "ORK_CORES", "-1" }, { "ORK_CORES", "4" },
	};
	static const char *const good[][2] = {
		{ "ORK_CHECK", "" },
		{ "ORK_CHECK", "Auto" },
		{ "ORK_CORES", "" },
		{ "ORK_CORES", "0" },
	};

	for (size_t i = 0; i < COUNT(bad); i++) {
		reopen_with(bad[i][0], bad[i][1]);
		refuses(ctx, 0, bad[i][0]);
	}
	for (size_t i = 0; i < COUNT(good); i++) {
		reopen_with(good[i][0], good[i][1]);
		assert_non_null(ctx);
	}
}

static void timing_adds_up_the_runs(void **state)
{
	struct problem p = packed(I8, 32, 512, 512);
	double submit[2], setup[2], copy[2];
	long runs[2];

	for (int i = 0; i < 2; i++) {
		run_and_grade(ctx, &p);
		ork_npu_run_timing(&setup[i], &submit[i], &copy[i], &runs[i]);
	}
	assert_int_equal(runs[1] - runs[0], 1);
	assert_true(submit[1] > submit[0] && setup[1] >= setup[0] && copy[1] >= copy[0]);
	ork_npu_run_timing(NULL, NULL, NULL, NULL);
}

static void unpinning_restores_every_cpu(void **state)
{
	cpu_set_t before, one, after;

	MUST(!sched_getaffinity(0, sizeof(before), &before));
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	MUST(!sched_setaffinity(0, sizeof(one), &one));
	ork_unpin_current_thread();
	MUST(!sched_getaffinity(0, sizeof(after), &after));
	CPU_AND(&after, &after, &before);
	assert_true(CPU_EQUAL(&after, &before));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_context_describes_the_device),
		TEST(busy_means_a_job_is_pending),
		TEST(thousands_of_weights_need_no_descriptors),
		TEST(two_contexts_live_side_by_side),
		TEST(threads_share_a_context),
		TEST(freeing_a_weight_returns_its_address_space),
		TEST(a_context_takes_its_weights_with_it),
		TEST(domains_read_back_and_all_run),
		TEST(the_tightest_core_bound_holds),
		TEST(one_runs_core_bound_binds_no_other),
		TEST(ork_check_chooses_the_result_check),
		TEST(a_mistyped_setting_stops_the_open),
		TEST(timing_adds_up_the_runs),
		TEST(unpinning_restores_every_cpu),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
