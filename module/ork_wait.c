// SPDX-License-Identifier: GPL-2.0-only
/* How the worker and those who wait for it wake each other. */
#include <linux/hrtimer.h>
#include <linux/sched/signal.h>

#include "ork_client.h"
#include "ork_device.h"
#include "ork_job.h"
#include "ork_wait.h"

void ork_worker_wake(struct ork_dev *odev)
{
	wake_up(&odev->worker_wait);
}

/* Not wait_event_hrtimeout(): it adds the task's timer slack, which outlasts a short poll. */
int ork_worker_wait(struct ork_kjob *job, u64 ns)
{
	ktime_t timeout = ns_to_ktime(ns);
	DEFINE_WAIT(wait);

	prepare_to_wait(&job->client->verdicts, &wait, TASK_INTERRUPTIBLE);
	if (READ_ONCE(job->verdict) == ORK_RUNNING)
		schedule_hrtimeout(&timeout, HRTIMER_MODE_REL);
	finish_wait(&job->client->verdicts, &wait);
	return READ_ONCE(job->verdict) == ORK_RUNNING && signal_pending(current) ? -ERESTARTSYS : 0;
}

void ork_worker_await(struct ork_kjob *job)
{
	wait_event(job->client->verdicts, READ_ONCE(job->verdict) != ORK_RUNNING);
}
