// SPDX-License-Identifier: GPL-2.0-only
/* The simulated device's times against those that boards have published. */
#include "fixture.h"

#include <math.h>

/*
 * A matmul in equal tiles: each of the cores takes a run of columns, row tiles innermost, with
 * one submit for each slice of K. The constants were fitted to the first figure and every second
 * one after it, by least squares on the logarithms. The others are left out, to judge the fit by.
 */
static const struct figure {
	u32 form;
	u32 m, k, n, cores;
	u32 rows, slice, columns;
	enum {
		SPAN, /* from the start of the cores to their last interrupt */
		CALL
	} timed;
	u32 board_us;
} figures[] = {
	/* happyme531's runtime: w4a8 with 128 tokens, each of which takes two rows. */
	{ ORK_FORM_I4_PANEL, 256, 2560, 19456, 3, 256, 1472, 4096, SPAN, 2611 },
	{ ORK_FORM_I4_PANEL, 256, 2560, 19456, 3, 128, 1472, 4096, SPAN, 3107 },
	{ ORK_FORM_I4_PANEL, 256, 2560, 19456, 3, 64, 1472, 4096, SPAN, 4411 },
	{ ORK_FORM_I4_PANEL, 256, 2560, 19456, 3, 32, 1472, 4096, SPAN, 7730 },
	{ ORK_FORM_I4_PANEL, 256, 4096, 2560, 3, 256, 1536, 896, SPAN, 820 },
	{ ORK_FORM_I4_PANEL, 256, 9728, 2560, 3, 256, 1888, 896, SPAN, 1841 },
	/* oRKLLM/ork-driver. */
	{ ORK_FORM_I4_BATCH, 128, 2048, 2048, 3, 4, 2048, 64, CALL, 2300 },
	/* happyme531 again. The second and third were published as 0.55 and 1.5 TOPS. */
	{ ORK_FORM_I4_PANEL, 256, 1472, 19456, 3, 256, 1472, 4096, CALL, 1465 },
	{ ORK_FORM_I8, 128, 1024, 8192, 1, 128, 1024, 8192, CALL, 3905 },
	{ ORK_FORM_I8_NATIVE, 128, 1024, 8192, 1, 128, 1024, 8192, CALL, 1432 },
	{ ORK_FORM_I8_NATIVE, 1, 2048, 248144, 3, 1, 2048, 4096, CALL, 16630 },
	/*
	 * Rockchip's runtime, timed by wtwver/rk3588-matmul-bench: the fastest run of each shape
	 * that takes over 3 ms, since shorter ones vary twofold. The tiles are inferred.
	 */
	{ ORK_FORM_I4, 128, 4096, 4096, 1, 1, 4096, 4096, CALL, 96195 },
	{ ORK_FORM_I8_NATIVE, 128, 2048, 8192, 1, 64, 2048, 8192, CALL, 3390 },
	{ ORK_FORM_I8_NATIVE, 128, 4096, 2048, 1, 32, 4096, 2048, CALL, 3097 },
	{ ORK_FORM_I8_NATIVE, 128, 4096, 4096, 1, 32, 4096, 4096, CALL, 6156 },
	{ ORK_FORM_I8_NATIVE, 128, 8192, 1024, 1, 16, 8192, 1024, CALL, 7337 },
	{ ORK_FORM_I8_NATIVE, 128, 8192, 2048, 1, 16, 8192, 2048, CALL, 14634 },
	{ ORK_FORM_I8_NATIVE, 128, 8192, 8192, 1, 16, 8192, 8192, CALL, 57709 },
	{ ORK_FORM_F16_NATIVE, 128, 1024, 8192, 1, 64, 1024, 8192, CALL, 3426 },
	{ ORK_FORM_F16_NATIVE, 128, 2048, 2048, 1, 32, 2048, 2048, CALL, 3090 },
	{ ORK_FORM_F16_NATIVE, 128, 2048, 4096, 1, 32, 2048, 4096, CALL, 6134 },
	{ ORK_FORM_F16_NATIVE, 128, 4096, 1024, 1, 16, 4096, 1024, CALL, 6197 },
	{ ORK_FORM_F16_NATIVE, 128, 4096, 2048, 1, 16, 4096, 2048, CALL, 12238 },
	{ ORK_FORM_F16_NATIVE, 128, 4096, 8192, 1, 16, 4096, 8192, CALL, 48131 },
	{ ORK_FORM_F16_NATIVE, 128, 8192, 1024, 1, 8, 8192, 1024, CALL, 28852 },
	{ ORK_FORM_F16_NATIVE, 128, 8192, 4096, 1, 8, 8192, 4096, CALL, 114395 },
	{ ORK_FORM_F16_NATIVE, 128, 8192, 8192, 1, 8, 8192, 8192, CALL, 228523 },
	{ ORK_FORM_I4, 128, 4096, 8192, 1, 64, 4096, 8192, CALL, 5099 },
	{ ORK_FORM_I4, 128, 8192, 2048, 1, 32, 8192, 2048, CALL, 4376 },
	{ ORK_FORM_I4, 128, 8192, 4096, 1, 32, 8192, 4096, CALL, 8535 },
};

