/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_VENDOR_H
#define ORK_VENDOR_H

#include <linux/list.h>
#include <linux/types.h>

/* The most that rknpu starts in one kick. A longer range can leave a core dead. */
#define ORK_MAX_TASKS		4095

struct ork_dev;

/* Memory that rknpu has mapped for the NPU. */
struct ork_vendor_object {
	struct ork_dev *odev;
	struct list_head node;
	struct drm_gem_object *gem;	/* NULL once rknpu is gone */
	u64 cookie;			/* a kernel pointer: never for user space */
	u32 space;
	u32 iova;
};

/* Descriptor ranges for cores 0 to @cores - 1, none of them empty. */
struct ork_vendor_job {
	const struct ork_vendor_object *descriptors;
	u32 timeout_ms;
	u32 cores;
	const u32 *first;
	const u32 *count;
};

/* All need hw_lock. Only _free() and _tidy() may be called once rknpu is gone. */
struct ork_vendor_object *ork_vendor_alloc(struct ork_dev *odev, u32 space, size_t size,
					   bool descriptors);
void ork_vendor_free(struct ork_vendor_object *object);
void ork_vendor_tidy(struct ork_dev *odev);
void ork_vendor_release_all(struct ork_dev *odev);
int ork_vendor_enter(struct ork_dev *odev, u32 space, u32 timeout_ms);
/* These two need a turn. */
int ork_vendor_submit(struct ork_dev *odev, const struct ork_vendor_job *job);
bool ork_vendor_reset(struct ork_dev *odev);

#endif /* ORK_VENDOR_H */
