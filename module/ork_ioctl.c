// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls: vetting their arguments, and handing them on. */
#include <linux/err.h>
#include <linux/mm.h>

#include <drm/drm_file.h>

#include "ork_buffer.h"
#include "ork_client.h"
#include "ork_device.h"
#include "ork_gem.h"
#include "ork_health.h"
#include "ork_ioctl.h"
#include "ork_job.h"
#include "ork_queue.h"
#include "ork_refusal.h"
#include "ork_rknpu.h"
#include "ork_trace.h"

#define ORK_SUBMIT_FLAGS (DRM_ORK_SUBMIT_DRAIN | DRM_ORK_SUBMIT_RESET | DRM_ORK_SUBMIT_SERIAL | \
			  DRM_ORK_SUBMIT_TENTATIVE)

static bool ork_stride_valid(u32 stride, size_t size)
{
	return stride >= size && stride <= PAGE_SIZE;
}

static int ork_refused(struct ork_client *client, const struct drm_ork_refusal *why, int ret)
{
	if (why->reason) {
		atomic64_inc(&client->odev->stats.refusals);
		trace_ork_refusal(client->id, why);
	}
	return ret;
}

static int ork_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct ork_dev *odev = to_ork_dev(drm);
	enum drm_ork_core_limit core_limit = READ_ONCE(odev->core_limit);
	struct drm_ork_query2 *args = data;
	u32 space;

	args->base = (struct drm_ork_query) {
		.abi_version = DRM_ORK_ABI_VERSION,
		.soc = core_limit == DRM_ORK_CORES_ABSENT ? 3583 : 3588,
		.vendor_version = odev->vendor_version,
		.health = READ_ONCE(odev->dead) ? DRM_ORK_DEAD : DRM_ORK_HEALTHY,
		.core_count = READ_ONCE(odev->core_count),
		.core_limit = core_limit,
		.max_tasks = ORK_MAX_TASKS,
		.max_slots = ORK_MAX_SLOTS,
		.max_chains = ORK_MAX_CHAINS,
		.max_jobs = ORK_MAX_JOBS,
		.max_reruns = ORK_MAX_RERUNS,
		.space_count = ork_space_count(odev),
		.max_buffer_size = ORK_MAX_BUFFER_SIZE,
		.space_size = ork_space_budget(&odev->spaces[0]),
		.jobs_pending = READ_ONCE(odev->jobs_pending),
	};
	for (space = 0; space < DRM_ORK_MAX_SPACES; space++)
		args->base.space_used[space] = ork_space_used(&odev->spaces[space]);
	args->forms = (1U << ORK_FORM_COUNT) - 1;
	args->flags = ork_rknpu_shared(odev) ? DRM_ORK_QUERY_SHARED : 0;
	args->cores_out = ork_health_cores_out(odev);
	args->submit_flags = ORK_SUBMIT_FLAGS;
	return 0;
}

static int ork_buffer_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_ork_buffer_create *args = data;

	if (!args->size || args->space >= ork_space_count(to_ork_dev(drm)) ||
	    args->flags & ~DRM_ORK_BUFFER_OUTPUT || args->pad)
		return -EINVAL;
	if (args->size > ORK_MAX_BUFFER_SIZE)
		return -E2BIG;
	return ork_buffer_alloc(to_ork_dev(drm), file, &ork_gem_funcs, args);
}

static int ork_buffer_sync(struct ork_client *client, struct ork_bo *buffer,
			   const struct drm_ork_buffer_sync *args)
{
	struct ork_span span = { args->offset, args->offset + args->size };
	int ret;

	if (args->offset > buffer->size || args->size > buffer->size - args->offset)
		return -EOVERFLOW;
	if (args->flags != (buffer->output ? DRM_ORK_SYNC_SEED : 0))
		return -EINVAL;
	if (!buffer->output) {
		ork_mem_clean(&buffer->mem, args->offset, args->size);
		return 0;
	}

	if (!IS_ALIGNED(args->offset | args->size, ORK_LINE_BYTES))
		return -EINVAL;
	down_read(&client->lock);
	ret = ork_buffer_seed_range(buffer, span);
	up_read(&client->lock);
	return ret;
}

