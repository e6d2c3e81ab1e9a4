// SPDX-License-Identifier: MIT
#include "format/layout.h"

#include <ork/linear.h>

/* Keeps a column's sum of int4 weights, and every padded size, within 32 bits. */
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
	ork_layout_cut(layout, SIZE_MAX);
	return true;
}

void ork_layout_even_slices(struct ork_layout *layout, uint32_t most, uint32_t unit)
{
	uint32_t count = howmany(layout->group_k, most);

	ork_layout_set_slice(layout, roundup(howmany(layout->group_k, count), unit));
}

int ork_layout_init(struct ork_layout *layout, struct ork_error *err)
{
	const struct ork_b_type *type = ork_b_type(layout->type);
	uint32_t most_k = layout->floats ? ORK_LINEAR_MAX_K : MAX_DIMENSION;
	struct ork_program whole = { 0 };

	if (!type)
		return ork_fail(err, -EINVAL, "there is no type %u", layout->type);
	if (!layout->k || !layout->n || layout->k > most_k || layout->n > MAX_DIMENSION)
		return ork_fail(err, -EINVAL,
				"K is %u and N is %u, but K must be 1 to %u and N 1 to %u",
				layout->k, layout->n, most_k, MAX_DIMENSION);
	if (layout->group % ORK_K_ALIGN)
		return ork_fail(err, -EINVAL, "the group size %u is not a multiple of %u",
				layout->group, ORK_K_ALIGN);

	layout->k_padded =
		roundup(layout->k, ork_layout_rotated(layout) ? ORK_MIN_ROTATION : ORK_K_ALIGN);
	layout->n_padded = roundup(layout->n, ork_layout_form(layout)->n_align);
	layout->group_k = layout->group ? MIN(layout->group, layout->k_padded) : layout->k_padded;
	layout->groups = howmany(layout->k_padded, layout->group_k);

	/* Only one slice can run in place, so it stays one wherever many rows fit beside it. */
	whole.form = type->form;
	whole.k = layout->group_k;
	if (!layout->floats && ork_program_scheduled(&whole))
		ork_layout_set_slice(layout, whole.k);
	else
		ork_layout_even_slices(layout, type->slice, type->slice_unit);
	return 0;
}

void ork_layout_cut(struct ork_layout *layout, size_t part_bytes)
{
	size_t fitting =
		part_bytes / ork_layout_bytes(layout, MIN(layout->k_padded, ORK_MAX_SLICE), 1);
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

static size_t parts_deep(const struct ork_layout *layout)
{
	return howmany(layout->slices, layout->part_slices);
}

size_t ork_part_count(const struct ork_layout *layout)
{
	return parts_deep(layout) * howmany(layout->n_padded, layout->part_n);
}

size_t ork_part_of(const struct ork_layout *layout, uint32_t slice, uint32_t column)
{
	return column / layout->part_n * parts_deep(layout) + slice / layout->part_slices;
}

struct ork_rect ork_part_rect(const struct ork_layout *layout, size_t part)
{
	uint32_t down = (uint32_t)(part % parts_deep(layout));
	uint32_t across = (uint32_t)(part / parts_deep(layout));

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

size_t ork_part_bytes(const struct ork_layout *layout, size_t part)
{
	struct ork_rect rect = ork_part_rect(layout, part);

	return ork_rect_offset(layout, &rect, ork_range_end(rect.slices), rect.columns.first);
}
