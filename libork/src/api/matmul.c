// SPDX-License-Identifier: MIT
/* The calls that run ops. */
#include "api/api.h"
#include "exec/run.h"

/* A call with no more ops than this allocates nothing. */
#define INLINE_GEMMS 16

/* The arguments of any of them. */
struct call {
	struct ork_context *context;
	const void *ops;
	size_t count;
	bool linear;
	const struct ork_options *options;
	const struct ork_threads *threads;
	const struct ork_hint *hint;
};

static int check_call(const struct call *call, struct ork_error *err)
{
	if (call->hint && RESERVED_USED(call->hint, 0))
		return ork_fail(err, -EINVAL, "the hint's reserved fields are not zero");
	if (call->count && !call->ops)
		return ork_fail(err, -EINVAL, "a batch of %zu has no matmuls", call->count);
	if (ork_options_check(call->options, err))
		return -EINVAL;
	return ork_device_check_owner(call->context->device, "run a matmul", err);
}

/* NULL if the hint names nothing. What makes no sense in it is ignored. */
static struct ork_next_run *read_hint(struct ork_next_run *next, const struct call *call)
{
	const struct ork_hint *hint = call->hint;

	if (!hint || (!hint->weight && !hint->span))
		return NULL;
	if (!hint->weight || hint->weight->context != call->context ||
	    ork_gemm_init(&next->gemm, &hint->weight->b, hint->m, hint->flags, NULL))
		next->gemm.b = NULL;
	next->span = hint->span;
	next->span_bytes = hint->span_bytes;
	return next;
}

#define ORDER_OF(gemm)                                                              \
	{                                                                           \
		(gemm)->b->desc.type, (gemm)->m_padded, (uintptr_t)(gemm)->a.index, \
			(uintptr_t)(gemm)->a.data, (uintptr_t)(gemm)->c.data        \
	}

/* Layers of one type and height then share a chain, and those with one list of rows their A. */
static int by_kind(const void *one, const void *other)
{
	const struct ork_gemm *x = one, *y = other;
	const uintptr_t xs[] = ORDER_OF(x), ys[] = ORDER_OF(y);

	for (size_t i = 0; i < ARRAY_SIZE(xs); i++)
		if (xs[i] != ys[i])
			return xs[i] < ys[i] ? -1 : 1;
	return 0;
}

static int init_run(struct ork_run *run, struct ork_gemm *gemms, const struct call *call,
		    struct ork_error *err)
{
	ork_op_reader *read = call->linear ? ork_read_linear_op : ork_read_op;
	bool collide = false, sorts = false;
	struct ork_error cause;
	size_t used = 0;
	int ret = 0;

	for (size_t i = 0; !ret && i < call->count; i++) {
		struct ork_gemm *gemm = &gemms[used];

		gemm->b = NULL;
		if (read(gemm, call->context, call->ops, i, call->threads, &cause))
			ret = ork_fail_item(err, &cause, call->linear ? "op" : "matmul", i,
					    call->count);
		sorts |= call->linear && gemm->b &&
			 (gemm->a.index || gemm->c.index ||
			  gemm->b->desc.type != gemms->b->desc.type);
		used += gemm->b != NULL;
	}
	if (!ret)
		ret = ork_check_overlap(gemms, used, call->linear ? NULL : &collide, err);
	while (ret && used)
		ork_weight_put(ork_weight_of(gemms[--used].b));
	if (ret)
		return ret;
	if (sorts)
		qsort(gemms, used, sizeof(*gemms), by_kind);
	ork_run_init(run, call->context, gemms, used, call->options, collide);
	run->threads = call->threads;
	return 0;
}

static int run_call(const struct call *call, struct ork_report *report, struct ork_error *err)
{
	struct ork_gemm few[INLINE_GEMMS], *gemms;
	int ret = check_call(call, err);
	struct ork_next_run next;
	struct ork_run run;

	if (report)
		*report = (struct ork_report){ 0 };
	if (ret)
		return ret;
	gemms = call->count > INLINE_GEMMS ? calloc(call->count, sizeof(*gemms)) : few;
	ret = gemms ? init_run(&run, gemms, call, err) : ork_out_of_memory(err);
	if (!ret) {
		ork_run_through(&run, read_hint(&next, call));
		ret = ork_run_conclude(&run, report, err);
	}
	if (gemms != few)
		free(gemms);
	return ret;
}

int ork_matmul_with(struct ork_context *context, const struct ork_op *ops, size_t count,
		    const struct ork_options *options, const struct ork_threads *threads,
		    const struct ork_hint *hint, struct ork_report *report, struct ork_error *err)
{
	return run_call(&(struct call){ context, ops, count, false, options, threads, hint },
			report, err);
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

int ork_linear_run(struct ork_context *context, const struct ork_linear_op *ops, size_t count,
		   const struct ork_threads *threads, struct ork_report *report,
		   struct ork_error *err)
{
	return run_call(&(struct call){ context, ops, count, true, .threads = threads }, report,
			err);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written through the op */
int ork_linear_apply(const struct ork_linear *layer, size_t m, const float *a, float *c,
		     struct ork_error *err)
{
	struct ork_linear_op op = { .layer = layer, .m = m, .a = a, .c = c };

	if (!layer)
		return ork_fail(err, -EINVAL, "an op needs a layer");
	return ork_linear_run(((const struct ork_weight *)layer)->context, &op, 1, NULL, NULL, err);
}

int ork_run_start(struct ork_context *context, const struct ork_op *ops, size_t count,
		  const struct ork_hint *hint, struct ork_run **run, struct ork_error *err)
{
	const struct call call = { context, ops, count, .hint = hint };
	int ret = check_call(&call, err);
	struct ork_next_run next;
	struct ork_run *new;

	*run = NULL;
	if (ret)
		return ret;
	new = malloc(sizeof(*new) + count * sizeof(struct ork_gemm));
	ret = new ? init_run(new, (struct ork_gemm *)(new + 1), &call, err)
		  : ork_out_of_memory(err);
	if (ret) {
		free(new);
		return ret;
	}
	ork_run_detach(new, read_hint(&next, &call));
	*run = new;
	return 0;
}

int ork_run_wait(struct ork_run *run, struct ork_report *report, struct ork_error *err)
{
	int ret;

	ork_run_join(run);
	ret = ork_run_conclude(run, report, err);
	free(run);
	return ret;
}
