// SPDX-License-Identifier: MIT
/* For test-backend-ops, which would pass with no job at all unless its tensors count as weights. */
#include <ggml-backend.h>

ggml_backend_buffer_t __real_ggml_backend_alloc_ctx_tensors(struct ggml_context *context,
							    ggml_backend_t backend);
ggml_backend_buffer_t __wrap_ggml_backend_alloc_ctx_tensors(struct ggml_context *context,
							    ggml_backend_t backend);

ggml_backend_buffer_t __wrap_ggml_backend_alloc_ctx_tensors(struct ggml_context *context,
							    ggml_backend_t backend)
{
	ggml_backend_buffer_t buffer = __real_ggml_backend_alloc_ctx_tensors(context, backend);

	if (buffer)
		ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
	return buffer;
}
