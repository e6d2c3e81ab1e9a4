// SPDX-License-Identifier: MIT
#include <math.h>

#include "harness.h"

/* An odd number of weights, so that the nibbles do not fill their last byte. */
enum {
	K = 201,
	N = 35
};

/* QLoRA's table. */
static const double nf4_levels[16] = {
	-1,	   -0.6961928, -0.5250731, -0.3949175, -0.2844414, -0.1847734, -0.0910500, 0,
	0.0795803, 0.1609302,  0.2461123,  0.3379152,  0.4407098,  0.5626170,  0.7229568,  1,
};

static float weights[N][K], scales[N];

/* Bell-shaped, with columns of very different sizes, and one of zeros. */
static void draw_weights(void)
{
	for (int i = 0; i < N * K; i++) {
		float sum = -2000;

		for (int j = 0; j < 4; j++)
			sum += (float)rng_range(&rng, 0, 100000) / 100;
		weights[i / K][i % K] = i / K == 7 ? 0 : ldexpf(sum, i / K - 25);
	}
}

static double range_of(int n)
{
	double range = 0;

	for (int k = 0; k < K; k++)
		range = fmax(range, fabsf(weights[n][k]));
	return range;
}

/* The codes that the NPU really multiplies by, as [K][N]: the product with an identity. */
static int32_t *codes_of(ork_w *w)
{
	int32_t *codes = scratch(K * N, sizeof(*codes));
	int8_t *identity = scratch(K, K);

	for (int k = 0; k < K; k++)
		identity[k * K + k] = 1;
	assert_int_equal(ork_i8_mm_run(ctx, w, K, identity, codes), 0);
	return codes;
}

static void check_uniform(ork_w *w, int limit)
{
	const int32_t *codes = codes_of(w);

	for (int n = 0; n < N; n++) {
		assert_true(scales[n] > 0);
		assert_true(fabs(scales[n] - range_of(n) / limit) <= 1e-6 * scales[n] ||
			    !range_of(n));
		for (int k = 0; k < K; k++)
			assert_true(fabs(codes[k * N + n] - (double)weights[n][k] / scales[n]) <
				    0.5001);
	}
}

static void fetch_column(void *calls, int n, float *column, int count)
{
	++*(int *)calls;
	memcpy(column, weights[n], count * sizeof(*column));
}

static void int8_rounds_to_the_nearest_code(void **state)
{
	int calls = 0;
	ork_w *w;

	draw_weights();
	w = ork_i8_mm_pack_f32(ctx, K, N, weights[0], scales);
	check_uniform(w, 127);
	assert_null(ork_w_bscale(w));
	refuses(ork_i4a8_w_dump(w, NULL, 0), 0, "no four-bit codes");

	draw_weights();
	check_uniform(ork_i8_mm_pack_dequant(ctx, K, N, fetch_column, &calls, scales), 127);
	assert_int_equal(calls, N);
}

static void int4_storage_rounds_to_the_nearest_code(void **state)
{
	ork_w *w;

	draw_weights();
	w = ork_i4a8_mm_pack(ctx, K, N, weights[0], scales);
	check_uniform(w, 7);
	assert_int_equal(ork_w_quant_kind(w), ORK_QK_UNIFORM);
	assert_memory_equal(ork_w_bscale(w), scales, sizeof(scales));
	check_uniform(ork_i4a8_mm_pack_im(ctx, K, N, weights[0], NULL, NULL), 7);

	assert_int_equal(ork_i8_mm_repack(ctx, w, K, N, scratch(K, N)), 0);
	assert_null(ork_w_bscale(w));
}

static ork_w *pack_kind(ork_npu *context, int nf4, const float *importance)
{
	ork_w *w;

	MUST(!setenv("ORK_NF4", nf4 ? "1" : "0", 1));
	w = ork_i4a8_mm_pack_im(context, K, N, weights[0], importance, scales);
	MUST(!unsetenv("ORK_NF4"));
	assert_non_null(w);
	assert_int_equal(ork_w_quant_kind(w), nf4 ? ORK_QK_CODEBOOK_NF4 : ORK_QK_UNIFORM);
	return w;
}

