// SPDX-License-Identifier: MIT
/* <ork/fusion.h>, against the same steps in float64. */
#include <math.h>
#include <ork/fusion.h>

#include "fixture.h"
#include "lib/must.h"
#include "lib/reference.h"

#define GAP 3 /* between rows */
#define UNTOUCHED 0x7b

static uint32_t thread_count = 2;
static const struct ork_threads threads = { threads_for, &thread_count };

/* A layer and its fusion. Operands are windows on @noise. */
struct fused {
	struct layer l;
	struct ork_fusion f;
	bool routed, own;
	float *noise;
};

static void normalise(double *row, size_t count, const struct ork_norm *norm)
{
	double mean = 0, squares = 0;

	for (size_t i = 0; norm->kind == ORK_NORM_LAYER && i < count; i++)
		mean += row[i] / (double)count;
	for (size_t i = 0; i < count; i++)
		squares += pow(row[i] - mean, 2) / (double)count;
	for (size_t i = 0; norm->kind && i < count; i++)
		row[i] = (row[i] - mean) / sqrt(squares + norm->epsilon) *
				 (norm->weight ? norm->weight[i] : 1) +
			 (norm->bias ? norm->bias[i] : 0);
}

static double activated(double x, uint32_t activation)
{
	if (activation == ORK_ACTIVATION_GELU)
		return x / 2 * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * pow(x, 3))));
	return activation ? x / (1 + exp(-x)) : x;
}

static void finish(double *row, size_t n, const struct ork_fusion *f, size_t i, size_t c_row)
{
	size_t width = f->rope_width ?: f->head_width;

	for (size_t j = 0; j < n; j++)
		row[j] = activated(row[j], f->activation);
	for (double *head = row; f->head_width && head < row + n; head += f->head_width) {
		normalise(head, f->head_width, &f->head_norm);
		for (size_t pair = 0; f->rope && pair < width / 2; pair++) {
			size_t x = f->pairing ? 2 * pair : pair,
			       y = f->pairing ? x + 1 : x + width / 2;
			double cosine = f->rope[i * width + x], sine = f->rope[i * width + y];
			double turned = head[x] * cosine - head[y] * sine;

			head[y] = head[x] * sine + head[y] * cosine;
			head[x] = turned;
		}
	}
	for (size_t j = 0; f->residual && j < n; j++)
		row[j] += f->residual[c_row * (f->residual_stride ?: n) + j];
}

static double *widened(const float *values, size_t count)
{
	double *wide = must_alloc(count, sizeof(*wide));

	while (count--)
		wide[count] = values[count];
	return wide;
}

static double value_at(const void *c, uint32_t format, size_t i)
{
	uint32_t bits = (uint32_t)((const uint16_t *)c)[i] << 16;
	float value;

	if (format == ORK_FLOAT16)
		return ref_f16_to_float(bits >> 16);
	memcpy(&value, format ? (const void *)&bits : (const float *)c + i, sizeof(value));
	return value;
}

/* The plain layer has run on the normalised A, and has been graded. This grades the rest. */
static void grade(const struct fused *t, const struct ork_linear_op *op)
{
	static const double roundings[] = { 2e-5, 5e-4, 3e-3 };
	size_t n = t->l.n, size = t->f.c_format ? 2 : 4;
	double error = 0, total = 0;

	for (size_t i = 0; i < op->m; i++) {
		size_t at = op->c_rows ? op->c_rows[i] : i;
		double *row = widened(t->l.c + i * n, n);

		for (size_t j = 0; op->bias && j < n; j++)
			row[j] += op->bias[j];
		finish(row, n, &t->f, i, at);
		for (size_t j = 0; j < n; j++) {
			error += pow(value_at(op->c, t->f.c_format, at * op->c_stride + j) - row[j],
				     2);
			total += row[j] * row[j];
		}
		assert_int_equal(((uint8_t *)op->c)[(at * op->c_stride + n) * size], UNTOUCHED);
		free(row);
	}
	/* The norm's last digit can tip a rounding of A. */
	if (!(sqrt(error / total) <= roundings[t->f.c_format] + (t->f.norm.kind ? 2e-3 : 0)))
		fail_msg("%ux%ux%u, seed %d: off by %g", t->l.m, t->l.k, t->l.n, (int)t->l.seed,
			 sqrt(error / total));
}

