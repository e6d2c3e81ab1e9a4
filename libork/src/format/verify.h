/* SPDX-License-Identifier: MIT */
/*
 * The result check: for a fixed vector r, C * r must equal A * (B * r). B * r is
 * the weight's projection, kept for each stripe of columns.
 */
#ifndef ORK_MATMUL_CHECK_H
#define ORK_MATMUL_CHECK_H

#include "plan/partition.h"

enum ork_finding {
	ORK_RIGHT,
	ORK_RIGHT_SO_FAR, /* but some row had no data that could have shown an error */
	ORK_WRONG,
};

size_t ork_projection_bytes(const struct ork_layout *layout);
/* Adds a panel to a projection, which starts as zeros. */
void ork_panel_project(const struct ork_panel *panel, void *projection);

/* @output is the piece's. */
enum ork_finding ork_check(const struct ork_piece *piece, const uint8_t *output);

#endif /* ORK_MATMUL_CHECK_H */
