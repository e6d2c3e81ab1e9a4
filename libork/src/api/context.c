// SPDX-License-Identifier: MIT
#include "api/context.h"

#include <stdlib.h>

#include "api/weight.h"

const char *ork_version(void)
{
	return ORK_VERSION;
}

static int attach(struct ork_context *context, struct ork_error *err)
{
	struct drm_ork_query query;
	int ret = ork_device_open(&context->device, err);

	if (!ret)
		ret = ork_device_query(context->device, &query, sizeof(query), err);
	if (ret)
		return ret;
	context->limits = ork_limits_of(&query);
	context->counts = calloc(context->limits.programs, sizeof(*context->counts));
	if (!context->counts)
		return ork_out_of_memory(err);

	context->arena.device = context->device;
	context->arena.slab_bytes = context->limits.staging_bytes;
	context->arena.staging_room =
		ORK_LANES * (2 * context->limits.staging_bytes + DRM_ORK_INPUT_GUARD);
	for (size_t i = 0; i < ORK_LANES; i++)
		context->lanes[i].arena = &context->arena;
	context->cache.device = context->device;
	ork_memo_open(&context->memo);
	return 0;
}

int ork_context_create(const struct ork_options *options, struct ork_context **context,
		       struct ork_error *err)
{
	struct ork_context *new = calloc(1, sizeof(*new));
	int ret;

	*context = NULL;
	if (!new)
		return ork_out_of_memory(err);
	pthread_mutex_init(&new->weight_lock, NULL);
	pthread_mutex_init(&new->run_lock, NULL);
	TAILQ_INIT(&new->runs);
	TAILQ_INIT(&new->cache.entries);
	ret = ork_context_configure(new, options, err);
	if (!ret)
		ret = attach(new, err);
	if (ret)
		ork_context_destroy(new);
	else
		*context = new;
	return ret;
}

void ork_context_destroy(struct ork_context *context)
{
	if (!context)
		return;
	ork_runs_abandon(context);
	while (!LIST_EMPTY(&context->weights))
		ork_weight_destroy(LIST_FIRST(&context->weights));
	for (size_t i = 0; i < ORK_LANES; i++)
		for (uint32_t space = 0; space < DRM_ORK_MAX_SPACES; space++)
			ork_lane_free_staging(&context->lanes[i], space);
	ork_cache_clear(&context->cache);
	ork_memo_close(&context->memo);
	ork_device_close(context->device);
	pthread_mutex_destroy(&context->run_lock);
	pthread_mutex_destroy(&context->weight_lock);
	free(context->counts);
	free(context);
}

int ork_context_configure(struct ork_context *context, const struct ork_options *options,
			  struct ork_error *err)
{
	struct ork_options chosen = options ? *options : (struct ork_options){ 0 };
	int ret = ork_options_check(&chosen, err);

	if (ret)
		return ret;
	pthread_mutex_lock(&context->run_lock);
	context->options = chosen;
	pthread_mutex_unlock(&context->run_lock);
	return 0;
}

struct ork_device *ork_context_device(const struct ork_context *context)
{
	return context->device;
}

size_t ork_context_memo(struct ork_context *context, struct ork_memo_entry *entries,
			size_t capacity)
{
	size_t count;

	pthread_mutex_lock(&context->run_lock);
	count = context->memo.count;
	for (size_t i = 0; i < MIN(count, capacity); i++)
		entries[i] = context->memo.lessons[i].entry;
	pthread_mutex_unlock(&context->run_lock);
	return count;
}
