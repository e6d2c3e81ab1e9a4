/* SPDX-License-Identifier: MIT */
/*
 * The matmul interface of oRKLLM/ork-driver, served by libork: link with
 * -lork_npu. New programs are better off with <ork/ork.h>.
 *
 * C[M][N] = A[M][K] x B[K][N], all dense and row-major, for any sizes from 1
 * up. Packing and loading copy their input. int4 values, -8 to 7, take one
 * int8_t each. Integer results are raw sums.
 *
 * A failure prints its cause to stderr. A constructor then returns NULL and a
 * dump 0. A run fills C with INT32_MIN or NaN, and returns
 *
 *   -1  the NPU failed, memory ran out, a sum overflowed, or an input overlaps C
 *   -2  a bad argument
 *   -3  unsupported
 *
 * A call that is refused follows no stride, and so fills only the start of a
 * strided C.
 */
#ifndef ORK_NPU_H
#define ORK_NPU_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The release of ork-driver whose interface this is. */
#define ORK_NPU_VERSION "1.0.53"
/* Far from ork-driver's numbers, so that neither library reads the other's packs. */
#define ORK_PACK_FORMAT_VERSION 0x10001U
/* Never returned: no shape is refused. */
#define ORK_RC_WEDGE_PRONE (-501)

/* IEEE binary16, under the best name that the compiler has for it. */
#if defined(__aarch64__) && defined(__cplusplus) && !defined(__clang__) && __GNUC__ < 13
typedef __fp16 ork_f16;
#elif defined(__FLT16_MAX__)
__extension__ typedef _Float16 ork_f16;
#elif defined(__clang__)
typedef __fp16 ork_f16;
#else
typedef struct {
	uint16_t bits;
} ork_f16;
#endif

typedef struct ork_npu ork_npu;
typedef struct ork_w ork_w;
typedef struct ork_async ork_async;

/* Contexts */

/* Reads ORK_CHECK (auto, always or never) and ORK_CORES (the most to use). */
ork_npu *ork_npu_init(void);
/* For "rk3588" or "rk3583", with no device: it packs, loads and dumps, but cannot run. */
ork_npu *ork_npu_init_offline(const char *soc_id);
/* Also frees the context's weights and DMA buffers. */
void ork_npu_free(ork_npu *ctx);
/* ORK_NPU_VERSION, then "+libork." and libork's version. */
const char *ork_npu_version(void);
const char *ork_npu_soc(const ork_npu *ctx);
int ork_npu_cores(const ork_npu *ctx);
/* 1 for the RK3588, on which the program shapes were measured. */
int ork_npu_validated(const ork_npu *ctx);
/* 1 while any client of ork_npu has a job queued or running. */
int ork_npu_busy(ork_npu *ctx);
/* At most @n cores, and never more than ORK_CORES. 0 or less lifts the bound. */
void ork_npu_set_core_budget(ork_npu *ctx, int n);

/* The process's microseconds in checking arguments, on the NPU and in the rest; and its runs. */
void ork_npu_run_timing(double *setup, double *submit, double *copy, long *n);
/* The process's calls that failed in the device or for want of its memory. */
long ork_io_failures(void);
/* The process's reruns, each after a miss or a failed result check. */
long ork_io_expected_failures(void);

/* Domains are labels that read back as set. libork places the weights by itself. */

/* For later packs and loads. Below 0 is the default, domain 0. */
void ork_npu_set_pack_domain(ork_npu *ctx, int domain);
int ork_npu_pack_domain(const ork_npu *ctx);
void ork_npu_set_ndomains(ork_npu *ctx, int n);
void ork_npu_activate_domain(ork_npu *ctx, int domain);
/* The one last activated, or that of the weight last run. */
int ork_npu_active_domain(const ork_npu *ctx);
/* 1 to 63, or -1 when all are taken. */
int ork_npu_domain_alloc(ork_npu *ctx);
int ork_npu_domain_free(ork_npu *ctx, int domain);
int ork_w_domain(const ork_w *w);

/* Weights */

