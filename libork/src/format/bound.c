// SPDX-License-Identifier: MIT
#include "format/bound.h"

uint64_t ork_bound_candidates(const struct ork_layout *layout, uint32_t unit)
{
	uint64_t lengths = 0;

	for (uint32_t k = unit; k <= ork_layout_form(layout)->max_k; k += unit)
		if (howmany(layout->group_k, k) < layout->group_slices)
			lengths |= ork_bound_length(k);
	return lengths;
}

static bool within_int16(const int32_t *from, const int32_t *to, size_t columns)
{
	bool within = true;

	for (size_t n = 0; n < columns; n++) {
		int32_t positive = to[n] - from[n], negative = to[columns + n] - from[columns + n];

		within &= 7 * positive + 8 * negative <= INT16_MAX &&
			  8 * positive + 7 * negative <= -INT16_MIN;
	}
	return within;
}

static bool safe(const struct ork_layout *layout, size_t cells, const int32_t *sums, size_t columns)
{
	size_t all = layout->k_padded / ORK_K_ALIGN, group = layout->group_k / ORK_K_ALIGN;

	for (size_t first = 0; first < all; first += group) {
		size_t end = MIN(first + group, all);

		for (size_t at = first; at < end; at += cells)
			if (!within_int16(sums + at * 2 * columns,
					  sums + MIN(at + cells, end) * 2 * columns, columns))
				return false;
	}
	return true;
}

/* Each length needs its own test: a longer slice can be safe where a shorter one is not. */
uint64_t ork_bound_safe(const struct ork_layout *layout, uint64_t lengths, const int32_t *sums,
			size_t columns)
{
	for (size_t i = 0; i < 64; i++)
		if (lengths >> i & 1 && !safe(layout, i + 1, sums, columns))
			lengths &= ~(1ULL << i);
	return lengths;
}

void ork_bound_choose(struct ork_layout *layout, uint64_t safe)
{
	for (uint32_t k = ORK_K_ALIGN; safe; safe >>= 1, k += ORK_K_ALIGN)
		if (safe & 1 && howmany(layout->group_k, k) < layout->group_slices)
			ork_layout_set_slice(layout, k);
}
