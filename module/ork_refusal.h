/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_REFUSAL_H
#define ORK_REFUSAL_H

#include <linux/types.h>

#include "ork_npu_form.h"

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
	return ork_reason_errno(reason);
}

#endif /* ORK_REFUSAL_H */
