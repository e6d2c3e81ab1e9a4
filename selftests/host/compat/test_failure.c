// SPDX-License-Identifier: MIT
/* A failure has its code, says why, and leaves a C that nobody could take for a result. */
#include "harness.h"

static void a_passing_fault_is_recovered_and_counted(void **state)
{
	long failures = ork_io_failures(), reruns = ork_io_expected_failures();

	for (enum type type = 0; type < TYPES; type++) {
		struct problem p = packed(type, 8, 128, 64);

		sim_command("fault drop");
		run_and_grade(ctx, &p);
		assert_int_equal(sim_stat("faults_armed"), 0);
	}
	assert_int_equal(ork_io_expected_failures() - reruns, TYPES);
	assert_int_equal(ork_io_failures(), failures);
}

static void a_permanent_fault_poisons_c(void **state)
{
	for (enum type type = 0; type < TYPES; type++) {
		struct problem p = packed(type, 8, 128, 256);
		long failures = ork_io_failures();

		sim_command("fault drop times=always");
		refuses(run(ctx, &p), -1, "_mm_run: ");
		sim_command("clear");
		assert_true(poisoned(&p));
		assert_int_equal(ork_io_failures() - failures, 1);
		ork_npu_free(ctx);
		ctx = ork_npu_init();
	}
}

static void a_failed_wait_poisons_every_c(void **state)
{
	struct problem p[] = { packed(I8, 8, 128, 64), packed(I8, 2, 64, 96) };
	const ork_mm_task_i8 tasks[] = {
		{ p[0].w, p[0].m, p[0].a, p[0].c, 0 },
		{ p[1].w, p[1].m, p[1].a, p[1].c, 0 },
	};

	sim_command("fault drop times=always");
	refuses(ork_async_wait(ork_i8_mm_run_chain_async(ctx, 2, tasks)), -1, "run_chain_async: ");
	sim_command("clear");
	assert_true(poisoned(&p[0]));
	assert_true(poisoned(&p[1]));
}

static void a_failed_grouped_run_gives_nan(void **state)
{
	struct problem p = packed(I4, 2, 64, 64);
	const float scales[64] = { 0 };

	refuses(ork_i4_mm_run_grouped(ctx, p.w, p.m, p.a, scales, NULL, p.c), -2, "bScale is NULL");
	p.type = F16;
	assert_true(poisoned(&p));
}

static void bad_values_and_sums_fail(void **state)
{
	struct problem i4 = packed(I4, 2, 64, 64), wide = draw(I8, 1, 131072, 1);

	((int8_t *)i4.a)[70] = 8;
	refuses(run(ctx, &i4), -2, "ork_i4_mm_run: ");
	assert_true(poisoned(&i4));
	((int8_t *)i4.b)[70] = -9;
	refuses(pack(ctx, &i4), 0, "-9");

	memset(wide.a, -128, wide.k);
	memset(wide.b, -128, wide.k);
	wide.w = pack(ctx, &wide);
	refuses(run(ctx, &wide), -1, "int32");
	assert_true(poisoned(&wide));
}

static void bad_arguments_are_named(void **state)
{
	struct problem p = packed(I8, 2, 64, 32);

	refuses(ork_i8_mm_pack(NULL, 64, 32, p.b), 0, "ork_i8_mm_pack: the context is NULL");
	refuses(ork_i8_mm_pack(ctx, 0, 32, p.b), 0, "K is 0");
	refuses(ork_i8_mm_pack(ctx, 64, -32, p.b), 0, "N is -32");
	refuses(ork_i8_mm_pack(ctx, 64, 32, NULL), 0, "B is NULL");
	refuses(ork_i8_mm_run(ctx, NULL, 2, p.a, p.c), -2, "the weight is NULL");
	refuses(ork_i8_mm_run(ctx, p.w, -1, p.a, p.c), -2, "M is -1");
	refuses(ork_i8_mm_run(ctx, p.w, 2, p.a, NULL), -2, "C is NULL");
	refuses(ork_i8_mm_run_chain(ctx, 0, p.a), -2, "the number of tasks is 0");
	refuses(ork_i8_mm_run_chain(ctx, 2, NULL), -2, "the task array is NULL");
	refuses(ork_async_wait(NULL), -1, "never started");

	refuses(ork_i8_mm_run(NULL, p.w, 2, p.a, p.c), -2, "the context is NULL");
	assert_true(poisoned(&p));
	refuses(ork_i8_mm_run(ctx, p.w, 2, NULL, p.c), -2, "A is NULL");
	assert_true(poisoned(&p));
	refuses(ork_i4_mm_run(ctx, p.w, 2, p.a, p.c), -2, "the weight is int8, not int4");
	assert_true(poisoned(&p));
	refuses(ork_async_wait(ork_i8_mm_run_async(ctx, p.w, 2, NULL, p.c)), -2, "A is NULL");
	assert_true(poisoned(&p));
	run_and_grade(ctx, &p);
}

