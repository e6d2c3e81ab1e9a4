// SPDX-License-Identifier: MIT
#include "format/finish.h"

#include "kernels/rows.h"

#define SHARE_ROWS 4

static void finish_heads(const struct ork_row_kernels *loops, const struct ork_fusion *fusion,
			 float *values, size_t count, size_t row)
{
	for (float *head = values; head < values + count; head += fusion->head_width) {
		if (fusion->head_norm.kind)
			loops->normalise(head, head, &fusion->head_norm, fusion->head_width);
		if (fusion->rope)
			loops->turn(head, fusion->rope + row * fusion->rope_width, fusion->pairing,
				    fusion->rope_width);
	}
}

void ork_finish(const struct ork_gemm *gemm, const struct ork_unfinished *results)
{
	const struct ork_row_kernels *loops = ork_row_kernels();
	const struct ork_fusion *fusion = &gemm->fusion;
	const struct ork_rows residual = ork_residual(gemm);
	size_t first = results->columns.first, count = results->columns.count;
	size_t size = ork_c_value_bytes(gemm);
	void *to[ORK_UNPACK_ROWS];

	for (size_t i = 0, row = results->rows.first; i < results->rows.count; i++, row++) {
		float *values = results->data + i * results->stride;

		if (fusion->activation)
			loops->activate(values, fusion->activation, count);
		if (fusion->head_width)
			finish_heads(loops, fusion, values, count, row);
		if (fusion->residual)
			loops->add(values, (const float *)ork_row(&residual, row) + first, count);
		if (fusion->c_format != ORK_FLOAT32)
			loops->shorten(values, fusion->c_format, count);
		to[i] = ork_row(&gemm->c, row) + first * size;
	}
	loops->stream(&(struct ork_burst){ to, (const uint8_t *)results->data,
					   results->stride * sizeof(float), results->rows.count,
					   count * size });
}

struct gathered {
	const struct ork_gemm *gemm;
	struct ork_unfinished all;
};

static void finish_share(void *arg, size_t i)
{
	const struct gathered *gathered = arg;
	struct ork_unfinished some = gathered->all;

	some.data += i * SHARE_ROWS * some.stride;
	some.rows = ork_range_until(some.rows.first + (uint32_t)i * SHARE_ROWS, SHARE_ROWS,
				    ork_range_end(some.rows));
	ork_finish(gathered->gemm, &some);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written through the shares */
void ork_finish_gathered(const struct ork_block *block, float *gathered,
			 const struct ork_threads *threads)
{
	const struct ork_rect *rect = &block->key.rect;
	uint32_t n = block->gemm->b->desc.n, head = MAX(block->gemm->fusion.head_width, 1);
	/* A head that lies across two panels waits for the second. */
	uint32_t first = rect->columns.first / head * head;
	uint32_t end = MIN(ork_range_end(rect->columns), n) / head * head;
	struct gathered work = { block->gemm,
				 { gathered + first, n, block->rows, { first, end - first } } };

	if (ork_range_end(rect->slices) == block->key.layout.slices)
		ork_spread(threads, howmany(block->rows.count, SHARE_ROWS), finish_share, &work);
}
