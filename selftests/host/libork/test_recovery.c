// SPDX-License-Identifier: MIT
/* Misses, wrong results, the int4 ladder and its memo. */
#include "fixture.h"

static uint32_t remembered_rung(void)
{
	struct ork_memo_entry entries[8];
	size_t count = ork_context_memo(context, entries, COUNT(entries));
	uint32_t rung = 0;

	while (count--)
		rung = entries[count].rung > rung ? entries[count].rung : rung;
	return rung;
}

/* The soak test has these at full size, and five times running. */
static void int4_on_every_board(void **state)
{
	static const uint32_t ks[] = { 32, 128, 160, 256, 512, 768, 1024, 1280, 2048, 2560 };

	run_on_every_board(TRIAL(ORK_I4, 17, 18944, 128), false, 1);
	for (size_t i = 0; i < COUNT(ks); i++)
		run_on_every_board(TRIAL(ORK_I4, 33, ks[i], 384), true, 2);
}

static void a_harsh_board_learns_once(void **state)
{
	struct trial t = TRIAL(ORK_I4, 128, 2048, 2048);

	reopen("board harsh");
	trial_pack(&t, context);
	assert_exact(&t);
	assert_true(t.report.reruns && remembered_rung());

	reopen(NULL);
	trial_pack(&t, context);
	assert_exact(&t);
	assert_int_equal(t.report.form, ORK_FORM_I4_BATCH);
	assert_int_equal(t.report.submits, 1);
	assert_int_equal(t.report.reruns, 0);
	/* To enter the form. */
	assert_int_equal(t.report.resets, 1);

	/*
	 * Changing form would cost a reset, so one row is batched too. Another board starts afresh.
	 */
	t.m = 1;
	assert_exact(&t);
	assert_int_equal(t.report.form, ORK_FORM_I4_BATCH);
	assert_int_equal(t.report.stepped_down, 1);
	reopen("board lpddr5");
	t.weight = NULL;
	assert_int_equal(remembered_rung(), 0);
	trial_free(&t);
}

static void chance_misses_do_not_demote(void **state)
{
	static const char *const faults[] = { "drop", "stall", "drop times=2", "corrupt" };
	struct trial t = TRIAL(ORK_I4, 32, 512, 256);

	configure(.check = ORK_CHECK_ALWAYS);
	trial_pack(&t, context);
	for (size_t i = 0; i < 3 * COUNT(faults); i++) {
		sim_command("fault %s", faults[i % COUNT(faults)]);
		assert_exact(&t);
		assert_true(t.report.reruns);
		assert_exact(&t);
		assert_int_equal(t.report.form, ORK_FORM_I4);
	}
	assert_int_equal(ork_context_memo(context, NULL, 0), 0);
	trial_free(&t);
}

/* On this board, its widest rung lands every other time. */
static void an_erratic_rung_is_left(void **state)
{
	struct trial t = TRIAL(ORK_I4, 16, 1024, 128);

	reopen("board lpddr5");
	configure(.flags = ORK_OPTION_BATCH_FORM);
	trial_fill(&t);
	trial_soften(&t);
	trial_pack(&t, context);
	for (int i = 0; i < 100; i++)
		assert_exact(&t);
	/* The fitted rung equals the wide one here, so it was skipped. */
	assert_int_equal(remembered_rung(), 3);
	assert_int_equal(t.report.reruns, 0);
	configure(0);
	assert_exact(&t);
	assert_int_equal(t.report.form, ORK_FORM_I4);
	trial_free(&t);
}

static void a_permanent_fault_fails_and_teaches_nothing(void **state)
{
	for (uint32_t i = 0; i < 6; i++) {
		struct trial t = TRIAL(i / 2, 32, 2500, 256);

		trial_pack(&t, context);
		sim_command("fault %s task=1 times=always", i % 2 ? "corrupt" : "drop");
		/* Forced rows keep int4 unpadded, where every corrupt value is a result. */
		configure(.check = ORK_CHECK_ALWAYS, .cores = 1, .tile_rows = i % 2 ? 16 : 0);
		assert_refused(trial_run(&t, context), -EIO, t.error,
			       i % 2 ? "result check" : "task");
		assert_int_equal(t.report.failed_checks > 1, i % 2);
		assert_int_equal(t.report.landed[0] < t.report.programs[0], i % 2 == 0);
		sim_command("clear");
		assert_int_equal(ork_context_memo(context, NULL, 0), 0);
		assert_exact(&t);
		assert_int_not_equal(t.report.form, ORK_FORM_I4_BATCH);
		trial_free(&t);
	}
}

/* Two int4 shapes in turn. Returns the resets of the later half of the calls. */
static uint64_t resets_when_alternating(void)
{
	struct trial trials[] = { TRIAL(ORK_I4, 32, 1024, 256), TRIAL(ORK_I4, 1, 512, 192) };
	uint64_t resets = 0;

	trial_pack(&trials[0], context);
	trial_pack(&trials[1], context);
	for (size_t i = 0; i < 8; i++) {
		if (i == 4)
			resets = sim_stat("resets");
		assert_exact(&trials[i % 2]);
	}
	trial_free(&trials[0]);
	trial_free(&trials[1]);
	return sim_stat("resets") - resets;
}

static void alternating_int4_shapes_make_no_resets(void **state)
{
	reopen("board harsh");
	assert_int_equal(resets_when_alternating(), 0);
	reopen(NULL);
	assert_int_equal(resets_when_alternating(), 0);
}

