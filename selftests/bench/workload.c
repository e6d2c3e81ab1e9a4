// SPDX-License-Identifier: GPL-2.0-only
#include "workload.h"

#include <math.h>
#include <sys/param.h>

#include "lib/must.h"
#include "lib/random.h"

#define ACTIVE_EXPERTS 8
/* No result may be further off than this many times the typical error. */
#define DEVIATIONS 7
/* At its steepest. */
#define SILU_SLOPE 1.1

/* The typical error that rounding the operands leaves, as a share of the typical result. */
static const double rounding[] = { [FP16] = 0.0005, [INT8] = 0.015, [W4A8] = 0.115 };

static double uniform(struct rng *rng)
{
	return (double)((rng_next(rng) >> 11) + 1) * 0x1p-53;
}

static const float *pool(void)
{
	static float values[POOL_VALUES];
	struct rng rng = { 1 };

	if (values[0] != 0)
		return values;
	for (size_t i = 0; i < POOL_VALUES; i += 2) {
		double radius = sqrt(-2 * log(uniform(&rng))), angle = 2 * M_PI * uniform(&rng);

		values[i] = (float)(radius * cos(angle));
		values[i + 1] = (float)(radius * sin(angle));
	}
	return values;
}

static size_t window(uint64_t index)
{
	struct rng rng = { index };

	return rng_next(&rng) % ((POOL_VALUES - MAX_DIMENSION) / POOL_RUN) * POOL_RUN;
}

size_t workload_window(const struct matmul *matmul, uint32_t column)
{
	return window(matmul->first_column + column);
}

uint32_t workload_column(const struct batch *batch, uint32_t weight, uint32_t n)
{
	if (batch->gated)
		return (n / GATE_RUN * 2 + weight) * GATE_RUN + n % GATE_RUN;
	while (weight)
		n += batch->shape->widths[--weight];
	return n;
}

int8_t workload_int4(float value)
{
	return (int8_t)fmaxf(-8, fminf(7, nearbyintf(value / INT4_STEP)));
}

/* Each token goes to a few experts. The first batch reads tokens, and later ones their results. */
static void route(struct batch *batch, const struct bench_case *recipe, bool first)
{
	uint32_t active = recipe->experts ? ACTIVE_EXPERTS : 1;
	struct rng rng = { 2 };

	batch->count = MAX(recipe->experts, 1);
	batch->c_rows = (size_t)recipe->m * active;
	for (uint32_t i = 0; i < batch->count; i++) {
		batch->matmuls[i].a_rows = must_alloc(recipe->m, sizeof(uint32_t));
		batch->matmuls[i].c_rows = must_alloc(recipe->m, sizeof(uint32_t));
	}
	for (uint32_t row = 0; row < batch->c_rows;) {
		struct matmul *expert = &batch->matmuls[rng_range(&rng, 0, batch->count - 1)];

		if (expert->m && expert->c_rows[expert->m - 1] / active == row / active)
			continue;
		expert->a_rows[expert->m] = first ? row / active : row;
		expert->c_rows[expert->m++] = row++;
	}
}

/* On a line of its own, as a tensor is. */
static void *allocate(size_t bytes)
{
	void *memory = aligned_alloc(64, roundup(bytes, 64));

	MUST(memory);
	return memset(memory, 0, bytes);
}

/* @fed is the result that serves as its A, or NULL. */
static void fill(struct batch *batch, enum kind kind, float *fed)
{
	size_t values = batch->c_rows * batch->k_padded;
	struct rng rng = { 3 };

	batch->a = fed ?: allocate(values * sizeof(float));
	batch->c = allocate(batch->c_rows * batch->n * sizeof(float));
	if (batch->shape->gated)
		batch->gated = allocate(batch->c_rows * batch->n / 2 * sizeof(float));
	/* Backwards, so that no row is also a column. */
	for (size_t row = 0; row < batch->c_rows; row++) {
		const float *last = pool() + window(~row) + batch->k - 1;

		for (size_t i = 0; i < batch->k; i++)
			batch->a[row * batch->k_padded + i] = *(last - i);
	}
	if (kind != BATCHED_INT4)
		return;
	batch->a_codes = allocate(values);
	rng_fill_i4(&rng, batch->a_codes, values);
}

