// SPDX-License-Identifier: MIT
/* Float layers: their sources, their operands, bad input, and what a run costs. */
#include <float.h>
#include <math.h>

#include "fixture.h"
#include "lib/reference.h"
#include "meter.h"

/* Packs, runs and grades, and returns a copy of C. */
static float *first_result(struct layer *l)
{
	layer_pack(l, 1, context);
	assert_close(l);
	return copy_of(l->c, layer_c_bytes(l));
}

/* With other weights in @l's place, the result has the same bits. Destroys @linear. */
static void assert_same_result(struct layer *l, struct ork_linear *linear, const float *want)
{
	assert_int_equal(ork_linear_apply(linear, l->m, l->a, layer_op(l).c, NULL), 0);
	assert_true(!memcmp(l->c, want, layer_c_bytes(l)));
	ork_linear_destroy(linear);
}

static struct ork_linear *pack(struct ork_linear_source source)
{
	struct ork_linear *linear;
	struct ork_error error;

	if (ork_linear_pack(context, &source, 1, NULL, &linear, &error))
		fail_msg("%s", error.message);
	return linear;
}

static void random_shapes_are_within_tolerance(void **state)
{
	struct rng rng = { 8 };
	uint32_t forms = 0;

	for (uint32_t i = 0; i < 150; i++) {
		struct layer l = LAYER(i % PRECISIONS, 0, 0, 0, .seed = i);

		/* The tolerance is for an average, which takes enough results. */
		do {
			l.m = log_uniform(&rng, 9);
			l.k = log_uniform(&rng, 14);
			l.n = 100 + log_uniform(&rng, 12);
		} while ((uint64_t)(l.m + 8) * (l.k + 128) * (l.n + 64) > 20000000);
		if (l.precision == ORK_PRECISION_INT4 && i % 2)
			l.group = 32 * log_uniform(&rng, 6);
		configure(STRICT | (i % 5 ? 0 : ORK_OPTION_BASIC_FORMS), .cores = i % 4);
		layer_pack(&l, 1, context);
		assert_close(&l);
		forms |= 1U << l.report.form;
		layer_free(&l);
	}
	assert_int_equal(forms, EVERY_FORM & ~(1U << ORK_FORM_I4_BATCH));
}

static void the_longest_k_runs(void **state)
{
	FOR_EACH_PRECISION(p)
	assert_true(layer_passes(LAYER(p, 2, ORK_LINEAR_MAX_K, 24), context));
}

/* Each row of A and each column of B has a size of its own, far beyond fp16's range. */
static void rows_and_columns_are_scaled_apart(void **state)
{
	FOR_EACH_PRECISION(p)
	{
		struct layer l = LAYER(p, 9, 300, 41);
		float *want = first_result(&l);

		for (size_t i = 0; i < (size_t)l.m * l.k; i++)
			l.a[i] = ldexpf(l.a[i], (int)(i / l.k) * 12 - 48);
		for (size_t i = 0; i < (size_t)l.k * l.n; i++)
			l.b[i] = ldexpf(l.b[i], (int)(i % l.n) * 2 - 40);
		for (size_t i = 0; i < (size_t)l.m * l.n; i++)
			want[i] = ldexpf(want[i], (int)(i / l.n * 12 + i % l.n * 2) - 88);
		assert_same_result(&l, pack(layer_source(&l)), want);
		free(want);
		layer_free(&l);
	}
}

/* Rotating such values as they stand would overflow, and inverting their scale would too. */
static void the_ends_of_the_float_range_work(void **state)
{
	static const float factors[][2] = {
		{ 1e25F, 1e-30F }, { 1e-30F, 1e38F }, { 1e-34F, 1e30F }, { 1e25F, 1e-31F }
	};

	for (size_t i = 0; i < PRECISIONS * COUNT(factors); i++) {
		struct layer l = LAYER(i % PRECISIONS, 4, 256, 128);

		layer_fill(&l);
		layer_scale(&l, factors[i / PRECISIONS][0], factors[i / PRECISIONS][1]);
		if (i / PRECISIONS == 0)
			l.a[0] = l.a[1] = 1e28F;
		if (i / PRECISIONS == 1)
			l.b[0] = l.b[l.n] = l.b[1] = l.b[2] = FLT_MAX / 4;
		assert_true(layer_passes(l, context));
	}
}

