// SPDX-License-Identifier: MIT
#include "format/packed_b.h"

#include <math.h>
#include <stdatomic.h>

#include "format/checksum.h"

/* Cells are visited in stripes, which suits the caches whichever way the caller's matrix lies. */
#define STRIPE_COLUMNS 512
/* So that a narrow B keeps several threads busy too. */
#define SHARES_OF_A_SLICE 4

uint8_t *ork_b_at(const struct ork_packed_b *b, uint32_t slice, uint32_t column)
{
	size_t part = ork_part_of(&b->layout, slice, column);
	struct ork_rect rect = ork_part_rect(&b->layout, part);

	return b->parts[part].data + ork_rect_offset(&b->layout, &rect, slice, column);
}

uint8_t *ork_b_column(const struct ork_packed_b *b, uint32_t slice, uint32_t column)
{
	uint32_t within = column % ork_layout_form(&b->layout)->n_align;

	return ork_b_at(b, slice, column - within) +
	       ork_layout_bytes(&b->layout, ORK_K_ALIGN, within);
}

void ork_b_visit(const struct ork_packed_b *b,
		 void (*visit)(void *state, uint8_t *cell, uint32_t k, uint32_t n), void *state)
{
	const struct ork_layout *layout = &b->layout;
	uint32_t step = ork_layout_form(layout)->n_align;

	for (uint32_t first = 0, columns; first < layout->n_padded; first += columns) {
		columns = MIN(STRIPE_COLUMNS, layout->part_n - first % layout->part_n);
		columns = MIN(columns, layout->n_padded - first);
		for (uint32_t s = 0; s < layout->slices; s++) {
			uint32_t start = ork_slice_start(layout, s);
			size_t cells = ork_slice_k(layout, s) / ORK_K_ALIGN;
			uint8_t *stripe = ork_b_at(b, s, first);

			for (uint32_t i = 0; i < cells; i++)
				for (uint32_t g = 0; g * step < columns; g++)
					visit(state, stripe + (g * cells + i) * ORK_CELL_BYTES,
					      start + i * ORK_K_ALIGN, first + g * step);
		}
	}
}

void ork_b_copy(const struct ork_packed_b *to, const struct ork_packed_b *from)
{
	const struct ork_layout *layout = &to->layout;
	uint32_t step = MIN(layout->part_n, from->layout.part_n);

	for (uint32_t n = 0; n < layout->n_padded; n += step)
		for (uint32_t s = 0; s < layout->slices; s++)
			memcpy(ork_b_at(to, s, n), ork_b_at(from, s, n),
			       ork_layout_bytes(layout, ork_slice_k(layout, s),
						MIN(step, layout->n_padded - n)));
}

bool ork_b_init(struct ork_packed_b *b)
{
	const struct ork_layout *layout = &b->layout;
	size_t panels = ork_panel_count(layout);

	b->factors = calloc(layout->n_padded, sizeof(int32_t));
	b->checksums = calloc(panels * layout->k_padded, ork_b_type(layout->type)->checksum_bytes);
	if (layout->type == ORK_I4)
		b->totals = calloc(panels * (layout->k_padded / ORK_K_ALIGN + 1), sizeof(uint32_t));
	if (!b->factors || !b->checksums || (layout->type == ORK_I4 && !b->totals))
		return false;
	ork_make_factors(b->factors, layout->type == ORK_F16, layout->n);
	return true;
}

void ork_b_free(struct ork_packed_b *b)
{
	free(b->column_sums);
	free(b->totals);
	free(b->checksums);
	free(b->factors);
	free(b->scales);
}

static void project_share(void *arg, size_t i)
{
	const struct ork_packed_b *b = arg;
	const struct ork_layout *layout = &b->layout;
	uint32_t slice = (uint32_t)(i / SHARES_OF_A_SLICE % layout->slices);
	uint32_t panel = (uint32_t)(i / SHARES_OF_A_SLICE / layout->slices);
	uint32_t cells = ork_slice_k(layout, slice) / ORK_K_ALIGN;
	struct ork_range share = ork_share(cells, 1, i % SHARES_OF_A_SLICE, SHARES_OF_A_SLICE);
	struct ork_range columns = ork_panel(layout, panel);
	const uint8_t *first = ork_b_at(b, slice, columns.first);

	for (size_t cell = share.first; cell < ork_range_end(share); cell++)
		ork_b_type(layout->type)
			->project(ork_b_checksums(b, panel,
						  ork_slice_start(layout, slice) +
							  cell * ORK_K_ALIGN),
				  first + cell * ORK_CELL_BYTES, (size_t)cells * ORK_CELL_BYTES,
				  (const int32_t *)b->factors + columns.first,
				  columns.count / ork_layout_form(layout)->n_align);
}

