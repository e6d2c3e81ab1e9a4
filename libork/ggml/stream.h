/* SPDX-License-Identifier: MIT */
/* Runs ggml's graphs of matmuls. A stream serves one ggml backend instance, one graph at a time. */
#ifndef ORK_GGML_STREAM_H
#define ORK_GGML_STREAM_H

#include <string.h>
#include <ggml.h>
#include <ork/error.h>

struct stream;

struct stream *stream_create(void);
void stream_destroy(struct stream *stream);
void stream_set_threads(struct stream *stream, int count);
int stream_compute(struct stream *stream, struct ggml_cgraph *graph, struct ork_error *err);

/* By name: versions of ggml that share a private header still number their operations apart. */
static inline bool is_op(const struct ggml_tensor *node, const char *name)
{
	return !strcmp(ggml_op_name(node->op), name);
}

static inline bool is_matmul(const struct ggml_tensor *node)
{
	return is_op(node, "MUL_MAT") || is_op(node, "MUL_MAT_ID");
}

/* Whether it needs no work of any backend. */
static inline bool is_free(const struct ggml_tensor *node)
{
	return is_op(node, "NONE") || is_op(node, "RESHAPE") || is_op(node, "VIEW") ||
	       is_op(node, "PERMUTE") || is_op(node, "TRANSPOSE");
}

#endif /* ORK_GGML_STREAM_H */
