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
INLINE void transpose_square(uint8_t *to, const uint8_t *row, ptrdiff_t stride, size_t size)
{
	size_t n = 16 / size;
	uint8x16_t v[16], w[16];

	UNROLL
	for (size_t i = 0; i < n; i++, row += stride)
		v[i] = vld1q_u8(row);
	UNROLL
	for (size_t left = n; left > 1; left /= 2) {
		UNROLL
		for (size_t i = 0; i < n / 2; i++) {
			uint8x16_t x = v[i], y = v[i + n / 2];

			w[2 * i] = size == 1 ? vzip1q_u8(x, y)
					     : (uint8x16_t)vzip1q_u16((uint16x8_t)x, (uint16x8_t)y);
			w[2 * i + 1] =
				size == 1 ? vzip2q_u8(x, y)
					  : (uint8x16_t)vzip2q_u16((uint16x8_t)x, (uint16x8_t)y);
		}
		UNROLL
		for (size_t i = 0; i < n; i++)
			v[i] = w[i];
	}
	UNROLL
	for (size_t i = 0; i < n; i++)
		vst1q_u8(to + i * 32 * size, v[i]);
}

static void transpose(uint8_t *columns, const uint8_t *rows, ptrdiff_t stride, size_t size)
{
	for (size_t k = 0; k < 32; k += 16 / size, rows += (ptrdiff_t)(16 / size) * stride) {
		for (size_t at = 0; at < 32; at += 16) {
			if (size == 1)
				transpose_square(columns + at * 32 + k, rows + at, stride, 1);
			else
				transpose_square(columns + at * 32 + 2 * k, rows + at, stride, 2);
		}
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

/* Four factors, as four times their signed digits of base 256, the lowest first. */
static inline int8x16_t factor_digits(const int32_t *factors)
{
	const uint8x16_t order = { 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15 };
	uint32x4_t digits = (vld1q_u32((const uint32_t *)factors) + 0x80808080U) ^ 0x80808080U;

	return vqtbl1q_s8(vreinterpretq_s8_u32(digits), order);
}

/* Adds 16 values of four columns. They are transposed, so that SDOT sums across the columns. */
INLINE void project_4(int32x4_t *total, const int8x16_t *v, int8x16_t digits)
{
	UNROLL
	for (size_t i = 0; i < 4; i++) {
		int16x8_t x = (int16x8_t)(i / 2 ? vzip2q_s8(v[0], v[1]) : vzip1q_s8(v[0], v[1]));
		int16x8_t y = (int16x8_t)(i / 2 ? vzip2q_s8(v[2], v[3]) : vzip1q_s8(v[2], v[3]));
		int8x16_t rows = (int8x16_t)(i % 2 ? vzip2q_s16(x, y) : vzip1q_s16(x, y));

		total[i] = vdotq_laneq_s32(total[i], rows, digits, 0);
		total[4 + i] = vdotq_laneq_s32(total[4 + i], rows, digits, 1);
		total[8 + i] = vdotq_laneq_s32(total[8 + i], rows, digits, 2);
		total[12 + i] = vdotq_laneq_s32(total[12 + i], rows, digits, 3);
	}
}

/* Half of the 32 sums: the earlier or later ones, or with @nibbles the even or odd ones. */
INLINE void project_half(int64_t *sums, const uint8_t *cells, size_t stride, const int32_t *factors,
			 size_t count, bool nibbles, size_t half)
{
	int32x4_t total[16] = { 0 };
	int32_t t[4][16];

	for (; count; count--, cells += stride) {
		for (size_t at = 0; at < ORK_CELL_BYTES; factors += 4) {
			int8x16_t v[4];

			UNROLL
			for (size_t i = 0; i < 4; i++, at += nibbles ? 16 : 32) {
				v[i] = vld1q_s8((const int8_t *)cells + at +
						(nibbles ? 0 : 16 * half));
				if (nibbles)
					v[i] = half ? vshrq_n_s8(v[i], 4) : low_nibbles(v[i]);
			}
			project_4(total, v, factor_digits(factors));
		}
	}
	UNROLL
	for (size_t i = 0; i < 16; i++)
		vst1q_s32(&t[i / 4][i % 4 * 4], total[i]);
	for (size_t i = 0; i < 16; i++)
		sums[nibbles ? 2 * i + half : 16 * half + i] =
			t[0][i] + 256 * (t[1][i] + 256 * (t[2][i] + 256 * (int64_t)t[3][i]));
}

static void project(int64_t *sums, const uint8_t *cells, size_t stride, const int32_t *factors,
		    size_t count, bool nibbles)
{
	UNROLL
	for (size_t half = 0; half < 2; half++) {
		if (nibbles)
			project_half(sums, cells, stride, factors, count, true, half);
		else
			project_half(sums, cells, stride, factors, count, false, half);
	}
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
static inline void rotate_64(float *out, const float *in, const float *gains)
{
	const float32x4_t pairs = { 1, -1, 1, -1 }, halves = { 1, 1, -1, -1 };
	float32x4_t v[16];

	UNROLL
	for (size_t i = 0; i < 16; i++) {
		v[i] = vld1q_f32(in + 4 * i) * vld1q_f32(gains + 4 * i);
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

static uint32_t rotate(float *out, const float *in, const float *gains, size_t count)
{
	for (size_t at = 0; at < count; at += 64)
		rotate_64(out + at, in + at, gains + at);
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

static int32_t sum_i8(const int8_t *values, size_t count)
{
	int32x4_t total[2] = { 0 };

	for (; count; count -= 32, values += 32) {
		total[0] = vdotq_s32(total[0], vld1q_s8(values), vdupq_n_s8(1));
		total[1] = vdotq_s32(total[1], vld1q_s8(values + 16), vdupq_n_s8(1));
	}
	return vaddvq_s32(total[0] + total[1]);
}

static uint64_t dot_i8(const int8_t *values, const int8_t *digits, size_t count)
{
	int32x4_t total[2 * ORK_DIGITS] = { 0 };
	uint64_t sum = 0;

	for (; count; count -= 32, values += 32) {
		UNROLL
		for (size_t i = 0; i < ARRAY_SIZE(total); i++, digits += 16)
			total[i] = vdotq_s32(total[i], vld1q_s8(values + i / ORK_DIGITS * 16),
					     vld1q_s8(digits));
	}
	UNROLL
	for (size_t i = 0; i < ARRAY_SIZE(total); i++)
		sum += (uint64_t)vaddlvq_s32(total[i]) << i % ORK_DIGITS * 8;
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

/* What becomes of the sums. With each kind of them, each of these is a loop of its own. */
enum target {
	NOWHERE,
	RAW,
	RAW_ADDED,
	SCALED,
	SCALED_ADDED
};

INLINE uint32x4_t add_lanes(uint32x4_t a, uint32x4_t b, enum ork_sums kind)
{
	return kind == ORK_SUMS_F32 ? (uint32x4_t)((float32x4_t)a + (float32x4_t)b) : a + b;
}

/* 16 columns of one row of one slice. */
INLINE void load_16(uint32x4_t *v, const struct ork_unpack *u, const uint8_t *at,
		    enum ork_sums kind)
{
	UNROLL
	for (size_t i = 0; i < 4; i++) {
		const uint8_t *atom = at + i * ork_sum_size(kind) / 4 * u->atom_stride;
		int16x8_t high = vld1q_s16((const int16_t *)atom);
		int16x8_t low = kind == ORK_SUMS_W4A8
					? vld1q_s16((const int16_t *)(atom + u->low_at))
					: high;
		int32x4_t wide = i % 2 ? vmovl_high_s16(low) : vmovl_s16(vget_low_s16(low));

		if (kind == ORK_SUMS_W4A8)
			wide = i % 2 ? vmlal_high_n_s16(wide, high, 16)
				     : vmlal_n_s16(wide, vget_low_s16(high), 16);
		v[i] = ork_sum_size(kind) == 4 ? (uint32x4_t)high : (uint32x4_t)wide;
	}
}

/* Adds 16 sums times their factors to four floats, or to two integers of 64 bits. */
INLINE uint32x4_t add_checksum(uint32x4_t found, const uint32x4_t *sums, const uint32x4_t *factors,
			       enum ork_sums kind)
{
	uint64x2_t products[4];

	UNROLL
	for (size_t i = 0; i < 4; i++) {
		int32x4_t x = (int32x4_t)sums[i], y = (int32x4_t)factors[i];

		/* A NaN times a factor of 0 would still be a NaN. */
		if (kind == ORK_SUMS_F32)
			found = (uint32x4_t)vfmaq_f32((float32x4_t)found,
						      (float32x4_t)(sums[i] & vtstq_s32(y, y)),
						      (float32x4_t)y);
		products[i] = (uint64x2_t)vmlal_high_s32(
			vmull_s32(vget_low_s32(x), vget_low_s32(y)), x, y);
	}
	if (kind == ORK_SUMS_F32)
		return found;
	/* In pairs, so that no multiplication waits for all those before it. */
	return (uint32x4_t)((uint64x2_t)found +
			    ((products[0] + products[1]) + (products[2] + products[3])));
}

/* Down the rows of 16 columns, which is the order of native output in memory. */
INLINE void unpack_16(const struct ork_unpack *u, size_t column, uint32x4_t *restrict found,
		      enum ork_sums kind, enum target target, bool checks)
{
	const struct ork_epilogue *e = &u->epilogue;
	const uint8_t *at = ork_unpack_at(u, column);
	uint32x4_t factors[4], offsets[4] = { 0 };
	float32x4_t scales[4], bias[4];
	size_t n = u->first + column;

	UNROLL
	for (size_t i = 0; i < 4; i++) {
		factors[i] = checks ? vld1q_u32((const uint32_t *)u->factors + n + 4 * i)
				    : vdupq_n_u32(0);
		scales[i] = e->b_scales ? vld1q_f32(e->b_scales + n + 4 * i) : vdupq_n_f32(1);
		bias[i] = e->bias ? vld1q_f32(e->bias + n + 4 * i) : vdupq_n_f32(0);
	}
	for (size_t s = 0; kind == ORK_SUMS_W4A8 && s < u->column_sum_rows; s++) {
		UNROLL
		for (size_t i = 0; i < 4; i++)
			offsets[i] += (uint32x4_t)vshll_n_s16(
				vld1_s16(u->column_sums + s * u->column_sum_stride + n + 4 * i), 3);
	}
	for (size_t row = 0; row < u->rows; row++, at += u->row_stride) {
		uint32_t *c = target == NOWHERE ? NULL : (uint32_t *)u->c[row] + n;
		float a_scale = target >= SCALED ? e->a_scales[row] : 1;
		float a_offset = target >= SCALED && e->a_offsets ? e->a_offsets[row] : 0;
		uint32x4_t v[4], more[4];

		load_16(v, u, at, kind);
		for (size_t s = 1; s < u->slices; s++) {
			load_16(more, u, at + s * u->slice_stride, kind);
			UNROLL
			for (size_t i = 0; i < 4; i++)
				v[i] = add_lanes(v[i], more[i], kind);
		}
		UNROLL
		for (size_t i = 0; i < 4; i++)
			v[i] += offsets[i];
		if (checks)
			found[row] = add_checksum(found[row], v, factors, kind);
		UNROLL
		for (size_t i = 0; i < 4; i++) {
			if (target >= SCALED) {
				float32x4_t sum = kind == ORK_SUMS_F32
							  ? (float32x4_t)v[i]
							  : vcvtq_f32_s32((int32x4_t)v[i]);
				float32x4_t base =
					target == SCALED ? bias[i] : vld1q_f32((float *)c + 4 * i);

				if (kind == ORK_SUMS_W4A8)
					sum += a_offset;
				v[i] = (uint32x4_t)(base + (sum * a_scale) * scales[i]);
			}
			if (target == RAW_ADDED)
				v[i] = add_lanes(vld1q_u32(c + 4 * i), v[i], kind);
			if (target != NOWHERE)
				vst1q_u32(c + 4 * i, v[i]);
		}
	}
}

INLINE void unpack_columns(const struct ork_unpack *u, uint32x4_t *restrict found,
			   enum ork_sums kind, bool checks)
{
	for (size_t column = 0; column + 16 <= u->columns; column += 16) {
		if (u->epilogue.a_scales && u->add)
			unpack_16(u, column, found, kind, SCALED_ADDED, checks);
		else if (u->epilogue.a_scales)
			unpack_16(u, column, found, kind, SCALED, checks);
		else if (!u->c)
			unpack_16(u, column, found, kind, NOWHERE, checks);
		else if (u->add)
			unpack_16(u, column, found, kind, RAW_ADDED, checks);
		else
			unpack_16(u, column, found, kind, RAW, checks);
	}
}

INLINE void unpack_kind(const struct ork_unpack *shared, enum ork_sums kind)
{
	/* A copy, which the stores to C cannot alias. */
	struct ork_unpack u = *shared;
	uint32x4_t found[ORK_UNPACK_ROWS];

	u.kind = kind;
	memset(found, 0, u.rows * sizeof(*found));
	if (u.factors)
		unpack_columns(&u, found, kind, true);
	else
		unpack_columns(&u, found, kind, false);
	for (size_t row = 0; u.factors && row < u.rows; row++) {
		if (kind == ORK_SUMS_F32)
			u.found[row].real += vaddvq_f32((float32x4_t)found[row]);
		else
			u.found[row].integer += vaddvq_u64((uint64x2_t)found[row]);
	}
}

/* The portable loop takes the last few columns, and the rare epilogues. */
static void unpack(const struct ork_unpack *u)
{
	size_t done = u->columns - u->columns % 16;
	struct ork_unpack rest;

	if (u->epilogue.a_exponents || (u->epilogue.a_offsets && u->kind != ORK_SUMS_W4A8))
		done = 0;
	else if (u->kind == ORK_SUMS_I32)
		unpack_kind(u, ORK_SUMS_I32);
	else if (u->kind == ORK_SUMS_I16)
		unpack_kind(u, ORK_SUMS_I16);
	else if (u->kind == ORK_SUMS_W4A8)
		unpack_kind(u, ORK_SUMS_W4A8);
	else
		unpack_kind(u, ORK_SUMS_F32);
	if (done == u->columns)
		return;
	rest = *u;
	rest.sums = ork_unpack_at(u, done);
	rest.first += done;
	rest.columns -= done;
	ork_portable_kernels.unpack(&rest);
}

const struct ork_kernels ork_neon_kernels = ORK_KERNEL_TABLE;

#endif /* __aarch64__ */
