/* SPDX-License-Identifier: MIT */
/*
 * The NPU's copies of ggml's weights. Room is reserved first, while ggml can still give the work
 * to the CPU, and filled later. A weight is forgotten when the ggml buffer that it came in is
 * freed.
 */
#ifndef ORK_GGML_WEIGHT_H
#define ORK_GGML_WEIGHT_H

#include <ggml-backend-impl.h>
#include <ork/linear.h>

struct weight {
	struct ggml_tensor tensor; /* a copy, since ggml's may be gone before its buffer is */
	struct ork_linear **layers; /* one for each matrix; NULL if it stays on the CPU */
	uint64_t serial; /* names these values, and is never used again; 0 until filled */
	struct weight *follower; /* the next one that was multiplied by the same input */
	struct home *home;
	struct weight *next;
};

/* The last weight that a stream used. */
struct trail {
	struct weight *weight;
	const struct ggml_tensor *input;
	uint64_t era;
};

static inline int64_t weight_matrices(const struct ggml_tensor *tensor)
{
	return tensor->ne[2] * tensor->ne[3];
}

/* Whether its type and shape can become layers, and the bytes that they would take. */
bool weight_suits(const struct ggml_tensor *tensor);
uint64_t weight_bytes(const struct ggml_tensor *tensor);

struct weight *weight_find(const struct ggml_tensor *tensor);
/*
 * Reserves room for all of @tensors side by side, or leaves all on the CPU, and returns the first
 * one's weight. @spare bytes of memory must remain. Does nothing if the first is known.
 */
struct weight *weight_reserve(const struct ggml_tensor *const *tensors, size_t count,
			      uint64_t spare);
/* Packs @data, which has the tensor's layout. If that fails the weight stays on the CPU. */
void weight_fill(struct weight *weight, const void *data);
/* The tensor's bytes have changed, and are packed again at the next use. */
void weight_outdate(struct weight *weight);
/* The tensor's bytes now lie at @data. */
void weight_move(struct weight *weight, void *data);
/* Rebuilds the tensor's bytes from the NPU's copy, as nearly as that allows. */
int weight_restore(const struct weight *weight, void *data, struct ork_error *err);

/* The filled weight, for one run. A tensor outside a buffer of weights is packed for it alone. */
int weight_get(const struct ggml_tensor *tensor, struct weight **weight, struct ork_error *err);
void weight_put(struct weight *weight);

/* Learns which weights share an input, as they are used. */
void weight_note_use(struct trail *trail, struct weight *weight, const struct ggml_tensor *input);
/* A filled matrix of the same K that is likely to be wanted next, or NULL. */
const struct weight *weight_follower(const struct weight *weight);

#endif /* ORK_GGML_WEIGHT_H */
