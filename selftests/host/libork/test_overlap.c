// SPDX-License-Identifier: MIT
/* A run must not write what it reads, which it may have to read again. */
#include "fixture.h"

enum {
	M = 3,
	K = 4,
	N = 2,
	WORDS = 160
};

static uint32_t memory[WORDS];

struct marks {
	uint8_t reads[WORDS], writes[WORDS];
};

/* Rows at a random place. Returns the first. */
static void *place(struct rng *rng, uint8_t *marks, size_t rows, size_t width, size_t stride)
{
	size_t first = rng_range(rng, 0, WORDS - (rows - 1) * stride - width);

	for (size_t i = 0; i < rows * width; i++)
		marks[first + i / width * stride + i % width]++;
	return memory + first;
}

static void *maybe(struct rng *rng, struct marks *marks, size_t words)
{
	return rng_range(rng, 0, 1) ? place(rng, marks->reads, 1, words, 0) : NULL;
}

/* Whether an op's own A lies between the rows of its C, or the other way round. */
static bool tangled(const void *a, size_t a_words, const void *c, size_t c_words)
{
	return (const uint32_t *)a < (const uint32_t *)c + c_words &&
	       (const uint32_t *)c < (const uint32_t *)a + a_words;
}

/* Against a mark on every word. The memory is zeros throughout, so each list of rows is valid. */
static void exactly_the_overlaps_are_refused(void **state)
{
	struct layer l = LAYER(ORK_PRECISION_INT8, M, K, N);
	struct trial t = TRIAL(ORK_I8, M, 4 * K, N);
	struct rng rng = { 1 };
	uint32_t refused = 0;

	layer_pack(&l, 1, context);
	trial_pack(&t, context);
	for (uint32_t i = 0; i < 4000; i++) {
		size_t count = rng_range(&rng, 1, 3);
		struct ork_linear_op floats[3];
		struct marks marks = { 0 };
		bool linear = i % 2, bad = false;
		struct ork_op ops[3];
		int ret;

		for (size_t j = 0; j < count; j++) {
			size_t a_stride = K + rng_range(&rng, 0, 2) * 4,
			       c_stride = N + rng_range(&rng, 0, 9);
			void *a = place(&rng, marks.reads, M, K, a_stride);
			void *c = place(&rng, marks.writes, M, N, c_stride);

			bad |= tangled(a, (M - 1) * a_stride + K, c, (M - 1) * c_stride + N);
			if (linear)
				floats[j] = (struct ork_linear_op){
					l.linear, M,	    a,	      NULL,
					c,	  a_stride, c_stride, .bias = maybe(&rng, &marks, N)
				};
			else
				ops[j] = (struct ork_op){ t.weight,
							  M,
							  ORK_OP_SCALED,
							  a,
							  c,
							  4 * a_stride,
							  c_stride,
							  maybe(&rng, &marks, M),
							  .b_scales = maybe(&rng, &marks, N) };
		}
		for (size_t at = 0; at < WORDS; at++)
			bad |= (marks.writes[at] && marks.reads[at]) ||
			       (linear && marks.writes[at] > 1);
		ret = linear ? ork_linear_run(context, floats, count, NULL, NULL, NULL)
			     : ork_matmul_batch(context, ops, count, NULL, NULL, NULL);
		assert_int_equal(ret, bad ? -EINVAL : 0);
		refused += bad;
	}
	assert_in_range(refused, 1000, 3000);
	layer_free(&l);
	trial_free(&t);
}

static void the_refusal_names_what_is_read(void **state)
{
	struct layer l = LAYER(ORK_PRECISION_INT8, 1, 64, 64);
	struct ork_linear_op op;

	layer_pack(&l, 1, context);
#define REFUSES(field, words)                                                                  \
	do {                                                                                   \
		op = layer_op(&l);                                                             \
		op.field = (void *)((char *)memset(l.c, 0, layer_c_bytes(&l)) + 252);          \
		assert_refused(ork_linear_run(context, &op, 1, NULL, NULL, &l.error), -EINVAL, \
			       l.error, words);                                                \
	} while (0)
	REFUSES(bias, "a bias overlaps a C");
	REFUSES(a_rows, "a list of rows overlaps a C");
	REFUSES(c_rows, "a list of rows overlaps a C");
	layer_free(&l);
}

/* Comparing each with each would take far longer than a suite may. Only the very last pair meets.
 */
static void many_interleaved_outputs_are_checked_quickly(void **state)
{
	const size_t count = 400000;
	struct layer l = LAYER(ORK_PRECISION_INT8, 2, 32, 1);
	struct ork_linear_op *ops = must_alloc(count, sizeof(*ops));
	float *c = must_alloc(2 * count, sizeof(*c));

	layer_pack(&l, 1, context);
	for (size_t i = 0; i < count; i++)
		ops[i] = (struct ork_linear_op){ l.linear, 2, l.a, .c = c + i,
						 .c_stride = count - (i + 1 == count) };
	assert_refused(ork_linear_run(context, ops, count, NULL, NULL, &l.error), -EINVAL, l.error,
		       "two rows of C");
	free(c);
	free(ops);
	layer_free(&l);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(exactly_the_overlaps_are_refused),
		FIXTURE_TEST(the_refusal_names_what_is_read),
		LARGE_TEST(many_interleaved_outputs_are_checked_quickly),
	};

	return cmocka_run_group_tests_name("libork overlap", tests, NULL, NULL);
}
