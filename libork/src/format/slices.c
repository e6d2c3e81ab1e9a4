// SPDX-License-Identifier: MIT
/*
 * The NPU sums int4 in int16, so the weights decide how long a slice may be. A set of lengths has
 * bit i for i + 1 cells.
 */
#include "format/pack_b.h"

/* Each length needs its own test: a longer slice can be safe where a shorter one is not. */
static bool length_safe(const struct ork_layout *layout, size_t cells,
			const struct ork_weighed *before)
{
	size_t all = layout->k_padded / ORK_K_ALIGN, group = layout->group_k / ORK_K_ALIGN;

	for (size_t first = 0; first < all; first += group) {
		size_t end = MIN(first + group, all);

		for (size_t at = first; at < end; at += cells)
			if (!ork_within_int16(&before[at], &before[MIN(at + cells, end)]))
				return false;
	}
	return true;
}

struct choosing {
	const struct ork_packed_b *b;
	const struct ork_source *source;
	size_t shares;
	_Atomic uint64_t safe;
};

/* Packs one cell's width at a time, whose cells then follow each other down all of K. */
static int weigh_share(void *arg, size_t share, struct ork_error *err)
{
	struct choosing *c = arg;
	const struct ork_layout *layout = &c->b->layout;
	struct ork_range columns = ork_share(layout->n_padded, ORK_I4_COLUMNS, share, c->shares);
	size_t cells = layout->k_padded / ORK_K_ALIGN;
	struct ork_weighed *before = calloc(cells + 1, sizeof(*before) + ORK_CELL_BYTES);
	int ret = before ? 0 : ork_out_of_memory(err);

	for (uint32_t n = columns.first; !ret && ork_range_has(columns, n); n += ORK_I4_COLUMNS) {
		struct ork_part part = ork_whole_part(layout, (uint8_t *)(before + cells + 1));

		part.rect.columns = (struct ork_range){ n, ORK_I4_COLUMNS };
		ret = ork_pack_columns(c->b, c->source, &part, part.rect.columns, err);
		for (size_t i = 0; i < cells; i++) {
			before[i + 1] = before[i];
			ork_kernels()->weigh_i4(before[i + 1].positive, before[i + 1].negative,
						part.data + i * ORK_CELL_BYTES);
		}
		for (size_t i = 0; i < 64; i++)
			if (c->safe >> i & 1 && !length_safe(layout, i + 1, before))
				c->safe &= ~(1ULL << i);
	}
	free(before);
	return ret;
}

int ork_choose_slices(struct ork_packed_b *b, const struct ork_source *source,
		      const struct ork_threads *threads, struct ork_error *err)
{
	struct ork_layout *layout = &b->layout;
	struct choosing c = { b, source, 1, 0 };
	int ret;

	if (!source->slice_unit)
		return 0;
	if (threads)
		c.shares = MIN(layout->n_padded / ORK_I4_COLUMNS, ORK_MAX_SHARES);
	for (uint32_t k = source->slice_unit; k <= ork_layout_form(layout)->max_k;
	     k += source->slice_unit)
		if (howmany(layout->group_k, k) < layout->group_slices)
			c.safe |= 1ULL << (k / ORK_K_ALIGN - 1);
	ret = ork_spread_checked(threads, c.shares, weigh_share, &c, err);
	/* The fewest slices, and of those the shortest, which similar weights tend to share. */
	for (uint32_t i = 0; !ret && i < 64; i++)
		if (c.safe >> i & 1 &&
		    howmany(layout->group_k, (i + 1) * ORK_K_ALIGN) < layout->group_slices)
			ork_layout_set_slice(layout, (i + 1) * ORK_K_ALIGN);
	return ret;
}