ork_w *ork_i8_mm_pack(ork_npu *ctx, int K, int N, const int8_t *B);
ork_w *ork_i4_mm_pack(ork_npu *ctx, int K, int N, const int8_t *B);
ork_w *ork_f16_mm_pack(ork_npu *ctx, int K, int N, const ork_f16 *B);
/* Each @G rows of B share a scale. @G divides @K, and is @K or a multiple of 32. */
ork_w *ork_i4_mm_pack_grouped(ork_npu *ctx, int K, int N, const int8_t *B, int G);
/* All zero, to be repacked. */
ork_w *ork_f16_mm_scratch(ork_npu *ctx, int K, int N);
/* New values of the same type and shape. */
int ork_i8_mm_repack(ork_npu *ctx, ork_w *w, int K, int N, const int8_t *B);
int ork_f16_mm_repack(ork_npu *ctx, ork_w *w, int K, int N, const ork_f16 *B);
/* Both return the address space, and ignore NULL and weights that are already gone. */
void ork_w_free(ork_w *w);
void ork_mm_free(ork_npu *ctx, ork_w *w);
/* Bytes of the NPU's address space. */
size_t ork_w_bytes(const ork_w *w);
/* The same in advance, for @wbits of 4, 8 or 16. @want_bf makes no difference. */
size_t ork_w_resident_bytes(ork_npu *ctx, int K, int N, int wbits, int want_bf);
/* An offline integer weight's values, as [K][N]; otherwise NULL. */
const int8_t *ork_w_codes(const ork_w *w);

/*
 * Quantising packers. @f32 is [N][K] and finite. Each column gets one scale,
 * which goes to @bscale_out[N] unless that is NULL. The result is an int8 weight.
 */

/* Writes the @K weights of column @n. */
typedef void (*ork_dequant_row_fn)(void *dctx, int n, float *dst, int K);

enum {
	ORK_QK_UNIFORM = 0,
	ORK_QK_CODEBOOK_NF4 = 1
};

/* The scale is the largest magnitude over 127. */
ork_w *ork_i8_mm_pack_f32(ork_npu *ctx, int K, int N, const float *f32, float *bscale_out);
ork_w *ork_i8_mm_pack_dequant(ork_npu *ctx, int K, int N, ork_dequant_row_fn dequant, void *dctx,
			      float *bscale_out);
/* Four-bit codes: -7 to 7, or with ORK_NF4=1 the NF4 levels from -127 to 127. */
ork_w *ork_i4a8_mm_pack(ork_npu *ctx, int K, int N, const float *f32, float *bscale_out);
/* Clips outliers where that lowers the squared error, weighted by @imatrix[K] (or NULL). */
ork_w *ork_i4a8_mm_pack_im(ork_npu *ctx, int K, int N, const float *f32, const float *imatrix,
			   float *bscale_out);
/* An i4a8 weight's N scales; otherwise NULL. */
const float *ork_w_bscale(const ork_w *w);
int ork_w_quant_kind(const ork_w *w);

/* Dumps return their size, and write nothing if @out is NULL. */

uint32_t ork_pack_format_version(void);
/* Of a blob from ork_w_dump(). */
size_t ork_pack_hdr_bytes(void);
size_t ork_w_dump(const ork_w *w, void *out, size_t cap);
/* The same bytes as packing and then dumping. */
size_t ork_i8_w_dump_cpu(ork_npu *ctx, int K, int N, const int8_t *B, void *out, size_t cap);
size_t ork_i4_w_dump_cpu(ork_npu *ctx, int K, int N, const int8_t *B, void *out, size_t cap);
/* An i4a8 weight's codes and scales, in 20 + 4N + KN/2 bytes. */
size_t ork_i4a8_w_dump(const ork_w *w, void *out, size_t cap);
size_t ork_i4a8_pack_cpu_blob(ork_npu *ctx, int K, int N, const float *f32, const float *imatrix,
			      int nf4, void *out, size_t cap);

ork_w *ork_i8_mm_load(ork_npu *ctx, int K, int N, const void *blob, size_t n);
ork_w *ork_i4_mm_load(ork_npu *ctx, int K, int N, const void *blob, size_t n);
ork_w *ork_f16_mm_load(ork_npu *ctx, int K, int N, const void *blob, size_t n);
ork_w *ork_i4a8_mm_load(ork_npu *ctx, int K, int N, const void *blob, size_t n);
/* Loads an int4 dump as an int8 weight in groups of @G rows; 0 is one group. */
ork_w *ork_i4a8_mm_load_tiled(ork_npu *ctx, int K, int N, const void *blob, size_t n, int G);

/* Runs */

