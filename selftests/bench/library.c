// SPDX-License-Identifier: GPL-2.0-only
/* The arms that use libork as an application does. */
#include "../../libork/compat/ork_npu.h"
#include "arms.h"
#include "bench.h"

struct library {
	const struct workload *work;
	bool hints;
	struct ork_context *context;
	struct ork_op ops[MAX_OPS];
	ork_npu *npu;
	ork_mm_task_i8 tasks[MAX_OPS];
};

static void call_libork(void *state)
{
	struct arm *arm = state;
	const struct library *lib = arm->state;
	const size_t *first = lib->work->first;
	struct ork_error err;

	for (size_t i = 0; i < lib->work->batches && !arm->failed; i++) {
		const struct ork_op *next = &lib->ops[first[i + 1] % lib->work->count];
		struct ork_hint hint = { .weight = next->weight,
					 .m = next->m,
					 .flags = next->flags };

		arm->failed =
			ork_matmul_batch(lib->context, lib->ops + first[i], first[i + 1] - first[i],
					 lib->hints ? &hint : NULL, NULL, &err);
		if (arm->failed)
			fprintf(stderr, "ork-bench: %s\n", err.message);
	}
}

static void call_compat(void *state)
{
	struct arm *arm = state;
	const struct library *lib = arm->state;
	const size_t *first = lib->work->first;

	for (size_t i = 0; i < lib->work->batches && !arm->failed; i++)
		arm->failed = ork_i8_mm_run_chain(lib->npu, (int)(first[i + 1] - first[i]),
						  lib->tasks + first[i]);
}

static void open_compat(struct library *lib)
{
	const struct workload *work = lib->work;

	lib->npu = ork_npu_init();
	MUST(lib->npu && work->recipe->type == ORK_I8);
	for (size_t i = 0; i < work->count; i++) {
		const struct ork_weight_source *b = &work->sources[i];
		const struct ork_op *op = &work->ops[i];
		ork_w *weight = ork_i8_mm_pack(lib->npu, (int)b->k, (int)b->n, b->data);

		MUST(weight);
		lib->tasks[i] = (ork_mm_task_i8){ weight, (int)op->m, op->a, op->c, 0 };
	}
}

static void close_library(struct arm *arm)
{
	struct library *lib = arm->state;

	if (lib->npu)
		ork_npu_free(lib->npu);
	if (lib->context != lib->work->context)
		ork_context_destroy(lib->context);
	free(lib);
}

void library_open(struct arm *arm, enum arm_id id, const struct workload *work)
{
	struct library *lib = must_alloc(1, sizeof(*lib));

	*arm = (struct arm){
		.state = lib,
		.batched = work->recipe->option_flags & ORK_OPTION_BATCH_FORM,
		.call = id == COMPAT ? call_compat : call_libork,
		.close = close_library,
	};
	lib->work = work;
	lib->hints = id == HINT;
	lib->context = work->context;
	memcpy(lib->ops, work->ops, sizeof(lib->ops));
	/* In a shared context, its checks would spare the other arms their samples. */
	if (id == CHECKED)
		lib->context = workload_pack(work, ORK_CHECK_ALWAYS, lib->ops);
	if (id == COMPAT)
		open_compat(lib);
}
