// SPDX-License-Identifier: MIT
/*
 * One transformer layer with int8 weights that stay on the NPU: a prefill of
 * the prompt, then a token at a time. Projections that share an input run as
 * one batch, and each run names the next, which libork readies meanwhile.
 */
#include <math.h>
#include <ork/ork.h>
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

/* In the order that they run. */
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
static struct ork_weight *weights[PROJECTIONS];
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

/* Random numbers stand in for a model file. */
static void load_weights(void)
{
	static int8_t values[WIDTH * HIDDEN];
	static float scales[HIDDEN];

	for (int p = 0; p < PROJECTIONS; p++) {
		const struct ork_weight_source source = {
			.type = ORK_I8,
			.k = p == DOWN ? HIDDEN : WIDTH,
			.n = p == GATE || p == UP ? HIDDEN : WIDTH,
			.data = values,
			.scales = scales,
		};

		for (uint32_t i = 0; i < source.k * source.n; i++)
			values[i] = (int8_t)(lrand48() % 255 - 127);
		for (uint32_t n = 0; n < source.n; n++)
			scales[n] = (float)((0.5 + drand48()) / 127 / sqrt(source.k));
		need(ork_weight_pack(context, &source, &weights[p], &err));
	}
}

/* Returns the row's scale. */
static float quantise(const float *x, int8_t *codes, uint32_t count)
{
	float most = 1e-9F;

	for (uint32_t i = 0; i < count; i++)
		most = fmaxf(most, fabsf(x[i]));
	for (uint32_t i = 0; i < count; i++)
		codes[i] = (int8_t)lrintf(x[i] / most * 127);
	return most / 127;
}

/* Runs projections @first to @last on @x, which holds tokens @at to @at + @rows - 1. */
static void project(int first, int last, float x[][HIDDEN], int at, int rows)
{
	/* After the last projection comes the next token's first. */
	const struct ork_hint hint = {
		.weight = weights[(last + 1) % PROJECTIONS],
		.m = last == DOWN ? 1 : rows,
		.flags = ORK_OP_SCALED,
	};
	struct ork_op ops[PROJECTIONS];
	struct ork_weight_info info;
	int8_t a[TOKENS][HIDDEN];
	float a_scales[TOKENS];

	ork_weight_describe(weights[first], &info);
	for (int m = 0; m < rows; m++)
		a_scales[m] = quantise(x[m], a[m], info.k);
	for (int p = first; p <= last; p++)
		ops[p] = (struct ork_op){
			.weight = weights[p],
			.m = rows,
			.flags = ORK_OP_SCALED,
			.a = a,
			.a_stride = HIDDEN,
			.a_scales = a_scales,
			.c = outputs[p][at],
			.c_stride = HIDDEN,
		};
	need(ork_matmul_batch(context, &ops[first], last - first + 1, &hint, NULL, &err));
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
	load_weights();
	for (int t = 0; t < TOKENS; t++)
		for (int i = 0; i < WIDTH; i++)
			whole[t][i] = x[t][i] = (float)(drand48() - 0.5);

	forward(x, 0, PROMPT);
	printf("prefill: %d tokens\n", PROMPT);
	for (int t = PROMPT; t < TOKENS; t++) {
		forward(x, t, 1);
		printf("decode:  token %d has length %.2f\n", t, sqrtf(dot(x[t], x[t], WIDTH)));
	}

	/* Integer sums are exact, so how the tokens are batched cannot matter. */
	forward(whole, 0, TOKENS);
	for (int i = 0; i < TOKENS * WIDTH; i++)
		same &= x[i / WIDTH][i % WIDTH] == whole[i / WIDTH][i % WIDTH];
	printf("one prefill of all %d tokens gives %s\n", TOKENS,
	       same ? "the same values" : "DIFFERENT values");
	ork_context_destroy(context);
	return !same;
}
