// SPDX-License-Identifier: MIT
#include "trial.h"

#include <sys/param.h>

#include "reference.h"

static size_t group_rows(const struct trial *t)
{
	return t->group ? t->group : t->k;
}

static size_t groups(const struct trial *t)
{
	return howmany(t->k, group_rows(t));
}

size_t trial_value_bytes(const struct trial *t)
{
	return t->type == ORK_F16 ? 2 : 1;
}

static void *values(const struct trial *t, struct rng *rng, uint32_t type, size_t count)
{
	void *data = must_alloc(count, trial_value_bytes(t));

	if (type == ORK_F16)
		rng_fill_f16(rng, data, count);
	else
		(type == ORK_I8 ? rng_fill_i8 : rng_fill_i4)(rng, data, count);
	return data;
}

static float *scales(struct rng *rng, size_t count)
{
	float *data = must_alloc(count, sizeof(*data));

	for (size_t i = 0; i < count; i++)
		data[i] = ((float)rng_range(rng, 0, 2000000) - 1000000) / 777777;
	return data;
}

void trial_fill(struct trial *t)
{
	struct rng rng = { t->seed + ((uint64_t)t->m << 42) + ((uint64_t)t->k << 21) + t->n };

	t->a = values(t, &rng, t->flags & ORK_OP_W4A8 ? ORK_I8 : t->type, (size_t)t->m * t->k);
	t->b = values(t, &rng, t->type, (size_t)t->k * t->n);
	t->c = must_alloc((size_t)t->m * t->n, sizeof(int32_t));
	if (t->flags & ORK_OP_SCALED) {
		t->a_scales = scales(&rng, t->m * groups(t));
		t->b_scales = scales(&rng, groups(t) * t->n);
	}
}

void trial_soften(struct trial *t)
{
	int8_t *b = t->b;

	for (size_t i = 0; i < (size_t)t->k * t->n; i++)
		b[i] = (int8_t)(i % 61 ? b[i] / 3 : b[i]);
}

struct ork_weight_source trial_source(const struct trial *t)
{
	return (struct ork_weight_source){
		.type = t->type,
		.k = t->k,
		.n = t->n,
		.group = t->group,
		.data = t->b,
		.scales = t->b_scales,
	};
}

void trial_pack(struct trial *t, struct ork_context *context)
{
	struct ork_weight_source source;

	if (!t->b)
		trial_fill(t);
	source = trial_source(t);
	if (ork_weight_pack(context, &source, &t->weight, &t->error))
		printf("# %s\n", t->error.message);
	MUST(t->weight);
}

struct ork_op trial_op(struct trial *t)
{
	memset(t->c, 0xfb, (size_t)t->m * t->n * sizeof(int32_t));
	return (struct ork_op){
		.weight = t->weight,
		.m = t->m,
		.flags = t->flags,
		.a = t->a,
		.c = t->c,
		.a_scales = t->a_scales,
	};
}

int trial_run(struct trial *t, struct ork_context *context)
{
	struct ork_op op = trial_op(t);

	return ork_matmul_batch(context, &op, 1, NULL, &t->report, &t->error);
}

static size_t wrong_scaled(const struct trial *t, size_t row)
{
	const uint32_t *got = (const uint32_t *)t->c + row * t->n;
	int32_t *sums = must_alloc(t->n, sizeof(*sums));
	float *want = must_alloc(t->n, sizeof(*want));
	size_t wrong = 0;

	for (size_t g = 0, k = 0; k < t->k; g++, k += group_rows(t)) {
		ref_matmul_int((int8_t *)t->a + row * t->k + k, (int8_t *)t->b + k * t->n, sums, 1,
			       MIN(group_rows(t), t->k - k), t->n);
		for (size_t n = 0; n < t->n; n++)
			want[n] += ((float)sums[n] * t->a_scales[row * groups(t) + g]) *
				   t->b_scales[g * t->n + n];
	}
	for (size_t n = 0; n < t->n; n++) {
		uint32_t bits;

		memcpy(&bits, &want[n], sizeof(bits));
		wrong += bits != got[n];
	}
	free(want);
	free(sums);
	return wrong;
}

static size_t wrong_rows(const struct trial *t, size_t first, size_t count)
{
	const void *a = (char *)t->a + first * t->k * trial_value_bytes(t);
	const void *c = (int32_t *)t->c + first * t->n;
	size_t wrong = 0;

	if (t->type == ORK_F16)
		return ref_wrong_f16(a, t->b, c, count, t->k, t->n);
	if (!(t->flags & ORK_OP_SCALED))
		return ref_wrong_int(a, t->b, c, count, t->k, t->n);
	for (size_t row = first; row < first + count; row++)
		wrong += wrong_scaled(t, row);
	return wrong;
}

size_t trial_wrong(const struct trial *t)
{
	return wrong_rows(t, 0, t->m);
}

size_t trial_wrong_row(const struct trial *t, size_t row)
{
	return wrong_rows(t, row, 1);
}

void trial_free(struct trial *t)
{
	ork_weight_destroy(t->weight);
	free(t->a);
	free(t->b);
	free(t->c);
	free(t->a_scales);
	free(t->b_scales);
}

bool trial_passes(struct trial t, struct ork_context *context)
{
	const char *why = NULL;

	trial_pack(&t, context);
	if (trial_run(&t, context))
		why = t.error.message;
	else if (trial_wrong(&t))
		why = "wrong results";
	if (why)
		printf("# type %u, flags %u, group %u, %ux%ux%u: %s\n", t.type, t.flags, t.group,
		       t.m, t.k, t.n, why);
	trial_free(&t);
	return !why;
}
