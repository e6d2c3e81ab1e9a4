/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_DEVICE_H
#define ORK_DEVICE_H

#include <linux/atomic.h>
#include <linux/ktime.h>
#include <linux/list.h>
#include <linux/mutex.h>
#include <linux/spinlock.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include <drm/drm_device.h>

#include "ork_npu_form.h"
#include "ork_npu_host.h"
#include "ork_space.h"

/* As @last_form: the NPU has run nothing since its last reset. */
#define ORK_FORM_NONE	ORK_FORM_COUNT

struct ork_stats {
	u64 jobs;
	u64 failures;
	u64 reruns;
	u64 misses;
	u64 resets;
	u64 probes;
	u64 waits;
	u64 failed_tidies;
	u64 evictions;
	atomic64_t refusals;
};

/* Which cores run jobs. rknpu only runs cores 0 to n, so one that is left out ends them. */
struct ork_cores {
	u32 in_use;
	u32 strikes[DRM_ORK_MAX_CORES];	/* jobs in a row that missed on it, but not on core 0 */
	u32 doubted;			/* a bit for each core that is due a judgement */
	u32 retry_ms;
	u64 out_since_ns;
};

/*
 * Locks nest in this order: mmap_lock, hw_lock, the gate, a drain's lock, queue_lock.
 * Freeing a buffer or a chain takes hw_lock, so no holder of it drops one.
 */
struct ork_dev {
	struct drm_device drm;
	u32 vendor_version;
	bool reset_on_type_change;

	/*
	 * Held around every call into rknpu, and from a job's start to its
	 * verdict. So one vendor job runs at a time, and no allocation switches
	 * the IOMMU under it or races with a reset. The fields below change only
	 * under it; QUERY and debugfs read them without.
	 */
	struct mutex hw_lock;
	struct ork_rknpu *rknpu;	/* NULL once it is gone */
	struct list_head objects;	/* rknpu's memory that we use, */
	struct list_head orphans;	/* and that waits for a turn, to be freed */
	u32 failed_tidies;		/* in a row */
	u32 turn_depth;
	u32 strays;			/* in a turn: cores on which others' jobs may still run */
	unsigned int client_count;
	u64 last_client_id;
	struct ork_space spaces[DRM_ORK_MAX_SPACES];
	struct list_head images[DRM_ORK_MAX_SPACES];	/* longest unused first */
	u32 core_count;			/* 0 until probed */
	enum drm_ork_core_limit core_limit;
	struct ork_cores cores;
	u32 last_form;
	bool needs_reset;
	bool suspect;			/* a job has failed, and probe jobs are due */
	bool dead;
	u32 revive_ms;			/* the pause before a call probes it again, */
	u64 revive_at_ns;		/* and its end */
	struct ork_stats stats;

	/* Guards the fields below, each client's job lists and each job's verdict. */
	spinlock_t queue_lock;
	struct list_head turns;		/* clients with queued jobs, next one first */
	unsigned int jobs_pending;
	bool busy;			/* some thread is running a job */

	unsigned int reviving;		/* a call is probing the dead NPU */
	wait_queue_head_t worker_wait;
	struct delayed_work tidy_work;	/* calls ork_vendor_tidy() */
};

static inline struct ork_dev *to_ork_dev(struct drm_device *drm)
{
	return container_of(drm, struct ork_dev, drm);
}

static inline u32 ork_space_count(const struct ork_dev *odev)
{
	return odev->vendor_version < ORK_RKNPU_SPACES_VERSION ? 1 : DRM_ORK_MAX_SPACES;
}

/* Boards have miscomputed after batched int4, and have only entered it by a reset. */
static inline bool ork_form_stands_apart(u32 form)
{
	return form != ORK_FORM_NONE && ork_form_get(form)->needs_reset;
}

static inline u64 ork_ms_since(u64 ns)
{
	return (ktime_get_ns() - ns) / NSEC_PER_MSEC;
}

static inline void ork_device_init(struct ork_dev *odev, u64 window)
{
	u32 i;

	for (i = 0; i < DRM_ORK_MAX_SPACES; i++) {
		odev->spaces[i].size = window;
		INIT_LIST_HEAD(&odev->images[i]);
	}
	INIT_LIST_HEAD(&odev->objects);
	INIT_LIST_HEAD(&odev->orphans);
	/* Anyone may have used the NPU. */
	odev->last_form = ORK_FORM_I8;
	mutex_init(&odev->hw_lock);
	spin_lock_init(&odev->queue_lock);
	INIT_LIST_HEAD(&odev->turns);
	init_waitqueue_head(&odev->worker_wait);
}

#endif /* ORK_DEVICE_H */
