// SPDX-License-Identifier: GPL-2.0-only
/* libork's hot loops against their portable twins, built without vectorisation. */
#include "../../libork/src/cpu/loops.h"
#include "../lib/random.h"
#include "bench.h"
#include "meter.h"

/* A row of a typical tile. */
#define VALUES ((size_t)1024)
#define SLICES 4
#define CALLS 200

extern const struct ork_loops scalar_loops;

static const struct ork_loops *loops;
static int32_t in[SLICES * VALUES], out[2 * VALUES];
static float reals[SLICES * VALUES];
static uint16_t halves[VALUES];

static const struct ork_terms one_slice = { in, 1, VALUES, 8, 64 };
static const struct ork_terms slices = { in, SLICES, VALUES, 8, 64 };
static const struct ork_terms real_slices = { reals, SLICES, VALUES, 0, 0 };

#define LOOPS(X)                                                                               \
	X(pack_i4, pack_i4((void *)out, 16, (void *)in, VALUES))                               \
	X(split_w4a8, split_w4a8((void *)out, (void *)(out + VALUES), 16, (void *)in, VALUES)) \
	X(transpose_8, transpose_8((void *)out, (void *)in, 64))                               \
	X(transpose_16, transpose_16((void *)out, (void *)in, 64))                             \
	X(weigh_i4, weigh_i4(out, out + VALUES, (void *)in))                                   \
	X(widen_i16, sum_i16(out, &one_slice, VALUES, false))                                  \
	X(sum_i16, sum_i16(out, &slices, VALUES, false))                                       \
	X(sum_i32, sum_i32(out, &slices, VALUES, false))                                       \
	X(sum_f32, sum_f32(out, &real_slices, VALUES, false))                                  \
	X(sum_w4a8, sum_w4a8(out, &slices, VALUES / 2, in, VALUES, false))                     \
	X(scale, scale(reals, in, 0.5F, reals + VALUES, VALUES))                               \
	X(project_i8, project_i8((void *)out, (void *)in, (void *)(in + VALUES)))              \
	X(project_i4, project_i4((void *)out, (void *)in, (void *)(in + VALUES)))              \
	X(project_f16, project_f16(reals, (void *)halves, (void *)in))                         \
	X(dot_i8, dot_i8((void *)in, (void *)(in + VALUES), VALUES))                           \
	X(dot_f32, dot_f32(reals, reals + VALUES, (void *)in, VALUES))                         \
	X(dot_f16, dot_f16(reals, (void *)halves, reals + VALUES, reals + 2 * VALUES, VALUES)) \
	X(dot_i32, dot_i32(in, (void *)(in + VALUES), VALUES))

#define DEFINE(name, call)                   \
	static void call_##name(void *state) \
	{                                    \
		(void)state;                 \
		loops->call;                 \
	}
#define ENTRY(name, call) { #name, call_##name },

LOOPS(DEFINE)

static double cost_ns(const struct ork_loops *twin, void (*call)(void *))
{
	loops = twin;
	return meter_settled(call, NULL, CALLS).of[ELAPSED];
}

void bench_loops(void)
{
	static const struct {
		const char *name;
		void (*call)(void *state);
	} entries[] = { LOOPS(ENTRY) };
	struct rng rng = { 1 };

	rng_fill_i4(&rng, (int8_t *)in, sizeof(in));
	rng_fill_f16(&rng, halves, VALUES);
	printf("\n%-22s %10s %10s\n", "loops", "scalar ns", "NEON ns");
	for (size_t i = 0; i < COUNT(entries); i++) {
		double scalar = cost_ns(&scalar_loops, entries[i].call);
		double neon = cost_ns(ork_loops(), entries[i].call);

		printf("  %-20s %10.0f %10.0f\n", entries[i].name, scalar, neon);
		target_at_least(scalar / neon, 3, "loops: %s, scalar / NEON", entries[i].name);
	}
}
