// SPDX-License-Identifier: GPL-2.0-only
/* Each injected fault, and how the vendor driver takes it. */
#include <math.h>

#include "fixture.h"

#define ATOMS (4 * 64 / 4)
#define BATCH_ATOMS (4 * 4 * 64 / 8)

static struct job *int8_job(void)
{
	return job_create((struct ork_program){ ORK_FORM_I8, 4, 64, 64, { 0 } }, 3, 3, false);
}

static struct job *batch_job(void)
{
	return job_create((struct ork_program){ ORK_FORM_I4_BATCH, 4, 64, 64, { 0 } }, 1, 4, true);
}

static void a_dropped_task_is_reported_as_done(void **state)
{
	struct job *job = int8_job();

	(void)state;
	command("fault drop core=2 task=1");
	assert_int_equal(job_run(job), ATOMS * 4);
	assert_int_equal(task_missing(&job->tasks[2][1]), ATOMS);
	assert_int_equal(job->args.task_counter, 9);
}

static void results_are_wrong_from_any_miss_until_a_reset(void **state)
{
	static const char *const faults[] = { "fault drop", "fault hole" };
	struct job *job = int8_job();
	u32 i;

	(void)state;
	for (i = 0; i < SIM_COUNT(faults); i++) {
		command(faults[i]);
		assert_int_equal(job_submit(job), 0);
		assert_int_equal(job_run(job), 9 * ATOMS * 4);
		assert_int_equal(task_missing(&job->tasks[0][0]), 0);
		reset();
		assert_int_equal(job_run(job), 0);
	}
}

static void a_task_reuses_stale_weights_after_a_drop(void **state)
{
	struct job *job = batch_job();
	struct task *heir = &job->tasks[0][3];

	(void)state;
	command("fault drop task=2");
	assert_int_equal(job_submit(job), 0);
	assert_int_equal(task_missing(heir), 0);
	assert_int_not_equal(task_wrong(heir), 0);
	heir->b = job->tasks[0][0].b;
	assert_int_equal(task_wrong(heir), 0);
}

static void a_hole_is_one_useful_atom(void **state)
{
	struct job *job = batch_job();
	u32 i;

	(void)state;
	command("fault hole task=3 times=40");
	for (i = 0; i < 40; i++) {
		assert_int_equal(job_run(job), 8);
		assert_int_equal(task_missing(&job->tasks[0][3]), 1);
		reset();
	}
	command("fault hole atom=9");
	assert_int_equal(job_run(job), 8);
	assert_int_equal(job->tasks[0][0].buffers[DRM_ORK_OUTPUT].cpu[512 + 16], SEED_BYTE);
}

static void late_writes_trail_the_interrupt_out_of_order(void **state)
{
	struct job *job = int8_job();
	const struct task *task = &job->tasks[1][0];
	const u8 *cells = task->buffers[DRM_ORK_OUTPUT].cpu;
	size_t missing, i, steps = 0;

	(void)state;
	command("fault late core=1");
	assert_int_equal(job_submit(job), 0);
	assert_int_equal(task_missing(task), ATOMS);
	assert_int_equal(task_missing(&job->tasks[1][2]), 0);
	now += 9 * SIM_MS;
	missing = task_missing(task);
	assert_in_range(missing, 1, ATOMS - 1);
	for (i = 1; i < ATOMS; i++)
		steps += (cells[16 * i] == SEED_BYTE) != (cells[16 * i - 16] == SEED_BYTE);
	assert_true(steps > 8);
	now += 7 * SIM_MS;
	assert_int_equal(job_wrong(job), 0);
	assert_int_equal(job_run(job), 0);
}

static void only_the_last_tasks_padding_is_ever_late(void **state)
{
	struct job *job = batch_job();

	(void)state;
	command("fault late task=2");
	command("fault late task=3");
	assert_int_equal(job_submit(job), 0);
	assert_int_equal(task_missing(&job->tasks[0][2]), BATCH_ATOMS / 4);
	assert_int_equal(task_missing(&job->tasks[0][3]), BATCH_ATOMS);
}

static void a_stall_times_out_and_resets(void **state)
{
	struct job *job = int8_job();

	(void)state;
	command("fault stall task=2");
	assert_int_equal(job_submit(job), -ETIMEDOUT);
	assert_int_equal(now, 1207 * SIM_MS);
	assert_int_equal(job->args.task_counter, 2);
	assert_int_equal(job_wrong(job), ATOMS * 4);
	assert_int_equal(statistic("resets"), 1);
	assert_int_equal(job_run(job), 0);
}

static void noirq_times_out_with_everything_written(void **state)
{
	struct job *job = int8_job();

	(void)state;
	command("fault noirq");
	assert_int_equal(job_submit(job), -ETIMEDOUT);
	assert_int_equal(job->args.task_counter, 0);
	assert_int_equal(job_wrong(job), 0);
}

