// SPDX-License-Identifier: GPL-2.0-only
/* Using rknpu without setting off its bugs, and without harming its other users. */
#include <linux/delay.h>
#include <linux/err.h>
#include <linux/ktime.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "ork_device.h"
#include "ork_rknpu.h"
#include "ork_vendor.h"

/* A live neighbour can hold a core for three of RKNN's 6 s timeouts, a departed one for none. */
#define ORK_SHARED_PATIENCE_MS	30000
#define ORK_PATIENCE_MS		10000
/* Outlasts the rest of a reset, and the moment after it in which boards lose a job. */
#define ORK_RETRY_MS		20

/* Each failed try keeps our jobs waiting for 6 s, so the delay doubles. */
#define ORK_TIDY_DELAY_MS	1000
#define ORK_TIDY_DOUBLINGS	8

static u32 ork_vendor_live_space(struct ork_device *odev)
{
	struct rknpu_action args = { RKNPU_ACTION_GET_DOMAIN };

	ork_rknpu_call(odev, RKNPU_ACTION, &args);
	return args.value;
}

/* rknpu before 0.9.8 frees with whatever power it finds. Any ioctl turns that on. */
static void ork_vendor_put(struct ork_device *odev, struct ork_vendor_object *object)
{
	ork_rknpu_hold_power(odev);
	ork_vendor_live_space(odev);
	ork_rknpu_put(object->gem);
	ork_rknpu_release_power(odev);
	list_del(&object->node);
	object->gem = NULL;
}

/* Whether a switch to @space could meet a job of somebody else's. */
static bool ork_vendor_contested(struct ork_device *odev, u32 space)
{
	return ork_rknpu_shared(odev) && ork_vendor_live_space(odev) != space;
}

/* Only orphans keep it from being put off, since they hold memory. */
static void ork_vendor_tidy_later(struct ork_device *odev)
{
	unsigned long delay = msecs_to_jiffies(ORK_TIDY_DELAY_MS);

	if (!list_empty(&odev->orphans))
		queue_delayed_work(system_freezable_wq, &odev->tidy_work,
				   delay << min_t(u32, odev->failed_tidies, ORK_TIDY_DOUBLINGS));
	else if (odev->space)
		mod_delayed_work(system_freezable_wq, &odev->tidy_work, delay);
}

/*
 * Fails if another user of rknpu keeps a different space busy for 6 s. That is
 * harmless here, whereas inside a submit it corrupts rknpu's use count.
 */
int ork_vendor_select(struct ork_device *odev, u32 space)
{
	struct rknpu_action args = { RKNPU_ACTION_SET_DOMAIN, space };
	struct ork_vendor_object *object, *next;

	/* These versions would not wait for the other user's job, and nothing shows it to us. */
	if (odev->vendor_version < ORK_RKNPU_SPACES_VERSION && ork_vendor_contested(odev, space))
		return -ETIMEDOUT;
	if (ork_rknpu_call(odev, RKNPU_ACTION, &args))
		return -ETIMEDOUT;
	odev->space = space;

	list_for_each_entry_safe(object, next, &odev->orphans, node) {
		if (object->space != space)
			continue;
		ork_vendor_put(odev, object);
		kfree(object);
	}
	ork_vendor_tidy_later(odev);
	return 0;
}

/* Pauses before another try at what a neighbour holds. False if it is time to give up. */
bool ork_vendor_wait(struct ork_device *odev, u64 since_ns)
{
	u32 patience_ms;

	/* One that leaves in mid-wait has just let go, so that is no time to lose patience. */
	if (ork_rknpu_shared(odev))
		odev->shared_at_ns = ktime_get_ns();
	patience_ms = odev->shared_at_ns >= since_ns ? ORK_SHARED_PATIENCE_MS : ORK_PATIENCE_MS;
	if (ork_ms_since(since_ns) >= patience_ms || fatal_signal_pending(current))
		return false;
	odev->stats.waits++;
	msleep(ORK_RETRY_MS);
	return true;
}

static int ork_vendor_create(struct ork_device *odev, struct ork_vendor_object *object, size_t size,
			     bool descriptors)
{
	struct rknpu_mem_create args = {
		.flags = rknpu_mem_flags(descriptors),
		.size = size,
		.iommu_domain_id = object->space,
	};

	switch (ork_rknpu_call(odev, RKNPU_MEM_CREATE, &args)) {
	case 0:
		break;
	case -EINVAL:	/* a neighbour has taken the IOMMU since we selected the space */
		return -ETIMEDOUT;
	case -EFAULT:
		return -ENOSPC;
	default:	/* shmem says -ENOSPC when it has no memory */
		return -ENOMEM;
	}
	object->gem = ork_rknpu_take(odev, args.handle);
	object->cookie = args.obj_addr;
	object->iova = args.dma_addr;
	list_add(&object->node, &odev->objects);
	return 0;
}