int ork_i8_mm_run(ork_npu *ctx, ork_w *w, int M, const int8_t *A, int32_t *C);
int ork_i4_mm_run(ork_npu *ctx, ork_w *w, int M, const int8_t *A, int32_t *C);
int ork_f16_mm_run(ork_npu *ctx, ork_w *w, int M, const ork_f16 *A, float *C);
/* C[m][n] is the sum, by ascending group g, of (integer sum * aScale[m][g]) * bScale[g][n]. */
int ork_i8_mm_run_grouped(ork_npu *ctx, ork_w *w, int M, const int8_t *A, const float *aScale,
			  const float *bScale, float *C);
int ork_i4_mm_run_grouped(ork_npu *ctx, ork_w *w, int M, const int8_t *A, const float *aScale,
			  const float *bScale, float *C);
/* Counts the programs that a run would take. @programs may be NULL. */
int ork_f16_mm_plan(const ork_npu *ctx, int M, int K, int N, int *programs);

/* Batches of @S independent matmuls. Where two name the same C, the later result stands. */

typedef struct {
	ork_w *w;
	int M;
	const int8_t *A;
	int32_t *C;
	int cstride; /* elements from one row of C to the next; 0 is N. Always set it. */
} ork_mm_task_i8;

typedef struct {
	ork_w *w;
	int M;
	const int8_t *A;
	int32_t *C;
} ork_mm_task_i4;

typedef struct {
	ork_w *w;
	int M;
	const ork_f16 *A;
	float *C;
} ork_mm_task_f16;

int ork_i8_mm_run_chain(ork_npu *ctx, int S, const ork_mm_task_i8 *tasks);
int ork_i4_mm_run_chain(ork_npu *ctx, int S, const ork_mm_task_i4 *tasks);
int ork_f16_mm_run_stream(ork_npu *ctx, int S, const ork_mm_task_f16 *tasks);
/* On at most @nc cores; 0 or less is all. */
int ork_i4_mm_run_experts(ork_npu *ctx, const ork_mm_task_i4 *ex, int ntask, int nc);

/* Asynchronous runs. A and C must stay as they are until the wait; a weight may be freed. */

ork_async *ork_mm_run_async(ork_npu *ctx, ork_w *w, int M, const ork_f16 *A, float *C);
ork_async *ork_i8_mm_run_async(ork_npu *ctx, ork_w *w, int M, const int8_t *A, int32_t *C);
ork_async *ork_i4_mm_run_async(ork_npu *ctx, ork_w *w, int M, const int8_t *A, int32_t *C);
ork_async *ork_i8_mm_run_chain_async(ork_npu *ctx, int S, const ork_mm_task_i8 *tasks);
ork_async *ork_i4_mm_run_chain_async(ork_npu *ctx, int S, const ork_mm_task_i4 *tasks);
/* Completes C, frees @h and returns the run's code. It fails once the context is freed. */
int ork_async_wait(ork_async *h);
/* Always -1, unknown: the kernel queues the work, so there is no worker thread. */
int ork_npu_last_async_cpu(ork_npu *ctx);

/* @nbatch matmuls whose B is not packed. */

/*
 * In elements: A[b][m][k] is A[b * abs + m * as_m + k * as_k], and likewise
 * B[b][k][n] and C[b][m][n]. NULL strides are the dense ones.
 */
typedef struct {
	long as_m, as_k, bs_k, bs_n, cs_m, cs_n, abs, bbs, cbs;
} ork_bmm_strides;

int ork_i8_bmm(ork_npu *ctx, int nbatch, int M, int K, int N, const int8_t *A, const int8_t *B,
	       int32_t *C);
int ork_i4_bmm(ork_npu *ctx, int nbatch, int M, int K, int N, const int8_t *A, const int8_t *B,
	       int32_t *C);
int ork_bmm_fp16(ork_npu *ctx, int nbatch, int M, int K, int N, const ork_f16 *A, const ork_f16 *B,
		 float *C);
int ork_i8_bmm_strided(ork_npu *ctx, int nbatch, int M, int K, int N, const int8_t *A,
		       const int8_t *B, int32_t *C, const ork_bmm_strides *s);
int ork_i4_bmm_strided(ork_npu *ctx, int nbatch, int M, int K, int N, const int8_t *A,
		       const int8_t *B, int32_t *C, const ork_bmm_strides *s);
int ork_bmm_fp16_strided(ork_npu *ctx, int nbatch, int M, int K, int N, const ork_f16 *A,
			 const ork_f16 *B, float *C, const ork_bmm_strides *s);

