// SPDX-License-Identifier: GPL-2.0-only
/* Using rknpu's memory, jobs and resets without setting off its bugs. */
#include <linux/err.h>
#include <linux/ktime.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "ork_device.h"
#include "ork_rknpu.h"
#include "ork_turn.h"
#include "ork_vendor.h"

/* Each failed try keeps everyone waiting, so the delay doubles. */
#define ORK_TIDY_DELAY_MS	1000
#define ORK_TIDY_DOUBLINGS	8

static void ork_vendor_put(struct ork_dev *odev, struct ork_vendor_object *object)
{
	struct rknpu_action wake = { RKNPU_ACTION_GET_DOMAIN };
	/* rknpu before 0.9.8 frees with whatever power it finds. Any ioctl turns that on. */
	bool needs_power = odev->vendor_version < ORK_RKNPU_SPACES_VERSION;

	if (needs_power) {
		ork_rknpu_hold_power(odev);
		ork_rknpu_call(odev, RKNPU_ACTION, &wake);
	}
	ork_rknpu_put(object->gem);
	if (needs_power)
		ork_rknpu_release_power(odev);
	list_del(&object->node);
	object->gem = NULL;
}

/* ork_turn_begin(), which also frees the orphans in @space. */
int ork_vendor_enter(struct ork_dev *odev, u32 space, u32 timeout_ms)
{
	struct ork_vendor_object *object, *next;
	int ret = ork_turn_begin(odev, space, timeout_ms);

	if (ret)
		return ret;
	list_for_each_entry_safe(object, next, &odev->orphans, node) {
		if (object->space != space)
			continue;
		ork_vendor_put(odev, object);
		kfree(object);
	}
	return 0;
}

static int ork_vendor_create(struct ork_dev *odev, struct ork_vendor_object *object, size_t size,
			     bool descriptors)
{
	struct rknpu_mem_create args = {
		.flags = rknpu_mem_flags(descriptors),
		.size = size,
		.iommu_domain_id = object->space,
	};
	int ret = ork_rknpu_create(odev, &args);

	/* rknpu says this both when the space is full and when a page table cannot be had. */
	if (ret == -EFAULT)
		ret = ork_rknpu_reclaim() ? ork_rknpu_create(odev, &args) : -ENOMEM;
	/* And shmem says -ENOSPC when it has no memory. */
	if (ret)
		return ret == -EFAULT ? -ENOSPC : -ENOMEM;
	object->gem = ork_rknpu_take(odev, args.handle);
	object->cookie = args.obj_addr;
	object->iova = args.dma_addr;
	list_add(&object->node, &odev->objects);
	return 0;
}

struct ork_vendor_object *ork_vendor_alloc(struct ork_dev *odev, u32 space, size_t size,
					   bool descriptors)
{
	struct ork_vendor_object *object = kzalloc(sizeof(*object), GFP_KERNEL_ACCOUNT);
	u64 start = ktime_get_ns();
	int ret;

	if (!object)
		return ERR_PTR(-ENOMEM);
	object->odev = odev;
	object->space = space;
	do
		ret = ork_vendor_enter(odev, space, ORK_PATIENCE_MS);
	while (ret && ork_turn_retry(odev, start, ORK_PATIENCE_MS));
	if (!ret) {
		ret = ork_vendor_create(odev, object, size, descriptors);
		ork_turn_end(odev);
	}
	if (ret) {
		kfree(object);
		return ERR_PTR(ret);
	}
	return object;
}

static u32 ork_vendor_tidy_delay_ms(const struct ork_dev *odev)
{
	return ORK_TIDY_DELAY_MS << min_t(u32, odev->failed_tidies, ORK_TIDY_DOUBLINGS);
}

static void ork_vendor_tidy_later(struct ork_dev *odev)
{
	queue_delayed_work(system_freezable_wq, &odev->tidy_work,
			   msecs_to_jiffies(ork_vendor_tidy_delay_ms(odev)));
}

/* Never waits for another user of rknpu: the object becomes an orphan instead. */
void ork_vendor_free(struct ork_vendor_object *object)
{
	struct ork_dev *odev = object->odev;

	if (!object->gem) {
		kfree(object);
		return;
	}
	list_move_tail(&object->node, &odev->orphans);
	if (ork_vendor_enter(odev, object->space, 0))
		ork_vendor_tidy_later(odev);
	else
		ork_turn_end(odev);
}

/* Returns whether no orphan is left. */
static bool ork_vendor_free_orphans(struct ork_dev *odev, u32 timeout_ms)
{
	struct ork_vendor_object *orphan;

	if (ork_rknpu_open(odev))
		return false;
	while ((orphan = list_first_entry_or_null(&odev->orphans, typeof(*orphan), node)) &&
	       !ork_vendor_enter(odev, orphan->space, timeout_ms))
		ork_turn_end(odev);
	ork_rknpu_close(odev);
	return !orphan;
}

void ork_vendor_tidy(struct ork_dev *odev)
{
	/* Patience grows with the delay, so that even neighbours with long jobs give way. */
	u32 timeout_ms = min_t(u32, ork_vendor_tidy_delay_ms(odev) / 4, ORK_PATIENCE_MS);

	if (list_empty(&odev->orphans) || ork_vendor_free_orphans(odev, timeout_ms)) {
		odev->failed_tidies = 0;
		return;
	}
	odev->failed_tidies++;
	odev->stats.failed_tidies++;
	ork_vendor_tidy_later(odev);
}

/* rknpu frees its state under open files when it unbinds, so let go of everything now. */
void ork_vendor_release_all(struct ork_dev *odev)
{
	struct ork_vendor_object *object, *next;
	bool patient = true;

	list_for_each_entry_safe(object, next, &odev->objects, node) {
		patient = patient && !ork_turn_begin(odev, object->space, ORK_PATIENCE_MS);
		ork_vendor_put(odev, object);
		if (patient)
			ork_turn_end(odev);
	}
	if (patient && !list_empty(&odev->orphans))
		ork_vendor_free_orphans(odev, ORK_PATIENCE_MS);
	list_for_each_entry_safe(object, next, &odev->orphans, node) {
		ork_rknpu_put(object->gem);
		list_del(&object->node);
		kfree(object);
	}
}

int ork_vendor_submit(struct ork_dev *odev, const struct ork_vendor_job *job)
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
bool ork_vendor_reset(struct ork_dev *odev)
{
	struct rknpu_action args = { RKNPU_ACTION_RESET };
	u64 start = ktime_get_ns();

	return !ork_rknpu_call(odev, RKNPU_ACTION, &args) &&
	       ork_ms_since(start) >= RKNPU_SLEEP_MS / 2;
}
