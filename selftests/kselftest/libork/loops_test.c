// SPDX-License-Identifier: MIT
/* Each NEON loop leaves the same bytes as its portable twin, and no others. */
#include <math.h>

#include "kernels/expand.h"
#include "lib/gguf.h"
#include "lib/harness.h"
#include "lib/random.h"

#define WORDS 32768
#define ROWS 6
#define SUMS 64

/* All that a loop may touch. */
struct memory {
	_Alignas(8) int32_t out[WORDS];
	int32_t in[WORDS];
	int32_t other[4096];
	struct ork_checksum found[ROWS];
	uint64_t result;
	/* Float checksums, which may be added up in another order. */
	double sums[SUMS];
};

/* Each run starts from another window of this: copying is far quicker than drawing. */
static int8_t noise[2 * sizeof(struct memory)];

/* Positive ones keep sums from cancelling, so that rounding stays small beside them. */
static void fill_floats(struct rng *rng, void *to, size_t count, bool positive)
{
	for (size_t i = 0; i < count; i++) {
		float value =
			(float)(int32_t)rng_next(rng) / (float)rng_range(rng, 1 << 20, 1 << 30);

		((float *)to)[i] = positive ? fabsf(value) : value;
	}
}

static void fill_positive_halves(struct rng *rng, uint16_t *halves, size_t count)
{
	rng_fill_f16_bits(rng, halves, count);
	while (count--)
		halves[count] &= 0x7fff;
}

static void run_unpack(const struct ork_kernels *loops, enum ork_sums kind, struct rng *rng,
		       struct memory *m)
{
	static const int exponents[ROWS] = { 0, 70, -70, 0, 140, -140 };
	bool floats = kind == ORK_SUMS_F32;
	size_t bytes = ork_sum_size(kind);
	size_t rows = rng_range(rng, 1, ROWS), order = rng_range(rng, 0, 2);
	float *scales = (float *)m->other + 1024;
	void *c[ROWS];
	struct ork_unpack u = {
		.kind = kind,
		.sums = (const uint8_t *)m->in,
		.rows = rows,
		.columns = rng_range(rng, 1, 320),
		.slices = rng_range(rng, 1, 3),
		.row_stride = (size_t[]){ 2560, 32, 1024 }[order],
		.atom_stride = order == 1 ? 32 * rows : 16,
		.stride_64 = (size_t[]){ 64 * bytes, 128 * rows * bytes, 1024 * rows }[order],
		.slice_stride = 32768,
		.low_at = (size_t[]){ 1280, 16, 512 }[order],
		.first = 16 * (size_t)rng_range(rng, 0, 8),
		.factors = rng_range(rng, 0, 7) ? m->other : NULL,
		.found = m->found,
		.column_sums = (int16_t *)(m->other + 2560),
		.column_sum_rows = kind == ORK_SUMS_W4A8 ? rng_range(rng, 0, 3) : 0,
		.column_sum_stride = 500,
		.c = rng_range(rng, 0, 7) ? c : NULL,
		.add = rng_range(rng, 0, 1),
	};

	for (size_t i = 0; i < rows; i++)
		c[i] = m->out + 501 * i;
	fill_floats(rng, m->out, 501 * (size_t)ROWS, false);
	fill_floats(rng, scales, 1536, false);
	if (u.c && rng_range(rng, 0, 2)) {
		u.epilogue.a_scales = scales;
		u.epilogue.a_offsets = rng_range(rng, 0, 2) ? NULL : scales + 256;
		u.epilogue.a_exponents = rng_range(rng, 0, 7) ? NULL : exponents;
		u.epilogue.b_scales = rng_range(rng, 0, 3) ? scales + 512 : NULL;
		u.epilogue.bias = rng_range(rng, 0, 1) ? scales + 1024 : NULL;
	}
	if (floats) {
		fill_floats(rng, m->in, WORDS, true);
		fill_floats(rng, m->other, 512, true);
		m->other[rng_range(rng, 0, 100)] = 0;
		memset(m->found, 0, sizeof(m->found));
	}
	loops->unpack(&u);
	for (size_t i = 0; floats && i < rows; i++) {
		m->sums[i] = m->found[i].real;
		m->found[i].real = 0;
	}
}

#define LOOP(name) offsetof(struct ork_kernels, name)