static void a_short_cstride_is_refused(void **state)
{
	static const int strides[] = { 1, 31, -1, -32, INT32_MIN };
	struct problem good = packed(I8, 2, 64, 32), bad = packed(I8, 3, 64, 32);

	for (size_t i = 0; i < COUNT(strides); i++) {
		const ork_mm_task_i8 tasks[] = {
			{ good.w, 2, good.a, good.c, 32 },
			{ bad.w, 3, bad.a, bad.c, strides[i] },
		};

		refuses(ork_i8_mm_run_chain(ctx, 2, tasks), -2, "task 1: cstride is");
		assert_true(poisoned(&good));
		assert_true(poisoned(&bad));
	}
}

static void poison_keeps_between_strided_rows(void **state)
{
	struct problem p = packed(I8, 2, 32, 32);
	int32_t c[2][40] = { 0 };

	sim_command("fault drop times=always");
	refuses(ork_i8_mm_run_chain(ctx, 1, &(ork_mm_task_i8){ p.w, 2, p.a, c[0], 40 }), -1,
		"did not land");
	sim_command("clear");
	for (int i = 0; i < 2 * 40; i++)
		assert_int_equal(c[i / 40][i % 40], i % 40 < 32 ? INT32_MIN : 0);
}

static void assert_only_the_start_is_poisoned(int32_t *c, int cells, int poisoned_cells)
{
	for (int i = 0; i < cells; i++)
		assert_int_equal(c[i], i < poisoned_cells ? INT32_MIN : 0);
	memset(c, 0, cells * sizeof(*c));
}

static void a_refusal_follows_no_stride(void **state)
{
	static const int strides[] = { 33, 64, 0x1fd1234, 0x7ffd1234, INT32_MAX };
	struct problem p = packed(I8, 3, 32, 32);
	/* A lies above C, so that any long stride reaches over it. */
	int32_t *c = scratch(256 + 3 * 8, sizeof(*c));
	const int8_t *a = (int8_t *)&c[256];

	for (size_t i = 0; i < COUNT(strides); i++) {
		ork_mm_task_i8 task = { p.w, 3, NULL, c, strides[i] };
		ork_bmm_strides s = { .as_m = 32, .as_k = 1, .bs_k = 32, .bs_n = 1 };

		refuses(ork_i8_mm_run_chain(ctx, 1, &task), -2, "A is NULL");
		assert_only_the_start_is_poisoned(c, 256, 32);
		task.A = a;
		refuses(ork_async_wait(ork_i8_mm_run_chain_async(NULL, 1, &task)), -2, "context");
		assert_only_the_start_is_poisoned(c, 256, 32);
		if (strides[i] > 256) {
			refuses(ork_i8_mm_run_chain(ctx, 1, &task), -1,
				strides[i] > 1 << 30 ? "stride" : "overlap");
			assert_only_the_start_is_poisoned(c, 256, 32);
		}

		s.cbs = s.cs_m = s.cs_n = strides[i];
		refuses(ork_i8_bmm_strided(ctx, 2, 3, 32, 32, a, NULL, c, &s), -2, "B is NULL");
		assert_only_the_start_is_poisoned(c, 256, 1);
		s.cs_m = 32;
		s.cs_n = 1;
		refuses(ork_i8_bmm_strided(ctx, 2, 3, 32, 32, a, NULL, c, &s), -2, "B is NULL");
		assert_only_the_start_is_poisoned(c, 256, 3 * 32);
	}
}

