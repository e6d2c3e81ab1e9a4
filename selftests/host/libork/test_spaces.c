// SPDX-License-Identifier: MIT
/*
 * With address spaces of 24 MiB, where staging is 256 KiB and a weight's part
 * 4 MiB: small matmuls get cut in rows, columns and K, and spaces fill up.
 */
#include <dirent.h>

#include "fixture.h"
#include "lib/attention.h"

static void random_shapes_in_pieces(void **state)
{
	assert_in_range(query().space_size, 16 * MIB, 24 * MIB);
	run_random(2, 200);
	run_random_own(3, 60);
	assert_true(trial_passes(TRIAL(ORK_I8, 40, 9000, 1100, .flags = ORK_OP_SCALED), context));
	assert_true(trial_passes(
		TRIAL(ORK_I4, 40, 9000, 1100, .group = 4000, .flags = ORK_OP_SCALED | ORK_OP_W4A8),
		context));
	assert_true(trial_passes(TRIAL(ORK_F16, 200, 5000, 600), context));
}

static void sums_across_chains_survive_faults(void **state)
{
	run_under_faults(TRIAL(ORK_I8, 40, 5000, 600));
	run_under_faults(TRIAL(ORK_I8, 40, 5000, 600, .flags = ORK_OP_SCALED));
	run_under_faults(TRIAL(ORK_F16, 40, 5000, 200));
	run_under_faults(TRIAL(ORK_I4, 40, 5000, 600, .flags = ORK_OP_W4A8));
}

/* The rung changes when earlier chains have already added to C. */
static void a_late_step_down_starts_over(void **state)
{
	struct trial t = TRIAL(ORK_I4, 128, 2048, 512), one = TRIAL(ORK_I4, 1, 64, 64);
	struct ork_report report;
	struct ork_op ops[3];

	trial_pack(&t, context);
	trial_pack(&one, context);
	ops[0] = ops[2] = trial_op(&one);
	ops[1] = trial_op(&t);
	sim_command("board harsh");
	assert_int_equal(ork_matmul_batch(context, ops, 3, NULL, &report, NULL), 0);
	assert_int_equal(trial_wrong(&t) + trial_wrong(&one), 0);
	assert_true(report.stepped_down && ork_context_memo(context, NULL, 0));
	trial_free(&t);
	trial_free(&one);
}

static void weights_fill_three_spaces(void **state)
{
	struct trial trials[30];
	struct ork_op ops[COUNT(trials)];

	for (uint32_t i = 0; i < COUNT(trials); i++) {
		trials[i] = TRIAL(i % 3, 3, 2048, i % 3 == ORK_F16 ? 512 : 1024 + i % 3 * 512,
				  .seed = i);
		trial_pack(&trials[i], context);
		assert_true(!i || space_of(trials[i].weight) >= space_of(trials[i - 1].weight));
	}
	assert_int_equal(space_of(trials[6].weight), 0);
	assert_true(space_of(trials[COUNT(trials) - 1].weight) >= 2);
	for (size_t i = 0; i < COUNT(trials); i++)
		assert_exact(&trials[i * 13 % COUNT(trials)]);
	for (size_t i = 0; i < COUNT(trials); i++)
		ops[i] = trial_op(&trials[i * 9 % COUNT(trials) + i / 10]);
	assert_int_equal(ork_matmul_batch(context, ops, COUNT(ops), NULL, NULL, NULL), 0);
	for (size_t i = 0; i < COUNT(trials); i++) {
		assert_int_equal(trial_wrong(&trials[i]), 0);
		trial_free(&trials[i]);
	}
}

