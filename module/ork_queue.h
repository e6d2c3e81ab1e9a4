/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_QUEUE_H
#define ORK_QUEUE_H

#include <linux/types.h>

struct drm_ork_chain_drain;
struct ork_client;
struct ork_dev;
struct ork_kjob;

/* For clients. */
u64 ork_queue_add(struct ork_kjob *job, bool will_wait);
int ork_queue_drain(struct ork_client *client, struct drm_ork_chain_drain *args);
bool ork_queue_has_verdict(struct ork_client *client);
void ork_queue_abandon(struct ork_client *client);

/* For the worker. */
bool ork_queue_has_work(struct ork_dev *odev);
void ork_queue_work(struct ork_dev *odev);

#endif /* ORK_QUEUE_H */