static int read_columns(void *user, uint32_t first, uint32_t count, float *rows)
{
	const struct layer *l = user;

	MUST(count && first + count <= l->n);
	for (size_t i = 0; i < (size_t)count * l->k; i++)
		rows[i] = l->b[i % l->k * l->n + first + i / l->k];
	return 0;
}

static void store(void *data, uint32_t format, ptrdiff_t at, float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	if (format == ORK_FLOAT32)
		((float *)data)[at] = value;
	else
		((uint16_t *)data)[at] =
			format == ORK_FLOAT16 ? ref_float_to_f16(value) : bits >> 16;
}

static void every_source_gives_the_same_layer(void **state)
{
	FOR_EACH_PRECISION(p)
	{
		struct layer l = LAYER(p, 3, 333, 150, .group = p == ORK_PRECISION_INT4 ? 96 : 0);
		const ptrdiff_t k = l.k, n = l.n;
		const ptrdiff_t strides[][2] = { { n, 1 }, { 1, k + 3 }, { -n, 1 }, { 2, -2 * k } };
		float *room = must_alloc(6 * k * n, sizeof(*room)), *want;
		struct ork_linear_source source;

		/* Values that all three formats hold. */
		layer_fill(&l);
		for (ptrdiff_t i = 0; i < k * n; i++)
			l.b[i] = rintf(l.b[i] * 1024) / 1024;
		want = first_result(&l);
		source = layer_source(&l);
		for (size_t i = 0; i < 3 * COUNT(strides); i++) {
			source.format = i % 3;
			source.data = room + 3 * k * n;
			source.k_stride = strides[i / 3][0];
			source.n_stride = strides[i / 3][1];
			for (ptrdiff_t at = 0; at < k * n; at++)
				store(room + 3 * k * n, source.format,
				      at / n * source.k_stride + at % n * source.n_stride, l.b[at]);
			assert_same_result(&l, pack(source), want);
		}
		source = layer_source(&l);
		source.data = NULL;
		source.read = read_columns;
		source.user = &l;
		assert_same_result(&l, pack(source), want);
		free(want);
		free(room);
		layer_free(&l);
	}
}

/* So what int4 loses is lost in the weights, and unpacking shows it. */
static void a_layer_multiplies_by_its_unpacked_weights(void **state)
{
	FOR_EACH_PRECISION(p)
	{
		struct layer l = LAYER(p, 8, 2100, 70, .group = p == ORK_PRECISION_INT4 ? 512 : 0);
		float *rows = must_alloc((size_t)l.n * l.k, sizeof(*rows));

		free(first_result(&l));
		assert_int_equal(ork_linear_unpack(l.linear, 0, 33, rows, NULL), 0);
		assert_int_equal(ork_linear_unpack(l.linear, 33, 37, rows + 33 * l.k, NULL), 0);
		for (size_t i = 0; i < (size_t)l.k * l.n; i++)
			l.b[i] = rows[i % l.n * l.k + i / l.n];
		assert_true(layer_error(&l) <= layer_tolerance[MIN(p, ORK_PRECISION_INT8)]);
		assert_int_equal(ork_linear_unpack(l.linear, 33, 38, rows, NULL), -EINVAL);
		assert_int_equal(ork_linear_unpack(l.linear, UINT32_MAX, 2, rows, NULL), -EINVAL);
		free(rows);
		layer_free(&l);
	}
}

static void fp16_input_strides_and_bias(void **state)
{
	enum {
		M = 7,
		K = 2500,
		N = 75
	};
	static uint16_t a[M][K + 5];
	float c[M][N + 3], bias[N];

	FOR_EACH_PRECISION(p)
	{
		struct layer l = LAYER(p, M, K, N);
		struct ork_linear_op op = { .m = M, .a_fp16 = a[0], .c = c[0], .bias = bias };

		layer_fill(&l);
		memset(a, 0xff, sizeof(a));
		memset(c, 0, sizeof(c));
		for (size_t i = 0; i < (size_t)M * K; i++) {
			a[i / K][i % K] = ref_float_to_f16(l.a[i]);
			l.a[i] = ref_f16_to_float(a[i / K][i % K]);
		}
		rng_fill_normal(&(struct rng){ p }, bias, N, 10);
		free(first_result(&l));
		op.layer = l.linear;
		op.a_stride = COUNT(a[0]);
		op.c_stride = COUNT(c[0]);
		run_ops(&op, 1);
		for (size_t m = 0; m < M; m++) {
			for (size_t n = 0; n < N; n++)
				assert_true(fabsf(c[m][n] - (l.c[m * N + n] + bias[n])) < 1e-4F);
			assert_memory_equal(&c[m][N], (float[3]){ 0 }, sizeof(float[3]));
		}
		layer_free(&l);
	}
}

