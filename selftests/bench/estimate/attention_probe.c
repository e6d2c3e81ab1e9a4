// SPDX-License-Identifier: GPL-2.0-only
/* Like probe.c, for attention: first its loops, and then its own code with loops of no length. */
#include "attention_cycles.h"
#include "nn/attention.h"
#include "probe.h"
#include "wrap.h"

#define ROWS 16
#define WIDTH 128
#define KEYS 256

static _Alignas(64) float zeros[1 << 16], out[1 << 16];
static const struct ork_kernels *real;
static const struct ork_softmax_kernels *softmax;
static struct ork_kernels hollow;
static struct ork_softmax_kernels hollow_softmax;

WRAP(const struct ork_kernels *, ork_kernels, (void))
{
	return &hollow;
}

WRAP(const struct ork_softmax_kernels *, ork_softmax_kernels, (void))
{
	return &hollow_softmax;
}

#define NO_COLUMNS(f) (&(struct ork_floats){ (f)->data, (f)->rows, 0, 4, 4 })

/* clang-format off */
static void nothing(void) {}
static void copy_atoms(uint8_t *to, size_t stride, const uint8_t *from, size_t bytes)
	{ real->copy_atoms(to, stride, from, 0); }
static void widen(float *to, const uint8_t *from, size_t count) { real->widen(to, from, 0); }
static uint32_t largest(const float *in, size_t count)
	{ return real->largest(in, 0) + ork_float_bits(1); }
static void narrow(uint16_t *to, const float *in, float factor, size_t count)
	{ real->narrow(to, in, factor, 0); }
static void dot_f16(double *sums, const uint8_t *halves, const float *pairs, size_t count)
	{ real->dot_f16(sums, halves, pairs, 0); }
static bool copy_halves(uint8_t *to, size_t stride, const uint8_t *from, size_t count)
	{ return softmax->copy_halves(to, stride, from, 0); }
static void scan(const struct ork_floats *f, const float *factors, struct ork_softmax_row *rows)
	{ softmax->scan(NO_COLUMNS(f), factors, rows); }
static void adjust(const struct ork_floats *f, const float *factors, float cap, float *masks,
		   struct ork_softmax_row *rows)
	{ softmax->adjust(NO_COLUMNS(f), factors, cap, masks, rows); }
static void weigh(const struct ork_floats *f, const float *checksums, uint8_t *halves,
		  size_t stride, struct ork_softmax_row *rows)
	{ softmax->weigh(NO_COLUMNS(f), checksums, halves, stride, rows); }
static void measure(const struct ork_floats *f, const float *factors, struct ork_softmax_row *rows)
	{ softmax->measure(NO_COLUMNS(f), factors, rows); }
static void merge(const struct ork_floats *f, float *const *results,
		  const struct ork_softmax_row *rows)
	{ softmax->merge(NO_COLUMNS(f), results, rows); }
/* clang-format on */

static void probe_loops(void)
{
	const struct ork_floats wide = { zeros, ROWS, KEYS, 4, 4 * (size_t)ROWS };
	const struct ork_floats narrow = { zeros, ROWS, WIDTH, 4, 4 * (size_t)ROWS };
	const uint8_t *bytes = (const uint8_t *)zeros;
	struct ork_softmax_row rows[ROWS];
	uint8_t *to = (uint8_t *)out;
	float *results[ROWS];

	for (size_t r = 0; r < ROWS; r++) {
		rows[r] = (struct ork_softmax_row){ .scale = 1, .keep = 1 };
		results[r] = out + r * WIDTH;
	}
	PROBE(COPY_HALVES, 1024, softmax->copy_halves(to, 64, bytes, 1024));
	PROBE(SURVEY, 1024, softmax->survey(to, to + 1024, bytes, 1, 1024));
	PROBE(SCAN, ROWS * KEYS, softmax->scan(&wide, zeros, rows));
	PROBE(ADJUST, ROWS * KEYS, softmax->adjust(&wide, zeros, 0, out, rows));
	PROBE(ADJUST_CAPPED, ROWS * KEYS, softmax->adjust(&wide, zeros, 1, out, rows));
	PROBE(WEIGH, ROWS * KEYS, softmax->weigh(&wide, zeros, to, 16 * (size_t)ROWS, rows));
	PROBE(MEASURE, ROWS * WIDTH, softmax->measure(&narrow, zeros, rows));
	PROBE(MERGE, ROWS * WIDTH, softmax->merge(&narrow, results, rows));
	PROBE(TRANSPOSE, ORK_CELL_BYTES, real->transpose(to, bytes, 256, 2));
	for (size_t i = 0; i < 16; i++)
		out[i] = 1;
	PROBE(PROJECT_F16, ORK_CELL_BYTES, real->project_f16(out + 16, bytes, out));
}

