// SPDX-License-Identifier: MIT
#include "format/unpack_c.h"

#include <stdatomic.h>

/* Some rows of one band, in some slices of one group. */
struct piece {
	const struct ork_block *block;
	uint32_t row; /* of A, counted from the block's first */
	struct ork_range slices;
	struct ork_unpack u;
	void *c[ORK_UNPACK_ROWS];
	float a_scales[ORK_UNPACK_ROWS];
};

static void set_source(struct piece *p, const struct ork_results *out,
		       const struct ork_patch *patch)
{
	const struct ork_block_key *g = &p->block->g;
	struct ork_atoms at = ork_c_atoms(g, p->slices.first, p->row * g->split, patch->tile,
					  patch->columns.first);
	size_t group = p->slices.first / g->layout.group_slices;

	p->u.sums = ork_block_sums(out, p->block) + at.first;
	p->u.slices = p->slices.count;
	p->u.row_stride = at.row_stride * g->split;
	p->u.atom_stride = at.atom_stride;
	p->u.stride_64 = at.stride_64;
	p->u.low_at = at.row_stride;
	p->u.column_sums = NULL;
	if (g->split > 1 && ork_between_groups(&g->layout, p->slices.first))
		p->u.column_sums = p->block->gemm->b->column_sums + group * g->layout.n_padded;
}

static void set_scales(struct piece *p, const struct ork_results *out)
{
	const struct ork_layout *layout = &p->block->g.layout;
	const struct ork_gemm *gemm = p->block->gemm;
	size_t group = p->slices.first / layout->group_slices;

	p->u.b_scales = gemm->b_scales ? gemm->b_scales + group * layout->n : NULL;
	if (gemm->type->quantise) {
		p->u.a_scales = (const float *)out->a->scales.data + p->block->first_scale + p->row;
		return;
	}
	for (size_t i = 0, row = p->block->rows.first + p->row; i < p->u.rows; i++, row++)
		p->a_scales[i] = gemm->a_scales ? gemm->a_scales[row * layout->groups + group] : 1;
	p->u.a_scales = p->a_scales;
}

/* Stores row @i's finished @totals, just as if the NPU had written them. */
static void store_totals(const struct piece *p, struct ork_results *out, size_t i,
			 const int64_t *totals)
{
	int32_t sums[ORK_UNPACK_COLUMNS];
	union ork_checksum unused = { 0 };
	struct ork_unpack u = p->u;

	for (size_t n = 0; n < u.columns; n++) {
		sums[n] = (int32_t)totals[n];
		if (sums[n] != totals[n] && !atomic_exchange(&out->overflow.seen, true)) {
			out->overflow.row = p->block->rows.first + p->row + i;
			out->overflow.column = u.first + n;
			out->overflow.sum = totals[n];
		}
	}
	u.sums = (const uint8_t *)sums;
	u.rows = 1;
	u.atom_stride = ORK_ATOM_BYTES;
	u.stride_64 = 64 * sizeof(*sums);
	u.found = &unused;
	u.c += i;
	u.add = u.a_scales && p->slices.first >= p->block->g.layout.group_slices;
	u.a_scales = u.a_scales ? u.a_scales + i : NULL;
	ork_kernels()->unpack_i32(&u);
}

/* For one slice, which cannot overflow by itself. */
static void carry(const struct piece *p, struct ork_results *out)
{
	const struct ork_block_key *g = &p->block->g;
	uint32_t slice = p->slices.first;
	bool scaled = p->block->gemm->scaled;
	bool first = scaled ? ork_between_groups(&g->layout, slice) : !slice;
	bool last =
		scaled ? ork_between_groups(&g->layout, slice + 1) : slice + 1 == g->layout.slices;
	int32_t sums[ORK_UNPACK_COLUMNS];
	struct ork_unpack u = p->u;
	void *c = sums;

	u.rows = 1;
	u.first = 0;
	u.factors = u.factors ? (const int32_t *)u.factors + p->u.first : NULL;
	u.column_sums = NULL;
	u.c = &c;
	u.add = false;
	u.a_scales = NULL;
	for (size_t i = 0; i < p->u.rows; i++) {
		int64_t *totals = out->carry + (p->row + i) * g->rect.columns.count +
				  (p->u.first - g->rect.columns.first);

		u.sums = p->u.sums + i * u.row_stride;
		u.found = p->u.found + i;
		p->block->gemm->type->unpack(&u);
		for (size_t n = 0; n < u.columns; n++)
			totals[n] = (first ? 0 : totals[n]) + sums[n] +
				    (p->u.column_sums ? 8LL * p->u.column_sums[p->u.first + n] : 0);
		if (last)
			store_totals(p, out, i, totals);
	}
}

static void unpack_rows(struct piece *p, struct ork_results *out, const struct ork_patch *patch)
{
	const struct ork_gemm *gemm = p->block->gemm;
	const struct ork_block_key *g = &p->block->g;
	uint32_t end = ork_range_end(g->rect.slices), group = g->layout.group_slices;
	bool carries = ork_block_carries(p->block);

	for (size_t i = 0; i < p->u.rows; i++)
		p->c[i] = ork_row(&gemm->c, p->block->rows.first + p->row + i);
	for (uint32_t s = g->rect.slices.first; s < end; s += p->slices.count) {
		p->slices = ork_range_until(s, carries ? 1 : group - s % group, end);
		p->u.add = s;
		set_source(p, out, patch);
		if (gemm->scaled)
			set_scales(p, out);
		if (carries)
			carry(p, out);
		else
			gemm->type->unpack(&p->u);
	}
}

void ork_unpack_c(struct ork_results *out, const struct ork_patch *patch)
{
	const struct ork_block *block = &out->blocks[patch->block];
	struct ork_range rows = ork_patch_rows(block, patch);
	uint32_t band = block->g.tiling.mc / block->g.split;
	struct piece p;

	p.block = block;
	p.u = (struct ork_unpack){
		.columns = patch->columns.count,
		.slice_stride = ork_c_slice_bytes(&block->g),
		.first = patch->columns.first,
		.factors = out->a->expected_count ? block->gemm->b->factors : NULL,
		.found = out->found + patch->first_found,
		.c = block->gemm->c_buffer ? NULL : p.c,
		.bias = block->gemm->bias,
	};
	memset(p.u.found, 0, rows.count * sizeof(*p.u.found));
	for (p.row = rows.first; p.row < ork_range_end(rows); p.row += (uint32_t)p.u.rows) {
		p.u.rows =
			MIN(MIN(band - p.row % band, ORK_UNPACK_ROWS), ork_range_end(rows) - p.row);
		unpack_rows(&p, out, patch);
		p.u.found += p.u.rows;
	}
}
