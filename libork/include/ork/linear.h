/* SPDX-License-Identifier: MIT */
/*
 * Linear layers: C[M][N] = A[M][K] x B[K][N] + bias, with floats in and out.
 * libork quantises both operands and checks every result. Threads may share a
 * layer.
 *
 * Zero every structure before filling it in: zero is each field's default.
 */
#ifndef ORK_LINEAR_H
#define ORK_LINEAR_H

#include "ork.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ORK_LINEAR_MAX_K 131072

struct ork_fusion;
struct ork_linear;

/* What the NPU multiplies. */
enum ork_precision {
	ORK_PRECISION_FP16 = 0,
	ORK_PRECISION_INT8 = 1, /* both operands, rotated along K */
	ORK_PRECISION_INT4 = 2, /* int4 weights and int8 activations, rotated likewise */
};

enum ork_float {
	ORK_FLOAT32 = 0,
	ORK_FLOAT16 = 1,
	ORK_BFLOAT16 = 2,
	/*
	 * A tensor's bytes as they lie in a GGUF file, for int8 and a K that is a multiple
	 * of 256. k_stride is 0, and n_stride counts bytes, or is 0. There are no input scales.
	 */
	ORK_GGUF_Q4_0 = 3,
	ORK_GGUF_Q4_K = 4,
	ORK_GGUF_Q6_K = 5,
};

/* A layer's weights, from @data or from @read. With neither they are zeros, to be repacked. */
struct ork_linear_source {
	uint32_t precision; /* enum ork_precision */
	uint32_t k;
	uint32_t n;
	uint32_t group; /* int4 only: values of K that share a scale, a multiple of 32; 0 is all */
	uint32_t format; /* enum ork_float, of @data */
	const void *data;
	/* B[k][n] is data[k * k_stride + n * n_stride]. Both 0 is dense [K][N]. */
	ptrdiff_t k_stride;
	ptrdiff_t n_stride;
	/*
	 * Writes the K weights of each of @count outputs from @first on, as
	 * [count][K], and returns 0 or a negative errno. Several threads may call
	 * it at once. Packing reads an output up to three times, and a run may read
	 * its own B again for each block of rows. It must not change meanwhile.
	 */
	int (*read)(void *user, uint32_t first, uint32_t count, float *rows);
	void *user;
	/*
	 * int8 and int4 only. Before they are quantised, A's column k is multiplied
	 * by an input scale and B's row k divided by it. Give K scales from 1e-9 to
	 * 1e9, or else the mean square of each of A's columns on typical data, in any
	 * unit, which int4 needs to be accurate. With neither, the scales are found
	 * from the weights of the layers with this K that are packed together.
	 */
	__extension__ union {
		uint64_t reserved[4];
		__extension__ struct {
			const float *input_scales;
			const float *input_mean_squares;
		};
	};
};

struct ork_linear_info {
	uint32_t precision;
	uint32_t k;
	uint32_t n;
	uint32_t group;
	uint32_t k_slice; /* the most K in one program */
	uint32_t space; /* where it lives, or its first part does */
	uint64_t resident_bytes;
	uint64_t saved_bytes;
	uint64_t reserved[4];
};

/*
 * Makes @count layers, or none. Pack together the layers that share an input,
 * like Q, K and V: they then lie in one buffer, which one submit for all of
 * them needs, and have the same input scales, so that A is packed once. Fails with -EDOM at a NaN
 * or an infinity, and with -ENOSPC when every address space is full. @threads may be NULL, here and
 * below.
 */
int ork_linear_pack(struct ork_context *context, const struct ork_linear_source *sources,
		    size_t count, const struct ork_threads *threads, struct ork_linear **layers,
		    struct ork_error *err);
/*
 * New weights of the same precision and shape, for a layer that no run is
 * using. Another shape is refused, and changes nothing. After any other
 * failure the layer does not run until it is repacked. Its input scales are
 * found anew, from its own weights alone.
 */
int ork_linear_repack(struct ork_linear *layer, const struct ork_linear_source *source,
		      const struct ork_threads *threads, struct ork_error *err);
/* Destroying its context also does this. */
void ork_linear_destroy(struct ork_linear *layer);
void ork_linear_describe(const struct ork_linear *layer, struct ork_linear_info *info);
/* The weights that the NPU has for @count outputs from @first on, as [count][K]. */
int ork_linear_unpack(const struct ork_linear *layer, uint32_t first, uint32_t count, float *rows,
		      struct ork_error *err);

/* The version of the saved-weight format that layers are saved in. */
#define ORK_LINEAR_SAVED_VERSION 3

/* Writes saved_bytes to @saved, or fails with -ENOBUFS. */
int ork_linear_save(const struct ork_linear *layer, void *saved, size_t capacity,
		    struct ork_error *err);
/* Loads @count layers together, or none. Fails with -EBADMSG for damaged data. */
int ork_linear_load(struct ork_context *context, const void *const *saved, const size_t *sizes,
		    size_t count, struct ork_linear **layers, struct ork_error *err);
/* The same, with @threads. */
int ork_linear_load_with(struct ork_context *context, const void *const *saved, const size_t *sizes,
			 size_t count, const struct ork_threads *threads,
			 struct ork_linear **layers, struct ork_error *err);

/* One layer's work. A row of A with a NaN or an infinity gives a row of NaNs. */
struct ork_linear_op {
	const struct ork_linear *layer;
	size_t m; /* 0 does nothing */
	const float *a;
	const uint16_t *a_fp16; /* in place of @a */
	float *c;
	size_t a_stride; /* elements from row to row; 0 is dense */
	size_t c_stride;
	const float *bias; /* [N], or NULL */
	/* For experts: row i is A's row a_rows[i] and C's row c_rows[i]. NULL is row i. */
	const uint32_t *a_rows;
	const uint32_t *c_rows;
	__extension__ union {
		uint64_t reserved[4];
		__extension__ struct {
			/* In place of @layer: a B for this run alone, which packs it as it goes. */
			const struct ork_linear_source *b;
			const struct ork_fusion *fusion; /* see <ork/fusion.h>; may be NULL */
		};
	};
};

/*
 * Independent ops: no C may overlap an input, and no two listed rows of C each
 * other. Ops with the same A, M, rows and input scales pack it once. Fails with -EIO if the
 * NPU could not be brought to a verified result. After any failure C is
 * undefined. @report may be NULL.
 */
int ork_linear_run(struct ork_context *context, const struct ork_linear_op *ops, size_t count,
		   const struct ork_threads *threads, struct ork_report *report,
		   struct ork_error *err);
/* One dense op, on the caller's thread. */
int ork_linear_apply(const struct ork_linear *layer, size_t m, const float *a, float *c,
		     struct ork_error *err);

/* The chains that a layer would run as; see ork_plan_create(). */
int ork_linear_plan(uint32_t precision, uint32_t m, uint32_t k, uint32_t n,
		    const struct ork_options *options, struct ork_plan **plan,
		    struct ork_error *err);

#ifdef __cplusplus
}
#endif

#endif /* ORK_LINEAR_H */
