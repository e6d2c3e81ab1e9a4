// SPDX-License-Identifier: MIT
/*
 * Integers are compared modulo 2^32. Each factor of r is odd, and so has an
 * inverse: no single wrong value can leave its row's total as it was.
 */
#include "format/verify.h"

#include <math.h>

#include "api/op.h"
#include "format/view.h"

/* Rows that are checked together; more than any band has. */
#define STRIP_ROWS 768
/* Values of K that are taken together. */
#define K_RUN 1024

/* One row of an fp16 stripe. Errors in different columns add as squares, r having both signs. */
struct f16_term {
	float sum;
	float error_squared;
};

/* One row's totals. */
struct totals {
	uint32_t found;
	uint32_t expected;
	double difference; /* fp16 only, like the rest */
	double tolerance;
};

struct projector {
	const struct ork_layout *layout;
	void *projection;
	uint32_t stripe;
	int16_t factors[ORK_STRIPE_COLUMNS];
};

/* Odd, and all of about one size, so that no fp16 column hides behind the others. */
static void make_factors(int16_t *factors, struct ork_span columns)
{
	for (uint32_t i = 0; i < columns.count; i++) {
		uint32_t bits = (columns.first + i + 1) * 0x9e3779b1U;
		int size;

		bits = (bits ^ bits >> 15) * 0x85ebca6bU;
		size = (int)(bits >> 17 | 0x4001);
		factors[i] = (int16_t)(bits & 0x10000 ? -size : size);
	}
}

static void project_visit(void *state, uint8_t *tile, uint32_t k, uint32_t n)
{
	struct projector *p = state;
	const int16_t *factors = p->factors + n % ORK_STRIPE_COLUMNS;
	uint32_t stripe = n / ORK_STRIPE_COLUMNS;
	size_t at = (size_t)stripe * p->layout->k_padded + k;

	if (stripe != p->stripe) {
		p->stripe = stripe;
		make_factors(p->factors,
			     ork_span_until(n, ORK_STRIPE_COLUMNS, p->layout->n_padded));
	}
	if (p->layout->type == ORK_F16)
		ork_loops()->project_f16((float *)p->projection + 2 * at, tile, factors);
	else if (p->layout->type == ORK_I8)
		ork_loops()->project_i8((uint32_t *)p->projection + at, tile, factors);
	else
		ork_loops()->project_i4((uint32_t *)p->projection + at, tile, factors);
}

size_t ork_projection_bytes(const struct ork_layout *layout)
{
	return (layout->type == ORK_F16 ? sizeof(struct f16_term) : sizeof(uint32_t)) *
	       howmany(layout->n_padded, ORK_STRIPE_COLUMNS) * layout->k_padded;
}

void ork_panel_project(const struct ork_panel *panel, void *projection)
{
	struct projector projector = { panel->layout, projection, UINT32_MAX, { 0 } };

	ork_panel_visit(panel, project_visit, &projector);
}

static struct ork_span stripes_of(const struct ork_block *block)
{
	return (struct ork_span){ block->region.columns.first / ORK_STRIPE_COLUMNS,
				  howmany(block->region.columns.count, ORK_STRIPE_COLUMNS) };
}

/* Adds A * (B * r) over the values @k, for the @rows of A. */
static void expect_integers(const struct ork_piece *piece, struct ork_span rows, struct ork_span k,
			    struct totals *totals)
{
	const struct ork_block *block = &piece->block;
	struct ork_span stripes = stripes_of(block);
	struct ork_terms terms = {
		.first = (const uint32_t *)piece->op->weight->projection +
			 (size_t)stripes.first * block->layout.k_padded + k.first,
		.slices = stripes.count,
		.slice_stride = block->layout.k_padded,
	};
	uint32_t projection[K_RUN], bias = 0;

	ork_loops()->sum_i32(projection, &terms, k.count, false);
	/* In w4a8 the NPU multiplies each activation less 8. */
	for (uint32_t i = 0; block->split > 1 && i < k.count; i++)
		bias += 8 * projection[i];
	for (uint32_t i = 0; i < rows.count; i++) {
		const int8_t *a = (const int8_t *)ork_op_a(piece->op, rows.first + i, k.first);

		totals[i].expected += ork_loops()->dot_i8(a, projection, k.count) - bias;
	}
}

static double add_lanes(const float *lanes)
{
	double sum = 0;

	for (size_t i = 0; i < ORK_LANES_F32; i++)
		sum += lanes[i];
	return sum;
}

