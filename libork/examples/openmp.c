// SPDX-License-Identifier: MIT
/*
 * A float layer whose packing and unpacking are spread over OpenMP's threads.
 *
 *     cc -fopenmp openmp.c $(pkg-config --cflags --libs libork) -lm
 */
#include <math.h>
#include <ork/linear.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	M = 128,
	K = 1024,
	N = 512
};

/* As in PyTorch, B has a row for each output. */
static float a[M][K], b[N][K], c[M][N];

/* Four threads, for the RK3588's four fast cores. */
static void parallel_for(void *pool, size_t count, void (*work)(void *arg, size_t i), void *arg)
{
	(void)pool;
#pragma omp parallel for schedule(dynamic) num_threads(4)
	for (size_t i = 0; i < count; i++)
		work(arg, i);
}

static int multiply(struct ork_context *context, struct ork_error *err)
{
	const struct ork_threads threads = { .parallel_for = parallel_for };
	const struct ork_linear_source source = { .precision = ORK_PRECISION_INT8,
						  .k = K,
						  .n = N,
						  .data = b,
						  .k_stride = 1,
						  .n_stride = K };
	struct ork_linear_op op = { .m = M, .a = a[0], .c = c[0] };
	struct ork_linear *layer;

	if (ork_linear_pack(context, &source, 1, &threads, &layer, err))
		return err->code;
	op.layer = layer;
	return ork_linear_run(context, &op, 1, &threads, NULL, err);
}

static double relative_error(void)
{
	double error = 0, size = 0;

	for (int i = 0; i < M * N; i++) {
		double exact = 0;

		for (int k = 0; k < K; k++)
			exact += (double)a[i / N][k] * b[i % N][k];
		error += pow(c[i / N][i % N] - exact, 2);
		size += exact * exact;
	}
	return sqrt(error / size);
}

int main(void)
{
	struct ork_context *context = NULL;
	struct ork_error err;
	int failed;

	for (int i = 0; i < M * K; i++)
		a[i / K][i % K] = (float)(drand48() - 0.5);
	for (int i = 0; i < N * K; i++)
		b[i / K][i % K] = (float)(drand48() - 0.5);
	failed = ork_context_create(NULL, &context, &err) || multiply(context, &err);
	ork_context_destroy(context);
	if (failed) {
		fprintf(stderr, "openmp: %s\n", err.message);
		return 1;
	}
	printf("int8 is within %.0f%% of the exact product\n", ceil(100 * relative_error()));
	return 0;
}