static void a_weight_exceeds_a_space(void **state)
{
	struct trial t = TRIAL(ORK_I4, 2, 9000, 6000);
	struct ork_weight_source source;
	struct ork_weight_info info;
	void *saved, *offline;

	trial_pack(&t, context);
	assert_true(query().space_used[1] > 4 * MIB);
	assert_exact(&t);

	/* Smaller values allow longer slices, which need other parts. */
	trial_soften(&t);
	source = trial_source(&t);
	assert_int_equal(ork_weight_repack(t.weight, &source, NULL), 0);
	assert_exact(&t);

	ork_weight_describe(t.weight, &info);
	assert_true(info.k_slice > 1024);
	saved = must_alloc(info.saved_bytes, 1);
	offline = must_alloc(info.saved_bytes, 1);
	assert_int_equal(ork_weight_save(t.weight, saved, info.saved_bytes, NULL), 0);
	assert_int_equal(ork_source_save(&source, offline, info.saved_bytes, NULL), 0);
	assert_true(!memcmp(saved, offline, info.saved_bytes));
	ork_weight_destroy(t.weight);
	assert_int_equal(ork_weight_load(context, saved, info.saved_bytes, &t.weight, NULL), 0);
	assert_exact(&t);
	free(saved);
	free(offline);
	trial_free(&t);
}

static void contexts_share_a_full_space(void **state)
{
	run_in_a_full_space(TRIAL(ORK_I8, 300, 512, 512), 5);
	run_in_a_full_space(TRIAL(ORK_I8, 200, 256, 256), 24);
}

static void every_m_runs_in_a_full_space(void **state)
{
	run_every_m_in_a_full_space(TRIAL(ORK_I8, 300, 256, 256));
}

static void running_out_harms_nothing(void **state)
{
	struct trial t = TRIAL(ORK_I8, 64, 1024, 3072);
	struct ork_weight *weights[200];
	struct ork_weight_source source;
	struct ork_run *runs[8];
	size_t count = 0;
	int ret;

	trial_fill(&t);
	source = trial_source(&t);
	while (!(ret = ork_weight_pack(context, &source, &weights[count], &t.error)))
		assert_true(++count < COUNT(weights));
	assert_refused(ret, -ENOSPC, t.error, "address spaces");
	assert_true(count >= 6 * query().space_count);

	/* The fullest space still has room for all the staging there can be. */
	t.weight = weights[0];
	for (size_t i = 0; i < COUNT(runs); i++) {
		struct ork_op op = trial_op(&t);

		assert_int_equal(ork_run_start(context, &op, 1, NULL, &runs[i], NULL), 0);
	}
	for (size_t i = 0; i < COUNT(runs); i++)
		assert_int_equal(ork_run_wait(runs[i], NULL, NULL), 0);
	t.weight = weights[count - 1];
	assert_exact(&t);
	ork_weight_destroy(weights[7]);
	trial_pack(&t, context);
	assert_exact(&t);
	trial_free(&t);
}

static size_t open_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	size_t count = 0;

	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static void tiny_weights_are_cheap(void **state)
{
	struct trial *trials = must_alloc(3000, sizeof(*trials));
	size_t descriptors = open_descriptors();
	uint64_t used = query().space_used[0];

	for (size_t i = 0; i < 3000; i++) {
		trials[i] = TRIAL(ORK_I8, 1, 32, 32, .seed = i);
		trial_pack(&trials[i], context);
	}
	assert_in_range(query().space_used[0] - used, 3000 * 1024, 5 * MIB);
	assert_int_equal(open_descriptors(), descriptors);
	for (size_t i = 0; i < 3000; i++) {
		assert_exact(&trials[i * 7 % 3000]);
		trial_free(&trials[i * 7 % 3000]);
	}
	assert_in_range(query().space_used[0] - used, 0, MIB / 4);
	free(trials);
}

static size_t fill_space(uint32_t space, struct ork_buffer **buffers)
{
	size_t count = 0;

	for (size_t size = 16 * MIB; size >= 4 * KIB;)
		if (ork_buffer_create(ork_context_device(context), size, space,
				      DRM_ORK_BUFFER_OUTPUT, &buffers[count], NULL))
			size /= 2;
		else
			count++;
	return count;
}

