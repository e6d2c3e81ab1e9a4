// SPDX-License-Identifier: MIT
#include <math.h>

#include "kernels/kernels.h"
#include "kernels/softmax.h"

static bool copy_halves(uint8_t *to, size_t stride, const uint8_t *from, size_t count)
{
	bool finite = true;

	for (; count; count -= 32, from += 64, to += stride) {
		memcpy(to, from, 64);
		for (size_t i = 1; i < 64; i += 2)
			finite &= (from[i] & 0x7c) != 0x7c;
	}
	return finite;
}

static void survey(uint8_t *shown, uint8_t *marked, const uint8_t *mask, uint32_t hidden,
		   size_t bytes)
{
	for (size_t i = 0; i < bytes; i++) {
		shown[i] |= mask[i] ^ (uint8_t)(hidden >> i % 4 * 8);
		marked[i] |= mask[i];
	}
}

/* Keeps a NaN, as FMAX does. */
static float higher(float top, float value)
{
	return value > top || isnan(value) ? value : top;
}

static void scan(const struct ork_floats *scores, const float *factors,
		 struct ork_softmax_row *rows)
{
	for (size_t r = 0; r < scores->rows; r++)
		rows[r].top = -INFINITY;
	for (size_t n = 0; n < scores->columns; n += 4) {
		for (size_t r = 0; r < scores->rows; r++) {
			const float *x = ork_float_at(scores, r, n);
			float found = 0;

			for (size_t i = 0; i < 4; i++) {
				found += x[i] * factors[n + i];
				rows[r].top = higher(rows[r].top, x[i]);
			}
			rows[r].found += found;
		}
	}
}

static void adjust(const struct ork_floats *scores, const float *factors, float cap, float *masks,
		   struct ork_softmax_row *rows)
{
	scan(scores, factors, rows);
	for (size_t r = 0; r < scores->rows; r++) {
		rows[r].top = -INFINITY;
		for (size_t n = 0; n < scores->columns; n++, masks++) {
			float score = *ork_float_at(scores, r, n) * rows[r].scale;

			*masks = (cap ? cap * tanhf(score / cap) : score) + *masks * rows[r].slope;
			rows[r].top = higher(rows[r].top, *masks);
		}
	}
}

static uint32_t weight_bits(float power)
{
	static const float cubic[] = { ORK_WEIGHT_CUBIC };
	float fixed = power + ORK_WEIGHT_TOP;
	uint32_t line = ork_float_bits(fixed > ORK_WEIGHT_BOTTOM ? fixed : ORK_WEIGHT_BOTTOM) << 8;
	float m = ork_bits_float((line & 0x7fffff) | ork_float_bits(1));

	return (line + ork_float_bits(((cubic[3] * m + cubic[2]) * m + cubic[1]) * m + cubic[0])) &
	       ORK_WEIGHT_BITS;
}

static void weigh(const struct ork_floats *scores, const float *checksums, uint8_t *halves,
		  size_t stride, struct ork_softmax_row *rows)
{
	for (size_t n = 0; n < scores->columns; n += 8, halves += stride) {
		for (size_t r = 0; r < scores->rows; r++) {
			float sum = 0, expected = 0;
			uint16_t atom[8];

			for (size_t i = 0; i < 8; i++) {
				float score = *ork_float_at(scores, r, n + i);
				uint32_t bits = weight_bits((score - rows[r].top) * rows[r].scale);

				atom[i] = (uint16_t)(bits >> 13);
				sum += ork_bits_float(bits);
				expected += ork_bits_float(bits) * checksums[n + i];
			}
			memcpy(halves + r * sizeof(atom), atom, sizeof(atom));
			rows[r].sum += sum;
			rows[r].expected += expected;
		}
	}
}

static void measure(const struct ork_floats *values, const float *factors,
		    struct ork_softmax_row *rows)
{
	for (size_t r = 0; r < values->rows; r++) {
		double found = 0, sum = 0;

		for (size_t n = 0; n < values->columns; n++) {
			found += *ork_float_at(values, r, n) * factors[n];
			sum += fabsf(*ork_float_at(values, r, n));
		}
		rows[r].found += (float)found;
		rows[r].sum += (float)sum;
	}
}

static void merge(const struct ork_floats *values, float *const *results,
		  const struct ork_softmax_row *rows)
{
	for (size_t r = 0; r < values->rows; r++)
		for (size_t n = 0; n < values->columns; n++)
			results[r][n] = *ork_float_at(values, r, n) * rows[r].scale +
					(rows[r].keep ? results[r][n] * rows[r].keep : 0);
}

const struct ork_softmax_kernels ork_portable_softmax = ORK_SOFTMAX_TABLE;

const struct ork_softmax_kernels *ork_softmax_kernels(void)
{
#ifdef __aarch64__
	return &ork_neon_softmax;
#else
	return &ork_portable_softmax;
#endif
}
