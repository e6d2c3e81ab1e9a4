/* SPDX-License-Identifier: MIT */
/*
 * Where each value of a packed B lies. K is cut into groups, which share a scale, and each group
 * into slices, which are the K of one program. A cell is 32 rows of as many columns as fill it. A
 * slice has the cells of its first columns from top to bottom, then those of the next. N is cut
 * into panels, each with its own checksums. A part is what one buffer holds: some slices of some
 * panels, laid out like a whole B.
 */
#ifndef ORK_FORMAT_LAYOUT_H
#define ORK_FORMAT_LAYOUT_H

#include "format/type.h"

#define ORK_MAX_SLICE 4096

/* What a B is, wherever it lies. */
struct ork_b_desc {
	uint32_t type; /* enum ork_type */
	uint32_t k;
	uint32_t n;
	uint32_t group; /* as the caller gave it */
	bool layer; /* it is <ork/linear.h>'s, and saved as such */
	bool scaled; /* it has a scale for each group of each column */
	bool rotated;
	bool input_scaled; /* it has a scale for each k, which goes with the rotation */
	bool half_steps; /* a value q stands for q + 0.5, so that its levels are symmetric */
};

/* All that programs depend on. It has padded sizes only, so that nearby shapes share chains. */
struct ork_layout {
	uint32_t type;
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

/* Checks @desc. Gives one part, and slices that suit any values. */
int ork_layout_init(struct ork_layout *layout, const struct ork_b_desc *desc,
		    struct ork_error *err);
/* Gives one part again. False, changing nothing, if no program of the type can have such a K. */
bool ork_layout_set_slice(struct ork_layout *layout, uint32_t k_slice);
/* The fewest slices of at most @most, about equal, and multiples of @unit but the last. */
void ork_layout_even_slices(struct ork_layout *layout, uint32_t most, uint32_t unit);
/* Into parts of at most @part_bytes, and panels so narrow that a part holds @depth of their K. */
void ork_layout_cut(struct ork_layout *layout, size_t part_bytes, uint32_t depth);

static inline const struct ork_b_type *ork_layout_type(const struct ork_layout *layout)
{
	return &ork_b_types[layout->type];
}

static inline const struct ork_form_desc *ork_layout_form(const struct ork_layout *layout)
{
	return ork_form_get(ork_layout_type(layout)->form);
}

/* In the caller's memory. @format is an enum ork_float, or ORK_VALUES. */
static inline size_t ork_value_bytes(const struct ork_layout *layout, uint32_t format)
{
	return format == ORK_VALUES ? ork_layout_type(layout)->value_bytes
				    : ork_float_bytes(format);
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

/* Whether two layouts of one shape need the same buffers. */
bool ork_same_parts(const struct ork_layout *x, const struct ork_layout *y);
size_t ork_part_count(const struct ork_layout *layout);
size_t ork_part_of(const struct ork_layout *layout, uint32_t slice, uint32_t column);
struct ork_rect ork_part_rect(const struct ork_layout *layout, size_t part);
/* In a part that holds @rect, of the first cell of a slice whose columns begin at @column. */
size_t ork_rect_offset(const struct ork_layout *layout, const struct ork_rect *rect, uint32_t slice,
		       uint32_t column);

static inline size_t ork_rect_bytes(const struct ork_layout *layout, const struct ork_rect *rect)
{
	return ork_rect_offset(layout, rect, ork_range_end(rect->slices), rect->columns.first);
}

#endif /* ORK_FORMAT_LAYOUT_H */