static void a_bad_value_in_a_spoils_its_row_alone(void **state)
{
	static const float bad[] = { NAN, INFINITY, -INFINITY };
	static const size_t places[] = { 0, 1025, 2098 };

	configure(STRICT);
	FOR_EACH_PRECISION(p)
	{
		struct layer l = LAYER(p, 5, 2099, 70);
		float *want = first_result(&l), *good = copy_of(l.a, sizeof(float) * l.m * l.k);
		uint16_t *half = must_alloc((size_t)l.m * l.k, sizeof(*half));

		for (size_t i = 0; i < COUNT(bad) * COUNT(places); i++) {
			struct ork_linear_op op = layer_op(&l);
			size_t row = i % l.m;

			memcpy(l.a, good, sizeof(float) * l.m * l.k);
			l.a[row * l.k + places[i / COUNT(bad)]] = bad[i % COUNT(bad)];
			run_ops(&op, 1);
			for (size_t at = 0; at < (size_t)l.m * l.n; at++)
				assert_true(at / l.n == row ? isnan(l.c[at]) : l.c[at] == want[at]);

			for (size_t at = 0; at < (size_t)l.m * l.k; at++)
				half[at] = ref_float_to_f16(l.a[at]);
			op = layer_op(&l);
			op.a = NULL;
			op.a_fp16 = half;
			run_ops(&op, 1);
			for (size_t at = 0; at < (size_t)l.m * l.n; at++)
				assert_true(at / l.n == row ? isnan(l.c[at])
							    : fabsf(l.c[at]) < 1e3F);
		}
		free(half);
		free(good);
		free(want);
		layer_free(&l);
	}
}

static void a_bad_weight_is_refused_with_its_place(void **state)
{
	static const float bad[] = { NAN, INFINITY, -INFINITY };

	for (uint32_t i = 0; i < PRECISIONS * COUNT(bad); i++) {
		struct layer good = LAYER(i % PRECISIONS, 2, 600, 900), l = good;
		struct ork_linear_source sources[2];
		struct ork_linear *layers[2];
		uint64_t objects;

		layer_pack(&good, 1, context);
		layer_fill(&l);
		l.b[599 * l.n + 871] = bad[i / PRECISIONS];
		sources[0] = layer_source(&good);
		sources[1] = layer_source(&l);
		objects = sim_stat("objects");
		assert_refused(ork_linear_pack(context, sources, 2, NULL, layers, &l.error), -EDOM,
			       l.error, "B[599][871]");
		assert_int_equal(sim_stat("objects"), objects);

		assert_int_equal(ork_linear_repack(good.linear, &sources[1], NULL, NULL), -EDOM);
		assert_refused(layer_run(&good, context), -EINVAL, good.error, "repack");
		assert_int_equal(ork_linear_repack(good.linear, &sources[0], NULL, NULL), 0);
		assert_close(&good);
		layer_free(&good);
		layer_free(&l);
	}
}

static void zeros_give_zeros(void **state)
{
	configure(STRICT);
	FOR_EACH_PRECISION(p)
	{
		struct layer l = LAYER(p, 6, 1100, 90, .group = p == ORK_PRECISION_INT4 ? 128 : 0);
		struct ork_linear_source source;

		layer_fill(&l);
		memset(l.a + 4 * l.k, 0, l.k * sizeof(*l.a));
		for (size_t k = 0; k < l.k; k++)
			l.b[k * l.n + 77] = 0;
		source = layer_source(&l);
		source.data = NULL;
		l.linear = pack(source);
		assert_int_equal(layer_run(&l, context), 0);
		for (size_t at = 0; at < (size_t)l.m * l.n; at++)
			assert_true(l.c[at] == 0);

		source.data = l.b;
		assert_int_equal(ork_linear_repack(l.linear, &source, NULL, NULL), 0);
		assert_close(&l);
		for (size_t at = 0; at < (size_t)l.m * l.n; at++)
			assert_true(l.c[at] == 0 || (at / l.n != 4 && at % l.n != 77));
		layer_free(&l);
	}
}