static void expect_floats(const struct ork_piece *piece, struct ork_span rows, struct ork_span k,
			  struct totals *totals)
{
	const struct f16_term *terms = piece->op->weight->projection;
	struct ork_span stripes = stripes_of(&piece->block);
	float sums[K_RUN], errors[K_RUN];

	for (size_t j = 0; j < k.count; j++) {
		double sum = 0, squares = 0;

		for (size_t s = stripes.first; s < ork_span_end(stripes); s++) {
			sum += terms[s * piece->block.layout.k_padded + k.first + j].sum;
			squares +=
				terms[s * piece->block.layout.k_padded + k.first + j].error_squared;
		}
		sums[j] = (float)sum;
		errors[j] = (float)sqrt(squares);
	}
	for (uint32_t i = 0; i < rows.count; i++) {
		float lanes[2 * ORK_LANES_F32] = { 0 };

		ork_loops()->dot_f16(lanes, ork_op_a(piece->op, rows.first + i, k.first), sums,
				     errors, k.count);
		totals[i].difference -= add_lanes(lanes);
		totals[i].tolerance += add_lanes(lanes + ORK_LANES_F32);
	}
}

static double dot_floats(const float *values, const int16_t *factors, size_t count)
{
	float lanes[ORK_LANES_F32] = { 0 };

	ork_loops()->dot_f32(lanes, values, factors, count);
	return add_lanes(lanes);
}

/* Adds C * r over one tile, for some whole bands. */
static void measure(const struct ork_block *block, const uint8_t *output, struct ork_span strip,
		    struct ork_span tile, struct totals *totals)
{
	int16_t factors[ORK_MAX_TILE_COLUMNS];
	union {
		int32_t integers[ORK_MAX_TILE_COLUMNS];
		float floats[ORK_MAX_TILE_COLUMNS];
	} sums;

	make_factors(factors, tile);
	for (uint32_t first = 0; first < strip.count; first += block->tiling.band) {
		struct ork_span band = ork_block_band(block, strip.first + first);
		struct ork_view view = ork_view_of(block, output, block->region.slices, tile, band);

		for (uint32_t row = 0; row < band.count; row++) {
			struct totals *total = &totals[(first + row) / block->split];
			uint32_t weight = block->split > 1 && row % 2 == 0 ? 16 : 1;

			ork_view_sum(&view, row, &sums, tile.count, false);
			if (block->layout.type == ORK_F16)
				total->difference += dot_floats(sums.floats, factors, tile.count);
			else
				total->found += weight * ork_loops()->dot_i32(sums.integers,
									      factors, tile.count);
		}
	}
}

static enum ork_finding judge(const struct ork_layout *layout, const struct totals *total)
{
	if (layout->type != ORK_F16) {
		if (total->found != total->expected)
			return ORK_WRONG;
		return total->expected ? ORK_RIGHT : ORK_RIGHT_SO_FAR;
	}
	/* An infinity or a NaN among a row's inputs leaves nothing to compare. */
	if (!isfinite(total->tolerance))
		return ORK_RIGHT_SO_FAR;
	if (!(fabs(total->difference) <= total->tolerance))
		return ORK_WRONG;
	return total->tolerance > 0 ? ORK_RIGHT : ORK_RIGHT_SO_FAR;
}

enum ork_finding ork_check(const struct ork_piece *piece, const uint8_t *output)
{
	const struct ork_block *block = &piece->block;
	const struct ork_layout *layout = &block->layout;
	uint32_t height = STRIP_ROWS - STRIP_ROWS % block->tiling.band;
	uint32_t first_k = ork_slice_start(layout, block->region.slices.first);
	uint32_t end_k =
		MIN(ork_slice_start(layout, ork_span_end(block->region.slices)), layout->k);
	enum ork_finding worst = ORK_RIGHT;
	struct totals totals[STRIP_ROWS];

	for (uint32_t row = 0; row < block->rows; row += height) {
		struct ork_span strip = ork_span_until(row, height, block->rows);
		struct ork_span rows = { piece->first_row + row / block->split,
					 strip.count / block->split };

		memset(totals, 0, rows.count * sizeof(*totals));
		for (uint32_t t = 0; t < block->tiling.tiles; t++)
			measure(block, output, strip, ork_block_tile(block, t), totals);
		for (uint32_t k = first_k; k < end_k; k += K_RUN)
			(layout->type == ORK_F16 ? expect_floats : expect_integers)(
				piece, rows, ork_span_until(k, K_RUN, end_k), totals);
		for (uint32_t i = 0; i < rows.count; i++) {
			enum ork_finding finding = judge(layout, &totals[i]);

			worst = MAX(worst, finding);
		}
	}
	return worst;
}
