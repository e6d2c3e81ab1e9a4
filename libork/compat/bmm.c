// SPDX-License-Identifier: MIT
/* Many matmuls whose B is not packed. They go in rounds, each B as its run's own. */
#include <stdlib.h>
#include <sys/param.h>

#include "compat.h"

/* A round spreads one submit's cost, within bounded memory. */
#define ROUND_TASKS 32
#define ROUND_BYTES (32U << 20)

enum {
	A_VIEW,
	B_VIEW,
	C_VIEW,
	VIEWS
};

struct bmm {
	const char *call;
	ork_npu *ctx;
	enum ork_type type;
	int count, m, k, n;
	struct view views[VIEWS];
	void *dense_a; /* one round's */
	void *dense_c;
};

static int run_round(struct bmm *bmm, int first, int count)
{
	struct view a = ork_compat_slice(&bmm->views[A_VIEW], first, count);
	struct view c = ork_compat_slice(&bmm->views[C_VIEW], first, count);
	struct view dense_a =
		ork_compat_dense(bmm->dense_a, a.element_bytes, count, bmm->m, bmm->k);
	struct view dense_c = ork_compat_dense(bmm->dense_c, OUTPUT_BYTES, count, bmm->m, bmm->n);
	const struct ork_options options = ork_compat_options(bmm->ctx, 0);
	struct ork_weight_source sources[ROUND_TASKS];
	uint64_t start_ns = ork_compat_now_ns();
	struct ork_op ops[ROUND_TASKS];
	struct ork_report report;
	struct ork_error err;
	int ret;

	ork_compat_copy(&dense_a, &a);
	for (int i = 0; i < count; i++) {
		struct view b = ork_compat_slice(&bmm->views[B_VIEW], first + i, 1);

		sources[i] = (struct ork_weight_source){ .type = bmm->type,
							 .k = bmm->k,
							 .n = bmm->n,
							 .data = b.base,
							 .k_stride = b.stride[1],
							 .n_stride = b.stride[2] };
		ops[i] = (struct ork_op){
			.b = &sources[i],
			.m = bmm->m,
			.a = ork_compat_slice(&dense_a, i, 1).base,
			.c = ork_compat_slice(&dense_c, i, 1).base,
		};
	}
	ret = ork_matmul_with(bmm->ctx->native, ops, count, &options, NULL, NULL, &report, &err);
	ork_compat_account(start_ns, start_ns, &report);
	if (ret)
		return ork_compat_fail_native(bmm->call, &err);
	ork_compat_copy(&c, &dense_c);
	return 0;
}

static int run_rounds(struct bmm *bmm)
{
	size_t input_bytes = ork_compat_input_bytes(bmm->type);
	size_t a_bytes = input_bytes * bmm->m * bmm->k, b_bytes = input_bytes * bmm->k * bmm->n;
	size_t c_bytes = (size_t)OUTPUT_BYTES * bmm->m * bmm->n;
	size_t fit = MAX(1, ROUND_BYTES / (a_bytes + b_bytes + c_bytes));
	int round = (int)MIN(fit, MIN(ROUND_TASKS, (size_t)bmm->count));
	int rc;

	bmm->dense_a = ork_compat_alloc(bmm->call, round, a_bytes);
	bmm->dense_c = bmm->dense_a ? ork_compat_alloc(bmm->call, round, c_bytes) : NULL;
	rc = bmm->dense_c ? 0 : RC_FAILED;
	for (int left = bmm->count; !rc && left > 0; left -= round)
		rc = run_round(bmm, bmm->count - left, MIN(round, left));
	free(bmm->dense_a);
	free(bmm->dense_c);
	return rc;
}

