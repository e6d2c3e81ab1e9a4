// SPDX-License-Identifier: MIT
/*
 * The result check against errors that have a pattern, which could cancel in a checksum. An
 * argument multiplies the counts, for the soak.
 */
#include <math.h>

#include "fixture.h"
#include "format/checksum.h"
#include "lib/reference.h"

static const char *const patterns[] = { "topbit", "swap", "halve", "zero", "stale" };
static uint32_t scale = 1;

/* Two inputs take turns, so that a stale result is a wrong one. */
struct pair {
	struct trial t;
	void *a[2], *want[2];
	size_t runs;
};

static size_t c_bytes(const struct trial *t)
{
	return sizeof(int32_t) * t->m * t->n;
}

static struct pair pair_of(struct trial t)
{
	struct trial other = t;
	struct pair p = { .t = t };

	other.seed++;
	trial_fill(&other);
	trial_pack(&p.t, context);
	p.a[0] = other.a;
	p.a[1] = p.t.a;
	other.a = NULL;
	trial_free(&other);
	for (size_t i = 0; i < 2; i++) {
		p.t.a = p.a[i];
		assert_exact(&p.t);
		p.want[i] = copy_of(p.t.c, c_bytes(&t));
	}
	return p;
}

static void pair_free(struct pair *p)
{
	free(p->t.a == p->a[0] ? p->a[1] : p->a[0]);
	free(p->want[0]);
	free(p->want[1]);
	trial_free(&p->t);
}

/* Whether the next run, with one corrupt task, returns the right result. */
static bool survives(struct pair *p, const char *pattern)
{
	size_t i = p->runs++ % 2;

	p->t.a = p->a[i];
	sim_command("fault corrupt how=%s core=%zu", pattern, p->runs / 2 % 3);
	if (trial_run(&p->t, context))
		fail_msg("%s", p->t.error.message);
	return !memcmp(p->t.c, p->want[i], c_bytes(&p->t));
}

static void no_pattern_passes_in_any_integer_type(void **state)
{
	const struct {
		const char *name;
		uint32_t flags;
		struct trial trial;
	} kinds[] = {
		{ "int8", 0, TRIAL(ORK_I8, 3, 96, 384) },
		{ "int8, one row", 0, TRIAL(ORK_I8, 1, 64, 1536) },
		{ "int4", 0, TRIAL(ORK_I4, 3, 512, 192) },
		{ "int4, panels", 0, TRIAL(ORK_I4, 130, 32, 192) },
		{ "int4, batched", ORK_OPTION_BATCH_FORM, TRIAL(ORK_I4, 3, 64, 192) },
		{ "w4a8, scaled", 0,
		  TRIAL(ORK_I4, 2, 128, 192, .group = 64, .flags = ORK_OP_W4A8 | ORK_OP_SCALED) },
	};
	uint32_t forms = 1U << ORK_FORM_F16 | 1U << ORK_FORM_F16_NATIVE;

	for (size_t i = 0; i < COUNT(kinds) * COUNT(patterns); i++) {
		const char *pattern = patterns[i % COUNT(patterns)];
		uint32_t flags = kinds[i / COUNT(patterns)].flags, caught = 0, wrong = 0;
		struct pair p;

		configure(.flags = flags);
		p = pair_of(kinds[i / COUNT(patterns)].trial);
		forms |= 1U << p.t.report.form;
		/* Some faults change nothing, such as a swap of equal values. */
		while (caught < 100 * scale && p.runs < 200 * (size_t)scale) {
			assert_true(survives(&p, pattern));
			caught += p.t.report.failed_checks;
		}
		printf("# %s, %s: %u caught in %zu runs\n", kinds[i / COUNT(patterns)].name,
		       pattern, caught, p.runs);
		assert_true(caught >= 100 * scale);

		configure(.flags = flags, .check = ORK_CHECK_NEVER);
		for (int control = 0; control < 6; control++)
			wrong += !survives(&p, pattern);
		assert_true(wrong >= 3);
		pair_free(&p);
	}
	assert_int_equal(forms, EVERY_FORM);
}

static int by_value(const void *one, const void *other)
{
	return *(const int32_t *)one - *(const int32_t *)other;
}