static void nf4_takes_the_nearest_level(void **state)
{
	const int32_t *codes;

	draw_weights();
	/* Either side of each boundary, by less than rounding the levels would move it. */
	memset(weights[0], 0, sizeof(weights[0]));
	weights[0][0] = 1;
	weights[0][1] = -0.046F;
	for (int i = 2; i < 32; i++)
		weights[0][i] = (float)((nf4_levels[i / 2 - 1] + nf4_levels[i / 2]) / 2 +
					(i % 2 ? 2e-5 : -2e-5));
	codes = codes_of(pack_kind(ctx, 1, NULL));
	assert_int_equal(codes[N], -12);
	for (int i = 0; i < K * N; i++) {
		int k = i / N, n = i % N;
		double value = range_of(n) ? weights[n][k] / range_of(n) * 127 : 0;
		double nearest = INFINITY;

		for (int j = 0; j < 16; j++) {
			if (fabs(value - nf4_levels[j] * 127) < fabs(value - nearest))
				nearest = nf4_levels[j] * 127;
		}
		assert_int_equal(codes[i], lround(nearest));
		assert_true(fabs(codes[i] * (double)scales[n] - value * range_of(n) / 127) <=
			    0.16 * range_of(n));
	}
}

static double weighted_error(const int32_t *codes, const float *importance, int n)
{
	double error = 0;

	for (int k = 0; k < K; k++)
		error += importance[k] *
			 pow(codes[k * N + n] * (double)scales[n] - weights[n][k], 2);
	return error;
}

/* Input 0 has an outlier in every column. It is worth clipping only if it does not matter. */
static void the_importance_matrix_decides_what_to_clip(void **state)
{
	float importance[K];
	double plain[N];

	draw_weights();
	for (int n = 0; n < N; n++)
		weights[n][0] = 2 * (float)range_of(n);
	for (int k = 0; k < K; k++)
		importance[k] = (float)rng_range(&rng, 1, 100);

	for (int nf4 = 0; nf4 < 2; nf4++) {
		const int32_t *codes = codes_of(pack_kind(ctx, nf4, NULL));
		float unclipped[N];

		memcpy(unclipped, scales, sizeof(scales));
		importance[0] = 0;
		for (int n = 0; n < N; n++)
			plain[n] = weighted_error(codes, importance, n);
		codes = codes_of(pack_kind(ctx, nf4, importance));
		for (int n = 0; n < N; n++)
			assert_true(weighted_error(codes, importance, n) <= 0.7 * plain[n]);

		importance[0] = 1e9F;
		pack_kind(ctx, nf4, importance);
		assert_memory_equal(scales, unclipped, sizeof(scales));
	}
}

static uint8_t *compact_dump(const ork_w *w, size_t size)
{
	uint8_t *blob = scratch(size, 1);

	assert_int_equal(ork_i4a8_w_dump(w, NULL, 0), size);
	refuses(ork_i4a8_w_dump(w, blob, size - 1), 0, "there is room for");
	assert_int_equal(ork_i4a8_w_dump(w, blob, size), size);
	return blob;
}