static void a_wait_after_the_context_is_gone_fails(void **state)
{
	struct problem p = packed(I8, 8, 128, 64), bad = packed(I8, 8, 128, 64);
	ork_async *started = ork_i8_mm_run_async(ctx, p.w, p.m, p.a, p.c);
	ork_async *unmapped = ork_i8_mm_run_async(ctx, p.w, p.m, p.a, ork_dma_alloc(ctx, 4096));
	ork_async *refused = ork_i8_mm_run_async(ctx, bad.w, bad.m, NULL, bad.c);

	said("A is NULL");
	ork_npu_free(ctx);
	ctx = NULL;
	refuses(ork_async_wait(started), -1, "the context was freed");
	refuses(ork_async_wait(unmapped), -1, "the context was freed");
	assert_int_equal(ork_async_wait(refused), -2);
	assert_true(poisoned(&p) && poisoned(&bad));
}

/* A is 16 words long, and moves word by word across a C of 64. */
static void a_overlapping_c_gives_minus_one_and_survives(void **state)
{
	struct problem p = packed(I8, 2, 32, 32);
	const void *a = p.a;
	int32_t memory[16 + 64 + 16];

	p.c = &memory[16];
	for (int at = 0; at <= 16 + 64; at++) {
		p.a = memcpy(&memory[at], a, 64);
		if (at == 0 || at == 16 + 64) {
			run_and_grade(ctx, &p);
			continue;
		}
		refuses(run(ctx, &p), -1, "overlap");
		assert_memory_equal(p.a, a, 64);
		for (int i = 16; i < 16 + 64; i++)
			assert_true(memory[i] == INT32_MIN || (i >= at && i < at + 16));
	}
}

static void one_tasks_c_may_not_be_anothers_a(void **state)
{
	struct problem p = packed(I8, 1, 128, 32);
	int32_t a[3][32], copy[3][32], c[3][32];

	fill_random(I8, a, sizeof(a));
	memcpy(copy, a, sizeof(a));
	for (int pair = 0; pair < 3 * 3; pair++) {
		int writer = pair / 3, reader = pair % 3;
		ork_mm_task_i8 tasks[3];

		memset(c, 0, sizeof(c));
		for (int i = 0; i < 3; i++)
			tasks[i] = (ork_mm_task_i8){ p.w, 1, (int8_t *)a[i * 2 % 3], c[i], 0 };
		tasks[writer].C = a[reader];
		refuses(ork_i8_mm_run_chain(ctx, 3, tasks), -1, "overlap");
		assert_memory_equal(a, copy, sizeof(a));
		assert_int_equal(c[(writer + 1) % 3][31], INT32_MIN);
	}
}

static void stream_pools_are_unsupported(void **state)
{
	refuses(ork_i8_stream_pool_add(NULL, 32, 32, NULL, 0), 0, "unsupported");
	refuses(ork_stream_pool_map(NULL, NULL), -3, "unsupported");
	refuses(ork_stream_pool_run(NULL, NULL, 1, NULL, NULL), -3, "unsupported");
	assert_int_equal(ork_stream_entry_bytes(NULL), 0);
	assert_int_equal(ork_stream_entry_mapped(NULL), 0);
	ork_stream_pool_unmap(NULL, NULL);
	ork_stream_pool_remove(NULL, NULL);
	ork_stream_pool_free(NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_passing_fault_is_recovered_and_counted),
		TEST(a_permanent_fault_poisons_c),
		TEST(a_failed_wait_poisons_every_c),
		TEST(a_failed_grouped_run_gives_nan),
		TEST(bad_values_and_sums_fail),
		TEST(bad_arguments_are_named),
		TEST(a_short_cstride_is_refused),
		TEST(poison_keeps_between_strided_rows),
		TEST(a_refusal_follows_no_stride),
		TEST(a_wait_after_the_context_is_gone_fails),
		TEST(a_overlapping_c_gives_minus_one_and_survives),
		TEST(one_tasks_c_may_not_be_anothers_a),
		TEST(stream_pools_are_unsupported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
