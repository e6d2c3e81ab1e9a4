// SPDX-License-Identifier: GPL-2.0-only
/* Running a chain: kicks, misses, resets and reruns. */
#include <linux/bitops.h>
#include <linux/delay.h>
#include <linux/device.h>
#include <linux/ktime.h>
#include <linux/minmax.h>

#include "ork_device.h"
#include "ork_image.h"
#include "ork_probe.h"
#include "ork_rknpu.h"
#include "ork_run.h"
#include "ork_trace.h"
#include "ork_turn.h"
#include "ork_vendor.h"

/* Output that has not moved for this long after the vendor call is missing. */
#define ORK_QUIET_NS		(50 * NSEC_PER_MSEC)
/* Trailing writes mostly land sooner than a sleep would end. */
#define ORK_SPIN_NS		(20 * NSEC_PER_USEC)
#define ORK_MIN_POLL_US		20

/* Each costs 1.3 s, and an NPU that hangs should fail a job within 5 s. */
#define ORK_MAX_TIMEOUTS	3
/* In a turn, a core that takes no job for this long is stuck. */
#define ORK_STUCK_MS		10000

#define ORK_RESET_TRIES		50
#define ORK_RESET_RETRY_MS	20

/* Programs that search for their device open every node for a moment. */
#define ORK_PASSER_BY_MS	20

