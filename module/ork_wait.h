/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_WAIT_H
#define ORK_WAIT_H

#include <linux/types.h>

struct ork_device;
struct ork_job;

/* Tells the worker that the queue has work. */
void ork_worker_wake(struct ork_device *odev);
/* Sleeps until the job's verdict, for @ns at most. Fails only for a signal. */
int ork_worker_wait(struct ork_job *job, u64 ns);
/* Sleeps until the job's verdict, whatever happens. */
void ork_worker_await(struct ork_job *job);

#endif /* ORK_WAIT_H */
