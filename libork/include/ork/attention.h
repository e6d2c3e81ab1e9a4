/* SPDX-License-Identifier: MIT */
/*
 * Attention: result = softmax(scale * Q x K' + mask) x V, for each head of each batch. The NPU
 * makes both products in fp16, and the caller's threads the softmax. Nothing is kept between calls.
 *
 * Zero every structure before filling it in: zero is each field's default.
 */
#ifndef ORK_ATTENTION_H
#define ORK_ATTENTION_H

#include "linear.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ORK_ATTENTION_MAX_WIDTH 1024
/* Of keys, and of tokens times heads. */
#define ORK_ATTENTION_MAX_ROWS (1U << 30)

/* Bytes to the next of each. 0 is what the one before spans, so all 0 is dense. */
struct ork_strides {
	ptrdiff_t row;
	ptrdiff_t head;
	ptrdiff_t batch;
};

/* The tensor has only one of these, which stands for all. */
#define ORK_BROADCAST_ROWS (1U << 0)
#define ORK_BROADCAST_HEADS (1U << 1)
#define ORK_BROADCAST_BATCHES (1U << 2)

/* An input. The values of a row lie side by side, aligned to their size. */
struct ork_tensor {
	const void *data;
	uint32_t format; /* enum ork_float */
	uint32_t broadcast; /* ORK_BROADCAST_* */
	struct ork_strides strides;
	/*
	 * For a Q, K or V in a format of the caller's, such as a quantised cache: writes a whole
	 * row as floats. Several threads may call it at once. It needs a stride for the rows.
	 */
	void (*widen)(void *user, const void *row, float *values, size_t count);
	void *user;
	uint64_t reserved[2];
};

/* Token t sees only the keys up to t + @past, of those that the mask leaves it. */
#define ORK_ATTENTION_CAUSAL (1U << 0)

struct ork_attention_op {
	uint32_t flags; /* ORK_ATTENTION_* */
	uint32_t batches; /* 0 is 1 */
	uint32_t heads;
	uint32_t kv_heads; /* each serves heads / kv_heads neighbouring heads; 0 is @heads */
	uint32_t tokens; /* 0 does nothing */
	uint32_t keys;
	uint32_t width; /* of Q and K */
	uint32_t value_width; /* of V and the result; 0 is @width */
	struct ork_tensor q; /* [batches][heads][tokens][width] */
	struct ork_tensor k; /* [batches][kv_heads][keys][width] */
	struct ork_tensor v; /* [batches][kv_heads][keys][value_width] */
	struct ork_tensor mask; /* [batches][heads][tokens][keys], if it has data; -inf hides */
	float *result; /* [batches][heads][tokens][value_width] */
	struct ork_strides result_strides;
	uint32_t past;
	float scale; /* 0 is 1 / sqrt(width) */
	float softcap; /* unless 0, a score s is softcap * tanh(s / softcap) before the mask */
	uint32_t pad;
	const float *slopes; /* [heads], above 0: what each multiplies the mask by; or NULL */
	const float *sinks; /* [heads]: the score of one more key, whose value is 0; or NULL */
	uint64_t reserved[4];
};

/*
 * A token that sees no key gives zeros. One that has a NaN or an infinity in its Q, or in the K or
 * V of a key that it sees, gives NaNs. The result may not overlap an input.
 *
 * Fails with -EOPNOTSUPP where the options or the memo rule out the fp16-native form, and with -EIO
 * if the NPU could not be brought to a verified result. After any failure the result is undefined.
 * @threads and @report may be NULL.
 */
int ork_attention_run(struct ork_context *context, const struct ork_attention_op *op,
		      const struct ork_threads *threads, struct ork_report *report,
		      struct ork_error *err);

#ifdef __cplusplus
}
#endif

#endif /* ORK_ATTENTION_H */