/* Whatever int8 rides out, every type does, and nothing is remembered of it. */
static void every_type_rides_out_a_passing_fault(void **state)
{
	static const char *const faults[] = { "reset core=1", "drop", "hole", "stall", "corrupt" };

	for (uint32_t i = 0; i < 3 * COUNT(faults); i++) {
		struct trial t = TRIAL(i % 3, 32, 1024, 256);
		void *graded = NULL;

		trial_pack(&t, context);
		for (uint32_t times = 1; times <= 5; times++) {
			sim_command("fault %s times=%u", faults[i / 3], times);
			assert_exact_again(&t, &graded);
			assert_true(t.report.reruns);
			sim_command("clear");
			assert_exact_again(&t, &graded);
			assert_int_equal(t.report.reruns + t.report.stepped_down, 0);
			assert_int_equal(ork_context_memo(context, NULL, 0), 0);
		}
		free(graded);
		trial_free(&t);
	}
	reopen(NULL);
	assert_int_equal(ork_context_memo(context, NULL, 0), 0);
	assert_int_equal(resets_when_alternating(), 0);
}

static void no_recovery_means_one_attempt(void **state)
{
	struct trial t = TRIAL(ORK_I4, 8, 256, 192);

	configure(.flags = ORK_OPTION_NO_RECOVERY, .check = ORK_CHECK_ALWAYS);
	trial_pack(&t, context);
	sim_command("fault drop core=1");
	assert_int_equal(trial_run(&t, context), -EIO);
	assert_int_equal(t.report.submits + t.report.reruns, 1);
	assert_int_equal(t.report.landed[0] + t.report.landed[2], 2);
	assert_int_equal(t.report.landed[1], 0);
	sim_command("fault corrupt");
	assert_int_equal(trial_run(&t, context), -EIO);
	assert_int_equal(t.report.submits, 1);
	assert_exact(&t);
	assert_int_equal(t.report.resets, 1);
	trial_free(&t);
}

static void every_corrupt_integer_is_caught(void **state)
{
	struct trial trials[] = {
		TRIAL(ORK_I8, 20, 2100, 896),
		TRIAL(ORK_I8, 1, 64, 96, .flags = ORK_OP_SCALED, .group = 32),
		TRIAL(ORK_I4, 20, 1100, 960),
		TRIAL(ORK_I4, 9, 1000, 896, .flags = ORK_OP_W4A8 | ORK_OP_SCALED, .group = 512),
	};

	for (size_t i = 0; i < 2 * COUNT(trials); i++) {
		struct trial t = trials[i / 2];
		uint32_t form = i % 2 ? ORK_OPTION_BATCH_FORM : 0;

		configure(.check = ORK_CHECK_ALWAYS, .flags = form);
		trial_pack(&t, context);
		for (uint32_t j = 0; j < 30; j++) {
			sim_command("fault corrupt core=%u task=%u", j % 3, j % 2);
			assert_exact(&t);
			if (t.report.failed_checks != 1 || !t.report.resets)
				fail_msg("trial %zu, fault %u: %u failed checks", i, j,
					 t.report.failed_checks);
		}
		/* The control: unchecked, the same fault gets through. */
		configure(.check = ORK_CHECK_NEVER, .flags = form);
		sim_command("fault corrupt");
		assert_int_equal(trial_run(&t, context), 0);
		assert_int_equal(trial_wrong(&t), 1);
		trial_free(&t);
	}
}

static void a_corrupt_float_is_redone_on_one_core(void **state)
{
	struct trial t = TRIAL(ORK_F16, 20, 256, 96);
	uint64_t kicks;

	trial_pack(&t, context);
	kicks = sim_stat("kicks");
	sim_command("fault corrupt core=2");
	assert_exact(&t);
	assert_int_equal(t.report.failed_checks, 1);
	assert_int_equal(sim_stat("kicks") - kicks, 1 + 3);
	trial_free(&t);
}

/* The first attempt's first tile is wrong, and is gathered long before the last one misses. */
static void a_missed_attempt_leaves_no_trace(void **state)
{
	for (uint32_t type = ORK_I8; type <= ORK_I4; type++) {
		struct trial t = TRIAL(type, 64, 1100, 2400);

		configure(.check = ORK_CHECK_NEVER);
		trial_pack(&t, context);
		assert_int_equal(trial_run(&t, context), 0);
		sim_command("fault corrupt");
		sim_command("fault drop task=%u", (uint32_t)t.report.programs[0] - 1);
		assert_exact(&t);
		assert_int_equal(t.report.reruns, 1);
		trial_free(&t);
	}
}

static void early_results_are_gathered_again(void **state)
{
	run_under_faults(TRIAL(ORK_I8, 40, 2100, 600));
	run_under_faults(TRIAL(ORK_F16, 100, 1100, 200));
	run_under_faults(
		TRIAL(ORK_I4, 20, 1000, 1200, .group = 256, .flags = ORK_OP_SCALED | ORK_OP_W4A8));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		LARGE_TEST(int4_on_every_board),
		LARGE_TEST(a_harsh_board_learns_once),
		FIXTURE_TEST(chance_misses_do_not_demote),
		FIXTURE_TEST(an_erratic_rung_is_left),
		LARGE_TEST(a_permanent_fault_fails_and_teaches_nothing),
		FIXTURE_TEST(alternating_int4_shapes_make_no_resets),
		LARGE_TEST(every_type_rides_out_a_passing_fault),
		FIXTURE_TEST(no_recovery_means_one_attempt),
		LARGE_TEST(every_corrupt_integer_is_caught),
		FIXTURE_TEST(a_corrupt_float_is_redone_on_one_core),
		LARGE_TEST(a_missed_attempt_leaves_no_trace),
		LARGE_TEST(early_results_are_gathered_again),
	};

	return cmocka_run_group_tests_name("libork recovery", tests, NULL, NULL);
}
