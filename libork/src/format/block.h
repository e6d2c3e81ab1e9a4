/* SPDX-License-Identifier: MIT */
/*
 * A block is what one chain computes of one op: some rows, one panel and some slices. It is cut
 * into tiles of mc rows and at most nc columns, with a program for each slice of each. The
 * programs, packing and unpacking all take their offsets from here.
 */
#ifndef ORK_FORMAT_BLOCK_H
#define ORK_FORMAT_BLOCK_H

#include <ork/fusion.h>

#include "format/packed_b.h"

/* A matrix in the caller's memory. */
struct ork_rows {
	uint8_t *data;
	size_t stride; /* bytes */
	const uint32_t *index; /* NULL is all rows in order */
};

/* One op, whichever call it came from. */
struct ork_gemm {
	const struct ork_a_type *type;
	struct ork_packed_b *b;
	uint32_t m;
	uint32_t m_padded; /* what is planned for */
	uint32_t level; /* enum ork_level */
	uint32_t first_level; /* that it would have with no fallback */
	struct ork_rows a;
	struct ork_rows c;
	uint32_t a_format; /* enum ork_float, or ORK_VALUES */
	bool scaled;
	/* Scales are [M][groups] and [groups][N]. An A of floats gets its own as it is packed. */
	struct ork_epilogue epilogue;
	struct ork_fusion fusion; /* with no defaults left, and no heads unless they are used */
	const uint8_t *a_multiplier; /* laid out like A, whose values it multiplies; or NULL */
	/* Set only where the NPU can use the operand in place. */
	const struct ork_buffer *a_buffer;
	const struct ork_buffer *c_buffer;
	uint32_t a_space;
};

struct ork_tiling {
	uint32_t form;
	uint32_t a_order; /* enum ork_order: the form's, unless programs have one row */
	uint32_t c_order;
	uint32_t mc;
	/* A row-major tile may take several programs: in a whole slice, and in a shorter one. */
	uint32_t long_rows;
	uint32_t short_rows;
	uint32_t nc;
	uint32_t step; /* tiles begin at multiples of this */
	uint32_t head; /* patches keep heads of this width whole; 0 if they cannot, or need not */
};

/* All that a block's programs depend on, and so the key of a cached chain. It has no padding. */
struct ork_block_key {
	struct ork_layout layout;
	struct ork_rect rect;
	struct ork_rect part;
	uint32_t rows; /* as the NPU sees them, with padding */
	uint32_t split;
	struct ork_tiling tiling;
	uint32_t slots[DRM_ORK_OPERANDS];
	uint32_t a_offset;
	uint32_t c_offset;
};

/* Where a block starts. The fields count in this order. */
struct ork_position {
	size_t first; /* of the ops that share an A */
	uint32_t row;
	uint32_t rows; /* with padding; 0 until they are chosen */
	size_t gemm;
	uint32_t panel;
	uint32_t slice;
};

struct ork_block {
	struct ork_block_key key;
	const struct ork_gemm *gemm;
	struct ork_position at;
	struct ork_range rows; /* of A */
	struct ork_part part; /* that its B lies in */
	uint32_t programs; /* at most */
	/* Its share of a pack. */
	bool a_in_place;
	bool stores_a; /* no earlier block lays its rows out alike */
	uint32_t a_at; /* bytes */
	uint32_t b_at; /* likewise, for the run's own B */
	uint32_t first_row; /* among the pack's */
	uint32_t first_expected;
	uint32_t first_offset; /* it has [groups][rows] of them, if its B has half steps */
	struct ork_block *next_reader; /* of the same rows of A */
};

/* A rectangle of one tile, which one thread unpacks. */
struct ork_patch {
	uint32_t block;
	uint32_t core;
	uint32_t end; /* the core's count of landed programs once it is ready */
	uint32_t first_found; /* it has a checksum of its own for each row of A */
	struct ork_range rows; /* a multiple of mc, or all that are left */
	struct ork_range tile; /* all its columns */
	struct ork_range columns;
};

static inline uint8_t *ork_row(const struct ork_rows *rows, size_t row)
{
	return rows->data + (rows->index ? rows->index[row] : row) * rows->stride;
}

static inline struct ork_rows ork_residual(const struct ork_gemm *gemm)
{
	return (struct ork_rows){ (uint8_t *)gemm->fusion.residual,
				  gemm->fusion.residual_stride * sizeof(float), gemm->c.index };
}

/* Results that are no floats are int32_t. */
static inline size_t ork_c_value_bytes(const struct ork_gemm *gemm)
{
	return ork_value_bytes(&gemm->b->layout, gemm->fusion.c_format);
}

/* Whether anything is left to do to its results once they are scaled. */
static inline bool ork_gemm_finishes(const struct ork_gemm *gemm)
{
	const struct ork_fusion *f = &gemm->fusion;

	return f->activation || f->head_width || f->residual || f->c_format != ORK_FLOAT32;
}

static inline struct ork_range ork_tile_rows(const struct ork_block_key *g, uint32_t row)
{
	return ork_range_until(row - row % g->tiling.mc, g->tiling.mc, g->rows);
}