static int ork_reset(struct ork_dev *odev)
{
	unsigned int i;

	for (i = 0; i < ORK_RESET_TRIES; i++) {
		if (ork_vendor_reset(odev)) {
			usleep_range(RKNPU_RESET_SETTLE_US, 2 * RKNPU_RESET_SETTLE_US);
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

static int ork_run_reset(struct ork_krun *run)
{
	int ret = ork_reset(run->chain->odev);

	WRITE_ONCE(run->resets, run->resets + !ret);
	return ret;
}

static bool ork_run_needs_reset(const struct ork_krun *run)
{
	struct ork_dev *odev = run->chain->odev;
	u32 last = odev->last_form, form = ork_chain_form(run->chain);

	if (odev->needs_reset || (run->flags & DRM_ORK_SUBMIT_RESET && !run->resets))
		return true;
	if (last == ORK_FORM_NONE || last == form)
		return false;
	if (ork_form_stands_apart(last) || ork_form_stands_apart(form))
		return true;
	return odev->reset_on_type_change && ork_form_get(last)->base != ork_form_get(form)->base;
}

/* Taking turns with such a chain would cost a neighbour two resets each time. */
bool ork_run_is_barred(const struct ork_kchain *chain)
{
	if (!ork_form_stands_apart(ork_chain_form(chain)) || !ork_rknpu_shared(chain->odev))
		return false;
	msleep(ORK_PASSER_BY_MS);
	return ork_rknpu_shared(chain->odev);
}

/* Spares the NPU's next user the wait for a reset. */
void ork_run_leave_npu(struct ork_dev *odev)
{
	if (!odev->rknpu || !ork_form_stands_apart(odev->last_form) || ork_turn_begin(odev, 0, 0))
		return;
	if (ork_form_stands_apart(odev->last_form))
		ork_reset(odev);
	ork_turn_end(odev);
}

/* The marks are rknpu's word for it. The output covers a start that raced with its giving up. */
static bool ork_run_never_started(struct ork_krun *run, const struct ork_image *image)
{
	return ork_image_is_marked(image, run->lists) &&
	       !ork_drain_count(&run->drain, run->chain->first[run->list]).landed;
}

/* Blocks in rknpu for the next lists. Returns -EBUSY if it gave them back unstarted. */
static int ork_run_submit(struct ork_krun *run)
{
	const struct ork_kchain *chain = run->chain;
	struct ork_image *image = chain->images[run->space];
	struct ork_dev *odev = chain->odev;
	struct ork_vendor_job job = {
		.descriptors = image->mem.object,
		.timeout_ms = chain->timeout_ms,
		.cores = min(run->width, chain->cores - run->list),
		.first = &chain->first[run->list],
		.count = &chain->count[run->list],
	};
	u64 start, took;

	run->lists = (BIT(job.cores) - 1) << run->list;
	ork_image_mark(image, run->lists);
	trace_ork_kick(ork_chain_form(chain), run->space, run->lists, run->drain.attempt);
	start = ktime_get_ns();
	run->vendor_error = ork_vendor_submit(odev, &job);
	took = ktime_get_ns() - start;

	if (!run->vendor_error || !ork_run_never_started(run, image)) {
		odev->last_form = ork_chain_form(chain);
		WRITE_ONCE(run->device_ns, run->device_ns + took);
		run->busy_ns += took;
		return 0;
	}
	/*
	 * Only a core mask beyond the SoC's is turned down with no sleep. One that
	 * seems to have slept is simply tried again.
	 */
	if (run->probe && job.cores > 1 && run->vendor_error == -EINVAL &&
	    took < RKNPU_SLEEP_MS / 4 * NSEC_PER_MSEC)
		return -ENXIO;
	return -EBUSY;
}

static bool ork_run_await_output(struct ork_krun *run)
{
	u64 moved_at = 0, last = U64_MAX;

	for (;;) {
		/* Before the scan, so that being preempted cannot pass for silence. */
		u64 now = ktime_get_ns();
		u64 landed = ork_drain_advance(&run->drain);
		u32 sleep_us;

		if (ork_drain_landed(&run->drain, run->lists))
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

static void ork_run_note_miss(struct ork_krun *run, enum drm_ork_miss miss)
{
	WRITE_ONCE(run->miss, miss);
	run->timeouts += miss == DRM_ORK_MISS_TIMEOUT;
	run->chain->odev->stats.misses++;
	trace_ork_miss(miss, run->vendor_error, run->drain.attempt);
}

/* Returns 0 if the vendor call's lists have landed, or else -EIO after a reset. */
static int ork_run_judge(struct ork_krun *run)
{
	if (run->vendor_error == -ETIMEDOUT)
		ork_run_note_miss(run, DRM_ORK_MISS_TIMEOUT);
	else if (run->vendor_error)
		ork_run_note_miss(run, DRM_ORK_MISS_VENDOR);
	else if (!ork_run_await_output(run))
		ork_run_note_miss(run, DRM_ORK_MISS_OUTPUT);
	else
		return 0;
	/* Also after rknpu's own reset, which it skips in silence if another is running. */
	return ork_run_reset(run) ?: -EIO;
}

/* Makes one vendor call in a turn, and leaves none of its writes on their way. */
static int ork_run_kick(struct ork_krun *run)
{
	struct ork_dev *odev = run->chain->odev;
	int ret;

	/* No longer than writes may trail: rknpu takes it badly if it cannot cut the power. */
	ork_rknpu_hold_power(odev);
	ret = ork_run_submit(run) ?: ork_run_judge(run);
	ork_rknpu_release_power(odev);
	return ret;
}

static int ork_run_prepare(struct ork_krun *run)
{
	struct ork_kchain *chain = run->chain;
	int ret = ork_image_prepare(chain, run->space, run->probe);

	if (ret)
		return ret;
	ork_image_bind(chain->images[run->space], run->drain.bindings);
	run->width = run->probe ? chain->cores : chain->odev->cores.in_use;
	if (run->flags & DRM_ORK_SUBMIT_SERIAL)
		run->width = 1;
	return 0;
}

static int ork_run_fence_on(const struct ork_krun *run, u32 cores, u64 start)
{
	struct ork_krun fence = { .space = run->space, .probe = true };
	struct ork_dev *odev = run->chain->odev;
	struct ork_probe probe;
	int ret;

	ret = ork_probe_init(&probe, odev, run->space, cores);
	if (ret)
		return ret;
	fence.chain = probe.chain;
	ork_probe_arm(&probe, &fence.drain);
	/* Once a turn, since rknpu ends a stray that has hung only in its owner's next call. */
	ret = ork_run_prepare(&fence) ?: ork_run_kick(&fence);
	ork_probe_fini(&probe);

	/* One that has missed had started. And a stray that outlasts our patience has hung. */
	if (!ret || ret == -EIO || ork_ms_since(start) >= ORK_PATIENCE_MS)
		odev->strays = 0;
	if (ret == -EBUSY)
		return -ETIMEDOUT;
	return ret == -EIO ? 0 : ret;
}

/*
 * A neighbour's non-blocking job strays: it runs on after its call has left the
 * gate, and a reset would leave it in its core for good. A probe job queues
 * behind it, and cannot hang before it has ended.
 */
static int ork_run_fence(const struct ork_krun *run, u64 start)
{
	struct ork_dev *odev = run->chain->odev;
	u32 cores = fls(odev->strays);
	int ret;

	if (!cores)
		return 0;
	if (odev->core_limit == DRM_ORK_CORES_ABSENT)
		cores = min(cores, odev->core_count);
	do
		ret = ork_run_fence_on(run, cores, start);
	while (ret == -ENXIO && --cores);
	return ret;
}

/* Returns as ork_run_kick(), or -ETIMEDOUT if a neighbour is in the way since @start. */
static int ork_run_take_turn(struct ork_krun *run, u64 start)
{
	struct ork_dev *odev = run->chain->odev;
	int ret = ork_vendor_enter(odev, run->space, ORK_PATIENCE_MS);

	if (ret)
		return ret;
	ret = ork_run_fence(run, start);
	if (!ret && ork_run_needs_reset(run))
		ret = ork_run_reset(run);
	if (!ret)
		ret = ork_run_kick(run);
	ork_turn_end(odev);
	return ret;
}

/* A miss that core 0 shares may be the program's. One that left no trace may be any core's. */
static void ork_run_blame(struct ork_krun *run, bool started)
{
	u32 core, cores = run->lists >> run->list, missing = 0;

	for (core = 0; started && core < DRM_ORK_MAX_CORES; core++) {
		if (cores & BIT(core) && !ork_drain_landed(&run->drain, BIT(run->list + core)))
			missing |= BIT(core);
	}
	if (missing)
		run->sound_cores |= cores & ~missing;
	if (missing & BIT(0))
		run->blamed_cores &= ~BIT(run->list);
	else if (run->miss != DRM_ORK_MISS_VENDOR)
		run->blamed_cores |= missing ? missing : cores & ~BIT(0);
}

/* Not @started, the job stood behind one that no reset removes. */
static int ork_run_recover(struct ork_krun *run, bool started)
{
	if (!started)
		ork_run_note_miss(run, DRM_ORK_MISS_TIMEOUT);
	/* After a vendor error nothing has been drained, and the frontiers are reported. */
	ork_drain_advance(&run->drain);
	ork_run_blame(run, started);
	if (run->drain.attempt >= run->reruns || READ_ONCE(run->abandoned) ||
	    run->timeouts >= ORK_MAX_TIMEOUTS || (!started && run->lists == BIT(run->list)))
		return -EIO;

	/* Resubmitting fp16 on several cores has hung boards. */
	run->width = 1;
	run->list = 0;
	WRITE_ONCE(run->device_ns, 0);
	run->chain->odev->stats.reruns++;
	ork_drain_restart(&run->drain);
	return ORK_RUNNING;
}

/* Gets one vendor call started, and judges it. Until it starts nothing has changed. */
static int ork_run_step(struct ork_krun *run)
{
	struct ork_dev *odev = run->chain->odev;
	u64 start = ktime_get_ns();
	int ret;

	do
		ret = ork_run_take_turn(run, start);
	while ((ret == -ETIMEDOUT || ret == -EBUSY) && !READ_ONCE(run->abandoned) &&
	       ork_turn_retry(odev, start, ret == -EBUSY ? ORK_STUCK_MS : ORK_PATIENCE_MS));
	if (ret == -EIO || ret == -EBUSY)
		return ork_run_recover(run, ret == -EIO);
	if (ret)
		return ret;
	run->sound_cores |= run->lists >> run->list;
	run->list += run->width;
	ork_drain_retire(&run->drain, run->lists);
	return ork_drain_done(&run->drain) ? 0 : ORK_RUNNING;
}

/* Returns the verdict. The drain must have its seeds. */
int ork_run(struct ork_krun *run)
{
	int ret = ork_run_prepare(run) ?: ORK_RUNNING;

	while (ret == ORK_RUNNING)
		ret = ork_run_step(run);
	return ret;
}
