/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_HEALTH_H
#define ORK_HEALTH_H

struct ork_device;

/* 0, or why the NPU cannot be used. Holds for as long as hw_lock does. */
int ork_health_error(const struct ork_device *odev);

/* Both need hw_lock. The survey fails only if it could not run its probe jobs. */
int ork_health_survey(struct ork_device *odev);
void ork_health_review(struct ork_device *odev);

#endif /* ORK_HEALTH_H */
