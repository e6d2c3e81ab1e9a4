// SPDX-License-Identifier: MIT
#include "api/matmul.h"

#include <stdlib.h>

#include "api/op.h"

static int check_batch(const struct ork_context *context, const struct ork_op *ops, size_t count,
		       const struct ork_hint *hint, struct ork_error *err)
{
	struct ork_error cause;

	if (hint && RESERVED_USED(hint))
		return ork_fail(err, -EINVAL, "the hint's reserved fields are not zero");
	if (count && !ops)
		return ork_fail(err, -EINVAL, "a batch of %zu has no matmuls", count);
	for (size_t i = 0; i < count; i++) {
		int ret = ork_op_check(context, &ops[i], count == 1 ? err : &cause);

		if (ret)
			return count == 1 ? ret
					  : ork_fail(err, ret, "matmul %zu: %s", i, cause.message);
	}
	return 0;
}

static void start(struct ork_run *run, const struct ork_hint *hint)
{
	TAILQ_INSERT_TAIL(&run->context->runs, run, link);
	ork_feed(run->context);
	ork_look_ahead(run, hint);
}

static void forget(struct ork_run *run)
{
	TAILQ_REMOVE(&run->context->runs, run, link);
	free(run->carry);
}

static int finish(struct ork_run *run, struct ork_report *report, struct ork_error *err)
{
	while (run->in_flight || run->next < run->count) {
		ork_retire(run->context);
		ork_feed(run->context);
		ork_look_ahead(run, NULL);
	}
	forget(run);
	if (report)
		*report = run->report;
	if (run->status && err)
		*err = run->error;
	return run->status;
}

int ork_matmul_batch(struct ork_context *context, const struct ork_op *ops, size_t count,
		     const struct ork_hint *hint, struct ork_report *report, struct ork_error *err)
{
	int ret = check_batch(context, ops, count, hint, err);
	struct ork_run run;

	if (report)
		*report = (struct ork_report){ 0 };
	if (ret)
		return ret;
	pthread_mutex_lock(&context->run_lock);
	ork_run_init(&run, context, ops, count);
	run.waited = !hint || (!hint->weight && !hint->span);
	start(&run, hint);
	ret = finish(&run, report, err);
	pthread_mutex_unlock(&context->run_lock);
	return ret;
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
	int ret = check_batch(context, ops, count, hint, err);
	struct ork_run *new;
	struct ork_op *copy;

	*run = NULL;
	if (ret)
		return ret;
	new = malloc(sizeof(*new) + count * sizeof(*ops));
	if (!new)
		return ork_out_of_memory(err);
	copy = (struct ork_op *)(new + 1);
	for (size_t i = 0; i < count; i++)
		copy[i] = ops[i];
	pthread_mutex_lock(&context->run_lock);
	ork_run_init(new, context, copy, count);
	new->background = true;
	start(new, hint);
	pthread_mutex_unlock(&context->run_lock);
	*run = new;
	return 0;
}

int ork_run_wait(struct ork_run *run, struct ork_report *report, struct ork_error *err)
{
	struct ork_context *context = run->context;
	int ret;

	pthread_mutex_lock(&context->run_lock);
	ret = finish(run, report, err);
	pthread_mutex_unlock(&context->run_lock);
	free(run);
	return ret;
}

void ork_runs_abandon(struct ork_context *context)
{
	struct ork_run *next;

	ork_flight_discard(context);
	for (struct ork_run *run = TAILQ_FIRST(&context->runs); run; run = next) {
		next = TAILQ_NEXT(run, link);
		forget(run);
		free(run);
	}
}