/* Memory for A and C. Runs copy it like any other. */

void *ork_dma_alloc(ork_npu *ctx, size_t size);
/* Maps the dma-buf. On success the descriptor is the buffer's, and closes with it. */
void *ork_dma_import_fd(ork_npu *ctx, int dmabuf_fd, size_t size);
/* Makes the CPU and the dma-buf's other users agree on all of it, as each run does. */
void ork_dma_import_sync(ork_npu *ctx, void *ptr, size_t size);
void ork_dma_free(ork_npu *ctx, void *ptr);

/* On the CPU */

/* Lets the calling thread use every CPU. */
void ork_unpin_current_thread(void);
/* The orthonormal Walsh-Hadamard transform, in place. @n is a power of two. */
void ork_fwht_norm(float *v, int n);

/* Stream pools are unsupported, and none can be created. ggml-ork links these all the same. */

typedef struct ork_stream_pool ork_stream_pool;
typedef struct ork_stream_entry ork_stream_entry;

ork_stream_entry *ork_i8_stream_pool_add(ork_stream_pool *p, int K, int N, const void *blob,
					 size_t n);
int ork_stream_pool_map(ork_stream_pool *p, ork_stream_entry *e);
int ork_stream_pool_run(ork_stream_pool *p, ork_stream_entry *e, int M, const int8_t *A,
			int32_t *C);
void ork_stream_pool_unmap(ork_stream_pool *p, ork_stream_entry *e);
void ork_stream_pool_remove(ork_stream_pool *p, ork_stream_entry *e);
void ork_stream_pool_free(ork_stream_pool *p);
size_t ork_stream_entry_bytes(const ork_stream_entry *e);
int ork_stream_entry_mapped(const ork_stream_entry *e);

