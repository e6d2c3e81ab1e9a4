// SPDX-License-Identifier: MIT
/* Readies the next run while the NPU works on this one. Nothing here can change a result. */
#include "exec/run.h"

/* A big core's L2. Prefetching more would evict what was fetched first. */
#define PREFETCH_BYTES (512 * KIB)

static struct ork_next_output output_of(const struct ork_pack *pack,
					const struct ork_chain_plan *plan)
{
	return (struct ork_next_output){ .space = pack->space, .bytes = plan->c_bytes };
}

/* A model runs its shapes in the same order, layer after layer. */
void ork_note_chain(struct ork_run *run, const struct ork_run_job *job)
{
	struct ork_context *context = run->context;
	uint64_t hash = job->cached->hash;
	struct ork_next_output *known = &context->next_outputs[hash % ORK_NEXT_OUTPUTS];

	ork_lock(context->device);
	if (!run->noted) {
		struct ork_next_output *last =
			&context->next_outputs[context->last_chain % ORK_NEXT_OUTPUTS];

		*last = output_of(job->pack, &job->plan);
		last->hash = context->last_chain;
	}
	run->noted = true;
	context->last_chain = hash;
	context->last_space = job->pack->space;
	if (!run->next_is_hinted)
		run->next = known->hash == hash ? *known : (struct ork_next_output){ 0 };
	ork_unlock(context->device);
}

/* A hint that cannot be met is no error: the run that it names will tell. */
static void ready_chain(struct ork_run *run, struct ork_gemm *gemm, struct ork_pack *pack)
{
	struct ork_planner planner;
	struct ork_chain_plan plan;
	struct ork_cached *cached;

	ork_start_planner(run, &planner, gemm, 1);
	if (ork_plan_pack(&planner, pack, NULL))
		return;
	ork_plan_chain(&planner, pack, &plan);
	if (!ork_cache_get(&run->context->chains, &plan, &cached, NULL))
		ork_cache_put(cached);
	run->next = output_of(pack, &plan);
	run->next_is_hinted = true;
}

void ork_follow_hint(struct ork_run *run, struct ork_next_run *hinted)
{
	struct ork_pipeline *spare = hinted->gemm.b ? ork_pipeline_take(run->context) : NULL;

	if (spare) {
		ready_chain(run, &hinted->gemm, spare->packs);
		ork_pipeline_give(run->context, spare);
	}
	for (size_t at = 0; hinted->span && at < MIN(hinted->span_bytes, PREFETCH_BYTES);
	     at += ORK_LINE_BYTES)
		__builtin_prefetch((const char *)hinted->span + at, 0, 2);
}

void ork_seed_next(struct ork_run *run)
{
	struct ork_workspaces *pool = &run->context->workspaces;
	struct ork_workspace *workspace;

	if (!run->next.bytes || ork_run_has_more(run) || run->pipeline->job_count != 1 ||
	    ork_job_at(run->pipeline, 0)->verdict != -EINPROGRESS)
		return;
	if (!ork_workspace_take(pool, run->next.space, DRM_ORK_BUFFER_OUTPUT, run->next.bytes,
				&workspace, NULL)) {
		ork_workspace_seed(workspace, run->next.bytes, run->threads);
		ork_workspace_give(pool, workspace);
	}
	run->next.bytes = 0;
}
