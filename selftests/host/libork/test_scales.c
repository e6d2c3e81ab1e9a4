// SPDX-License-Identifier: MIT
/* Layers whose values differ widely in size: from input to input, and from the usual. */
#include <math.h>

#include "fixture.h"
#include "lib/reference.h"

static double error_of(struct layer *l)
{
	assert_int_equal(layer_run(l, context), 0);
	return layer_error(l);
}

static void loud_and_quiet_inputs_keep_their_accuracy(void **state)
{
	static const float loudness[] = { 30, 1000, 30000, 0.001F };

	for (uint32_t i = 0; i < 2 * COUNT(loudness); i++) {
		struct layer plain = LAYER(ORK_PRECISION_INT8 + i % 2, 8, 576, 300), l = plain;
		struct ork_linear_source source;
		float ones[576];

		layer_pack(&plain, 1, context);
		layer_fill(&l);
		layer_make_loud(&l, loudness[i / 2]);
		layer_pack(&l, 1, context);
		assert_true(error_of(&l) < (loudness[i / 2] > 1 ? 1.1 : 2.5) * error_of(&plain));

		/* The control: with no input scales, they do not. */
		for (size_t k = 0; k < l.k; k++)
			ones[k] = 1;
		source = layer_source(&l);
		source.input_scales = ones;
		assert_int_equal(ork_linear_repack(l.linear, &source, NULL, NULL), 0);
		assert_true(loudness[i / 2] == 30 || error_of(&l) > 3 * error_of(&plain));
		layer_free(&plain);
		layer_free(&l);
	}
}

/* The bytes that a warm run shows the NPU, which grow with each packed copy of A. */
static uint64_t graded_bytes(struct layer qkv[3])
{
	struct ork_linear_op ops[3];
	uint64_t bytes;

	share_input(qkv, ops, qkv->m);
	for (int warm = 0; warm < 3; warm++)
		run_ops(ops, 3);
	share_input(qkv, ops, qkv->m);
	bytes = sim_stat("cache_bytes");
	assert_int_equal(run_ops(ops, 3).submits, 1);
	bytes = sim_stat("cache_bytes") - bytes;
	for (size_t i = 0; i < 3; i++)
		assert_true(layer_error(&qkv[i]) <= layer_tolerance[qkv[i].precision]);
	return bytes;
}

static void layers_share_scales_until_one_is_repacked(void **state)
{
	for (uint32_t p = ORK_PRECISION_INT8; p <= ORK_PRECISION_INT4; p++) {
		struct layer l[] = { LAYER(p, 32, 448, 128), LAYER(p, 32, 448, 64, .seed = 1),
				     LAYER(p, 32, 448, 64, .seed = 2), LAYER(p, 1, 300, 64) };
		struct ork_linear_source source;
		uint64_t shared;

		for (size_t i = 0; i < COUNT(l); i++) {
			layer_fill(&l[i]);
			layer_make_loud(&l[i], 1000);
		}
		layer_pack(l, COUNT(l), context);
		assert_close(&l[3]);
		shared = graded_bytes(l);

		/* Its new weights are not quiet where the old ones were, so the old scales would
		 * ruin it. */
		rng_fill_normal(&(struct rng){ 5 }, l[1].b, (size_t)l[1].k * l[1].n, 0.02F);
		source = layer_source(&l[1]);
		assert_int_equal(ork_linear_repack(l[1].linear, &source, NULL, NULL), 0);
		assert_in_range(graded_bytes(l) - shared, l->m * l->k, 2 * l->m * l->k - 1);
		rng_fill_normal(&(struct rng){ 6 }, l[1].a, (size_t)l[1].m * l[1].k, 1);
		assert_close(&l[1]);
		for (size_t i = 0; i < COUNT(l); i++)
			layer_free(&l[i]);
	}
}

