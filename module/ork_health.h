/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_HEALTH_H
#define ORK_HEALTH_H

#include <linux/types.h>

struct ork_device;
struct ork_run;

/* 0, or why the NPU cannot be used. Holds for as long as hw_lock does. */
int ork_health_error(const struct ork_device *odev);
/* Takes hw_lock. */
int ork_health_revive(struct ork_device *odev);
u32 ork_health_cores_out(const struct ork_device *odev);
/* Whether ork_health_review() has anything to do. */
bool ork_health_is_due(const struct ork_device *odev);

/* These need hw_lock. The survey fails only if it could not run its probe jobs. */
int ork_health_survey(struct ork_device *odev);
void ork_health_note(struct ork_device *odev, const struct ork_run *run, bool failed);
void ork_health_review(struct ork_device *odev);
void ork_health_readmit(struct ork_device *odev);

#endif /* ORK_HEALTH_H */
