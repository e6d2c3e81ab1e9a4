// SPDX-License-Identifier: MIT
#include "format/unpack_c.h"

#include "api/op.h"
#include "format/view.h"

static const int32_t zeros[ORK_MAX_TILE_COLUMNS];
static const float ones[ORK_MAX_TILE_COLUMNS] = { [0 ... ORK_MAX_TILE_COLUMNS - 1] = 1.0F };

/* Some slices of one group, for one band of one tile. */
struct term {
	const struct ork_op *op;
	struct ork_view view;
	struct ork_span slices;
	struct ork_span rows; /* of A */
	struct ork_span columns; /* without padding */
	uint32_t group;
	const int32_t *column_sums; /* w4a8 only; zeros after the group's first slice */
	int32_t sums[ORK_MAX_TILE_COLUMNS]; /* before they are scaled */
};

static bool between_groups(const struct ork_layout *layout, uint32_t slice)
{
	return slice == layout->slices || slice % layout->group_slices == 0;
}

bool ork_gather_carries(const struct ork_piece *piece)
{
	const struct ork_layout *layout = &piece->block.layout;
	struct ork_span slices = piece->block.region.slices;
	uint32_t a_type = piece->op->flags & ORK_OP_W4A8 ? ORK_I8 : layout->type;
	uint64_t product =
		(uint64_t)ork_type_rules(a_type)->largest * ork_type_rules(layout->type)->largest;

	if (!(piece->op->flags & ORK_OP_SCALED))
		return product * layout->k > INT32_MAX;
	return product * layout->group_k > INT32_MAX || !between_groups(layout, slices.first) ||
	       !between_groups(layout, ork_span_end(slices));
}

bool ork_gather_repeatable(const struct ork_piece *piece)
{
	return !piece->block.region.slices.first && !ork_gather_carries(piece);
}

static inline void sum_row(struct term *term, size_t row, void *sums, bool add)
{
	size_t count = term->columns.count;

	if (term->column_sums)
		ork_view_sum_w4a8(&term->view, row, sums, term->column_sums, count, add);
	else
		ork_view_sum(&term->view, row, sums, count, add);
}

static void scale_row(const struct term *term, size_t row, const int32_t *sums)
{
	const struct ork_op *op = term->op;
	const struct ork_layout *layout = &op->weight->layout;
	const float *b_scales = op->b_scales ? op->b_scales : op->weight->scales;
	float *c = ork_op_c(op, row, term->columns.first);

	if (!term->group)
		memset(c, 0, term->columns.count * sizeof(*c));
	ork_loops()->scale(
		c, sums, op->a_scales ? op->a_scales[row * layout->groups + term->group] : 1.0F,
		b_scales ? b_scales + (size_t)term->group * layout->n + term->columns.first : ones,
		term->columns.count);
}

static void gather_term(struct term *term)
{
	uint8_t *c = ork_op_c(term->op, term->rows.first, term->columns.first);
	size_t c_stride =
		(uint8_t *)ork_op_c(term->op, term->rows.first + 1, term->columns.first) - c;
	bool scaled = term->op->flags & ORK_OP_SCALED;

	for (size_t i = 0; i < term->rows.count; i++, c += c_stride) {
		sum_row(term, i, scaled ? (void *)term->sums : c, !scaled && term->slices.first);
		if (scaled)
			scale_row(term, term->rows.first + i, term->sums);
	}
}

/* For a term of one slice, which cannot overflow by itself. */
static int carry_term(struct term *term, int64_t *carry, struct ork_error *err)
{
	const struct ork_op *op = term->op;
	const struct ork_layout *layout = &op->weight->layout;
	const int32_t *column_sums = term->column_sums ? term->column_sums : zeros;
	uint32_t slice = term->slices.first;
	bool scaled = op->flags & ORK_OP_SCALED;
	bool first = scaled ? between_groups(layout, slice) : !slice;
	bool last = scaled ? between_groups(layout, slice + 1) : slice + 1 == layout->slices;

	if (term->column_sums)
		term->column_sums = zeros;
	for (size_t i = 0; i < term->rows.count; i++) {
		size_t row = term->rows.first + i;
		int64_t *total = carry + row * layout->n + term->columns.first;
		int32_t *sums = scaled ? term->sums : ork_op_c(op, row, term->columns.first);

		sum_row(term, i, sums, false);
		for (size_t n = 0; n < term->columns.count; n++) {
			total[n] = (first ? 0 : total[n]) + sums[n] + 8 * (int64_t)column_sums[n];
			sums[n] = (int32_t)total[n];
			if (last && sums[n] != total[n])
				return ork_fail(
					err, -ERANGE,
					"the sum for C[%zu][%zu] is %lld, which overflows int32",
					row, term->columns.first + n, (long long)total[n]);
		}
		if (last && scaled)
			scale_row(term, row, sums);
	}
	return 0;
}

static const int32_t *column_sums_of(const struct term *term)
{
	const struct ork_weight *weight = term->op->weight;

	if (!(term->op->flags & ORK_OP_W4A8))
		return NULL;
	if (!between_groups(&weight->layout, term->slices.first))
		return zeros;
	return weight->column_sums + (size_t)term->group * weight->layout.n_padded +
	       term->columns.first;
}

int ork_gather(const struct ork_piece *piece, const struct ork_cell *cell, const uint8_t *output,
	       int64_t *carry, struct ork_error *err)
{
	const struct ork_block *block = &piece->block;
	const struct ork_layout *layout = &block->layout;
	uint32_t end = ork_span_end(block->region.slices);
	bool carries = ork_gather_carries(piece);
	struct term term;

	term.op = piece->op;
	term.columns = ork_span_until(cell->tile.first, cell->tile.count, layout->n);
	for (uint32_t s = block->region.slices.first; s < end; s += term.slices.count) {
		term.group = s / layout->group_slices;
		term.slices = ork_span_until(
			s, carries ? 1 : layout->group_slices - s % layout->group_slices, end);
		for (uint32_t row = cell->rows.first; row < ork_span_end(cell->rows);
		     row += block->tiling.band) {
			struct ork_span band = ork_block_band(block, row);
			int ret = 0;

			term.view = ork_view_of(block, output, term.slices, cell->tile, band);
			term.rows = (struct ork_span){ piece->first_row + row / block->split,
						       band.count / block->split };
			term.column_sums = column_sums_of(&term);
			if (carries)
				ret = carry_term(&term, carry, err);
			else
				gather_term(&term);
			if (ret)
				return ret;
		}
	}
	return 0;
}
