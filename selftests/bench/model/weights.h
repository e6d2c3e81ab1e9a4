/* SPDX-License-Identifier: GPL-2.0-only */
/* A model's lasting tensors: its random weights, and its caches. Graphs declare them by use. */
#ifndef MODEL_WEIGHTS_H
#define MODEL_WEIGHTS_H

#include <ggml-backend.h>

struct file_type {
	enum ggml_type most;
	enum ggml_type wide; /* of attn_v and ffn_down, in every other layer */
	enum ggml_type output;
	bool mapped; /* read-only; or else read into memory */
};

struct weights {
	const struct file_type *file;
	struct ggml_context *stored, *caches;
};

void weights_create(struct weights *weights, const struct file_type *file);
/* The tensor in @context of that name and shape, which is made if there is none. */
struct ggml_tensor *weights_find(struct ggml_context *context, const char *name,
				 enum ggml_type type, int64_t ne0, int64_t ne1);
/* Gives all that were declared their memory on @device, and their values. */
void weights_load(struct weights *weights, ggml_backend_dev_t device);
/* Writes an importance matrix in which no input is loud. The backend is set to read it. */
void weights_calibrate(const struct weights *weights);
/* Fills an input of floats. */
void weights_randomise(struct ggml_tensor *input);

#endif /* MODEL_WEIGHTS_H */
