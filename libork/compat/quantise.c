// SPDX-License-Identifier: MIT
/* Float weights to int8 codes, with one scale a column. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "compat.h"

/* With an importance matrix, a column's range may shrink to a half, by sixteenths. */
#define CLIP_STEPS 8
#define CLIP_STEP (1.0F / 16)

static const struct codebook int8_book = { .limit = 127, .uniform = true };

const struct codebook ork_compat_nibble_books[2] = {
	[ORK_QK_UNIFORM] = {
		.limit = 7,
		.uniform = true,
		.codes = { 0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1 },
	},
	/* QLoRA's NormalFloat levels, times 127. */
	[ORK_QK_CODEBOOK_NF4] = {
		.limit = 127,
		.codes = { -127, -88, -67, -50, -36, -23, -12, 0, 10, 20, 31, 43, 56, 71, 92, 127 },
	},
};

/* The levels before rounding, which decide where one code ends and the next begins. */
static const float nf4_levels[16] = {
	-1,	    -0.6961928F, -0.5250731F, -0.3949175F, -0.2844414F, -0.1847734F, -0.0910500F, 0,
	0.0795803F, 0.1609302F,	 0.2461123F,  0.3379152F,  0.4407098F,	0.5626170F,  0.7229568F,  1,
};

static int8_t nearest_code(const struct codebook *book, float value)
{
	int level = 0;

	if (book->uniform)
		return (int8_t)lrintf(fmaxf(-book->limit, fminf(value, book->limit)));
	for (int i = 1; i < 16; i++)
		level += 2 * value > (float)book->limit * (nf4_levels[i - 1] + nf4_levels[i]);
	return book->codes[level];
}

/* Never 0, which a column of zeros would be divided by. */
static float scale_for(const struct codebook *book, float range)
{
	return fmaxf(range / book->limit, FLT_MIN);
}

static float best_clipped_scale(const struct codebook *book, const float *column,
				const float *importance, uint32_t count, float range)
{
	double least = INFINITY;
	float best = 0;

	for (int step = 0; step <= CLIP_STEPS; step++) {
		float scale = scale_for(book, range * (1 - step * CLIP_STEP));
		double error = 0;

		for (uint32_t k = 0; k < count; k++) {
			double off =
				column[k] - (double)nearest_code(book, column[k] / scale) * scale;

			error += importance[k] * off * off;
		}
		if (error < least) {
			least = error;
			best = scale;
		}
	}
	return best;
}

static int quantise_column(const char *call, const float *column, const float *importance,
			   uint32_t n, struct quantised *q)
{
	uint32_t count = q->source.k;
	int8_t *codes = q->codes + (size_t)n * count;
	float range = 0, scale;

	for (uint32_t k = 0; k < count; k++) {
		if (!isfinite(column[k]))
			return ork_compat_fail(call, RC_ARGUMENT, "weight %u of column %u is %g", k,
					       n, column[k]);
		range = fmaxf(range, fabsf(column[k]));
	}
	scale = importance ? best_clipped_scale(q->codebook, column, importance, count, range)
			   : scale_for(q->codebook, range);
	for (uint32_t k = 0; k < count; k++)
		codes[k] = nearest_code(q->codebook, column[k] / scale);
	q->scales[n] = scale;
	return 0;
}

static int check_columns(const char *call, const struct columns *columns, uint32_t count)
{
	const float *importance = columns->imatrix;

	if (!columns->f32 && !columns->dequant)
		return ork_compat_fail(call, RC_ARGUMENT, "the source of the weights is NULL");
	for (uint32_t k = 0; importance && k < count; k++)
		if (!isfinite(importance[k]) || importance[k] < 0)
			return ork_compat_fail(call, RC_ARGUMENT, "importance %u is %g", k,
					       importance[k]);
	return 0;
}