static void no_rows_is_no_work(void **state)
{
	struct layer l = LAYER(ORK_PRECISION_INT8, 1, 64, 64);

	layer_pack(&l, 1, context);
	meter_reset();
	assert_int_equal(ork_linear_apply(l.linear, 0, NULL, NULL, NULL), 0);
	assert_int_equal(run_ops(&(struct ork_linear_op){ .layer = l.linear }, 1).submits, 0);
	assert_int_equal(run_ops(NULL, 0).submits, 0);
	assert_int_equal(meter.ioctls, 0);
	layer_free(&l);
}

struct big_source {
	uint32_t k;
	uint64_t most_mapped;
	int result;
};

static int read_big(void *user, uint32_t first, uint32_t count, float *rows)
{
	struct big_source *big = user;

	big->most_mapped = MAX(big->most_mapped, sim_stat("mapped_bytes"));
	for (size_t i = 0; i < count; i++)
		rng_fill_normal(&(struct rng){ first + i }, rows + i * big->k, big->k, 1);
	return first ? big->result : 0;
}

/* As floats, each of these matrices would take 32 MiB. */
static void a_callback_spares_the_whole_matrix(void **state)
{
	for (uint32_t i = 0; i < 2 * PRECISIONS; i++) {
		struct big_source big = { .k = i % 2 ? 2048 : ORK_LINEAR_MAX_K };
		struct ork_linear_source source = { .precision = i / 2,
						    .k = big.k,
						    .n = 8 * MIB / big.k,
						    .read = read_big,
						    .user = &big };
		uint64_t before = sim_stat("mapped_bytes");
		struct ork_linear_info info;
		struct ork_linear *linear;

		meter_reset();
		linear = pack(source);
		ork_linear_describe(linear, &info);
		assert_in_range(meter.most_heap_bytes + big.most_mapped - before, 1,
				info.resident_bytes + 16 * MIB);
		ork_linear_destroy(linear);

		big.result = -ESTALE;
		before = sim_stat("objects");
		assert_int_equal(ork_linear_pack(context, &source, 1, NULL, &linear, NULL),
				 -ESTALE);
		assert_int_equal(sim_stat("objects"), before);
	}
}

static void the_plan_is_what_runs(void **state)
{
	static const uint32_t shapes[][3] = { { 1, 896, 1000 },
					      { 130, 896, 500 },
					      { 40, 4864, 200 } };

	for (uint32_t i = 0; i < PRECISIONS * COUNT(shapes); i++) {
		const uint32_t *shape = shapes[i / PRECISIONS];
		struct layer l = LAYER(i % PRECISIONS, shape[0], shape[1], shape[2]);
		struct ork_plan_chain chain;
		struct ork_plan *plan;

		/* How int4 slices a long K depends on the weights. */
		if (l.precision == ORK_PRECISION_INT4 && l.k > 1024)
			continue;
		free(first_result(&l));
		assert_int_equal(ork_linear_plan(l.precision, l.m, l.k, l.n, NULL, &plan, NULL), 0);
		assert_int_equal(ork_plan_chain_count(plan), l.report.submits);
		for (size_t c = 0; c < l.report.submits; c++) {
			assert_int_equal(ork_plan_get_chain(plan, c, &chain, NULL), 0);
			assert_int_equal(chain.tasks->program.form, l.report.form);
			for (size_t core = 0; core < ORK_MAX_CORES; core++)
				l.report.programs[core] -= chain.task_count[core];
		}
		assert_int_equal(l.report.programs[0] | l.report.programs[1] | l.report.programs[2],
				 0);
		ork_plan_destroy(plan);
		layer_free(&l);
	}
}