static void a_wide_layers_quiet_rows_spare_a_narrow_one(void **state)
{
	for (uint32_t i = 0; i < 4; i++) {
		struct layer l[] = { LAYER(ORK_PRECISION_INT8, 8, 512, 32),
				     LAYER(ORK_PRECISION_INT8, 1, 512, 1024, .seed = 1) };
		struct layer alone = l[0];

		layer_fill(&l[1]);
		for (size_t k = 0; k < l[1].k; k += i % 2 ? 10 : 2)
			for (size_t n = 0; n < l[1].n; n++)
				l[1].b[k * l[1].n + n] *= i / 2 ? 0.1F : 0;
		layer_pack(&alone, 1, context);
		layer_pack(l, COUNT(l), context);
		assert_true(error_of(&l[0]) < 1.2 * error_of(&alone));
		layer_free(&alone);
		layer_free(&l[0]);
		layer_free(&l[1]);
	}
}

/* A's sizes are known here, and the weights do not show them. */
static void given_scales_are_used(void **state)
{
	struct layer l = LAYER(ORK_PRECISION_INT8, 8, 256, 200);
	static const float bad[] = { 0, -1, 1e-10F, 1e10F, NAN, INFINITY };
	struct ork_linear_source source;
	float scales[256];
	double unscaled;

	layer_fill(&l);
	for (size_t i = 0; i < (size_t)l.m * l.k; i++)
		l.a[i] *= i % l.k == 7 ? 1000 : 1;
	for (size_t k = 0; k < l.k; k++)
		scales[k] = k == 7 ? 0.1F : 1;
	layer_pack(&l, 1, context);
	unscaled = error_of(&l);
	source = layer_source(&l);
	source.input_scales = scales;
	assert_int_equal(ork_linear_repack(l.linear, &source, NULL, NULL), 0);
	assert_true(error_of(&l) < unscaled / 2);

	for (size_t i = 0; i < COUNT(bad); i++) {
		scales[255] = bad[i];
		assert_refused(ork_linear_repack(l.linear, &source, NULL, &l.error), -EINVAL,
			       l.error, "input scale 255");
	}
	source.precision = ORK_PRECISION_FP16;
	assert_refused(
		ork_linear_pack(context, &source, 1, NULL, &(struct ork_linear *){ 0 }, &l.error),
		-EINVAL, l.error, "input scales");
	layer_free(&l);
}

/* A tenth of the inputs are ten times as loud, which the weights do not show. */
static void mean_squares_make_int4_accurate(void **state)
{
	static const float bad[] = { -1, NAN, INFINITY }, units[] = { 1e-30F, 1e30F };
	struct layer l = LAYER(ORK_PRECISION_INT4, 16, 640, 200);
	struct ork_linear_source source;
	float squares[640];
	double blind;

	layer_fill(&l);
	rng_fill_normal(&(struct rng){ 3 }, l.a, (size_t)l.m * l.k, 1);
	for (size_t i = 0; i < (size_t)l.m * l.k; i += 10)
		l.a[i] *= 10;
	layer_pack(&l, 1, context);
	blind = error_of(&l);
	source = layer_source(&l);
	source.input_mean_squares = squares;
	for (size_t i = 0; i < COUNT(units); i++) {
		for (size_t k = 0; k < l.k; k++)
			squares[k] = units[i] * (k % 10 ? 1.0F : 100.0F);
		assert_int_equal(ork_linear_repack(l.linear, &source, NULL, NULL), 0);
		/* At best 1.9 / sqrt(10.9), the mean of the inputs' sizes over their RMS. */
		assert_true(error_of(&l) < 0.63 * blind);
	}
	/* Inputs that were idle, and then all of them. */
	for (size_t idle = 500; idle <= l.k; idle += l.k - 500) {
		memset(squares, 0, idle * sizeof(*squares));
		assert_int_equal(ork_linear_repack(l.linear, &source, NULL, NULL), 0);
		assert_true(error_of(&l) < 2 * blind);
	}

	for (size_t i = 0; i < COUNT(bad); i++) {
		squares[639] = bad[i];
		assert_refused(ork_linear_repack(l.linear, &source, NULL, &l.error), -EINVAL,
			       l.error, "mean square 639");
	}
	source.input_scales = squares;
	assert_refused(ork_linear_repack(l.linear, &source, NULL, &l.error), -EINVAL, l.error,
		       "both");
	layer_free(&l);
}

