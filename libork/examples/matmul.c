// SPDX-License-Identifier: MIT
/*
 * A first matmul: pack a weight once, then multiply by it.
 *
 *     cc matmul.c $(pkg-config --cflags --libs libork)
 */
#include <ork/ork.h>
#include <stdio.h>

enum {
	M = 2,
	K = 3,
	N = 4
};

int main(void)
{
	const int8_t a[M][K] = { { 1, 2, 3 }, { -4, 5, -6 } };
	const int8_t b[K][N] = { { 1, 0, 0, 100 }, { 0, 1, 0, 100 }, { 0, 0, 1, 100 } };
	const struct ork_weight_source source = { .type = ORK_I8, .k = K, .n = N, .data = b };
	struct ork_context *context = NULL;
	struct ork_weight *weight;
	struct ork_error err;
	int32_t c[M][N];
	int failed;

	failed = ork_context_create(NULL, &context, &err) ||
		 ork_weight_pack(context, &source, &weight, &err) ||
		 ork_matmul(context, weight, M, a, c, &err);
	/* This frees the weight too. */
	ork_context_destroy(context);
	if (failed) {
		fprintf(stderr, "matmul: %s\n", err.message);
		return 1;
	}

	for (int m = 0; m < M; m++)
		printf("%4d %4d %4d %4d\n", c[m][0], c[m][1], c[m][2], c[m][3]);
	return 0;
}
