// SPDX-License-Identifier: MIT
#include "format/pack_a.h"

#include "kernels/rows.h"

#define MAX_SHARES 16
/* Fewer values than this do not repay handing them to another thread. */
#define SHARE_VALUES 4096
/* These share a cache line in the native orders. */
#define LINE_ROWS (ORK_LINE_BYTES / ORK_ATOM_BYTES)

struct packing_a {
	struct ork_packed_a *a;
	size_t shares;
	size_t scratch_floats; /* of each: a row of floats, one of values, and one for fuse_row() */
};

static bool store_row(const struct ork_block *block, const uint8_t *values, uint32_t row,
		      uint8_t *to)
{
	const struct ork_block_key *g = &block->key;
	size_t size = ork_layout_type(&g->layout)->value_bytes;
	bool good = true;

	for (uint32_t s = g->rect.slices.first; ork_range_has(g->rect.slices, s); s++) {
		struct ork_atoms at = ork_a_atoms(g, s, row * g->split);

		good &= block->gemm->type->pack(to + at.first, at.atom_stride, at.row_stride,
						values + ork_slice_start(&g->layout, s) * size,
						ork_slice_k(&g->layout, s));
	}
	return good;
}

static struct ork_expected expect_row(const struct ork_block *block, const uint8_t *values)
{
	const struct ork_block_key *g = &block->key;
	const struct ork_b_type *type = ork_layout_type(&g->layout);
	size_t k = ork_slice_start(&g->layout, g->rect.slices.first);
	struct ork_expected sum = { .real = { 0, 0 } };

	type->checker->expect(&sum, values + k * type->value_bytes,
			      ork_b_checksums(block->gemm->b, g->rect.columns.first, k),
			      ork_slice_start(&g->layout, ork_range_end(g->rect.slices)) - k);
	return sum;
}

/* The NPU multiplies by weights that are half a step short, so each sum lacks half of A's. */
static void offset_row(const struct ork_packed_a *a, const struct ork_block *block,
		       const uint8_t *values, uint32_t row)
{
	const struct ork_layout *layout = &block->key.layout;
	struct ork_range groups = ork_block_groups(&block->key);

	for (uint32_t g = groups.first; ork_range_has(groups, g); g++) {
		struct ork_range k =
			ork_range_until(g * layout->group_k, layout->group_k, layout->k_padded);

		ork_a_offsets(a, block, g)[row] =
			(float)ork_kernels()->sum_i8((const int8_t *)values + k.first, k.count) / 2;
	}
}

static uint32_t place_offsets(const struct ork_packed_a *a)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < a->input_count; i++) {
		for (struct ork_block *block = a->inputs[i]; block; block = block->next_reader) {
			block->first_offset = count;
			if (block->gemm->b->desc.half_steps)
				count += ork_block_groups(&block->key).count * block->rows.count;
		}
	}
	return count;
}

static int refuse_value(const struct ork_gemm *gemm, uint32_t row, struct ork_error *err)
{
	const int8_t *a = (const int8_t *)ork_row(&gemm->a, row);

	for (uint32_t k = 0; k < gemm->b->desc.k; k++)
		if (a[k] < -8 || a[k] > 7)
			return ork_fail(
				err, -EINVAL,
				"A[%u][%u] is %d, but int4 holds only -8 to 7; w4a8 takes any int8",
				row, k, a[k]);
	return ork_fail(err, -EINVAL, "A changed during the run");
}

/* Does what is fused into packing. Returns the row at @data itself, or else @floats. */
static const void *fuse_row(const struct ork_gemm *gemm, struct ork_quantiser *q,
			    const uint8_t *data, float *floats)
{
	const uint8_t *by = gemm->a_multiplier;
	const void *row = data;

	if (by || q->format == ORK_BFLOAT16) {
		ork_row_kernels()->multiply(floats, data, by ? by + (data - gemm->a.data) : NULL,
					    q->format, q->k);
		row = floats;
	} else if (gemm->fusion.norm.kind) {
		ork_row_kernels()->normalise(floats, ork_load_row(q, data, floats),
					     &gemm->fusion.norm, q->k);
		row = floats;
	}
	q->format = row == floats ? ORK_FLOAT32 : q->format;
	return row;
}

