/* SPDX-License-Identifier: MIT */
/* The chains that the kernel has checked, by shape. */
#ifndef ORK_EXEC_CHAIN_CACHE_H
#define ORK_EXEC_CHAIN_CACHE_H

#include <sys/queue.h>

#include "device/device.h"
#include "plan/partition.h"

struct ork_cached {
	TAILQ_ENTRY(ork_cached) link;
	struct ork_chain *chain;
	struct ork_schedule schedule;
	_Atomic uint32_t users; /* it is not evicted while it has any */
	uint32_t cores;
	uint32_t count;
	uint64_t hash;
	struct ork_task *tasks; /* the key of a chain that has no blocks */
	struct ork_block_key blocks[];
};

struct ork_chain_cache {
	struct ork_device *device;
	size_t count;
	size_t programs;
	TAILQ_HEAD(ork_cached_list, ork_cached) entries; /* the last used comes first */
};

void ork_cache_clear(struct ork_chain_cache *cache);
/* The chain for @plan, created if need be. */
int ork_cache_get(struct ork_chain_cache *cache, const struct ork_chain_plan *plan,
		  struct ork_cached **cached, struct ork_error *err);
/* The same for @tasks, which are core 0's, then core 1's, then core 2's. */
int ork_cache_get_tasks(struct ork_chain_cache *cache, struct ork_task *tasks,
			const uint32_t task_count[ORK_MAX_CORES], struct ork_cached **cached,
			struct ork_error *err);

static inline void ork_cache_put(struct ork_cached *cached)
{
	if (cached)
		cached->users--;
}

#endif /* ORK_EXEC_CHAIN_CACHE_H */
