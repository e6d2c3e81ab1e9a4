/* SPDX-License-Identifier: MIT */
/* Between a matrix that the caller has quantised and a packed B. */
#ifndef ORK_FORMAT_PACK_B_H
#define ORK_FORMAT_PACK_B_H

#include "format/packed_b.h"

/* Checks all of @source, its values too, and chooses its slices. */
int ork_source_layout(const struct ork_weight_source *source, struct ork_layout *layout,
		      struct ork_error *err);
void ork_pack_b(const struct ork_packed_b *b, const struct ork_weight_source *source);
/* To dense [K][N]. */
void ork_unpack_b(const struct ork_packed_b *b, void *dense);
/* For values from elsewhere: -EBADMSG unless the padding is zero and no slice can overflow. */
int ork_b_check(const struct ork_packed_b *b, struct ork_error *err);

#endif /* ORK_FORMAT_PACK_B_H */
