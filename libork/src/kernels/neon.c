// SPDX-License-Identifier: MIT
/* For the Cortex-A76 and A55 of an RK3588, which have SDOT. */
#include "kernels/kernels.h"

#ifdef __aarch64__

#include <arm_neon.h>

#define INLINE __attribute__((always_inline)) static inline
#define UNROLL _Pragma("GCC unroll 16")

static bool pack_i4(uint8_t *atoms, size_t stride, const int8_t *values, size_t count)
{
	const uint8x16_t eight = vdupq_n_u8(8);
	uint8x16_t seen = vdupq_n_u8(0);

	for (const int8_t *end = values + count; values < end; values += 32, atoms += stride) {
		uint8x16x2_t v = vld2q_u8((const uint8_t *)values);

		seen |= (v.val[0] + eight) | (v.val[1] + eight);
		vst1q_u8(atoms, vsliq_n_u8(v.val[0], v.val[1], 4));
	}
	return vmaxvq_u8(seen) < 16;
}

static void split_w4a8(uint8_t *high, uint8_t *low, size_t stride, const int8_t *values,
		       size_t count)
{
	for (size_t at = 0; count; count -= 32, values += 32, at += stride) {
		uint8x16x2_t v = vld2q_u8((const uint8_t *)values);

		vst1q_u8(high + at, vsriq_n_u8(v.val[1], v.val[0], 4));
		vst1q_u8(low + at, vsliq_n_u8(v.val[0], v.val[1], 4) ^ vdupq_n_u8(0x88));
	}
}

/* Interleaving the halves of n vectors of n lanes, log2(n) times, transposes them. */
static inline void interleave_8(uint8x16_t *to, const uint8x16_t *from)
{
	UNROLL
	for (size_t i = 0; i < 8; i++) {
		to[2 * i] = vzip1q_u8(from[i], from[i + 8]);
		to[2 * i + 1] = vzip2q_u8(from[i], from[i + 8]);
	}
}

static void transpose_8(uint8_t *cell, const uint8_t *rows, ptrdiff_t stride)
{
	for (ptrdiff_t quarter = 0; quarter < 4; quarter++) {
		ptrdiff_t k = quarter / 2 * 16, n = quarter % 2 * 16;
		const uint8_t *row = rows + k * stride + n;
		uint8x16_t v[16], w[16];

		UNROLL
		for (size_t i = 0; i < 16; i++, row += stride)
			v[i] = vld1q_u8(row);
		interleave_8(w, v);
		interleave_8(v, w);
		interleave_8(w, v);
		interleave_8(v, w);
		UNROLL
		for (ptrdiff_t i = 0; i < 16; i++)
			vst1q_u8(cell + n * 32 + k + i * 32, v[i]);
	}
}

static inline void interleave_16(uint16x8_t *to, const uint16x8_t *from)
{
	UNROLL
	for (size_t i = 0; i < 4; i++) {
		to[2 * i] = vzip1q_u16(from[i], from[i + 4]);
		to[2 * i + 1] = vzip2q_u16(from[i], from[i + 4]);
	}
}

static void transpose_16(uint16_t *cell, const uint16_t *rows, ptrdiff_t stride)
{
	for (ptrdiff_t eighth = 0; eighth < 8; eighth++) {
		ptrdiff_t k = eighth / 2 * 8, n = eighth % 2 * 8;
		const uint16_t *row = rows + k * stride + n;
		uint16x8_t v[8], w[8];

		UNROLL
		for (size_t i = 0; i < 8; i++, row += stride)
			v[i] = vld1q_u16(row);
		interleave_16(w, v);
		interleave_16(v, w);
		interleave_16(w, v);
		UNROLL
		for (ptrdiff_t i = 0; i < 8; i++)
			vst1q_u16(cell + n * 32 + k + i * 32, w[i]);
	}
}

static inline int8x16_t low_nibbles(int8x16_t bytes)
{
	return vshrq_n_s8(vshlq_n_s8(bytes, 4), 4);
}

/* Adds the sum of each of four vectors, whose lanes are 0 to 16, to a total. */
static inline void add_four_sums(int32_t *totals, const int8x16_t *v)
{
	int8x16_t quarters = vpaddq_s8(vpaddq_s8(v[0], v[1]), vpaddq_s8(v[2], v[3]));

	vst1q_s32(totals, vpadalq_s16(vld1q_s32(totals), vpaddlq_s8(quarters)));
}

