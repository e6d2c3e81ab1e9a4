// SPDX-License-Identifier: MIT
#include "exec/engine.h"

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

void ork_pipelines_free(struct ork_context *context)
{
	while (!SLIST_EMPTY(&context->pipelines)) {
		struct ork_pipeline *pipeline = ork_pipeline_take(context);

		for (size_t i = 0; i < ORK_FLIGHTS; i++)
			ork_packed_a_free(&pipeline->stages[i].pack.a);
		free(pipeline->found.data);
		free(pipeline->ready.data);
		free(pipeline->carry.data);
		free(pipeline);
	}
}

void ork_stage_put(struct ork_context *context, struct ork_stage *stage)
{
	if (--stage->users)
		return;
	ork_workspace_give(&context->workspaces, stage->a);
	stage->a = NULL;
	context->stages_open--;
}

void ork_flight_release(struct ork_context *context, struct ork_flight *flight)
{
	ork_workspace_give(&context->workspaces, flight->c);
	flight->c = NULL;
	ork_cache_put(flight->cached);
	ork_stage_put(context, flight->stage);
}
