// SPDX-License-Identifier: MIT
#include "repack.h"

#include <string.h>

/* Asks as llama.cpp does: with a matmul on the weight, in an empty buffer of that type. */
static bool cpu_multiplies(ggml_backend_dev_t cpu, ggml_backend_buffer_type_t type,
			   const struct ggml_tensor *tensor)
{
	struct ggml_context *context = ggml_init((struct ggml_init_params){
		.mem_size = 4 * ggml_tensor_overhead(), .no_alloc = true });
	struct ggml_tensor *weight = ggml_dup_tensor(context, tensor), *input, *op;
	bool supported;

	/* Only its name tells experts from another stack of matrices. */
	if (strstr(tensor->name, "_exps") && tensor->ne[3] == 1) {
		input = ggml_new_tensor_1d(context, GGML_TYPE_F32, tensor->ne[0]);
		op = ggml_mul_mat_id(context, weight, input,
				     ggml_new_tensor_1d(context, GGML_TYPE_I32, 1));
	} else {
		input = ggml_new_tensor_4d(context, GGML_TYPE_F32, tensor->ne[0], 1, tensor->ne[2],
					   tensor->ne[3]);
		op = ggml_mul_mat(context, weight, input);
	}
	weight->buffer = ggml_backend_buft_alloc_buffer(type, 0);
	supported = ggml_backend_dev_supports_op(cpu, op);
	ggml_backend_buffer_free(weight->buffer);
	ggml_free(context);
	return supported;
}

ggml_backend_buffer_t repack_move(struct ggml_tensor *tensor)
{
	ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
	ggml_backend_dev_get_extra_bufts_t get_types =
		cpu ? ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(cpu),
							"ggml_backend_dev_get_extra_bufts")
		    : NULL;
	ggml_backend_buffer_type_t *type = get_types ? get_types(cpu) : NULL;
	ggml_backend_buffer_t buffer;

	while (type && *type && !cpu_multiplies(cpu, *type, tensor))
		type++;
	if (!type || !*type)
		return NULL;
	buffer = ggml_backend_buft_alloc_buffer(*type,
						ggml_backend_buft_get_alloc_size(*type, tensor));
	if (buffer) {
		tensor->buffer = NULL;
		tensor->data = NULL;
		ggml_backend_tensor_alloc(buffer, tensor, ggml_backend_buffer_get_base(buffer));
	}
	return buffer;
}
