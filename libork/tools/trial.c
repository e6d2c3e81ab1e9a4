// SPDX-License-Identifier: MIT
#include "trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* This many products of int4 values always add up within int16. */
#define SAFE_INT4_TERMS 480
/* Of the sum of absolute products. Boards stay under 5e-7, and one wrong product is 1 / K. */
#define F16_TOLERANCE 1e-5

struct matrix {
	void *data; /* as libork takes it */
	float *values; /* fp16 only */
};

struct trial {
	struct ork_context *context;
	struct ork_weight *weight;
	struct ork_shape shape;
	struct matrix a, b;
	void *c;
	int64_t *totals; /* the reference for integers */
	double *sums, *magnitudes; /* and for fp16 */
};

static void fill(struct matrix *matrix, size_t count, uint32_t type, unsigned short *seed)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t bits = (uint32_t)jrand48(seed) >> 16;

		if (type == ORK_F16) {
			/* Four binades, so that no product drowns the others. */
			int exponent = 14 + (bits >> 10 & 3);
			float value = ldexpf(1024 + (bits & 0x3ff), exponent - 25);

			((uint16_t *)matrix->data)[i] = (bits & 0x83ff) | exponent << 10;
			matrix->values[i] = bits & 0x8000 ? -value : value;
		} else {
			int value = type == ORK_I4 ? (int)(bits & 15) - 8 : (int)(bits & 255) - 128;

			((int8_t *)matrix->data)[i] = value;
		}
	}
}

static void thin_out(struct matrix *b, size_t k, size_t n)
{
	size_t stride = (k + SAFE_INT4_TERMS - 1) / SAFE_INT4_TERMS;

	for (size_t i = 0; i < k * n; i++) {
		if ((i / n + i % n) % stride)
			((int8_t *)b->data)[i] = 0;
	}
}

static void multiply_integers(struct trial *trial)
{
	size_t k = trial->shape.k, n = trial->shape.n;

	for (size_t i = 0; i < trial->shape.m * k; i++) {
		const int8_t *b = (const int8_t *)trial->b.data + i % k * n;
		int64_t *totals = trial->totals + i / k * n;
		int8_t a = ((const int8_t *)trial->a.data)[i];

		for (size_t column = 0; column < n; column++)
			totals[column] += (int64_t)a * b[column];
	}
}

static void multiply_floats(struct trial *trial)
{
	size_t k = trial->shape.k, n = trial->shape.n;

	for (size_t i = 0; i < trial->shape.m * k; i++) {
		const float *b = trial->b.values + i % k * n;
		double *sums = trial->sums + i / k * n, *magnitudes = trial->magnitudes + i / k * n;
		double a = trial->a.values[i];

		for (size_t column = 0; column < n; column++) {
			sums[column] += a * b[column];
			magnitudes[column] += fabs(a * b[column]);
		}
	}
}

static int prepare(struct trial *trial, struct ork_error *err)
{
	const struct ork_shape *shape = &trial->shape;
	struct ork_weight_source source = { .type = shape->type, .k = shape->k, .n = shape->n };
	size_t m = shape->m, k = shape->k, n = shape->n;
	unsigned short seed[3] = { m, k, n };

	trial->a = (struct matrix){ calloc(m * k, sizeof(uint16_t)), calloc(m * k, sizeof(float)) };
	trial->b = (struct matrix){ calloc(k * n, sizeof(uint16_t)), calloc(k * n, sizeof(float)) };
	trial->c = calloc(m * n, sizeof(int32_t));
	trial->totals = calloc(m * n, sizeof(int64_t));
	trial->sums = calloc(m * n, sizeof(double));
	trial->magnitudes = calloc(m * n, sizeof(double));
	if (!trial->a.data || !trial->a.values || !trial->b.data || !trial->b.values || !trial->c ||
	    !trial->totals || !trial->sums || !trial->magnitudes)
		return -ENOMEM;

	fill(&trial->a, m * k, shape->type, seed);
	fill(&trial->b, k * n, shape->type, seed);
	if (shape->type == ORK_I4)
		thin_out(&trial->b, k, n);
	(shape->type == ORK_F16 ? multiply_floats : multiply_integers)(trial);
	source.data = trial->b.data;
	return ork_weight_pack(trial->context, &source, &trial->weight, err);
}

int trial_create(struct ork_context *context, const struct ork_shape *shape, struct trial **trial,
		 struct ork_error *err)
{
	struct trial *new = calloc(1, sizeof(*new));

	*trial = NULL;
	*err = (struct ork_error){ -ENOMEM, "out of memory" };
	if (!new)
		return -ENOMEM;
	new->context = context;
	new->shape = *shape;
	if (prepare(new, err)) {
		trial_destroy(new);
		return err->code;
	}
	*trial = new;
	return 0;
}

void trial_destroy(struct trial *trial)
{
	if (trial->weight)
		ork_weight_destroy(trial->weight);
	free(trial->a.data);
	free(trial->a.values);
	free(trial->b.data);
	free(trial->b.values);
	free(trial->c);
	free(trial->totals);
	free(trial->sums);
	free(trial->magnitudes);
	free(trial);
}

static double result(const struct trial *trial, size_t i)
{
	if (trial->shape.type == ORK_F16)
		return ((const float *)trial->c)[i];
	return ((const int32_t *)trial->c)[i];
}

static double expected(const struct trial *trial, size_t i)
{
	return trial->shape.type == ORK_F16 ? trial->sums[i] : (double)trial->totals[i];
}

static int grade(const struct trial *trial, size_t count, struct ork_error *err)
{
	size_t wrong = 0, first = 0;

	/* Integers have no magnitudes, so they must match exactly. */
	for (size_t i = 0; i < count; i++)
		if (!(fabs(result(trial, i) - expected(trial, i)) <=
		      F16_TOLERANCE * trial->magnitudes[i]))
			first = wrong++ ? first : i;
	if (!wrong)
		return 0;
	snprintf(err->message, sizeof(err->message),
		 "%zu of %zu values are wrong: [%zu, %zu] is %.10g, not %.10g", wrong, count,
		 first / trial->shape.n, first % trial->shape.n, result(trial, first),
		 expected(trial, first));
	err->code = TRIAL_WRONG;
	return TRIAL_WRONG;
}

int trial_run(struct trial *trial, uint32_t rows, const struct ork_options *options,
	      struct ork_report *report, struct ork_error *err)
{
	struct ork_op op = {
		.weight = trial->weight, .m = rows, .a = trial->a.data, .c = trial->c
	};
	size_t count = (size_t)rows * trial->shape.n;

	/* An earlier run's result must not pass for this one's. */
	memset(trial->c, 0x7f, count * sizeof(int32_t));
	if (ork_context_configure(trial->context, options, err) ||
	    ork_matmul_batch(trial->context, &op, 1, NULL, report, err))
		return err->code;
	return grade(trial, count, err);
}
