// SPDX-License-Identifier: MIT
/*
 * Usage: stored write|read
 *
 * An application that keeps its weights in the current directory. It uses only what the last
 * release had. "read" loads each file, multiplies by it, and saves it again to the same bytes.
 */
#include <ork/ork.h>
#include <ork_npu.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/must.h"
#include "lib/random.h"
#include "lib/reference.h"

#define M 5
#define N 128
#define MAX_K 11008

/* The release cut these into one slice or several, and not always as today's library does. */
static const int depths[] = { 96, 896, 2080, 4096, 4864, MAX_K };

static bool writing;
static struct rng rng = { 1 };
static uint16_t a[M * MAX_K], b[MAX_K * N];
static float floats[MAX_K * N];
static int32_t c[M * N];
static char stored[2 * sizeof(b)], again[sizeof(stored)];

/* Writes @size bytes of stored[], or reads it and returns its size. */
static size_t file(const char *kind, int type, int k, size_t size)
{
	char name[64];
	FILE *stream;

	snprintf(name, sizeof(name), "%s-%d-%d", kind, type, k);
	puts(name);
	stream = fopen(name, writing ? "wb" : "rb");
	MUST(stream);
	size = writing ? fwrite(stored, 1, size, stream) : fread(stored, 1, sizeof(stored), stream);
	MUST(size && !fclose(stream));
	return size;
}

static void fill(int type, void *values, size_t count)
{
	if (type == ORK_F16)
		rng_fill_f16(&rng, values, count);
	else
		(type == ORK_I4 ? rng_fill_i4 : rng_fill_i8)(&rng, values, count);
}

static void grade(int type, int k)
{
	if (type == ORK_F16)
		MUST(!ref_wrong_f16(a, b, (void *)c, M, k, N));
	else
		MUST(!ref_wrong_int((void *)a, (void *)b, c, M, k, N));
	memset(c, 0, sizeof(c));
}

static void saved_weight(struct ork_context *context, int type, int k)
{
	struct ork_weight_source source = { .type = type, .k = k, .n = N, .data = b };
	struct ork_weight_info info = { 0 };
	struct ork_weight *weight;
	size_t size;

	if (writing)
		MUST(!ork_source_describe(&source, &info, NULL) &&
		     !ork_source_save(&source, stored, sizeof(stored), NULL));
	size = file("saved", type, k, info.saved_bytes);
	MUST(!ork_weight_load(context, stored, size, &weight, NULL));
	MUST(!ork_matmul(context, weight, M, a, c, NULL));
	grade(type, k);
	MUST(!ork_weight_save(weight, again, size, NULL) && !memcmp(again, stored, size));
	ork_weight_destroy(weight);
}

static void dump(ork_npu *npu, int type, int k)
{
	size_t size = 0;
	ork_w *w;

	if (writing) {
		if (type == ORK_F16)
			w = ork_f16_mm_pack(npu, k, N, (void *)b);
		else
			w = (type == ORK_I4 ? ork_i4_mm_pack : ork_i8_mm_pack)(npu, k, N,
									       (void *)b);
		size = ork_w_dump(w, stored, sizeof(stored));
		ork_w_free(w);
	}
	size = file("dump", type, k, size);
	if (type == ORK_F16) {
		w = ork_f16_mm_load(npu, k, N, stored, size);
		MUST(w && !ork_f16_mm_run(npu, w, M, (void *)a, (void *)c));
	} else {
		w = (type == ORK_I4 ? ork_i4_mm_load : ork_i8_mm_load)(npu, k, N, stored, size);
		MUST(w &&
		     !(type == ORK_I4 ? ork_i4_mm_run : ork_i8_mm_run)(npu, w, M, (void *)a, c));
	}
	grade(type, k);
	MUST(ork_w_dump(w, again, size) == size && !memcmp(again, stored, size));
	ork_w_free(w);
}

/* The codes are the library's choice, so the sums are held to those that the writer got. */
static void i4a8_blob(ork_npu *npu, int k)
{
	size_t size = 0;
	ork_w *w;

	rng_fill_normal(&rng, floats, (size_t)k * N, 1);
	fill(ORK_I8, a, (size_t)M * k);
	if (writing) {
		w = ork_i4a8_mm_pack(npu, k, N, floats, NULL);
		size = ork_i4a8_w_dump(w, stored, sizeof(stored));
		ork_w_free(w);
	}
	size = file("i4a8", 0, k, size);
	w = ork_i4a8_mm_load(npu, k, N, stored, size);
	MUST(w && !ork_i8_mm_run(npu, w, M, (void *)a, c));
	MUST(ork_i4a8_w_dump(w, again, size) == size && !memcmp(again, stored, size));
	ork_w_free(w);
	memcpy(stored, c, sizeof(c));
	MUST(file("sums", 0, k, sizeof(c)) == sizeof(c) && !memcmp(stored, c, sizeof(c)));
}

int main(int argc, char **argv)
{
	ork_npu *npu = ork_npu_init();
	struct ork_context *context;

	MUST(argc == 2 && npu && !ork_context_create(NULL, &context, NULL));
	writing = !strcmp(argv[1], "write");
	for (size_t i = 0; i < sizeof(depths) / sizeof(depths[0]); i++) {
		int k = depths[i];

		for (int type = ORK_I8; type <= ORK_I4; type++) {
			fill(type, a, (size_t)M * k);
			fill(type, b, (size_t)k * N);
			saved_weight(context, type, k);
			dump(npu, type, k);
		}
		i4a8_blob(npu, k);
	}
	ork_context_destroy(context);
	ork_npu_free(npu);
	return 0;
}
