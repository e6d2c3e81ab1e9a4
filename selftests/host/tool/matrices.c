// SPDX-License-Identifier: MIT
/*
 * For the shell tests: "matrices a|b KIND M K N" prints an operand's raw values, and
 * "matrices grade KIND M K N" reads a raw product and fails unless it is right.
 * KIND is i8, f16, i4 or w4a8. A float layer prints as f4 or f8, and is graded as as-PRECISION.
 */
#include <stdbool.h>

#include "lib/layer.h"
#include "lib/must.h"
#include "lib/random.h"
#include "lib/reference.h"

static void *operand(const char *kind, size_t count, uint64_t seed)
{
	void *values = must_alloc(count, sizeof(uint16_t));
	struct rng rng = { seed };

	if (!strcmp(kind, "f16"))
		rng_fill_f16(&rng, values, count);
	else
		(strcmp(kind, "i8") ? rng_fill_i4 : rng_fill_i8)(&rng, values, count);
	return values;
}

static void print_floats(const float *values, size_t count, bool wide)
{
	for (size_t i = 0; i < count; i++) {
		if (wide)
			fwrite(&(double){ values[i] }, sizeof(double), 1, stdout);
		else
			fwrite(&values[i], sizeof(float), 1, stdout);
	}
}

/* A finer precision than the one asked for is wrong too. */
static int float_layer(const char *action, const char *kind, struct layer l)
{
	bool wrong = false;

	layer_fill(&l);
	if (!strcmp(action, "a")) {
		print_floats(l.a, (size_t)l.m * l.k, !strcmp(kind, "f8"));
	} else if (!strcmp(action, "b")) {
		print_floats(l.b, (size_t)l.k * l.n, !strcmp(kind, "f8"));
	} else {
		size_t p = !strcmp(kind, "as-int8") + 2 * !strcmp(kind, "as-int4");

		MUST(fread(l.c, layer_c_bytes(&l), 1, stdin) == 1 && getchar() == EOF);
		wrong = !(layer_error(&l) <= layer_tolerance[p]) ||
			(p && layer_error(&l) <= layer_tolerance[p - 1]);
	}
	layer_free(&l);
	return wrong;
}

int main(int argc, char **argv)
{
	size_t m, k, n, wrong = 0;
	void *a, *b, *c;
	bool f16;

	MUST(argc == 6);
	f16 = !strcmp(argv[2], "f16");
	m = strtoul(argv[3], NULL, 10);
	k = strtoul(argv[4], NULL, 10);
	n = strtoul(argv[5], NULL, 10);
	if (!strcmp(argv[2], "f4") || !strcmp(argv[2], "f8") || !strncmp(argv[2], "as-", 3))
		return float_layer(argv[1], argv[2], LAYER(0, m, k, n));
	a = operand(strcmp(argv[2], "w4a8") ? argv[2] : "i8", m * k, 1);
	b = operand(argv[2], k * n, 2);
	c = must_alloc(m * n, sizeof(int32_t));
	if (!strcmp(argv[1], "a")) {
		fwrite(a, f16 ? 2 : 1, m * k, stdout);
	} else if (!strcmp(argv[1], "b")) {
		fwrite(b, f16 ? 2 : 1, k * n, stdout);
	} else {
		MUST(fread(c, sizeof(int32_t), m * n, stdin) == m * n && getchar() == EOF);
		wrong = f16 ? ref_wrong_f16(a, b, c, m, k, n) : ref_wrong_int(a, b, c, m, k, n);
	}
	free(a);
	free(b);
	free(c);
	return wrong != 0;
}