static void weigh_i4(int32_t *positive, int32_t *negative, const uint8_t *cell)
{
	const int8x16_t zero = vdupq_n_s8(0);

	for (size_t n = 0; n < 64; n += 4) {
		int8x16_t above[4], below[4];

		UNROLL
		for (size_t i = 0; i < 4; i++, cell += 16) {
			int8x16_t bytes = vld1q_s8((const int8_t *)cell);
			int8x16_t even = low_nibbles(bytes), odd = vshrq_n_s8(bytes, 4);

			above[i] = vaddq_s8(vmaxq_s8(even, zero), vmaxq_s8(odd, zero));
			below[i] = vsubq_s8(above[i], vaddq_s8(even, odd));
		}
		add_four_sums(positive + n, above);
		add_four_sums(negative + n, below);
	}
}

/* Adds 16 values, each times @factor, to four vectors. */
static inline void project_16(int32x4_t *total, int8x16_t values, int16_t factor)
{
	int16x8_t first = vmovl_s8(vget_low_s8(values)), second = vmovl_high_s8(values);

	total[0] = vmlal_n_s16(total[0], vget_low_s16(first), factor);
	total[1] = vmlal_high_n_s16(total[1], first, factor);
	total[2] = vmlal_n_s16(total[2], vget_low_s16(second), factor);
	total[3] = vmlal_high_n_s16(total[3], second, factor);
}

INLINE void project(uint32_t *sums, const int8_t *cell, const int32_t *factors, bool nibbles)
{
	int32x4_t total[8];

	UNROLL
	for (size_t i = 0; i < 8; i++)
		total[i] = vreinterpretq_s32_u32(vld1q_u32(sums + 4 * i));
	for (const int8_t *end = cell + 1024; cell < end; cell += nibbles ? 16 : 32, factors++) {
		int8x16_t bytes = vld1q_s8(cell);
		int8x16_t even = low_nibbles(bytes), odd = vshrq_n_s8(bytes, 4);

		project_16(total, nibbles ? vzip1q_s8(even, odd) : bytes, (int16_t)*factors);
		project_16(total + 4, nibbles ? vzip2q_s8(even, odd) : vld1q_s8(cell + 16),
			   (int16_t)*factors);
	}
	UNROLL
	for (size_t i = 0; i < 8; i++)
		vst1q_u32(sums + 4 * i, vreinterpretq_u32_s32(total[i]));
}

static void project_i8(uint32_t *sums, const uint8_t *cell, const int32_t *factors)
{
	project(sums, (const int8_t *)cell, factors, false);
}

static void project_i4(uint32_t *sums, const uint8_t *cell, const int32_t *factors)
{
	project(sums, (const int8_t *)cell, factors, true);
}

static inline float32x4_t load_halves(const uint8_t *halves)
{
	return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(halves)));
}

static void project_f16(float *sums, const uint8_t *cell, const float *factors)
{
	float32x4_t total[16] = { 0 };

	for (size_t n = 0; n < 16; n++, cell += 64) {
		if (factors[n] == 0)
			continue;
		UNROLL
		for (size_t i = 0; i < 8; i++) {
			float32x4_t product = load_halves(cell + 8 * i) * factors[n];

			total[i] += product;
			total[8 + i] += product * product;
		}
	}
	UNROLL
	for (size_t i = 0; i < 16; i++)
		vst1q_f32(sums + 4 * i, total[i]);
}

static void widen(float *out, const uint8_t *halves, size_t count)
{
	for (; count >= 16; count -= 16, out += 16, halves += 32) {
		UNROLL
		for (size_t i = 0; i < 4; i++)
			vst1q_f32(out + 4 * i, load_halves(halves + 8 * i));
	}
	ork_portable_kernels.widen(out, halves, count);
}

/* FMAX keeps a NaN, and so the bits of the largest size stay at or above an infinity's. */
static inline uint32_t size_bits(float32x4_t most)
{
	return vmaxvq_u32(vreinterpretq_u32_f32(vabsq_f32(most)));
}

static inline float32x4_t larger(float32x4_t most, float32x4_t values)
{
	return vmaxq_f32(most, vabsq_f32(values));
}

