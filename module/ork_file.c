// SPDX-License-Identifier: GPL-2.0-only
/* Opening and closing the device. */
#include <drm/drm_file.h>

#include "ork_client.h"
#include "ork_device.h"
#include "ork_file.h"
#include "ork_health.h"
#include "ork_queue.h"
#include "ork_rknpu.h"
#include "ork_run.h"

static void ork_device_leave(struct ork_dev *odev)
{
	if (odev->client_count == 1) {
		ork_health_review(odev);
		ork_run_leave_npu(odev);
	}
	odev->client_count--;
	ork_rknpu_close(odev);
}

/* A dead device still opens, so that QUERY can say what is wrong. */
static int ork_device_enter(struct ork_dev *odev)
{
	int ret = odev->rknpu ? ork_rknpu_open(odev) : -ENODEV;

	if (ret)
		return ret;
	/* Boards have only entered batched int4 by a fresh reset, so an old one does not count. */
	if (!odev->client_count && odev->last_form == ORK_FORM_NONE)
		odev->last_form = ORK_FORM_I8;
	odev->client_count++;
	ork_health_review(odev);
	if (!odev->core_count || odev->dead)
		ret = ork_health_survey(odev);
	else
		ork_health_readmit(odev);
	if (ret)
		ork_device_leave(odev);
	return ret;
}

int ork_file_open(struct drm_device *drm, struct drm_file *file)
{
	struct ork_dev *odev = to_ork_dev(drm);
	struct ork_client *client;
	int ret;

	/* DRM adds a card node too, through which buffers could be shared by name. */
	if (!drm_is_render_client(file))
		return -EACCES;
	client = ork_client_create(odev, file);
	if (!client)
		return -ENOMEM;

	ret = mutex_lock_killable(&odev->hw_lock);
	if (!ret) {
		ret = ork_device_enter(odev);
		client->id = ++odev->last_client_id;
		mutex_unlock(&odev->hw_lock);
	}
	if (ret) {
		ork_client_destroy(client);
		return ret;
	}
	file->driver_priv = client;
	return 0;
}

/* Before DRM frees the file's buffers: each of those would wait for the jobs ahead of it. */
void ork_file_release(struct drm_file *file)
{
	ork_queue_abandon(file->driver_priv);
}

void ork_file_close(struct drm_device *drm, struct drm_file *file)
{
	struct ork_dev *odev = to_ork_dev(drm);

	ork_client_destroy(file->driver_priv);
	mutex_lock(&odev->hw_lock);
	ork_device_leave(odev);
	mutex_unlock(&odev->hw_lock);
}
