// SPDX-License-Identifier: MIT
#include "layer.h"

#include "reference.h"

const double layer_tolerance[PRECISIONS] = {
	[ORK_PRECISION_FP16] = 0.0005,
	[ORK_PRECISION_INT8] = 0.02,
	[ORK_PRECISION_INT4] = 0.2,
};

void layer_fill(struct layer *l)
{
	struct rng rng = { l->seed + ((uint64_t)l->m << 42) + ((uint64_t)l->k << 21) + l->n };

	l->a = must_alloc((size_t)l->m * l->k, sizeof(float));
	l->b = must_alloc((size_t)l->k * l->n, sizeof(float));
	l->c = must_alloc((size_t)l->m * l->n, sizeof(float));
	rng_fill_normal(&rng, l->a, (size_t)l->m * l->k, 1);
	rng_fill_normal(&rng, l->b, (size_t)l->k * l->n, 0.02F);
	for (size_t k = rng_range(&rng, 0, 199); k < l->k; k += 200)
		for (size_t m = 0; m < l->m; m++)
			l->a[m * l->k + k] *= 60;
}

void layer_scale(struct layer *l, float a_factor, float b_factor)
{
	for (size_t i = 0; i < (size_t)l->m * l->k; i++)
		l->a[i] *= a_factor;
	for (size_t i = 0; i < (size_t)l->k * l->n; i++)
		l->b[i] *= b_factor;
}

void layer_make_loud(struct layer *l, float factor)
{
	for (size_t third = 1; third < 3 && l->k > 2; third++) {
		size_t k = l->k * third / 3;

		for (size_t m = 0; m < l->m; m++)
			l->a[m * l->k + k] *= factor;
		for (size_t n = 0; n < l->n; n++)
			l->b[k * l->n + n] /= factor;
	}
}

struct ork_linear_source layer_source(const struct layer *l)
{
	return (struct ork_linear_source){
		.precision = l->precision, .k = l->k, .n = l->n, .group = l->group, .data = l->b
	};
}

void layer_pack(struct layer *layers, size_t count, struct ork_context *context)
{
	struct ork_linear_source *sources = must_alloc(count, sizeof(*sources));
	struct ork_linear **packed = must_alloc(count, sizeof(struct ork_linear *));
	struct ork_error error;

	for (size_t i = 0; i < count; i++) {
		if (!layers[i].b)
			layer_fill(&layers[i]);
		sources[i] = layer_source(&layers[i]);
	}
	if (ork_linear_pack(context, sources, count, NULL, packed, &error))
		must_fail(__FILE__, __LINE__, error.message);
	for (size_t i = 0; i < count; i++)
		layers[i].linear = packed[i];
	free(packed);
	free(sources);
}

size_t layer_c_bytes(const struct layer *l)
{
	return (size_t)l->m * l->n * sizeof(float);
}

struct ork_linear_op layer_op(struct layer *l)
{
	memset(l->c, 0xfb, layer_c_bytes(l));
	return (struct ork_linear_op){ .layer = l->linear, .m = l->m, .a = l->a, .c = l->c };
}

int layer_run(struct layer *l, struct ork_context *context)
{
	struct ork_linear_op op = layer_op(l);

	return ork_linear_run(context, &op, 1, NULL, &l->report, &l->error);
}

double layer_error(const struct layer *l)
{
	return ref_relative_error(l->a, l->b, l->c, l->m, l->k, l->n);
}

void layer_free(struct layer *l)
{
	ork_linear_destroy(l->linear);
	free(l->a);
	free(l->b);
	free(l->c);
}

bool layer_passes(struct layer l, struct ork_context *context)
{
	double error;
	bool passed;
	int ret;

	layer_pack(&l, 1, context);
	ret = layer_run(&l, context);
	error = layer_error(&l);
	passed = !ret && error <= layer_tolerance[l.precision];
	if (!passed)
		printf("# precision %u, group %u, %ux%ux%u: off by %g. %s\n", l.precision, l.group,
		       l.m, l.k, l.n, error, ret ? l.error.message : "");
	layer_free(&l);
	return passed;
}