static uint32_t largest(const float *in, size_t count)
{
	float32x4_t most[4] = { 0 };

	for (; count; count -= 16, in += 16) {
		UNROLL
		for (size_t i = 0; i < 4; i++)
			most[i] = larger(most[i], vld1q_f32(in + 4 * i));
	}
	return size_bits(vmaxq_f32(vmaxq_f32(most[0], most[1]), vmaxq_f32(most[2], most[3])));
}

INLINE void butterflies(float32x4_t *v, size_t count, size_t distance)
{
	UNROLL
	for (size_t i = 0; i < count; i++) {
		if (i & distance) {
			float32x4_t sum = v[i - distance] + v[i];

			v[i] = v[i - distance] - v[i];
			v[i - distance] = sum;
		}
	}
}

/* The first six stages, on 64 values in registers. */
static inline void rotate_64(float *out, const float *in, const float *signs)
{
	const float32x4_t pairs = { 1, -1, 1, -1 }, halves = { 1, 1, -1, -1 };
	float32x4_t v[16];

	UNROLL
	for (size_t i = 0; i < 16; i++) {
		v[i] = vld1q_f32(in + 4 * i) * vld1q_f32(signs + 4 * i);
		v[i] = vfmaq_f32(vrev64q_f32(v[i]), v[i], pairs);
		v[i] = vfmaq_f32(vextq_f32(v[i], v[i], 2), v[i], halves);
	}
	butterflies(v, 16, 1);
	butterflies(v, 16, 2);
	butterflies(v, 16, 4);
	butterflies(v, 16, 8);
	UNROLL
	for (size_t i = 0; i < 16; i++)
		vst1q_f32(out + 4 * i, v[i]);
}

/* The stages across @ways runs of 64 values. */
INLINE uint32_t rotate_across(float *values, size_t ways)
{
	float32x4_t most[4] = { 0 };

	for (const float *end = values + 64; values < end; values += 4) {
		float32x4_t v[4];

		UNROLL
		for (size_t i = 0; i < ways; i++)
			v[i] = vld1q_f32(values + 64 * i);
		butterflies(v, ways, 1);
		butterflies(v, ways, 2);
		UNROLL
		for (size_t i = 0; i < ways; i++) {
			vst1q_f32(values + 64 * i, v[i]);
			most[i] = larger(most[i], v[i]);
		}
	}
	return size_bits(vmaxq_f32(vmaxq_f32(most[0], most[1]), vmaxq_f32(most[2], most[3])));
}

static uint32_t rotate(float *out, const float *in, size_t count)
{
	const float *signs = ork_rotation_signs(count);

	for (size_t at = 0; at < count; at += 64)
		rotate_64(out + at, in + at, signs + at);
	if (count == 64)
		return largest(out, count);
	return count == 128 ? rotate_across(out, 2) : rotate_across(out, 4);
}

static void quantise(int8_t *out, const float *in, float factor, size_t count)
{
	/* The sum's low half is the nearest integer, and FADD has twice the pipes of FCVTNS. */
	const float32x4_t shifter = vdupq_n_f32(0x1.8p23F);

	for (; count; count -= 16, in += 16, out += 16) {
		int16x8_t v[4];

		UNROLL
		for (size_t i = 0; i < 4; i++)
			v[i] = vreinterpretq_s16_f32(vld1q_f32(in + 4 * i) * factor + shifter);
		vst1q_s8(out, vqmovn_high_s16(vqmovn_s16(vuzp1q_s16(v[0], v[1])),
					      vuzp1q_s16(v[2], v[3])));
	}
}

static void narrow(uint16_t *out, const float *in, float factor, size_t count)
{
	for (; count; count -= 16, in += 16, out += 16) {
		UNROLL
		for (size_t i = 0; i < 16; i += 8) {
			float16x4_t low = vcvt_f16_f32(vld1q_f32(in + i) * factor);

			vst1q_u16(out + i, vreinterpretq_u16_f16(vcvt_high_f16_f32(
						   low, vld1q_f32(in + i + 4) * factor)));
		}
	}
}

static void copy_atoms(uint8_t *atoms, size_t stride, const uint8_t *from, size_t bytes)
{
	if (stride == 16) {
		memcpy(atoms, from, bytes);
		return;
	}
	for (; bytes; bytes -= 32, from += 32, atoms += 2 * stride) {
		vst1q_u8(atoms, vld1q_u8(from));
		vst1q_u8(atoms + stride, vld1q_u8(from + 16));
	}
}

