// SPDX-License-Identifier: MIT
/* What a run holds, and gives back: its pipeline, its packs and its jobs. */
#include "exec/run.h"

struct ork_pipeline *ork_pipeline_take(struct ork_context *context)
{
	struct ork_pipeline *pipeline;

	ork_lock(context->device);
	pipeline = SLIST_FIRST(&context->pipelines);
	if (pipeline)
		SLIST_REMOVE_HEAD(&context->pipelines, link);
	ork_unlock(context->device);
	if (pipeline)
		return pipeline;
	return calloc(1, sizeof(*pipeline) + context->limits.programs * sizeof(*pipeline->counts));
}

void ork_pipeline_give(struct ork_context *context, struct ork_pipeline *pipeline)
{
	ork_lock(context->device);
	SLIST_INSERT_HEAD(&context->pipelines, pipeline, link);
	ork_unlock(context->device);
}

static void put_pack(struct ork_context *context, struct ork_pack *pack)
{
	if (--pack->users)
		return;
	ork_workspace_give(&context->workspaces, pack->workspace);
	pack->workspace = NULL;
	context->packs_open--;
}

void ork_close_pack(struct ork_run *run)
{
	if (run->pipeline->pack)
		put_pack(run->context, run->pipeline->pack);
	run->pipeline->pack = NULL;
}

void ork_release_job(struct ork_run *run, struct ork_run_job *job)
{
	ork_workspace_give(&run->context->workspaces, job->c);
	job->c = NULL;
	ork_cache_put(job->cached);
	put_pack(run->context, job->pack);
}

void ork_drain_job(struct ork_run_job *job, uint32_t progress)
{
	job->verdict = ork_chain_drain(job->cached->chain, &job->kernel, progress, DRM_ORK_FOREVER,
				       &job->error);
}

void ork_end_oldest(struct ork_run *run)
{
	struct ork_run_job *job = ork_job_at(run->pipeline, 0);

	if (job->verdict == -EINPROGRESS)
		ork_drain_job(job, 0);
	ork_report_job(&run->report, &job->kernel);
	ork_release_job(run, job);
	run->pipeline->oldest++;
	run->pipeline->job_count--;
}

void ork_rewind(struct ork_run *run, struct ork_position at, bool recut)
{
	while (run->pipeline->job_count)
		ork_end_oldest(run);
	ork_close_pack(run);
	if (recut)
		at = (struct ork_position){ .first = at.first, .row = at.row, .gemm = at.first };
	run->planner.at = at;
	run->refused = 0;
}
