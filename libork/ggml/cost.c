// SPDX-License-Identifier: MIT
/* Which of the two is faster on an RK3588, in picoseconds, by docs/performance.md's estimate. */
#include "backend.h"

/* Four big cores take the longer of their bytes of weights and their multiply-adds. */
#define CPU_BYTE 50.0
#define CPU_PRODUCT 17.0
/* Of Q4_0 in the CPU's own layout, which a weight that has no room does not get. */
#define CPU_REPACKED_PRODUCT 8.5
/* The NPU, in int8, takes the sum of these. */
#define NPU_JOB 61e6
#define NPU_BYTE 34.5
#define NPU_PRODUCT 0.85
/* To make a weight into int8 for one run: by libork's loop for its type, or through floats. */
#define EXPAND_FAST 290.0
#define EXPAND_FLOATS 700.0

/* In attention the CPU takes square tiles where it can, and otherwise single rows. */
#define CPU_TILE 64
#define CPU_TILE_PRODUCT 24.0
#define CPU_ROW_PRODUCT 43.0
#define NPU_ATTENTION 240e6
#define NPU_SCORE 930.0
/* Of Q, K, V or the result. */
#define NPU_VALUE 600.0
#define SAMPLED_TOKENS 8
#define HIDDEN 0xfc00

/* By the average, since a narrow file keeps a few weights wide, and those gain too little. */
bool cost_is_narrow(const struct ggml_cgraph *graph)
{
	double bytes = 0, values = 0;

	for (int i = 0; i < graph->n_nodes; i++) {
		const struct ggml_tensor *weight = graph->nodes[i]->src[0];

		if (weight && home_of(weight)) {
			bytes += (double)ggml.nbytes(weight);
			values += (double)ggml.nelements(weight);
		}
	}
	return is_narrow(bytes, values);
}

/* For each of its values. Weights in floats are read twice, to find their input scales. */
static double expansion(const struct ggml_tensor *weight)
{
	if (source_fast_format(weight))
		return EXPAND_FAST;
	return ggml.get_type_traits(weight->type)->is_quantized ? EXPAND_FLOATS : 2 * EXPAND_FLOATS;
}

static bool npu_is_faster(const struct batch *batch, int64_t tokens, bool expands)
{
	double on_cpu = 0, on_npu = NPU_JOB;

	for (size_t i = 0; i < batch->count; i++) {
		const struct ggml_tensor *node = batch->nodes[i], *weight = node->src[0];
		double values = (double)ggml.nelements(weight), bytes = (double)ggml.nbytes(weight);
		/* A token meets all the weights, or else its experts'. */
		double share = node->src[2] ? (double)node->ne[1] / (double)weight->ne[2] : 1;
		double products = (double)tokens * values * share, read = MIN(products, values);
		bool repacked = weight->type == GGML_TYPE_Q4_0 && !expands;

		on_cpu += MAX(read / values * bytes * CPU_BYTE,
			      products * (repacked ? CPU_REPACKED_PRODUCT : CPU_PRODUCT));
		on_npu += (read * NPU_BYTE + products * NPU_PRODUCT) * npu.weight_bytes;
		if (expands)
			on_npu += read * expansion(weight);
		else if (home_of(weight)->file < 0)
			on_npu += bytes * CPU_BYTE; /* to hash them */
	}
	return on_npu < on_cpu;
}

bool cost_favours_npu(const struct pass *pass, const struct batch *batch, int64_t tokens)
{
	const struct home *home = home_of(batch->nodes[0]->src[0]);

	if (npu.decode == DECODE_ON_CPU ? tokens < PROMPT_TOKENS
					: !npu.decode && pass->narrow && tokens == 1)
		return false;
	/* int4 is there to save memory, which it does only if the CPU never reads the file. */
	return npu.decode == DECODE_ON_NPU ||
	       (home->calibration == CALIBRATED && home->file >= 0) ||
	       npu_is_faster(batch, tokens, false);
}

bool cost_favours_expanding(const struct batch *batch)
{
	return npu_is_faster(batch, tokens_of(batch->nodes[0]), true);
}

/* The keys that a token sees, and the last that any does, by a sample of the mask's rows. */
static void sample_mask(const struct ggml_tensor *mask, int64_t tokens, int64_t keys, int64_t tile,
			double *seen, double *reach)
{
	*seen = 0;
	*reach = 0;
	for (int64_t i = 1; i <= SAMPLED_TOKENS; i++) {
		int64_t token = tokens * i / SAMPLED_TOKENS - 1, count = 0, end = 0;
		const uint16_t *row = (void *)((char *)mask->data + token * mask->nb[1]);

		for (int64_t key = 0; key < keys; key++) {
			count += row[key] != HIDDEN;
			end = row[key] != HIDDEN ? key + 1 : end;
		}
		count = roundup(count, tile);
		*seen += (double)count / SAMPLED_TOKENS;
		*reach = MAX(*reach, (double)end);
	}
}

/* The CPU skips every hidden key. The NPU may not, if the tokens beside it see that key. */
bool cost_favours_attention(const struct ggml_tensor *node)
{
	const struct ggml_tensor *q = node->src[0], *k = node->src[1], *mask = node->src[3];
	bool tiled = q->ne[1] >= CPU_TILE && (k->type == GGML_TYPE_F16 || k->type == GGML_TYPE_F32);
	double rows = (double)(q->ne[1] * q->ne[2] * q->ne[3]);
	double widths = (double)(q->ne[0] + node->ne[0]), seen = (double)k->ne[1], reach = seen;

	if (mask)
		sample_mask(mask, q->ne[1], k->ne[1], tiled ? CPU_TILE : 1, &seen, &reach);
	return NPU_ATTENTION + rows * reach * NPU_SCORE +
		       (rows + reach * (double)(k->ne[2] * q->ne[3])) * widths * NPU_VALUE <
	       rows * seen * widths * (tiled ? CPU_TILE_PRODUCT : CPU_ROW_PRODUCT);
}
