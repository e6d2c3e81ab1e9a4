// SPDX-License-Identifier: GPL-2.0-only
/* The simulated device's times against those that boards have published. */
#include "fixture.h"

/* A matmul in equal tiles: each of the cores takes a run of columns, row tiles innermost. */
static const struct figure {
	const char *name;
	enum sim_type type;
	u32 m, k, n, cores;
	u32 rows, slice, columns;
	bool batched;
	u32 board_us;
} figures[] = {
	/* w4a8 takes two rows for each token. */
	{ "w4a8 128x2560x19456, 256 rows", SIM_INT4, 256, 2560, 19456, 3, 256, 1472, 4096, 0,
	  2610 },
	{ "w4a8 128x2560x19456, 128 rows", SIM_INT4, 256, 2560, 19456, 3, 128, 1472, 4096, 0,
	  3110 },
	{ "w4a8 128x2560x19456, 64 rows", SIM_INT4, 256, 2560, 19456, 3, 64, 1472, 4096, 0, 4410 },
	{ "w4a8 128x2560x19456, 32 rows", SIM_INT4, 256, 2560, 19456, 3, 32, 1472, 4096, 0, 7730 },
	{ "w4a8 128x4096x2560", SIM_INT4, 256, 4096, 2560, 3, 256, 1536, 896, 0, 820 },
	{ "w4a8 128x9728x2560", SIM_INT4, 256, 9728, 2560, 3, 256, 1888, 896, 0, 1840 },
	/* The larger matrix's share, by weight bytes, of 1340 us for two. */
	{ "w4a8 1x2560x19456", SIM_INT4, 2, 2560, 19456, 3, 2, 2048, 4096, 0, 893 },
	{ "batched int4 128x2048x2048", SIM_INT4, 128, 2048, 2048, 3, 4, 2048, 64, 1, 2300 },
	/* Calls took 5100 us on one core and 2800 on three, so the host took 1650. */
	{ "int8 512x2048x2048, one core", SIM_INT8, 512, 2048, 2048, 1, 128, 2048, 2048, 0, 3450 },
	{ "int8 512x2048x2048", SIM_INT8, 512, 2048, 2048, 3, 128, 2048, 2048, 0, 1150 },
	/* Weights stream at 11 GB/s. */
	{ "int8 1x4096x4096, one core", SIM_INT8, 1, 4096, 4096, 1, 1, 4096, 4096, 0, 1525 },
	/* 900 GFLOPS. */
	{ "fp16 128x1024x8192, one core", SIM_FP16, 128, 1024, 8192, 1, 128, 1024, 4096, 0, 2386 },
};

static u64 tile_ns(const struct figure *f, u32 k, u32 n)
{
	static const u32 bits[] = { [SIM_INT8] = 8, [SIM_FP16] = 16, [SIM_INT4] = 4 };
	struct sim_program p = { .input_bits = bits[f->type], .k = k, .n = n };
	u64 first;

	p.rows = f->rows * (f->batched ? 4 : 1);
	p.extent[SIM_WEIGHT] = (u64)k * n * p.input_bits / 8;
	p.extent[SIM_OUTPUT] = (u64)p.rows * n * (f->type == SIM_INT4 ? 2 : 4);
	first = sim_program_ns(&p, f->cores);
	p.reuses_weights = f->batched;
	return first + (f->m / f->rows - 1) * sim_program_ns(&p, f->cores);
}

static u64 empty_job_ns(void)
{
	u64 before = now;

	assert_int_equal(job_submit(job_single(ORK_FORM_I8, 1, 32, 32)), 0);
	return now - before;
}

static void assert_close(const char *name, u64 ns, u32 board_us)
{
	double error = (double)ns / (board_us * 1000.0) - 1;

	printf("# %s: %llu us for %u (%+.0f%%)\n", name, ns / SIM_US, board_us, 100 * error);
	assert_true(error > -0.25 && error < 0.25);
}

static void times_are_within_a_quarter_of_the_boards(void **state)
{
	u32 i, k, n;

	(void)state;
	assert_close("one submit", empty_job_ns(), 48);
	for (i = 0; i < SIM_COUNT(figures); i++) {
		const struct figure *f = &figures[i];
		u32 share = sim_div_up(f->n / 64, f->cores) * 64;
		u64 ns = empty_job_ns();

		for (k = 0; k < f->k; k += f->slice) {
			for (n = 0; n < share; n += f->columns)
				ns += tile_ns(f, sim_min(f->slice, f->k - k),
					      sim_min(f->columns, share - n));
		}
		assert_close(f->name, ns, f->board_us);
	}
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
		SIM_TEST(times_are_within_a_quarter_of_the_boards),
		SIM_TEST(a_job_takes_as_long_as_its_programs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
