/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_WORKER_H
#define ORK_WORKER_H

struct ork_dev;

int ork_worker_init(struct ork_dev *odev);

#endif /* ORK_WORKER_H */