/* Fills the layer, and leaves in its A what the norm makes of the A that this returns. */
static float *prepare(struct fused *t)
{
	struct layer *l = &t->l;
	float *a;

	layer_pack(l, 1, context);
	a = copy_of(l->a, sizeof(*a) * l->m * l->k);
	for (size_t i = 0; i < l->m; i++) {
		double *row = widened(a + i * l->k, l->k);

		normalise(row, l->k, &t->f.norm);
		for (size_t j = 0; j < l->k; j++)
			l->a[i * l->k + j] = (float)row[j];
		free(row);
	}
	assert_int_equal(layer_run(l, context), 0);
	/* So few results can be far from the typical error. */
	assert_true(layer_error(l) <= 2 * layer_tolerance[l->precision]);
	return a;
}

/* Frees the trial. @fault may be NULL. */
static struct ork_report run(struct fused t, const char *fault)
{
	size_t bytes = sizeof(float) * t.l.m * (t.l.n + GAP);
	uint32_t *rows = must_alloc(t.l.m, sizeof(*rows));
	float *a = prepare(&t);
	const struct ork_linear_source source = layer_source(&t.l);
	const struct ork_linear_op op = { .layer = t.own ? NULL : t.l.linear,
					  .b = t.own ? &source : NULL,
					  .m = t.l.m,
					  .a = a,
					  .c = memset(must_alloc(bytes, 1), UNTOUCHED, bytes),
					  .c_stride = t.l.n + GAP,
					  .c_rows = t.routed ? rows : NULL,
					  .bias = t.l.seed % 2 ? t.noise + 5 : NULL,
					  .fusion = &t.f };

	for (uint32_t i = 0; i < t.l.m; i++)
		rows[i] = t.l.m - 1 - i;
	if (fault)
		sim_command("fault %s", fault);
	if (ork_linear_run(context, &op, 1, t.l.seed % 3 ? NULL : &threads, &t.l.report,
			   &t.l.error))
		fail_msg("%s", t.l.error.message);
	grade(&t, &op);
	free(op.c);
	free(a);
	free(rows);
	free(t.noise);
	layer_free(&t.l);
	return t.l.report;
}

static struct ork_norm draw_norm(struct rng *rng, const float *noise)
{
	struct ork_norm norm = { rng_range(rng, 0, 2), 1e-3F, NULL, NULL };

	norm.weight = norm.kind && rng_range(rng, 0, 3) ? noise : NULL;
	norm.bias = norm.kind && rng_range(rng, 0, 1) ? noise + 1 : NULL;
	return norm;
}

/* With @all, no step is left out. */
static struct fused draw(struct rng *rng, struct layer l, uint32_t head, bool all)
{
	size_t count = (size_t)l.m * (l.n + GAP) + l.k + l.n + 8;
	struct fused t = { l, .noise = must_alloc(count, sizeof(float)) };

	rng_fill_normal(rng, t.noise, count, 1);
	t.l.seed = rng_range(rng, 0, 1 << 20);
	t.f.norm = draw_norm(rng, t.noise + 1);
	t.f.activation = rng_range(rng, all, 2);
	t.f.head_width = head;
	t.f.head_norm = draw_norm(rng, t.noise + 2);
	t.f.rope = rng_range(rng, all, 1) ? t.noise + 3 : NULL;
	t.f.rope_width = rng_range(rng, 0, 1) * rng_range(rng, 1, head / 2) * 2;
	t.f.pairing = rng_range(rng, 0, 1);
	t.f.residual = rng_range(rng, all, 1) ? t.noise + 4 : NULL;
	t.f.residual_stride = (size_t)rng_range(rng, 0, 1) * (l.n + 1);
	t.f.c_format = rng_range(rng, 0, 2);
	t.routed = !rng_range(rng, 0, 3);
	t.own = !rng_range(rng, 0, 3) && l.precision != ORK_PRECISION_INT4;
	return t;
}