/* Row @i of @input, for all its readers. */
static int pack_row(struct ork_packed_a *a, const struct ork_block *input, uint32_t i,
		    float *scratch, struct ork_error *err)
{
	const struct ork_gemm *gemm = input->gemm;
	const struct ork_b_type *type = ork_layout_type(&input->key.layout);
	size_t k = gemm->b->desc.k, k_padded = input->key.layout.k_padded, size = type->value_bytes;
	struct ork_quantiser q = { type->round_a, gemm->a_format, k,
				   k_padded,	  k_padded,	  gemm->b->a_gains };
	const uint8_t *values = ork_row(&gemm->a, input->rows.first + i);
	uint8_t *padded = (uint8_t *)(scratch + k_padded);

	if (gemm->a_format != ORK_VALUES) {
		values = fuse_row(gemm, &q, values, scratch + k_padded + k_padded / 2);
		ork_quantise(&q, values, scratch, padded,
			     (float *)a->scales.data + input->first_row + i,
			     (int *)a->exponents.data + input->first_row + i);
		values = padded;
	} else if (k < k_padded) {
		memset(padded + k * size, 0, (k_padded - k) * size);
		values = memcpy(padded, values, k * size);
	}
	for (const struct ork_block *block = input; block; block = block->next_reader) {
		/* After the last row, the padding. */
		uint32_t end = block->stores_a && i + 1 == block->rows.count ? block->key.rows : 0;

		if (block->stores_a && !store_row(block, values, i, a->data + block->a_at))
			return refuse_value(gemm, input->rows.first + i, err);
		for (uint32_t row = i + 1; row * block->key.split < end; row++)
			store_row(block, memset(scratch, 0, k_padded * size), row,
				  a->data + block->a_at);
		if (block->gemm->b->desc.half_steps)
			offset_row(a, block, values, i);
		if (a->expected_count)
			((struct ork_expected *)a->expected.data)[block->first_expected + i] =
				expect_row(block, values);
	}
	return 0;
}

static int pack_share(void *arg, size_t i, struct ork_error *err)
{
	const struct packing_a *p = arg;
	struct ork_packed_a *a = p->a;
	uint32_t unit = a->rows >= LINE_ROWS * p->shares ? LINE_ROWS : 1;
	struct ork_range share = ork_share(a->rows, unit, i, p->shares);
	float *scratch = (float *)a->scratch.data + i * p->scratch_floats;
	struct ork_block *const *input = a->inputs;
	int ret = 0;

	for (uint32_t row = share.first; !ret && row < ork_range_end(share); row++) {
		while (row - (*input)->first_row >= (*input)->rows.count)
			input++;
		ret = pack_row(a, *input, row - (*input)->first_row, scratch, err);
	}
	return ret;
}

int ork_pack_a(struct ork_packed_a *a, const struct ork_threads *threads, struct ork_error *err)
{
	struct packing_a p = { a, 1, 0 };
	size_t values = 0;

	for (uint32_t i = 0; i < a->input_count; i++) {
		const struct ork_block *input = a->inputs[i];
		size_t k = input->key.layout.k_padded;

		values += input->rows.count * k;
		p.scratch_floats = MAX(p.scratch_floats, 2 * k + k / 2);
		if (threads && input->gemm->m > 1)
			p.shares = MAX_SHARES;
	}
	p.shares = MIN(MIN(howmany(values, SHARE_VALUES), a->rows), p.shares);
	if (!ork_scratch_provide(&a->scales, a->rows * sizeof(float)) ||
	    !ork_scratch_provide(&a->exponents, a->rows * sizeof(int)) ||
	    !ork_scratch_provide(&a->expected, a->expected_count * sizeof(struct ork_expected)) ||
	    !ork_scratch_provide(&a->offsets, place_offsets(a) * sizeof(float)) ||
	    !ork_scratch_provide(&a->scratch, p.shares * p.scratch_floats * sizeof(float)))
		return ork_out_of_memory(err);
	return ork_spread_checked(threads, p.shares, pack_share, &p, err);
}

void ork_packed_a_free(struct ork_packed_a *a)
{
	free(a->scales.data);
	free(a->exponents.data);
	free(a->expected.data);
	free(a->offsets.data);
	free(a->scratch.data);
}