static void bad_sources_are_refused(void **state)
{
	struct layer l = LAYER(ORK_PRECISION_INT8, 1, 128, 64);
	struct ork_linear_source source;
	struct ork_linear *linear;

	layer_pack(&l, 1, context);
#define REFUSES(change, words)                                                                \
	do {                                                                                  \
		source = layer_source(&l);                                                    \
		source.change;                                                                \
		assert_refused(ork_linear_pack(context, &source, 1, NULL, &linear, &l.error), \
			       -EINVAL, l.error, words);                                      \
		assert_int_equal(ork_linear_repack(l.linear, &source, NULL, NULL), -EINVAL);  \
	} while (0)
	REFUSES(precision = 3, "precision");
	REFUSES(format = 6, "format");
	REFUSES(k = 0, "K");
	REFUSES(k = ORK_LINEAR_MAX_K + 1, "131072");
	REFUSES(n = 0, "N");
	REFUSES(group = 64, "int4");
	REFUSES(group = 48 + 0 * (source.precision = ORK_PRECISION_INT4), "32");
	REFUSES(read = read_columns, "read");
	REFUSES(reserved[3] = 1, "reserved");
#undef REFUSES
	source = layer_source(&l);
	source.n--;
	assert_int_equal(ork_linear_repack(l.linear, &source, NULL, NULL), -EINVAL);
	source.n++;
	source.precision = ORK_PRECISION_FP16;
	assert_int_equal(ork_linear_repack(l.linear, &source, NULL, NULL), -EINVAL);
	layer_free(&l);
}

static void bad_ops_are_refused(void **state)
{
	static const uint32_t twice[] = { 0, 1, 3, 1 };
	struct layer l = LAYER(ORK_PRECISION_INT8, 4, 64, 64);
	struct ork_linear_op op;
	struct ork_context *other;

	layer_pack(&l, 1, context);
#define REFUSES(change, words)                                                                 \
	do {                                                                                   \
		op = layer_op(&l);                                                             \
		op.change;                                                                     \
		assert_refused(ork_linear_run(context, &op, 1, NULL, NULL, &l.error), -EINVAL, \
			       l.error, words);                                                \
	} while (0)
	REFUSES(layer = NULL, "layer");
	REFUSES(m = (size_t)UINT32_MAX + 2, "4294967297");
	REFUSES(a = NULL, "A");
	REFUSES(c = NULL, "C");
	REFUSES(a_fp16 = (uint16_t *)l.a, "a_fp16");
	REFUSES(a_stride = 63, "stride");
	REFUSES(c_stride = SIZE_MAX, "stride");
	REFUSES(a = l.c + 4 * 64 - 1, "overlap");
	REFUSES(c_rows = twice, "row");
	REFUSES(reserved[3] = 1, "reserved");
#undef REFUSES
	assert_int_equal(ork_context_create(NULL, &other, NULL), 0);
	assert_refused(layer_run(&l, other), -EINVAL, l.error, "another context");
	ork_context_destroy(other);

	/* A row of A may be read twice. */
	op = layer_op(&l);
	op.a_rows = twice;
	run_ops(&op, 1);
	assert_memory_equal(l.c + l.n, l.c + 3 * l.n, l.n * sizeof(*l.c));
	layer_free(&l);
}

/* Such a slice has room for fewer rows than any other. */
static void a_slightly_long_k_is_one_slice(void **state)
{
	for (uint32_t i = 0; i < 6; i++) {
		struct layer l = LAYER(ORK_PRECISION_INT8, 204, 2304 + i / 2 * 256, 96);
		struct ork_linear_info info;

		configure(STRICT | (i % 2 ? ORK_OPTION_BASIC_FORMS : 0));
		layer_pack(&l, 1, context);
		ork_linear_describe(l.linear, &info);
		assert_int_equal(info.k_slice == l.k, l.k <= 2560);
		assert_close(&l);
		layer_free(&l);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		LARGE_TEST(a_slightly_long_k_is_one_slice),
		FIXTURE_TEST(random_shapes_are_within_tolerance),
		FIXTURE_TEST(the_longest_k_runs),
		FIXTURE_TEST(rows_and_columns_are_scaled_apart),
		FIXTURE_TEST(the_ends_of_the_float_range_work),
		FIXTURE_TEST(every_source_gives_the_same_layer),
		FIXTURE_TEST(a_layer_multiplies_by_its_unpacked_weights),
		FIXTURE_TEST(fp16_input_strides_and_bias),
		FIXTURE_TEST(a_bad_value_in_a_spoils_its_row_alone),
		LARGE_TEST(a_bad_weight_is_refused_with_its_place),
		FIXTURE_TEST(zeros_give_zeros),
		FIXTURE_TEST(no_rows_is_no_work),
		LARGE_TEST(a_callback_spares_the_whole_matrix),
		LARGE_TEST(the_plan_is_what_runs),
		FIXTURE_TEST(bad_sources_are_refused),
		FIXTURE_TEST(bad_ops_are_refused),
	};

	return cmocka_run_group_tests_name("libork float layers", tests, NULL, NULL);
}
