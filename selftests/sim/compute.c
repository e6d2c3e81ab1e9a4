// SPDX-License-Identifier: GPL-2.0-only
/*
 * The arithmetic. Rows and one group of columns are widened into scratch
 * memory, each contiguous in K, so that the compiler can vectorise the sums.
 */
#include "model.h"
#include "sim.h"

#define HALF_SCRATCH (SIM_SCRATCH_BYTES / 2)
#define MAX_GROUP 64
/* A group's weights lie in runs of this many elements, one run for each column in turn. */
#define RUN 32

/* The inner loops touch only the scratch memory, and sanitizers slow them thirtyfold. */
#if defined(__KERNEL__)
#define HOT
#elif defined(__x86_64__) && !defined(__clang__)
#define HOT __attribute__((no_sanitize("address", "undefined"), target_clones("avx2", "default")))
#else
#define HOT __attribute__((no_sanitize("address", "undefined"), noinline))
#endif

#ifdef __KERNEL__
typedef s64 wide_fp16;

/* Returns whether all are finite. */
static bool widen_fp16(wide_fp16 *restrict to, const u16 *restrict from, u32 count)
{
	bool finite = true;
	u32 i;

	for (i = 0; i < count; i++) {
		finite &= (from[i] & 0x7c00) != 0x7c00;
		to[i] = sim_fp16_to_fixed(from[i]);
	}
	return finite;
}

static void dot_fp16(u32 *sums, const wide_fp16 *a, const wide_fp16 *b, u32 k, u32 columns,
		     bool finite)
{
	u32 c;

	for (c = 0; c < columns; c++, b += k) {
		sums[c] = finite ? 0 : sim_fp16_dot_special(a, b, k);
		if (!sums[c])
			sums[c] = sim_fp16_dot_finite(a, b, k);
	}
}
#else
typedef double wide_fp16;

/* Doubles carry infinities and NaNs by themselves, so all count as finite. */
static inline bool widen_fp16(wide_fp16 *restrict to, const u16 *restrict from, u32 count)
{
	u32 i;

	for (i = 0; i < count; i++) {
		/* Re-bias by adding, and mend a subnormal by subtracting the one it gained. */
		u32 size = from[i] & 0x7fff, small = -(u32)(size < 0x400);
		union {
			u32 bits;
			float value;
		} x, gained;

		x.bits = (size << 13) + (112U << 23) + (small & 1U << 23) +
			 (-(u32)(size >= 0x7c00) & 112U << 23);
		gained.bits = small & 113U << 23;
		x.value -= gained.value;
		x.bits |= (u32)(from[i] & 0x8000) << 16;
		to[i] = x.value;
	}
	return true;
}

HOT static void dot_fp16(u32 *sums, const wide_fp16 *a, const wide_fp16 *b, u32 k, u32 columns,
			 bool finite __attribute__((unused)))
{
	typedef double four __attribute__((vector_size(32), aligned(8)));
	const four *row = (const four *)a, *column = (const four *)b;
	size_t steps = k / 4, i;
	u32 c, j;

	for (c = 0; c < columns; c += 4, column += 4 * steps) {
		four sum[4] = { { 0 } };

		for (i = 0; i < steps; i++) {
			for (j = 0; j < 4; j++)
				sum[j] += row[i] * column[j * steps + i];
		}
		for (j = 0; j < 4; j++) {
			float rounded = (float)(sum[j][0] + sum[j][1] + sum[j][2] + sum[j][3]);

			memcpy(&sums[c + j], &rounded, sizeof(rounded));
		}
	}
}
#endif

HOT static void dot_integer(u32 *sums, const s16 *a, const s16 *b, size_t k, u32 columns)
{
	size_t i;
	u32 c;

	for (c = 0; c < columns; c += 4, b += 4 * k) {
		s32 s0 = 0, s1 = 0, s2 = 0, s3 = 0;

		for (i = 0; i < k; i++) {
			s0 += a[i] * b[i];
			s1 += a[i] * b[k + i];
			s2 += a[i] * b[2 * k + i];
			s3 += a[i] * b[3 * k + i];
		}
		sums[c] = s0;
		sums[c + 1] = s1;
		sums[c + 2] = s2;
		sums[c + 3] = s3;
	}
}

