/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_VENDOR_H
#define ORK_VENDOR_H

#include <linux/list.h>
#include <linux/types.h>

#include "ork_npu_drm.h"

/* Before this, another process can switch the IOMMU under a running job. */
#define ORK_VENDOR_MIN_VERSION	908

/* The most that rknpu starts in one kick. A longer range can leave a core dead. */
#define ORK_MAX_TASKS		4095

/* rknpu sleeps this long in every reset, and before failing any job that it queued. */
#define ORK_VENDOR_SLEEP_MS	100

struct device;
struct ork_device;
struct sg_table;

/* Memory that rknpu has mapped for the NPU. */
struct ork_vendor_object {
	struct list_head node;
	struct drm_gem_object *gem;	/* NULL once rknpu is gone */
	u64 cookie;			/* a kernel pointer: never for user space */
	u32 iova;
};

/* A task descriptor, as rknpu reads it. */
struct ork_vendor_task {
	u32 flags;
	u32 op_idx;
	u32 enable_mask;
	u32 int_mask;
	u32 int_clear;
	u32 int_status;
	u32 regcfg_amount;
	u32 regcfg_offset;
	u64 regcmd_addr;
};

/* Descriptor ranges for cores 0 to @cores - 1, none of them empty. */
struct ork_vendor_job {
	const struct ork_vendor_object *descriptors;
	u32 space;
	u32 timeout_ms;
	u32 cores;
	const u32 *first;
	const u32 *count;
};

struct device *ork_vendor_find(void);

/* All the rest need hw_lock. Only _close() and _free() may follow _detach(). */
int ork_vendor_attach(struct ork_device *odev, struct device *npu);
void ork_vendor_detach(struct ork_device *odev);
int ork_vendor_open(struct ork_device *odev);
void ork_vendor_close(struct ork_device *odev);
int ork_vendor_alloc(struct ork_device *odev, struct ork_vendor_object *object, u32 space,
		     size_t size, bool descriptors);
struct sg_table *ork_vendor_pages(struct ork_vendor_object *object);
void ork_vendor_free(struct ork_vendor_object *object);
void ork_vendor_hold_power(struct ork_device *odev);
void ork_vendor_release_power(struct ork_device *odev);
int ork_vendor_select(struct ork_device *odev, u32 space);
int ork_vendor_submit(struct ork_device *odev, const struct ork_vendor_job *job);
int ork_vendor_reset(struct ork_device *odev);

#endif /* ORK_VENDOR_H */
