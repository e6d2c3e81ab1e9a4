// SPDX-License-Identifier: MIT
/* The calls that run matmuls. */
#include "api/overlap.h"
#include "exec/run.h"

/* A call with no more ops than this allocates nothing. */
#define INLINE_GEMMS 16

static int conclude(const struct ork_run *run, struct ork_report *report, struct ork_error *err)
{
	if (report)
		*report = run->report;
	if (run->status && err)
		*err = run->error;
	return run->status;
}

static int check_call(const struct ork_context *context, const void *ops, size_t count,
		      const struct ork_hint *hint, struct ork_report *report, struct ork_error *err)
{
	if (report)
		*report = (struct ork_report){ 0 };
	if (hint && RESERVED_USED(hint))
		return ork_fail(err, -EINVAL, "the hint's reserved fields are not zero");
	if (count && !ops)
		return ork_fail(err, -EINVAL, "a batch of %zu has no matmuls", count);
	return ork_device_check_owner(context->device, "run a matmul", err);
}

/* NULL if the hint names nothing. What makes no sense in it is ignored. */
static struct ork_next_run *next_run_of(struct ork_next_run *hinted,
					const struct ork_context *context,
					const struct ork_hint *hint)
{
	if (!hint || (!hint->weight && !hint->span))
		return NULL;
	if (!hint->weight || hint->weight->context != context ||
	    ork_gemm_init(&hinted->gemm, (struct ork_packed_b *)&hint->weight->b, hint->m,
			  hint->flags, NULL))
		hinted->gemm.b = NULL;
	hinted->span = hint->span;
	hinted->span_bytes = hint->span_bytes;
	return hinted;
}

static int init_run(struct ork_run *run, struct ork_gemm *gemms, struct ork_context *context,
		    const struct ork_op *ops, size_t count, const struct ork_options *options,
		    struct ork_error *err)
{
	struct ork_error cause;
	bool collide = false;
	int ret;

	for (size_t i = 0; i < count; i++)
		if (ork_gemm_of_op(&gemms[i], context, &ops[i], &cause))
			return ork_fail_item(err, &cause, "matmul", i, count);
	ret = ork_check_overlap(gemms, count, &collide, err);
	if (!ret)
		ork_run_init(run, context, gemms, count, options, collide);
	return ret;
}

int ork_matmul_with(struct ork_context *context, const struct ork_op *ops, size_t count,
		    const struct ork_options *options, const struct ork_threads *threads,
		    const struct ork_hint *hint, struct ork_report *report, struct ork_error *err)
{
	struct ork_gemm few[INLINE_GEMMS], *gemms;
	int ret = check_call(context, ops, count, hint, report, err);
	struct ork_next_run hinted;
	struct ork_run run;

	if (!ret)
		ret = ork_options_check(options, err);
	if (ret)
		return ret;
	gemms = count > INLINE_GEMMS ? calloc(count, sizeof(*gemms)) : few;
	if (!gemms)
		return ork_out_of_memory(err);
	ret = init_run(&run, gemms, context, ops, count, options, err);
	if (!ret) {
		run.threads = threads;
		ork_run_through(&run, next_run_of(&hinted, context, hint));
		ret = conclude(&run, report, err);
	}
	if (gemms != few)
		free(gemms);
	return ret;
}

int ork_matmul_batch(struct ork_context *context, const struct ork_op *ops, size_t count,
		     const struct ork_hint *hint, struct ork_report *report, struct ork_error *err)
{
	return ork_matmul_with(context, ops, count, NULL, NULL, hint, report, err);
}

int ork_matmul(struct ork_context *context, const struct ork_weight *weight, uint32_t m,
	       const void *a, void *c, struct ork_error *err)
{
	struct ork_op op = { .weight = weight, .m = m, .a = a, .c = c };

	return ork_matmul_batch(context, &op, 1, NULL, NULL, err);
}

int ork_run_start(struct ork_context *context, const struct ork_op *ops, size_t count,
		  const struct ork_hint *hint, struct ork_run **run, struct ork_error *err)
{
	int ret = check_call(context, ops, count, hint, NULL, err);
	struct ork_next_run hinted;
	struct ork_run *new;

	*run = NULL;
	if (ret)
		return ret;
	new = malloc(sizeof(*new) + count * sizeof(struct ork_gemm));
	if (!new)
		return ork_out_of_memory(err);
	ret = init_run(new, (struct ork_gemm *)(new + 1), context, ops, count, NULL, err);
	if (ret) {
		free(new);
		return ret;
	}
	ork_run_detach(new, next_run_of(&hinted, context, hint));
	*run = new;
	return 0;
}

int ork_run_wait(struct ork_run *run, struct ork_report *report, struct ork_error *err)
{
	int ret;

	ork_run_join(run);
	ret = conclude(run, report, err);
	free(run);
	return ret;
}

/* Experts of one height then share a chain, and those with one list of rows their A. */
static int by_height(const void *one, const void *other)
{
	const struct ork_gemm *x = one, *y = other;
	const uintptr_t xs[] = { ork_padded_rows(x, x->m), (uintptr_t)x->a.index,
				 (uintptr_t)x->c.data };
	const uintptr_t ys[] = { ork_padded_rows(y, y->m), (uintptr_t)y->a.index,
				 (uintptr_t)y->c.data };

	for (size_t i = 0; i < ARRAY_SIZE(xs); i++)
		if (xs[i] != ys[i])
			return xs[i] < ys[i] ? -1 : 1;
	return 0;
}

static int init_linear_run(struct ork_run *run, struct ork_gemm *gemms, struct ork_context *context,
			   const struct ork_linear_op *ops, size_t count, struct ork_error *err)
{
	struct ork_error cause;
	bool routed = false;
	size_t used = 0;
	int ret;

	for (size_t i = 0; i < count; i++) {
		if (ork_gemm_of_linear_op(&gemms[used], context, &ops[i], &cause))
			return ork_fail_item(err, &cause, "op", i, count);
		routed |= ops[i].a_rows || ops[i].c_rows;
		used += gemms[used].m > 0;
	}
	ret = used ? ork_check_overlap(gemms, used, NULL, err) : 0;
	if (ret)
		return ret;
	if (routed)
		qsort(gemms, used, sizeof(*gemms), by_height);
	ork_run_init(run, context, gemms, used, NULL, false);
	return 0;
}

int ork_linear_run(struct ork_context *context, const struct ork_linear_op *ops, size_t count,
		   const struct ork_threads *threads, struct ork_report *report,
		   struct ork_error *err)
{
	struct ork_gemm few[INLINE_GEMMS], *gemms;
	int ret = check_call(context, ops, count, NULL, report, err);
	struct ork_run run;

	if (ret)
		return ret;
	gemms = count > INLINE_GEMMS ? calloc(count, sizeof(*gemms)) : few;
	if (!gemms)
		return ork_out_of_memory(err);
	ret = init_linear_run(&run, gemms, context, ops, count, err);
	if (!ret) {
		run.threads = threads;
		ork_run_through(&run, NULL);
		ret = conclude(&run, report, err);
	}
	if (gemms != few)
		free(gemms);
	return ret;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written through the op */
int ork_linear_apply(const struct ork_linear *layer, size_t m, const float *a, float *c,
		     struct ork_error *err)
{
	struct ork_linear_op op = { .layer = layer, .m = m, .a = a, .c = c };

	if (!layer)
		return ork_fail(err, -EINVAL, "an op needs a layer");
	return ork_linear_run(layer->weight.context, &op, 1, NULL, NULL, err);
}
