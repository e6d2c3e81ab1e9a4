/* SPDX-License-Identifier: MIT */
/* Between the caller's weight matrices and packed ones. None of it needs a device. */
#ifndef ORK_MATMUL_PACK_H
#define ORK_MATMUL_PACK_H

#include "format/layout.h"

/* Checks @source, values included, and chooses its slice. */
int ork_source_layout(const struct ork_weight_source *source, struct ork_layout *layout,
		      struct ork_error *err);

void ork_panel_pack(const struct ork_panel *panel, const struct ork_weight_source *source);
/* Into its place in a dense [K][N]. */
void ork_panel_unpack(const struct ork_panel *panel, void *dense);
/* Whether the padding is zero, and no int16 sum of a slice can overflow. */
bool ork_panel_sound(const struct ork_panel *panel);
/* Adds an int4 panel's values to @sums, which is [groups][padded N]. */
void ork_panel_sum_columns(const struct ork_panel *panel, int32_t *sums);

#endif /* ORK_MATMUL_PACK_H */