static void random_fusions(void **state)
{
	static const uint32_t heads[] = { 6, 8, 24, 32, 64, 96, 128, 256 };
	static const uint32_t flags[] = { 0, 0, ORK_OPTION_BASIC_FORMS, ORK_OPTION_BATCH_FORM };
	struct rng rng = { 1 };

	for (uint32_t i = 0; i < 96; i++) {
		uint32_t head = heads[rng_range(&rng, 0, ARRAY_SIZE(heads) - 1)];
		struct layer l = LAYER(i % PRECISIONS, log_uniform(&rng, 7), 0, 0);

		l.k = 32 + log_uniform(&rng, 8);
		l.n = head * rng_range(&rng, 2, 2 + 256 / head);
		l.group = l.precision == ORK_PRECISION_INT4 ? 32 * rng_range(&rng, 0, 2) : 0;
		configure(STRICT | flags[i / 24]);
		run(draw(&rng, l, head, false), NULL);
	}
}

/* Whole heads, heads that patches cut, heads across two panels, and groups in several chains. */
static void faults_change_nothing(void **state)
{
	static const char *const faults[] = { "corrupt how=zero core=1", "drop core=2",
					      "corrupt how=halve times=3" };
	const struct {
		struct layer l;
		uint32_t head;
	} shapes[] = {
		{ LAYER(ORK_PRECISION_INT8, 70, 64, 384), 128 },
		{ LAYER(ORK_PRECISION_FP16, 70, 64, 384), 96 },
		{ LAYER(ORK_PRECISION_INT8, 5, 64, 4352), 256 },
		{ LAYER(ORK_PRECISION_INT4, 2, 32 * 1400, 192, .group = 32), 64 },
	};
	struct rng rng = { 2 };

	for (size_t i = 0; i < ARRAY_SIZE(shapes) * ARRAY_SIZE(faults); i++) {
		size_t shape = i % ARRAY_SIZE(shapes);
		struct fused t = draw(&rng, shapes[shape].l, shapes[shape].head, true);

		assert_true(run(t, faults[i / ARRAY_SIZE(shapes)]).reruns > 0);
	}
}

static void only_ops_with_one_norm_share_their_a(void **state)
{
	static const struct ork_fusion fusions[] = { { .norm.kind = ORK_NORM_RMS },
						     { .norm.kind = ORK_NORM_LAYER },
						     { .norm.kind = ORK_NORM_NONE } };
	uint64_t synced[4] = { 0 };
	struct ork_linear_op ops[3];
	struct layer qkv[3];

	for (size_t i = 0; i < 3; i++)
		qkv[i] = LAYER(ORK_PRECISION_INT8, 9, 64, 32, .seed = i);
	layer_pack(qkv, 3, context);
	for (size_t norms = 1; norms <= 3; norms++) {
		share_input(qkv, ops, 9);
		for (size_t i = 0; i < 3; i++)
			ops[i].fusion = &fusions[i * norms / 3];
		run_ops(ops, 3);
		/* With its chain made, a run syncs only its results and each A that it packs. */
		synced[norms] = sim_stat("cache_bytes");
		run_ops(ops, 3);
		synced[norms] = sim_stat("cache_bytes") - synced[norms];
		assert_true(synced[norms] > synced[norms - 1]);
		for (size_t i = 0; i < 3; i++) {
			void *together = copy_of(ops[i].c, layer_c_bytes(&qkv[i]));

			memset(ops[i].c, UNTOUCHED, layer_c_bytes(&qkv[i]));
			run_ops(&ops[i], 1);
			assert_memory_equal(together, ops[i].c, layer_c_bytes(&qkv[i]));
			free(together);
		}
	}
	for (size_t i = 0; i < 3; i++)
		layer_free(&qkv[i]);
}

enum {
	GATE,
	UP,
	DOWN,
	LAYERS
};

struct block {
	struct layer l[LAYERS];
	struct ork_linear_source sources[LAYERS];
	struct ork_ffn_op op;
};

static void block_pack(struct block *b, const uint32_t *precisions, uint32_t m, uint32_t k,
		       uint32_t wide, uint32_t activation)
{
	struct ork_ffn_layer *layers[] = { &b->op.gate, &b->op.up, &b->op.down };

	for (size_t i = 0; i < LAYERS; i++)
		b->l[i] = LAYER(precisions[i], m, i == DOWN ? wide : k, i == DOWN ? k : wide,
				.seed = m + i);
	layer_pack(b->l, LAYERS, context);
	b->op = (struct ork_ffn_op){ .activation = activation, .m = m, .a = b->l->a };
	b->op.c = b->l[DOWN].c;
	for (size_t i = 0; i < LAYERS; i++) {
		layers[i]->layer = b->l[i].linear;
		b->sources[i] = layer_source(&b->l[i]);
	}
}

