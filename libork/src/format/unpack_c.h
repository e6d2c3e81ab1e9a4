/* SPDX-License-Identifier: MIT */
/* From the NPU's partial sums to the caller's C. */
#ifndef ORK_MATMUL_GATHER_H
#define ORK_MATMUL_GATHER_H

#include "plan/partition.h"

/*
 * Whether the piece's sums go through an int64_t [M][N]: because they could
 * overflow int32, or because a scaled group continues in another piece.
 */
bool ork_gather_carries(const struct ork_piece *piece);
/* Whether gathering the piece again would undo an earlier gather of it. */
bool ork_gather_repeatable(const struct ork_piece *piece);
/* Fails only with -ERANGE. */
int ork_gather(const struct ork_piece *piece, const struct ork_cell *cell, const uint8_t *output,
	       int64_t *carry, struct ork_error *err);

#endif /* ORK_MATMUL_GATHER_H */
