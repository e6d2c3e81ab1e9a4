// SPDX-License-Identifier: MIT
#include "harness.h"

#define TASKS 5

/* It must stay the first test: nothing has run in this process before it. */
static void fp16_is_right_as_the_first_call(void **state)
{
	struct problem p = packed(F16, 1, 32, 16);

	run_and_grade(ctx, &p);
}

static void any_shape_runs(void **state)
{
	static const int shapes[][3] = {
		{ 1, 32, 64 },	 { 32, 576, 192 }, { 130, 1024, 128 }, { 3, 11008, 64 },
		{ 2, 64, 8256 }, { 1, 1, 1 },	   { 7, 33, 17 },
	};

	for (enum type type = 0; type < TYPES; type++) {
		for (size_t i = 0; i < COUNT(shapes); i++) {
			struct problem p = packed(type, shapes[i][0], shapes[i][1], shapes[i][2]);

			run_and_grade(ctx, &p);
		}
	}
}

static void packing_copies_its_input(void **state)
{
	for (enum type type = 0; type < TYPES; type++) {
		struct problem p = draw(type, 2, 64, 64), copy = p;

		copy.b = memcpy(scratch(64 * 64, 2), p.b, 64 * 64 * input_bytes(type));
		p.w = pack(ctx, &copy);
		memset(copy.b, 0, 64 * 64 * 2);
		run_and_grade(ctx, &p);
	}
}

static void repacking_replaces_the_values(void **state)
{
	struct problem old = packed(I8, 4, 96, 64), i8 = draw(I8, 4, 96, 64);
	struct problem f16 = draw(F16, 4, 96, 48), zero = f16;

	run_and_grade(ctx, &old);
	i8.w = old.w;
	assert_int_equal(ork_i8_mm_repack(ctx, i8.w, 96, 64, i8.b), 0);
	run_and_grade(ctx, &i8);

	zero.w = f16.w = ork_f16_mm_scratch(ctx, 96, 48);
	zero.b = scratch(96 * 48, 2);
	run_and_grade(ctx, &zero);
	assert_int_equal(ork_f16_mm_repack(ctx, f16.w, 96, 48, f16.b), 0);
	run_and_grade(ctx, &f16);

	refuses(ork_i8_mm_repack(ctx, i8.w, 64, 96, old.b), -2, "is 96x64, not 64x96");
	refuses(ork_i8_mm_repack(ctx, f16.w, 96, 48, old.b), -2, "is fp16, not int8");
	refuses(ork_i8_mm_repack(ctx, i8.w, 96, 64, NULL), -2, "B is NULL");
	run_and_grade(ctx, &i8);
}

static float *draw_scales(int count)
{
	float *scales = scratch(count, sizeof(*scales));

	for (int i = 0; i < count; i++)
		scales[i] = (float)rng_range(&rng, 1, 100000) / 7777;
	return scales;
}

/* To the bit, in the order of operations that callers rely on. */
static void check_grouped(const struct problem *p, int group)
{
	int groups = p->k / group;
	float *a_scales = draw_scales(p->m * groups), *b_scales = draw_scales(groups * p->n);
	float *want = scratch((size_t)p->m * p->n, sizeof(*want));
	const int8_t *a = p->a, *b = p->b;

	for (int i = 0; i < p->m * p->n; i++) {
		int m = i / p->n, n = i % p->n;

		for (int g = 0; g < groups; g++) {
			int32_t sum = 0;

			for (int k = g * group; k < (g + 1) * group; k++)
				sum += a[m * p->k + k] * b[k * p->n + n];
			want[i] += (float)sum * a_scales[m * groups + g] * b_scales[g * p->n + n];
		}
	}
	assert_int_equal((p->type == I8 ? ork_i8_mm_run_grouped : ork_i4_mm_run_grouped)(
				 ctx, p->w, p->m, a, a_scales, b_scales, p->c),
			 0);
	assert_memory_equal(p->c, want, (size_t)p->m * p->n * sizeof(*want));
}