static uint32_t dot_i8(const int8_t *values, const int8_t *digits, size_t count)
{
	int32x4_t total[8] = { 0 };
	uint32_t sum = 0;

	for (; count; count -= 32, values += 32, digits += 128) {
		UNROLL
		for (size_t i = 0; i < 8; i++)
			total[i] = vdotq_s32(total[i], vld1q_s8(values + i / 4 * 16),
					     vld1q_s8(digits + 16 * i));
	}
	UNROLL
	for (size_t i = 0; i < 8; i++)
		sum += vaddvq_u32(vreinterpretq_u32_s32(total[i])) << i % 4 * 8;
	return sum;
}

static void dot_f16(double *sums, const uint8_t *halves, const float *pairs, size_t count)
{
	float32x4_t total[8] = { 0 };

	for (; count; count -= 16, halves += 32, pairs += 32) {
		UNROLL
		for (size_t i = 0; i < 4; i++) {
			float32x4_t value = load_halves(halves + 8 * i);

			total[i] = vfmaq_f32(total[i], value, vld1q_f32(pairs + 4 * i));
			total[4 + i] = vfmaq_f32(total[4 + i], vabsq_f32(value),
						 vld1q_f32(pairs + 16 + 4 * i));
		}
	}
	sums[0] += vaddvq_f32((total[0] + total[1]) + (total[2] + total[3]));
	sums[1] += vaddvq_f32((total[4] + total[5]) + (total[6] + total[7]));
}

/* What the NPU wrote, and what becomes of it. Each pair of these is a loop of its own. */
enum source {
	I32,
	I16,
	W4A8,
	F32
};
enum target {
	NOWHERE,
	RAW,
	RAW_ADDED,
	SCALED,
	SCALED_ADDED
};

INLINE uint32x4_t add_lanes(uint32x4_t a, uint32x4_t b, enum source source)
{
	if (source != F32)
		return a + b;
	return vreinterpretq_u32_f32(vreinterpretq_f32_u32(a) + vreinterpretq_f32_u32(b));
}

/* 16 columns of one row of one slice. */
INLINE void load_16(uint32x4_t *v, const struct ork_unpack *u, const uint8_t *at,
		    enum source source)
{
	UNROLL
	for (size_t i = 0; i < 4; i++) {
		const uint8_t *atom =
			at + (source == I32 || source == F32 ? i : i / 2) * u->atom_stride;
		int16x8_t high = vld1q_s16((const int16_t *)atom);
		int16x8_t low =
			source == W4A8 ? vld1q_s16((const int16_t *)(atom + u->low_at)) : high;
		int32x4_t wide = i % 2 ? vmovl_high_s16(low) : vmovl_s16(vget_low_s16(low));

		if (source == W4A8)
			wide = i % 2 ? vmlal_high_n_s16(wide, high, 16)
				     : vmlal_n_s16(wide, vget_low_s16(high), 16);
		v[i] = source == I32 || source == F32 ? vreinterpretq_u32_s16(high)
						      : vreinterpretq_u32_s32(wide);
	}
}

INLINE uint32x4_t add_checksum(uint32x4_t found, uint32x4_t sum, uint32x4_t factor,
			       enum source source)
{
	if (source != F32)
		return vmlaq_u32(found, sum, factor);
	/* A NaN times a factor of 0 would still be a NaN. */
	return vreinterpretq_u32_f32(
		vfmaq_f32(vreinterpretq_f32_u32(found),
			  vreinterpretq_f32_u32(sum & vtstq_u32(factor, factor)),
			  vreinterpretq_f32_u32(factor)));
}

/* Down the rows of 16 columns, which is the order of native output in memory. */
INLINE void unpack_strip(const struct ork_unpack *u, size_t column, uint32x4_t *restrict found,
			 enum source source, enum target target, bool checks)
{
	const uint8_t *at = ork_unpack_at(u, column, source == I32 || source == F32 ? 4 : 2);
	uint32x4_t factors[4], offsets[4];
	float32x4_t scales[4], bias[4];
	size_t n = u->first + column;

