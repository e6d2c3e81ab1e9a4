// SPDX-License-Identifier: MIT
/*
 * The result check, under default options: what it must catch, and what it must let pass.
 * An argument multiplies the counts, for the soak.
 */
#include <math.h>

#include "exec/weight.h"
#include "fixture.h"
#include "lib/reference.h"

/* What the manual promises to catch in one fp16 result, as a share of C's RMS. */
#define CAUGHT 0.02

static uint32_t scale = 1;

/* A packed trial or layer, and its result with no fault. */
struct subject {
	struct trial *trial;
	struct layer *layer;
	bool fp16;
	const struct ork_packed_b *b;
	size_t cells;
	void *c;
	float *clean;
};

static int run(const struct subject *s)
{
	return s->trial ? trial_run(s->trial, context) : layer_run(s->layer, context);
}

static struct subject trial_subject(struct trial *t)
{
	size_t cells = (size_t)t->m * t->n;

	trial_pack(t, context);
	assert_int_equal(trial_run(t, context), 0);
	return (struct subject){ .trial = t,
				 .fp16 = t->type == ORK_F16,
				 .b = &t->weight->b,
				 .cells = cells,
				 .c = t->c,
				 .clean = copy_of(t->c, 4 * cells) };
}

static struct subject layer_subject(struct layer *l)
{
	size_t cells = (size_t)l->m * l->n;

	layer_pack(l, 1, context);
	assert_close(l);
	return (struct subject){ .layer = l,
				 .fp16 = l->precision == ORK_PRECISION_FP16,
				 .b = &((struct ork_weight *)l->linear)->b,
				 .cells = cells,
				 .c = l->c,
				 .clean = copy_of(l->c, 4 * cells) };
}

static void subject_free(struct subject *s)
{
	if (s->trial)
		trial_free(s->trial);
	else
		layer_free(s->layer);
	free(s->clean);
}

static double rms_of(const struct subject *s)
{
	double squares = 0, finite = 0;

	for (size_t i = 0; i < s->cells; i++) {
		finite += isfinite(s->clean[i]) != 0;
		squares += isfinite(s->clean[i]) ? (double)s->clean[i] * s->clean[i] : 0;
	}
	return sqrt(squares / finite);
}

/* 0 where the right result is not finite. */
static double error_at(const struct subject *s, size_t i)
{
	float found = ((const float *)s->c)[i];

	return !isfinite(s->clean[i]) ? 0
	       : isfinite(found)      ? (double)found - s->clean[i]
				      : INFINITY;
}

/* The largest error among the finite results, over their RMS. Any wrong integer is infinite. */
static double damage(const struct subject *s)
{
	double most = 0;

	if (!s->fp16)
		return memcmp(s->c, s->clean, 4 * s->cells) ? INFINITY : 0;
	for (size_t i = 0; i < s->cells; i++)
		most = fmax(most, fabs(error_at(s, i)));
	return most / rms_of(s);
}

/* Whether others in its row offset the error at @at, in the checksum of the NPU's own sums. */
static bool is_offset(const struct subject *s, size_t at)
{
	const size_t n = s->b->desc.n;
	const float *scales = s->b->scales;
	double sum = 0;

	for (size_t i = 0; i < n; i++)
		sum += ork_bits_float(s->b->factors[i]) * error_at(s, at / n * n + i) *
		       (scales ? scales[at % n] / scales[i] : 1);
	/* No factor is below 1, so a lone error never counts. */
	return fabs(sum) < CAUGHT * rms_of(s);
}

/* Of a run that passed: whether it has large errors, all of which are offset. */
static bool cancelled(const struct subject *s)
{
	double large = s->fp16 && damage(s) >= CAUGHT ? CAUGHT * rms_of(s) : 0;

	for (size_t i = 0; large && i < s->cells; i++)
		if (fabs(error_at(s, i)) >= large && !is_offset(s, i))
			return false;
	return large;
}

