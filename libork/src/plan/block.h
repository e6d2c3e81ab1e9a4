/* SPDX-License-Identifier: MIT */
/*
 * A block is the part of one matmul that goes into one chain. It is cut into
 * bands of rows and tiles of columns, with a program for each slice of each. The
 * programs, the staging sizes, the staging and the gather all take their offsets
 * from here.
 */
#ifndef ORK_MATMUL_BLOCK_H
#define ORK_MATMUL_BLOCK_H

#include "format/layout.h"

#define ORK_STAGGERED_TILES 6

struct ork_tiling {
	uint32_t form;
	uint32_t band; /* rows */
	uint32_t short_rows; /* a slice shorter than the rest may take a band in several programs */
	uint32_t tiles;
	uint32_t tile_columns; /* 0 leaves it to @widths */
	uint16_t widths[ORK_STAGGERED_TILES]; /* zeros share the columns evenly */
};

/* All that the programs depend on, and so the key of a cached chain. It has no padding. */
struct ork_block {
	struct ork_layout layout;
	struct ork_region part; /* what the weight's slot holds */
	struct ork_region region;
	uint32_t rows; /* as the NPU sees them */
	uint32_t split; /* rows for each row of A: 2 in w4a8 */
	struct ork_tiling tiling;
	uint32_t slots[DRM_ORK_OPERANDS];
	uint32_t a_offset;
	uint32_t c_offset;
};

static inline struct ork_span ork_block_band(const struct ork_block *block, uint32_t row)
{
	return ork_span_until(row, block->tiling.band, block->rows);
}

/* In the weight's columns. */
static inline struct ork_span ork_block_tile(const struct ork_block *block, uint32_t tile)
{
	const struct ork_tiling *tiling = &block->tiling;
	struct ork_span all = block->region.columns;
	uint32_t align = ork_form_rules(tiling->form)->n_align;
	uint64_t groups = all.count / align;
	uint32_t first, end;

	if (tiling->tile_columns)
		return ork_span_until(all.first + tile * tiling->tile_columns, tiling->tile_columns,
				      ork_span_end(all));
	if (tiling->widths[0]) {
		for (uint32_t t = 0; t < tile; t++)
			all.first += tiling->widths[t];
		return (struct ork_span){ all.first, tiling->widths[tile] };
	}
	first = (uint32_t)(groups * tile / tiling->tiles) * align;
	end = (uint32_t)(groups * (tile + 1) / tiling->tiles) * align;
	return (struct ork_span){ all.first + first, end - first };
}

static inline uint32_t ork_block_program_rows(const struct ork_block *block, uint32_t slice)
{
	bool full = ork_slice_k(&block->layout, slice) == block->layout.k_slice;

	return full ? block->tiling.band : block->tiling.short_rows;
}

/* Staged A is [slice][row]. This and the next count from the block's own start. */
static inline size_t ork_block_a_at(const struct ork_block *block, uint32_t slice, uint32_t row)
{
	const struct ork_layout *layout = &block->layout;

	return ork_layout_bytes(layout, ork_slices_k(layout, block->region.slices.first, slice),
				block->rows) +
	       ork_layout_bytes(layout, ork_slice_k(layout, slice), row);
}

/* Staged C is [slice][tile][row]. */
static inline size_t ork_block_c_at(const struct ork_block *block, uint32_t slice,
				    struct ork_span tile, uint32_t row)
{
	struct ork_program cell = { .form = block->tiling.form, .rows = 1, .n = 1 };
	size_t columns =
		(size_t)(slice - block->region.slices.first) * block->region.columns.count +
		(tile.first - block->region.columns.first);

	return (columns * block->rows + (size_t)row * tile.count) *
	       ork_program_extent(&cell, DRM_ORK_OUTPUT);
}

static inline size_t ork_block_a_bytes(const struct ork_block *block)
{
	struct ork_program empty = { .form = block->tiling.form };

	return ork_block_a_at(block, ork_span_end(block->region.slices), 0) +
	       ork_program_extent(&empty, DRM_ORK_ACTIVATION);
}

static inline size_t ork_block_c_bytes(const struct ork_block *block)
{
	return ork_block_c_at(block, ork_span_end(block->region.slices), block->region.columns, 0);
}

#endif /* ORK_MATMUL_BLOCK_H */
