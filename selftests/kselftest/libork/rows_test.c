// SPDX-License-Identifier: MIT
/* The loops on rows: twins leave the same bytes, and roundings and activations match float64. */
#include "kernels/rows.h"
#include "lib/harness.h"
#include "lib/random.h"

#define VALUES 1024
#define ROWS 3

/* All that a loop may touch. */
struct memory {
	_Alignas(64) float out[VALUES];
	float in[VALUES], other[VALUES];
};

#define LOOP(name) offsetof(struct ork_row_kernels, name)

static void fill_full_range(struct rng *rng, float *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		values[i] = ork_bits_float((uint32_t)rng_next(rng) & (i % 4 ? ~0U : 0xfffff000));
}

static void stream(const struct ork_row_kernels *loops, struct rng *rng, size_t count,
		   struct memory *m)
{
	void *to[ROWS];

	for (size_t row = 0; row < ROWS; row++)
		to[row] = (uint16_t *)(m->out + 320 * row) + rng_range(rng, 0, 1) * (count % 33);
	loops->stream(&(struct ork_burst){ to, (uint8_t *)m->in, 1100, ROWS, 2 * count });
}

/* Runs one loop on data and sizes that depend only on @seed. */
static void run(const struct ork_row_kernels *loops, size_t slot, uint64_t seed, struct memory *m)
{
	struct rng rng = { seed };
	size_t count = seed % 3 ? 16 * rng_range(&rng, 0, 18) : rng_range(&rng, 1, 300);
	uint32_t one = rng_range(&rng, 0, 1), two = rng_range(&rng, 0, 1);
	struct ork_norm norm = { ORK_NORM_RMS + seed % 2, 0.01F, one ? m->other : NULL,
				 two ? m->other + 301 : NULL };

	rng_fill_normal(&rng, (float *)m, sizeof(*m) / sizeof(float), 8);
	if (seed % 5 == 0)
		fill_full_range(&rng, m->out, count);
	switch (slot) {
	case LOOP(normalise):
		loops->normalise(m->out, seed % 7 ? m->in + 1 : m->out, &norm, count);
		break;
	case LOOP(multiply):
		loops->multiply(m->out, m->in, one ? m->other : NULL,
				two ? ORK_BFLOAT16 : ORK_FLOAT32, count);
		break;
	case LOOP(activate):
		loops->activate(m->out, ORK_ACTIVATION_SILU + one, count);
		break;
	case LOOP(turn):
		loops->turn(m->out, m->in, one, count / 2 * 2);
		break;
	case LOOP(add):
		loops->add(m->out, m->in + 1, count);
		break;
	case LOOP(shorten):
		loops->shorten(m->out, ORK_FLOAT16 + one, count);
		for (uint16_t *v = (uint16_t *)m->out; v < (uint16_t *)m->out + count; v++)
			*v = (*v & 0x7fff) > (one ? 0x7f80 : 0x7c00) ? 0x7fff : *v;
		return;
	case LOOP(stream):
		stream(loops, &rng, count, m);
		return;
	default:
		abort(); /* a loop without a test */
	}
	for (size_t i = 0; i < count; i++)
		m->out[i] = isnan(m->out[i]) ? NAN : m->out[i];
}

TEST(twins_agree)
{
	static struct memory portable, tuned;

	if (ork_row_kernels() == &ork_portable_rows)
		SKIP(return, "this CPU has only the portable loops");
	for (size_t slot = 0; slot < sizeof(ork_portable_rows); slot += sizeof(void (*)(void))) {
		for (uint64_t seed = 0; seed < 100; seed++) {
			run(&ork_portable_rows, slot, seed, &portable);
			run(ork_row_kernels(), slot, seed, &tuned);
			ASSERT_EQ(memcmp((char *)&portable, (char *)&tuned, sizeof(tuned)), 0)
			TH_LOG("loop %zu, with seed %d", slot / sizeof(void *), (int)seed);
		}
	}
}

TEST(activations_are_right_at_every_size)
{
	static float in[VALUES], out[VALUES];
	struct rng rng = { 1 };

	for (uint32_t round = 0; round < 8; round++) {
		uint32_t activation = ORK_ACTIVATION_SILU + round % 2;

		rng_fill_normal(&rng, in, VALUES, 5);
		fill_full_range(&rng, in, VALUES / 2);
		ork_row_kernels()->activate(memcpy(out, in, sizeof(in)), activation, VALUES);
		for (size_t i = 0; i < VALUES; i++) {
			double x = in[i], right = x / (1 + exp(-x));

			if (activation == ORK_ACTIVATION_GELU)
				right = x / 2 *
					(1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * pow(x, 3))));
			ASSERT_TRUE(isnan(right)
					    ? isnan(out[i])
					    : out[i] == right || fabs(out[i] - right) <=
									 6e-6 * fabs(right) + 1e-8)
			TH_LOG("activation %u of %g is %g, not %g", activation, x, out[i], right);
		}
	}
}

TEST(bfloats_are_nearest_and_keep_nans)
{
	static float in[VALUES], out[VALUES];

	fill_full_range(&(struct rng){ 1 }, in, VALUES);
	memcpy(in, (uint32_t[]){ 0x7fffffff, 0xffffffff, 0x7f800001, 0xff800000 }, 16);
	ork_row_kernels()->shorten(memcpy(out, in, sizeof(in)), ORK_BFLOAT16, VALUES);
	for (size_t i = 0; i < VALUES; i++) {
		uint32_t bits = ork_float_bits(in[i]);
		uint16_t got;

		memcpy(&got, (uint16_t *)out + i, sizeof(got));
		if (fpclassify(in[i]) == FP_SUBNORMAL)
			continue;
		ASSERT_TRUE(isnan(in[i]) ? (got & 0x7fff) > 0x7f80 : got == (bits + 0x8000) >> 16);
	}
}

TEST_HARNESS_MAIN
