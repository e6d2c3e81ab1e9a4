/* SPDX-License-Identifier: MIT */
/* What runs share. The device's lock guards the lists, and nothing is held while a run works. */
#ifndef ORK_EXEC_CONTEXT_H
#define ORK_EXEC_CONTEXT_H

#include "exec/chain_cache.h"
#include "exec/fallback.h"
#include "exec/weight_pool.h"

#define ORK_NEXT_OUTPUTS 64
#define ORK_TURN_CONDITIONS 256

/* The output that followed a run whose last chain had this hash. */
struct ork_next_output {
	uint64_t hash;
	uint32_t space;
	size_t bytes;
};

struct ork_context {
	struct ork_device *device;
	struct ork_limits limits;
	atomic_bool reset_due; /* a result was wrong, and the NPU has not been reset since */
	atomic_size_t packs_open; /* of all runs */
	_Atomic uint64_t seed; /* of the next weight's check */
	struct ork_workspaces workspaces;
	struct ork_weight_pool pool;
	struct ork_chain_cache chains;
	struct ork_fallbacks fallbacks;

	struct ork_options options;
	LIST_HEAD(, ork_weight) weights;
	SLIST_HEAD(, ork_pipeline) pipelines; /* idle */
	/* Runs that were started, and that nobody has waited for yet. */
	TAILQ_HEAD(ork_run_list, ork_run) deferred, started, finished;
	size_t started_count;
	/* Threads draw tickets, and work once theirs is called. Each sleeps by its number. */
	uint64_t drawn, called, called_early;
	pthread_cond_t turns[ORK_TURN_CONDITIONS];
	uint64_t last_chain;
	_Atomic uint32_t last_space; /* a job in another has to wait for the IOMMU */
	struct ork_next_output next_outputs[ORK_NEXT_OUTPUTS];
};

#endif /* ORK_EXEC_CONTEXT_H */
