// SPDX-License-Identifier: GPL-2.0-only
/* What programs compute, against the CPU reference. */
#include "fixture.h"

#include <math.h>

#include "lib/reference.h"

static void every_form_is_exact_in_random_shapes(void **state)
{
	struct drm_ork_refusal why;
	struct rng rng = { 2 };
	u32 done = 0;

	(void)state;
	while (done < 20 * ORK_FORM_COUNT) {
		struct ork_program p = { .form = done % ORK_FORM_COUNT };

		p.rows = rng_range(&rng, 1, 24);
		p.k = 32 * rng_range(&rng, 1, 15);
		p.n = ork_form_get(p.form)->n_align * rng_range(&rng, 1, 3);
		if (!ork_form_admits(&p, &why))
			continue;
		assert_int_equal(job_run(job_create(p, 1 + done % 3, 3, false)), 0);
		reset();
		done++;
	}
}

static void the_fullest_programs_are_exact(void **state)
{
	(void)state;
	assert_int_equal(job_run(job_single(ORK_FORM_I8, 640, 512, 32)), 0);
	assert_int_equal(job_run(job_single(ORK_FORM_I8, 3, 10752, 64)), 0);
	assert_int_equal(job_run(job_single(ORK_FORM_F16, 176, 1024, 80)), 0);
	assert_int_equal(job_run(job_single(ORK_FORM_I4, 128, 2048, 64)), 0);
	assert_int_equal(job_run(job_single(ORK_FORM_I4_BATCH, 2, 8192, 64)), 0);
	reset();
	assert_int_equal(job_run(job_single(ORK_FORM_I8_NATIVE, 128, 2048, 64)), 0);
	assert_int_equal(job_run(job_single(ORK_FORM_I8_NATIVE, 16, 8192, 64)), 0);
	assert_int_equal(job_run(job_single(ORK_FORM_F16_NATIVE, 384, 384, 32)), 0);
	assert_int_equal(job_run(job_single(ORK_FORM_F16_NATIVE, 16, 4096, 32)), 0);
	assert_int_equal(job_run(job_single(ORK_FORM_I4_PANEL, 256, 2048, 64)), 0);
	assert_int_equal(job_run(job_single(ORK_FORM_I4_PANEL, 512, 992, 64)), 0);
}

static void native_layouts_go_wrong_beyond_what_boards_have_run(void **state)
{
	static const struct ork_program beyond[] = {
		{ ORK_FORM_I8_NATIVE, 5, 3840, 32, { 0 } },
		{ ORK_FORM_I8_NATIVE, 17, 6176, 32, { 0 } },
		{ ORK_FORM_I8_NATIVE, 96, 3072, 32, { 0 } },
		{ ORK_FORM_F16_NATIVE, 68, 2048, 16, { 0 } },
		{ ORK_FORM_I4_PANEL, 264, 2048, 64, { 0 } },
	};
	static const u32 forms[] = { ORK_FORM_I8_NATIVE, ORK_FORM_F16_NATIVE, ORK_FORM_I4_PANEL };
	u32 i;

	(void)state;
	for (i = 0; i < SIM_COUNT(beyond); i++)
		assert_int_not_equal(job_run(job_create(beyond[i], 1, 1, false)), 0);
	for (i = 0; i < SIM_COUNT(forms); i++) {
		struct job *job = job_single(forms[i], 32, 256, 64);

		task_set(&job->tasks[0][0], 0x1010, 0x20);
		assert_int_not_equal(job_run(job), 0);
	}
}

/* The activation is [K/16][rows][16] and the output [N/4][rows][4]. */
static void the_planar_form_is_exact(void **state)
{
	enum {
		ROWS = 8,
		K = 64,
		N = 64
	};
	struct job *job = job_single(ORK_FORM_I8, ROWS, K, N);
	struct task *task = &job->tasks[0][0];
	const s32 *planar = (const s32 *)task->buffers[DRM_ORK_OUTPUT].cpu;
	s32 c[ROWS * N];
	u32 i;

	(void)state;
	for (i = 0; i < ROWS * K; i++)
		task->buffers[DRM_ORK_ACTIVATION].cpu[(i % K / 16 * ROWS + i / K) * 16 + i % 16] =
			((const u8 *)task->a)[i];
	buffer_clean(&task->buffers[DRM_ORK_ACTIVATION]);
	task_set(task, 0x100c, 0);
	task_set(task, 0x107c, 4);
	task_set(task, 0x1080, ROWS - 4);
	task_set(task, 0x4024, ROWS * 16);
	task_set(task, 0x4038, 0);
	task_set(task, 0x40c0, ROWS * 128);
	assert_int_equal(job_submit(job), 0);
	buffer_invalidate(&task->buffers[DRM_ORK_OUTPUT]);
	for (i = 0; i < ROWS * N; i++)
		c[i] = planar[(i % N / 4 * ROWS + i / N) * 4 + i % 4];
	assert_int_equal(ref_wrong_int(task->a, task->b, c, ROWS, K, N), 0);
}

