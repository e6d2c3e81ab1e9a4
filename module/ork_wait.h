/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_WAIT_H
#define ORK_WAIT_H

#include <linux/types.h>

struct ork_dev;
struct ork_kjob;

/* Tells the worker that the queue has work. */
void ork_worker_wake(struct ork_dev *odev);
/* Sleeps until the job's verdict, for @ns at most. Fails only for a signal. */
int ork_worker_wait(struct ork_kjob *job, u64 ns);
/* Sleeps until the job's verdict, whatever happens. */
void ork_worker_await(struct ork_kjob *job);

#endif /* ORK_WAIT_H */
