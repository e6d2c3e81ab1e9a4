// SPDX-License-Identifier: MIT
#include "exec/engine.h"

struct ork_engine *ork_engine_take(struct ork_context *context)
{
	struct ork_engine *engine;

	ork_lock(context->device);
	engine = SLIST_FIRST(&context->engines);
	if (engine)
		SLIST_REMOVE_HEAD(&context->engines, link);
	ork_unlock(context->device);
	if (engine)
		return engine;
	return calloc(1, sizeof(*engine) + context->limits.programs * sizeof(*engine->counts));
}

void ork_engine_give(struct ork_context *context, struct ork_engine *engine)
{
	ork_lock(context->device);
	SLIST_INSERT_HEAD(&context->engines, engine, link);
	ork_unlock(context->device);
}

void ork_engines_free(struct ork_context *context)
{
	while (!SLIST_EMPTY(&context->engines)) {
		struct ork_engine *engine = ork_engine_take(context);

		for (size_t i = 0; i < ORK_FLIGHTS; i++)
			ork_packed_a_free(&engine->stages[i].round.a);
		free(engine->found.data);
		free(engine->ready.data);
		free(engine->carry.data);
		free(engine);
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
