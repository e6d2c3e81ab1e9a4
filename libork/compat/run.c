// SPDX-License-Identifier: MIT
/* Every run is a batch: checked, handed to libork, and poisoned if anything fails. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "compat.h"

struct task {
	ork_w *w;
	int m;
	const void *a;
	void *c;
	int cstride;
};

/* What the application asked for. */
struct batch {
	const char *call;
	ork_npu *ctx;
	enum ork_type type;
	int count;
	const void *tasks;
	struct task (*read)(const void *tasks, int index);
	int core_bound;
	bool scaled;
	const float *a_scales;
	const float *b_scales;
};

/* A batch on its way, whether or not the application waits at once. */
struct ork_async {
	const char *call;
	ork_npu *ctx;
	int rc;
	int core_bound;
	uint32_t poison;
	size_t count;
	struct view *views; /* each task's A, then each task's C */
	struct ork_run *run;
	uint64_t start_ns;
	uint64_t checked_ns;
	LIST_ENTRY(ork_async) link; /* from its start to its wait */
	struct ork_op ops[];
};

static int at_most(int cores, int bound)
{
	return bound > 0 && bound < cores ? bound : cores;
}

struct ork_options ork_compat_options(const ork_npu *ctx, int bound)
{
	int cores = at_most(at_most(ctx->cores, ctx->core_limit), ctx->core_budget);

	return (struct ork_options){ .cores = at_most(cores, bound), .check = ctx->check };
}

static struct task read_task(const void *tasks, int index)
{
	return ((const struct task *)tasks)[index];
}

static struct task read_i8(const void *tasks, int index)
{
	const ork_mm_task_i8 *task = (const ork_mm_task_i8 *)tasks + index;

	return (struct task){ task->w, task->M, task->A, task->C, task->cstride };
}

static struct task read_i4(const void *tasks, int index)
{
	const ork_mm_task_i4 *task = (const ork_mm_task_i4 *)tasks + index;

	return (struct task){ task->w, task->M, task->A, task->C, 0 };
}

static struct task read_f16(const void *tasks, int index)
{
	const ork_mm_task_f16 *task = (const ork_mm_task_f16 *)tasks + index;

	return (struct task){ task->w, task->M, task->A, task->C, 0 };
}

static struct batch batch_of(const char *call, ork_npu *ctx, enum ork_type type, const void *tasks,
			     int count, struct task (*read)(const void *tasks, int index))
{
	return (struct batch){
		.call = call, .ctx = ctx, .type = type, .count = count, .tasks = tasks, .read = read
	};
}

static uint32_t poison_of(const struct batch *batch)
{
	return ork_compat_poison_bits(batch->scaled || batch->type == ORK_F16);
}

/* Where a task's A and C lie, as far as its arguments tell. */
static void locate(const struct batch *batch, int index, struct view *a, struct view *c)
{
	struct task task = batch->read(batch->tasks, index);
	const struct weight *weight = ork_compat_find(task.w);
	int k = weight ? (int)weight->info.k : 0, n = weight ? (int)weight->info.n : 0;

	*a = ork_compat_dense(task.a, ork_compat_input_bytes(batch->type), 1, task.m, k);
	*c = ork_compat_dense(task.c, OUTPUT_BYTES, 1, task.m, n);
	if (c->base && task.cstride > n)
		c->stride[1] = task.cstride;
}

