// SPDX-License-Identifier: GPL-2.0-only
/* What the silicon gets wrong by itself. */
#include "fixture.h"

#define TRIES 16

static void rows_beyond_the_data_banks_are_silently_wrong(void **state)
{
	struct job *job = job_single(ORK_FORM_I8, 130, 256, 32);

	(void)state;
	assert_int_equal(job_run(job), 2 * 32);
	assert_int_equal(task_missing(&job->tasks[0][0]), 0);
	/* An odd half entry counts as a whole one. */
	assert_int_equal(job_run(job_single(ORK_FORM_I8, 257, 96, 32)), 32);
	assert_int_equal(job_run(job_single(ORK_FORM_I4, 66, 992, 64)), 66 * 64);
	assert_int_equal(job_run(job_single(ORK_FORM_I4_BATCH, 22, 768, 64)), 0);
	assert_int_equal(job_run(job_single(ORK_FORM_I4_BATCH, 23, 768, 64)), 64);
}

static size_t wrong_with(struct job *job, u32 reg, u32 value)
{
	task_set(&job->tasks[0][0], reg, value);
	return job_run(job);
}

static void bad_splits_and_grains_are_silently_wrong(void **state)
{
	(void)state;
	assert_int_equal(wrong_with(job_single(ORK_FORM_F16, 1, 128, 512), 0x1040, 0xb8), 0);
	assert_int_equal(wrong_with(job_single(ORK_FORM_F16, 1, 128, 528), 0x1040, 0xb8), 528);
	assert_int_equal(wrong_with(job_single(ORK_FORM_I8, 1, 32, 32), 0x1010, 0x90), 0);
	assert_int_equal(wrong_with(job_single(ORK_FORM_I4_BATCH, 1, 32, 64), 0x1010, 0x90), 64);
}

static void some_int4_spoils_int8_until_a_reset(void **state)
{
	struct job *int8 = job_single(ORK_FORM_I8, 1, 32, 32);

	(void)state;
	assert_int_equal(job_run(job_single(ORK_FORM_I4, 2, 32, 4096)), 0);
	assert_int_equal(job_run(int8), 0);
	assert_int_equal(job_run(job_single(ORK_FORM_I4, 2, 32, 4160)), 0);
	assert_int_equal(job_run(int8), 32);
	reset();
	assert_int_equal(job_run(job_single(ORK_FORM_I4_BATCH, 2, 32, 64)), 0);
	assert_int_equal(job_run(int8), 32);
	reset();
	assert_int_equal(job_run(int8), 0);
}

static void wide_fp16_stalls_a_later_int8_job(void **state)
{
	struct job *int8 = job_single(ORK_FORM_I8, 1, 32, 32);

	(void)state;
	assert_int_equal(job_run(job_single(ORK_FORM_F16, 1, 32, 4112)), 0);
	assert_int_equal(job_submit(int8), -ETIMEDOUT);
	assert_int_equal(job_run(int8), 0);
}

static void batched_writes_trail_the_interrupt_with_the_padding_last(void **state)
{
	struct job *job = job_single(ORK_FORM_I4_BATCH, 8, 64, 64);

	(void)state;
	assert_int_equal(job_submit(job), 0);
	assert_int_equal(task_missing(&job->tasks[0][0]), 0);

	command("board lpddr4x");
	assert_int_equal(job_submit(job), 0);
	assert_int_not_equal(job_wrong(job), 0);
	now += 130 * SIM_US;
	assert_int_equal(job_wrong(job), 0);
	assert_int_equal(task_missing(&job->tasks[0][0]), 24);
	now += 30 * SIM_US;
	assert_int_equal(task_missing(&job->tasks[0][0]), 0);
}

enum verdict {
	LANDS,
	ERRATIC,
	REFUSED
};

static enum verdict try_task(const char *board, struct job *job, u32 task)
{
	u32 lost = 0, i;

	command(board);
	for (i = 0; i < TRIES; i++) {
		assert_int_equal(job_submit(job), 0);
		reset();
		sim_host_sleep_until(now + SIM_MS);
		lost += task_missing(&job->tasks[0][task]) > 0;
	}
	return lost == TRIES ? REFUSED : lost ? ERRATIC : LANDS;
}

