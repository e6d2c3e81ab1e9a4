// SPDX-License-Identifier: MIT
/*
 * Saved layers. Each gives the results that it gave, also once it is saved again in today's
 * version. It uses only what release 1.1 had.
 */
#include "lib/layer.h"
#include "lib/must.h"
#include "sample.h"

/* The deep ones have several slices. 2230 and 440 are rotated in blocks of all three sizes. */
static const struct sample {
	const char *name;
	uint32_t precision, k, n, group;
} samples[] = {
	{ "layer2-fp16-deep", ORK_PRECISION_FP16, 1100, 3, 0 },
	{ "layer2-int8-deep", ORK_PRECISION_INT8, 2230, 3, 0 },
	{ "layer2-int4-deep", ORK_PRECISION_INT4, 2230, 3, 0 },
	{ "layer2-fp16-wide", ORK_PRECISION_FP16, 70, 20, 0 },
	{ "layer2-int8-wide", ORK_PRECISION_INT8, 70, 70, 0 },
	{ "layer2-int4-wide", ORK_PRECISION_INT4, 70, 70, 0 },
	{ "layer2-int4-groups", ORK_PRECISION_INT4, 440, 70, 96 },
	/* With so few columns, the input scales differ widely. */
	{ "layer3-fp16", ORK_PRECISION_FP16, 70, 3, 0 },
	{ "layer3-int8", ORK_PRECISION_INT8, 440, 3, 0 },
	{ "layer3-int4-groups", ORK_PRECISION_INT4, 440, 3, 96 },
	{ "layer3-int4-deep", ORK_PRECISION_INT4, 2230, 3, 0 },
};

static char stored[SAMPLE_MAX_BYTES];

/* Moves the layer into stored[], and returns its size. */
static size_t save(struct layer *l)
{
	struct ork_linear_info info;

	ork_linear_describe(l->linear, &info);
	MUST(!ork_linear_save(l->linear, stored, sizeof(stored), NULL));
	ork_linear_destroy(l->linear);
	l->linear = NULL;
	return info.saved_bytes;
}

static void load_and_run(struct ork_context *context, struct layer *l, size_t size,
			 const char *name)
{
	const void *saved = stored;

	MUST(!ork_linear_load(context, &saved, &size, 1, &l->linear, NULL));
	MUST(!layer_run(l, context) && layer_error(l) <= layer_tolerance[l->precision]);
	sample_results(name, l->c, l->n, l->precision == ORK_PRECISION_FP16);
}

static void saved_layer(struct ork_context *context, const struct sample *s, bool writing)
{
	struct layer l = LAYER(s->precision, SAMPLE_ROWS, s->k, s->n, .group = s->group);
	struct rng rng = { s->k + s->precision };
	size_t size = 0;

	/* The samples' inputs must outlast any change to the other tests'. */
	layer_fill(&l);
	rng_fill_normal(&rng, l.a, (size_t)l.m * l.k, 3);
	rng_fill_normal(&rng, l.b, (size_t)l.k * l.n, 0.02F);
	if (writing) {
		layer_pack(&l, 1, context);
		size = save(&l);
	}
	load_and_run(context, &l, sample_stored(s->name, stored, size), s->name);
	load_and_run(context, &l, save(&l), s->name);
	layer_free(&l);
}

int main(int argc, char **argv)
{
	bool writing = sample_start(argc, argv);
	struct ork_context *context;

	MUST(!ork_context_create(NULL, &context, NULL));
	for (size_t i = 0; i < sizeof(samples) / sizeof(*samples); i++)
		saved_layer(context, &samples[i], writing);
	ork_context_destroy(context);
	return 0;
}
