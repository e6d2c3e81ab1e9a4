/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_RKNPU_H
#define ORK_RKNPU_H

#include <linux/types.h>

#include "ork_rknpu_abi.h"

struct device;
struct drm_gem_object;
struct ork_dev;

struct device *ork_rknpu_find(void);
bool ork_rknpu_shared(struct ork_dev *odev);

/* All the rest need hw_lock. Only _close() may follow _detach(). */
int ork_rknpu_attach(struct ork_dev *odev, struct device *npu);
void ork_rknpu_detach(struct ork_dev *odev);
int ork_rknpu_open(struct ork_dev *odev);
void ork_rknpu_close(struct ork_dev *odev);
/* Between an _open() and its _close(). */
int ork_rknpu_close_gate(struct ork_dev *odev, u32 space, u32 timeout_ms);
void ork_rknpu_open_gate(struct ork_dev *odev, u32 state);
int ork_rknpu_call(struct ork_dev *odev, enum rknpu_ioctl nr, void *args);
int ork_rknpu_create(struct ork_dev *odev, struct rknpu_mem_create *args);
bool ork_rknpu_reclaim(void);
struct drm_gem_object *ork_rknpu_take(struct ork_dev *odev, u32 handle);
void ork_rknpu_put(struct drm_gem_object *gem);
void ork_rknpu_hold_power(struct ork_dev *odev);
void ork_rknpu_release_power(struct ork_dev *odev);

#endif /* ORK_RKNPU_H */