static int check_task(const char *call, const struct batch *batch, int index, struct ork_op *op)
{
	struct task task = batch->read(batch->tasks, index);
	const struct weight *weight = ork_compat_find(task.w);

	if (ork_compat_check_weight(call, batch->ctx, weight, batch->type) ||
	    ork_compat_check_size(call, "M", task.m) ||
	    ork_compat_check_pointer(call, "A", task.a) ||
	    ork_compat_check_pointer(call, "C", task.c))
		return RC_ARGUMENT;
	if (task.cstride && task.cstride < (int)weight->info.n)
		return ork_compat_fail(call, RC_ARGUMENT,
				       "cstride is %d, below N of %u; set it to 0 for a dense C",
				       task.cstride, weight->info.n);
	if (batch->scaled && (ork_compat_check_pointer(call, "aScale", batch->a_scales) ||
			      ork_compat_check_pointer(call, "bScale", batch->b_scales)))
		return RC_ARGUMENT;
	*op = (struct ork_op){
		.weight = weight->native,
		.m = task.m,
		.flags = batch->scaled ? ORK_OP_SCALED : 0,
		.a = task.a,
		.c = task.c,
		.c_stride = task.cstride,
		.a_scales = batch->a_scales,
		.b_scales = batch->b_scales,
	};
	batch->ctx->active_domain = weight->domain;
	return 0;
}

static int check_batch(const struct batch *batch, struct ork_async *job)
{
	const char *call = batch->call;
	char task_call[80];
	int rc;

	rc = ork_compat_check_device(call, batch->ctx) ?:
		     ork_compat_check_size(call, "the number of tasks", batch->count) ?:
		     ork_compat_check_pointer(call, "the task array", batch->tasks);
	for (int i = 0; !rc && i < (int)job->count; i++) {
		if (batch->count > 1) {
			snprintf(task_call, sizeof(task_call), "%s: task %d", batch->call, i);
			call = task_call;
		}
		rc = check_task(call, batch, i, &job->ops[i]);
	}
	return rc;
}

/* NULL, with C poisoned, only if memory ran out. Other failures wait in the job. */
static struct ork_async *prepare(const struct batch *batch)
{
	size_t count = batch->tasks && batch->count > 0 ? batch->count : 0;
	size_t task_bytes = sizeof(struct ork_op) + 2 * sizeof(struct view);
	uint64_t start_ns = ork_compat_now_ns();
	struct ork_async *job = ork_compat_alloc(batch->call, 1, sizeof(*job) + count * task_bytes);

	if (!job) {
		for (size_t i = 0; i < count; i++) {
			struct view a, c;

			locate(batch, (int)i, &a, &c);
			c = ork_compat_head(&c);
			ork_compat_poison(&c, poison_of(batch), &a, 1);
		}
		return NULL;
	}
	job->call = batch->call;
	job->ctx = batch->ctx;
	job->core_bound = batch->core_bound;
	job->poison = poison_of(batch);
	job->count = count;
	job->views = (struct view *)&job->ops[count];
	job->start_ns = start_ns;
	for (size_t i = 0; i < count; i++)
		locate(batch, (int)i, &job->views[i], &job->views[count + i]);
	job->rc = check_batch(batch, job);
	ork_compat_sync(job->ctx, job->views, 2 * count);
	job->checked_ns = ork_compat_now_ns();
	return job;
}

/* libork refuses a C that overlaps an A as a bad argument, for which ork-driver gives -1. */
static int fail_run(const struct ork_async *job, const struct ork_error *err)
{
	int rc = ork_compat_fail_native(job->call, err);

	for (size_t i = 0; rc == RC_ARGUMENT && i < job->count; i++)
		if (ork_compat_overlaps(&job->views[job->count + i], job->views, job->count))
			rc = RC_FAILED;
	return rc;
}

/* Runs the job, or waits if it has been started, and frees it. */
static int finish(struct ork_async *job)
{
	struct ork_report report = { 0 };
	struct ork_error err;
	int rc = job->rc;

	if (!rc) {
		const struct ork_options options = ork_compat_options(job->ctx, job->core_bound);

		if (job->run ? ork_run_wait(job->run, &report, &err)
			     : ork_matmul_with(job->ctx->native, job->ops, job->count, &options,
					       NULL, NULL, &report, &err))
			rc = fail_run(job, &err);
		ork_compat_account(job->start_ns, job->checked_ns, &report);
	}
	for (size_t i = 0; rc && i < job->count; i++) {
		const struct view *whole = &job->views[job->count + i];
		/* Some callers leave cstride unset, and that may be why the run never began. */
		struct view c = report.submits ? *whole : ork_compat_head(whole);

		ork_compat_poison(&c, job->poison, job->views, job->count);
	}
	ork_compat_sync(job->ctx, &job->views[job->count], job->count);
	free(job);
	return rc;
}

