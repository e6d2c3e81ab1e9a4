// SPDX-License-Identifier: MIT
/* Each NEON loop leaves the same bytes as its portable twin, and no others. */
#include <kselftest_harness.h>

#include "lib/random.h"
#include "kernels/kernels.h"

#define WORDS 8192

/* All that a loop may touch. */
struct memory {
	int32_t out[WORDS];
	int32_t in[WORDS];
	int32_t other[WORDS];
	uint32_t result;
};

static void fill_floats(struct rng *rng, int32_t *words)
{
	for (size_t i = 0; i < WORDS; i++) {
		float value = (float)words[i] / (float)rng_range(rng, 1, 1 << 30);

		memcpy(&words[i], &value, sizeof(value));
	}
}

/* Runs one loop on data and sizes that depend only on @seed. */
static void run(const struct ork_loops *loops, size_t slot, uint64_t seed, struct memory *m)
{
	struct rng rng = { seed };
	size_t count = rng_range(&rng, 1, 300), atoms = count % 9, stride = 32 + count % 3 * 16;
	struct ork_terms terms = { m->in, rng_range(&rng, 1, 5), 1100, 8 + count % 3 * 8, 200 };
	bool add = seed % 2;
	void *out = m->out, *in = m->in, *other = m->other;

	rng_fill_i8(&rng, (int8_t *)m, sizeof(*m));
	/* Extremes, which random bytes never give. */
	if (seed % 8 >= 6)
		memset(in, seed % 2 ? 0x88 : 0x77, sizeof(m->in));
	switch (slot) {
	case offsetof(struct ork_loops, pack_i4):
		rng_fill_i4(&rng, in, sizeof(m->in));
		if (add)
			((int8_t *)in)[count] = (int8_t)rng_next(&rng);
		m->result = loops->pack_i4(out, stride, in, 32 * atoms);
		break;
	case offsetof(struct ork_loops, split_w4a8):
		loops->split_w4a8(out, (uint8_t *)out + 16, stride, in, 32 * atoms);
		break;
	case offsetof(struct ork_loops, transpose_8):
		loops->transpose_8(out, (uint8_t *)in + 10001, (ptrdiff_t)count - 150);
		break;
	case offsetof(struct ork_loops, transpose_16):
		loops->transpose_16(out, (uint16_t *)in + 5001, (ptrdiff_t)count - 150);
		break;
	case offsetof(struct ork_loops, weigh_i4):
		for (size_t i = 0; i < 128; i++)
			m->out[i] /= 2;
		loops->weigh_i4(m->out, m->out + 64, in);
		break;
	case offsetof(struct ork_loops, sum_i16):
		loops->sum_i16(out, &terms, count, add);
		break;
	case offsetof(struct ork_loops, sum_i32):
		loops->sum_i32(out, &terms, count, add);
		break;
	case offsetof(struct ork_loops, sum_f32):
		fill_floats(&rng, in);
		fill_floats(&rng, out);
		loops->sum_f32(out, &terms, count, add);
		break;
	case offsetof(struct ork_loops, sum_w4a8):
		loops->sum_w4a8(out, &terms, 8 + seed % 3 * 248, other, count, add);
		break;
	case offsetof(struct ork_loops, scale):
		fill_floats(&rng, out);
		fill_floats(&rng, other);
		loops->scale(out, in, 1e-9F * (float)count, other, count);
		break;
	case offsetof(struct ork_loops, project_i8):
		loops->project_i8(out, in, other);
		break;
	case offsetof(struct ork_loops, project_i4):
		loops->project_i4(out, in, other);
		break;
	case offsetof(struct ork_loops, project_f16):
		fill_floats(&rng, out);
		rng_fill_f16_bits(&rng, in, 512);
		loops->project_f16(out, in, other);
		break;
	case offsetof(struct ork_loops, dot_i8):
		m->result = loops->dot_i8(in, other, count);
		break;
	case offsetof(struct ork_loops, dot_i32):
		m->result = loops->dot_i32(in, other, count);
		break;
	case offsetof(struct ork_loops, dot_f32):
		fill_floats(&rng, out);
		fill_floats(&rng, in);
		loops->dot_f32(out, in, other, count);
		break;
	case offsetof(struct ork_loops, dot_f16):
		fill_floats(&rng, out);
		fill_floats(&rng, other);
		/* Sums that start at zero, or a subnormal's share would be rounded away. */
		memset(out, 0, add * 2 * ORK_LANES_F32 * sizeof(float));
		rng_fill_f16_bits(&rng, in, count);
		loops->dot_f16(out, in, other, (float *)other + 999, count);
		break;
	default:
		abort(); /* a loop without a test */
	}
}

TEST(twins_agree)
{
	static struct memory portable, tuned;

	if (ork_loops() == &ork_portable_loops)
		SKIP(return, "this CPU has only the portable loops");
	for (size_t slot = 0; slot < sizeof(struct ork_loops); slot += sizeof(void (*)(void))) {
		for (uint64_t seed = 0; seed < 120; seed++) {
			run(&ork_portable_loops, slot, seed, &portable);
			run(ork_loops(), slot, seed, &tuned);
			ASSERT_EQ(0, memcmp(&portable, &tuned, sizeof(tuned)))
			TH_LOG("the loop at offset %zu, with seed %d", slot, (int)seed);
		}
	}
}

TEST_HARNESS_MAIN
