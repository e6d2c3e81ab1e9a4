/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_HEALTH_H
#define ORK_HEALTH_H

#include <linux/types.h>

struct ork_dev;
struct ork_krun;

/* 0, or why the NPU cannot be used. Holds for as long as hw_lock does. */
int ork_health_error(const struct ork_dev *odev);
/* Takes hw_lock. */
int ork_health_revive(struct ork_dev *odev);
u32 ork_health_cores_out(const struct ork_dev *odev);
/* Whether ork_health_review() has anything to do. */
bool ork_health_is_due(const struct ork_dev *odev);

/* These need hw_lock. The survey fails only if it could not run its probe jobs. */
int ork_health_survey(struct ork_dev *odev);
void ork_health_note(struct ork_dev *odev, const struct ork_krun *run, bool failed);
void ork_health_review(struct ork_dev *odev);
void ork_health_readmit(struct ork_dev *odev);

#endif /* ORK_HEALTH_H */