static void corrupt_spoils_one_useful_value_in_every_form(void **state)
{
	u32 form, i;

	(void)state;
	command("fault corrupt times=always");
	for (form = 0; form < ORK_FORM_COUNT; form++) {
		struct job *job = job_single(form, 3 * ork_form_get(form)->row_align, 96, 64);

		for (i = 0; i < 20; i++)
			assert_int_equal(job_run(job), 1);
		assert_int_equal(task_missing(&job->tasks[0][0]), 0);
		reset();
	}
}

static void corrupt_fp16_is_off_by_little_or_by_much(void **state)
{
	struct job *job = job_single(ORK_FORM_F16, 1, 96, 64);
	const float *c = (float *)job->tasks[0][0].buffers[DRM_ORK_OUTPUT].cpu;
	float clean[64], largest = 0;
	u32 small = 0, gross = 0, i, j;

	(void)state;
	assert_int_equal(job_run(job), 0);
	memcpy(clean, c, sizeof(clean));
	for (j = 0; j < 64; j++)
		largest = fmaxf(largest, fabsf(clean[j]));
	command("fault corrupt times=always");
	for (i = 0; i < 200; i++) {
		float error = 0;

		assert_int_equal(job_run(job), 1);
		for (j = 0; j < 64; j++)
			error += fabsf(c[j] - clean[j]) / largest;
		assert_true(error > 1.0F / 257);
		small += error < 1.0F / 64;
		gross += error > 2;
	}
	assert_in_range(small, 20, 60);
	assert_in_range(gross, 30, 70);
}

static double cell(const struct task *task, const u8 *output, u32 index)
{
	u32 base = ork_form_get(task->program.form)->base;

	if (base == ORK_FORM_F16)
		return ((const float *)output)[index];
	return base == ORK_FORM_I8 ? ((const s32 *)output)[index] : ((const s16 *)output)[index];
}

static void structured_corruption_spoils_what_it_says_in_every_form(void **state)
{
	u8 clean[4 * 8 * 64 * 4];
	u32 form, i;

	(void)state;
	for (form = 0; ork_form_get(form); form++) {
		struct job *job = job_single(form, 8, 96, 64), *other = job_single(form, 8, 96, 64);
		const struct task *task = &job->tasks[0][0];
		const struct buffer *c = &task->buffers[DRM_ORK_OUTPUT];
		u32 bytes = ork_form_get(form)->output_bytes, flipped = 0;

		assert_int_equal(job_run(job), 0);
		memcpy(clean, c->cpu, c->args.size);

		command("fault corrupt how=topbit");
		assert_int_equal(job_run(job), 2);
		for (i = bytes - 1; i < c->args.size; i += bytes)
			flipped += (c->cpu[i] ^ clean[i]) == 0x80;
		assert_int_equal(flipped, 2);

		command("fault corrupt how=swap");
		assert_in_range(job_run(job), 14, 16);

		command("fault corrupt how=halve");
		assert_int_not_equal(job_run(job), 0);
		for (i = 0; i < c->args.size / bytes; i++)
			assert_true(fabs(2 * cell(task, c->cpu, i) - cell(task, clean, i)) <=
				    (ork_form_get(form)->base != ORK_FORM_F16));

		command("fault corrupt how=zero");
		assert_int_not_equal(job_run(job), 0);
		for (i = 0; i < c->args.size; i++)
			assert_int_equal(c->cpu[i], 0);

		command("fault corrupt how=stale");
		assert_int_not_equal(job_run(other), 0);
		assert_memory_equal(other->tasks[0][0].buffers[DRM_ORK_OUTPUT].cpu, clean,
				    c->args.size);
		reset();
	}
}

static void named_columns_are_swapped_in_every_row(void **state)
{
	struct job *job = job_single(ORK_FORM_I8, 3, 64, 64);
	const s32 *c = (s32 *)job->tasks[0][0].buffers[DRM_ORK_OUTPUT].cpu;
	s32 clean[3 * 64];
	u32 row;

	(void)state;
	assert_int_equal(job_run(job), 0);
	memcpy(clean, c, sizeof(clean));
	command("fault random rate=100 how=swap columns=5,40 kinds=corrupt");
	assert_int_equal(job_run(job), 6);
	for (row = 0; row < 3; row++) {
		assert_int_equal(c[64 * row + 5], clean[64 * row + 40]);
		assert_int_equal(c[64 * row + 40], clean[64 * row + 5]);
	}
}

static void another_clients_reset_has_both_outcomes(void **state)
{
	struct job *job = int8_job();
	u64 before;

	(void)state;
	command("fault reset core=1 task=1 times=2");
	assert_int_equal(job_submit(job), -EINVAL);
	assert_int_equal(job_wrong(job), 2 * ATOMS * 4);

	/* A second one is under way: ours returns undone, and a job is turned away. */
	before = now;
	reset();
	assert_true(now - before < SIM_MS);
	assert_int_equal(job_submit(job), -EINVAL);
	assert_int_equal(statistic("kicks"), 1);

	assert_int_equal(job_submit(job), -ETIMEDOUT);
	assert_int_equal(job_run(job), 0);
}

