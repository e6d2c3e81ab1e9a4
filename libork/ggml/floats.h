/* SPDX-License-Identifier: MIT */
/* A tensor of any type, read as rows of floats. */
#ifndef ORK_GGML_FLOATS_H
#define ORK_GGML_FLOATS_H

#include <ggml.h>

bool floats_readable(const struct ggml_tensor *tensor);
/* Rows count through all the outer dimensions. @data stands in for the tensor's own. */
void floats_read(const struct ggml_tensor *tensor, const void *data, int64_t first, int64_t count,
		 float *rows);

#endif /* ORK_GGML_FLOATS_H */
