// SPDX-License-Identifier: MIT
#include "exec/chain_cache.h"

#include <stdlib.h>

#define MAX_CHAINS 512
/* The kernel keeps about a kilobyte for each. */
#define MAX_PROGRAMS 32768

static void destroy(struct ork_cached *cached)
{
	ork_chain_destroy(cached->chain);
	free(cached->schedule.cells);
	free(cached);
}

/* Evicts the longest unused, down to these limits. */
static void shrink(struct ork_cache *cache, size_t count, size_t programs)
{
	struct ork_cached *cached = TAILQ_LAST(&cache->entries, ork_cached_list);

	while (cached && (cache->count > count || cache->programs > programs)) {
		struct ork_cached *newer = TAILQ_PREV(cached, ork_cached_list, link);

		if (!cached->users) {
			TAILQ_REMOVE(&cache->entries, cached, link);
			cache->count--;
			cache->programs -= cached->programs;
			destroy(cached);
		}
		cached = newer;
	}
}

void ork_cache_clear(struct ork_cache *cache)
{
	shrink(cache, 0, 0);
}

static bool matches(const struct ork_cached *cached, const struct ork_kick *kick)
{
	if (cached->cores != kick->cores || cached->block_count != kick->count)
		return false;
	for (uint32_t i = 0; i < kick->count; i++)
		if (memcmp(&cached->blocks[i], &kick->pieces[i].block, sizeof(*cached->blocks)) !=
		    0)
			return false;
	return true;
}

static int build(struct ork_cache *cache, const struct ork_kick *kick, struct ork_cached *cached,
		 struct ork_error *err)
{
	struct ork_task *tasks = calloc(kick->programs, sizeof(*tasks));
	int ret;

	cached->programs = kick->programs;
	cached->cores = kick->cores;
	cached->block_count = kick->count;
	for (uint32_t i = 0; i < kick->count; i++)
		cached->blocks[i] = kick->pieces[i].block;
	cached->schedule.cells = calloc(kick->programs, sizeof(*cached->schedule.cells));
	if (tasks && cached->schedule.cells) {
		ork_kick_schedule(kick, &cached->schedule, tasks);
		ret = ork_chain_create(cache->device, tasks, cached->schedule.task_count,
				       &cached->chain, err);
	} else {
		ret = ork_out_of_memory(err);
	}
	free(tasks);
	return ret;
}

int ork_cache_get(struct ork_cache *cache, const struct ork_kick *kick, struct ork_cached **cached,
		  struct ork_error *err)
{
	uint64_t hash = ORK_HASH_START;
	struct ork_cached *entry;
	int ret;

	for (uint32_t i = 0; i < kick->count; i++)
		hash = ork_hash(hash, &kick->pieces[i].block, sizeof(struct ork_block));
	entry = TAILQ_FIRST(&cache->entries);
	while (entry && (entry->hash != hash || !matches(entry, kick)))
		entry = TAILQ_NEXT(entry, link);

	if (entry) {
		TAILQ_REMOVE(&cache->entries, entry, link);
	} else {
		shrink(cache, MAX_CHAINS - 1, MAX_PROGRAMS - kick->programs);
		entry = calloc(1, sizeof(*entry) + kick->count * sizeof(*entry->blocks));
		if (!entry)
			return ork_out_of_memory(err);
		entry->hash = hash;
		ret = build(cache, kick, entry, err);
		if (ret) {
			destroy(entry);
			return ret;
		}
		cache->count++;
		cache->programs += entry->programs;
	}
	TAILQ_INSERT_HEAD(&cache->entries, entry, link);
	*cached = entry;
	return 0;
}