static void a_power_hold_outlasts_the_deadline(void **state)
{
	struct job *job = int8_job();

	(void)state;
	command("fault poweroff times=2");
	sim_power_hold(sim, 1);
	assert_int_equal(job_run(job), 0);
	sim_power_hold(sim, -1);
	assert_int_equal(job_run(job), ATOMS * 4);
	claim_violation("power goes off");
}

static void later_calls_do_not_push_the_power_deadline_back(void **state)
{
	struct job *job = int8_job();

	(void)state;
	now = 2999 * SIM_MS;
	command("fault late");
	assert_int_not_equal(job_run(job), 0);
	claim_violation("power goes off");
}

static void a_fault_waits_for_a_job_that_has_its_task(void **state)
{
	(void)state;
	command("fault corrupt core=1 task=2 times=2\n");
	assert_int_equal(job_run(job_single(ORK_FORM_I8, 1, 32, 32)), 0);
	assert_int_equal(sim_faults_armed(sim), 1);
	assert_int_equal(job_run(int8_job()), 1);
	assert_int_equal(sim_faults_armed(sim), 0);
	assert_int_equal(job_run(int8_job()), 1);
	assert_int_equal(job_run(int8_job()), 0);
	assert_int_equal(statistic("faults_fired"), 2);

	command("fault drop");
	command("clear");
	assert_int_equal(statistic("faults_armed"), 0);
	assert_int_equal(job_run(int8_job()), 0);
}

static u64 random_hits(struct job *job, const char *spec)
{
	u64 hits = 0;
	u32 i;

	command("clear");
	command(spec);
	for (i = 0; i < 64; i++)
		hits = hits << 1 | job_run(job);
	return hits;
}

static void random_faults_follow_their_seed_and_rate(void **state)
{
	struct job *job = int8_job();
	u64 hits = random_hits(job, "fault random seed=5 rate=25 kinds=corrupt");

	(void)state;
	assert_in_range(__builtin_popcountll(hits), 8, 24);
	assert_int_equal(random_hits(job, "fault random kinds=corrupt rate=25 seed=5"), hits);
	assert_int_not_equal(random_hits(job, "fault random seed=6 rate=25 kinds=corrupt"), hits);
}

static void bad_commands_change_nothing(void **state)
{
	static const char *const bad[] = {
		"",
		"fault",
		"fault dorp",
		"fault drop core=3",
		"fault drop core",
		"fault drop task=4095",
		"fault drop task=-1",
		"fault drop task=1x",
		"fault drop times=0",
		"fault drop times=99999999999999999999",
		"fault drop atom=1",
		"fault drop rate=5",
		"fault drop how=zero",
		"fault corrupt how=badly",
		"fault corrupt columns=3",
		"fault corrupt columns=3,3",
		"fault random rate=5 how=swap",
		"fault random seed=1",
		"fault random rate=101",
		"fault random rate=5 kinds=",
		"fault random rate=5 kinds=drop,nope",
		"board rock",
		"space-mib 0",
		"space-mib 4097",
		"clear all",
	};
	u32 i;

	(void)state;
	for (i = 0; i < SIM_COUNT(bad); i++)
		assert_int_equal(sim_command(sim, bad[i]), -EINVAL);
	assert_int_equal(sim_faults_armed(sim), 0);
	assert_string_equal(sim_board_name(sim), "ideal");
	for (i = 0; i < 64; i++)
		command("fault drop");
	assert_int_equal(sim_command(sim, "fault drop"), -ENOSPC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST(a_dropped_task_is_reported_as_done),
		SIM_TEST(results_are_wrong_from_any_miss_until_a_reset),
		SIM_TEST(a_task_reuses_stale_weights_after_a_drop),
		SIM_TEST(a_hole_is_one_useful_atom),
		SIM_TEST(late_writes_trail_the_interrupt_out_of_order),
		SIM_TEST(only_the_last_tasks_padding_is_ever_late),
		SIM_TEST(a_stall_times_out_and_resets),
		SIM_TEST(noirq_times_out_with_everything_written),
		SIM_TEST(corrupt_spoils_one_useful_value_in_every_form),
		SIM_TEST(corrupt_fp16_is_off_by_little_or_by_much),
		SIM_TEST(structured_corruption_spoils_what_it_says_in_every_form),
		SIM_TEST(named_columns_are_swapped_in_every_row),
		SIM_TEST(another_clients_reset_has_both_outcomes),
		SIM_TEST(a_power_hold_outlasts_the_deadline),
		SIM_TEST(later_calls_do_not_push_the_power_deadline_back),
		SIM_TEST(a_fault_waits_for_a_job_that_has_its_task),
		SIM_TEST(random_faults_follow_their_seed_and_rate),
		SIM_TEST(bad_commands_change_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
