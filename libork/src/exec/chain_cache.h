/* SPDX-License-Identifier: MIT */
/* The chains that the kernel has checked, by shape. */
#ifndef ORK_MATMUL_CACHE_H
#define ORK_MATMUL_CACHE_H

#include <sys/queue.h>

#include "plan/partition.h"

struct ork_cached {
	TAILQ_ENTRY(ork_cached) link;
	struct ork_chain *chain;
	struct ork_schedule schedule;
	uint32_t users; /* it is not evicted while it has any */
	uint32_t unchecked; /* runs that may still go without the result check */
	uint32_t programs;
	uint32_t cores;
	uint32_t block_count;
	uint64_t hash;
	struct ork_block blocks[];
};

struct ork_cache {
	struct ork_device *device;
	size_t count;
	size_t programs;
	TAILQ_HEAD(ork_cached_list, ork_cached) entries; /* the last used comes first */
};

void ork_cache_clear(struct ork_cache *cache);
/* The chain for @kick, created if need be. */
int ork_cache_get(struct ork_cache *cache, const struct ork_kick *kick, struct ork_cached **cached,
		  struct ork_error *err);

#endif /* ORK_MATMUL_CACHE_H */
