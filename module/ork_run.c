// SPDX-License-Identifier: GPL-2.0-only
/* Running a chain: kicks, misses, resets and reruns. */
#include <linux/delay.h>
#include <linux/device.h>
#include <linux/ktime.h>
#include <linux/minmax.h>

#include "ork_device.h"
#include "ork_image.h"
#include "ork_run.h"
#include "ork_trace.h"
#include "ork_vendor.h"

/* Output that has not moved for this long after the vendor call is missing. */
#define ORK_QUIET_NS		(50 * NSEC_PER_MSEC)
/* Trailing writes mostly land sooner than a sleep would end. */
#define ORK_SPIN_NS		(20 * NSEC_PER_USEC)
#define ORK_MIN_POLL_US		20

/* Each costs 1.3 s, and a dead NPU should fail a job within 5 s. */
#define ORK_MAX_TIMEOUTS	3

#define ORK_RESET_TRIES		50
#define ORK_RESET_RETRY_MS	20
/* Boards have only been recovered with this pause, and may lose a job that comes sooner. */
#define ORK_RESET_SETTLE_US	1000

static bool ork_vendor_slept(u64 since_ns)
{
	return ktime_get_ns() - since_ns >= ORK_VENDOR_SLEEP_MS * NSEC_PER_MSEC;
}

/* rknpu returns success at once, undone, while another reset is under way. */
static int ork_reset(struct ork_device *odev)
{
	unsigned int i;

	for (i = 0; i < ORK_RESET_TRIES; i++) {
		u64 start = ktime_get_ns();

		if (!ork_vendor_reset(odev) && ork_vendor_slept(start)) {
			usleep_range(ORK_RESET_SETTLE_US, 2 * ORK_RESET_SETTLE_US);
			trace_ork_reset(i + 1);
			odev->stats.resets++;
			odev->needs_reset = false;
			odev->last_form = ORK_FORM_NONE;
			return 0;
		}
		msleep(ORK_RESET_RETRY_MS);
	}
	dev_err(odev->drm.dev, "rknpu does not reset the NPU, so it is marked dead\n");
	odev->needs_reset = true;
	WRITE_ONCE(odev->dead, true);
	return -ENOTRECOVERABLE;
}

static int ork_run_reset(struct ork_run *run)
{
	int ret = ork_reset(run->chain->odev);

	if (ret)
		return ret;
	WRITE_ONCE(run->resets, run->resets + 1);
	return ORK_RUNNING;
}

/* Boards have miscomputed after batched int4, and have only entered it by a reset. */
static bool ork_form_needs_reset(const struct ork_device *odev, u32 form)
{
	if (odev->last_form == ORK_FORM_NONE || odev->last_form == form)
		return false;
	return odev->reset_on_type_change || form == ORK_FORM_I4_BATCH ||
	       odev->last_form == ORK_FORM_I4_BATCH;
}

/* Leaves the NPU fit for rknpu's other users, and for our next load. */
void ork_run_leave_npu(struct ork_device *odev)
{
	if (odev->vendor && odev->client_count && odev->last_form == ORK_FORM_I4_BATCH)
		ork_reset(odev);
}

/* Blocks in rknpu for the whole chain, or for the next list of a serial attempt. */
static int ork_run_kick(struct ork_run *run)
{
	const struct ork_chain *chain = run->chain;
	struct ork_device *odev = chain->odev;
	struct ork_vendor_job job = {
		.descriptors = &chain->images[run->space]->mem.object,
		.space = run->space,
		.timeout_ms = chain->timeout_ms,
		.cores = run->flags & DRM_ORK_SUBMIT_SERIAL ? 1 : chain->cores,
		.first = &chain->first[run->next_core],
		.count = &chain->count[run->next_core],
	};
	u64 start, took;
	int ret;

	ret = ork_vendor_select(odev, run->space);
	if (ret)
		return ret;

	odev->last_form = ork_chain_form(chain);
	run->kicked = (BIT(job.cores) - 1) << run->next_core;
	run->next_core += job.cores;
	trace_ork_kick(odev->last_form, run->space, run->kicked, run->drain.attempt);
	start = ktime_get_ns();
	run->vendor_error = ork_vendor_submit(odev, &job);
	took = ktime_get_ns() - start;
	WRITE_ONCE(run->device_ns, run->device_ns + took);
	/* Behind a stuck job, rknpu waits out three timeouts and then says -EINVAL. */
	if (run->vendor_error == -EINVAL)
		run->waited_out = took / NSEC_PER_MSEC / job.timeout_ms;
	else
		run->waited_out = run->vendor_error == -ETIMEDOUT;

	/* Only a core mask beyond the SoC's is turned down before rknpu queues the job. */
	if (run->vendor_error == -EINVAL && job.cores > 1 && !ork_vendor_slept(start))
		return -ENXIO;
	return ORK_RUNNING;
}