static void compact_blobs_agree_however_they_are_made(void **state)
{
	const size_t size = 20 + 4 * N + (K * N + 1) / 2;
	ork_npu *offline = ork_npu_init_offline("rk3588");
	float importance[K];

	draw_weights();
	for (int k = 0; k < K; k++)
		importance[k] = (float)rng_range(&rng, 0, 100);
	for (int nf4 = 0; nf4 < 2; nf4++) {
		ork_w *w = pack_kind(ctx, nf4, importance), *loaded;
		uint8_t *blob = compact_dump(w, size), *direct = scratch(size, 1);

		assert_int_equal(ork_i4a8_pack_cpu_blob(ctx, K, N, NULL, NULL, nf4, NULL, 0), size);
		assert_int_equal(ork_i4a8_pack_cpu_blob(offline, K, N, weights[0], importance, nf4,
							direct, size),
				 size);
		assert_memory_equal(direct, blob, size);
		assert_memory_equal(compact_dump(pack_kind(offline, nf4, importance), size), blob,
				    size);

		loaded = (nf4 ? ork_i4a8_mm_load : ork_i4a8_mm_load_import)(ctx, K, N, blob, size);
		assert_memory_equal(codes_of(loaded), codes_of(w), sizeof(int32_t[K][N]));
		assert_memory_equal(ork_w_bscale(loaded), scales, sizeof(scales));
		assert_memory_equal(compact_dump(loaded, size), blob, size);
	}
	ork_npu_free(offline);
}

static void damaged_compact_blobs_are_refused(void **state)
{
	const size_t size = 20 + 4 * N + (K * N + 1) / 2;

	draw_weights();
	for (int nf4 = 0; nf4 < 2; nf4++) {
		uint8_t *blob = compact_dump(pack_kind(ctx, nf4, NULL), size);

		for (int bit = 0; bit < 5 * 32; bit++) {
			blob[bit / 8] ^= 1 << bit % 8;
			refuses(ork_i4a8_mm_load(ctx, K, N, blob, size), 0, "damaged");
			blob[bit / 8] ^= 1 << bit % 8;
		}
		refuses(ork_i4a8_mm_load(ctx, K, N, blob, size - 1), 0, "but 201x35 takes");
		refuses(ork_i4a8_mm_load(ctx, K, N, blob, size + 1), 0, "but 201x35 takes");
		memset(blob + 20 + 4 * 3, 0xff, 4);
		refuses(ork_i4a8_mm_load(ctx, K, N, blob, size), 0, "scale 3 is");
	}
}

static void values_that_are_not_numbers_are_refused(void **state)
{
	float importance[K] = { [5] = -1 };

	draw_weights();
	refuses(ork_i4a8_mm_pack_im(ctx, K, N, weights[0], importance, NULL), 0, "importance 5 is");
	weights[3][9] = NAN;
	refuses(ork_i8_mm_pack_f32(ctx, K, N, weights[0], scales), 0, "weight 9 of column 3 is");
	weights[3][9] = -INFINITY;
	refuses(ork_i4a8_mm_pack(ctx, K, N, weights[0], scales), 0, "weight 9 of column 3 is -inf");
	refuses(ork_i8_mm_pack_dequant(ctx, K, N, NULL, NULL, scales), 0, "is NULL");
}

static void the_hadamard_transform_matches_its_matrix(void **state)
{
	float v[128];

	draw_weights();
	for (int size = 1; size <= 128; size *= 2) {
		memcpy(v, weights[15], sizeof(v));
		ork_fwht_norm(v, size);
		for (int i = 0; i < size; i++) {
			double sum = 0;

			for (int j = 0; j < size; j++)
				sum += __builtin_parity(i & j) ? -weights[15][j] : weights[15][j];
			assert_true(fabs(v[i] - sum / sqrt(size)) < 1e-5);
		}
	}
	ork_fwht_norm(v, 96);
	said("not a power of two");
	assert_true(isnan(v[0]) && isnan(v[95]) && !isnan(v[96]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(int8_rounds_to_the_nearest_code),
		TEST(int4_storage_rounds_to_the_nearest_code),
		TEST(nf4_takes_the_nearest_level),
		TEST(the_importance_matrix_decides_what_to_clip),
		TEST(compact_blobs_agree_however_they_are_made),
		TEST(damaged_compact_blobs_are_refused),
		TEST(values_that_are_not_numbers_are_refused),
		TEST(the_hadamard_transform_matches_its_matrix),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
