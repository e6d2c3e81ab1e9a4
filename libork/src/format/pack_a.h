/* SPDX-License-Identifier: MIT */
#ifndef ORK_MATMUL_STAGE_H
#define ORK_MATMUL_STAGE_H

#include "plan/partition.h"

/* Copies a piece's A to its place in @staging, as its programs will read it. */
int ork_stage(const struct ork_piece *piece, uint8_t *staging, size_t capacity,
	      struct ork_error *err);

#endif /* ORK_MATMUL_STAGE_H */