static int check(const struct bmm *bmm)
{
	const struct view *b = &bmm->views[B_VIEW];
	const char *call = bmm->call;

	if (ork_compat_check_size(call, "nbatch", bmm->count) ||
	    ork_compat_check_size(call, "M", bmm->m) || ork_compat_check_size(call, "K", bmm->k) ||
	    ork_compat_check_size(call, "N", bmm->n) ||
	    ork_compat_check_pointer(call, "A", bmm->views[A_VIEW].base) ||
	    ork_compat_check_pointer(call, "B", b->base) ||
	    ork_compat_check_pointer(call, "C", bmm->views[C_VIEW].base))
		return RC_ARGUMENT;
	/* libork would take these for a dense B. */
	if (!b->stride[1] && !b->stride[2] && (bmm->k > 1 || bmm->n > 1))
		return ork_compat_fail(call, RC_ARGUMENT, "bs_k and bs_n are both 0");
	if (ork_compat_overlaps(&bmm->views[C_VIEW], bmm->views, C_VIEW))
		return ork_compat_fail(call, RC_FAILED, "C overlaps A or B");
	return ork_compat_check_device(call, bmm->ctx);
}

static void set_strides(struct view *view, long matrix, long row, long column)
{
	if (!view->base)
		return;
	view->stride[0] = matrix;
	view->stride[1] = row;
	view->stride[2] = column;
}

/* @s is NULL for dense operands. */
static int multiply(const char *call, ork_npu *ctx, enum ork_type type, int count, int m, int k,
		    int n, const void *a, const void *b, void *c, const ork_bmm_strides *s)
{
	size_t input_bytes = ork_compat_input_bytes(type);
	struct bmm bmm = {
		.call = call, .ctx = ctx, .type = type, .count = count, .m = m, .k = k, .n = n
	};
	int rc;

	bmm.views[A_VIEW] = ork_compat_dense(a, input_bytes, count, m, k);
	bmm.views[B_VIEW] = ork_compat_dense(b, input_bytes, count, k, n);
	bmm.views[C_VIEW] = ork_compat_dense(c, OUTPUT_BYTES, count, m, n);
	if (s) {
		set_strides(&bmm.views[A_VIEW], s->abs, s->as_m, s->as_k);
		set_strides(&bmm.views[B_VIEW], s->bbs, s->bs_k, s->bs_n);
		set_strides(&bmm.views[C_VIEW], s->cbs, s->cs_m, s->cs_n);
	}
	ork_compat_sync(ctx, bmm.views, VIEWS);
	rc = check(&bmm);
	/* The strides may be what is wrong with a refused call. */
	if (rc)
		bmm.views[C_VIEW] = ork_compat_head(&bmm.views[C_VIEW]);
	else
		rc = run_rounds(&bmm);
	if (rc)
		ork_compat_poison(&bmm.views[C_VIEW], ork_compat_poison_bits(type == ORK_F16),
				  bmm.views, C_VIEW);
	ork_compat_sync(ctx, &bmm.views[C_VIEW], 1);
	return rc;
}

int ork_i8_bmm(ork_npu *ctx, int nbatch, int M, int K, int N, const int8_t *A, const int8_t *B,
	       int32_t *C)
{
	return multiply(__func__, ctx, ORK_I8, nbatch, M, K, N, A, B, C, NULL);
}

int ork_i4_bmm(ork_npu *ctx, int nbatch, int M, int K, int N, const int8_t *A, const int8_t *B,
	       int32_t *C)
{
	return multiply(__func__, ctx, ORK_I4, nbatch, M, K, N, A, B, C, NULL);
}

int ork_bmm_fp16(ork_npu *ctx, int nbatch, int M, int K, int N, const ork_f16 *A, const ork_f16 *B,
		 float *C)
{
	return multiply(__func__, ctx, ORK_F16, nbatch, M, K, N, A, B, C, NULL);
}

int ork_i8_bmm_strided(ork_npu *ctx, int nbatch, int M, int K, int N, const int8_t *A,
		       const int8_t *B, int32_t *C, const ork_bmm_strides *s)
{
	return multiply(__func__, ctx, ORK_I8, nbatch, M, K, N, A, B, C, s);
}

int ork_i4_bmm_strided(ork_npu *ctx, int nbatch, int M, int K, int N, const int8_t *A,
		       const int8_t *B, int32_t *C, const ork_bmm_strides *s)
{
	return multiply(__func__, ctx, ORK_I4, nbatch, M, K, N, A, B, C, s);
}

int ork_bmm_fp16_strided(ork_npu *ctx, int nbatch, int M, int K, int N, const ork_f16 *A,
			 const ork_f16 *B, float *C, const ork_bmm_strides *s)
{
	return multiply(__func__, ctx, ORK_F16, nbatch, M, K, N, A, B, C, s);
}
