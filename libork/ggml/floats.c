// SPDX-License-Identifier: MIT
#include "floats.h"

#include <string.h>

static bool rows_are_dense(const struct ggml_tensor *tensor)
{
	return tensor->nb[0] == ggml_type_size(tensor->type);
}

bool floats_readable(const struct ggml_tensor *tensor)
{
	return (tensor->type == GGML_TYPE_F32 || ggml_get_type_traits(tensor->type)->to_float) &&
	       (rows_are_dense(tensor) || !ggml_is_quantized(tensor->type));
}

static void convert(enum ggml_type type, const void *from, float *to, int64_t count)
{
	if (type == GGML_TYPE_F32)
		memcpy(to, from, count * sizeof(*to));
	else
		ggml_get_type_traits(type)->to_float(from, to, count);
}

void floats_read(const struct ggml_tensor *tensor, const void *data, int64_t first, int64_t count,
		 float *rows)
{
	const int64_t *ne = tensor->ne, run = rows_are_dense(tensor) ? ne[0] : 1;
	const size_t *nb = tensor->nb;

	for (int64_t i = first; i < first + count; i++, rows += ne[0]) {
		const char *row = (const char *)data + i % ne[1] * nb[1] +
				  i / ne[1] % ne[2] * nb[2] + i / ne[1] / ne[2] * nb[3];

		for (int64_t k = 0; k < ne[0]; k += run)
			convert(tensor->type, row + k * nb[0], rows + k, run);
	}
}