	UNROLL
	for (size_t i = 0; i < 4; i++) {
		factors[i] = checks ? vld1q_u32((const uint32_t *)u->factors + n + 4 * i)
				    : vdupq_n_u32(0);
		offsets[i] = source == W4A8 && u->column_sums
				     ? vld1q_u32((const uint32_t *)u->column_sums + n + 4 * i) << 3
				     : vdupq_n_u32(0);
		scales[i] = u->b_scales ? vld1q_f32(u->b_scales + n + 4 * i) : vdupq_n_f32(1);
		bias[i] = u->bias ? vld1q_f32(u->bias + n + 4 * i) : vdupq_n_f32(0);
	}
	for (size_t row = 0; row < u->rows; row++, at += u->row_stride) {
		uint32_t *c = target == NOWHERE ? NULL : (uint32_t *)u->c[row] + n;
		float a_scale = target >= SCALED ? u->a_scales[row] : 1;
		uint32x4_t v[4], more[4], checksum = found[row];

		load_16(v, u, at, source);
		for (size_t s = 1; s < u->slices; s++) {
			load_16(more, u, at + s * u->slice_stride, source);
			UNROLL
			for (size_t i = 0; i < 4; i++)
				v[i] = add_lanes(v[i], more[i], source);
		}
		UNROLL
		for (size_t i = 0; i < 4; i++) {
			if (checks)
				checksum = add_checksum(checksum, v[i], factors[i], source);
			if (source == W4A8)
				v[i] += offsets[i];
			if (target >= SCALED) {
				float32x4_t sum =
					source == F32 ? vreinterpretq_f32_u32(v[i])
						      : vcvtq_f32_s32(vreinterpretq_s32_u32(v[i]));
				float32x4_t base =
					target == SCALED ? bias[i] : vld1q_f32((float *)c + 4 * i);

				v[i] = vreinterpretq_u32_f32(base + (sum * a_scale) * scales[i]);
			}
			if (target == RAW_ADDED)
				v[i] = add_lanes(vld1q_u32(c + 4 * i), v[i], source);
			if (target != NOWHERE)
				vst1q_u32(c + 4 * i, v[i]);
		}
		if (checks)
			found[row] = checksum;
	}
}

/* Returns the columns that it has done. */
INLINE size_t unpack_strips(const struct ork_unpack *u, uint32x4_t *restrict found,
			    enum source source, bool checks)
{
	size_t column = 0;

	for (; column + 16 <= u->columns; column += 16) {
		if (u->a_scales && u->add)
			unpack_strip(u, column, found, source, SCALED_ADDED, checks);
		else if (u->a_scales)
			unpack_strip(u, column, found, source, SCALED, checks);
		else if (!u->c)
			unpack_strip(u, column, found, source, NOWHERE, checks);
		else if (u->add)
			unpack_strip(u, column, found, source, RAW_ADDED, checks);
		else
			unpack_strip(u, column, found, source, RAW, checks);
	}
	return column;
}

INLINE void unpack(const struct ork_unpack *job, enum source source,
		   void (*portable)(const struct ork_unpack *u))
{
	/* A copy, which the stores to C cannot alias. */
	const struct ork_unpack u = *job;
	uint32x4_t found[ORK_UNPACK_ROWS];
	struct ork_unpack tail = u;
	size_t column;

	memset(found, 0, u.rows * sizeof(*found));
	column = u.factors ? unpack_strips(&u, found, source, true)
			   : unpack_strips(&u, found, source, false);
	for (size_t row = 0; u.factors && row < u.rows; row++) {
		if (source == F32)
			u.found[row].real += vaddvq_f32(vreinterpretq_f32_u32(found[row]));
		else
			u.found[row].integer += vaddvq_u32(found[row]);
	}
	if (column == u.columns)
		return;
	tail.sums = ork_unpack_at(&u, column, source == I32 || source == F32 ? 4 : 2);
	tail.first += column;
	tail.columns -= column;
	portable(&tail);
}

static void unpack_i32(const struct ork_unpack *u)
{
	unpack(u, I32, ork_portable_kernels.unpack_i32);
}

static void unpack_i16(const struct ork_unpack *u)
{
	unpack(u, I16, ork_portable_kernels.unpack_i16);
}

static void unpack_w4a8(const struct ork_unpack *u)
{
	unpack(u, W4A8, ork_portable_kernels.unpack_w4a8);
}

static void unpack_f32(const struct ork_unpack *u)
{
	unpack(u, F32, ork_portable_kernels.unpack_f32);
}

const struct ork_kernels ork_neon_kernels = ORK_KERNEL_TABLE;

#endif /* __aarch64__ */
