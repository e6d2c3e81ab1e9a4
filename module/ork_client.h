/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_CLIENT_H
#define ORK_CLIENT_H

#include <linux/list.h>
#include <linux/rwsem.h>
#include <linux/wait.h>
#include <linux/xarray.h>

#define ORK_MAX_CHAINS	4096
#define ORK_MAX_JOBS	32

struct drm_file;
struct ork_kchain;
struct ork_dev;

/* One open file. */
struct ork_client {
	struct ork_dev *odev;
	struct drm_file *file;
	u64 id;
	struct xarray chains;

	/* Guards @job_count and its buffers' claims. Seeding only reads, so threads can share it. */
	struct rw_semaphore lock;
	unsigned int job_count;

	/* Under the device's queue_lock. */
	struct list_head turn;
	struct list_head jobs;		/* uncollected, oldest first */
	u64 last_job_id;
	u64 device_ns;
	u64 reruns;
	u64 resets;
	wait_queue_head_t verdicts;
};

struct ork_client *ork_client_create(struct ork_dev *odev, struct drm_file *file);
void ork_client_destroy(struct ork_client *client);
struct ork_kchain *ork_client_get_chain(struct ork_client *client, u32 handle);
void ork_client_put_chain(struct ork_kchain *chain);

#endif /* ORK_CLIENT_H */