/* Runs one loop on data and sizes that depend only on @seed. */
static void run(const struct ork_kernels *loops, size_t slot, uint64_t seed, struct memory *m)
{
	struct rng rng = { seed };
	size_t count = rng_range(&rng, 1, 300), some = count % 9 * 32, stride = 32 + count % 3 * 16;
	void *out = m->out, *in = m->in, *other = m->other;
	float sums[SUMS];

	memcpy(m, noise + rng_range(&rng, 0, sizeof(*m)), sizeof(*m));
	memset(m->sums, 0, sizeof(m->sums));
	/* Extremes, which random bytes never give. */
	if (seed % 8 >= 5)
		memset(in, (int[]){ 0x80, 0x77, 0x88 }[seed % 8 - 5], sizeof(m->in));
	switch (slot) {
	case LOOP(pack_i4):
		rng_fill_i4(&rng, in, 512);
		if (seed % 2)
			((int8_t *)in)[count] = (int8_t)rng_next(&rng);
		m->result = loops->pack_i4(out, stride, in, some);
		break;
	case LOOP(split_w4a8):
		loops->split_w4a8(out, (uint8_t *)out + 16, stride, in, some);
		break;
	case LOOP(copy_atoms):
		loops->copy_atoms(out, stride - 16, (uint8_t *)in + 1, some);
		break;
	case LOOP(transpose):
		loops->transpose(out, (uint8_t *)in + 10001, (ptrdiff_t)count - 150, 1 + seed % 2);
		break;
	case LOOP(weigh_i4):
		for (size_t i = 0; i < 128; i++)
			m->out[i] /= 2;
		loops->weigh_i4(m->out, m->out + 64, in);
		break;
	case LOOP(project):
		for (size_t i = 0; i < 4096; i++)
			m->other[i] /= 16;
		loops->project(out, in, 2048, other, 1 + count % 64, seed / 8 % 2);
		break;
	case LOOP(project_f16):
		fill_positive_halves(&rng, in, 512);
		fill_floats(&rng, other, 16, true);
		m->other[count % 16] = 0;
		((uint16_t *)in)[count % 16 * 32] = 0x7c00;
		loops->project_f16(sums, in, other);
		for (size_t i = 0; i < SUMS; i++)
			m->sums[i] = sums[i];
		break;
	case LOOP(widen):
		rng_fill_f16_bits(&rng, in, count + 1);
		loops->widen(out, (uint8_t *)in + 2, count);
		break;
	case LOOP(largest):
		/* Which NaN it is does not matter. */
		m->result = MIN(loops->largest(in, some), ORK_NOT_FINITE);
		break;
	case LOOP(rotate):
		fill_floats(&rng, in, 256, false);
		fill_floats(&rng, other, 256, false);
		m->result = loops->rotate(seed % 2 ? out : in, in, other,
					  ORK_MIN_ROTATION << count % 3);
		break;
	case LOOP(quantise):
	case LOOP(narrow):
		/* Whole numbers, halved, give ties. */
		for (size_t i = 0; i < some; i++)
			((float *)in)[i] =
				(float)(m->other[i] % (slot == LOOP(narrow) ? 30000 : 300));
		if (slot == LOOP(narrow))
			loops->narrow(out, in, seed % 2 ? 0.5F : 1e-8F * (float)count, some);
		else
			loops->quantise(out, in, seed % 2 ? 0.5F : 0.01F * (float)count, some);
		break;
	case LOOP(sum_i8):
		m->result = (uint32_t)loops->sum_i8(in, some);
		break;
	case LOOP(dot_i8):
		m->result = loops->dot_i8(in, other, some);
		break;
	case LOOP(dot_f16):
		fill_positive_halves(&rng, in, some);
		fill_floats(&rng, other, 2 * some, true);
		loops->dot_f16(m->sums, in, other, some);
		break;
	case LOOP(unpack):
		run_unpack(loops, seed / 8 % 4, &rng, m);
		break;
	default:
		abort(); /* a loop without a test */
	}
}

static bool alike(const struct memory *x, const struct memory *y)
{
	for (size_t i = 0; i < SUMS; i++)
		if (!(fabs(x->sums[i] - y->sums[i]) <= 2e-6 * x->sums[i]))
			return false;
	return !memcmp(x, y, offsetof(struct memory, sums));
}

TEST(twins_agree)
{
	static struct memory portable, tuned;

	if (ork_kernels() == &ork_portable_kernels)
		SKIP(return, "this CPU has only the portable loops");
	rng_fill_i8(&(struct rng){ 1 }, noise, sizeof(noise));
	for (size_t slot = 0; slot < sizeof(struct ork_kernels); slot += sizeof(void (*)(void))) {
		for (uint64_t seed = 0; seed < (slot < LOOP(unpack) ? 48 : 1000); seed++) {
			run(&ork_portable_kernels, slot, seed, &portable);
			run(ork_kernels(), slot, seed, &tuned);
			ASSERT_TRUE(alike(&portable, &tuned))
			TH_LOG("loop %zu, with seed %d", slot / sizeof(void *), (int)seed);
		}
	}
}

static void expand(const struct ork_expander *loops, uint64_t seed, struct memory *m)
{
	struct rng rng = { seed };
	struct ork_expansion e = { GGUF_FORMAT(seed), rng_range(&rng, 1, 5),
				   .values = (void *)m->out, .units = (float *)m->other };
	size_t count = e.rotations * ORK_MAX_ROTATION;
	uint8_t *column = (uint8_t *)m->in + 1, *cells = (uint8_t *)(m->out + 1024);
	float step;

	memset(m, 0, sizeof(*m));
	for (size_t i = 0; i < ORK_MAX_ROTATION; i++)
		e.signs[i] = (int16_t)-rng_range(&rng, 0, 1);
	gguf_fill(&rng, e.format, column, count, rng_range(&rng, 0, 30));
	gguf_fill(&rng, e.format, column, ORK_MAX_ROTATION, rng_range(&rng, 0, 30));
	step = loops->rotate(&e, column);
	m->result = ork_float_bits(step);
	loops->round(cells, 1088, &e, step);
	loops->gather(cells + 65536, cells, 1088, count / 32);
}

TEST(expanders_agree)
{
	static struct memory portable, tuned;

	if (ork_expander() == &ork_portable_expander)
		SKIP(return, "this CPU has only the portable loops");
	for (uint64_t seed = 0; seed < 150; seed++) {
		expand(&ork_portable_expander, seed, &portable);
		expand(ork_expander(), seed, &tuned);
		ASSERT_TRUE(alike(&portable, &tuned))
		TH_LOG("with seed %d", (int)seed);
	}
}

TEST_HARNESS_MAIN
