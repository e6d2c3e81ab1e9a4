/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR MIT) */
/* What ork_npu needs of the system. The module insists on it, and `ork doctor` explains it. */
#ifndef ORK_NPU_HOST_H
#define ORK_NPU_HOST_H

#define ORK_NPU_COMPATIBLE		"rockchip,rk3588-rknpu"

/* Older versions have other ioctls. */
#define ORK_RKNPU_MIN_VERSION		906
/* Before this, rknpu changes the address space under running jobs, so only space 0 is used. */
#define ORK_RKNPU_SPACES_VERSION	908

/* A version of rknpu, for printf(). */
#define ORK_RKNPU_FORMAT		"%u.%u.%u"
#define ORK_RKNPU_PART(version, unit)	((version) / (unit) % 100)

#endif /* ORK_NPU_HOST_H */
