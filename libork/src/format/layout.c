// SPDX-License-Identifier: MIT
#include "format/layout.h"

/* Keeps a column's sum of int4 weights, and every padded size, within 32 bits. */
#define MAX_DIMENSION (1U << 27)

/*
 * Boards ran int8 and fp16 in slices of 1024. 480 int4 products cannot overflow
 * int16. fp16 chains hung cores when longer, or with weights in several buffers.
 */
static const struct ork_type_rules type_rules[] = {
	[ORK_I8] = { ORK_FORM_I8, 1, 1024, ORK_MAX_TILE_COLUMNS, UINT32_MAX, false, 128 },
	[ORK_F16] = { ORK_FORM_F16, 2, 1024, ORK_MAX_TILE_COLUMNS, 512, true, 0 },
	[ORK_I4] = { ORK_FORM_I4, 1, 480, 1024, UINT32_MAX, false, 8 },
};

const struct ork_type_rules *ork_type_rules(uint32_t type)
{
	return &type_rules[type];
}

bool ork_layout_set_slice(struct ork_layout *layout, uint32_t k_slice)
{
	uint32_t last_k = layout->k_padded - (layout->groups - 1) * layout->group_k;

	if (!k_slice || k_slice % ORK_K_ALIGN ||
	    k_slice > MIN(ork_layout_form(layout)->max_k, ORK_MAX_SLICE))
		return false;
	k_slice = MIN(k_slice, layout->group_k);
	layout->k_slice = k_slice;
	layout->group_slices = howmany(layout->group_k, k_slice);
	layout->slices = (layout->groups - 1) * layout->group_slices + howmany(last_k, k_slice);
	return true;
}

int ork_layout_init(struct ork_layout *layout, uint32_t type, uint32_t k, uint32_t n,
		    uint32_t group, struct ork_error *err)
{
	struct ork_program whole = { 0 };

	*layout = (struct ork_layout){ .type = type, .k = k, .n = n, .group = group };
	if (type >= ARRAY_SIZE(type_rules))
		return ork_fail(err, -EINVAL, "there is no type %u", type);
	if (!k || !n || k > MAX_DIMENSION || n > MAX_DIMENSION)
		return ork_fail(err, -EINVAL, "K is %u and N is %u, but both must be 1 to %u", k, n,
				MAX_DIMENSION);
	if (group % ORK_K_ALIGN)
		return ork_fail(err, -EINVAL, "the group size %u is not a multiple of %u", group,
				ORK_K_ALIGN);

	layout->k_padded = roundup(k, ORK_K_ALIGN);
	layout->n_padded = roundup(n, ork_layout_form(layout)->n_align);
	layout->group_k = group ? MIN(group, layout->k_padded) : layout->k_padded;
	layout->groups = howmany(layout->k_padded, layout->group_k);

	/* A K that may use several data banks runs whole. */
	whole.form = type_rules[type].form;
	whole.k = layout->group_k;
	ork_layout_set_slice(layout,
			     ork_program_scheduled(&whole) ? whole.k : type_rules[type].slice);
	return 0;
}

struct ork_region ork_region_whole(const struct ork_layout *layout)
{
	return (struct ork_region){ { 0, layout->slices }, { 0, layout->n_padded } };
}

size_t ork_region_bytes(const struct ork_layout *layout, const struct ork_region *region)
{
	return ork_region_offset(layout, region, ork_span_end(region->slices),
				 region->columns.first);
}

size_t ork_region_offset(const struct ork_layout *layout, const struct ork_region *region,
			 uint32_t slice, uint32_t column)
{
	return ork_layout_bytes(layout, ork_slices_k(layout, region->slices.first, slice),
				region->columns.count) +
	       ork_layout_bytes(layout, ork_slice_k(layout, slice), column - region->columns.first);
}

static uint32_t stripes_within(size_t bytes, size_t column_bytes)
{
	return (uint32_t)(bytes / column_bytes / ORK_STRIPE_COLUMNS);
}

struct ork_grid ork_grid_choose(const struct ork_layout *layout, size_t part_bytes)
{
	size_t column_bytes = ork_layout_bytes(layout, layout->k_padded, 1);
	size_t slice_bytes = ork_layout_bytes(layout, layout->k_slice, 1);
	struct ork_grid grid = { layout->slices, layout->n_padded, 1 };
	uint32_t stripes, wide;

	if (column_bytes * layout->n_padded <= part_bytes)
		return grid;

	/* Cut N, but not into parts so narrow that staging A for each would dominate. */
	stripes = stripes_within(part_bytes, column_bytes);
	wide = MIN(stripes_within(part_bytes, slice_bytes),
		   ORK_MAX_TILE_COLUMNS / ORK_STRIPE_COLUMNS);
	stripes = MAX(MAX(stripes, wide), 1);
	grid.columns = MIN(stripes * ORK_STRIPE_COLUMNS, layout->n_padded);
	if (column_bytes * grid.columns > part_bytes) {
		grid.slices = MAX((uint32_t)(part_bytes / slice_bytes / grid.columns), 1);
		/* Between groups if possible, so that a scaled sum stays in one part. */
		if (layout->group_slices > 1 && grid.slices > layout->group_slices)
			grid.slices -= grid.slices % layout->group_slices;
	}
	grid.parts = (uint32_t)MIN((uint64_t)howmany(layout->slices, grid.slices) *
					   howmany(layout->n_padded, grid.columns),
				   UINT32_MAX);
	return grid;
}

struct ork_region ork_grid_part(const struct ork_layout *layout, const struct ork_grid *grid,
				uint32_t part)
{
	uint32_t deep = howmany(layout->slices, grid->slices);

	return (struct ork_region){
		ork_span_until(part % deep * grid->slices, grid->slices, layout->slices),
		ork_span_until(part / deep * grid->columns, grid->columns, layout->n_padded),
	};
}

/* A stripe at a time, which suits the caches whichever way the caller's matrix lies. */
void ork_panel_visit(const struct ork_panel *panel,
		     void (*visit)(void *state, uint8_t *tile, uint32_t k, uint32_t n), void *state)
{
	const struct ork_region *region = &panel->region;
	uint32_t step = ork_layout_form(panel->layout)->n_align;
	uint32_t end = ork_span_end(region->columns);

	for (uint32_t first = region->columns.first; first < end; first += ORK_STRIPE_COLUMNS) {
		uint32_t columns = MIN(ORK_STRIPE_COLUMNS, end - first);

		for (uint32_t s = region->slices.first; s < ork_span_end(region->slices); s++) {
			uint32_t start = ork_slice_start(panel->layout, s);
			size_t tiles = ork_slice_k(panel->layout, s) / ORK_K_ALIGN;
			uint8_t *stripe = ork_panel_at(panel, s, first);

			for (uint32_t t = 0; t < tiles; t++)
				for (uint32_t g = 0; g * step < columns; g++)
					visit(state, stripe + (g * tiles + t) * ORK_TILE_BYTES,
					      start + t * ORK_K_ALIGN, first + g * step);
		}
	}
}

void ork_panel_copy(const struct ork_panel *to, const struct ork_panel *from,
		    const struct ork_region *region)
{
	for (uint32_t s = region->slices.first; s < ork_span_end(region->slices); s++)
		memcpy(ork_panel_at(to, s, region->columns.first),
		       ork_panel_at(from, s, region->columns.first),
		       ork_layout_bytes(to->layout, ork_slice_k(to->layout, s),
					region->columns.count));
}