static void fill(const struct buffer *buffer, u8 byte)
{
	memset(buffer->cpu, byte, buffer->args.size);
	buffer_clean(buffer);
}

static s16 int4_sum(u32 form, u8 a, u8 b, u32 cell)
{
	struct job *job = job_single(form, 1, 1024, 64);
	const struct buffer *buffers = job->tasks[0][0].buffers;

	fill(&buffers[DRM_ORK_ACTIVATION], 0);
	memset(buffers[DRM_ORK_ACTIVATION].cpu, a, 512);
	buffer_clean(&buffers[DRM_ORK_ACTIVATION]);
	fill(&buffers[DRM_ORK_WEIGHT], b);
	assert_int_equal(job_submit(job), 0);
	buffer_invalidate(&buffers[DRM_ORK_OUTPUT]);
	return ((const s16 *)buffers[DRM_ORK_OUTPUT].cpu)[cell];
}

static void int4_sums_saturate(void **state)
{
	(void)state;
	assert_int_equal(int4_sum(ORK_FORM_I4, 0x88, 0x88, 0), 32767);
	assert_int_equal(int4_sum(ORK_FORM_I4, 0x88, 0x77, 0), -32768);
}

static void each_padding_row_starts_one_atom_further_on(void **state)
{
	u32 row;

	(void)state;
	for (row = 0; row < 4; row++)
		assert_int_equal(int4_sum(ORK_FORM_I4_BATCH, 0x11, 0x11, row * 64),
				 1024 - 32 * row);
}

#define DOT_K 128