/* More names for the functions above: each line declares its first argument. */
#ifdef ORK_NPU_DEFINE_ALIASES
#define ORK_NPU_ALIAS(name, function) \
	extern __typeof__(function) name __attribute__((alias(#function)))
#else
#define ORK_NPU_ALIAS(name, function) extern __typeof__(function) name
#endif

/* Variants that differ in ork-driver and need not here. */
ORK_NPU_ALIAS(ork_i8_mm_load_import, ork_i8_mm_load);
ORK_NPU_ALIAS(ork_i4_mm_load_import, ork_i4_mm_load);
ORK_NPU_ALIAS(ork_i4_mm_load_arena, ork_i4_mm_load);
ORK_NPU_ALIAS(ork_f16_mm_load_import, ork_f16_mm_load);
ORK_NPU_ALIAS(ork_i4a8_mm_load_import, ork_i4a8_mm_load);
ORK_NPU_ALIAS(ork_i8_mm_run_stream, ork_i8_mm_run_chain);
ORK_NPU_ALIAS(ork_i4_mm_run_stream, ork_i4_mm_run_chain);
ORK_NPU_ALIAS(ork_f16_mm_run_stream_chain, ork_f16_mm_run_stream);
ORK_NPU_ALIAS(ork_i8_mm_run_stream_async, ork_i8_mm_run_chain_async);
ORK_NPU_ALIAS(ork_i4_mm_run_stream_async, ork_i4_mm_run_chain_async);
ORK_NPU_ALIAS(ork_bmm_fp16_fused, ork_bmm_fp16);
ORK_NPU_ALIAS(ork_dma_import, ork_dma_alloc);
ORK_NPU_ALIAS(ork_dma_import_free, ork_dma_free);

/* The names from before ork-driver put the type first. */
ORK_NPU_ALIAS(ork_mm_pack, ork_f16_mm_pack);
ORK_NPU_ALIAS(ork_mm_pack_f16, ork_f16_mm_pack);
ORK_NPU_ALIAS(ork_mm_pack_i8, ork_i8_mm_pack);
ORK_NPU_ALIAS(ork_mm_pack_i4, ork_i4_mm_pack);
ORK_NPU_ALIAS(ork_mm_pack_i4_grouped, ork_i4_mm_pack_grouped);
ORK_NPU_ALIAS(ork_mm_f16_scratch, ork_f16_mm_scratch);
ORK_NPU_ALIAS(ork_mm_repack_i8, ork_i8_mm_repack);
ORK_NPU_ALIAS(ork_mm_repack_f16, ork_f16_mm_repack);
ORK_NPU_ALIAS(ork_mm_pack_i8_f32, ork_i8_mm_pack_f32);
ORK_NPU_ALIAS(ork_mm_pack_i8_dequant, ork_i8_mm_pack_dequant);
ORK_NPU_ALIAS(ork_mm_pack_i4a8, ork_i4a8_mm_pack);
ORK_NPU_ALIAS(ork_mm_pack_i4a8_im, ork_i4a8_mm_pack_im);
ORK_NPU_ALIAS(ork_w_dump_i8_cpu, ork_i8_w_dump_cpu);
ORK_NPU_ALIAS(ork_w_dump_i4a8, ork_i4a8_w_dump);
ORK_NPU_ALIAS(ork_pack_i4a8_cpu_blob, ork_i4a8_pack_cpu_blob);
ORK_NPU_ALIAS(ork_mm_load_i8, ork_i8_mm_load);
ORK_NPU_ALIAS(ork_mm_load_i8_import, ork_i8_mm_load);
ORK_NPU_ALIAS(ork_mm_load_i4, ork_i4_mm_load);
ORK_NPU_ALIAS(ork_mm_load_i4_import, ork_i4_mm_load);
ORK_NPU_ALIAS(ork_mm_load_i4_arena, ork_i4_mm_load);
ORK_NPU_ALIAS(ork_mm_load_f16, ork_f16_mm_load);
ORK_NPU_ALIAS(ork_mm_load_f16_import, ork_f16_mm_load);
ORK_NPU_ALIAS(ork_mm_load_i4a8, ork_i4a8_mm_load);
ORK_NPU_ALIAS(ork_mm_load_i4a8_import, ork_i4a8_mm_load);
ORK_NPU_ALIAS(ork_mm_run, ork_f16_mm_run);
ORK_NPU_ALIAS(ork_mm_run_f16, ork_f16_mm_run);
ORK_NPU_ALIAS(ork_mm_run_i8, ork_i8_mm_run);
ORK_NPU_ALIAS(ork_mm_run_i4, ork_i4_mm_run);
ORK_NPU_ALIAS(ork_mm_run_i8_grouped, ork_i8_mm_run_grouped);
ORK_NPU_ALIAS(ork_mm_run_i4_grouped, ork_i4_mm_run_grouped);
ORK_NPU_ALIAS(ork_mm_run_i4_experts, ork_i4_mm_run_experts);
ORK_NPU_ALIAS(ork_mm_run_chain_i8, ork_i8_mm_run_chain);
ORK_NPU_ALIAS(ork_mm_run_chain_i4, ork_i4_mm_run_chain);
ORK_NPU_ALIAS(ork_mm_run_stream_i8, ork_i8_mm_run_chain);
ORK_NPU_ALIAS(ork_mm_run_stream_i4, ork_i4_mm_run_chain);
ORK_NPU_ALIAS(ork_mm_run_stream_f16, ork_f16_mm_run_stream);
ORK_NPU_ALIAS(ork_mm_run_stream_f16_chain, ork_f16_mm_run_stream);
ORK_NPU_ALIAS(ork_mm_run_i8_async, ork_i8_mm_run_async);
ORK_NPU_ALIAS(ork_mm_run_i4_async, ork_i4_mm_run_async);
ORK_NPU_ALIAS(ork_mm_run_chain_i8_async, ork_i8_mm_run_chain_async);
ORK_NPU_ALIAS(ork_mm_run_chain_i4_async, ork_i4_mm_run_chain_async);
ORK_NPU_ALIAS(ork_mm_run_stream_i8_async, ork_i8_mm_run_chain_async);
ORK_NPU_ALIAS(ork_mm_run_stream_i4_async, ork_i4_mm_run_chain_async);
ORK_NPU_ALIAS(ork_bmm_i8, ork_i8_bmm);
ORK_NPU_ALIAS(ork_bmm_i4, ork_i4_bmm);
ORK_NPU_ALIAS(ork_bmm_i8_strided, ork_i8_bmm_strided);
ORK_NPU_ALIAS(ork_bmm_i4_strided, ork_i4_bmm_strided);
ORK_NPU_ALIAS(ork_stream_pool_add_i8, ork_i8_stream_pool_add);

#undef ORK_NPU_ALIAS

#ifdef __cplusplus
}
#endif

#endif /* ORK_NPU_H */
