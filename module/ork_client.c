// SPDX-License-Identifier: GPL-2.0-only
/* Opening and closing the device. */
#include <linux/slab.h>

#include <drm/drm_file.h>

#include "ork_chain.h"
#include "ork_client.h"
#include "ork_device.h"
#include "ork_health.h"
#include "ork_queue.h"
#include "ork_run.h"
#include "ork_vendor.h"

static void ork_device_leave(struct ork_device *odev)
{
	if (odev->client_count == 1) {
		ork_health_review(odev);
		ork_run_leave_npu(odev);
		ork_vendor_close(odev);
	}
	odev->client_count--;
}

/* A dead device still opens, so that QUERY can say what is wrong. */
static int ork_device_enter(struct ork_device *odev)
{
	int ret = 0;

	if (!odev->vendor)
		return -ENODEV;
	if (!odev->client_count)
		ret = ork_vendor_open(odev);
	if (ret)
		return ret;
	odev->client_count++;
	ork_health_review(odev);
	if (!odev->core_count || odev->dead)
		ret = ork_health_survey(odev);
	if (ret)
		ork_device_leave(odev);
	return ret;
}

int ork_client_open(struct drm_device *drm, struct drm_file *file)
{
	struct ork_device *odev = to_ork_device(drm);
	struct ork_client *client;
	int ret;

	/* DRM adds a card node too, through which buffers could be shared by name. */
	if (!drm_is_render_client(file))
		return -EACCES;
	client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	if (!client)
		return -ENOMEM;

	ret = mutex_lock_killable(&odev->hw_lock);
	if (!ret) {
		ret = ork_device_enter(odev);
		client->id = ++odev->last_client_id;
		mutex_unlock(&odev->hw_lock);
	}
	if (ret) {
		kfree(client);
		return ret;
	}

	client->odev = odev;
	client->file = file;
	xa_init_flags(&client->chains, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	mutex_init(&client->lock);
	INIT_LIST_HEAD(&client->turn);
	INIT_LIST_HEAD(&client->jobs);
	init_waitqueue_head(&client->verdicts);
	file->driver_priv = client;
	return 0;
}

void ork_client_close(struct drm_device *drm, struct drm_file *file)
{
	struct ork_client *client = file->driver_priv;
	struct ork_device *odev = client->odev;
	struct ork_chain *chain;
	unsigned long handle;

	ork_queue_abandon(client);
	xa_for_each(&client->chains, handle, chain)
		ork_chain_put(chain);
	xa_destroy(&client->chains);
	kfree(client);

	mutex_lock(&odev->hw_lock);
	ork_device_leave(odev);
	mutex_unlock(&odev->hw_lock);
}

struct ork_chain *ork_client_get_chain(struct ork_client *client, u32 handle)
{
	struct ork_chain *chain;

	xa_lock(&client->chains);
	chain = xa_load(&client->chains, handle);
	if (chain)
		kref_get(&chain->ref);
	xa_unlock(&client->chains);
	return chain;
}
