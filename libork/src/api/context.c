// SPDX-License-Identifier: MIT
#include "api/api.h"
#include "exec/run.h"

/* Weights leave room for the workspaces of this many jobs. */
#define ROOM_JOBS 4
#define OPTION_FLAGS (ORK_OPTION_NO_RECOVERY | ORK_OPTION_BATCH_FORM | ORK_OPTION_BASIC_FORMS)

int ork_options_check(const struct ork_options *options, struct ork_error *err)
{
	if (!options)
		return 0;
	if (options->flags & ~OPTION_FLAGS || RESERVED_USED(options, 0))
		return ork_fail(err, -EINVAL, "the options have unknown flags or reserved fields");
	if (options->check > ORK_CHECK_NEVER)
		return ork_fail(err, -EINVAL, "there is no check mode %u", options->check);
	if (options->tile_columns > ORK_MAX_PANEL)
		return ork_fail(err, -EINVAL, "tiles of %u columns are wider than the limit of %u",
				options->tile_columns, ORK_MAX_PANEL);
	return 0;
}

const char *ork_version(void)
{
	return ORK_VERSION;
}

static void set_up(struct ork_context *context, const struct drm_ork_query *query)
{
	context->limits = ork_limits_of(query);
	context->workspaces.device = context->device;
	context->workspaces.room =
		ROOM_JOBS * (2 * context->limits.staging_bytes + DRM_ORK_INPUT_GUARD);
	context->pool.workspaces = &context->workspaces;
	context->pool.shared_bytes = context->limits.staging_bytes;
	context->chains.device = context->device;
	TAILQ_INIT(&context->chains.entries);
	TAILQ_INIT(&context->deferred);
	TAILQ_INIT(&context->started);
	TAILQ_INIT(&context->finished);
	/* So that no blind spot of the fp16 check comes back with each start of a program. */
	context->seed = (uint64_t)time(NULL) << 32 ^ (uintptr_t)context;
	ork_fallbacks_open(&context->fallbacks);
}

int ork_context_create(const struct ork_options *options, struct ork_context **context,
		       struct ork_error *err)
{
	struct ork_context *new = calloc(1, sizeof(*new));
	struct drm_ork_query query;
	int ret;

	*context = NULL;
	if (!new)
		return ork_out_of_memory(err);
	ret = ork_options_check(options, err);
	if (!ret)
		ret = ork_device_open(&new->device, err);
	if (!ret)
		ret = ork_device_query(new->device, &query, sizeof(query), err);
	if (ret) {
		ork_device_close(new->device);
		free(new);
		return ret;
	}
	if (options)
		new->options = *options;
	set_up(new, &query);
	*context = new;
	return 0;
}

void ork_context_destroy(struct ork_context *context)
{
	if (!context)
		return;
	ork_runs_abandon(context);
	while (!LIST_EMPTY(&context->weights))
		ork_weight_free(LIST_FIRST(&context->weights));
	for (uint32_t space = 0; space < DRM_ORK_MAX_SPACES; space++)
		ork_workspaces_trim(&context->workspaces, space, true);
	ork_cache_clear(&context->chains);
	ork_fallbacks_close(&context->fallbacks);
	ork_device_close(context->device);
	free(context);
}

int ork_context_configure(struct ork_context *context, const struct ork_options *options,
			  struct ork_error *err)
{
	int ret = ork_options_check(options, err);

	if (ret)
		return ret;
	ork_lock(context->device);
	context->options = options ? *options : (struct ork_options){ 0 };
	ork_unlock(context->device);
	return 0;
}

struct ork_device *ork_context_device(const struct ork_context *context)
{
	return context->device;
}

size_t ork_context_memo(struct ork_context *context, struct ork_memo_entry *entries,
			size_t capacity)
{
	return ork_fallbacks_list(&context->fallbacks, entries, capacity);
}
