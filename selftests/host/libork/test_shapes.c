// SPDX-License-Identifier: MIT
/* Every shape and kind of matmul gives the right results, at the first attempt. */
#include <math.h>

#include "fixture.h"
#include "lib/saved.h"

static void random_shapes(void **state)
{
	run_random(1, 40);
}

static void more_random_shapes(void **state)
{
	run_random(2, 260);
}

static void fill_with(struct trial *t, int a, int b)
{
	trial_fill(t);
	memset(t->a, a, (size_t)t->m * t->k);
	memset(t->b, b, (size_t)t->k * t->n);
	trial_pack(t, context);
}

static void int4_sums_pass_int16(void **state)
{
	static const int cases[][4] = {
		{ 512, -8, -8, 32768 },	 { 704, 7, 7, 34496 },	   { 2048, -8, -2, 32768 },
		{ 2048, -8, 2, -32768 }, { 4096, 7, -8, -229376 },
	};

	for (size_t i = 0; i < 2 * COUNT(cases); i++) {
		const int *c = cases[i / 2];
		struct trial t = TRIAL(ORK_I4, 1, c[0], 64);

		configure(STRICT | (i % 2 ? ORK_OPTION_BATCH_FORM : 0));
		fill_with(&t, c[1], c[2]);
		assert_exact(&t);
		assert_int_equal(((int32_t *)t.c)[63], c[3]);
		trial_free(&t);
	}
}

static void w4a8_at_full_size(void **state)
{
	configure(STRICT);
	assert_true(trial_passes(TRIAL(ORK_I4, 128, 11008, 4096, .flags = ORK_OP_W4A8), context));
}

static void int32_overflow_is_an_error(void **state)
{
	struct trial fits = TRIAL(ORK_I8, 2, 131071, 3), over = TRIAL(ORK_I8, 2, 131072, 3);
	struct trial scaled = TRIAL(ORK_I8, 1, 131072, 3, .flags = ORK_OP_SCALED);
	struct trial w4a8 = TRIAL(ORK_I4, 1, 1 << 21, 1, .flags = ORK_OP_W4A8);
	struct trial returns = TRIAL(ORK_I8, 2, 300000, 3);

	fill_with(&fits, -128, -128);
	assert_exact(&fits);
	fill_with(&over, -128, -128);
	assert_refused(trial_run(&over, context), -ERANGE, over.error, "2147483648");
	fill_with(&scaled, -128, -128);
	assert_int_equal(trial_run(&scaled, context), -ERANGE);
	fill_with(&w4a8, -128, -8);
	assert_int_equal(trial_run(&w4a8, context), -ERANGE);
	((int8_t *)w4a8.a)[5] = -127;
	assert_exact(&w4a8);

	/* Only the total counts: this one leaves int32 half-way, and comes back. */
	fill_with(&returns, -128, -128);
	memset((int8_t *)returns.a + 150000, 127, 300000);
	assert_exact(&returns);

	trial_free(&fits);
	trial_free(&over);
	trial_free(&scaled);
	trial_free(&w4a8);
	trial_free(&returns);
}

/* Each of these once hung a board, or came out wrong on one. */
static void fp16_shapes_with_a_history(void **state)
{
	struct trial control = TRIAL(ORK_F16, 176, 1024, 32);

	configure(STRICT, .cores = 1);
	assert_true(trial_passes(TRIAL(ORK_F16, 1024, 2560, 1024), context));
	assert_true(trial_passes(TRIAL(ORK_F16, 1024, 1024, 1024), context));
	assert_true(trial_passes(TRIAL(ORK_F16, 144, 1024, 16), context));
	trial_pack(&control, context);
	assert_exact(&control);
	for (size_t i = 0; i < (size_t)control.m * control.n; i++)
		((float *)control.c)[i] /= 1.5F;
	assert_true(trial_wrong(&control) > control.m * control.n * 99 / 100);
	trial_free(&control);
}

static void fp16_k128_at_every_m(void **state)
{
	struct trial t = TRIAL(ORK_F16, 1472, 128, 48);
	float *all = must_alloc((size_t)t.m * t.n, sizeof(*all));

	trial_pack(&t, context);
	assert_exact(&t);
	memcpy(all, t.c, (size_t)t.m * t.n * sizeof(*all));
	for (t.m = 1; t.m < 1472; t.m++) {
		configure(STRICT, .cores = t.m % 2 ? 1 : 3);
		assert_int_equal(trial_run(&t, context), 0);
		assert_memory_equal(t.c, all, (size_t)t.m * t.n * sizeof(*all));
	}
	free(all);
	trial_free(&t);
}

static void fp16_ignores_the_core_count(void **state)
{
	struct trial t = TRIAL(ORK_F16, 50, 3300, 200);
	size_t size = (size_t)t.m * t.n * sizeof(float);
	void *first = must_alloc(size, 1);

	trial_pack(&t, context);
	for (uint32_t cores = 1; cores <= 3; cores++) {
		configure(.cores = cores);
		assert_exact(&t);
		assert_true(t.report.programs[cores - 1] &&
			    (cores == 3 || !t.report.programs[cores]));
		if (cores == 1)
			memcpy(first, t.c, size);
		assert_memory_equal(t.c, first, size);
	}
	free(first);
	trial_free(&t);
}