/* That is why no two errors of one size can cancel, in any two columns of a panel. */
static void integer_factors_differ_in_size(void **state)
{
	static int32_t sizes[ORK_MAX_PANEL];
	struct rng rng = { 1 };

	for (int i = 0; i < 300; i++) {
		uint32_t first = rng_range(&rng, 0, 1 << 27);
		uint64_t seed = rng_next(&rng);

		for (uint32_t n = 0; n < ORK_MAX_PANEL; n++)
			sizes[n] = abs((int32_t)ork_integer_checker.factor(first + n, seed));
		qsort(sizes, ORK_MAX_PANEL, sizeof(*sizes), by_value);
		assert_true(sizes[0] > 0 && sizes[ORK_MAX_PANEL - 1] < 1 << 27);
		for (size_t n = 1; n < ORK_MAX_PANEL; n++)
			assert_true(sizes[n] > sizes[n - 1]);
	}
}

static void fill_halves(struct rng *rng, uint16_t *halves, size_t count, float deviation)
{
	for (size_t i = 0; i < count; i++) {
		float value;

		rng_fill_normal(rng, &value, 1, deviation);
		halves[i] = ref_float_to_f16(value);
	}
}

/*
 * Swaps columns 314 and 332 in each of @weights packings, @each times. Returns how many swaps
 * passed. With @each above 1, the columns are random.
 */
static uint32_t swaps_passed(struct trial t, uint32_t weights, uint32_t each)
{
	struct rng rng = { 2 };
	uint32_t passed = 0;
	int ret;

	trial_fill(&t);
	fill_halves(&rng, t.a, (size_t)t.m * t.k, 1);
	fill_halves(&rng, t.b, (size_t)t.k * t.n, 0.02F);
	configure(.flags = ORK_OPTION_NO_RECOVERY, .cores = 1);
	for (uint32_t i = 0; i < weights * each; i++) {
		if (i % each == 0) {
			ork_weight_destroy(t.weight);
			trial_pack(&t, context);
		}
		sim_command("fault corrupt how=swap%s", each == 1 ? " columns=314,332" : "");
		ret = trial_run(&t, context);
		assert_true(!ret || (ret == -EIO && t.report.failed_checks == 1));
		passed += !ret;
	}
	/* The control: the check does not just fail every run. */
	assert_exact(&t);
	printf("# fp16 %ux%ux%u: %u of %u swaps passed\n", t.m, t.k, t.n, passed, weights * each);
	trial_free(&t);
	return passed;
}

static void fp16_has_no_fixed_blind_pair(void **state)
{
	assert_in_range(swaps_passed(TRIAL(ORK_F16, 1, 64, 384), 200, 1), 0, 4);
}

/* The manual gives these rates. */
static void fp16_swaps_rarely_pass(void **state)
{
	uint32_t each = 10 * MIN(scale, 20), size = scale > 1 ? 4096 : 1024;

	sim_command("recall-mib 16");
	assert_in_range(swaps_passed(TRIAL(ORK_F16, 1, size, size), 10, each), 0, each / 2);
	assert_in_range(swaps_passed(TRIAL(ORK_F16, 16, size, size), 10, each), 0, each / 10);
	sim_command("recall-mib 0");
}

/* Subnormal operands are no excuse, since the NPU keeps them. */
static void fp16_faults_are_caught_at_any_size(void **state)
{
	static const float sizes[] = { 1e-7F, 1e-5F, 1e-4F, 1, 1e4F };

	for (size_t i = 0; i < COUNT(sizes) * COUNT(sizes); i++) {
		struct trial t = TRIAL(ORK_F16, 3, 128, 192);
		struct rng rng = { i };

		trial_fill(&t);
		fill_halves(&rng, t.a, (size_t)t.m * t.k, sizes[i / COUNT(sizes)]);
		fill_halves(&rng, t.b, (size_t)t.k * t.n, sizes[i % COUNT(sizes)]);
		trial_pack(&t, context);
		assert_exact(&t);
		assert_int_equal(t.report.failed_checks, 0);
		for (size_t how = 0; how < 2; how++) {
			sim_command("fault corrupt how=%s", how ? "halve" : "zero");
			assert_exact(&t);
			assert_int_equal(t.report.failed_checks, 1);
		}
		trial_free(&t);
	}
}

int main(int argc, char **argv)
{
	if (argc > 1)
		scale = strtoul(argv[1], NULL, 10);
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(no_pattern_passes_in_any_integer_type),
		cmocka_unit_test(integer_factors_differ_in_size),
		FIXTURE_TEST(fp16_has_no_fixed_blind_pair),
		LARGE_TEST(fp16_swaps_rarely_pass),
		FIXTURE_TEST(fp16_faults_are_caught_at_any_size),
	};

	return cmocka_run_group_tests_name("libork check, errors with a pattern", tests, NULL,
					   NULL);
}