static u64 tile_ns(const struct figure *f, u32 k, u32 n)
{
	struct ork_program tile = { f->form, f->rows, k, n, { 0 } };
	u64 words[ORK_MAX_STRIDE_WORDS], first;
	struct sim_program p;

	ork_form_emit(&tile, words);
	ork_program_link(f->form, words, 0, 0);
	assert_null(sim_decode(words, ORK_LINKED_WORDS, &p));
	first = sim_program_ns(&p, f->cores);
	p.reuses_weights = p.batched;
	return first + (f->m / f->rows - 1) * sim_program_ns(&p, f->cores);
}

static u64 empty_job_ns(const struct figure *f)
{
	struct job *job = job_single(ORK_FORM_I8, 1, 32, 32);
	u64 before = now;

	assert_int_equal(job_submit(job), 0);
	return f->timed == SPAN ? (u64)job->args.hw_elapse_time : now - before;
}

static u64 figure_ns(const struct figure *f)
{
	u32 share = sim_div_up(sim_div_up(f->n, 64), f->cores) * 64, k, n;
	u64 ns = 0;

	for (k = 0; k < f->k; k += f->slice) {
		ns += empty_job_ns(f);
		for (n = 0; n < share; n += f->columns)
			ns += tile_ns(f, sim_min(f->slice, f->k - k),
				      sim_min(f->columns, share - n));
	}
	return ns;
}

static void times_are_near_the_boards(void **state)
{
	static const char *const roles[] = { "fitted", "left out" };
	double squares[2] = { 0 };
	u32 i;

	(void)state;
	for (i = 0; i < SIM_COUNT(figures); i++) {
		const struct figure *f = &figures[i];
		u64 ns = figure_ns(f);
		double error = (double)ns / (f->board_us * 1000.0) - 1;

		printf("# %s %ux%ux%u by %u rows, %s: %llu us for %u (%+.0f%%)\n",
		       ork_form_get(f->form)->name, f->m, f->k, f->n, f->rows, roles[i % 2],
		       ns / SIM_US, f->board_us, 100 * error);
		assert_true(fabs(error) < 1.0 / 3);
		squares[i % 2] += error * error;
	}
	for (i = 0; i < 2; i++) {
		size_t count = SIM_COUNT(figures);
		double rms = sqrt(2 * squares[i] / (double)count);

		printf("# %s: %.0f%% RMS\n", roles[i], 100 * rms);
		assert_true(rms < 0.15);
	}
}

/* As gregordinary/rockchip-npu-notes measured it. */
static void row_major_output_is_slower_only_beyond_4_kib_a_row(void **state)
{
	struct figure rows = { .form = ORK_FORM_F16, .m = 256, .cores = 1, .rows = 256 };
	struct figure native = rows;

	(void)state;
	native.form = ORK_FORM_F16_NATIVE;
	assert_int_equal(tile_ns(&rows, 256, 1024), tile_ns(&native, 256, 1024));
	assert_true(tile_ns(&rows, 256, 2048) > tile_ns(&native, 256, 2048));
}

static void a_job_takes_as_long_as_its_programs(void **state)
{
	struct job *job =
		job_create((struct ork_program){ ORK_FORM_I8, 16, 512, 256, { 0 } }, 3, 4, false);
	struct sim_program p;

	(void)state;
	assert_null(sim_decode(job->tasks[0][0].words, ORK_LINKED_WORDS, &p));
	assert_int_equal(job_submit(job), 0);
	assert_int_equal(statistic("device_busy_ns"), 4 * sim_program_ns(&p, 3));
	assert_in_range(now - statistic("device_busy_ns"), 1, 48 * SIM_US);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST(times_are_near_the_boards),
		SIM_TEST(row_major_output_is_slower_only_beyond_4_kib_a_row),
		SIM_TEST(a_job_takes_as_long_as_its_programs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
