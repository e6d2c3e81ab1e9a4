// SPDX-License-Identifier: MIT
#include "format/pack_a.h"

#include "format/quantise.h"

#define MAX_SHARES 16
/* Fewer values than this do not repay handing them to another thread. */
#define SHARE_VALUES 4096
/* These share a cache line in the native orders. */
#define LINE_ROWS (ORK_LINE_BYTES / ORK_ATOM_BYTES)

/* A row in the NPU's type. Only @tail holds padding, so that the rest can stay where it is. */
struct row {
	const uint8_t *values;
	size_t value_bytes;
	uint32_t whole;
	uint8_t tail[2 * ORK_K_ALIGN];
};

struct job {
	struct ork_packed_a *a;
	size_t shares;
	size_t scratch_k;
	/* The first row of each share with a value out of range. */
	const struct ork_gemm *bad_gemm[MAX_SHARES];
	uint32_t bad_row[MAX_SHARES];
};

static bool store_row(const struct ork_block *block, const struct row *row, uint32_t i,
		      uint8_t *image)
{
	const struct ork_gemm_type *type = block->gemm->type;
	const struct ork_block_key *g = &block->g;
	bool good = true;

	for (uint32_t s = g->rect.slices.first; s < ork_range_end(g->rect.slices); s++) {
		uint32_t start = ork_slice_start(&g->layout, s), k = ork_slice_k(&g->layout, s);
		struct ork_atoms at = ork_a_atoms(g, s, i * g->split);
		uint32_t whole = MIN(k, row->whole - start);
		size_t atoms = ork_layout_bytes(&g->layout, whole, 1) / ORK_ATOM_BYTES;

		good &= type->pack(image + at.first, at.atom_stride, at.row_stride,
				   row->values + start * row->value_bytes, whole);
		if (whole < k)
			good &= type->pack(image + at.first + atoms * at.atom_stride,
					   at.atom_stride, at.row_stride, row->tail, ORK_K_ALIGN);
	}
	return good;
}

static void clear_padding_rows(const struct ork_block *block, uint8_t *image)
{
	const struct ork_block_key *g = &block->g;

	for (uint32_t row = block->rows.count * g->split; row < g->rows; row++) {
		for (uint32_t s = g->rect.slices.first; s < ork_range_end(g->rect.slices); s++) {
			size_t bytes = ork_layout_bytes(&g->layout, ork_slice_k(&g->layout, s), 1);
			struct ork_atoms at = ork_a_atoms(g, s, row);

			for (size_t i = 0; i < bytes / ORK_ATOM_BYTES; i++)
				memset(image + at.first + i * at.atom_stride, 0, ORK_ATOM_BYTES);
		}
	}
}

static union ork_expected expect_row(const struct ork_block *block, const struct row *row)
{
	const struct ork_packed_b *b = block->gemm->b;
	const struct ork_block_key *g = &block->g;
	size_t panel = g->rect.columns.first / g->layout.panel_n;
	uint32_t start = ork_slice_start(&g->layout, g->rect.slices.first);
	uint32_t end = ork_slice_start(&g->layout, ork_range_end(g->rect.slices));
	const uint8_t *checksums = ork_b_checksums(b, panel, 0);
	union ork_expected sum = { .real = { 0, 0 } };

	/* In w4a8 the NPU multiplies each activation less 8. */
	if (g->split > 1)
		sum.integer = 8 * (*ork_b_total(b, panel, start) - *ork_b_total(b, panel, end));
	block->gemm->type->expect(&sum, row->values + start * row->value_bytes, checksums, start,
				  MIN(end, row->whole) - start);
	if (row->whole < end)
		block->gemm->type->expect(&sum, row->tail, checksums, row->whole, ORK_K_ALIGN);
	return sum;
}

