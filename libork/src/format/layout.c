// SPDX-License-Identifier: MIT
#include "format/layout.h"

/* Keeps every padded size within 32 bits. */
#define MAX_DIMENSION (1U << 27)
#define PANEL_UNIT 64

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
	ork_layout_cut(layout, SIZE_MAX, ORK_MAX_SLICE);
	return true;
}

void ork_layout_even_slices(struct ork_layout *layout, uint32_t most, uint32_t unit)
{
	uint32_t count = howmany(layout->group_k, most);

	ork_layout_set_slice(layout, roundup(howmany(layout->group_k, count), unit));
}

int ork_layout_init(struct ork_layout *layout, const struct ork_b_desc *desc, struct ork_error *err)
{
	uint32_t most_k = desc->layer ? ORK_LINEAR_MAX_K : MAX_DIMENSION;

	if (desc->type >= ORK_TYPES)
		return ork_fail(err, -EINVAL, "there is no type %u", desc->type);
	if (!desc->k || !desc->n || desc->k > most_k || desc->n > MAX_DIMENSION)
		return ork_fail(err, -EINVAL,
				"K is %u and N is %u, but K must be 1 to %u and N 1 to %u", desc->k,
				desc->n, most_k, MAX_DIMENSION);
	if (desc->group % ORK_K_ALIGN)
		return ork_fail(err, -EINVAL, "the group size %u is not a multiple of %u",
				desc->group, ORK_K_ALIGN);

	layout->type = desc->type;
	layout->k_padded = roundup(desc->k, desc->rotated ? ORK_MIN_ROTATION : ORK_K_ALIGN);
	layout->n_padded = roundup(desc->n, ork_layout_form(layout)->n_align);
	layout->group_k = desc->group ? MIN(desc->group, layout->k_padded) : layout->k_padded;
	layout->groups = howmany(layout->k_padded, layout->group_k);
	ork_layout_even_slices(layout, ork_layout_type(layout)->slice,
			       ork_layout_type(layout)->slice_unit);
	if (desc->layer && layout->k_padded <= ork_layout_type(layout)->whole_k)
		ork_layout_set_slice(layout, layout->k_padded);
	return 0;
}

void ork_layout_cut(struct ork_layout *layout, size_t part_bytes, uint32_t depth)
{
	size_t fitting = part_bytes / ork_layout_bytes(layout, MIN(layout->k_padded, depth), 1);
	uint32_t most = ORK_MAX_PANEL, count;
	size_t panels;

	if (fitting < MIN(layout->n_padded, most))
		most = MAX((uint32_t)fitting / PANEL_UNIT, 1) * PANEL_UNIT;
	count = howmany(layout->n_padded, most);
	/* Then each core can take whole panels. */
	if (count > 1)
		count = roundup(count, ORK_MAX_CORES);
	layout->panel_n = roundup(howmany(layout->n_padded, count), PANEL_UNIT);
	layout->part_n = layout->n_padded;
	layout->part_slices = layout->slices;
	if (ork_layout_size(layout) <= part_bytes)
		return;

	panels = part_bytes / ork_layout_bytes(layout, layout->k_padded, layout->panel_n);
	layout->part_n = (uint32_t)MAX(panels, 1) * layout->panel_n;
	if (panels)
		return;
	layout->part_slices = (uint32_t)MAX(
		part_bytes / ork_layout_bytes(layout, layout->k_slice, layout->panel_n), 1);
	/* Between groups if possible, so that a scaled sum stays in one part. */
	if (layout->part_slices > layout->group_slices)
		layout->part_slices -= layout->part_slices % layout->group_slices;
}

static size_t parts_down(const struct ork_layout *layout)
{
	return howmany(layout->slices, layout->part_slices);
}

/* Parts that cut K end where slices do. */
bool ork_same_parts(const struct ork_layout *x, const struct ork_layout *y)
{
	return x->k_slice == y->k_slice || (parts_down(x) == 1 && parts_down(y) == 1);
}

size_t ork_part_count(const struct ork_layout *layout)
{
	return parts_down(layout) * howmany(layout->n_padded, layout->part_n);
}

size_t ork_part_of(const struct ork_layout *layout, uint32_t slice, uint32_t column)
{
	return column / layout->part_n * parts_down(layout) + slice / layout->part_slices;
}

struct ork_rect ork_part_rect(const struct ork_layout *layout, size_t part)
{
	uint32_t down = (uint32_t)(part % parts_down(layout));
	uint32_t across = (uint32_t)(part / parts_down(layout));

	return (struct ork_rect){
		ork_range_until(down * layout->part_slices, layout->part_slices, layout->slices),
		ork_range_until(across * layout->part_n, layout->part_n, layout->n_padded),
	};
}

size_t ork_rect_offset(const struct ork_layout *layout, const struct ork_rect *rect, uint32_t slice,
		       uint32_t column)
{
	return ork_layout_bytes(layout, ork_slices_k(layout, rect->slices.first, slice),
				rect->columns.count) +
	       ork_layout_bytes(layout, ork_slice_k(layout, slice), column - rect->columns.first);
}
