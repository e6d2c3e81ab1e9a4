/* SPDX-License-Identifier: MIT */
/* Runs ggml's graphs of matmuls. A stream serves one ggml backend instance, one graph at a time. */
#ifndef ORK_GGML_STREAM_H
#define ORK_GGML_STREAM_H

#include <ggml.h>
#include <ork/error.h>

struct stream;

struct stream *stream_create(void);
void stream_destroy(struct stream *stream);
void stream_set_threads(struct stream *stream, int count);
int stream_compute(struct stream *stream, struct ggml_cgraph *graph, struct ork_error *err);

static inline bool is_matmul(const struct ggml_tensor *node)
{
	return node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_MUL_MAT_ID;
}

/* Whether it needs no work of any backend. */
static inline bool is_free(const struct ggml_tensor *node)
{
	return node->op == GGML_OP_NONE || node->op == GGML_OP_RESHAPE ||
	       node->op == GGML_OP_VIEW || node->op == GGML_OP_PERMUTE ||
	       node->op == GGML_OP_TRANSPOSE;
}

#endif /* ORK_GGML_STREAM_H */
