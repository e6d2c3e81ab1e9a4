/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_DRAIN_H
#define ORK_DRAIN_H

#include <linux/rtmutex.h>
#include <linux/types.h>

#include "ork_chain.h"

/* Everything of its core before this place has landed. */
struct ork_cursor {
	u32 task;
	u32 position;		/* in the task's counted bytes */
	bool at_hole;		/* the line here was missing when its chunk was scanned */
};

struct ork_drain {
	const struct ork_kchain *chain;
	struct ork_binding *bindings;

	/*
	 * Guards the rest, and the seeds: waiting clients drain as well as the
	 * runner. A niced one that holds it inherits the worker's priority.
	 */
	struct rt_mutex lock;
	u32 attempt;
	u32 retired;		/* cores whose vendor call has returned success */
	struct ork_cursor cursors[DRM_ORK_MAX_CORES];
	u64 landed_bytes;
	bool closed;
};

u64 ork_new_seed(void);
void ork_seed_range(const struct ork_mem *mem, size_t offset, size_t size, u64 seed);

void ork_drain_init(struct ork_drain *drain, const struct ork_kchain *chain,
		    struct ork_binding *bindings);
void ork_drain_restart(struct ork_drain *drain);
void ork_drain_close(struct ork_drain *drain);
void ork_drain_retire(struct ork_drain *drain, u32 cores);
u64 ork_drain_advance(struct ork_drain *drain);
bool ork_drain_landed(struct ork_drain *drain, u32 cores);
bool ork_drain_done(struct ork_drain *drain);
u32 ork_drain_progress(struct ork_drain *drain, struct drm_ork_chain_drain *out);
struct drm_ork_count ork_drain_count(struct ork_drain *drain, u32 task);

#endif /* ORK_DRAIN_H */