static int ork_buffer_sync_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_ork_buffer_sync *args = data;
	struct ork_bo *buffer = ork_buffer_lookup(file, args->handle);
	int ret;

	if (!buffer)
		return -ENOENT;
	ret = ork_buffer_sync(file->driver_priv, buffer, args);
	ork_buffer_put(buffer);
	return ret;
}

static int ork_chain_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct ork_client *client = file->driver_priv;
	struct drm_ork_chain_create *args = data;
	struct ork_kchain *chain;
	int ret;

	ork_refusal_init(&args->refusal);
	if (args->flags || !ork_stride_valid(args->task_stride, sizeof(struct drm_ork_task)))
		return -EINVAL;
	ret = ork_health_revive(client->odev);
	if (ret)
		return ret;
	chain = ork_chain_from_user(client->odev, args);
	if (IS_ERR(chain))
		return ork_refused(client, &args->refusal, PTR_ERR(chain));

	ret = xa_alloc(&client->chains, &args->handle, chain, XA_LIMIT(1, ORK_MAX_CHAINS),
		       GFP_KERNEL);
	if (ret)
		ork_chain_free(chain);
	if (ret == -EBUSY)
		ret = ork_refuse(&args->refusal, DRM_ORK_REFUSED_CHAINS, ORK_MAX_CHAINS + 1,
				 ORK_MAX_CHAINS);
	return ork_refused(client, &args->refusal, ret);
}

static int ork_chain_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct ork_client *client = file->driver_priv;
	struct drm_ork_chain_destroy *args = data;
	struct ork_kchain *chain;

	if (args->pad)
		return -EINVAL;
	chain = xa_erase(&client->chains, args->handle);
	if (!chain)
		return -ENOENT;
	ork_client_put_chain(chain);
	return 0;
}

static bool ork_drain_args_valid(const struct drm_ork_chain_drain *args)
{
	return !args->flags && !args->pad && !args->pad2[0] && !args->pad2[1];
}

static int ork_chain_submit(struct ork_client *client, struct drm_ork_chain_submit *args)
{
	struct ork_kjob *job;
	int ret;

	ret = ork_health_revive(client->odev);
	if (ret)
		return ret;
	job = ork_job_create(client, args);
	if (IS_ERR(job))
		return ork_refused(client, &args->refusal, PTR_ERR(job));
	args->drain.job = ork_queue_add(job, args->flags & DRM_ORK_SUBMIT_DRAIN &&
					!args->drain.progress &&
					args->drain.deadline_ns == DRM_ORK_FOREVER);
	return 0;
}

/* drm_ioctl() copies the arguments back on failure too, so a restart sees the job's id. */
static int ork_chain_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_ork_chain_submit *args = data;
	int ret = 0;

	ork_refusal_init(&args->refusal);
	if (args->flags & ~ORK_SUBMIT_FLAGS || args->pad || !ork_drain_args_valid(&args->drain) ||
	    !ork_stride_valid(args->binding_stride, sizeof(struct drm_ork_binding)))
		return -EINVAL;
	if (!args->drain.job)
		ret = ork_chain_submit(file->driver_priv, args);
	if (ret || !(args->flags & DRM_ORK_SUBMIT_DRAIN))
		return ret;
	return ork_queue_drain(file->driver_priv, &args->drain);
}

static int ork_chain_drain_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	return ork_drain_args_valid(data) ? ork_queue_drain(file->driver_priv, data) : -EINVAL;
}

const struct drm_ioctl_desc ork_ioctls[ORK_IOCTL_COUNT] = {
	DRM_IOCTL_DEF_DRV(ORK_QUERY2, ork_query_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ORK_BUFFER_CREATE, ork_buffer_create_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ORK_BUFFER_SYNC, ork_buffer_sync_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ORK_CHAIN_CREATE, ork_chain_create_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ORK_CHAIN_DESTROY, ork_chain_destroy_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ORK_CHAIN_SUBMIT, ork_chain_submit_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(ORK_CHAIN_DRAIN, ork_chain_drain_ioctl, DRM_RENDER_ALLOW),
};
