// SPDX-License-Identifier: MIT
/* Which of the two is faster on an RK3588, in picoseconds. docs/llama.md has the sources. */
#include "backend.h"

#define CPU_BYTE 50.0
#define CPU_PRODUCT(type) ((type) == GGML_TYPE_Q4_0 ? 8.5 : 17)
#define NPU_JOB 61e6
#define NPU_BYTE 34.5
#define NPU_PRODUCT 0.85
/* To make a weight into int8 for one run: by libork's loop for its type, or through floats. */
#define EXPAND_FAST 290.0
#define EXPAND_FLOATS 700.0
/* The fewest tokens that GGML_ORK_DECODE=cpu takes for a prompt, as ggml does for a GPU. */
#define PROMPT_TOKENS 32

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

		on_cpu +=
			MAX(read / values * bytes * CPU_BYTE, products * CPU_PRODUCT(weight->type));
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