/* One tile of a Q of floats, and a K, V and mask of halves. */
static void probe_around(void)
{
	static const struct ork_attention_op op = {
		.batches = 1,
		.heads = 2,
		.kv_heads = 1,
		.tokens = ROWS / 2,
		.keys = KEYS,
		.width = WIDTH,
		.value_width = WIDTH,
		.scale = 1,
		.result = out,
		.q.data = zeros,
		.k = { .data = zeros, .format = ORK_FLOAT16 },
		.v = { .data = zeros, .format = ORK_FLOAT16 },
		.mask = { .data = zeros, .format = ORK_FLOAT16 },
	};
	static struct ork_weights merged[ROWS], weights[ROWS];
	static float checksums[2 * WIDTH + KEYS], scales[ROWS];
	static struct ork_attention a = { .op = &op, .merged = merged };
	static struct ork_sight sight;
	static struct ork_run run;
	struct ork_step *step = a.steps;
	const struct ork_range rows = { 0, ROWS };

	a.run = &run;
	a.sights = &sight;
	ork_plan_attention(&a.plan, &op, SIZE_MAX);
	ork_plan_sweep(&a, &a.sweep);
	PROBE(AROUND_SURVEY, KEYS, ork_survey(&a, 0));
	hollow_softmax.survey = softmax->survey;
	ork_survey(&a, 0);
	ork_plan_step(&a, step);
	step->attention = &a;
	step->sweep.q = step->k = step->v = step->weights = (uint8_t *)out;
	step->sweep.q_rows = (uint16_t *)out;
	step->sweep.q_scales = scales;
	step->scores = step->values = (const uint8_t *)zeros;
	step->k_checksums = checksums;
	step->v_checksums = checksums + 2 * WIDTH;
	step->rows = weights;
	PROBE(AROUND_Q, ROWS, ork_pack_q(step, 0));
	PROBE(AROUND_K, KEYS, ork_pack_k(step, 0));
	PROBE(AROUND_V, KEYS, ork_pack_v(step, 0));
	PROBE(AROUND_PLAIN, ROWS, ork_softmax(step, 0, rows));
	step->tiles->plain = KEYS / 2;
	PROBE(AROUND_MASKED, ROWS, ork_softmax(step, 0, rows));
	for (size_t r = 0; r < ROWS; r++) {
		merged[r] = (struct ork_weights){ .top = 1, .sum = 1 };
		weights[r] = (struct ork_weights){ .top = 2, .sum = 1 };
	}
	step->tiles->first = false;
	PROBE(AROUND_MERGE, ROWS, ork_merge(step, 0, rows));
}

int main(void)
{
	real = __real_ork_kernels();
	softmax = __real_ork_softmax_kernels();
	hollow = (struct ork_kernels){ .copy_atoms = copy_atoms,
				       .widen = widen,
				       .largest = largest,
				       .narrow = narrow,
				       .dot_f16 = dot_f16,
				       .transpose = (void *)nothing,
				       .project_f16 = (void *)nothing };
	hollow_softmax = (struct ork_softmax_kernels){ copy_halves, (void *)nothing, scan, adjust,
						       weigh,	    measure,	     merge };
	probe_loops();
	probe_around();
	return 0;
}
