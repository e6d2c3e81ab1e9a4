// SPDX-License-Identifier: MIT
/*
 * One transformer layer whose weights stay on the NPU as int8: a prefill of the
 * prompt, then a token at a time. The program itself sees only floats.
 * Projections that share an input are packed together, and run together.
 */
#include <math.h>
#include <ork/linear.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	WIDTH = 256,
	HIDDEN = 512,
	HEAD = 64,
	PROMPT = 16,
	TOKENS = PROMPT + 4
};

enum {
	QUERY,
	KEY,
	VALUE,
	OUT,
	GATE,
	UP,
	DOWN,
	PROJECTIONS
};

static struct ork_context *context;
static struct ork_linear *layers[PROJECTIONS];
/* Each projection's output for every token so far. Keys and values make the cache. */
static float outputs[PROJECTIONS][TOKENS][HIDDEN];
static struct ork_error err;

static void need(int ret)
{
	if (!ret)
		return;
	fprintf(stderr, "layer: %s\n", err.message);
	exit(1);
}

/* Packs projections @first to @last. Random numbers stand in for a model file. */
static void load(int first, int last, uint32_t k, uint32_t n)
{
	static float weights[PROJECTIONS][WIDTH * HIDDEN];
	struct ork_linear_source sources[PROJECTIONS];

	for (int p = first; p <= last; p++) {
		for (uint32_t i = 0; i < k * n; i++)
			weights[p][i] = (float)((2 * drand48() - 1) / sqrt(k));
		sources[p] = (struct ork_linear_source){
			.precision = ORK_PRECISION_INT8, .k = k, .n = n, .data = weights[p]
		};
	}
	need(ork_linear_pack(context, &sources[first], last - first + 1, NULL, &layers[first],
			     &err));
}

/* Runs projections @first to @last on @x, which holds tokens @at to @at + @rows - 1. */
static void project(int first, int last, float x[][HIDDEN], int at, int rows)
{
	struct ork_linear_op ops[PROJECTIONS];

	for (int p = first; p <= last; p++)
		ops[p] = (struct ork_linear_op){
			.layer = layers[p],
			.m = rows,
			.a = x[0],
			.a_stride = HIDDEN,
			.c = outputs[p][at],
			.c_stride = HIDDEN,
		};
	need(ork_linear_run(context, &ops[first], last - first + 1, NULL, NULL, &err));
}

static float dot(const float *x, const float *y, int count)
{
	float sum = 0;

	for (int i = 0; i < count; i++)
		sum += x[i] * y[i];
	return sum;
}

static void normalise(const float *x, float *y)
{
	float rms = sqrtf(dot(x, x, WIDTH) / WIDTH + 1e-5F);

	for (int i = 0; i < WIDTH; i++)
		y[i] = x[i] / rms;
}

/* Causal attention for token @t, on the CPU. */
static void attend(int t, float *y)
{
	for (int h = 0; h < WIDTH; h += HEAD) {
		float total = 0, sum[HEAD] = { 0 };

		for (int past = 0; past <= t; past++) {
			float score = dot(&outputs[QUERY][t][h], &outputs[KEY][past][h], HEAD);
			float share = expf(score / sqrtf(HEAD));

			total += share;
			for (int i = 0; i < HEAD; i++)
				sum[i] += share * outputs[VALUE][past][h + i];
		}
		for (int i = 0; i < HEAD; i++)
			y[h + i] = sum[i] / total;
	}
}

static void add(float *x, const float *y)
{
	for (int i = 0; i < WIDTH; i++)
		x[i] += y[i];
}

/* Takes tokens @at to @at + @rows - 1 of @x through the layer, in place. */
static void forward(float x[][WIDTH], int at, int rows)
{
	float y[TOKENS][HIDDEN];

	for (int m = 0; m < rows; m++)
		normalise(x[at + m], y[m]);
	project(QUERY, VALUE, y, at, rows);
	for (int m = 0; m < rows; m++)
		attend(at + m, y[m]);
	project(OUT, OUT, y, at, rows);
	for (int m = 0; m < rows; m++) {
		add(x[at + m], outputs[OUT][at + m]);
		normalise(x[at + m], y[m]);
	}
	project(GATE, UP, y, at, rows);
	for (int m = 0; m < rows; m++) {
		const float *gate = outputs[GATE][at + m], *up = outputs[UP][at + m];

		for (int i = 0; i < HIDDEN; i++)
			y[m][i] = up[i] * gate[i] / (1 + expf(-gate[i]));
	}
	project(DOWN, DOWN, y, at, rows);
	for (int m = 0; m < rows; m++)
		add(x[at + m], outputs[DOWN][at + m]);
}

int main(void)
{
	static float x[TOKENS][WIDTH], whole[TOKENS][WIDTH];
	bool same = true;

	need(ork_context_create(NULL, &context, &err));
	load(QUERY, VALUE, WIDTH, WIDTH);
	load(OUT, OUT, WIDTH, WIDTH);
	load(GATE, UP, WIDTH, HIDDEN);
	load(DOWN, DOWN, HIDDEN, WIDTH);
	for (int t = 0; t < TOKENS; t++)
		for (int i = 0; i < WIDTH; i++)
			whole[t][i] = x[t][i] = (float)(drand48() - 0.5);

	forward(x, 0, PROMPT);
	printf("prefill: %d tokens\n", PROMPT);
	for (int t = PROMPT; t < TOKENS; t++) {
		forward(x, t, 1);
		printf("decode:  token %d has length %.2f\n", t, sqrtf(dot(x[t], x[t], WIDTH)));
	}

	/* Each row is quantised alone and integer sums are exact, so batching cannot matter. */
	forward(whole, 0, TOKENS);
	for (int i = 0; i < TOKENS * WIDTH; i++)
		same &= x[i / WIDTH][i % WIDTH] == whole[i / WIDTH][i % WIDTH];
	printf("one prefill of all %d tokens gives %s\n", TOKENS,
	       same ? "the same values" : "DIFFERENT values");
	ork_context_destroy(context);
	return !same;
}
