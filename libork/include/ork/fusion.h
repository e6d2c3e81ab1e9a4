/* SPDX-License-Identifier: MIT */
/*
 * What a transformer does around its linear layers, done inside the passes
 * that read A and write C. Nothing is stored just to be read again.
 *
 * Zero every structure before filling it in: zero is each field's default.
 */
#ifndef ORK_FUSION_H
#define ORK_FUSION_H

#include "linear.h"

#ifdef __cplusplus
extern "C" {
#endif

enum ork_norm_kind {
	ORK_NORM_NONE = 0,
	ORK_NORM_RMS = 1, /* x / sqrt(mean(x^2) + epsilon) * weight + bias */
	ORK_NORM_LAYER = 2, /* the same, of x - mean(x) */
};

struct ork_norm {
	uint32_t kind; /* enum ork_norm_kind */
	float epsilon;
	const float *weight; /* NULL is all 1 */
	const float *bias; /* NULL is all 0 */
};

enum ork_activation {
	ORK_ACTIVATION_NONE = 0,
	ORK_ACTIVATION_SILU = 1,
	ORK_ACTIVATION_GELU = 2, /* the form with tanh */
};

/* Which two of a head's values RoPE turns together. */
enum ork_pairing {
	ORK_PAIR_HALVES = 0, /* i and i + rope_width / 2, as in GPT-NeoX */
	ORK_PAIR_NEIGHBOURS = 1, /* 2i and 2i + 1, as in GPT-J */
};

/* The steps, in their order. The layer and its bias come after the first. */
struct ork_fusion {
	struct ork_norm norm; /* of each row of A */
	uint32_t activation; /* enum ork_activation */
	uint32_t head_width; /* of the heads that a row of C is made of, for the next two steps */
	struct ork_norm head_norm;
	/* [M][rope_width]: each angle's cosine and sine, in the places of the pair that it turns.
	 */
	const float *rope;
	uint32_t rope_width; /* a head's further values stay as they are; 0 is head_width */
	uint32_t pairing; /* enum ork_pairing */
	const float *residual; /* is added; the op's c_rows choose its rows too */
	size_t residual_stride; /* elements from row to row; 0 is dense */
	uint32_t c_format; /* enum ork_float: what the op's C really holds */
	uint32_t reserved[9];
};

/* As in struct ork_linear_op. */
struct ork_ffn_layer {
	const struct ork_linear *layer;
	const struct ork_linear_source *b;
	const float *bias;
};

/* C = down(activation(gate(A)) * up(A)), or with no gate down(activation(up(A))). */
struct ork_ffn_op {
	struct ork_ffn_layer gate, up, down;
	uint32_t activation; /* enum ork_activation: SILU gives SwiGLU, and GELU gives GEGLU */
	size_t m; /* 0 does nothing */
	const float *a;
	float *c;
	size_t a_stride; /* elements from row to row; 0 is dense */
	size_t c_stride;
	const struct ork_fusion *fusion; /* its norm comes first, and the rest last; may be NULL */
	uint64_t reserved[4];
};

/*
 * A feed-forward block. What goes into @down is kept in bfloat16, which has a
 * float's range, unless all the layers are fp16: then it stays in floats. C
 * must not overlap an input. Otherwise this is like ork_linear_run().
 */
int ork_ffn_run(struct ork_context *context, const struct ork_ffn_op *op,
		const struct ork_threads *threads, struct ork_report *report,
		struct ork_error *err);

#ifdef __cplusplus
}
#endif

#endif /* ORK_FUSION_H */
