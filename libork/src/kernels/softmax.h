/* SPDX-License-Identifier: MIT */
/*
 * The loops of attention. The NEON twins fuse their multiplications and add in another order, so
 * they agree with the portable ones to within rounding. Columns come in multiples of 32.
 */
#ifndef ORK_KERNELS_SOFTMAX_H
#define ORK_KERNELS_SOFTMAX_H

#include "base/util.h"

#define ORK_SOFTMAX_ROWS 64

/*
 * A weight is 2^u, for u from 0 down to -30. Adding ORK_WEIGHT_TOP leaves u in fixed point, which
 * shifted into a float's place is 2^u with its mantissa m on a straight line. The cubic in m, less
 * 2, bends that line, and rounds it to fp16's digits. The float's low exponent bits are the fp16's,
 * so that the highest weight is 2^15 and the lowest is exactly 0.
 */
#define ORK_WEIGHT_BOTTOM 256.0F
#define ORK_WEIGHT_TOP 286.0F
#define ORK_WEIGHT_CUBIC 2.4526226F, -0.52222722F, -0.0080064F, 0.07802452F
#define ORK_WEIGHT_BITS 0x7fffe000U
/* As floats, which sums are made of: the highest weight, fp16's 1, and the most that one is off. */
#define ORK_WEIGHT_UNIT 0x1p31F
#define ORK_WEIGHT_ONE 0x1p16F
#define ORK_WEIGHT_SLACK 2.0F

/* Up to ORK_SOFTMAX_ROWS rows of floats. Strides count floats. */
struct ork_floats {
	const float *data;
	size_t rows;
	size_t columns;
	size_t row_stride;
	size_t atom_stride; /* from four columns to the next four */
};

/* What the loops take and leave for one row. */
struct ork_softmax_row {
	float top;
	float scale;
	float slope;
	float keep;
	float found; /* this and the next two only ever gain */
	float sum;
	float expected;
};

struct ork_softmax_kernels {
	/* Copies 32 halves at a time, @stride bytes apart. False unless all are finite. */
	bool (*copy_halves)(uint8_t *to, size_t stride, const uint8_t *from, size_t count);
	/* For any @bytes of a mask: @marked gains their bits, and @shown those unlike @hidden's. */
	void (*survey)(uint8_t *shown, uint8_t *marked, const uint8_t *mask, uint32_t hidden,
		       size_t bytes);

	/* Top becomes the highest score. Found gains the scores times their factors. */
	void (*scan)(const struct ork_floats *scores, const float *factors,
		     struct ork_softmax_row *rows);
	/*
	 * The same, but for the top each score is multiplied by the scale, capped unless @cap is 0,
	 * and added to the slope times its value of @masks, which is dense. It replaces that value.
	 */
	void (*adjust)(const struct ork_floats *scores, const float *factors, float cap,
		       float *masks, struct ork_softmax_row *rows);
	/*
	 * Stores 2^((score - top) * scale) as halves, with atoms @stride bytes apart and each row's
	 * after the last's. Sum gains the weights, and expected them times their checksums.
	 */
	void (*weigh)(const struct ork_floats *scores, const float *checksums, uint8_t *halves,
		      size_t stride, struct ork_softmax_row *rows);

	/* Found gains the values times their factors, and sum their sizes. */
	void (*measure)(const struct ork_floats *values, const float *factors,
			struct ork_softmax_row *rows);
	/* Any columns: result = result * keep + value * scale. A keep of 0 reads no result. */
	void (*merge)(const struct ork_floats *values, float *const *results,
		      const struct ork_softmax_row *rows);
};

/* Both files of loops give theirs the same names. */
#define ORK_SOFTMAX_TABLE                                                                     \
	{                                                                                     \
		.copy_halves = copy_halves, .survey = survey, .scan = scan, .adjust = adjust, \
		.weigh = weigh, .measure = measure, .merge = merge                            \
	}

extern const struct ork_softmax_kernels ork_portable_softmax, ork_neon_softmax;

/* Every arm64 CPU has what these need. */
const struct ork_softmax_kernels *ork_softmax_kernels(void);

static inline const float *ork_float_at(const struct ork_floats *f, size_t row, size_t column)
{
	return f->data + row * f->row_stride + column / 4 * f->atom_stride + column % 4;
}

#endif /* ORK_KERNELS_SOFTMAX_H */