/* Few runs fail. None returns 0 with a wrong value, but where fp16 errors in a row cancel. */
static void corrupt(const char *name, const struct subject *s, uint32_t times)
{
	uint64_t start = sim_stat("faults_fired");
	uint32_t runs = 0, failed = 0, hidden = 0;
	double worst = 0;

	sim_command("fault random seed=%zu rate=30 kinds=corrupt", s->cells);
	for (; sim_stat("faults_fired") - start < times; runs++) {
		int ret = run(s);

		assert_true(!ret || ret == -EIO);
		failed += ret != 0;
		if (!ret && cancelled(s))
			hidden++;
		else if (!ret)
			worst = fmax(worst, damage(s));
	}
	sim_command("clear");
	printf("# %s: %u corruptions in %u runs; %u failed; the worst that passed: %g of C's RMS\n",
	       name, times, runs, failed, worst);
	if (hidden)
		printf("# and in %u runs several errors cancelled\n", hidden);
	assert_true(worst < CAUGHT);
	/* A rerun is three kicks, each of which may be hit. With more rows, few hits share one. */
	assert_in_range(hidden, 0, s->cells == s->b->desc.n ? runs / 100 : howmany(runs, 1000));
	assert_in_range(failed, 0, 1 + runs / 20);
}

/* The control: unchecked, such faults do get through. Returns the least that should be caught. */
static double least_unchecked_damage(const struct subject *s, uint32_t times)
{
	double least = NAN;

	configure(.check = ORK_CHECK_NEVER);
	while (times--) {
		sim_command("fault corrupt");
		assert_int_equal(run(s), 0);
		if (damage(s) >= CAUGHT)
			least = fmin(least, damage(s));
	}
	configure(0);
	assert_false(isnan(least));
	return least;
}

static void no_corruption_passes_in_any_type(void **state)
{
	struct {
		const char *name;
		uint32_t flags;
		struct trial trial;
	} kinds[] = {
		{ "int8", 0, TRIAL(ORK_I8, 12, 1100, 192) },
		{ "int8, one row", 0, TRIAL(ORK_I8, 1, 512, 700) },
		{ "int8, scaled", 0,
		  TRIAL(ORK_I8, 4, 96, 96, .flags = ORK_OP_SCALED, .group = 32) },
		{ "fp16", 0, TRIAL(ORK_F16, 4, 1100, 96) },
		{ "fp16, row-major", ORK_OPTION_BASIC_FORMS, TRIAL(ORK_F16, 4, 1100, 96) },
		{ "int4, panels", 0, TRIAL(ORK_I4, 136, 96, 64) },
		{ "int4", 0, TRIAL(ORK_I4, 12, 1100, 192) },
		{ "int4, batched", ORK_OPTION_BATCH_FORM, TRIAL(ORK_I4, 12, 1100, 192) },
		{ "w4a8", 0, TRIAL(ORK_I4, 5, 1000, 190, .flags = ORK_OP_W4A8) },
	};
	uint32_t forms = 0;

	for (size_t i = 0; i < COUNT(kinds); i++) {
		struct subject s;

		/* So many faults can teach it to avoid a form. */
		context->fallbacks.count = 0;
		configure(.flags = kinds[i].flags);
		s = trial_subject(&kinds[i].trial);
		assert_int_equal(trial_wrong(s.trial), 0);
		forms |= 1U << s.trial->report.form;
		corrupt(kinds[i].name, &s, 100 * scale);
		least_unchecked_damage(&s, 10);
		subject_free(&s);
	}
	assert_int_equal(forms, EVERY_FORM);
}

static void no_corruption_passes_in_any_layer(void **state)
{
	static const char *const names[] = { "fp16 layer", "int8 layer", "int4 layer" };

	for (uint32_t p = 0; p < PRECISIONS; p++) {
		struct layer l = LAYER(p, 5, 2100, 96);
		struct subject s = layer_subject(&l);

		corrupt(names[p], &s, 100 * scale);
		least_unchecked_damage(&s, 10);
		subject_free(&s);
	}
}

static void fill_normal_f16(struct rng *rng, uint16_t *values, size_t count, float deviation)
{
	for (size_t i = 0; i < count; i++) {
		float value;

		rng_fill_normal(rng, &value, 1, deviation);
		values[i] = ref_float_to_f16(value);
	}
}

/* Operands like a model's, whose products mostly cancel. */
static struct trial model_trial(uint32_t m, uint32_t k, uint32_t n)
{
	struct trial t = TRIAL(ORK_F16, m, k, n);
	struct rng rng = { k };

	trial_fill(&t);
	fill_normal_f16(&rng, t.a, (size_t)m * k, 1);
	fill_normal_f16(&rng, t.b, (size_t)k * n, 0.02F);
	return t;
}

