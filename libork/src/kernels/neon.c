// SPDX-License-Identifier: MIT
/* Only what every arm64 core has. The portable loops finish what is short of a whole step. */
#include "kernels/kernels.h"

#ifdef __aarch64__

#include <arm_neon.h>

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

static void transpose_8(uint8_t *tile, const uint8_t *rows, ptrdiff_t stride)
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
			vst1q_u8(tile + n * 32 + k + i * 32, v[i]);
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

static void transpose_16(uint16_t *tile, const uint16_t *rows, ptrdiff_t stride)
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
			vst1q_u16(tile + n * 32 + k + i * 32, w[i]);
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

static void weigh_i4(int32_t *positive, int32_t *negative, const uint8_t *tile)
{
	const int8x16_t zero = vdupq_n_s8(0);

	for (size_t n = 0; n < 64; n += 4) {
		int8x16_t above[4], below[4];

		UNROLL
		for (size_t i = 0; i < 4; i++, tile += 16) {
			int8x16_t bytes = vld1q_s8((const int8_t *)tile);
			int8x16_t even = low_nibbles(bytes), odd = vshrq_n_s8(bytes, 4);

			above[i] = vaddq_s8(vmaxq_s8(even, zero), vmaxq_s8(odd, zero));
			below[i] = vsubq_s8(above[i], vaddq_s8(even, odd));
		}
		add_four_sums(positive + n, above);
		add_four_sums(negative + n, below);
	}
}

__attribute__((always_inline)) static inline void store_64(int32_t *out, int32x4_t *total, bool add)
{
	if (add) {
		UNROLL
		for (size_t i = 0; i < 16; i++)
			total[i] = vaddq_s32(total[i], vld1q_s32(out + 4 * i));
	}
	UNROLL
	for (size_t i = 0; i < 16; i++)
		vst1q_s32(out + 4 * i, total[i]);
}

static void sum_i16(void *sums, const struct ork_terms *terms, size_t count, bool add)
{
	struct ork_terms rest = *terms;
	const int16_t *group = terms->first;
	int32_t *out = sums;

	for (; count >= 64; count -= 64, out += 64, group += rest.group_stride) {
		const int16_t *slice = group, *atom = group;
		int32x4_t total[16];

		UNROLL
		for (size_t i = 0; i < 16; i += 2, atom += rest.atom_stride) {
			int16x8_t v = vld1q_s16(atom);

			total[i] = vmovl_s16(vget_low_s16(v));
			total[i + 1] = vmovl_high_s16(v);
		}
		for (size_t s = 1; s < rest.slices; s++) {
			atom = slice += rest.slice_stride;
			UNROLL
			for (size_t i = 0; i < 16; i += 2, atom += rest.atom_stride) {
				int16x8_t v = vld1q_s16(atom);

				total[i] = vaddw_s16(total[i], vget_low_s16(v));
				total[i + 1] = vaddw_high_s16(total[i + 1], v);
			}
		}
		store_64(out, total, add);
	}
	rest.first = group;
	if (count)
		ork_portable_loops.sum_i16(out, &rest, count, add);
}

static inline uint32x4_t add_lanes(uint32x4_t a, uint32x4_t b, bool floats)
{
	if (!floats)
		return a + b;
	return vreinterpretq_u32_f32(vreinterpretq_f32_u32(a) + vreinterpretq_f32_u32(b));
}

__attribute__((always_inline)) static inline void sum_32(void *sums, const struct ork_terms *terms,
							 size_t count, bool add, bool floats)
{
	const uint32_t *in = terms->first;
	uint32_t *out = sums;
	struct ork_terms rest;

	/* The C library's copy is as good as any. */
	if (terms->slices + add == 1) {
		memcpy(out, in, count * sizeof(*out));
		return;
	}
	for (rest = *terms; count >= 32; count -= 32, out += 32, in += 32) {
		const uint32_t *start = add ? out : in;
		uint32x4_t total[8];

		UNROLL
		for (size_t i = 0; i < 8; i++)
			total[i] = vld1q_u32(start + 4 * i);
		for (size_t s = !add; s < rest.slices; s++) {
			const uint32_t *slice = in + s * rest.slice_stride;

			UNROLL
			for (size_t i = 0; i < 8; i++)
				total[i] = add_lanes(total[i], vld1q_u32(slice + 4 * i), floats);
		}
		UNROLL
		for (size_t i = 0; i < 8; i++)
			vst1q_u32(out + 4 * i, total[i]);
	}
	rest.first = in;
	if (count)
		(floats ? ork_portable_loops.sum_f32 : ork_portable_loops.sum_i32)(out, &rest,
										   count, add);
}