struct ork_vendor_object *ork_vendor_alloc(struct ork_device *odev, u32 space, size_t size,
					   bool descriptors)
{
	struct ork_vendor_object *object = kzalloc(sizeof(*object), GFP_KERNEL_ACCOUNT);
	u64 start = ktime_get_ns();
	int ret;

	if (!object)
		return ERR_PTR(-ENOMEM);
	object->odev = odev;
	object->space = space;
	do {
		ret = ork_vendor_select(odev, space);
		if (!ret)
			ret = ork_vendor_create(odev, object, size, descriptors);
	} while (ret == -ETIMEDOUT && ork_vendor_wait(odev, start));
	if (ret) {
		kfree(object);
		return ERR_PTR(ret);
	}
	return object;
}

/* rknpu would wait for the space, and leak the object if it stayed busy. So that is put off. */
void ork_vendor_free(struct ork_vendor_object *object)
{
	struct ork_device *odev = object->odev;

	if (!object->gem) {
		kfree(object);
		return;
	}
	if (ork_vendor_contested(odev, object->space)) {
		list_move_tail(&object->node, &odev->orphans);
	} else {
		ork_vendor_put(odev, object);
		odev->space = object->space;
		kfree(object);
	}
	ork_vendor_tidy_later(odev);
}

/* Frees the orphans, and leaves space 0 selected, as RKNN programs expect. */
void ork_vendor_tidy(struct ork_device *odev)
{
	struct ork_vendor_object *orphan;

	if (!odev->rknpu || (!odev->space && list_empty(&odev->orphans)))
		return;
	if (!ork_rknpu_open(odev)) {
		do
			orphan = list_first_entry_or_null(&odev->orphans, typeof(*orphan), node);
		while (orphan && !ork_vendor_select(odev, orphan->space));
		odev->failed_tidies = orphan ? odev->failed_tidies + 1 : 0;

		/* Any other space is a neighbour's choice, and ours is if one keeps it busy. */
		if (odev->space && ork_vendor_live_space(odev) == odev->space)
			ork_vendor_select(odev, 0);
		odev->space = 0;
		ork_rknpu_close(odev);
	}
	ork_vendor_tidy_later(odev);
}

/* rknpu frees its state under open files when it unbinds, so let go of everything now. */
void ork_vendor_release_all(struct ork_device *odev)
{
	struct ork_vendor_object *object, *next;

	list_for_each_entry_safe(object, next, &odev->objects, node) {
		odev->space = object->space;
		ork_vendor_put(odev, object);
	}
	ork_vendor_tidy(odev);
	list_for_each_entry_safe(object, next, &odev->orphans, node) {
		ork_rknpu_put(object->gem);
		list_del(&object->node);
		kfree(object);
	}
}

int ork_vendor_submit(struct ork_device *odev, const struct ork_vendor_job *job)
{
	/* A three-core job takes its ranges from the last three entries. */
	u32 core, entry = job->cores == 3 ? 2 : 0;
	/*
	 * Always blocking, and on mask 1, 3 or 7. rknpu drops power under a
	 * non-blocking job and resets other users for it, and with mask 2 or 4 it
	 * frees a failed job that is still queued.
	 */
	struct rknpu_submit args = {
		.flags = RKNPU_JOB_PC | RKNPU_JOB_PINGPONG,
		.timeout_ms = job->timeout_ms,
		.task_start = job->first[0],
		.task_obj_addr = job->descriptors->cookie,
		.iommu_domain_id = job->descriptors->space,
		.core_mask = BIT(job->cores) - 1,
		.fence_fd = -1,
	};

	for (core = 0; core < job->cores; core++) {
		args.subcore_task[entry + core].start = job->first[core];
		args.subcore_task[entry + core].count = job->count[core];
		args.task_number += job->count[core];
	}
	return ork_rknpu_call(odev, RKNPU_SUBMIT, &args);
}

/* False if rknpu returned without one, as it does with success while another is under way. */
bool ork_vendor_reset(struct ork_device *odev)
{
	struct rknpu_action args = { RKNPU_ACTION_RESET };
	u64 start = ktime_get_ns();

	return !ork_rknpu_call(odev, RKNPU_ACTION, &args) &&
	       ork_ms_since(start) >= RKNPU_SLEEP_MS / 2;
}
