// SPDX-License-Identifier: MIT
/*
 * Saved weights of version 1, and the compatibility layer's dumps and i4a8 blobs. Each is loaded,
 * multiplied by, and saved again to the same bytes. It uses only what release 1.0 had.
 */
#include <ork/ork.h>
#include <ork_npu.h>

#include "lib/must.h"
#include "lib/random.h"
#include "lib/reference.h"
#include "sample.h"

#define M SAMPLE_ROWS
/* Two slices in every type, where later releases may choose one. */
#define DEEP 1120
#define NARROW 3

struct sample {
	const char *name;
	uint32_t type, k, n;
	uint32_t group; /* with scales, unless 0 */
};

static const struct sample weights[] = {
	{ "weight1-int8-deep", ORK_I8, DEEP, NARROW, 0 },
	{ "weight1-fp16-deep", ORK_F16, DEEP, NARROW, 0 },
	{ "weight1-int4-deep", ORK_I4, DEEP, NARROW, 0 },
	{ "weight1-int8-groups", ORK_I8, 90, 70, 64 },
	{ "weight1-fp16-wide", ORK_F16, 90, 20, 0 },
	{ "weight1-int4-groups", ORK_I4, 90, 70, 64 },
};

static const struct sample dumps[] = {
	{ "dump-int8", ORK_I8, DEEP, NARROW, 0 },
	{ "dump-fp16", ORK_F16, DEEP, NARROW, 0 },
	{ "dump-int4", ORK_I4, DEEP, NARROW, 0 },
};

static bool writing;
static uint16_t a[M * DEEP], b[DEEP * SAMPLE_MAX_N];
static int32_t c[M * SAMPLE_MAX_N];
static char stored[SAMPLE_MAX_BYTES], again[SAMPLE_MAX_BYTES];

static void fill(struct rng *rng, uint32_t type, void *values, size_t count)
{
	if (type == ORK_F16)
		rng_fill_f16(rng, values, count);
	else
		(type == ORK_I4 ? rng_fill_i4 : rng_fill_i8)(rng, values, count);
}

static void draw(const struct sample *s)
{
	struct rng rng = { s->k + s->type };

	fill(&rng, s->type, a, (size_t)M * s->k);
	fill(&rng, s->type, b, (size_t)s->k * s->n);
	memset(c, 0, sizeof(c));
}

static void grade(const struct sample *s)
{
	if (s->type == ORK_F16)
		MUST(!ref_wrong_f16(a, b, (void *)c, M, s->k, s->n));
	else
		MUST(!ref_wrong_int((void *)a, (void *)b, c, M, s->k, s->n));
}

static void saved_weight(struct ork_context *context, const struct sample *s)
{
	struct ork_op scaled = { .m = M, .flags = ORK_OP_SCALED, .a = a, .c = c };
	struct ork_weight_info info = { 0 };
	struct ork_weight *weight;
	size_t size;

	draw(s);
	if (writing) {
		float scales[2 * SAMPLE_MAX_N];
		const struct ork_weight_source source = { .type = s->type,
							  .k = s->k,
							  .n = s->n,
							  .group = s->group,
							  .data = b,
							  .scales = s->group ? scales : NULL };

		rng_fill_normal(&(struct rng){ 1 }, scales, sizeof(scales) / sizeof(*scales), 1);
		MUST(!ork_source_describe(&source, &info, NULL) &&
		     !ork_source_save(&source, stored, sizeof(stored), NULL));
	}
	size = sample_stored(s->name, stored, info.saved_bytes);
	MUST(!ork_weight_load(context, stored, size, &weight, NULL));
	MUST(!ork_matmul(context, weight, M, a, c, NULL));
	grade(s);
	scaled.weight = weight;
	if (s->group)
		MUST(!ork_matmul_batch(context, &scaled, 1, NULL, NULL, NULL));
	sample_results(s->name, c, s->n, s->type == ORK_F16);
	MUST(!ork_weight_save(weight, again, size, NULL) && !memcmp(again, stored, size));
	ork_weight_destroy(weight);
}

static void dump(ork_npu *npu, const struct sample *s)
{
	const bool int4 = s->type == ORK_I4;
	const int k = (int)s->k, n = (int)s->n;
	size_t size = 0;
	ork_w *w;

	draw(s);
	if (writing) {
		if (s->type == ORK_F16)
			w = ork_f16_mm_pack(npu, k, n, (void *)b);
		else
			w = (int4 ? ork_i4_mm_pack : ork_i8_mm_pack)(npu, k, n, (void *)b);
		size = ork_w_dump(w, stored, sizeof(stored));
		ork_w_free(w);
	}
	size = sample_stored(s->name, stored, size);
	if (s->type == ORK_F16) {
		w = ork_f16_mm_load(npu, k, n, stored, size);
		MUST(w && !ork_f16_mm_run(npu, w, M, (void *)a, (void *)c));
	} else {
		w = (int4 ? ork_i4_mm_load : ork_i8_mm_load)(npu, k, n, stored, size);
		MUST(w && !(int4 ? ork_i4_mm_run : ork_i8_mm_run)(npu, w, M, (void *)a, c));
	}
	grade(s);
	sample_results(s->name, c, s->n, s->type == ORK_F16);
	MUST(ork_w_dump(w, again, size) == size && !memcmp(again, stored, size));
	ork_w_free(w);
}

/* The codes are the writer's choice, so the CPU's reference is the product of the floats. */
static void i4a8_blob(ork_npu *npu, const char *name, int nf4)
{
	enum {
		N = 8
	};
	static float x[M * DEEP], columns[N * DEEP], rows[DEEP * N], y[M * N];
	int8_t *codes = (void *)a;
	struct rng rng = { 1 };
	size_t size = 0;
	ork_w *w;

	rng_fill_normal(&rng, columns, (size_t)N * DEEP, 1);
	rng_fill_i8(&rng, codes, (size_t)M * DEEP);
	if (writing)
		size = ork_i4a8_pack_cpu_blob(npu, DEEP, N, columns, NULL, nf4, stored,
					      sizeof(stored));
	size = sample_stored(name, stored, size);
	w = ork_i4a8_mm_load(npu, DEEP, N, stored, size);
	MUST(w && !ork_i8_mm_run(npu, w, M, codes, c));
	for (int i = 0; i < M * DEEP; i++)
		x[i] = codes[i];
	for (int i = 0; i < DEEP * N; i++)
		rows[i] = columns[i % N * DEEP + i / N];
	for (int i = 0; i < M * N; i++)
		y[i] = (float)c[i] * ork_w_bscale(w)[i % N];
	MUST(ref_relative_error(x, rows, y, M, DEEP, N) < 0.2);
	sample_results(name, y, N, false);
	MUST(ork_i4a8_w_dump(w, again, size) == size && !memcmp(again, stored, size));
	ork_w_free(w);
}

int main(int argc, char **argv)
{
	ork_npu *npu = ork_npu_init();
	struct ork_context *context;

	writing = sample_start(argc, argv);
	MUST(npu && !ork_context_create(NULL, &context, NULL));
	for (size_t i = 0; i < sizeof(weights) / sizeof(*weights); i++)
		saved_weight(context, &weights[i]);
	for (size_t i = 0; i < sizeof(dumps) / sizeof(*dumps); i++)
		dump(npu, &dumps[i]);
	i4a8_blob(npu, "i4a8-uniform", 0);
	i4a8_blob(npu, "i4a8-nf4", 1);
	ork_context_destroy(context);
	ork_npu_free(npu);
	return 0;
}
