// SPDX-License-Identifier: GPL-2.0-only
/* Counters: the device's in debugfs, and each client's in fdinfo. */
#include <linux/seq_file.h>

#include <drm/drm_debugfs.h>
#include <drm/drm_file.h>

#include "ork_buffer.h"
#include "ork_client.h"
#include "ork_debug.h"
#include "ork_device.h"

/* No lock: this has to answer while a job hangs. */
static int ork_debugfs_show(struct seq_file *m, void *unused)
{
	struct drm_info_node *node = m->private;
	struct ork_dev *odev = to_ork_dev(node->minor->dev);
	const struct ork_stats *stats = &odev->stats;

	seq_printf(m, "dead %d\n", READ_ONCE(odev->dead));
	seq_printf(m, "cores %u\n", READ_ONCE(odev->core_count));
	seq_printf(m, "cores_in_use %u\n", READ_ONCE(odev->cores.in_use));
	seq_printf(m, "clients %u\n", READ_ONCE(odev->client_count));
	seq_printf(m, "pending %u\n", READ_ONCE(odev->jobs_pending));
	seq_printf(m, "jobs %llu\n", READ_ONCE(stats->jobs));
	seq_printf(m, "failures %llu\n", READ_ONCE(stats->failures));
	seq_printf(m, "misses %llu\n", READ_ONCE(stats->misses));
	seq_printf(m, "reruns %llu\n", READ_ONCE(stats->reruns));
	seq_printf(m, "resets %llu\n", READ_ONCE(stats->resets));
	seq_printf(m, "probes %llu\n", READ_ONCE(stats->probes));
	seq_printf(m, "waits %llu\n", READ_ONCE(stats->waits));
	seq_printf(m, "failed_tidies %llu\n", READ_ONCE(stats->failed_tidies));
	seq_printf(m, "evictions %llu\n", READ_ONCE(stats->evictions));
	seq_printf(m, "refusals %lld\n", atomic64_read(&stats->refusals));
	return 0;
}

static const struct drm_info_list ork_debugfs_files[] = {
	{ DRM_ORK_NAME, ork_debugfs_show },
};

void ork_debugfs_init(struct drm_minor *minor)
{
	drm_debugfs_create_files(ork_debugfs_files, ARRAY_SIZE(ork_debugfs_files),
				 minor->debugfs_root, minor);
}

/* The keys of Documentation/gpu/drm-usage-stats.rst, and two of our own. */
void ork_show_fdinfo(struct seq_file *m, struct file *filp)
{
	struct drm_file *file = filp->private_data;
	struct ork_client *client = file->driver_priv;
	struct drm_gem_object *gem;
	u64 bytes = 0;
	int handle;

	spin_lock(&file->table_lock);
	idr_for_each_entry(&file->object_idr, gem, handle)
		bytes += to_ork_bo(gem)->mem.size;
	spin_unlock(&file->table_lock);

	seq_printf(m, "drm-driver:\t%s\n", DRM_ORK_NAME);
	seq_printf(m, "drm-client-id:\t%llu\n", client->id);
	seq_printf(m, "drm-engine-npu:\t%llu ns\n", READ_ONCE(client->device_ns));
	seq_printf(m, "drm-memory-system:\t%llu KiB\n", bytes / SZ_1K);
	seq_printf(m, "ork-reruns:\t%llu\n", READ_ONCE(client->reruns));
	seq_printf(m, "ork-resets:\t%llu\n", READ_ONCE(client->resets));
}
