/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_IOCTL_H
#define ORK_IOCTL_H

#include <drm/drm_ioctl.h>

#include "ork_npu_drm.h"

#define ORK_IOCTL_COUNT	(DRM_ORK_CHAIN_DRAIN + 1)

extern const struct drm_ioctl_desc ork_ioctls[ORK_IOCTL_COUNT];

#endif /* ORK_IOCTL_H */
