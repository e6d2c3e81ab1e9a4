/* SPDX-License-Identifier: MIT */
/*
 * The arithmetic of the result check. Each column has a fixed factor r, and each row of C times r
 * must equal that row of A times the checksums B * r.
 */
#ifndef ORK_FORMAT_CHECKSUM_H
#define ORK_FORMAT_CHECKSUM_H

#include "base/util.h"
#include "kernels/kernels.h"
#include "ork_npu_form.h"

/* What C times the factors should come to, for one row of one block. */
union ork_expected {
	uint32_t integer;
	double real[2]; /* the sum, and the size that its rounding errors grow with */
};

/*
 * The error that an fp16 sum may have, as a share of its absolute products. Boards stay within
 * 2e-7 * (1 + sqrt(K / 1024)) of them, which is half of this in the longest slice.
 */
#define ORK_F16_ERROR 0x1p-20

/* An int32_t or a float for each of @count columns. */
void ork_make_factors(void *factors, bool floats, uint32_t count);

/* 32 rows' checksums, from @count cells that lie side by side in B, and @stride bytes apart. */
void ork_project_i8(void *checksums, const uint8_t *cells, size_t stride, const void *factors,
		    size_t count);
void ork_project_i4(void *checksums, const uint8_t *cells, size_t stride, const void *factors,
		    size_t count);
void ork_project_f16(void *checksums, const uint8_t *cells, size_t stride, const void *factors,
		     size_t count);

void ork_expect_integers(union ork_expected *sum, const void *values, const void *checksums,
			 size_t k, size_t count);
void ork_expect_halves(union ork_expected *sum, const void *values, const void *checksums, size_t k,
		       size_t count);

void ork_add_integers(union ork_checksum *totals, const union ork_checksum *found, size_t rows);
void ork_add_floats(union ork_checksum *totals, const union ork_checksum *found, size_t rows);

bool ork_integers_agree(const union ork_expected *expected, union ork_checksum found);
bool ork_floats_agree(const union ork_expected *expected, union ork_checksum found);

#endif /* ORK_FORMAT_CHECKSUM_H */
