// SPDX-License-Identifier: MIT
#include "claim.h"

#include <pthread.h>

#include "floats.h"
#include "npu.h"
#include "stream.h"
#include "tally.h"
#include "weight.h"

/* The fewest tokens that count as a prompt: ggml's own threshold for offloading to a GPU. */
#define PROMPT_TOKENS 32
#define MAX_RIVALS 8

static int64_t tokens_of(const struct ggml_tensor *op)
{
	if (is_op(op, "MUL_MAT_ID"))
		return op->ne[2];
	return ggml_nrows(op) / weight_matrices(op->src[0]);
}

/* Two of GGUF's weights are better off on the CPU. */
static bool is_wanted(const struct ggml_tensor *weight)
{
	/* The router is tiny, and rounding it would choose other experts. */
	if (strstr(weight->name, ".ffn_gate_inp"))
		return false;
	/* The output layer sees only a prompt's last token. */
	return !npu.cpu_decodes || (strcmp(weight->name, "output.weight") != 0 &&
				    strcmp(weight->name, "token_embd.weight") != 0);
}

/* The CPU's own layouts count, since weights that we have packed may be moved there. */
bool claim_buffer_type(ggml_backend_dev_t device, ggml_backend_buffer_type_t type)
{
	return ggml_backend_buft_is_host(type) ||
	       (type->device &&
		(type->device->reg == device->reg ||
		 ggml_backend_dev_type(type->device) == GGML_BACKEND_DEVICE_TYPE_CPU));
}

static bool in_host_memory(const struct ggml_tensor *tensor)
{
	ggml_backend_buffer_t buffer = (tensor->view_src ?: tensor)->buffer;

	return !buffer || buffer->usage != GGML_BACKEND_BUFFER_USAGE_WEIGHTS ||
	       ggml_backend_buffer_is_host(buffer);
}

/* Packing pays only for what stays as it is: never for activations, or for the KV cache. */
static bool claim_weight(ggml_backend_dev_t device, const struct ggml_tensor *weight)
{
	const struct ggml_tensor *whole = weight->view_src ?: weight;
	ggml_backend_buffer_t buffer = whole->buffer;

	if (!is_op(whole, "NONE") || (whole->flags & GGML_TENSOR_FLAG_INPUT))
		return false;
	if (!buffer)
		return true;
	if (!claim_buffer_type(device, buffer->buft))
		return false;
	/* An empty buffer is llama.cpp's way to ask about a weight that it has not loaded. */
	if (!buffer->size) {
		tally_dry_run();
		return weight == whole;
	}
	if (buffer->usage != GGML_BACKEND_BUFFER_USAGE_WEIGHTS ||
	    (whole->flags & GGML_TENSOR_FLAG_PARAM) || (weight != whole && !in_host_memory(whole)))
		return false;
	return weight_reserve(&weight, 1, 0)->layers;
}

bool claim_op(ggml_backend_dev_t device, const struct ggml_tensor *op)
{
	const struct ggml_tensor *weight = op->src[0], *input = op->src[1];

	if (is_free(op))
		return true;
	return is_matmul(op) && op->type == GGML_TYPE_F32 && ggml_is_contiguous(op) &&
	       weight_suits(weight) && is_wanted(weight) && floats_readable(input) &&
	       in_host_memory(input) && (!npu.cpu_decodes || tokens_of(op) >= PROMPT_TOKENS) &&
	       claim_weight(device, weight);
}

/*
 * ggml gives an operation to the first device that wants it, and a plug-in comes last. BLAS wants
 * every large matmul whose weight is in host memory, which would leave the NPU idle.
 */
static struct rival {
	ggml_backend_dev_t device;
	bool (*supports_op)(ggml_backend_dev_t device, const struct ggml_tensor *op);
	ggml_backend_dev_t ours;
} rivals[MAX_RIVALS];

static bool rival_supports_op(ggml_backend_dev_t device, const struct ggml_tensor *op)
{
	const struct rival *rival = rivals;

	while (rival->device != device)
		rival++;
	if (is_matmul(op) && op->src[0]->buffer && claim_op(rival->ours, op))
		return false;
	return rival->supports_op(device, op);
}

void claim_precedence(ggml_backend_dev_t device)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static size_t count;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < ggml_backend_dev_count() && count < MAX_RIVALS; i++) {
		ggml_backend_dev_t other = ggml_backend_dev_get(i);

		if (other == device)
			break;
		if (ggml_backend_dev_type(other) != GGML_BACKEND_DEVICE_TYPE_ACCEL ||
		    other->iface.supports_op == rival_supports_op)
			continue;
		rivals[count++] = (struct rival){ other, other->iface.supports_op, device };
		other->iface.supports_op = rival_supports_op;
	}
	pthread_mutex_unlock(&lock);
}