static void block_free(struct block *b)
{
	for (size_t i = 0; i < LAYERS; i++)
		layer_free(&b->l[i]);
}

static double product(const double *row, const struct layer *l, const float *bias, size_t column)
{
	double sum = bias ? bias[column] : 0;

	for (size_t k = 0; k < l->k; k++)
		sum += row[k] * l->b[k * l->n + column];
	return sum;
}

static struct ork_report run_block(const struct block *b)
{
	const struct ork_ffn_op *op = &b->op;
	const struct ork_fusion *f = op->fusion ?: &(const struct ork_fusion){ 0 };
	double error = 0, total = 0, allowed = 0;
	size_t k = b->l->k, wide = b->l->n;
	double *hidden = must_alloc(wide, sizeof(*hidden));
	struct ork_report report;
	struct ork_error err;

	memset(op->c, UNTOUCHED, layer_c_bytes(&b->l[DOWN]));
	if (ork_ffn_run(context, op, &threads, &report, &err))
		fail_msg("%s", err.message);
	for (size_t i = 0; i < op->m; i++) {
		double *row = widened(op->a + i * k, k);

		normalise(row, k, &f->norm);
		for (size_t j = 0; j < wide; j++) {
			double up = product(row, &b->l[UP], op->up.bias, j);
			double gate = product(row, &b->l[GATE], op->gate.bias, j);

			hidden[j] = op->gate.layer ? activated(gate, op->activation) * up
						   : activated(up, op->activation);
		}
		for (size_t j = 0; j < k; j++) {
			/* A bias or a residual would drown the product. */
			total += pow(product(hidden, &b->l[DOWN], NULL, j), 2);
			row[j] = product(hidden, &b->l[DOWN], op->down.bias, j);
		}
		finish(row, k, f, i, i);
		for (size_t j = 0; j < k; j++)
			error += pow(op->c[i * k + j] - row[j], 2);
		free(row);
	}
	free(hidden);
	for (size_t i = 0; i < LAYERS; i++)
		allowed += pow(layer_tolerance[b->l[i].precision], 2);
	if (!(error / total <= allowed))
		fail_msg("%zux%zux%zu is off by %g", op->m, k, wide, sqrt(error / total));
	return report;
}

static void random_blocks(void **state)
{
	struct rng rng = { 3 };
	float noise[4096];

	rng_fill_normal(&rng, noise, ARRAY_SIZE(noise), 0.2F);
	for (uint32_t i = 0; i < 27; i++) {
		const uint32_t precisions[] = { i % 3, i / 3 % 3, i / 9 };
		struct ork_fusion fusion = { draw_norm(&rng, noise),
					     .residual = i % 2 ? noise : NULL };
		uint32_t m = 4 + log_uniform(&rng, 5), k = rng_range(&rng, 64, 100);
		struct block b;

		block_pack(&b, precisions, m, k, rng_range(&rng, 200, 700), 1 + i % 2);
		b.op.fusion = i % 5 ? &fusion : NULL;
		if (i % 4 == 1)
			b.op.gate.bias = noise + 1, b.op.up.bias = noise + 2,
			b.op.down.bias = noise;
		if (i % 4 == 2)
			b.op.gate.layer = NULL;
		if (i % 4 == 3) {
			b.op.up = (struct ork_ffn_layer){ .b = &b.sources[UP] };
			b.op.down = (struct ork_ffn_layer){ .b = &b.sources[DOWN] };
		}
		run_block(&b);
		block_free(&b);
	}
}

static void a_block_has_a_floats_range(void **state)
{
	static const float factors[] = { 1e-15F, 1e19F, 1e12F };

	FOR_EACH_PRECISION(p)
	{
		struct block b;

		block_pack(&b, (uint32_t[]){ p, p, p }, 40, 128, 512, ORK_ACTIVATION_SILU);
		for (size_t i = 0; i < ARRAY_SIZE(factors); i++) {
			layer_scale(b.l, factors[i], 1);
			run_block(&b);
		}
		b.l->a[128 + 5] = INFINITY;
		assert_int_equal(ork_ffn_run(context, &b.op, NULL, NULL, NULL), 0);
		for (size_t i = 0; i < 40 * 128UL; i++)
			assert_int_equal(!isfinite(b.op.c[i]), i / 128 == 1);
		block_free(&b);
	}
}

