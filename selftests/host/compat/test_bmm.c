// SPDX-License-Identifier: MIT
#include "harness.h"

/* @count matmuls of the shape of @p, whose own operands hold one of them at a time. */
struct operands {
	struct problem p;
	int count;
	char *a, *b, *c;
};

static struct operands draw_operands(enum type type, int count, int m, int k, int n)
{
	struct operands o = { .p = draw(type, m, k, n), .count = count };

	o.a = scratch((size_t)count * m * k, input_bytes(type));
	o.b = scratch((size_t)count * k * n, input_bytes(type));
	o.c = scratch((size_t)count * m * n, 4);
	fill_random(type, o.a, (size_t)count * m * k);
	fill_random(type, o.b, (size_t)count * k * n);
	return o;
}

static int bmm(const struct operands *o, const ork_bmm_strides *s)
{
	const void *a = o->a, *b = o->b;
	int m = o->p.m, k = o->p.k, n = o->p.n;
	void *c = o->c;

	switch (o->p.type) {
	case I8:
		return s ? ork_i8_bmm_strided(ctx, o->count, m, k, n, a, b, c, s)
			 : ork_i8_bmm(ctx, o->count, m, k, n, a, b, c);
	case I4:
		return s ? ork_i4_bmm_strided(ctx, o->count, m, k, n, a, b, c, s)
			 : ork_i4_bmm(ctx, o->count, m, k, n, a, b, c);
	default:
		return s ? ork_bmm_fp16_strided(ctx, o->count, m, k, n, a, b, c, s)
			 : ork_bmm_fp16(ctx, o->count, m, k, n, a, b, c);
	}
}

static ork_bmm_strides dense_strides(const struct problem *p)
{
	long m = p->m, k = p->k, n = p->n;

	return (ork_bmm_strides){ k, 1, n, 1, n, 1, m * k, k * n, m * n };
}

static void gather(void *to, const char *from, long bytes, long rows, long columns, long start,
		   long row_stride, long column_stride)
{
	for (long i = 0; i < rows * columns; i++)
		memcpy((char *)to + i * bytes,
		       from + (start + i / columns * row_stride + i % columns * column_stride) *
				       bytes,
		       bytes);
}

/* One matmul of the batch, made dense. */
static const struct problem *member(const struct operands *o, ork_bmm_strides s, int index)
{
	const struct problem *p = &o->p;
	long bytes = (long)input_bytes(p->type);

	gather(p->a, o->a, bytes, p->m, p->k, index * s.abs, s.as_m, s.as_k);
	gather(p->b, o->b, bytes, p->k, p->n, index * s.bbs, s.bs_k, s.bs_n);
	gather(p->c, o->c, 4, p->m, p->n, index * s.cbs, s.cs_m, s.cs_n);
	return p;
}

static void grade_all(const struct operands *o, ork_bmm_strides s)
{
	for (int i = 0; i < o->count; i++)
		assert_int_equal(wrong_cells(member(o, s, i)), 0);
}

static void dense_batches_of_any_length_run(void **state)
{
	static const int counts[] = { 1, 3, 32, 71 };
	struct operands fused = draw_operands(F16, 4, 8, 64, 16);

	for (enum type type = 0; type < TYPES; type++) {
		for (size_t i = 0; i < COUNT(counts); i++) {
			struct operands o = draw_operands(type, counts[i], 5, 40, 24);

			assert_int_equal(bmm(&o, NULL), 0);
			grade_all(&o, dense_strides(&o.p));
		}
	}
	assert_int_equal(ork_bmm_fp16_fused(ctx, 4, 8, 64, 16, (void *)fused.a, (void *)fused.b,
					    (void *)fused.c),
			 0);
	grade_all(&fused, dense_strides(&fused.p));
}

static void strides_are_followed(void **state)
{
	enum {
		H = 3,
		M = 4,
		K = 64,
		N = 32
	};
	static const ork_bmm_strides layouts[] = {
		/* Attention: heads interleaved in A and C, and B transposed. */
		{ H * K, 1, 1, K, H * N, 1, K, K * N, N },
		/* A and C transposed, and one B for all. */
		{ 1, M, N, 1, 1, M, M * K, 0, M * N },
		/* The batch innermost. */
		{ H * K, H, H * N, H, H * N, H, 1, 1, 1 },
	};

	for (enum type type = 0; type < TYPES; type++) {
		const ork_bmm_strides backwards = {
			-K, -1, -N, -1, -N, -1, -M * K, -K * N, -M * N
		};
		struct operands o = draw_operands(type, H, M, K, N);

		for (size_t i = 0; i < COUNT(layouts); i++) {
			assert_int_equal(bmm(&o, &layouts[i]), 0);
			grade_all(&o, layouts[i]);
		}
		o.a += (H * M * K - 1) * input_bytes(type);
		o.b += (H * K * N - 1) * input_bytes(type);
		o.c += (H * M * N - 1) * 4;
		assert_int_equal(bmm(&o, &backwards), 0);
		grade_all(&o, backwards);
	}
}

static void a_late_failure_poisons_the_early_results_too(void **state)
{
	struct operands o = draw_operands(I4, 40, 2, 32, 64);

	o.b[39 * 32 * 64] = 100;
	refuses(bmm(&o, NULL), -2, "ork_i4_bmm: ");
	for (int i = 0; i < o.count; i++)
		assert_true(poisoned(member(&o, dense_strides(&o.p), i)));
}

static void bad_batches_are_refused(void **state)
{
	struct operands good = draw_operands(F16, 2, 2, 32, 16), o = good;
	ork_bmm_strides s = dense_strides(&o.p);

	o.b = NULL;
	refuses(bmm(&o, NULL), -2, "B is NULL");
	assert_true(poisoned(member(&good, s, 1)));
	o = good;
	o.count = 0;
	refuses(bmm(&o, &s), -2, "nbatch is 0");
	o = good;
	o.c = o.b + 64;
	refuses(bmm(&o, NULL), -1, "C overlaps A or B");
	s.bs_k = s.bs_n = 0;
	refuses(bmm(&good, &s), -2, "bs_k and bs_n are both 0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(dense_batches_of_any_length_run),
		TEST(strides_are_followed),
		TEST(a_late_failure_poisons_the_early_results_too),
		TEST(bad_batches_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
