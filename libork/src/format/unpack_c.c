// SPDX-License-Identifier: MIT
#include "format/unpack_c.h"

#include <stdatomic.h>

#include "format/finish.h"

/* Results that are finished and stored at a time: half of a big core's L1. */
#define NEAR_RESULTS 8192

/* Where unpacking has got to: some rows of one tile, in some slices of one group. */
struct cursor {
	const struct ork_block *block;
	uint32_t row; /* of A, counted from the block's first */
	struct ork_range slices;
	struct ork_unpack u;
	void *c[ORK_UNPACK_ROWS];
	float a_scales[ORK_UNPACK_ROWS];
};

static void set_sums(struct cursor *at, const struct ork_results *out,
		     const struct ork_patch *patch)
{
	const struct ork_block_key *g = &at->block->key;
	struct ork_atoms atoms = ork_c_atoms(g, at->slices.first, at->row * g->split, patch->tile,
					     patch->columns.first);

	at->u.sums = ork_block_sums(out, at->block) + atoms.first;
	at->u.slices = at->slices.count;
	at->u.row_stride = atoms.row_stride * g->split;
	at->u.atom_stride = atoms.atom_stride;
	at->u.stride_64 = atoms.stride_64;
	at->u.low_at = atoms.row_stride;
	if (g->split == 1)
		return;
	at->u.column_sums =
		at->block->gemm->b->column_sums + at->slices.first * at->u.column_sum_stride;
	at->u.column_sum_rows = at->slices.count;
}

/* Narrows the op's epilogue to the cursor's rows and group. */
static void set_epilogue(struct cursor *at, const struct ork_results *out)
{
	const struct ork_layout *layout = &at->block->key.layout;
	const struct ork_gemm *gemm = at->block->gemm;
	size_t group = at->slices.first / layout->group_slices,
	       first = at->block->first_row + at->row;
	const int *exponents = (const int *)out->a->exponents.data + first;
	const float *given = gemm->epilogue.a_scales;
	struct ork_epilogue *e = &at->u.epilogue;

	*e = gemm->epilogue;
	if (e->b_scales)
		e->b_scales += group * gemm->b->desc.n;
	if (gemm->b->desc.half_steps)
		e->a_offsets = ork_a_offsets(out->a, at->block, group) + at->row;
	if (gemm->a_format != ORK_VALUES) {
		e->a_scales = (const float *)out->a->scales.data + first;
		for (size_t i = 0; i < at->u.rows; i++)
			e->a_exponents = exponents[i] ? exponents : e->a_exponents;
		return;
	}
	for (size_t i = 0, row = at->block->rows.first + at->row; i < at->u.rows; i++, row++)
		at->a_scales[i] = given ? given[row * layout->groups + group] : 1;
	e->a_scales = at->a_scales;
}

/* Stores row @i's finished @totals, just as if the NPU had written them. */
static void store_totals(const struct cursor *at, struct ork_results *out, size_t i,
			 const int64_t *totals)
{
	int32_t sums[ORK_UNPACK_COLUMNS];
	struct ork_unpack u = {
		.kind = ORK_SUMS_I32,
		.sums = (const uint8_t *)sums,
		.rows = 1,
		.columns = at->u.columns,
		.slices = 1,
		.atom_stride = ORK_ATOM_BYTES,
		.stride_64 = 64 * sizeof(*sums),
		.first = at->u.first,
		.c = at->c + i,
		.epilogue = at->u.epilogue,
	};

	for (size_t n = 0; n < u.columns; n++) {
		sums[n] = (int32_t)totals[n];
		if (sums[n] != totals[n] && !atomic_exchange(&out->overflow.seen, true)) {
			out->overflow.row = at->block->rows.first + at->row + i;
			out->overflow.column = u.first + n;
			out->overflow.sum = totals[n];
		}
	}
	u.add = u.epilogue.a_scales && at->slices.first >= at->block->key.layout.group_slices;
	u.epilogue.a_offsets = u.epilogue.a_offsets ? u.epilogue.a_offsets + i : NULL;
	u.epilogue.a_scales = u.epilogue.a_scales ? u.epilogue.a_scales + i : NULL;
	u.epilogue.a_exponents = u.epilogue.a_exponents ? u.epilogue.a_exponents + i : NULL;
	ork_kernels()->unpack(&u);
}

