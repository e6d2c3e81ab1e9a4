/* SPDX-License-Identifier: MIT */
/* Whether the operands of a batch share any byte. Two ops' rows may interleave. */
#ifndef ORK_API_OVERLAP_H
#define ORK_API_OVERLAP_H

#include "api/op.h"

/* Refuses a C that overlaps an A. Cs that overlap each other set @collide, or without it are
 * refused. */
int ork_check_overlap(const struct ork_gemm *gemms, size_t count, bool *collide,
		      struct ork_error *err);

#endif /* ORK_API_OVERLAP_H */