/* Widens @count pieces of @atoms each, which lie @step bytes apart, into one run. */
static inline __attribute__((always_inline)) bool widen(enum sim_type type, void *restrict to,
							const u8 *restrict from, u32 count,
							u32 atoms, u64 step)
{
	u32 bytes = atoms * SIM_ATOM, i;
	wide_fp16 *reals = to;
	s16 *integers = to;
	bool finite = true;

	for (; count; count--, from += step) {
		if (type == SIM_FP16) {
			finite &= widen_fp16(reals, (const u16 *)from, bytes / 2);
			reals += bytes / 2;
		} else if (type == SIM_INT8) {
			for (i = 0; i < bytes; i++)
				integers[i] = (s16)((from[i] ^ 0x80) - 0x80);
			integers += bytes;
		} else {
			/* Both operands are reordered alike, which leaves the sums alone. */
			for (i = 0; i < bytes; i++) {
				integers[i] = (s16)(((from[i] & 0xf) ^ 8) - 8);
				integers[bytes + i] = (s16)((from[i] >> 4 ^ 8) - 8);
			}
			integers += 2 * (size_t)bytes;
		}
	}
	return finite;
}

static bool widen_row(const struct sim_program *p, void *to, const u8 *from)
{
	return widen(p->type, to, from, p->k * p->input_bits / 8 / SIM_ATOM, 1,
		     (u64)p->fetch_atom_step * SIM_ATOM);
}

HOT static bool widen_column(const struct sim_program *p, void *to, const u8 *from)
{
	u32 runs = p->k / RUN, step = p->group * RUN * p->input_bits / 8;

	if (p->type == SIM_FP16)
		return widen(SIM_FP16, to, from, runs, 4, step);
	if (p->type == SIM_INT8)
		return widen(SIM_INT8, to, from, runs, 2, step);
	return widen(SIM_INT4, to, from, runs, 1, step);
}

static void store(const struct sim_program *p, u8 *to, const u32 *sums)
{
	u32 per_atom = SIM_ATOM / p->output_bytes, c, i;

	for (c = 0; c < p->group; c += per_atom, to += p->store_atom_step) {
		if (p->type != SIM_INT4) {
			memcpy(to, sums + c, SIM_ATOM);
			continue;
		}
		for (i = 0; i < per_atom; i++) {
			s32 sum = (s32)sums[c + i];

			((s16 *)to)[i] = (s16)(sum > 32767 ? 32767 : sum < -32768 ? -32768 : sum);
		}
	}
}

void sim_compute(const struct sim_program *p, const u8 *activation, const u8 *weight, u8 *output,
		 void *scratch)
{
	size_t wide = p->k * (p->type == SIM_FP16 ? sizeof(wide_fp16) : sizeof(s16));
	size_t run_bytes = RUN * p->input_bits / 8;
	u8 *rows = scratch, *columns = rows + HALF_SCRATCH;
	u32 first, count, n, i, sums[MAX_GROUP];

	for (first = 0; first < p->rows; first += count) {
		bool finite_rows = true;

		count = sim_min(p->rows - first, HALF_SCRATCH / wide);
		for (i = 0; i < count; i++)
			finite_rows &=
				widen_row(p, rows + i * wide,
					  activation + sim_row_start(p, first + i) * SIM_ATOM);

		for (n = 0; n < p->n; n += p->group) {
			const u8 *group = weight + (size_t)n * p->k * p->input_bits / 8;
			bool finite = finite_rows;

			for (i = 0; i < p->group; i++)
				finite &=
					widen_column(p, columns + i * wide, group + i * run_bytes);
			for (i = 0; i < count; i++) {
				const void *row = rows + i * wide;

				if (p->type == SIM_FP16)
					dot_fp16(sums, row, (void *)columns, p->k, p->group,
						 finite);
				else
					dot_integer(sums, row, (void *)columns, p->k, p->group);
				store(p, output + sim_cell(p, first + i, n), sums);
			}
			sim_host_relax();
		}
	}
}

void sim_falsify(const struct sim_program *p, u8 *cell, u64 chance)
{
	u32 *real = (u32 *)cell, bit = chance % (8ULL * p->output_bytes), exponent;

	if (p->type != SIM_FP16) {
		cell[bit / 8] ^= 1 << bit % 8;
		return;
	}
	/* Far beyond any tolerance, yet finite: at least 256, and 256 times too large. */
	exponent = sim_min(sim_max(*real >> 23 & 0xff, 127) + 8, 254);
	*real = (*real & 0x807fffff) | exponent << 23;
}
