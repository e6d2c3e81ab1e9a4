/* SPDX-License-Identifier: MIT */
/*
 * The NPU sums int4 in int16, so the weights decide how long a slice may be. A set of lengths has
 * bit i for 32 * (i + 1).
 */
#ifndef ORK_FORMAT_BOUND_H
#define ORK_FORMAT_BOUND_H

#include "format/layout.h"

/* The lengths that are worth trying, among the multiples of @unit. */
uint64_t ork_bound_candidates(const struct ork_layout *layout, uint32_t unit);

static inline uint64_t ork_bound_length(uint32_t k_slice)
{
	return 1ULL << (k_slice / ORK_K_ALIGN - 1);
}

/* Values that ork_bound_safe() reads. */
static inline size_t ork_bound_sums(const struct ork_layout *layout, size_t columns)
{
	return (layout->k_padded / ORK_K_ALIGN + 1) * 2 * columns;
}

/*
 * Those of @lengths at which no activations can overflow. @sums is [K / 32 + 1][2][@columns]: the
 * sum so far of each column's positive values, and that of the negative ones' sizes.
 */
uint64_t ork_bound_safe(const struct ork_layout *layout, uint64_t lengths, const int32_t *sums,
			size_t columns);
/* Takes the fewest slices, and of those the shortest, which similar weights tend to share. */
void ork_bound_choose(struct ork_layout *layout, uint64_t safe);

#endif /* ORK_FORMAT_BOUND_H */
