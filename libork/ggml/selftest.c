// SPDX-License-Identifier: MIT
/* Has ggml drive our device through a small matmul, and compares that with its CPU backend's. */
#include <math.h>

#include "backend.h"

#define K 64
#define N 32
#define M 3

static void multiply(ggml_backend_dev_t device, float c[M * N])
{
	struct ggml_context *context =
		ggml.init((struct ggml_init_params){ .mem_size = 1 << 20, .no_alloc = true });
	struct ggml_tensor *b = ggml.new_tensor_2d(context, GGML_TYPE_F32, K, N);
	struct ggml_tensor *node =
		ggml.mul_mat(context, b, ggml.new_tensor_2d(context, GGML_TYPE_F32, K, M));
	ggml_backend_t backend = checked(ggml.backend_dev_init(device, NULL));
	ggml_backend_buffer_t buffer = checked(ggml.backend_alloc_ctx_tensors(context, backend));
	struct ggml_cgraph *graph = ggml.new_graph(context);
	void (*set_threads)(ggml_backend_t, int) =
		device->reg->iface.get_proc_address(device->reg, "ggml_backend_set_n_threads");
	float values[K * (N + M)];

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		values[i] = sinf((float)(i * i));
	ggml.backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
	ggml.backend_tensor_set(b, values, 0, ggml.nbytes(b));
	ggml.backend_tensor_set(node->src[1], values + K * N, 0, ggml.nbytes(node->src[1]));
	ggml.build_forward_expand(graph, node);
	/* OpenMP would not survive a later fork() once it had threads. */
	set_threads(backend, 1);
	if (!ggml.backend_graph_compute(backend, graph))
		memcpy(c, node->data, sizeof(float[M * N]));
	ggml.backend_buffer_free(buffer);
	ggml.backend_free(backend);
	ggml.free(context);
}

bool selftest(ggml_backend_dev_t device, struct ork_error *err)
{
	float ours[M * N] = { 0 }, cpus[M * N] = { 0 }, error = 0, size = 0;
	int decode = npu.decode;

	if (strverscmp(ggml.version(), "0.9.4") >= 0 && strverscmp(ggml.version(), "1.0.0") <= 0)
		return true;
	npu.decode = DECODE_ON_NPU;
	multiply(device, ours);
	npu.decode = decode;
	multiply(ggml.cpu, cpus);
	for (int i = 0; i < M * N; i++) {
		error += (ours[i] - cpus[i]) * (ours[i] - cpus[i]);
		size += cpus[i] * cpus[i];
	}
	if ((!npu.has_run && npu.context) || !(error < 1e-3F * size))
		return fail(err, "ggml %s is new to this backend, and fails its self-test",
			    ggml.version());
	npu.has_run = false;
	say("ggml %s is new to this backend, and has passed its self-test", ggml.version());
	return true;
}
