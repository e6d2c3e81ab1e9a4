// SPDX-License-Identifier: MIT
#include "exec/chain_cache.h"

#define MAX_CHAINS 512
/* The kernel keeps about a kilobyte for each. */
#define MAX_PROGRAMS 32768

static void destroy(struct ork_cached *cached)
{
	ork_chain_destroy(cached->chain);
	free(cached->schedule.patches);
	free(cached->tasks);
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

static struct ork_cached *find(struct ork_chain_cache *cache, uint64_t hash,
			       bool (*matches)(const struct ork_cached *cached, const void *key),
			       const void *key)
{
	struct ork_cached *entry;

	ork_lock(cache->device);
	entry = TAILQ_FIRST(&cache->entries);
	while (entry && (entry->hash != hash || !matches(entry, key)))
		entry = TAILQ_NEXT(entry, link);
	if (entry) {
		entry->users++;
		TAILQ_REMOVE(&cache->entries, entry, link);
		TAILQ_INSERT_HEAD(&cache->entries, entry, link);
	}
	ork_unlock(cache->device);
	return entry;
}

/* Has the kernel check @tasks. If they are NULL, memory has run out. On failure, frees @new. */
static int add(struct ork_chain_cache *cache, struct ork_cached *new, const struct ork_task *tasks,
	       struct ork_cached **cached, struct ork_error *err)
{
	int ret;

	shrink(cache, MAX_CHAINS - 1, MAX_PROGRAMS - new->schedule.programs);
	ret = tasks ? ork_chain_create(cache->device, tasks, new->schedule.task_count, &new->chain,
				       err)
		    : ork_out_of_memory(err);
	if (ret) {
		destroy(new);
		return ret;
	}
	new->users = 1;
	ork_lock(cache->device);
	TAILQ_INSERT_HEAD(&cache->entries, new, link);
	cache->count++;
	cache->programs += new->schedule.programs;
	ork_unlock(cache->device);
	*cached = new;
	return 0;
}

static bool has_plan(const struct ork_cached *cached, const void *key)
{
	const struct ork_chain_plan *plan = key;

	if (cached->cores != plan->cores || cached->count != plan->count)
		return false;
	for (uint32_t i = 0; i < plan->count; i++)
		if (memcmp(&cached->blocks[i], &plan->blocks[i].key, sizeof(*cached->blocks)) != 0)
			return false;
	return true;
}

int ork_cache_get(struct ork_chain_cache *cache, const struct ork_chain_plan *plan,
		  struct ork_cached **cached, struct ork_error *err)
{
	uint64_t hash = ORK_HASH_START;
	struct ork_cached *new;
	struct ork_task *tasks;
	int ret;

	for (uint32_t i = 0; i < plan->count; i++)
		hash = ork_hash(hash, &plan->blocks[i].key, sizeof(struct ork_block_key));
	*cached = find(cache, hash, has_plan, plan);
	if (*cached)
		return 0;
	new = calloc(1, sizeof(*new) + plan->count * sizeof(*new->blocks));
	if (!new)
		return ork_out_of_memory(err);
	new->hash = hash;
	new->cores = plan->cores;
	new->count = plan->count;
	for (uint32_t i = 0; i < plan->count; i++)
		new->blocks[i] = plan->blocks[i].key;
	tasks = calloc(plan->programs, sizeof(*tasks));
	ret = add(cache, new, tasks && ork_schedule(plan, &new->schedule, tasks) ? tasks : NULL,
		  cached, err);
	free(tasks);
	return ret;
}

static bool has_tasks(const struct ork_cached *cached, const void *key)
{
	const struct ork_cached *wanted = key;

	return cached->tasks &&
	       !memcmp(cached->schedule.task_count, wanted->schedule.task_count,
		       sizeof(wanted->schedule.task_count)) &&
	       !memcmp(cached->tasks, wanted->tasks,
		       wanted->schedule.programs * sizeof(*wanted->tasks));
}

int ork_cache_get_tasks(struct ork_chain_cache *cache, struct ork_task *tasks,
			const uint32_t task_count[ORK_MAX_CORES], struct ork_cached **cached,
			struct ork_error *err)
{
	struct ork_cached wanted = { .tasks = tasks }, *new;
	size_t bytes;

	for (size_t core = 0; core < ORK_MAX_CORES; core++) {
		wanted.schedule.task_count[core] = task_count[core];
		wanted.schedule.programs += task_count[core];
	}
	bytes = wanted.schedule.programs * sizeof(*tasks);
	wanted.hash = ork_hash(ORK_HASH_START, tasks, bytes);
	*cached = find(cache, wanted.hash, has_tasks, &wanted);
	if (*cached)
		return 0;
	new = malloc(sizeof(*new));
	if (!new)
		return ork_out_of_memory(err);
	*new = wanted;
	new->tasks = malloc(bytes);
	return add(cache, new, new->tasks ? memcpy(new->tasks, tasks, bytes) : NULL, cached, err);
}
