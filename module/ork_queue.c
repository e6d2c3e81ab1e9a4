// SPDX-License-Identifier: GPL-2.0-only
/*
 * The job queue. Jobs run one at a time, each client's in order, and clients
 * take turns. Whoever waits for a job also drains it while the NPU works.
 */
#include <linux/device.h>
#include <linux/ktime.h>
#include <linux/minmax.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>

#include "ork_client.h"
#include "ork_device.h"
#include "ork_dump.h"
#include "ork_health.h"
#include "ork_job.h"
#include "ork_queue.h"
#include "ork_trace.h"
#include "ork_wait.h"

/* Up to this much output, scanning it afterwards costs less than two thread switches. */
#define ORK_INLINE_BYTES	SZ_128K

/* A waiter looks again after an eighth of the time that it has waited, within these. */
#define ORK_MIN_POLL_NS		(15 * NSEC_PER_USEC)
#define ORK_MAX_POLL_NS		(2 * NSEC_PER_MSEC)

static struct ork_kjob *ork_queue_first_waiting(struct ork_client *client)
{
	struct ork_kjob *job;

	list_for_each_entry(job, &client->jobs, node) {
		if (!job->started)
			return job;
	}
	return NULL;
}

/* The next job, for the caller to run; or NULL if there is none, or one is running. */
static struct ork_kjob *ork_queue_take(struct ork_dev *odev)
{
	struct ork_client *client;
	struct ork_kjob *job = NULL;

	spin_lock(&odev->queue_lock);
	if (!odev->busy && !list_empty(&odev->turns)) {
		client = list_first_entry(&odev->turns, struct ork_client, turn);
		job = ork_queue_first_waiting(client);
		WRITE_ONCE(job->started, true);
		odev->busy = true;
		if (!ork_queue_first_waiting(client))
			list_del_init(&client->turn);
	}
	spin_unlock(&odev->queue_lock);
	return job;
}

/* The job and its client may be freed as soon as this unlocks. */
static void ork_queue_publish(struct ork_kjob *job, int verdict)
{
	struct ork_client *client = job->client;
	struct ork_dev *odev = client->odev;

	trace_ork_verdict(client->id, job->id, verdict, job->run.drain.attempt);
	odev->stats.jobs++;
	odev->stats.failures += !!verdict;

	spin_lock(&odev->queue_lock);
	client->device_ns += job->run.busy_ns;
	client->reruns += job->run.drain.attempt;
	client->resets += job->run.resets;
	odev->jobs_pending--;
	odev->busy = false;
	if (!list_empty(&client->turn))
		list_move_tail(&client->turn, &odev->turns);
	if (!list_empty(&odev->turns))
		ork_worker_wake(odev);
	WRITE_ONCE(job->verdict, verdict);
	wake_up_all(&client->verdicts);
	spin_unlock(&odev->queue_lock);
}

static void ork_queue_note_verdict(struct ork_kjob *job, int verdict)
{
	struct ork_dev *odev = job->client->odev;
	struct ork_krun *run = &job->run;
	/* Nobody wants to know why a tentative or abandoned job failed. */
	bool failed = verdict == -EIO && !(run->flags & DRM_ORK_SUBMIT_TENTATIVE) &&
		      !READ_ONCE(run->abandoned);

	if (failed) {
		dev_notice_ratelimited(odev->drm.dev,
				       "a job failed after %u reruns; try `ork dump`\n",
				       run->drain.attempt);
		ork_dump(run);
	}
	ork_health_note(odev, run, failed);

	/* Probe jobs that time out as well would double the client's wait. */
	if (run->timeouts)
		ork_worker_wake(odev);
	else
		ork_health_review(odev);
}

static void ork_queue_run(struct ork_kjob *job)
{
	struct ork_dev *odev = job->client->odev;
	int verdict;

	mutex_lock(&odev->hw_lock);
	ork_health_review(odev);
	if (job->run.chain->cores > odev->cores.in_use)
		ork_health_readmit(odev);
	verdict = ork_health_error(odev);
	if (!verdict)
		verdict = ork_run(&job->run);
	ork_queue_note_verdict(job, verdict);
	ork_queue_publish(job, verdict);
	mutex_unlock(&odev->hw_lock);
}

bool ork_queue_has_work(struct ork_dev *odev)
{
	return ork_health_is_due(odev) || (!READ_ONCE(odev->busy) && !list_empty(&odev->turns));
}

/* Runs the next job, or else the probe jobs that are due. */
void ork_queue_work(struct ork_dev *odev)
{
	struct ork_kjob *job = ork_queue_take(odev);

	if (job) {
		ork_queue_run(job);
		return;
	}
	mutex_lock(&odev->hw_lock);
	ork_health_review(odev);
	mutex_unlock(&odev->hw_lock);
}

/*
 * Takes over the caller's reference, and returns the job's id. If the caller
 * would only wait, a small job on an idle device runs here and now. Not in
 * a niced caller, though: every client would wait for it to get a CPU.
 */
