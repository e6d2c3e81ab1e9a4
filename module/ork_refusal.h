/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_REFUSAL_H
#define ORK_REFUSAL_H

#include <linux/errno.h>
#include <linux/types.h>

#include "ork_npu_drm.h"

static inline void ork_refusal_init(struct drm_ork_refusal *why)
{
	*why = (struct drm_ork_refusal) {
		.core = DRM_ORK_NOWHERE,
		.task = DRM_ORK_NOWHERE,
		.reg = DRM_ORK_NOWHERE,
		.slot = DRM_ORK_NOWHERE,
	};
}

/* Records the reason, and returns the errno that goes with it. */
static inline int ork_refuse(struct drm_ork_refusal *why, enum drm_ork_reason reason,
			     u64 needed, u64 present)
{
	why->reason = reason;
	why->needed = needed;
	why->present = present;

	switch (reason) {
	case DRM_ORK_REFUSED_TASKS:
	case DRM_ORK_REFUSED_SLOTS:
		return -E2BIG;
	case DRM_ORK_REFUSED_CHAINS:
		return -EMFILE;
	case DRM_ORK_REFUSED_HANDLE:
		return -ENOENT;
	case DRM_ORK_REFUSED_SPACE:
		return -EXDEV;
	case DRM_ORK_REFUSED_EXTENT:
		return -EOVERFLOW;
	case DRM_ORK_REFUSED_IN_FLIGHT:
	case DRM_ORK_REFUSED_JOBS:
		return -EBUSY;
	case DRM_ORK_REFUSED_SHARED:
		return -EUSERS;
	default:
		return -EINVAL;
	}
}

#endif /* ORK_REFUSAL_H */