static void fp16_oddities_pass_the_check(void **state)
{
	static const uint16_t oddities[] = { 0x7c00, 0xfc00, 0x7e00, 0xffff };
	struct rng rng = { 3 };

	configure(STRICT);
	for (size_t i = 0; i < 60; i++) {
		struct trial t = TRIAL(ORK_F16, 5, 1 + i * i, 1 + i % 7 * 90, .seed = i);

		trial_fill(&t);
		rng_fill_f16_bits(&rng, t.a, (size_t)t.m * t.k);
		rng_fill_f16_bits(&rng, t.b, (size_t)t.k * t.n);
		if (i % 3)
			*(uint16_t *)(i % 3 == 1 ? t.a : t.b) = oddities[i % 4];
		trial_pack(&t, context);
		assert_int_equal(trial_run(&t, context), 0);
		assert_int_equal(isfinite(*(float *)t.c), i % 3 == 0);
		if (i % 3 != 2)
			assert_int_equal(trial_wrong_row(&t, 4), 0);
		trial_free(&t);
	}
}

static void forced_tiles(void **state)
{
	struct trial t = TRIAL(ORK_I4, 40, 1024, 256);

	trial_fill(&t);
	trial_soften(&t);
	trial_pack(&t, context);
	configure(STRICT | ORK_OPTION_BATCH_FORM, .cores = 1, .tile_rows = 3, .tile_columns = 128);
	assert_exact(&t);
	assert_int_equal(t.report.programs[0], 14 * 2);
	configure(STRICT | ORK_OPTION_BATCH_FORM, .tile_rows = 17);
	assert_refused(trial_run(&t, context), -EINVAL, t.error, "17 rows do not fit");
	trial_free(&t);
}

static void types_alternate_without_a_reset(void **state)
{
	struct trial trials[] = { TRIAL(ORK_I8, 40, 512, 512), TRIAL(ORK_F16, 40, 512, 512),
				  TRIAL(ORK_I4, 40, 512, 512) };
	uint64_t resets = 0;

	for (size_t i = 0; i < 30; i++) {
		if (i < 3)
			trial_pack(&trials[i], context);
		if (i == 3)
			resets = sim_stat("resets");
		assert_exact(&trials[i % 3]);
	}
	assert_int_equal(sim_stat("resets"), resets);
	for (size_t i = 0; i < 3; i++)
		trial_free(&trials[i]);
}

/* As a release with another rule for slices would have saved them. */
static void a_saved_weight_keeps_its_own_slice(void **state)
{
	static const uint32_t slices[] = { 32, 256, 512, 736, 1536, 2048 };

	configure(STRICT);
	for (size_t i = 0; i < 2 * COUNT(slices); i++) {
		struct trial t = TRIAL(i % 2 ? ORK_F16 : ORK_I8, 20, 2560, 64);
		const uint32_t slice = slices[i / 2],
			       header[8] = { 0x574b524f, 1, t.type, t.k, t.n, 0, slice };
		size_t bytes = trial_value_bytes(&t), width = 32 / bytes;
		size_t size = sizeof(header) + bytes * t.k * t.n + 8;
		uint8_t *saved = memcpy(must_alloc(size, 1), header, sizeof(header));
		struct ork_weight_info info;

		trial_fill(&t);
		for (size_t at = 0; at < (size_t)t.k * t.n; at++) {
			size_t n = at % t.n, k = at / t.n % slice, start = at / t.n - k;
			size_t place = start * t.n + n / width * width * MIN(slice, t.k - start) +
				       k / 32 * width * 32 + n % width * 32 + k % 32;

			memcpy(saved + sizeof(header) + place * bytes, (char *)t.b + at * bytes,
			       bytes);
		}
		saved_seal(saved, size);
		if (ork_weight_load(context, saved, size, &t.weight, &t.error))
			fail_msg("type %u, slice %u: %s", t.type, slice, t.error.message);
		ork_weight_describe(t.weight, &info);
		assert_int_equal(info.k_slice, slice);
		assert_exact(&t);
		free(saved);
		trial_free(&t);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(random_shapes),
		LARGE_TEST(more_random_shapes),
		FIXTURE_TEST(int4_sums_pass_int16),
		LARGE_TEST(w4a8_at_full_size),
		LARGE_TEST(int32_overflow_is_an_error),
		LARGE_TEST(fp16_shapes_with_a_history),
		LARGE_TEST(fp16_k128_at_every_m),
		LARGE_TEST(fp16_ignores_the_core_count),
		FIXTURE_TEST(fp16_oddities_pass_the_check),
		FIXTURE_TEST(forced_tiles),
		LARGE_TEST(types_alternate_without_a_reset),
		FIXTURE_TEST(a_saved_weight_keeps_its_own_slice),
	};

	return cmocka_run_group_tests_name("libork shapes", tests, NULL, NULL);
}
