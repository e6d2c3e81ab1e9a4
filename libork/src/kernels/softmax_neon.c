// SPDX-License-Identifier: MIT
/* The rows of an atom lie side by side, so these loops take 32 columns down all rows at a time. */
#include "kernels/softmax.h"

#ifdef __aarch64__

#include <arm_neon.h>
#include <math.h>

#define INLINE __attribute__((always_inline)) static inline
#define UNROLL _Pragma("GCC unroll 8")
/* Beyond this, tanh is 1 as a float. */
#define TANH_REACH 10.0F

static bool copy_halves(uint8_t *to, size_t stride, const uint8_t *from, size_t count)
{
	uint8x16_t most = vdupq_n_u8(0);

	for (; count; count -= 32, from += 64, to += stride) {
		UNROLL
		for (size_t i = 0; i < 64; i += 16) {
			uint8x16_t bytes = vld1q_u8(from + i);

			vst1q_u8(to + i, bytes);
			most = vmaxq_u8(most, bytes & (uint8x16_t)vdupq_n_u16(0x7c00));
		}
	}
	return vmaxvq_u8(most) != 0x7c;
}

static void survey(uint8_t *shown, uint8_t *marked, const uint8_t *mask, uint32_t hidden,
		   size_t bytes)
{
	for (; bytes >= 16; bytes -= 16, shown += 16, marked += 16, mask += 16) {
		uint8x16_t values = vld1q_u8(mask);

		vst1q_u8(shown, vld1q_u8(shown) | (values ^ (uint8x16_t)vdupq_n_u32(hidden)));
		vst1q_u8(marked, vld1q_u8(marked) | values);
	}
	ork_portable_softmax.survey(shown, marked, mask, hidden, bytes);
}

INLINE void load_32(float32x4_t *v, const float *at, size_t stride)
{
	UNROLL
	for (size_t i = 0; i < 8; i++)
		v[i] = vld1q_f32(at + i * stride);
}

INLINE float32x4_t tanh_of(float32x4_t x)
{
	/* Of (e^x - 1) / x, from the highest power down. */
	static const float series[] = { 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1 };
	const float32x4_t shifter = vdupq_n_f32(0x1.8p23F + 127), one = vdupq_n_f32(1);
	float32x4_t twice = 2 * vminq_f32(vabsq_f32(x), vdupq_n_f32(TANH_REACH));
	float32x4_t whole = vfmaq_n_f32(shifter, twice, (float)M_LOG2E);
	float32x4_t rest = vfmsq_n_f32(twice, whole - shifter, (float)M_LN2);
	float32x4_t power = (float32x4_t)vshlq_n_u32((uint32x4_t)whole, 23);
	float32x4_t less_one = vdupq_n_f32(series[0]);

	UNROLL
	for (size_t i = 1; i < ARRAY_SIZE(series); i++)
		less_one = vfmaq_f32(vdupq_n_f32(series[i]), less_one, rest);
	less_one = vfmaq_f32(power - one, power, less_one * rest);
	return vbslq_f32(vdupq_n_u32(INT32_MAX), less_one / (less_one + 2), x);
}

/* What a pass keeps of each value, beside its checksum. */
enum kept {
	SCORE,
	MASKED,
	CAPPED,
	SIZE
};

INLINE void pass(const struct ork_floats *from, const float *factors, float cap, float *masks,
		 struct ork_softmax_row *rows, enum kept kind)
{
	float32x4_t found[ORK_SOFTMAX_ROWS], kept[ORK_SOFTMAX_ROWS];
	const struct ork_floats in = *from;
	float reach = kind == CAPPED ? 1 / cap : 1;

	for (size_t r = 0; r < in.rows; r++) {
		found[r] = vdupq_n_f32(0);
		kept[r] = vdupq_n_f32(kind == SIZE ? 0 : -INFINITY);
	}
	for (size_t n = 0; n < in.columns; n += 32) {
		float32x4_t f[8], x[15];

		load_32(f, factors + n, 4);
		for (size_t r = 0; r < in.rows; r++) {
			float32x4_t sums[2] = { found[r] };
			float scale = rows[r].scale * reach, slope = rows[r].slope;

			load_32(x, ork_float_at(&in, r, n), in.atom_stride);
			UNROLL
			for (size_t i = 0; i < 8; i++) {
				size_t at = r * in.columns + n + 4 * i;

				sums[i % 2] =
					i == 1 ? x[i] * f[i] : vfmaq_f32(sums[i % 2], x[i], f[i]);
				if (kind == MASKED || kind == CAPPED) {
					x[i] = kind == CAPPED ? tanh_of(x[i] * scale) * cap
							      : x[i] * scale;
					x[i] = vfmaq_n_f32(x[i], vld1q_f32(masks + at), slope);
					vst1q_f32(masks + at, x[i]);
				}
				x[i] = kind == SIZE ? vabsq_f32(x[i]) : x[i];
			}
			/* As a tree, so that no step waits long for the one before. */
			UNROLL
			for (size_t i = 0; i < 7; i++)
				x[8 + i] = kind == SIZE ? x[2 * i] + x[2 * i + 1]
							: vmaxq_f32(x[2 * i], x[2 * i + 1]);
			found[r] = sums[0] + sums[1];
			kept[r] = kind == SIZE ? kept[r] + x[14] : vmaxq_f32(kept[r], x[14]);
		}
	}
	for (size_t r = 0; r < in.rows; r++) {
		rows[r].found += vaddvq_f32(found[r]);
		if (kind == SIZE)
			rows[r].sum += vaddvq_f32(kept[r]);
		else
			rows[r].top = vmaxvq_f32(kept[r]);
	}
}