static u32 float_bits(float value)
{
	u32 bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static float kernel_dot(const u16 *a, const u16 *b, u32 k)
{
	s64 x[DOT_K], y[DOT_K];
	float sum;
	u32 bits, i;

	for (i = 0; i < k; i++) {
		x[i] = sim_fp16_to_fixed(a[i]);
		y[i] = sim_fp16_to_fixed(b[i]);
	}
	bits = sim_fp16_dot_special(x, y, k) ?: sim_fp16_dot_finite(x, y, k);
	memcpy(&sum, &bits, sizeof(sum));
	return sum;
}

/* Through the loops of user space, as the first of a group of columns. */
static float user_dot(const u16 *a, const u16 *b, u32 k)
{
	const struct sim_program p = { .type = SIM_FP16, .k = k, .group = 1 };
	double x[DOT_K], y[DOT_K];
	float sum;
	u32 bits;

	sim_widen(SIM_FP16, x, (const u8 *)a, 1, k / 8, 0);
	sim_widen(SIM_FP16, y, (const u8 *)b, 1, k / 8, 0);
	sim_sums(&p, &bits, x, y, false);
	memcpy(&sum, &bits, sizeof(sum));
	return sum;
}

static float silicon_dot(const u16 *a, const u16 *b, u32 k)
{
	__int128 run = 0;
	float total = 0;
	u32 i;

	for (i = 0; i < k; i++) {
		run += (__int128)(0x1p48 * ref_f16_to_float(a[i]) * ref_f16_to_float(b[i]));
		if (i % 32 == 31) {
			total += (float)run * 0x1p-48F;
			run = 0;
		}
	}
	return total;
}

static void both_fp16_sums_add_exact_runs_of_32_in_fp32(void **state)
{
	struct rng rng = { 3 };
	u16 a[DOT_K], b[DOT_K];
	u32 round, i;

	(void)state;
	for (round = 0; round < 20000; round++) {
		u32 least = rng_range(&rng, 0, 30), most = rng_range(&rng, least, 30), wanted;
		/* Short significands make ties, which only the smallest products then break. */
		u16 mask = round % 2 ? 0x83ff : 0x8200;

		for (i = 0; i < DOT_K; i++) {
			a[i] = (rng_next(&rng) & mask) | rng_range(&rng, least, most) << 10;
			b[i] = (rng_next(&rng) & mask) | rng_range(&rng, least, most) << 10;
		}
		wanted = float_bits(silicon_dot(a, b, DOT_K));
		assert_int_equal(float_bits(kernel_dot(a, b, DOT_K)), wanted);
		assert_int_equal(float_bits(user_dot(a, b, DOT_K)), wanted);
	}
}

/* 2^30 + 2^6 lies midway between two floats, and 2^-48 more is beyond a double's reach. */
static void the_smallest_product_breaks_a_tie(void **state)
{
	const u16 a[32] = { 0x7800, 0x4800, 1 }, b[32] = { 0x7800, 0x4800, 1 };

	(void)state;
	assert_true(kernel_dot(a, b, 32) == 0x1p30F + 0x1p7F);
	assert_true(user_dot(a, b, 32) == 0x1p30F + 0x1p7F);
}

static void assert_same_float(float got, float wanted)
{
	assert_true(isnan(wanted) ? isnan(got) : got == wanted);
}

static void both_fp16_sums_follow_ieee_at_the_edges(void **state)
{
	static const u16 edges[] = { 0, 1, 0x83ff, 0x400, 0xbc00, 0x7bff, 0x7c00, 0xfc00, 0x7e00 };
	struct job *job = job_single(ORK_FORM_F16, 1, 32, 16);
	const struct buffer *buffers = job->tasks[0][0].buffers;
	u16 *a = (u16 *)buffers[DRM_ORK_ACTIVATION].cpu, *b = (u16 *)buffers[DRM_ORK_WEIGHT].cpu;
	const u32 count = SIM_COUNT(edges);
	u32 i;

	(void)state;
	fill(&buffers[DRM_ORK_ACTIVATION], 0);
	fill(&buffers[DRM_ORK_WEIGHT], 0);
	for (i = 0; i < count * count * count; i++) {
		float wanted;

		a[0] = edges[i % count];
		b[0] = edges[i / count % count];
		a[1] = edges[i / count / count];
		b[1] = 0x3c00;
		wanted = fmaf(ref_f16_to_float(a[0]), ref_f16_to_float(b[0]),
			      ref_f16_to_float(a[1]));
		buffer_clean(&buffers[DRM_ORK_ACTIVATION]);
		buffer_clean(&buffers[DRM_ORK_WEIGHT]);
		assert_int_equal(job_submit(job), 0);
		buffer_invalidate(&buffers[DRM_ORK_OUTPUT]);
		assert_same_float(*(const float *)buffers[DRM_ORK_OUTPUT].cpu, wanted);
		assert_same_float(kernel_dot(a, b, 32), wanted);
	}
}

static void reused_weights_come_from_the_chip(void **state)
{
	struct job *job = job_create((struct ork_program){ ORK_FORM_I4_BATCH, 4, 256, 64, { 0 } },
				     2, 4, true);

	(void)state;
	task_set(&job->tasks[1][3], 0x1110, job->tasks[1][0].program.offset[DRM_ORK_WEIGHT]);
	assert_int_equal(job_run(job), 0);
}

static void reuse_of_more_than_the_window_spares_only_the_last_columns(void **state)
{
	struct job *job =
		job_create((struct ork_program){ ORK_FORM_I8, 1, 1024, 384, { 0 } }, 1, 2, true);

	(void)state;
	assert_int_equal(job_run(job), 384 - 10 * 32);
}

static void the_task_count_bounds_the_walk(void **state)
{
	struct job *job =
		job_create((struct ork_program){ ORK_FORM_I8, 1, 32, 32, { 0 } }, 1, 3, false);

	(void)state;
	job->args.subcore_task[0].count = 2;
	assert_int_equal(job_submit(job), 0);
	assert_int_equal(task_wrong(&job->tasks[0][1]), 0);
	assert_int_equal(task_missing(&job->tasks[0][2]), 8);
}

static struct job *watched;

static void expect_half_landed(void)
{
	assert_int_equal(task_missing(&watched->tasks[0][1]), 0);
	assert_int_equal(task_missing(&watched->tasks[0][2]), 64 * 256 / 4);
}

static void tasks_land_one_by_one(void **state)
{
	(void)state;
	watched =
		job_create((struct ork_program){ ORK_FORM_I8, 64, 2048, 256, { 0 } }, 1, 4, false);
	assert_int_equal(job_submit(watched), 0);
	meanwhile = expect_half_landed;
	meanwhile_at = now + watched->args.hw_elapse_time * 5 / 8;
	assert_int_equal(job_run(watched), 0);
	assert_null(meanwhile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST(every_form_is_exact_in_random_shapes),
		SIM_TEST(the_fullest_programs_are_exact),
		SIM_TEST(native_layouts_go_wrong_beyond_what_boards_have_run),
		SIM_TEST(the_planar_form_is_exact),
		SIM_TEST(int4_sums_saturate),
		SIM_TEST(each_padding_row_starts_one_atom_further_on),
		SIM_TEST(both_fp16_sums_add_exact_runs_of_32_in_fp32),
		SIM_TEST(the_smallest_product_breaks_a_tie),
		SIM_TEST(both_fp16_sums_follow_ieee_at_the_edges),
		SIM_TEST(reused_weights_come_from_the_chip),
		SIM_TEST(reuse_of_more_than_the_window_spares_only_the_last_columns),
		SIM_TEST(the_task_count_bounds_the_walk),
		SIM_TEST(tasks_land_one_by_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
