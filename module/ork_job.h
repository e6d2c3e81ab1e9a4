/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_JOB_H
#define ORK_JOB_H

#include <linux/kref.h>
#include <linux/list.h>

#include "ork_buffer.h"
#include "ork_run.h"

/* A job's reference on the buffer in one slot. */
struct ork_hold {
	struct ork_bo *buffer;
	struct ork_claim claim;		/* for an output */
};

/* A chain with buffers bound to it. */
struct ork_kjob {
	struct kref ref;
	struct ork_client *client;
	struct ork_krun run;
	struct ork_binding *bindings;

	/* Under the device's queue_lock. */
	struct list_head node;
	u64 id;
	bool started;
	int verdict;

	struct ork_hold holds[];
};

struct ork_kjob *ork_job_create(struct ork_client *client, struct drm_ork_chain_submit *args);
void ork_job_unclaim(struct ork_kjob *job);
void ork_job_put(struct ork_kjob *job);

#endif /* ORK_JOB_H */