static void int8_groups_have_their_own_scales(void **state)
{
	struct problem plain = packed(I8, 4, 128, 128), p = draw(I8, 4, 128, 128);
	size_t size;
	void *blob;

	check_grouped(&plain, 128);

	/* A grouped int8 weight comes only from an int4 dump. */
	fill_random(I4, p.b, 128 * 128);
	blob = dump(ork_i4_mm_pack(ctx, 128, 128, p.b), &size);
	for (int group = 128; group >= 32; group /= 2) {
		p.w = ork_i4a8_mm_load_tiled(ctx, 128, 128, blob, size, group);
		check_grouped(&p, group);
		run_and_grade(ctx, &p);
	}
	p.w = ork_i4a8_mm_load_tiled(ctx, 128, 128, blob, size, 0);
	check_grouped(&p, 128);
	refuses(ork_i4a8_mm_load_tiled(ctx, 128, 128, blob, size, 96), 0, "does not divide");
}

static void int4_groups_have_their_own_scales(void **state)
{
	static const int groups[] = { 32, 96, 1536, 3072 };
	struct problem p = draw(I4, 5, 3072, 64);

	for (size_t i = 0; i < COUNT(groups); i++) {
		p.w = ork_i4_mm_pack_grouped(ctx, p.k, p.n, p.b, groups[i]);
		check_grouped(&p, groups[i]);
	}
	refuses(ork_i4_mm_pack_grouped(ctx, p.k, p.n, p.b, 0), 0, "G is 0");
	refuses(ork_i4_mm_pack_grouped(ctx, p.k, p.n, p.b, 48), 0, "48");
}

static struct problem batch[TASKS];
static ork_mm_task_i8 i8_tasks[TASKS];
static ork_mm_task_i4 i4_tasks[TASKS];
static ork_mm_task_f16 f16_tasks[TASKS];

static void draw_batch(enum type type)
{
	for (int i = 0; i < TASKS; i++) {
		struct problem p = packed(type, 1 + 3 * i, 64 + 96 * i, 64 + 40 * i);

		batch[i] = p;
		i8_tasks[i] = (ork_mm_task_i8){ p.w, p.m, p.a, p.c, 0 };
		i4_tasks[i] = (ork_mm_task_i4){ p.w, p.m, p.a, p.c };
		f16_tasks[i] = (ork_mm_task_f16){ p.w, p.m, p.a, p.c };
	}
}

static void grade_batch(int rc)
{
	assert_int_equal(rc, 0);
	for (int i = 0; i < TASKS; i++)
		grade(&batch[i]);
}

static void every_kind_of_batch_runs(void **state)
{
	draw_batch(I8);
	grade_batch(ork_i8_mm_run_chain(ctx, TASKS, i8_tasks));
	grade_batch(ork_i8_mm_run_stream(ctx, TASKS, i8_tasks));
	grade_batch(ork_async_wait(ork_i8_mm_run_chain_async(ctx, TASKS, i8_tasks)));
	grade_batch(ork_async_wait(ork_i8_mm_run_stream_async(ctx, TASKS, i8_tasks)));
	draw_batch(I4);
	grade_batch(ork_i4_mm_run_chain(ctx, TASKS, i4_tasks));
	grade_batch(ork_i4_mm_run_stream(ctx, TASKS, i4_tasks));
	grade_batch(ork_i4_mm_run_experts(ctx, i4_tasks, TASKS, 0));
	grade_batch(ork_async_wait(ork_i4_mm_run_chain_async(ctx, TASKS, i4_tasks)));
	grade_batch(ork_async_wait(ork_i4_mm_run_stream_async(ctx, TASKS, i4_tasks)));
	draw_batch(F16);
	grade_batch(ork_f16_mm_run_stream(ctx, TASKS, f16_tasks));
	grade_batch(ork_f16_mm_run_stream_chain(ctx, TASKS, f16_tasks));
}

static void a_chain_is_one_submission(void **state)
{
	uint64_t kicks;

	draw_batch(I8);
	kicks = sim_stat("kicks");
	grade_batch(ork_i8_mm_run_chain(ctx, TASKS, i8_tasks));
	assert_int_equal(sim_stat("kicks") - kicks, 1);
}

