// SPDX-License-Identifier: GPL-2.0-only
/* The thread that blocks in rknpu on behalf of queued jobs. */
#include <linux/cpumask.h>
#include <linux/freezer.h>
#include <linux/kthread.h>
#include <linux/sched.h>
#include <linux/sched/topology.h>

#include <drm/drm_managed.h>

#include "ork_device.h"
#include "ork_queue.h"
#include "ork_worker.h"

/* rknpu's suspend does not wait for jobs, but the freezer waits for this thread's. */
static int ork_worker_main(void *data)
{
	struct ork_dev *odev = data;

	set_freezable();
	while (!kthread_freezable_should_stop(NULL)) {
		if (ork_queue_has_work(odev))
			ork_queue_work(odev);
		else
			wait_event_freezable(odev->worker_wait,
					     ork_queue_has_work(odev) || kthread_should_stop());
	}
	return 0;
}

/* The NPU stands idle while this thread scans, which a little core does three times slower. */
static int ork_worker_use_big_cores(struct task_struct *worker)
{
	cpumask_var_t big;
	unsigned int cpu;

	if (!zalloc_cpumask_var(&big, GFP_KERNEL))
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		if (arch_scale_cpu_capacity(cpu) > SCHED_CAPACITY_SCALE * 3 / 4)
			cpumask_set_cpu(cpu, big);
	}
	/* With all of them offline, it stays where it is. */
	set_cpus_allowed_ptr(worker, big);
	free_cpumask_var(big);
	return 0;
}

static void ork_worker_stop(struct drm_device *drm, void *worker)
{
	kthread_stop(worker);
}

/* It lasts until the last file closes, to fail the jobs that an unbind left queued. */
int ork_worker_init(struct ork_dev *odev)
{
	struct task_struct *worker = kthread_run(ork_worker_main, odev, DRM_ORK_NAME);
	int ret;

	if (IS_ERR(worker))
		return PTR_ERR(worker);
	ret = drmm_add_action_or_reset(&odev->drm, ork_worker_stop, worker);
	if (ret)
		return ret;
	/* A language model keeps every big core busy, and each wait for one idles the NPU. */
	sched_set_fifo_low(worker);
	return ork_worker_use_big_cores(worker);
}