static bool ork_run_await_output(struct ork_run *run)
{
	u64 moved_at = 0, last = U64_MAX;

	for (;;) {
		/* Before the scan, so that being preempted cannot pass for silence. */
		u64 now = ktime_get_ns();
		u64 landed = ork_drain_advance(&run->drain);
		u32 sleep_us;

		if (ork_drain_landed(&run->drain, run->kicked))
			return true;
		if (landed != last) {
			last = landed;
			moved_at = ktime_get_ns();
			continue;
		}
		if (now - moved_at >= ORK_QUIET_NS)
			return false;
		if (now - moved_at < ORK_SPIN_NS) {
			udelay(2);
			continue;
		}
		sleep_us = max_t(u32, (now - moved_at) / NSEC_PER_USEC / 8, ORK_MIN_POLL_US);
		usleep_range(sleep_us, 2 * sleep_us);
	}
}

static int ork_run_recover(struct ork_run *run)
{
	struct ork_device *odev = run->chain->odev;
	enum drm_ork_miss miss = DRM_ORK_MISS_OUTPUT;
	int ret;

	if (run->vendor_error)
		miss = run->waited_out ? DRM_ORK_MISS_TIMEOUT : DRM_ORK_MISS_VENDOR;
	WRITE_ONCE(run->miss, miss);
	run->timeouts += run->waited_out;
	odev->stats.misses++;
	trace_ork_miss(miss, run->vendor_error, run->drain.attempt);

	/* Also after rknpu's own reset, which it skips in silence if another is running. */
	ret = ork_run_reset(run);
	if (ret != ORK_RUNNING)
		return ret;
	if (run->drain.attempt >= READ_ONCE(run->reruns) || run->timeouts >= ORK_MAX_TIMEOUTS) {
		/* After a vendor error nothing has been drained, and the frontiers are reported. */
		ork_drain_advance(&run->drain);
		return -EIO;
	}

	/* Resubmitting fp16 on several cores has hung boards. */
	run->flags |= DRM_ORK_SUBMIT_SERIAL;
	run->next_core = 0;
	WRITE_ONCE(run->device_ns, 0);
	odev->stats.reruns++;
	ork_drain_restart(&run->drain);
	return ORK_RUNNING;
}

/* Judges the last kick. */
static int ork_run_settle(struct ork_run *run)
{
	if (run->vendor_error || !ork_run_await_output(run))
		return ork_run_recover(run);
	ork_drain_retire(&run->drain, run->kicked);
	return ork_drain_done(&run->drain) ? 0 : ORK_RUNNING;
}

/* Returns the verdict. The chain must have its image, and the drain its seeds. */
int ork_run(struct ork_run *run)
{
	struct ork_chain *chain = run->chain;
	struct ork_device *odev = chain->odev;
	int ret = ORK_RUNNING;

	ork_vendor_hold_power(odev);
	ork_image_bind(chain->images[run->space], chain, run->drain.bindings);
	if (odev->needs_reset || run->flags & DRM_ORK_SUBMIT_RESET ||
	    ork_form_needs_reset(odev, ork_chain_form(chain)))
		ret = ork_run_reset(run);
	while (ret == ORK_RUNNING) {
		ret = ork_run_kick(run);
		if (ret == ORK_RUNNING)
			ret = ork_run_settle(run);
	}
	ork_vendor_release_power(odev);
	return ret;
}