static inline uint32_t ork_program_rows(const struct ork_block_key *g, uint32_t slice)
{
	bool whole = ork_slice_k(&g->layout, slice) == g->layout.k_slice;

	return whole ? g->tiling.long_rows : g->tiling.short_rows;
}

/* Where a row's atoms lie. Strides count bytes. */
struct ork_atoms {
	size_t first;
	size_t atom_stride;
	size_t row_stride; /* within the rows that are interleaved */
	size_t stride_64; /* C only: from 64 columns to the next 64 */
};

/* A packed A is [slice][mc rows]. This and the next count from the block's own start. */
static inline struct ork_atoms ork_a_atoms(const struct ork_block_key *g, uint32_t slice,
					   uint32_t row)
{
	const struct ork_layout *layout = &g->layout;
	size_t bytes = ork_layout_bytes(layout, ork_slice_k(layout, slice), 1);
	struct ork_range mixed = { row, 1 };

	if (g->tiling.a_order == ORK_ORDER_NATIVE)
		mixed = ork_tile_rows(g, row);
	else if (g->tiling.a_order == ORK_ORDER_PANELS)
		mixed = (struct ork_range){ row - row % ORK_PANEL_ROWS, ORK_PANEL_ROWS };
	return (struct ork_atoms){
		.first = ork_layout_bytes(layout, ork_slices_k(layout, g->rect.slices.first, slice),
					  g->rows) +
			 bytes * mixed.first + (size_t)ORK_ATOM_BYTES * (row - mixed.first),
		.atom_stride = (size_t)ORK_ATOM_BYTES * mixed.count,
		.row_stride = mixed.count > 1 ? ORK_ATOM_BYTES : bytes,
	};
}

static inline size_t ork_sum_bytes(const struct ork_block_key *g)
{
	const struct ork_form_desc *form = ork_form_get(g->tiling.form);

	return (size_t)form->output_bytes * form->row_factor;
}

static inline size_t ork_c_slice_bytes(const struct ork_block_key *g)
{
	return ork_sum_bytes(g) * g->rows * g->rect.columns.count;
}

/* The output is [slice][mc rows][tile]. @column lies a multiple of 64 into @tile. */
static inline struct ork_atoms ork_c_atoms(const struct ork_block_key *g, uint32_t slice,
					   uint32_t row, struct ork_range tile, uint32_t column)
{
	struct ork_range rows = ork_tile_rows(g, row);
	size_t unit = ork_sum_bytes(g), column_stride = unit * rows.count;
	struct ork_atoms at = {
		.first = (slice - g->rect.slices.first) * ork_c_slice_bytes(g) +
			 unit * rows.first * g->rect.columns.count +
			 column_stride * (tile.first - g->rect.columns.first),
		.atom_stride = ORK_ATOM_BYTES,
		.row_stride = unit * 64,
	};

	if (g->tiling.c_order == ORK_ORDER_ROWS) {
		at.row_stride = unit * tile.count;
		column_stride = unit;
	} else if (g->tiling.c_order == ORK_ORDER_NATIVE) {
		at.row_stride = ORK_ATOM_BYTES;
		at.atom_stride *= rows.count;
	}
	at.first += (row - rows.first) * at.row_stride + (column - tile.first) * column_stride;
	at.stride_64 = 64 * column_stride;
	return at;
}

static inline size_t ork_a_bytes(const struct ork_block_key *g)
{
	struct ork_program empty = { .form = g->tiling.form };

	return ork_a_atoms(g, ork_range_end(g->rect.slices), 0).first +
	       ork_form_extent(&empty, DRM_ORK_ACTIVATION);
}

static inline size_t ork_c_bytes(const struct ork_block_key *g)
{
	return g->rect.slices.count * ork_c_slice_bytes(g);
}

/* The groups that the block has slices of. */
static inline struct ork_range ork_block_groups(const struct ork_block_key *g)
{
	uint32_t each = g->layout.group_slices, first = g->rect.slices.first / each;

	return (struct ork_range){ first, howmany(ork_range_end(g->rect.slices), each) - first };
}

/* Whether the block's sums go through 64 bits: they could overflow, or it has part of a group. */
static inline bool ork_block_carries(const struct ork_block *block)
{
	const struct ork_layout *layout = &block->key.layout;
	struct ork_range slices = block->key.rect.slices;
	uint64_t product = block->gemm->type->largest_product;

	if (!block->gemm->scaled || !product)
		return product * layout->k_padded > INT32_MAX;
	return product * layout->group_k > INT32_MAX || !ork_between_groups(layout, slices.first) ||
	       !ork_between_groups(layout, ork_range_end(slices));
}

/* Whether its results depend on more than one patch, or another block's on its own. */
static inline bool ork_block_partial(const struct ork_block *block)
{
	return block->key.rect.slices.count < block->key.layout.slices ||
	       ork_block_carries(block) || block->key.tiling.head != block->gemm->fusion.head_width;
}

#endif /* ORK_FORMAT_BLOCK_H */
