/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_DEVICE_H
#define ORK_DEVICE_H

#include <linux/atomic.h>
#include <linux/list.h>
#include <linux/mutex.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#include <drm/drm_device.h>

#include "ork_npu_form.h"
#include "ork_space.h"

/* As @last_form: the NPU has run nothing of ours since its last reset. */
#define ORK_FORM_NONE	ORK_FORM_TOTAL

struct ork_stats {
	u64 jobs;
	u64 failures;
	u64 reruns;
	u64 misses;
	u64 resets;
	u64 probes;
	atomic64_t refusals;
};

/*
 * Locks nest in this order: mmap_lock, hw_lock, a drain's lock, queue_lock.
 * Freeing a buffer or a chain takes hw_lock, so no holder of it drops one.
 */
struct ork_device {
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
	struct ork_vendor *vendor;	/* NULL once rknpu is gone */
	unsigned int client_count;
	u64 last_client_id;
	struct ork_space spaces[DRM_ORK_MAX_SPACES];
	u32 core_count;			/* 0 until probed */
	enum drm_ork_core_limit core_limit;
	u32 last_form;
	bool needs_reset;
	bool suspect;			/* a job has failed, and probe jobs are due */
	bool dead;
	struct ork_stats stats;

	/* Guards the fields below, each client's job lists and each job's verdict. */
	spinlock_t queue_lock;
	struct list_head turns;		/* clients with queued jobs, next one first */
	unsigned int jobs_pending;
	bool busy;			/* some thread is running a job */

	wait_queue_head_t worker_wait;
};

static inline struct ork_device *to_ork_device(struct drm_device *drm)
{
	return container_of(drm, struct ork_device, drm);
}

static inline void ork_device_init(struct ork_device *odev, u64 window)
{
	u32 i;

	for (i = 0; i < DRM_ORK_MAX_SPACES; i++)
		odev->spaces[i].size = window;
	odev->last_form = ORK_FORM_NONE;
	mutex_init(&odev->hw_lock);
	spin_lock_init(&odev->queue_lock);
	INIT_LIST_HEAD(&odev->turns);
	init_waitqueue_head(&odev->worker_wait);
}

#endif /* ORK_DEVICE_H */
