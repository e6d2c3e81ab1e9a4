/* SPDX-License-Identifier: MIT */
#ifndef ORK_MATMUL_CONTEXT_H
#define ORK_MATMUL_CONTEXT_H

#include <pthread.h>

#include "exec/workspace.h"
#include "exec/fallback.h"

/* Kicks that can be in flight. This bounds the staging. */
#define ORK_LANES 4

struct ork_context {
	struct ork_device *device;
	struct ork_limits limits;

	/* Packing never waits for the NPU. */
	pthread_mutex_t weight_lock;
	struct ork_arena arena;
	LIST_HEAD(, ork_weight) weights;

	/*
	 * Guards the rest. There is no thread of our own: whoever waits for a run
	 * holds this, and completes the kicks in flight in order, whoever's they are.
	 */
	pthread_mutex_t run_lock;
	struct ork_options options;
	TAILQ_HEAD(, ork_run) runs; /* not yet waited for */
	struct ork_lane *flight[ORK_LANES]; /* the oldest first */
	uint32_t flight_count;
	uint32_t suspect_kicks; /* to check, because they follow a recovery */
	bool reset_due; /* a result was wrong, and the NPU has not been reset since */
	struct drm_ork_count *counts; /* for the job being drained */
	struct ork_cache cache;
	struct ork_memo memo;
	struct ork_lane lanes[ORK_LANES];
};

/* Ends the runs that nobody waited for, leaving their Cs alone. */
void ork_runs_abandon(struct ork_context *context);

#endif /* ORK_MATMUL_CONTEXT_H */
