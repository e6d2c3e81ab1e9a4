// SPDX-License-Identifier: MIT
/* Which of the two is faster on an RK3588, in picoseconds. docs/llama.md has the sources. */
#include "backend.h"

#define CPU_BYTE 50.0
#define CPU_PRODUCT(type) ((type) == GGML_TYPE_Q4_0 ? 8.5 : 17)
#define NPU_JOB 61e6
#define NPU_BYTE 34.5
#define NPU_PRODUCT 0.85
/* Q6_K is just above this. */
#define NARROW_BITS 6.5
/* The fewest tokens that GGML_ORK_DECODE=cpu takes for a prompt, as ggml does for a GPU. */
#define PROMPT_TOKENS 32

/* By the average, since a narrow file keeps a few weights wide, and those gain too little. */
bool cost_is_narrow(const struct ggml_cgraph *graph)
{
	double bits = 0, values = 0;

	for (int i = 0; i < graph->n_nodes; i++) {
		const struct ggml_tensor *weight = graph->nodes[i]->src[0];

		if (weight && home_of(weight)) {
			bits += 8 * (double)ggml.nbytes(weight);
			values += (double)ggml.nelements(weight);
		}
	}
	return bits < NARROW_BITS * values;
}

bool cost_favours_npu(const struct pass *pass, const struct batch *batch, int64_t tokens)
{
	double on_cpu = 0, on_npu = NPU_JOB;

	if (npu.decode == DECODE_ON_NPU)
		return true;
	if (npu.decode == DECODE_ON_CPU ? tokens < PROMPT_TOKENS : pass->narrow && tokens == 1)
		return false;
	for (size_t i = 0; i < batch->count; i++) {
		const struct ggml_tensor *node = batch->nodes[i], *weight = node->src[0];
		double values = (double)ggml.nelements(weight), bytes = (double)ggml.nbytes(weight);
		/* A token meets all the weights, or else its experts'. */
		double share = node->src[2] ? (double)node->ne[1] / (double)weight->ne[2] : 1;
		double products = (double)tokens * values * share, read = MIN(products, values);

		on_cpu +=
			MAX(read / values * bytes * CPU_BYTE, products * CPU_PRODUCT(weight->type));
		on_npu += (read * NPU_BYTE + products * NPU_PRODUCT) * npu.weight_bytes;
		/* To hash them. */
		on_npu += home_of(weight)->file < 0 ? bytes * CPU_BYTE : 0;
	}
	return on_npu < on_cpu;
}