/* Only down, with its nine slices, has a task 8. */
static void a_block_recovers_or_fails_in_either_run(void **state)
{
	struct ork_report report;
	struct ork_error err;
	struct block b;

	block_pack(&b, (uint32_t[LAYERS]){ ORK_PRECISION_FP16 }, 1, 48, 9216, ORK_ACTIVATION_GELU);
	for (uint32_t task = 0; task <= 8; task += 8) {
		sim_command("fault corrupt how=zero task=%u", task);
		report = run_block(&b);
		assert_int_equal(report.failed_checks, 1);
		assert_int_equal(report.submits, 3);
		sim_command("fault corrupt how=zero task=%u times=always", task);
		assert_refused(ork_ffn_run(context, &b.op, NULL, NULL, &err), -EIO, err,
			       task ? "1x9216x48" : "1x48x9216");
		sim_command("clear");
		run_block(&b);
	}
	block_free(&b);
}

#define REFUSES(words, ...)                                                                       \
	do {                                                                                      \
		struct ork_fusion f = { 0 };                                                      \
		struct ork_ffn_op op = b.op;                                                      \
                                                                                                  \
		op.fusion = &f;                                                                   \
		__VA_ARGS__;                                                                      \
		assert_refused(ork_ffn_run(context, &op, NULL, NULL, &err), -EINVAL, err, words); \
	} while (0)

static void bad_input_is_refused(void **state)
{
	uint64_t kicks = sim_stat("kicks");
	struct ork_error err;
	struct block b;

	block_pack(&b, (uint32_t[LAYERS]){ ORK_PRECISION_FP16 }, 4, 64, 32, ORK_ACTIVATION_SILU);
	REFUSES("block's reserved", op.reserved[3] = 1);
	REFUSES("fusion's reserved", f.reserved[8] = 1);
	REFUSES("no activation 3", op.activation = 3);
	REFUSES("no kind of norm", f.norm.kind = 3);
	REFUSES("but no kind", f.head_norm.weight = op.a);
	REFUSES("epsilon", f.norm.epsilon = NAN);
	REFUSES("no float format", f.c_format = 3);
	REFUSES("must divide N = 64", f.rope = op.a);
	REFUSES("must divide N = 64", f.head_norm.kind = ORK_NORM_RMS, f.head_width = 48);
	REFUSES("must be even", f.rope = op.a, f.head_width = 8, f.rope_width = 10);
	REFUSES("no pairing", f.rope = op.a, f.head_width = 8, f.pairing = 2);
	REFUSES("residual's stride", f.residual = op.a, f.residual_stride = 63);
	REFUSES("a residual overlaps", f.residual = op.c);
	REFUSES("table overlaps", f.rope = op.c + 1, f.head_width = 8);
	REFUSES("weight overlaps", f.norm.kind = ORK_NORM_RMS, f.norm.weight = op.c);
	REFUSES("an A overlaps", op.a = op.c);
	REFUSES("up: an op needs a layer", op.up.layer = NULL);
	REFUSES("the gate is 32x64", op.gate = op.down);
	REFUSES("down's K is 64", op.down = op.up);
	assert_refused(ork_ffn_run(context, NULL, NULL, NULL, &err), -EINVAL, err, "an op");
	b.op.m = 0;
	assert_int_equal(ork_ffn_run(context, &b.op, NULL, NULL, NULL), 0);
	assert_int_equal(sim_stat("kicks"), kicks);
	block_free(&b);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(random_fusions),
		LARGE_TEST(faults_change_nothing),
		FIXTURE_TEST(only_ops_with_one_norm_share_their_a),
		FIXTURE_TEST(random_blocks),
		FIXTURE_TEST(a_block_has_a_floats_range),
		FIXTURE_TEST(a_block_recovers_or_fails_in_either_run),
		FIXTURE_TEST(bad_input_is_refused),
	};

	return cmocka_run_group_tests_name("libork, fusion", tests, NULL, NULL);
}
