// SPDX-License-Identifier: MIT
#include "exec/chain_cache.h"

#define MAX_CHAINS 512
/* The kernel keeps about a kilobyte for each. */
#define MAX_PROGRAMS 32768

static void destroy(struct ork_cached *cached)
{
	ork_chain_destroy(cached->chain);
	free(cached->schedule.patches);
	free(cached);
}

/* Evicts the longest unused, down to these limits. */
static void shrink(struct ork_chain_cache *cache, size_t count, size_t programs)
{
	for (;;) {
		struct ork_cached *cached = NULL;

		ork_lock(cache->device);
		if (cache->count > count || cache->programs > programs)
			cached = TAILQ_LAST(&cache->entries, ork_cached_list);
		/* NOLINTNEXTLINE(*.Malloc): the analyser cannot follow TAILQ_REMOVE */
		while (cached && cached->users)
			cached = TAILQ_PREV(cached, ork_cached_list, link);
		if (cached) {
			TAILQ_REMOVE(&cache->entries, cached, link);
			cache->count--;
			cache->programs -= cached->schedule.programs;
		}
		ork_unlock(cache->device);
		if (!cached)
			return;
		destroy(cached);
	}
}

void ork_cache_clear(struct ork_chain_cache *cache)
{
	shrink(cache, 0, 0);
}

static bool matches(const struct ork_cached *cached, const struct ork_chain_plan *plan)
{
	if (cached->cores != plan->cores || cached->count != plan->count)
		return false;
	for (uint32_t i = 0; i < plan->count; i++)
		if (memcmp(&cached->blocks[i], &plan->blocks[i].key, sizeof(*cached->blocks)) != 0)
			return false;
	return true;
}

static int build(struct ork_chain_cache *cache, const struct ork_chain_plan *plan, uint64_t hash,
		 struct ork_cached **cached, struct ork_error *err)
{
	struct ork_cached *new = calloc(1, sizeof(*new) + plan->count * sizeof(*new->blocks));
	struct ork_task *tasks = calloc(plan->programs, sizeof(*tasks));
	int ret;

	shrink(cache, MAX_CHAINS - 1, MAX_PROGRAMS - plan->programs);
	if (tasks && new != NULL && ork_schedule(plan, &new->schedule, tasks))
		ret = ork_chain_create(cache->device, tasks, new->schedule.task_count, &new->chain,
				       err);
	else
		ret = ork_out_of_memory(err);
	free(tasks);
	if (ret) {
		if (new)
			destroy(new);
		return ret;
	}
	new->users = 1;
	new->hash = hash;
	new->cores = plan->cores;
	new->count = plan->count;
	for (uint32_t i = 0; i < plan->count; i++)
		new->blocks[i] = plan->blocks[i].key;

	ork_lock(cache->device);
	TAILQ_INSERT_HEAD(&cache->entries, new, link);
	cache->count++;
	cache->programs += new->schedule.programs;
	ork_unlock(cache->device);
	*cached = new;
	return 0;
}

int ork_cache_get(struct ork_chain_cache *cache, const struct ork_chain_plan *plan,
		  struct ork_cached **cached, struct ork_error *err)
{
	uint64_t hash = ORK_HASH_START;
	struct ork_cached *entry;

	for (uint32_t i = 0; i < plan->count; i++)
		hash = ork_hash(hash, &plan->blocks[i].key, sizeof(struct ork_block_key));
	ork_lock(cache->device);
	entry = TAILQ_FIRST(&cache->entries);
	while (entry && (entry->hash != hash || !matches(entry, plan)))
		entry = TAILQ_NEXT(entry, link);
	if (entry) {
		entry->users++;
		TAILQ_REMOVE(&cache->entries, entry, link);
		TAILQ_INSERT_HEAD(&cache->entries, entry, link);
	}
	ork_unlock(cache->device);
	*cached = entry;
	return entry ? 0 : build(cache, plan, hash, cached, err);
}