/* For one slice, which cannot overflow by itself. */
static void carry(const struct cursor *at, struct ork_results *out)
{
	const struct ork_block_key *g = &at->block->key;
	uint32_t slice = at->slices.first;
	bool scaled = at->block->gemm->scaled;
	bool first = scaled ? ork_between_groups(&g->layout, slice) : !slice;
	bool last =
		scaled ? ork_between_groups(&g->layout, slice + 1) : slice + 1 == g->layout.slices;
	int32_t sums[ORK_UNPACK_COLUMNS];
	struct ork_unpack u = at->u;
	void *c = sums;

	u.rows = 1;
	u.factors = u.factors ? (const int32_t *)u.factors + u.first : NULL;
	u.column_sums = u.column_sums ? u.column_sums + u.first : NULL;
	u.first = 0;
	u.c = &c;
	u.add = false;
	u.epilogue = (struct ork_epilogue){ 0 };
	for (size_t i = 0; i < at->u.rows; i++, u.sums += u.row_stride, u.found++) {
		int64_t *totals = out->carry + (at->row + i) * g->rect.columns.count +
				  (at->u.first - g->rect.columns.first);

		ork_kernels()->unpack(&u);
		for (size_t n = 0; n < u.columns; n++)
			totals[n] = (first ? 0 : totals[n]) + sums[n];
		if (last)
			store_totals(at, out, i, totals);
	}
}

static void unpack_rows(struct cursor *at, struct ork_results *out, const struct ork_patch *patch)
{
	const struct ork_gemm *gemm = at->block->gemm;
	const struct ork_block_key *g = &at->block->key;
	uint32_t end = ork_range_end(g->rect.slices), group = g->layout.group_slices;
	bool carries = ork_block_carries(at->block);

	for (uint32_t s = g->rect.slices.first; s < end; s += at->slices.count) {
		at->slices = ork_range_until(s, carries ? 1 : group - s % group, end);
		at->u.add = s;
		set_sums(at, out, patch);
		if (gemm->scaled)
			set_epilogue(at, out);
		if (carries)
			carry(at, out);
		else
			ork_kernels()->unpack(&at->u);
	}
}

/* The loop indexes a row by C's columns, so one in @near seems to begin before its place. */
static void *row_for(const struct cursor *at, const struct ork_results *out,
		     const struct ork_unfinished *near, size_t i)
{
	const struct ork_gemm *gemm = at->block->gemm;

	if (near->data)
		return (void *)((uintptr_t)(near->data + i * near->stride) -
				at->u.first * sizeof(float));
	if (ork_block_gathers(at->block))
		return out->gathered + (at->row + i) * gemm->b->desc.n;
	return ork_row(&gemm->c, at->block->rows.first + at->row + i);
}

void ork_unpack_c(struct ork_results *out, const struct ork_patch *patch)
{
	const struct ork_block *block = &out->blocks[patch->block];
	struct ork_range rows = ork_patch_rows(block, patch);
	uint32_t mc = block->key.tiling.mc / block->key.split;
	struct ork_unfinished near = { .columns = ork_patch_columns(block, patch) };
	_Alignas(ORK_LINE_BYTES) float floats[NEAR_RESULTS];
	size_t most = ORK_UNPACK_ROWS;
	struct cursor at;

	if ((out->streams || ork_gemm_finishes(block->gemm)) && !ork_block_partial(block) &&
	    !block->gemm->c_buffer) {
		near.data = floats;
		near.stride = patch->columns.count;
		/* The native orders have four rows in a line. */
		most = MIN(most, NEAR_RESULTS / near.stride / 4 * 4);
	}
	at.block = block;
	at.u = (struct ork_unpack){
		.kind = block->gemm->type->sums,
		.columns = near.columns.count,
		.slice_stride = ork_c_slice_bytes(&block->key),
		.first = patch->columns.first,
		.factors = out->a->expected_count ? block->gemm->b->factors : NULL,
		.found = out->found + patch->first_found,
		.column_sum_stride = block->key.layout.n_padded,
		.c = block->gemm->c_buffer ? NULL : at.c,
	};
	memset(at.u.found, 0, rows.count * sizeof(*at.u.found));
	for (at.row = rows.first; at.row < ork_range_end(rows); at.row += (uint32_t)at.u.rows) {
		at.u.rows = MIN(MIN(mc - at.row % mc, most), ork_range_end(rows) - at.row);
		near.rows = (struct ork_range){ block->rows.first + at.row, (uint32_t)at.u.rows };
		for (size_t i = 0; i < at.u.rows; i++)
			at.c[i] = row_for(&at, out, &near, i);
		unpack_rows(&at, out, patch);
		if (near.data)
			ork_finish(block->gemm, &near);
		at.u.found += at.u.rows;
	}
}