void workload_create(struct workload *work, const struct bench_case *recipe)
{
	uint32_t columns = 0;

	*work = (struct workload){ .recipe = recipe, .pool = pool() };
	for (; work->count < MAX_BATCHES && recipe->batches[work->count].k; work->count++) {
		struct batch *batch = &work->batches[work->count];

		batch->shape = &recipe->batches[work->count];
		batch->k = batch->shape->k;
		batch->k_padded = roundup(batch->k, POOL_RUN);
		for (size_t i = 0; i < MAX_WIDTHS; i++)
			batch->n += batch->shape->widths[i];
		route(batch, recipe, !work->count);
		for (uint32_t i = 0; i < batch->count; i++, columns += batch->n)
			batch->matmuls[i].first_column = columns;
		fill(batch, recipe->kind, work->count ? batch[-1].gated : NULL);
	}
}

void workload_destroy(struct workload *work)
{
	for (struct batch *batch = work->batches; batch < work->batches + work->count; batch++) {
		for (uint32_t i = 0; i < batch->count; i++) {
			free(batch->matmuls[i].a_rows);
			free(batch->matmuls[i].c_rows);
		}
		if (batch == work->batches || !batch[-1].gated)
			free(batch->a);
		free(batch->c);
		free(batch->gated);
		free(batch->a_codes);
	}
}

void workload_spoil(const struct workload *work)
{
	for (const struct batch *b = work->batches; b < work->batches + work->count; b++) {
		memset(b->c, 0x7f, b->c_rows * b->n * sizeof(*b->c));
		if (b->gated)
			memset(b->gated, 0x7f, b->c_rows * b->n / 2 * sizeof(*b->gated));
	}
}

/* Returns the true value of a cell of C, and in @slack how far off an arm's may be. */
static double product(const struct workload *work, const struct batch *batch,
		      const struct matmul *matmul, uint32_t row, uint32_t column, double *slack)
{
	size_t a = (size_t)matmul->a_rows[row] * batch->k_padded;
	const float *b = work->pool + workload_window(matmul, column);
	double sum = 0, squares = 0;

	*slack = 0;
	if (batch->a_codes) {
		for (size_t i = 0; i < batch->k; i++)
			sum += batch->a_codes[a + i] * workload_int4(b[i]);
		return sum;
	}
	for (size_t i = 0; i < batch->k; i++) {
		sum += (double)batch->a[a + i] * b[i];
		squares += (double)batch->a[a + i] * batch->a[a + i];
	}
	/* A few weights are clipped by int4, which counts only where K is short. */
	*slack = DEVIATIONS * rounding[work->recipe->kind] * (sqrt(squares) + DEVIATIONS);
	return sum;
}

static bool is_right(const struct workload *work, const struct batch *batch,
		     const struct matmul *matmul, uint32_t row, uint32_t column)
{
	size_t c = (size_t)matmul->c_rows[row] * batch->n;
	double slack, gate, up;

	if (!batch->gated) {
		double sum = product(work, batch, matmul, row, column, &slack);

		if (batch->a_codes)
			return sum == ((const int32_t *)batch->c)[c + column];
		return fabs(batch->c[c + column] - sum) <= slack;
	}
	gate = product(work, batch, matmul, row, workload_column(batch, 0, column), &slack);
	up = product(work, batch, matmul, row, workload_column(batch, 1, column), &slack);
	gate /= 1 + exp(-gate);
	return fabs(batch->gated[c / 2 + column] - gate * up) <=
	       slack * (fabs(gate) + SILU_SLOPE * (fabs(up) + slack));
}

bool workload_grade(const struct workload *work)
{
	for (const struct batch *b = work->batches; b < work->batches + work->count; b++) {
		uint32_t n = b->gated ? b->n / 2 : b->n;

		for (const struct matmul *m = b->matmuls; m < b->matmuls + b->count; m++) {
			for (uint32_t i = 0; m->m && i < MAX(m->m, n); i++) {
				if (!is_right(work, b, m, i % m->m, i % n))
					return false;
			}
		}
	}
	return true;
}
