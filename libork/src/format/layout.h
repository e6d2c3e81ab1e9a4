/* SPDX-License-Identifier: MIT */
/*
 * Where each value of a packed weight lies. K is cut into groups, which share a
 * scale, and each group into slices, which are the K of one program. A slice is
 * a run of column groups, and a column group a run of tiles of 32 rows.
 */
#ifndef ORK_MATMUL_LAYOUT_H
#define ORK_MATMUL_LAYOUT_H

#include <ork/ork.h>

#include "ork_npu_form.h"
#include "base/util.h"

#define ORK_TILE_BYTES 1024
#define ORK_MAX_SLICE 4096
#define ORK_MAX_TILE_COLUMNS 4096
/* Work is cut between chains only at multiples of this, so that each cut can be checked. */
#define ORK_STRIPE_COLUMNS 512

/* What libork adds to the rules of a type's forms. */
struct ork_type_rules {
	uint32_t form; /* the first choice */
	uint32_t value_bytes; /* in the caller's memory */
	uint32_t slice; /* for any weights and any K */
	uint32_t tile_columns;
	uint32_t chain_programs;
	bool one_buffer; /* a chain's weights must share a buffer */
	uint32_t largest; /* size of an integer value */
};

const struct ork_type_rules *ork_type_rules(uint32_t type);

struct ork_layout {
	uint32_t type;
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
};

/* A rectangle of a weight. */
struct ork_region {
	struct ork_span slices;
	struct ork_span columns;
};

/* How a weight that is too large for one buffer is cut into parts. */
struct ork_grid {
	uint32_t slices;
	uint32_t columns;
	uint32_t parts;
};

/* A region in memory, laid out as if it were a whole weight. */
struct ork_panel {
	const struct ork_layout *layout;
	struct ork_region region;
	uint8_t *data;
};

/* Checks the shape, and takes the slice that suits any weights. */
int ork_layout_init(struct ork_layout *layout, uint32_t type, uint32_t k, uint32_t n,
		    uint32_t group, struct ork_error *err);
/* False, changing nothing, if no program of the type can have such a K. */
bool ork_layout_set_slice(struct ork_layout *layout, uint32_t k_slice);

static inline const struct ork_rules *ork_layout_form(const struct ork_layout *layout)
{
	return ork_form_rules(ork_type_rules(layout->type)->form);
}

/* Packed bytes in a rectangle of either input. */
static inline size_t ork_layout_bytes(const struct ork_layout *layout, size_t k, size_t n)
{
	return k * ork_layout_form(layout)->input_bits / 8 * n;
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

struct ork_region ork_region_whole(const struct ork_layout *layout);
size_t ork_region_bytes(const struct ork_layout *layout, const struct ork_region *region);
size_t ork_region_offset(const struct ork_layout *layout, const struct ork_region *region,
			 uint32_t slice, uint32_t column);

struct ork_grid ork_grid_choose(const struct ork_layout *layout, size_t part_bytes);
/* The parts that share columns come in ascending K. */
struct ork_region ork_grid_part(const struct ork_layout *layout, const struct ork_grid *grid,
				uint32_t part);

static inline uint8_t *ork_panel_at(const struct ork_panel *panel, uint32_t slice, uint32_t column)
{
	return panel->data + ork_region_offset(panel->layout, &panel->region, slice, column);
}

/* Calls @visit for each tile, with the place of its first value. */
void ork_panel_visit(const struct ork_panel *panel,
		     void (*visit)(void *state, uint8_t *tile, uint32_t k, uint32_t n),
		     void *state);
/* Copies @region, which both must contain. */
void ork_panel_copy(const struct ork_panel *to, const struct ork_panel *from,
		    const struct ork_region *region);

#endif /* ORK_MATMUL_LAYOUT_H */
