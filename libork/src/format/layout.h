/* SPDX-License-Identifier: MIT */
/*
 * Where each value of a packed B lies. K is cut into groups, which share a scale, and each group
 * into slices, which are the K of one program. A slice is a run of column groups, and a column
 * group a run of cells of 32 rows. N is cut into panels, each of which has its own checksums. A
 * part is what one buffer holds: some slices of some panels, laid out like a whole B.
 */
#ifndef ORK_FORMAT_LAYOUT_H
#define ORK_FORMAT_LAYOUT_H

#include "format/type.h"

#define ORK_CELL_BYTES 1024
#define ORK_MAX_SLICE 4096
#define ORK_MAX_PANEL 4096

struct ork_layout {
	uint32_t type;
	uint32_t floats; /* libork quantised it, and rotated it if it is an integer */
	uint32_t k;
	uint32_t n;
	uint32_t group; /* as the caller gave it */
	uint32_t k_padded;
	uint32_t n_padded;
	uint32_t group_k;
	uint32_t groups;
	uint32_t k_slice;
	uint32_t group_slices;
	uint32_t slices;
	uint32_t panel_n;
	uint32_t part_n;
	uint32_t part_slices;
};

/* A rectangle of B. */
struct ork_rect {
	struct ork_range slices;
	struct ork_range columns;
};

/*
 * From the fields up to @group, which it checks. Gives one part, and slices that suit any values.
 */
int ork_layout_init(struct ork_layout *layout, struct ork_error *err);
/* Gives one part again. False, changing nothing, if no program of the type can have such a K. */
bool ork_layout_set_slice(struct ork_layout *layout, uint32_t k_slice);
/* The fewest slices of at most @most, about equal, and multiples of @unit but the last. */
void ork_layout_even_slices(struct ork_layout *layout, uint32_t most, uint32_t unit);
/* Into panels, and parts of at most @part_bytes. */
void ork_layout_cut(struct ork_layout *layout, size_t part_bytes);

static inline const struct ork_form_desc *ork_layout_form(const struct ork_layout *layout)
{
	return ork_form_get(ork_b_type(layout->type)->form);
}

static inline bool ork_layout_rotated(const struct ork_layout *layout)
{
	return layout->floats && layout->type != ORK_F16;
}

/* Packed bytes in a rectangle of either input. */
static inline size_t ork_layout_bytes(const struct ork_layout *layout, size_t k, size_t n)
{
	return k * ork_layout_form(layout)->input_bits / 8 * n;
}

static inline size_t ork_layout_size(const struct ork_layout *layout)
{
	return ork_layout_bytes(layout, layout->k_padded, layout->n_padded);
}

static inline size_t ork_layout_scale_bytes(const struct ork_layout *layout)
{
	return sizeof(float) * layout->groups * layout->n;
}

static inline uint32_t ork_slice_start(const struct ork_layout *layout, uint32_t slice)
{
	uint32_t start = slice / layout->group_slices * layout->group_k +
			 slice % layout->group_slices * layout->k_slice;

	return MIN(start, layout->k_padded);
}

/* The padded K from the start of slice @first to that of @end. */
static inline uint32_t ork_slices_k(const struct ork_layout *layout, uint32_t first, uint32_t end)
{
	return ork_slice_start(layout, end) - ork_slice_start(layout, first);
}

static inline uint32_t ork_slice_k(const struct ork_layout *layout, uint32_t slice)
{
	return ork_slices_k(layout, slice, slice + 1);
}

static inline bool ork_between_groups(const struct ork_layout *layout, uint32_t slice)
{
	return slice == layout->slices || slice % layout->group_slices == 0;
}

static inline uint32_t ork_panel_count(const struct ork_layout *layout)
{
	return howmany(layout->n_padded, layout->panel_n);
}

static inline struct ork_range ork_panel(const struct ork_layout *layout, uint32_t panel)
{
	return ork_range_until(panel * layout->panel_n, layout->panel_n, layout->n_padded);
}

size_t ork_part_count(const struct ork_layout *layout);
size_t ork_part_of(const struct ork_layout *layout, uint32_t slice, uint32_t column);
struct ork_rect ork_part_rect(const struct ork_layout *layout, size_t part);
size_t ork_rect_offset(const struct ork_layout *layout, const struct ork_rect *rect, uint32_t slice,
		       uint32_t column);
size_t ork_part_bytes(const struct ork_layout *layout, size_t part);

#endif /* ORK_FORMAT_LAYOUT_H */