static void an_own_b_finds_a_space_with_room(void **state)
{
	struct ork_buffer *buffers[3 * 64];
	size_t count = 0;

	for (uint32_t type = 0; type < 3; type++) {
		struct trial t = TRIAL(type, 20, 1024, 256);

		trial_fill(&t);
		count += fill_space(type, buffers + count);
		assert_int_equal(run_own(&t), 0);
		assert_int_equal(trial_wrong(&t), 0);
		trial_free(&t);
	}
	while (count)
		ork_buffer_destroy(buffers[--count]);
}

static void an_a_in_a_full_space_is_copied_to_its_own_b(void **state)
{
	struct trial t = TRIAL(ORK_I8, 20, 1024, 256);
	struct ork_buffer *buffers[1 + 64];
	struct ork_weight_source source;
	struct ork_op op;
	size_t count;

	trial_fill(&t);
	MUST(!ork_buffer_create(ork_context_device(context), MIB, 0, 0, buffers, NULL));
	count = 1 + fill_space(0, buffers + 1);
	source = trial_source(&t);
	op = trial_op(&t);
	op.b = &source;
	op.a = memcpy(ork_buffer_data(buffers[0]), t.a, (size_t)t.m * t.k);
	op.a_buffer = buffers[0];
	assert_int_equal(ork_matmul_batch(context, &op, 1, NULL, NULL, NULL), 0);
	assert_int_equal(trial_wrong(&t), 0);
	while (count)
		ork_buffer_destroy(buffers[--count]);
	trial_free(&t);
}

static void a_small_own_b_runs_when_every_space_is_full(void **state)
{
	struct trial weight = TRIAL(ORK_I8, 1, 32, 32), t = TRIAL(ORK_I8, 2048, 64, 64);
	struct ork_buffer *buffers[DRM_ORK_MAX_SPACES * 64];
	size_t count = 0;

	trial_pack(&weight, context);
	trial_fill(&t);
	for (uint32_t space = 0; space < query().space_count; space++)
		count += fill_space(space, buffers + count);
	assert_int_equal(run_own(&t), 0);
	assert_int_equal(trial_wrong(&t), 0);
	while (count)
		ork_buffer_destroy(buffers[--count]);
	trial_free(&t);
	trial_free(&weight);
}

/* All that is left is what a context keeps for its weights' sake. */
static void attention_runs_in_a_full_space(void **state)
{
	struct attention t = ATTENTION(2, 1, 20, 100, 128, .mask = MASK_TRIANGLE);
	struct trial weight = TRIAL(ORK_I8, 1, 32, 32);
	struct ork_buffer *buffers[64];
	size_t count;

	trial_pack(&weight, context);
	count = fill_space(0, buffers);
	assert_true(attention_passes(&t, context));
	assert_int_equal(t.report.staging_bytes, 128 * KIB);
	t = ATTENTION(1, 1, 20, 100, 1024);
	attention_fill(&t);
	assert_refused(attention_run(&t, context), -ENOSPC, t.error, "no room");
	while (count)
		ork_buffer_destroy(buffers[--count]);
	assert_true(attention_passes(&t, context));
	trial_free(&weight);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(random_shapes_in_pieces),
		FIXTURE_TEST(attention_runs_in_a_full_space),
		FIXTURE_TEST(an_own_b_finds_a_space_with_room),
		FIXTURE_TEST(an_a_in_a_full_space_is_copied_to_its_own_b),
		LARGE_TEST(a_small_own_b_runs_when_every_space_is_full),
		LARGE_TEST(sums_across_chains_survive_faults),
		FIXTURE_TEST(a_late_step_down_starts_over),
		LARGE_TEST(weights_fill_three_spaces),
		LARGE_TEST(a_weight_exceeds_a_space),
		FIXTURE_TEST(contexts_share_a_full_space),
		FIXTURE_TEST(every_m_runs_in_a_full_space),
		LARGE_TEST(running_out_harms_nothing),
		FIXTURE_TEST(tiny_weights_are_cheap),
	};

	return cmocka_run_group_tests_name("libork in small spaces", tests, NULL, NULL);
}