int ork_compat_quantise(const char *call, const struct columns *columns, struct quantised *q)
{
	uint32_t count = q->source.k;
	float *fetched;
	int rc = 0;

	if (check_columns(call, columns, count))
		return RC_ARGUMENT;
	fetched = ork_compat_alloc(call, count, sizeof(*fetched));
	if (!fetched)
		return RC_FAILED;
	for (uint32_t n = 0; !rc && n < q->source.n; n++) {
		const float *column = fetched;

		if (columns->dequant)
			columns->dequant(columns->dctx, (int)n, fetched, (int)count);
		else
			column = columns->f32 + (size_t)n * count;
		rc = quantise_column(call, column, columns->imatrix, n, q);
	}
	free(fetched);
	return rc;
}

int ork_compat_reserve(const char *call, const struct codebook *codebook, int k, int n,
		       struct quantised *q)
{
	*q = (struct quantised){ .codebook = codebook };
	if (ork_compat_source(call, ORK_I8, k, n, NULL, &q->source))
		return RC_ARGUMENT;
	q->codes = ork_compat_alloc(call, n, k);
	q->scales = q->codes ? ork_compat_alloc(call, n, sizeof(*q->scales)) : NULL;
	q->source.data = q->codes;
	q->source.k_stride = 1;
	q->source.n_stride = k;
	return q->scales ? 0 : RC_FAILED;
}

void ork_compat_release(struct quantised *q)
{
	free(q->codes);
	free(q->scales);
}

ork_w *ork_compat_pack_quantised(const char *call, ork_npu *ctx, struct quantised *q,
				 float *scales_out)
{
	struct weight *weight = ork_compat_pack(call, ctx, &q->source);

	if (!weight)
		return NULL;
	if (scales_out)
		memcpy(scales_out, q->scales, q->source.n * sizeof(*scales_out));
	if (q->codebook != &int8_book) {
		weight->codebook = q->codebook;
		weight->scales = q->scales;
		q->scales = NULL;
	}
	return ork_compat_handle(weight);
}

static ork_w *pack_floats(const char *call, ork_npu *ctx, const struct codebook *book, int k, int n,
			  struct columns columns, float *scales_out)
{
	struct quantised q;
	ork_w *w = NULL;

	if (!ork_compat_reserve(call, book, k, n, &q) && !ork_compat_quantise(call, &columns, &q))
		w = ork_compat_pack_quantised(call, ctx, &q, scales_out);
	ork_compat_release(&q);
	return w;
}

ork_w *ork_i8_mm_pack_f32(ork_npu *ctx, int K, int N, const float *f32, float *bscale_out)
{
	return pack_floats(__func__, ctx, &int8_book, K, N, (struct columns){ .f32 = f32 },
			   bscale_out);
}

ork_w *ork_i8_mm_pack_dequant(ork_npu *ctx, int K, int N, ork_dequant_row_fn dequant, void *dctx,
			      float *bscale_out)
{
	struct columns columns = { .dequant = dequant, .dctx = dctx };

	return pack_floats(__func__, ctx, &int8_book, K, N, columns, bscale_out);
}

static const struct codebook *chosen_book(void)
{
	const char *text = getenv("ORK_NF4");

	return &ork_compat_nibble_books[text && *text && strcmp(text, "0") != 0];
}

ork_w *ork_i4a8_mm_pack(ork_npu *ctx, int K, int N, const float *f32, float *bscale_out)
{
	return pack_floats(__func__, ctx, chosen_book(), K, N, (struct columns){ .f32 = f32 },
			   bscale_out);
}

ork_w *ork_i4a8_mm_pack_im(ork_npu *ctx, int K, int N, const float *f32, const float *imatrix,
			   float *bscale_out)
{
	struct columns columns = { .f32 = f32, .imatrix = imatrix };

	return pack_floats(__func__, ctx, chosen_book(), K, N, columns, bscale_out);
}

const float *ork_w_bscale(const ork_w *w)
{
	const struct weight *weight = ork_compat_find(w);

	return weight && weight->codebook ? weight->scales : NULL;
}

int ork_w_quant_kind(const ork_w *w)
{
	const struct weight *weight = ork_compat_find(w);

	return weight && weight->codebook == &ork_compat_nibble_books[ORK_QK_CODEBOOK_NF4];
}
