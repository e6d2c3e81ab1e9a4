// SPDX-License-Identifier: MIT
/*
 * Real shapes at full size. In the largest, the reference grades a sample of the
 * rows, and the result check, which has its own tests, covers all of them.
 */
#include <sys/param.h>

#include "fixture.h"

#define GRADED_ROWS 6

static void run_sampled(struct trial *t)
{
	configure(.check = ORK_CHECK_ALWAYS, .flags = ORK_OPTION_NO_RECOVERY);
	if (trial_run(t, context))
		fail_msg("%ux%ux%u: %s", t->m, t->k, t->n, t->error.message);
	for (size_t i = 0, rows = MIN(t->m, GRADED_ROWS); i < rows; i++)
		assert_int_equal(trial_wrong_row(t, i ? i * (t->m - 1) / (rows - 1) : 0), 0);
	assert_in_range(t->report.staging_bytes, 1, 256 * MIB);
}

static void run_head(struct trial t)
{
	trial_pack(&t, context);
	run_sampled(&t);
	printf("# fp16 %ux%ux%u: %u chains, %zu MiB of staging\n", t.m, t.k, t.n, t.report.submits,
	       (size_t)t.report.staging_bytes / MIB);
	trial_free(&t);
}

static void vocabulary_as_k(void **state)
{
	run_head(TRIAL(ORK_F16, 1024, 248320, 1024));
}

static void vocabulary_as_m(void **state)
{
	run_head(TRIAL(ORK_F16, 248320, 1024, 1024));
}

/* Each shape once, though several models have it. */
static void run_projection(uint32_t k, uint32_t n, bool head)
{
	static const struct trial kinds[] = {
		{ .type = ORK_I8 },
		{ .type = ORK_I4 },
		{ .type = ORK_I4, .flags = ORK_OP_W4A8 },
		{ .type = ORK_F16 },
	};
	static uint64_t done[128];
	size_t i = 0;

	while (done[i] && done[i] != ((uint64_t)k << 32 | n))
		i++;
	if (!k || !n || done[i])
		return;
	done[i] = (uint64_t)k << 32 | n;
	/* The heads hold most of the weights, so they run in int8 alone. */
	for (i = 0; i < (head ? 1 : COUNT(kinds)); i++) {
		struct trial t = TRIAL(kinds[i].type, 128, k, n, .flags = kinds[i].flags);

		trial_pack(&t, context);
		run_sampled(&t);
		t.m = 7;
		run_sampled(&t);
		t.m = 1;
		run_sampled(&t);
		trial_free(&t);
	}
}

static void every_projection(void **state)
{
	static const struct {
		uint32_t hidden, q, kv, ffn, vocabulary;
	} models[] = {
		{ 896, 896, 128, 4864, 151936 }, /* Qwen2.5-0.5B */
		{ 1536, 1536, 256, 8960, 151936 }, /* Qwen2.5-1.5B */
		{ 3584, 3584, 512, 18944, 152064 }, /* Qwen2.5-7B */
		{ 1024, 2048, 1024, 3072, 151936 }, /* Qwen3-0.6B */
		{ 2048, 2048, 1024, 6144, 151936 }, /* Qwen3-1.7B */
		{ 2560, 4096, 1024, 9728, 151936 }, /* Qwen3-4B */
		{ 1024, 0, 16, 3584, 248320 }, /* Qwen3.5-0.8B */
		{ 2048, 0, 0, 512, 0 }, /* an expert of Qwen3.6-35B-A3B */
		{ 2048, 2048, 256, 5632, 32000 }, /* TinyLlama-1.1B */
		{ 2048, 2048, 512, 8192, 128256 }, /* Llama-3.2-1B */
		{ 3072, 3072, 1024, 8192, 128256 }, /* Llama-3.2-3B */
		{ 4096, 4096, 4096, 11008, 32000 }, /* Llama-2-7B */
		{ 4096, 4096, 1024, 14336, 128256 }, /* Llama-3-8B */
	};

	for (size_t i = 0; i < COUNT(models); i++) {
		run_projection(models[i].hidden, models[i].q, false);
		run_projection(models[i].hidden, models[i].kv, false);
		run_projection(models[i].q, models[i].hidden, false);
		run_projection(models[i].hidden, models[i].ffn, false);
		run_projection(models[i].ffn, models[i].hidden, false);
		run_projection(models[i].hidden, models[i].vocabulary, true);
	}
}

static void wide_k_on_every_board(void **state)
{
	run_on_every_board(TRIAL(ORK_I4, 32, 18944, 1024), false, 5);
	run_on_every_board(TRIAL(ORK_I4, 32, 3072, 1024), false, 5);
	run_on_every_board(TRIAL(ORK_I4, 32, 3584, 1024), false, 5);
}

static void row_table_on_every_board(void **state)
{
	static const uint32_t ks[] = { 32,   64,   96,	 128,  160,  192,  224,	 256,  512,
				       768,  1024, 1280, 1536, 1792, 2048, 2304, 2560, 2816,
				       3072, 3584, 4096, 4608, 5120, 6144, 8192 };

	for (size_t i = 0; i < COUNT(ks); i++)
		run_on_every_board(TRIAL(ORK_I4, ks[i] <= 256 ? 129 : 33, ks[i], 384), true, 5);
}

static void five_contexts_in_a_full_space(void **state)
{
	run_in_a_full_space(TRIAL(ORK_I8, 4096, 2048, 2048), 5);
	reopen(NULL);
	run_every_m_in_a_full_space(TRIAL(ORK_I8, 300, 2048, 2048));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(wide_k_on_every_board), FIXTURE_TEST(row_table_on_every_board),
		FIXTURE_TEST(every_projection),	     FIXTURE_TEST(vocabulary_as_k),
		FIXTURE_TEST(vocabulary_as_m),	     FIXTURE_TEST(five_contexts_in_a_full_space),
	};

	return cmocka_run_group_tests_name("libork at full size", tests, NULL, NULL);
}