static void sum_i32(void *sums, const struct ork_terms *terms, size_t count, bool add)
{
	sum_32(sums, terms, count, add, false);
}

static void sum_f32(void *sums, const struct ork_terms *terms, size_t count, bool add)
{
	sum_32(sums, terms, count, add, true);
}

static void sum_w4a8(int32_t *sums, const struct ork_terms *high, size_t low_at,
		     const int32_t *column_sums, size_t count, bool add)
{
	struct ork_terms rest = *high;
	const int16_t *group = high->first;

	for (; count >= 64;
	     count -= 64, sums += 64, column_sums += 64, group += rest.group_stride) {
		int32x4_t total[16];

		UNROLL
		for (size_t i = 0; i < 16; i++)
			total[i] = vshlq_n_s32(vld1q_s32(column_sums + 4 * i), 3);
		for (size_t s = 0; s < rest.slices; s++) {
			const int16_t *atom = group + s * rest.slice_stride;

			UNROLL
			for (size_t i = 0; i < 16; i += 2, atom += rest.atom_stride) {
				int16x8_t h = vld1q_s16(atom), l = vld1q_s16(atom + low_at);

				total[i] = vaddw_s16(vmlal_n_s16(total[i], vget_low_s16(h), 16),
						     vget_low_s16(l));
				total[i + 1] =
					vaddw_high_s16(vmlal_high_n_s16(total[i + 1], h, 16), l);
			}
		}
		store_64(sums, total, add);
	}
	rest.first = group;
	if (count)
		ork_portable_loops.sum_w4a8(sums, &rest, low_at, column_sums, count, add);
}

static void scale(float *c, const int32_t *sums, float a_scale, const float *b_scales, size_t count)
{
	for (; count >= 32; count -= 32, c += 32, sums += 32, b_scales += 32) {
		float32x4_t total[8];

		UNROLL
		for (size_t i = 0; i < 8; i++)
			total[i] = vld1q_f32(c + 4 * i) +
				   vmulq_n_f32(vcvtq_f32_s32(vld1q_s32(sums + 4 * i)), a_scale) *
					   vld1q_f32(b_scales + 4 * i);
		UNROLL
		for (size_t i = 0; i < 8; i++)
			vst1q_f32(c + 4 * i, total[i]);
	}
	if (count)
		ork_portable_loops.scale(c, sums, a_scale, b_scales, count);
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

__attribute__((always_inline)) static inline void project(uint32_t *sums, const int8_t *tile,
							  const int16_t *factors, bool nibbles)
{
	int32x4_t total[8];

	UNROLL
	for (size_t i = 0; i < 8; i++)
		total[i] = vreinterpretq_s32_u32(vld1q_u32(sums + 4 * i));
	for (const int8_t *end = tile + 1024; tile < end; tile += nibbles ? 16 : 32, factors++) {
		int8x16_t bytes = vld1q_s8(tile);
		int8x16_t even = low_nibbles(bytes), odd = vshrq_n_s8(bytes, 4);

		project_16(total, nibbles ? vzip1q_s8(even, odd) : bytes, *factors);
		project_16(total + 4, nibbles ? vzip2q_s8(even, odd) : vld1q_s8(tile + 16),
			   *factors);
	}
	UNROLL
	for (size_t i = 0; i < 8; i++)
		vst1q_u32(sums + 4 * i, vreinterpretq_u32_s32(total[i]));
}

static void project_i8(uint32_t *sums, const uint8_t *tile, const int16_t *factors)
{
	project(sums, (const int8_t *)tile, factors, false);
}

static void project_i4(uint32_t *sums, const uint8_t *tile, const int16_t *factors)
{
	project(sums, (const int8_t *)tile, factors, true);
}

static inline float32x4_t load_halves(const uint8_t *halves)
{
	return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(halves)));
}

static inline uint32x4_t subnormal(float32x4_t values)
{
	return vcaltq_f32(values, vdupq_n_f32(ORK_F16_SMALLEST_NORMAL));
}

static void project_f16(float *pairs, const uint8_t *tile, const int16_t *factors)
{
	float32x4_t sums[8] = { 0 }, squares[8] = { 0 };

	for (size_t n = 0; n < 16; n++, tile += 64) {
		UNROLL
		for (size_t i = 0; i < 8; i++) {
			float32x4_t value = load_halves(tile + 8 * i);
			float32x4_t product = value * (float)factors[n];
			float32x4_t error =
				vbslq_f32(subnormal(value), product, product * ORK_F16_ERROR);

			sums[i] += product;
			squares[i] += error * error;
		}
	}
	UNROLL
	for (size_t i = 0; i < 8; i++, pairs += 8) {
		vst1q_f32(pairs, vld1q_f32(pairs) + vzip1q_f32(sums[i], squares[i]));
		vst1q_f32(pairs + 4, vld1q_f32(pairs + 4) + vzip2q_f32(sums[i], squares[i]));
	}
}