static void small_fp16_errors_are_caught(void **state)
{
	static const uint32_t ks[] = { 4096, 11008 };

	sim_command("recall-mib 16");
	for (size_t i = 0; i < COUNT(ks); i++) {
		struct trial t = model_trial(1, ks[i], scale > 1 ? 4096 : 512);
		struct subject s = trial_subject(&t);
		double least;

		assert_int_equal(trial_wrong(&t), 0);
		corrupt(i ? "fp16, K = 11008" : "fp16, K = 4096", &s, 30 + 5 * scale);
		least = least_unchecked_damage(&s, 30 + scale);
		printf("# unchecked, the least error over the limit was %g\n", least);
		assert_true(least < 2 * CAUGHT);
		subject_free(&s);
	}
	sim_command("recall-mib 0");
}

static void an_infinity_exempts_only_its_row_or_column(void **state)
{
	static const uint16_t oddities[] = { 0x7c00, 0xfc00, 0x7e00 };

	for (size_t i = 0; i < 2 * COUNT(oddities); i++) {
		struct trial t = model_trial(4, 300, 100);
		bool in_a = i % 2;
		struct subject s;

		if (in_a)
			((uint16_t *)t.a)[2 * t.k + 7] = oddities[i / 2];
		else
			((uint16_t *)t.b)[7 * t.n + 40] = oddities[i / 2];
		s = trial_subject(&t);
		assert_int_equal(t.report.failed_checks, 0);
		for (size_t at = 0; at < s.cells; at++)
			assert_int_equal(!isfinite(s.clean[at]),
					 in_a ? at / t.n == 2 : at % t.n == 40);
		corrupt(in_a ? "fp16, not finite in A" : "fp16, not finite in B", &s, 20 * scale);
		subject_free(&s);
	}
}

static void fill_varied(struct rng *rng, uint16_t *values, size_t count)
{
	uint32_t kind = rng_range(rng, 0, 8);

	if (kind == 0)
		rng_fill_f16(rng, values, count);
	else if (kind == 1)
		rng_fill_f16_bits(rng, values, count);
	else
		fill_normal_f16(rng, values, count, ldexpf(1, (int)rng_range(rng, 0, 22) - 14));
	for (size_t i = 0; kind > 2 && i < count; i++) {
		if (kind == 3) /* one sign, so that sums grow */
			values[i] &= 0x7fff;
		else if (kind == 4) /* one size and both signs, so that they cancel */
			values[i] = (values[0] & 0x7fff) | (i % 2) << 15;
		else if (kind == 5) /* subnormal */
			values[i] &= 0x83ff;
		else if (kind == 6 && rng_range(rng, 0, 50)) /* sparse */
			values[i] = 0;
		else if (kind == 7 && !rng_range(rng, 0, 200)) /* outliers */
			values[i] = (values[i] & 0x83ff) | 0x7800;
		else if (kind == 8) /* constant */
			values[i] = values[0];
	}
}

static void clean_fp16_raises_no_alarm(void **state)
{
	struct rng rng = { 10 };
	uint32_t runs = 0;

	while (runs < 1000 * scale) {
		struct trial t = TRIAL(ORK_F16, 0, 0, 0);

		do {
			t.m = log_uniform(&rng, 5);
			t.k = log_uniform(&rng, 14);
			t.n = log_uniform(&rng, 12);
		} while ((uint64_t)(t.m + 4) * (t.k + 32) * (t.n + 16) > 2000000);
		trial_fill(&t);
		fill_varied(&rng, t.b, (size_t)t.k * t.n);
		trial_pack(&t, context);
		for (int i = 0; i < 20; i++, runs++) {
			fill_varied(&rng, t.a, (size_t)t.m * t.k);
			assert_int_equal(trial_run(&t, context), 0);
			assert_true(t.report.checks && !t.report.failed_checks && !t.report.reruns);
		}
		/* Constant rows round alike each time: for 32 products, then for a slice of 1024.
		 */
		assert_int_equal(
			ref_beyond_f16(t.a, t.b, t.c, t.m, t.k, t.n,
				       0x1p-24 * (MIN(t.k, 1024) / 32.0 + t.k / 1024.0 + 2)),
			0);
		trial_free(&t);
	}
	printf("# %u clean fp16 runs\n", runs);
}

int main(int argc, char **argv)
{
	if (argc > 1)
		scale = strtoul(argv[1], NULL, 10);
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(no_corruption_passes_in_any_type),
		FIXTURE_TEST(no_corruption_passes_in_any_layer),
		LARGE_TEST(small_fp16_errors_are_caught),
		FIXTURE_TEST(an_infinity_exempts_only_its_row_or_column),
		FIXTURE_TEST(clean_fp16_raises_no_alarm),
	};

	return cmocka_run_group_tests_name("libork result check", tests, NULL, NULL);
}
