// SPDX-License-Identifier: GPL-2.0-only
#include "weights.h"

#include <err.h>
#include <fcntl.h>
#include <ggml-alloc.h>
#include <ggml-cpu.h>
#include <gguf.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "bench/machine.h"
#include "lib/must.h"
#include "lib/random.h"

#define MAX_TENSORS 1024
#define POOL_VALUES (1 << 18)
#define DEVIATION 0.02F
#define ALIGNMENT 32

#define FOR_EACH(tensor, context)                                                      \
	for (struct ggml_tensor * (tensor) = ggml_get_first_tensor(context); (tensor); \
	     (tensor) = ggml_get_next_tensor(context, tensor))

void weights_create(struct weights *weights, const struct file_type *file)
{
	struct ggml_init_params params = { MAX_TENSORS * ggml_tensor_overhead(), NULL, true };

	*weights = (struct weights){ file, ggml_init(params), ggml_init(params) };
}

struct ggml_tensor *weights_find(struct ggml_context *context, const char *name,
				 enum ggml_type type, int64_t ne0, int64_t ne1)
{
	FOR_EACH(tensor, context)
	{
		if (!strcmp(tensor->name, name) && tensor->ne[0] == ne0 && tensor->ne[1] == ne1)
			return tensor;
	}
	return ggml_set_name(ggml_new_tensor_2d(context, type, ne0, ne1), name);
}

/* Each row is a window on one run of normal values, so that little has to be quantised. */
static void fill(const struct ggml_tensor *tensor, char *to)
{
	static char *pools[GGML_TYPE_COUNT];
	static struct rng rng = { 1 };
	enum ggml_type type = tensor->type;
	uint32_t last = (POOL_VALUES - tensor->ne[0]) / ggml_blck_size(type);

	MUST(tensor->ne[0] <= POOL_VALUES);
	if (!pools[type]) {
		float *values = must_alloc(POOL_VALUES, sizeof(*values));

		rng_fill_normal(&rng, values, POOL_VALUES, DEVIATION);
		pools[type] = must_alloc(1, ggml_row_size(type, POOL_VALUES));
		ggml_quantize_chunk(type, values, pools[type], 0, 1, POOL_VALUES, NULL);
		free(values);
	}
	for (int64_t row = 0; row < ggml_nrows(tensor); row++, to += tensor->nb[1])
		memcpy(to, pools[type] + rng_range(&rng, 0, last) * tensor->nb[0], tensor->nb[1]);
}

void weights_calibrate(const struct weights *weights)
{
	struct ggml_context *context =
		ggml_init((struct ggml_init_params){ 64 << 20, NULL, false });
	struct gguf_context *matrix = gguf_init_empty();
	int file = memfd_create("imatrix", 0);
	char path[32];

	FOR_EACH(weight, weights->stored)
	{
		struct ggml_tensor *sums =
			ggml_new_tensor_1d(context, GGML_TYPE_F32, weight->ne[0]);

		ggml_format_name(ggml_set_f32(sums, 1), "%s.in_sum2", weight->name);
		if (gguf_find_tensor(matrix, sums->name) < 0)
			gguf_add_tensor(matrix, sums);
	}
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	MUST(gguf_write_to_file(matrix, path, false) && !setenv("GGML_ORK_IMATRIX", path, true));
	gguf_free(matrix);
	ggml_free(context);
}

void weights_randomise(struct ggml_tensor *input)
{
	fill(input, input->data);
}

/* The backend must still find the file by its name, so it is removed only afterwards. */
static ggml_backend_buffer_t map_file(ggml_backend_dev_t device, size_t size, char **writable)
{
	char path[PATH_MAX];
	ggml_backend_buffer_t buffer = NULL;
	int file, error;

	snprintf(path, sizeof(path), "%s/ork-bench-XXXXXX", getenv("TMPDIR") ?: "/var/tmp");
	file = mkstemp(path);
	if (file < 0)
		err(EXIT_FAILURE, "cannot make %s; set TMPDIR", path);
	error = posix_fallocate(file, 0, (off_t)size);
	if (!error) {
		void *mapped = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);

		if (mapped != MAP_FAILED)
			buffer = ggml_backend_dev_buffer_from_host_ptr(device, mapped, size, size);
		/* Afterwards, or the backend would take the file for one that keeps changing. */
		*writable = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	}
	unlink(path);
	close(file);
	if (!buffer || *writable == MAP_FAILED)
		errx(EXIT_FAILURE, "no room for %zu MiB of weights in %s; set TMPDIR", size >> 20,
		     path);
	return buffer;
}

/* llama.cpp gives the CPU each matrix in a layout of the CPU's own, where there is one. */
static bool load_repacked(struct ggml_tensor *weight, ggml_backend_dev_t device, const char *data)
{
	ggml_backend_dev_get_extra_bufts_t get_types = ggml_backend_reg_get_proc_address(
		ggml_backend_dev_backend_reg(device), "ggml_backend_dev_get_extra_bufts");
	struct ggml_context *context = ggml_init((struct ggml_init_params){ 4096, NULL, true });
	struct ggml_tensor *product = ggml_mul_mat(
		context, weight, ggml_new_tensor_2d(context, GGML_TYPE_F32, weight->ne[0], 512));
	ggml_backend_buffer_t buffer = NULL;

	for (ggml_backend_buffer_type_t *type = get_types ? get_types(device) : NULL;
	     type && *type && !buffer; type++) {
		weight->buffer = ggml_backend_buft_alloc_buffer(*type, 0);
		if (ggml_backend_dev_supports_op(device, product))
			buffer = ggml_backend_buft_alloc_buffer(
				*type, ggml_backend_buft_get_alloc_size(*type, weight));
		ggml_backend_buffer_free(weight->buffer);
		weight->buffer = NULL;
	}
	ggml_free(context);
	if (!buffer)
		return false;
	MUST(!ggml_backend_tensor_alloc(buffer, weight, ggml_backend_buffer_get_base(buffer)));
	ggml_backend_tensor_set(weight, data, 0, ggml_nbytes(weight));
	return true;
}

void weights_load(struct weights *weights, ggml_backend_dev_t device)
{
	ggml_backend_buffer_type_t type = ggml_backend_dev_buffer_type(device);
	ggml_backend_buffer_t buffer;
	size_t size = 0, at = 0;
	char *base, *writable;

	FOR_EACH(tensor, weights->stored)
	size += roundup(ggml_nbytes(tensor), ALIGNMENT);
	buffer = weights->file->mapped ? map_file(device, size, &writable)
				       : ggml_backend_buft_alloc_buffer(type, size);
	MUST(buffer);
	ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
	base = ggml_backend_buffer_get_base(buffer);
	FOR_EACH(tensor, weights->stored)
	{
		fill(tensor, (weights->file->mapped ? writable : base) + at);
		if (!load_repacked(tensor, device, base + at))
			MUST(!ggml_backend_tensor_alloc(buffer, tensor, base + at));
		at += roundup(ggml_nbytes(tensor), ALIGNMENT);
	}
	/* Writing it back must not run beside the measurement. */
	if (weights->file->mapped)
		MUST(!msync(writable, size, machine_is_estimate ? MS_ASYNC : MS_SYNC) &&
		     !munmap(writable, size));
	buffer = ggml_backend_alloc_ctx_tensors_from_buft(weights->caches, type);
	MUST(buffer);
	ggml_backend_buffer_clear(buffer, 0);
}