/* Each row is a measurement from the two boards. */
static void each_board_has_its_batched_geometries(void **state)
{
	static const struct {
		u32 rows, k, n;
		enum verdict lpddr4x, lpddr5;
	} cells[] = {
		{ 2, 8192, 64, LANDS, LANDS },	   { 16, 1024, 64, LANDS, LANDS },
		{ 4, 2048, 64, LANDS, LANDS },	   { 8, 2048, 64, LANDS, ERRATIC },
		{ 5, 3072, 64, ERRATIC, ERRATIC }, { 2, 256, 256, LANDS, LANDS },
		{ 2, 512, 128, LANDS, LANDS },	   { 2, 512, 256, REFUSED, REFUSED },
		{ 10, 512, 256, LANDS, REFUSED },  { 12, 512, 320, LANDS, ERRATIC },
		{ 32, 512, 320, LANDS, LANDS },	   { 4, 768, 128, ERRATIC, REFUSED },
		{ 22, 768, 128, LANDS, LANDS },	   { 22, 768, 192, LANDS, REFUSED },
		{ 16, 1024, 128, LANDS, ERRATIC }, { 8, 2048, 128, REFUSED, REFUSED },
	};
	u32 i;

	(void)state;
	for (i = 0; i < SIM_COUNT(cells); i++) {
		struct job *job =
			job_single(ORK_FORM_I4_BATCH, cells[i].rows, cells[i].k, cells[i].n);

		assert_int_equal(try_task("board ideal", job, 0), LANDS);
		assert_int_equal(try_task("board lpddr4x", job, 0), cells[i].lpddr4x);
		assert_int_equal(try_task("board lpddr5", job, 0), cells[i].lpddr5);
	}
}

static void lpddr5_loses_a_wide_tail_of_one_row(void **state)
{
	struct job *job = job_create((struct ork_program){ ORK_FORM_I4_BATCH, 1, 768, 128, { 0 } },
				     1, 2, true);

	(void)state;
	assert_int_equal(try_task("board lpddr4x", job, 1), LANDS);
	assert_int_equal(try_task("board lpddr5", job, 1), REFUSED);
}

static void harsh_stalls_when_cold_and_drops_unpadded_rows(void **state)
{
	struct job *one_row = job_single(ORK_FORM_I4, 1, 64, 64);
	struct job *two_rows = job_single(ORK_FORM_I4, 2, 64, 64);

	(void)state;
	command("board harsh");
	assert_int_equal(job_submit(one_row), -ETIMEDOUT);
	/* The abort has only just reset it. */
	assert_int_equal(job_submit(one_row), -ETIMEDOUT);
	sim_host_sleep_until(now + SIM_MS);
	assert_int_equal(try_task("board harsh", one_row, 0), LANDS);
	assert_int_equal(try_task("board harsh", two_rows, 0), REFUSED);
	assert_int_equal(try_task("board lpddr5", two_rows, 0), LANDS);
}

static void an_rk3583_with_a_dead_core_runs_on_one(void **state)
{
	struct ork_program p = { ORK_FORM_I8, 1, 32, 32, { 0 } };

	(void)state;
	assert_int_equal(job_submit(job_create(p, 3, 1, false)), -EINVAL);
	assert_int_equal(now, 0);
	assert_int_equal(job_submit(job_create(p, 2, 1, false)), -ETIMEDOUT);
	assert_int_equal(job_run(job_create(p, 1, 1, false)), 0);
}

int main(void)
{
	static struct sim_config rk3583 = {
		.cores = 2, .dead_cores = 2, .version = 908, .iommu = 1
	};
	const struct CMUnitTest tests[] = {
		SIM_TEST(rows_beyond_the_data_banks_are_silently_wrong),
		SIM_TEST(bad_splits_and_grains_are_silently_wrong),
		SIM_TEST(some_int4_spoils_int8_until_a_reset),
		SIM_TEST(wide_fp16_stalls_a_later_int8_job),
		SIM_TEST(batched_writes_trail_the_interrupt_with_the_padding_last),
		SIM_TEST(each_board_has_its_batched_geometries),
		SIM_TEST(lpddr5_loses_a_wide_tail_of_one_row),
		SIM_TEST(harsh_stalls_when_cold_and_drops_unpadded_rows),
		cmocka_unit_test_prestate_setup_teardown(an_rk3583_with_a_dead_core_runs_on_one,
							 fixture_setup, fixture_teardown, &rk3583),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