/* Row @i of @input, for all its readers. False if a value is out of range. */
static bool pack_row(struct ork_packed_a *a, const struct ork_block *input, uint32_t i,
		     float *scratch)
{
	const struct ork_layout *layout = &input->g.layout;
	const struct ork_gemm *gemm = input->gemm;
	struct row row = {
		.values = ork_row(&gemm->a, input->rows.first + i),
		.value_bytes = ork_b_type(layout->type)->value_bytes,
		.whole = layout->k - layout->k % ORK_K_ALIGN,
	};
	bool good = true;

	if (gemm->type->quantise) {
		const float *floats = ork_load_row(scratch, row.values, gemm->a_format, 1,
						   layout->k, layout->k_padded);
		uint8_t *values = (uint8_t *)(scratch + layout->k_padded);

		((float *)a->scales.data)[input->first_scale + i] =
			gemm->type->quantise(values, floats, scratch, layout->k_padded);
		row.values = values;
		row.whole = layout->k_padded;
	} else {
		memcpy(row.tail, row.values + row.whole * row.value_bytes,
		       (layout->k - row.whole) * row.value_bytes);
	}
	for (const struct ork_block *block = input; block; block = block->next_reader) {
		if (block->owns_image)
			good &= store_row(block, &row, i, a->images + block->image);
		if (block->owns_image && i + 1 == block->rows.count)
			clear_padding_rows(block, a->images + block->image);
		if (a->expected_count)
			((union ork_expected *)a->expected.data)[block->first_expected + i] =
				expect_row(block, &row);
	}
	return good;
}

/* A row of floats, and one of values. */
static size_t scratch_floats(const struct job *job)
{
	return job->scratch_k + job->scratch_k / 2;
}

static void pack_share(void *arg, size_t i)
{
	struct job *job = arg;
	struct ork_packed_a *a = job->a;
	uint32_t unit = a->rows >= LINE_ROWS * job->shares ? LINE_ROWS : 1;
	struct ork_range share = ork_share(a->rows, unit, i, job->shares);
	float *scratch = (float *)a->scratch.data + i * scratch_floats(job);
	struct ork_block *const *input = a->inputs;

	for (uint32_t row = share.first; row < ork_range_end(share); row++) {
		while (row - (*input)->first_scale >= (*input)->rows.count)
			input++;
		if (pack_row(a, *input, row - (*input)->first_scale, scratch))
			continue;
		job->bad_gemm[i] = (*input)->gemm;
		job->bad_row[i] = (*input)->rows.first + row - (*input)->first_scale;
		return;
	}
}

static int refuse_value(const struct ork_gemm *gemm, uint32_t row, struct ork_error *err)
{
	const int8_t *a = (const int8_t *)ork_row(&gemm->a, row);

	for (uint32_t k = 0; k < gemm->b->layout.k; k++)
		if (a[k] < -8 || a[k] > 7)
			return ork_fail(
				err, -EINVAL,
				"A[%u][%u] is %d, but int4 holds only -8 to 7; w4a8 takes any int8",
				row, k, a[k]);
	return ork_fail(err, -EINVAL, "A changed during the run");
}

int ork_pack_a(struct ork_packed_a *a, const struct ork_threads *threads, struct ork_error *err)
{
	struct job job = { .a = a, .shares = 1 };
	size_t values = 0;

	for (uint32_t i = 0; i < a->input_count; i++) {
		const struct ork_block *input = a->inputs[i];

		values += (size_t)input->rows.count * input->g.layout.k;
		if (input->gemm->type->quantise)
			job.scratch_k = MAX(job.scratch_k, input->g.layout.k_padded);
	}
	if (threads)
		job.shares = MIN(MIN(howmany(values, SHARE_VALUES), a->rows), MAX_SHARES);
	if (!ork_scratch_provide(&a->scales, a->rows * sizeof(float)) ||
	    !ork_scratch_provide(&a->expected, a->expected_count * sizeof(union ork_expected)) ||
	    !ork_scratch_provide(&a->scratch,
				 (job.shares * scratch_floats(&job) + 1) * sizeof(float)))
		return ork_out_of_memory(err);
	ork_spread(threads, job.shares, pack_share, &job);
	for (size_t i = 0; i < job.shares; i++)
		if (job.bad_gemm[i])
			return refuse_value(job.bad_gemm[i], job.bad_row[i], err);
	return 0;
}

void ork_packed_a_free(struct ork_packed_a *a)
{
	free(a->scales.data);
	free(a->expected.data);
	free(a->scratch.data);
}