u64 ork_queue_add(struct ork_kjob *job, bool will_wait)
{
	struct ork_client *client = job->client;
	struct ork_dev *odev = client->odev;
	bool run_here;
	u64 id;

	spin_lock(&odev->queue_lock);
	id = ++client->last_job_id;
	job->id = id;
	trace_ork_submit(client->id, id, job->run.chain->task_count);
	list_add_tail(&job->node, &client->jobs);
	run_here = !odev->jobs_pending++ && will_wait && task_nice(current) <= 0 &&
		   job->run.chain->output_bytes <= ORK_INLINE_BYTES;
	if (run_here) {
		job->started = true;
		odev->busy = true;
	} else {
		if (list_empty(&client->turn))
			list_add_tail(&client->turn, &odev->turns);
		ork_worker_wake(odev);
	}
	spin_unlock(&odev->queue_lock);

	if (run_here)
		ork_queue_run(job);
	return id;
}

static struct ork_kjob *ork_queue_get(struct ork_client *client, u64 id)
{
	struct ork_kjob *job, *found = NULL;

	spin_lock(&client->odev->queue_lock);
	list_for_each_entry(job, &client->jobs, node) {
		if (job->id == id) {
			kref_get(&job->ref);
			found = job;
			break;
		}
	}
	spin_unlock(&client->odev->queue_lock);
	return found;
}

/* Returns false if another thread got there first. */
static bool ork_queue_collect(struct ork_kjob *job)
{
	struct ork_dev *odev = job->client->odev;
	bool first;

	spin_lock(&odev->queue_lock);
	first = !list_empty(&job->node);
	list_del_init(&job->node);
	spin_unlock(&odev->queue_lock);
	if (first) {
		ork_drain_close(&job->run.drain);
		ork_job_unclaim(job);
		ork_job_put(job);
	}
	return first;
}

static int ork_queue_verdict(struct ork_kjob *job)
{
	int verdict;

	spin_lock(&job->client->odev->queue_lock);
	verdict = job->verdict;
	spin_unlock(&job->client->odev->queue_lock);
	return verdict;
}

/* Returns 0 once there is a verdict. */
static int ork_queue_wait(struct ork_kjob *job, struct drm_ork_chain_drain *args)
{
	struct ork_drain *drain = &job->run.drain;
	s64 start = ktime_get_ns();
	int ret;

	for (;;) {
		bool over = ork_queue_verdict(job) != ORK_RUNNING;
		s64 now = ktime_get_ns(), poll;
		u32 tasks;

		if (!over && READ_ONCE(job->started))
			ork_drain_advance(drain);
		tasks = ork_drain_progress(drain, args);
		if (over)
			return 0;
		if (args->progress && tasks >= args->progress)
			return -EINPROGRESS;
		if (now >= args->deadline_ns)
			return -ETIME;
		poll = clamp_t(s64, (now - start) / 8, ORK_MIN_POLL_NS, ORK_MAX_POLL_NS);
		ret = ork_worker_wait(job, min(poll, args->deadline_ns - now));
		if (ret)
			return ret;
	}
}

static int ork_queue_copy_counts(struct ork_kjob *job, const struct drm_ork_chain_drain *args)
{
	struct drm_ork_count __user *to = u64_to_user_ptr(args->counts);
	const struct ork_kchain *chain = job->run.chain;
	u32 i;

	for (i = 0; to && i < min(chain->task_count, args->count_capacity); i++) {
		struct drm_ork_count count = ork_drain_count(&job->run.drain, i);

		if (copy_to_user(&to[i], &count, sizeof(count)))
			return -EFAULT;
	}
	return 0;
}

int ork_queue_drain(struct ork_client *client, struct drm_ork_chain_drain *args)
{
	struct ork_kjob *job = ork_queue_get(client, args->job);
	int ret;

	if (!job)
		return -ENOENT;
	ret = ork_queue_wait(job, args);
	args->miss = READ_ONCE(job->run.miss);
	args->resets = READ_ONCE(job->run.resets);
	args->device_ns = READ_ONCE(job->run.device_ns);

	/* Counting reads all that has not landed, which is too slow for each step of progress. */
	if ((!ret || ret == -ETIME) && ork_queue_copy_counts(job, args))
		ret = -EFAULT;
	else if (!ret)
		ret = ork_queue_collect(job) ? job->verdict : -ENOENT;
	ork_job_put(job);
	return ret;
}

bool ork_queue_has_verdict(struct ork_client *client)
{
	struct ork_kjob *oldest;
	bool ready;

	spin_lock(&client->odev->queue_lock);
	oldest = list_first_entry_or_null(&client->jobs, struct ork_kjob, node);
	ready = oldest && oldest->verdict != ORK_RUNNING;
	spin_unlock(&client->odev->queue_lock);
	return ready;
}

/* Drops a closing client's jobs. A running one cannot be stopped, and keeps its buffers. */
void ork_queue_abandon(struct ork_client *client)
{
	struct ork_dev *odev = client->odev;
	struct ork_kjob *job, *next;

	spin_lock(&odev->queue_lock);
	list_del_init(&client->turn);
	list_for_each_entry(job, &client->jobs, node) {
		WRITE_ONCE(job->run.abandoned, true);
		if (!job->started) {
			job->verdict = -ECANCELED;
			odev->jobs_pending--;
		}
	}
	spin_unlock(&odev->queue_lock);

	list_for_each_entry_safe(job, next, &client->jobs, node) {
		ork_worker_await(job);
		ork_queue_collect(job);
	}
}