static void scan(const struct ork_floats *scores, const float *factors,
		 struct ork_softmax_row *rows)
{
	pass(scores, factors, 0, NULL, rows, SCORE);
}

static void adjust(const struct ork_floats *scores, const float *factors, float cap, float *masks,
		   struct ork_softmax_row *rows)
{
	if (cap)
		pass(scores, factors, cap, masks, rows, CAPPED);
	else
		pass(scores, factors, 0, masks, rows, MASKED);
}

static void measure(const struct ork_floats *values, const float *factors,
		    struct ork_softmax_row *rows)
{
	pass(values, factors, 0, NULL, rows, SIZE);
}

/* FMLA and BIT overwrite an operand. A copy of it would take a vector pipe, and a load does not. */
struct overwritten {
	float32x4_t cubic[3], top, one;
};

INLINE uint32x4_t weight_bits(float32x4_t below, float32x4_t scale,
			      const volatile struct overwritten *fresh)
{
	static const float cubic[] = { ORK_WEIGHT_CUBIC };
	float32x4_t fixed = vfmaq_f32(fresh->top, below, scale), m, bend;
	uint32x4_t line = (uint32x4_t)vmaxnmq_f32(fixed, vdupq_n_f32(ORK_WEIGHT_BOTTOM)) << 8;

	m = vbslq_f32(vdupq_n_u32(0x7fffff), (float32x4_t)line, fresh->one);
	bend = vfmaq_n_f32(fresh->cubic[2], m, cubic[3]);
	bend = vfmaq_f32(fresh->cubic[1], m, bend);
	bend = vfmaq_f32(fresh->cubic[0], m, bend);
	return (line + (uint32x4_t)bend) & ORK_WEIGHT_BITS;
}

static void weigh(const struct ork_floats *scores, const float *checksums, uint8_t *halves,
		  size_t stride, struct ork_softmax_row *rows)
{
	static const float cubic[] = { ORK_WEIGHT_CUBIC };
	const volatile struct overwritten fresh = {
		{ vdupq_n_f32(cubic[0]), vdupq_n_f32(cubic[1]), vdupq_n_f32(cubic[2]) },
		vdupq_n_f32(ORK_WEIGHT_TOP),
		vdupq_n_f32(1),
	};
	float32x4_t sums[ORK_SOFTMAX_ROWS], expected[ORK_SOFTMAX_ROWS];
	const struct ork_floats in = *scores;

	for (size_t r = 0; r < in.rows; r++)
		sums[r] = expected[r] = vdupq_n_f32(0);
	for (size_t n = 0; n < in.columns; n += 32, halves += 4 * stride) {
		float32x4_t c[8];

		load_32(c, checksums + n, 4);
		for (size_t r = 0; r < in.rows; r++) {
			float32x4_t top = vdupq_n_f32(rows[r].top), sum = sums[r];
			float32x4_t scale = vdupq_n_f32(rows[r].scale), dot = expected[r];
			const float *at = ork_float_at(&in, r, n);
			uint32x4_t w[8];

			UNROLL
			for (size_t i = 0; i < 8; i++) {
				w[i] = weight_bits(vld1q_f32(at + i * in.atom_stride) - top, scale,
						   &fresh);
				sum += (float32x4_t)w[i];
				dot = vfmaq_f32(dot, (float32x4_t)w[i], c[i]);
				if (i % 2)
					vst1q_u8(halves + i / 2 * stride + 16 * r,
						 (uint8x16_t)vshrn_high_n_u32(
							 vshrn_n_u32(w[i - 1], 13), w[i], 13));
			}
			sums[r] = sum;
			expected[r] = dot;
		}
	}
	for (size_t r = 0; r < in.rows; r++) {
		rows[r].sum += vaddvq_f32(sums[r]);
		rows[r].expected += vaddvq_f32(expected[r]);
	}
}

INLINE void merge_32(float *result, const float *values, size_t stride, float keep, float scale,
		     bool keeps)
{
	float32x4_t x[8], old[8];

	load_32(x, values, stride);
	if (keeps)
		load_32(old, result, 4);
	UNROLL
	for (size_t i = 0; i < 8; i++)
		vst1q_f32(result + 4 * i,
			  keeps ? vfmaq_n_f32(x[i] * scale, old[i], keep) : x[i] * scale);
}

static void merge(const struct ork_floats *values, float *const *results,
		  const struct ork_softmax_row *rows)
{
	const struct ork_floats in = *values;
	size_t whole = in.columns / 32 * 32;
	float *rests[ORK_SOFTMAX_ROWS];

	for (size_t r = 0; r < in.rows; r++) {
		float keep = rows[r].keep, scale = rows[r].scale;

		for (size_t n = 0; n < whole; n += 32) {
			const float *at = ork_float_at(&in, r, n);

			if (keep)
				merge_32(results[r] + n, at, in.atom_stride, keep, scale, true);
			else
				merge_32(results[r] + n, at, in.atom_stride, 0, scale, false);
		}
		rests[r] = results[r] + whole;
	}
	if (whole < in.columns) {
		struct ork_floats rest = in;

		rest.data = ork_float_at(&in, 0, whole);
		rest.columns -= whole;
		ork_portable_softmax.merge(&rest, rests, rows);
	}
}

const struct ork_softmax_kernels ork_neon_softmax = ORK_SOFTMAX_TABLE;

#endif
