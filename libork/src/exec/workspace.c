// SPDX-License-Identifier: MIT
#include "exec/workspace.h"

#include "plan/partition.h"

/* Fewer do not repay a system call on another thread. */
#define SEED_SHARE_BYTES (64 * KIB)
#define MAX_SEED_SHARES 4

static int create(struct ork_workspaces *pool, uint32_t space, uint32_t flags, size_t bytes,
		  struct ork_workspace **workspace, struct ork_error *err)
{
	struct ork_workspace *new = calloc(1, sizeof(*new));
	size_t size = ORK_MIN_STAGING_BYTES;
	int ret;

	if (!new)
		return ork_out_of_memory(err);
	while (size < bytes)
		size *= 2;
	ret = ork_buffer_create(pool->device, size, space, flags, &new->buffer, err);
	if (ret) {
		free(new);
		return ret;
	}
	pool->bytes[space] += size;
	*workspace = new;
	return 0;
}

static void destroy(struct ork_workspaces *pool, struct ork_workspace *workspace)
{
	pool->bytes[ork_buffer_space(workspace->buffer)] -= ork_buffer_size(workspace->buffer);
	ork_buffer_destroy(workspace->buffer);
	free(workspace);
}

int ork_workspaces_reserve(struct ork_workspaces *pool, uint32_t space, struct ork_error *err)
{
	struct ork_workspace *pair[2] = { NULL, NULL };
	bool kept;
	int ret;

	if (pool->reserved[space])
		return 0;
	ret = create(pool, space, 0, 1, &pair[0], err);
	if (!ret)
		ret = create(pool, space, DRM_ORK_BUFFER_OUTPUT, 1, &pair[1], err);
	kept = !ret && !atomic_exchange(&pool->reserved[space], true);
	for (size_t i = 0; i < ARRAY_SIZE(pair) && pair[i]; i++) {
		pair[i]->kept = kept;
		ork_workspace_give(pool, pair[i]);
	}
	return ret;
}

void ork_workspaces_trim(struct ork_workspaces *pool, uint32_t space, bool all)
{
	for (;;) {
		struct ork_workspace *workspace;

		ork_lock(pool->device);
		workspace = LIST_FIRST(&pool->idle[space]);
		/* NOLINTNEXTLINE(*.Malloc): the analyser cannot follow LIST_REMOVE */
		while (workspace && workspace->kept && !all)
			workspace = LIST_NEXT(workspace, link);
		if (workspace)
			LIST_REMOVE(workspace, link);
		ork_unlock(pool->device);
		if (!workspace)
			return;
		destroy(pool, workspace);
	}
}

/* One that is seeded already, or else the smallest. */
static bool better(const struct ork_workspace *one, const struct ork_workspace *other, size_t bytes)
{
	if ((one->seeded >= bytes) != (other->seeded >= bytes))
		return one->seeded >= bytes;
	return ork_buffer_size(one->buffer) < ork_buffer_size(other->buffer);
}

int ork_workspace_take(struct ork_workspaces *pool, uint32_t space, uint32_t flags, size_t bytes,
		       struct ork_workspace **workspace, struct ork_error *err)
{
	struct ork_workspace *best = NULL;
	int ret;

	*workspace = NULL;
	if (!bytes)
		return 0;
	ork_lock(pool->device);
	for (struct ork_workspace *w = LIST_FIRST(&pool->idle[space]); w; w = LIST_NEXT(w, link))
		if (ork_buffer_flags(w->buffer) == flags && ork_buffer_size(w->buffer) >= bytes &&
		    (!best || better(w, best, bytes)))
			best = w;
	if (best)
		LIST_REMOVE(best, link);
	ork_unlock(pool->device);
	*workspace = best;
	if (best)
		return 0;

	ret = create(pool, space, flags, bytes, workspace, err);
	if (ret != -ENOSPC)
		return ret;
	ork_workspaces_trim(pool, space, false);
	return create(pool, space, flags, bytes, workspace, err);
}

void ork_workspace_give(struct ork_workspaces *pool, struct ork_workspace *workspace)
{
	uint32_t space;

	if (!workspace)
		return;
	space = ork_buffer_space(workspace->buffer);
	if (!workspace->kept && pool->bytes[space] > pool->room) {
		destroy(pool, workspace);
		return;
	}
	ork_lock(pool->device);
	LIST_INSERT_HEAD(&pool->idle[space], workspace, link);
	ork_unlock(pool->device);
}

struct seeding {
	struct ork_buffer *buffer;
	uint32_t bytes;
	size_t shares;
};

/* If this fails, the submit seeds. */
static void seed_share(void *arg, size_t i)
{
	const struct seeding *seeding = arg;
	struct ork_range share =
		ork_share(seeding->bytes, SEED_SHARE_BYTES / 4, i, seeding->shares);

	ork_buffer_seed(seeding->buffer, share.first, share.count, NULL);
}

void ork_workspace_seed(struct ork_workspace *workspace, size_t bytes,
			const struct ork_threads *threads)
{
	struct seeding seeding = { workspace->buffer, (uint32_t)bytes, 1 };

	if (workspace->seeded >= bytes)
		return;
	if (threads)
		seeding.shares = MIN(howmany(bytes, SEED_SHARE_BYTES), MAX_SEED_SHARES);
	ork_spread(threads, seeding.shares, seed_share, &seeding);
	workspace->seeded = bytes;
}