static int run(struct batch batch)
{
	struct ork_async *job = prepare(&batch);

	return job ? finish(job) : RC_FAILED;
}

static ork_async *start(struct batch batch)
{
	struct ork_async *job = prepare(&batch);
	struct ork_error err;

	if (job && !job->rc &&
	    ork_run_start(job->ctx->native, job->ops, job->count, NULL, &job->run, &err))
		job->rc = fail_run(job, &err);
	if (job && job->ctx) {
		pthread_mutex_lock(&job->ctx->lock);
		LIST_INSERT_HEAD(&job->ctx->started, job, link);
		pthread_mutex_unlock(&job->ctx->lock);
	}
	return job;
}

int ork_async_wait(ork_async *h)
{
	if (!h)
		return ork_compat_fail(__func__, RC_FAILED, "the run was never started");
	if (h->ctx) {
		pthread_mutex_lock(&h->ctx->lock);
		LIST_REMOVE(h, link);
		pthread_mutex_unlock(&h->ctx->lock);
	} else if (!h->rc) {
		h->rc = ork_compat_fail(h->call, RC_FAILED,
					"the context was freed before the wait");
	}
	return finish(h);
}

void ork_compat_abandon_runs(ork_npu *ctx)
{
	for (ork_async *job = LIST_FIRST(&ctx->started); job; job = LIST_NEXT(job, link)) {
		struct view *c = &job->views[job->count];

		job->ctx = NULL;
		/* A C that goes with the context leaves the wait nothing to poison. */
		for (size_t i = 0; i < job->count; i++)
			if (ork_compat_in_buffer(ctx, &c[i]))
				c[i].size[2] = 0;
	}
}

int ork_npu_last_async_cpu(ork_npu *ctx)
{
	(void)ctx;
	return -1;
}

static int run_one(const char *call, ork_npu *ctx, enum ork_type type, struct task task)
{
	return run(batch_of(call, ctx, type, &task, 1, read_task));
}

int ork_i8_mm_run(ork_npu *ctx, ork_w *w, int M, const int8_t *A, int32_t *C)
{
	return run_one(__func__, ctx, ORK_I8, (struct task){ w, M, A, C, 0 });
}

int ork_i4_mm_run(ork_npu *ctx, ork_w *w, int M, const int8_t *A, int32_t *C)
{
	return run_one(__func__, ctx, ORK_I4, (struct task){ w, M, A, C, 0 });
}

int ork_f16_mm_run(ork_npu *ctx, ork_w *w, int M, const ork_f16 *A, float *C)
{
	return run_one(__func__, ctx, ORK_F16, (struct task){ w, M, A, C, 0 });
}

static int run_grouped(const char *call, ork_npu *ctx, enum ork_type type, struct task task,
		       const float *a_scales, const float *b_scales)
{
	struct batch batch = batch_of(call, ctx, type, &task, 1, read_task);

	batch.scaled = true;
	batch.a_scales = a_scales;
	batch.b_scales = b_scales;
	return run(batch);
}

int ork_i8_mm_run_grouped(ork_npu *ctx, ork_w *w, int M, const int8_t *A, const float *aScale,
			  const float *bScale, float *C)
{
	return run_grouped(__func__, ctx, ORK_I8, (struct task){ w, M, A, C, 0 }, aScale, bScale);
}

int ork_i4_mm_run_grouped(ork_npu *ctx, ork_w *w, int M, const int8_t *A, const float *aScale,
			  const float *bScale, float *C)
{
	return run_grouped(__func__, ctx, ORK_I4, (struct task){ w, M, A, C, 0 }, aScale, bScale);
}