static void cstride_puts_results_side_by_side(void **state)
{
	struct problem p[2] = { packed(I8, 3, 64, 32), packed(I8, 3, 96, 32) };
	int32_t c[3][65] = { 0 };
	const ork_mm_task_i8 tasks[] = {
		{ p[0].w, 3, p[0].a, &c[0][0], 65 },
		{ p[1].w, 3, p[1].a, &c[0][32], 65 },
	};

	assert_int_equal(ork_i8_mm_run_chain(ctx, 2, tasks), 0);
	for (int i = 0; i < 2; i++) {
		for (int m = 0; m < 3; m++) {
			memcpy((int32_t *)p[i].c + m * 32, &c[m][32 * i], 32 * sizeof(int32_t));
			assert_int_equal(c[m][64], 0);
		}
		grade(&p[i]);
	}
}

static void the_later_task_keeps_a_shared_c(void **state)
{
	struct problem first = packed(I8, 4, 512, 64), second = packed(I8, 4, 64, 64);
	const ork_mm_task_i8 tasks[] = {
		{ first.w, 4, first.a, second.c, 0 },
		{ second.w, 4, second.a, second.c, 0 },
	};

	assert_int_equal(ork_i8_mm_run_chain(ctx, 2, tasks), 0);
	grade(&second);
}

static void single_runs_can_be_asynchronous(void **state)
{
	struct problem i8 = packed(I8, 9, 256, 96), i4 = packed(I4, 9, 256, 128);
	struct problem f16 = packed(F16, 9, 256, 48);
	ork_async *handles[] = {
		ork_i8_mm_run_async(ctx, i8.w, i8.m, i8.a, i8.c),
		ork_i4_mm_run_async(ctx, i4.w, i4.m, i4.a, i4.c),
		ork_mm_run_async(ctx, f16.w, f16.m, f16.a, f16.c),
	};

	for (size_t i = 0; i < COUNT(handles); i++)
		assert_int_equal(ork_async_wait(handles[i]), 0);
	grade(&i8);
	grade(&i4);
	grade(&f16);
	assert_int_equal(ork_npu_last_async_cpu(ctx), -1);
}

static void a_weight_may_be_freed_during_its_run(void **state)
{
	draw_batch(I8);
	for (int i = 0; i < TASKS; i++) {
		ork_async *runs[6];

		for (size_t j = 0; j < COUNT(runs); j++)
			runs[j] = ork_i8_mm_run_chain_async(ctx, 1, &i8_tasks[i]);
		ork_w_free(batch[i].w);
		/* This would take its place. */
		packed(I8, 1, batch[i].k, batch[i].n);
		for (size_t j = 0; j < COUNT(runs); j++)
			assert_int_equal(ork_async_wait(runs[j]), 0);
		grade(&batch[i]);
	}
}

static void the_plan_counts_the_programs_that_run(void **state)
{
	struct problem p = packed(F16, 100, 2560, 48);
	int programs;

	for (int cores = 1; cores <= 3; cores++) {
		uint64_t tasks = sim_stat("tasks");

		ork_npu_set_core_budget(ctx, cores);
		assert_int_equal(ork_f16_mm_plan(ctx, p.m, p.k, p.n, &programs), 0);
		run_and_grade(ctx, &p);
		assert_int_equal(sim_stat("tasks") - tasks, programs);
	}
	assert_int_equal(ork_f16_mm_plan(ctx, 1, 1, 1, NULL), 0);
	refuses(ork_f16_mm_plan(ctx, 0, 32, 32, &programs), -2, "M is 0");
	assert_int_equal(programs, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(fp16_is_right_as_the_first_call),
		TEST(any_shape_runs),
		TEST(packing_copies_its_input),
		TEST(repacking_replaces_the_values),
		TEST(int8_groups_have_their_own_scales),
		TEST(int4_groups_have_their_own_scales),
		TEST(every_kind_of_batch_runs),
		TEST(a_chain_is_one_submission),
		TEST(cstride_puts_results_side_by_side),
		TEST(the_later_task_keeps_a_shared_c),
		TEST(single_runs_can_be_asynchronous),
		TEST(a_weight_may_be_freed_during_its_run),
		TEST(the_plan_counts_the_programs_that_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