/* Adds the products of 8 short and 8 long values to two vectors. */
static inline void dot_8(int32x4_t *total, int16x8_t shorts, const int32_t *longs)
{
	total[0] = vmlaq_s32(total[0], vmovl_s16(vget_low_s16(shorts)), vld1q_s32(longs));
	total[1] = vmlaq_s32(total[1], vmovl_high_s16(shorts), vld1q_s32(longs + 4));
}

static inline uint32_t add_up(const int32x4_t *total)
{
	return (uint32_t)vaddvq_s32(
		vaddq_s32(vaddq_s32(total[0], total[1]), vaddq_s32(total[2], total[3])));
}

static uint32_t dot_i8(const int8_t *values, const uint32_t *factors, size_t count)
{
	int32x4_t total[4] = { 0 };

	for (; count >= 32; count -= 32, values += 32, factors += 32) {
		UNROLL
		for (size_t i = 0; i < 32; i += 16) {
			const int32_t *longs = (const int32_t *)factors + i;
			int8x16_t bytes = vld1q_s8(values + i);

			dot_8(total, vmovl_s8(vget_low_s8(bytes)), longs);
			dot_8(total + 2, vmovl_high_s8(bytes), longs + 8);
		}
	}
	return add_up(total) + ork_portable_loops.dot_i8(values, factors, count);
}

static uint32_t dot_i32(const int32_t *values, const int16_t *factors, size_t count)
{
	int32x4_t total[4] = { 0 };

	for (; count >= 32; count -= 32, values += 32, factors += 32) {
		UNROLL
		for (size_t i = 0; i < 4; i++)
			dot_8(total + i % 2 * 2, vld1q_s16(factors + 8 * i), values + 8 * i);
	}
	return add_up(total) + ork_portable_loops.dot_i32(values, factors, count);
}

static void dot_f32(float *lanes, const float *values, const int16_t *factors, size_t count)
{
	float32x4x4_t total = vld1q_f32_x4(lanes);

	for (; count >= 16; count -= 16, values += 16, factors += 16) {
		UNROLL
		for (size_t i = 0; i < 4; i++)
			total.val[i] += vld1q_f32(values + 4 * i) *
					vcvtq_f32_s32(vmovl_s16(vld1_s16(factors + 4 * i)));
	}
	vst1q_f32_x4(lanes, total);
	ork_portable_loops.dot_f32(lanes, values, factors, count);
}

static void dot_f16(float *lanes, const uint8_t *halves, const float *factors, const float *errors,
		    size_t count)
{
	float32x4x4_t total = vld1q_f32_x4(lanes), error = vld1q_f32_x4(lanes + 16);

	for (; count >= 16; count -= 16, halves += 32, factors += 16, errors += 16) {
		UNROLL
		for (size_t i = 0; i < 4; i++) {
			float32x4_t value = load_halves(halves + 8 * i);
			float32x4_t size = vabsq_f32(value), factor = vld1q_f32(factors + 4 * i);
			uint32x4_t lost =
				subnormal(value) & vreinterpretq_u32_f32(vabsq_f32(factor));

			total.val[i] += value * factor;
			error.val[i] +=
				size * (vld1q_f32(errors + 4 * i) + vreinterpretq_f32_u32(lost));
		}
	}
	vst1q_f32_x4(lanes, total);
	vst1q_f32_x4(lanes + 16, error);
	ork_portable_loops.dot_f16(lanes, halves, factors, errors, count);
}

const struct ork_loops ork_neon_loops = {
	.pack_i4 = pack_i4,
	.split_w4a8 = split_w4a8,
	.transpose_8 = transpose_8,
	.transpose_16 = transpose_16,
	.weigh_i4 = weigh_i4,
	.sum_i16 = sum_i16,
	.sum_i32 = sum_i32,
	.sum_f32 = sum_f32,
	.sum_w4a8 = sum_w4a8,
	.scale = scale,
	.project_i8 = project_i8,
	.project_i4 = project_i4,
	.project_f16 = project_f16,
	.dot_i8 = dot_i8,
	.dot_i32 = dot_i32,
	.dot_f32 = dot_f32,
	.dot_f16 = dot_f16,
};

#endif /* __aarch64__ */
