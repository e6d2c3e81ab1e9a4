/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_WORKER_H
#define ORK_WORKER_H

struct ork_device;

int ork_worker_init(struct ork_device *odev);

#endif /* ORK_WORKER_H */