int ork_i8_mm_run_chain(ork_npu *ctx, int S, const ork_mm_task_i8 *tasks)
{
	return run(batch_of(__func__, ctx, ORK_I8, tasks, S, read_i8));
}

int ork_i4_mm_run_chain(ork_npu *ctx, int S, const ork_mm_task_i4 *tasks)
{
	return run(batch_of(__func__, ctx, ORK_I4, tasks, S, read_i4));
}

int ork_f16_mm_run_stream(ork_npu *ctx, int S, const ork_mm_task_f16 *tasks)
{
	return run(batch_of(__func__, ctx, ORK_F16, tasks, S, read_f16));
}

int ork_i4_mm_run_experts(ork_npu *ctx, const ork_mm_task_i4 *ex, int ntask, int nc)
{
	struct batch batch = batch_of(__func__, ctx, ORK_I4, ex, ntask, read_i4);

	batch.core_bound = nc;
	return run(batch);
}

static ork_async *start_one(const char *call, ork_npu *ctx, enum ork_type type, struct task task)
{
	return start(batch_of(call, ctx, type, &task, 1, read_task));
}

ork_async *ork_mm_run_async(ork_npu *ctx, ork_w *w, int M, const ork_f16 *A, float *C)
{
	return start_one(__func__, ctx, ORK_F16, (struct task){ w, M, A, C, 0 });
}

ork_async *ork_i8_mm_run_async(ork_npu *ctx, ork_w *w, int M, const int8_t *A, int32_t *C)
{
	return start_one(__func__, ctx, ORK_I8, (struct task){ w, M, A, C, 0 });
}

ork_async *ork_i4_mm_run_async(ork_npu *ctx, ork_w *w, int M, const int8_t *A, int32_t *C)
{
	return start_one(__func__, ctx, ORK_I4, (struct task){ w, M, A, C, 0 });
}

ork_async *ork_i8_mm_run_chain_async(ork_npu *ctx, int S, const ork_mm_task_i8 *tasks)
{
	return start(batch_of(__func__, ctx, ORK_I8, tasks, S, read_i8));
}

ork_async *ork_i4_mm_run_chain_async(ork_npu *ctx, int S, const ork_mm_task_i4 *tasks)
{
	return start(batch_of(__func__, ctx, ORK_I4, tasks, S, read_i4));
}

static int count_programs(struct ork_plan *plan, uint64_t *total, struct ork_error *err)
{
	for (size_t i = 0; i < ork_plan_chain_count(plan); i++) {
		struct ork_plan_chain chain;

		if (ork_plan_get_chain(plan, i, &chain, err))
			return err->code;
		for (int core = 0; core < ORK_MAX_CORES; core++)
			*total += chain.task_count[core];
	}
	return 0;
}

int ork_f16_mm_plan(const ork_npu *ctx, int M, int K, int N, int *programs)
{
	const struct ork_shape shape = { .type = ORK_F16, .m = M, .k = K, .n = N };
	struct ork_options options = ctx ? ork_compat_options(ctx, 0) : (struct ork_options){ 0 };
	struct ork_plan *plan = NULL;
	struct ork_error err;
	uint64_t total = 0;
	int rc;

	rc = ork_compat_check_pointer(__func__, "the context", ctx) ?:
		     ork_compat_check_size(__func__, "M", M) ?:
		     ork_compat_check_size(__func__, "K", K) ?:
		     ork_compat_check_size(__func__, "N", N);
	if (!rc &&
	    (ork_plan_create(&shape, &options, &plan, &err) || count_programs(plan, &total, &err)))
		rc = ork_compat_fail_native(__func__, &err);
	ork_plan_destroy(plan);
	if (programs)
		*programs = total < INT_MAX ? (int)total : INT_MAX;
	return rc;
}
