// SPDX-License-Identifier: MIT
/* Weights in GGUF's formats, as layers and as a run's own, against float64. */
#include <math.h>

#include "fixture.h"
#include "lib/gguf.h"
#include "lib/layer.h"
#include "lib/npu.h"
#include "lib/sim.h"

/* The harness's checks end in an empty loop. NOLINTBEGIN(bugprone-suspicious-semicolon) */

/* Between columns, so that none is aligned. */
#define GAP 3
#define MOST_BYTES (1 << 18)

static uint8_t bytes[MOST_BYTES];

static void backwards(void *pool, size_t count, void (*work)(void *arg, size_t i), void *arg)
{
	while (count--)
		work(arg, count);
}

static struct ork_linear_source fill(struct layer *l, uint32_t format, uint32_t exponent)
{
	size_t stride = gguf_size(format, l->k) + GAP;
	struct rng rng = { l->k + l->n + format };

	MUST(stride * l->n <= sizeof(bytes));
	layer_fill(l);
	for (size_t n = 0; n < l->n; n++)
		gguf_fill(&rng, format, bytes + n * stride, l->k, exponent);
	return (struct ork_linear_source){ l->precision,  l->k,
					   l->n,	  .format = format,
					   .data = bytes, .n_stride = (ptrdiff_t)stride };
}

static int run_own(struct ork_context *context, struct layer *l,
		   const struct ork_linear_source *source)
{
	const uint8_t *column = source->data;
	struct ork_linear_op op = layer_op(l);

	for (size_t n = 0; n < l->n; n++, column += source->n_stride)
		for (size_t k = 0; k < l->k; k++)
			l->b[k * l->n + n] = gguf_weight(source->format, column, k);
	op.layer = NULL;
	op.b = source;
	return ork_linear_run(context, &op, 1, &(struct ork_threads){ backwards, NULL }, &l->report,
			      &l->error);
}

/* The exponents are fp16's subnormals', a usual one, and its largest. */
TEST_F(npu, accuracy_at_any_scale)
{
	static const uint32_t shapes[][4] = { { 1, 256, 300, 0 },
					      { 9, 2304, 70, 8 },
					      { 33, 512, 33, 30 } };

	for (size_t i = 0; i < GGUF_FORMATS * COUNT(shapes); i++) {
		const uint32_t *shape = shapes[i / GGUF_FORMATS];
		struct layer l = LAYER(ORK_PRECISION_INT8, shape[0], shape[1], shape[2]);
		struct ork_linear_source source = fill(&l, GGUF_FORMAT(i), shape[3]);
		float *own;

		ASSERT_EQ(0, run_own(self->context, &l, &source));
		EXPECT_TRUE(l.report.checks && layer_error(&l) <= layer_tolerance[l.precision]);
		own = copy_of(l.c, layer_c_bytes(&l));
		ASSERT_EQ(0, ork_linear_pack(self->context, &source, 1, NULL, &l.linear, NULL));
		ASSERT_EQ(0, layer_run(&l, self->context));
		EXPECT_EQ(0, memcmp(own, l.c, layer_c_bytes(&l)));
		free(own);
		layer_free(&l);
	}
}

/* Every byte alike gives the extreme codes and scales, at which 16 bits could overflow. */
TEST_F(npu, extreme_weights_and_zeros)
{
	static const uint16_t multipliers[] = { 0x7bff, 0xbc00, 0 };
	static const uint8_t fillers[] = { 0x00, 0x80, 0x7f, 0xff };

	for (size_t i = 0; i < GGUF_FORMATS * COUNT(multipliers) * COUNT(fillers); i++) {
		struct layer l = LAYER(ORK_PRECISION_INT8, 32, 256, 1);
		struct ork_linear_source source = fill(&l, GGUF_FORMAT(i), 0);
		bool zeros = true;

		memset(bytes, fillers[i / GGUF_FORMATS % COUNT(fillers)], source.n_stride);
		gguf_set_multipliers(source.format, bytes, l.k,
				     multipliers[i / GGUF_FORMATS / COUNT(fillers)]);
		ASSERT_EQ(0, run_own(self->context, &l, &source));
		for (size_t k = 0; k < l.k; k++)
			zeros &= l.b[k] == 0;
		for (size_t m = 0; zeros && m < l.m; m++)
			ASSERT_TRUE(l.c[m] == 0);
		EXPECT_TRUE(zeros || layer_error(&l) <= layer_tolerance[l.precision])
		TH_LOG("case %zu is off by %g", i, layer_error(&l));
		layer_free(&l);
	}
}

TEST_F(npu, bad_sources_are_refused)
{
	for (size_t i = 0; i < GGUF_FORMATS; i++) {
		struct layer l = LAYER(ORK_PRECISION_INT8, 2, 512, 40);
		const struct ork_linear_source good = fill(&l, GGUF_FORMAT(i), 8);
		struct ork_linear_source source;

#define REFUSES(change, code, words)                                  \
	do {                                                          \
		source = good;                                        \
		change;                                               \
		EXPECT_EQ(code, run_own(self->context, &l, &source)); \
		EXPECT_TRUE(strstr(l.error.message, words));          \
	} while (0)
		REFUSES(source.k = 288, -EINVAL, "multiple of 256");
		REFUSES(source.precision = ORK_PRECISION_INT4, -EINVAL, "need int8");
		REFUSES(source.k_stride = 1, -EINVAL, "k_stride");
		for (uint16_t bits = 0x7c00; bits <= 0x7c01; bits++)
			REFUSES(gguf_set_multipliers(good.format,
						     bytes + 39 * good.n_stride +
							     gguf_size(good.format, 256),
						     256, bits),
				-EDOM, "column 39");
		layer_free(&l);
	}
}

TEST_F(npu, accuracy_under_faults)
{
	static const char *const faults[] = { "drop", "hole", "corrupt how=zero" };

	if (!sim_present())
		SKIP(return, "faults need the simulator");
	if (npu_shared(ork_device_fd(ork_context_device(self->context))))
		SKIP(return, NPU_SHARED_SKIP);
	for (size_t i = 0; i < COUNT(faults); i++) {
		struct layer l = LAYER(ORK_PRECISION_INT8, 8, 512, 96);
		struct ork_linear_source source = fill(&l, GGUF_FORMAT(i), 8);

		sim_command("fault %s", faults[i]);
		EXPECT_EQ(0, run_own(self->context, &l, &source));
		EXPECT_TRUE(l.report.reruns && layer_error(&l) <= layer_tolerance[l.precision]);
		layer_free(&l);
	}
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN
