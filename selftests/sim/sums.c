// SPDX-License-Identifier: GPL-2.0-only
/* The inner loops for user space, in shapes that compilers vectorise. */
#include "model.h"
#include "sim.h"

/* They touch only ranges that the model has checked, and sanitizers slow them thirtyfold. */
#if defined(__x86_64__) && !defined(__clang__)
#define HOT SIM_ATTRIBUTE(no_sanitize("address", "undefined"), target_clones("avx2", "default"))
#else
#define HOT SIM_ATTRIBUTE(no_sanitize("address", "undefined"), noinline)
#endif

#define VECTOR(type, lanes) __typeof__(type SIM_ATTRIBUTE(vector_size(sizeof(type) * (lanes))))
#define CONVERT(vector, type, lanes) __builtin_convertvector(vector, VECTOR(type, lanes))

size_t sim_wide_bytes(enum sim_type type, u32 elements)
{
	return elements * (type == SIM_FP16 ? sizeof(double) : sizeof(s16));
}

HOT static void widen_fp16(double *to, const u8 *from, u32 count, u32 atoms, u64 step)
{
	VECTOR(u32, 8) bits, size, small;
	VECTOR(u16, 8) halves;
	VECTOR(float, 8) value;
	size_t i, j;

	for (; count; count--, from += step) {
		for (i = 0; i < atoms; i++, to += 8) {
			memcpy(&halves, from + i * SIM_ATOM, SIM_ATOM);
			bits = CONVERT(halves, u32, 8);
			size = bits & 0x7fff;
			/*
			 * Re-bias by adding, and mend a subnormal by subtracting the one it gained.
			 */
			small = -((size - 0x400) >> 31);
			size = (size << 13) + (112U << 23) + (small & 1U << 23) +
			       (-((0x7bff - size) >> 31) & 112U << 23);
			value = (VECTOR(float, 8))size - (VECTOR(float, 8))(small & 113U << 23);
			value = (VECTOR(float, 8))((VECTOR(u32, 8))value | bits >> 15 << 31);
			for (j = 0; j < 8; j++)
				to[j] = value[j];
		}
	}
}

HOT static void widen_integer(bool nibbles, s16 *to, const u8 *from, u32 count, u32 atoms, u64 step)
{
	VECTOR(s16, 8) pairs, parts[4];
	VECTOR(u16, 8) bits;
	size_t i;

	for (; count; count--, from += step) {
		for (i = 0; i < atoms; i++) {
			memcpy(&pairs, from + i * SIM_ATOM, SIM_ATOM);
			bits = (VECTOR(u16, 8))pairs;
			if (nibbles) {
				parts[0] = pairs >> 12;
				parts[1] = (VECTOR(s16, 8))(bits << 4) >> 12;
				parts[2] = (VECTOR(s16, 8))(bits << 8) >> 12;
				parts[3] = (VECTOR(s16, 8))(bits << 12) >> 12;
				memcpy(to, parts, 32 * sizeof(*to));
				to += 32;
			} else {
				parts[0] = pairs >> 8;
				parts[1] = (VECTOR(s16, 8))(bits << 8) >> 8;
				memcpy(to, parts, 16 * sizeof(*to));
				to += 16;
			}
		}
	}
}

bool sim_widen(enum sim_type type, void *to, const u8 *from, u32 count, u32 atoms, u64 step)
{
	if (type == SIM_FP16)
		widen_fp16(to, from, count, atoms, step);
	else
		widen_integer(type == SIM_INT4, to, from, count, atoms, step);
	return type != SIM_FP16;
}

/* The exact @high + @low, rounded once. Rounding to odd first keeps a tie from being invented. */
static inline float round_pair(double high, double low)
{
	double sum = high + low, lost = high - sum + low;
	u64 bits;

	if (lost == 0)
		return (float)sum;
	if (!__builtin_isfinite(high))
		return (float)high;
	memcpy(&bits, &sum, sizeof(bits));
	bits = (bits - ((lost < 0) != (sum < 0))) | 1;
	memcpy(&sum, &bits, sizeof(sum));
	return (float)sum;
}

/*
 * A run's sum has up to 85 bits, which takes two doubles. The bias holds the last bit of the first
 * at 2^-8, and the second collects all that the first rounds away.
 */
HOT static void sums_fp16(u32 *sums, const double *a, const double *b, size_t k, u32 columns)
{
	const VECTOR(double, 4) bias = { 0x1.8p44, 0x1.8p44, 0x1.8p44, 0x1.8p44 };
	VECTOR(double, 4) x, y;
	size_t run, i;
	u32 c;

	for (c = 0; c < columns; c++, b += k) {
		float total = 0;

		for (run = 0; run < k; run += SIM_FP16_RUN) {
			VECTOR(double, 4) high = bias, low = { 0 }, next;

			for (i = 0; i < SIM_FP16_RUN; i += 4) {
				memcpy(&x, a + run + i, sizeof(x));
				memcpy(&y, b + run + i, sizeof(y));
				next = high + x * y;
				low += x * y - (next - high);
				high = next;
			}
			high -= bias;
			total += round_pair(high[0] + high[2] + (high[1] + high[3]),
					    low[0] + low[2] + (low[1] + low[3]));
		}
		memcpy(&sums[c], &total, sizeof(total));
	}
}

HOT static void sums_integer(u32 *sums, const s16 *a, const s16 *b, size_t k, u32 columns)
{
	size_t i;
	u32 c;

	for (c = 0; c < columns; c += 4, b += 4 * k) {
		s32 sum0 = 0, sum1 = 0, sum2 = 0, sum3 = 0;

		for (i = 0; i < k; i++) {
			sum0 += a[i] * b[i];
			sum1 += a[i] * b[k + i];
			sum2 += a[i] * b[2 * k + i];
			sum3 += a[i] * b[3 * k + i];
		}
		sums[c] = sum0;
		sums[c + 1] = sum1;
		sums[c + 2] = sum2;
		sums[c + 3] = sum3;
	}
}

void sim_sums(const struct sim_program *p, u32 *sums, const void *row, const void *columns,
	      bool finite)
{
	/* Doubles carry infinities and NaNs by themselves. */
	(void)finite;
	if (p->type == SIM_FP16)
		sums_fp16(sums, row, columns, p->k, p->group);
	else
		sums_integer(sums, row, columns, p->k, p->group);
}