/* The best 16 even levels for normal values are off by 0.1074; with one of them at 0, by 0.114. */
static void int4_has_the_best_even_levels(void **state)
{
	struct layer l = LAYER(ORK_PRECISION_INT4, 64, 1024, 512);

	layer_fill(&l);
	rng_fill_normal(&(struct rng){ 4 }, l.a, (size_t)l.m * l.k, 1);
	layer_pack(&l, 1, context);
	assert_true(error_of(&l) < 0.1095);
	layer_free(&l);
}

/* Every pair of sizes at which the operands and the results are normal floats, ends included. */
static void accuracy_holds_at_any_scale(void **state)
{
	static const int sizes[] = { -123, -100, -66, -62, -20, 0, 20, 62, 66, 100, 117 };

	configure(STRICT);
	for (size_t i = 0; i < PRECISIONS * COUNT(sizes) * COUNT(sizes); i++) {
		int a = sizes[i / PRECISIONS % COUNT(sizes)],
		    b = sizes[i / PRECISIONS / COUNT(sizes)];
		struct layer l = LAYER(i % PRECISIONS, 3, 200, 100, .group = i % 6 == 5 ? 64 : 0);

		if (a + b < -123 || a + b > 117)
			continue;
		layer_fill(&l);
		layer_scale(&l, ldexpf(1, a), ldexpf(1, b));
		assert_true(layer_passes(l, context));
	}
}

/* Such a row takes another path, which must not change its neighbours or itself. */
static void an_extreme_row_gives_the_same_digits(void **state)
{
	FOR_EACH_PRECISION(p)
	{
		struct layer l = LAYER(p, 6, 300, 100);
		float *want;

		layer_pack(&l, 1, context);
		assert_close(&l);
		want = copy_of(l.c, layer_c_bytes(&l));
		for (size_t i = 0; i < 2 * (size_t)l.k; i++)
			l.a[l.k + i] = ldexpf(l.a[l.k + i], i < l.k ? 116 : -100);
		for (size_t i = 0; i < 2 * (size_t)l.n; i++)
			want[l.n + i] = ldexpf(want[l.n + i], i < l.n ? 116 : -100);
		assert_int_equal(layer_run(&l, context), 0);
		assert_true(!memcmp(l.c, want, layer_c_bytes(&l)));
		free(want);
		layer_free(&l);
	}
}

/* Scaled into range, a column's smallest values would be lost beside its largest. */
static void fp16_weights_stay_exactly_as_they_are(void **state)
{
	enum {
		K = 100,
		N = 70
	};
	static uint16_t halves[N][K];
	struct ork_linear_source source = {
		ORK_PRECISION_FP16, K, N, .format = ORK_FLOAT16, .data = halves, .k_stride = 1,
		.n_stride = K
	};
	struct ork_linear *layer;
	struct ork_error error;
	static float back[N][K];

	rng_fill_f16_bits(&(struct rng){ 1 }, halves[0], (size_t)N * K);
	assert_int_equal(ork_linear_pack(context, &source, 1, NULL, &layer, NULL), 0);
	assert_int_equal(ork_linear_unpack(layer, 0, N, back[0], NULL), 0);
	for (size_t i = 0; i < (size_t)N * K; i++)
		assert_true(back[i / K][i % K] == ref_f16_to_float(halves[i / K][i % K]));

	halves[69][40] = 0xfc00;
	assert_refused(ork_linear_repack(layer, &source, NULL, &error), -EDOM, error,
		       "B[40][69] is an infinity");
	ork_linear_destroy(layer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(loud_and_quiet_inputs_keep_their_accuracy),
		FIXTURE_TEST(layers_share_scales_until_one_is_repacked),
		FIXTURE_TEST(a_wide_layers_quiet_rows_spare_a_narrow_one),
		FIXTURE_TEST(given_scales_are_used),
		FIXTURE_TEST(mean_squares_make_int4_accurate),
		FIXTURE_TEST(int4_has_the_best_even_levels),
		FIXTURE_TEST(accuracy_holds_at_any_scale),
		FIXTURE_TEST(an_extreme_row_gives_the_same_digits),
		FIXTURE_TEST(fp16_weights_stay_exactly_as_they_are),
	};

	return cmocka_run_group_tests_name("libork scales", tests, NULL, NULL);
}
