// SPDX-License-Identifier: GPL-2.0-only
#include "workload.h"

#include <math.h>

#include "../lib/random.h"
#include "../lib/reference.h"
#include "bench.h"

#define LEVELS 256
/* A channel's largest weight, which sets its scale, is about this many standard deviations. */
#define LARGEST 3.5

static size_t value_bytes(const struct recipe *recipe)
{
	return recipe->type == ORK_F16 ? 2 : 1;
}

static size_t c_bytes(const struct workload *work, size_t i)
{
	return sizeof(int32_t) * work->ops[i].m * work->sources[i].n;
}

static bool owns_a(const struct workload *work, size_t i)
{
	return !i || work->ops[i].a != work->ops[i - 1].a;
}

static double normal_quantile(double share)
{
	double x = 0;

	for (int i = 0; i < 20; i++)
		x -= (0.5 * erfc(-x * M_SQRT1_2) - share) * sqrt(2 * M_PI) * exp(x * x / 2);
	return x;
}

/* Normally distributed, and quantised as a model's are. That decides int4's K-slice. */
static void *make_weights(const struct recipe *recipe, struct rng *rng, size_t count)
{
	uint8_t *bytes = must_alloc(count, value_bytes(recipe));
	double top = recipe->type == ORK_I4 ? 7 : INT8_MAX;
	uint16_t *halves = (uint16_t *)bytes, levels[LEVELS];

	for (int i = 0; i < LEVELS; i++) {
		double x = normal_quantile((i + 0.5) / LEVELS);

		levels[i] = recipe->type == ORK_F16 ? ref_float_to_f16((float)(0.02 * x))
						    : (uint16_t)lrint(x * top / LARGEST);
	}
	rng_fill_i8(rng, (int8_t *)bytes, count);
	if (recipe->type == ORK_F16)
		for (size_t i = count; i--;)
			halves[i] = levels[bytes[i]];
	else
		for (size_t i = 0; i < count; i++)
			bytes[i] = (uint8_t)levels[bytes[i]];
	return bytes;
}

static void *make_activations(const struct recipe *recipe, struct rng *rng, size_t count)
{
	void *values = must_alloc(count, value_bytes(recipe));

	if (recipe->type == ORK_F16)
		rng_fill_f16(rng, values, count);
	else if (recipe->type == ORK_I4 && !(recipe->op_flags & ORK_OP_W4A8))
		rng_fill_i4(rng, values, count);
	else
		rng_fill_i8(rng, values, count);
	return values;
}

static void add_batch(struct workload *work, const struct shape *shape, struct rng *rng)
{
	const struct recipe *recipe = work->recipe;

	for (uint32_t i = 0; i < shape->count; i++, work->count++) {
		uint32_t n = i && shape->later_n ? shape->later_n : shape->n;
		struct ork_op *op = &work->ops[work->count];

		MUST(work->count < MAX_OPS);
		work->sources[work->count] = (struct ork_weight_source){
			.type = recipe->type,
			.k = shape->k,
			.n = n,
			.data = make_weights(recipe, rng, (size_t)shape->k * n),
		};
		op->m = shape->m;
		op->flags = recipe->op_flags;
		op->a = i && shape->one_a
				? op[-1].a
				: make_activations(recipe, rng, (size_t)shape->m * shape->k);
		op->c = must_alloc(1, c_bytes(work, work->count));
	}
	work->first[++work->batches] = work->count;
}

struct ork_context *workload_pack(const struct workload *work, enum ork_check check,
				  struct ork_op *ops)
{
	struct ork_options options = { .flags = work->recipe->option_flags, .check = check };
	struct ork_context *context;
	struct ork_error err;

	must_work(ork_context_create(&options, &context, &err), &err);
	for (size_t i = 0; i < work->count; i++) {
		struct ork_weight *weight;

		must_work(ork_weight_pack(context, &work->sources[i], &weight, &err), &err);
		ops[i] = work->ops[i];
		ops[i].weight = weight;
	}
	return context;
}

struct workload *workload_create(const struct recipe *recipe)
{
	struct workload *work = must_alloc(1, sizeof(*work));
	struct rng rng = { 1 };

	work->recipe = recipe;
	for (size_t i = 0; i < MAX_SHAPES && recipe->shapes[i].count; i++)
		add_batch(work, &recipe->shapes[i], &rng);
	work->context = workload_pack(work, ORK_CHECK_AUTO, work->ops);
	return work;
}

void workload_destroy(struct workload *work)
{
	ork_context_destroy(work->context);
	for (size_t i = work->count; i--;) {
		if (owns_a(work, i))
			free((void *)work->ops[i].a);
		free(work->ops[i].c);
		free((void *)work->sources[i].data);
		free(work->graded[i]);
	}
	free(work);
}

/* The reference takes seconds in the VM, so a result that equals one that passed is let off. */
static bool grade(struct workload *work, size_t i)
{
	const struct ork_weight_source *b = &work->sources[i];
	const struct ork_op *op = &work->ops[i];

	if (work->graded[i] && !memcmp(op->c, work->graded[i], c_bytes(work, i)))
		return true;
	if (b->type == ORK_F16 ? ref_wrong_f16(op->a, b->data, op->c, op->m, b->k, b->n)
			       : ref_wrong_int(op->a, b->data, op->c, op->m, b->k, b->n))
		return false;
	if (!work->graded[i])
		work->graded[i] = must_alloc(1, c_bytes(work, i));
	memcpy(work->graded[i], op->c, c_bytes(work, i));
	return true;
}

bool workload_grade(struct workload *work)
{
	bool right = true;

	for (size_t i = 0; i < work->count; i++) {
		right = right && grade(work, i);
		memset(work->ops[i].c, 0x7f, c_bytes(work, i));
	}
	return right;
}

double workload_operations(const struct workload *work)
{
	double operations = 0;

	for (size_t i = 0; i < work->count; i++)
		operations += 2.0 * work->ops[i].m * work->sources[i].k * work->sources[i].n;
	return operations;
}

/* Activations are cleaned. What each K-slice's tasks write is cleaned, and then invalidated. */
double workload_cache_bytes(const struct workload *work)
{
	bool int4 = work->recipe->type == ORK_I4;
	double split = work->recipe->op_flags & ORK_OP_W4A8 ? 2 : 1, bytes = 0;

	for (size_t i = 0; i < work->count; i++) {
		double rows = split * work->ops[i].m;
		struct ork_weight_info info;

		ork_weight_describe(work->ops[i].weight, &info);
		if (owns_a(work, i))
			bytes += rows * info.k * (int4 ? 0.5 : (double)value_bytes(work->recipe));
		bytes += 2 * rows * info.n * ceil((double)info.k / info.k_slice) * (int4 ? 2 : 4);
	}
	return bytes;
}
