// SPDX-License-Identifier: GPL-2.0-only
/* In place of the module's ork_worker.c and ork_wait.c: the worker is the clock's coroutine. */
#include "kernel.h"

#include "ork_job.h"
#include "ork_queue.h"
#include "ork_wait.h"
#include "ork_worker.h"

static struct ork_dev *device;

static void worker_main(void)
{
	for (;;) {
		bool works = ork_queue_has_work(device);

		if (works)
			ork_queue_work(device);
		/* Between jobs too, so that a waiting client sees each verdict in time. */
		clock_sleep_until(works ? clock_now() + NSEC_PER_USEC : CLOCK_NEVER, NULL);
	}
}

int ork_worker_init(struct ork_dev *odev)
{
	device = odev;
	clock_spawn(worker_main);
	return 0;
}

void ork_worker_wake(struct ork_dev *odev)
{
	clock_wake();
}

int ork_worker_wait(struct ork_kjob *job, u64 ns)
{
	if (job->verdict == ORK_RUNNING)
		clock_sleep_until(clock_now() + ns, &job->verdict);
	return 0;
}

void ork_worker_await(struct ork_kjob *job)
{
	while (job->verdict == ORK_RUNNING)
		ork_worker_wait(job, NSEC_PER_MSEC);
}