static void project(struct ork_packed_b *b, const struct ork_threads *threads)
{
	ork_spread(threads,
		   (size_t)ork_panel_count(&b->layout) * b->layout.slices * SHARES_OF_A_SLICE,
		   project_share, b);
}

static void exempt_visit(void *state, uint8_t *cell, uint32_t k, uint32_t n)
{
	float *factors = state;

	(void)k;
	for (size_t i = 0; i < ORK_CELL_BYTES / 2; i++)
		if (!isfinite(ork_from_half(cell + 2 * i)))
			factors[n + i / ORK_K_ALIGN] = 0;
}

static void total_checksums(const struct ork_packed_b *b)
{
	static const int8_t ones[ORK_K_ALIGN] = { [0 ... ORK_K_ALIGN - 1] = 1 };

	for (size_t panel = 0; panel < ork_panel_count(&b->layout); panel++) {
		union ork_expected sum = { 0 };

		for (size_t k = 0; k < b->layout.k_padded; k += ORK_K_ALIGN) {
			ork_expect_integers(&sum, ones, ork_b_checksums(b, panel, 0), k,
					    ORK_K_ALIGN);
			*ork_b_total(b, panel, k + ORK_K_ALIGN) = sum.integer;
		}
	}
}

void ork_b_take_checksums(struct ork_packed_b *b, const struct ork_threads *threads)
{
	const struct ork_layout *layout = &b->layout;
	size_t floats = 2 * (size_t)ork_panel_count(layout) * layout->k_padded;

	free(atomic_exchange(&b->column_sums, NULL));
	ork_make_factors(b->factors, layout->type == ORK_F16, layout->n);
	project(b, threads);
	if (b->totals)
		total_checksums(b);
	/* An infinity or a NaN takes its own column out of the check, and no other. */
	if (layout->type == ORK_F16 &&
	    ork_kernels()->largest((const float *)b->checksums, floats) >= ORK_NOT_FINITE) {
		ork_b_visit(b, exempt_visit, b->factors);
		project(b, threads);
	}
}

struct summing {
	const struct ork_packed_b *b;
	int32_t *sums;
};

static void sum_column_group(void *arg, size_t i)
{
	const struct summing *job = arg;
	const struct ork_layout *layout = &job->b->layout;
	uint32_t first = (uint32_t)i * ORK_I4_COLUMNS;

	for (uint32_t s = 0; s < layout->slices; s++) {
		int32_t *sums = job->sums + (size_t)(s / layout->group_slices) * layout->n_padded;
		int32_t positive[ORK_I4_COLUMNS] = { 0 }, negative[ORK_I4_COLUMNS] = { 0 };
		const uint8_t *cell = ork_b_at(job->b, s, first);

		for (uint32_t k = ork_slice_k(layout, s); k;
		     k -= ORK_K_ALIGN, cell += ORK_CELL_BYTES)
			ork_kernels()->weigh_i4(positive, negative, cell);
		for (size_t n = 0; n < ORK_I4_COLUMNS; n++)
			sums[first + n] += positive[n] - negative[n];
	}
}

/*
 * Not at pack time: for small groups they would add a quarter to a weight that may not need them.
 */
bool ork_b_sum_columns(struct ork_packed_b *b, const struct ork_threads *threads)
{
	struct summing job = { b, NULL };
	int32_t *none = NULL;

	if (b->column_sums)
		return true;
	job.sums = calloc((size_t)b->layout.groups * b->layout.n_padded, sizeof(*job.sums));
	if (!job.sums)
		return false;
	ork_spread(threads, b->layout.n_padded / ORK_I4_COLUMNS, sum_column_group, &job);
	if (!atomic_compare_exchange_strong(&b->column_sums, &none, job.sums))
		free(job.sums);
	return true;
}
