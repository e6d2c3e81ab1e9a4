/* SPDX-License-Identifier: MIT */
/*
 * The arithmetic of the result check. Each column has a random factor r, and each row of C times r
 * must equal that row of A times the checksums B * r.
 */
#ifndef ORK_FORMAT_CHECKSUM_H
#define ORK_FORMAT_CHECKSUM_H

#include <math.h>

#include "kernels/kernels.h"
#include "ork_npu_form.h"

/* So many neighbouring columns have integer factors of different sizes. */
#define ORK_MAX_PANEL 4096

/*
 * The error that an fp16 sum usually stays within, as a share of its absolute products. Boards have
 * shown 2e-7 * (1 + sqrt(K / 1024)), which is half of this in the longest slice.
 */
#define ORK_F16_ERROR 0x1p-20

/* What C times the factors should come to, for one row of one block. */
struct ork_expected {
	uint64_t integer;
	double real[2]; /* the sum, and the size that its rounding errors grow with */
};

struct ork_checker {
	uint32_t bytes; /* of a checksum */
	/* The bits of an int32_t or a float. */
	uint32_t (*factor)(uint32_t column, uint64_t seed);
	/* 32 rows' checksums of @count columns, @columns to a cell. False unless they are finite.
	 */
	bool (*project)(void *checksums, const uint8_t *cells, size_t stride, const void *factors,
			size_t count, size_t columns);
	/* Adds @count values, each times its checksum. */
	void (*expect)(struct ork_expected *sum, const void *values, const void *checksums,
		       size_t count);
};

extern const struct ork_checker ork_integer_checker, ork_f16_checker;

/* An infinity or a NaN in the row of A leaves nothing to compare. */
static inline bool ork_reals_agree(const struct ork_expected *expected, double found)
{
	return !isfinite(expected->real[1]) ||
	       fabs(found - expected->real[0]) <= ORK_F16_ERROR * expected->real[1];
}

#endif /* ORK_FORMAT_CHECKSUM_H */
