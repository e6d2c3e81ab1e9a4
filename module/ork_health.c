// SPDX-License-Identifier: GPL-2.0-only
/* Whether the NPU works, and on how many cores. rknpu tells neither, so probe jobs find out. */
#include <linux/device.h>
#include <linux/minmax.h>

#include "ork_device.h"
#include "ork_health.h"
#include "ork_probe.h"
#include "ork_run.h"

/* The first job after boot or a reset may be lost on a healthy board. */
#define ORK_CORE0_TRIES		3
#define ORK_MORE_CORES_TRIES	2

/* A core is probed after this many strikes, and left out after that many whatever that showed. */
#define ORK_DOUBT_STRIKES	3
#define ORK_OUT_STRIKES		8

/* Each try at a core that is still bad costs a reset, so the pause doubles. */
#define ORK_FIRST_RETRY_MS	10000
#define ORK_LAST_RETRY_MS	(64 * ORK_FIRST_RETRY_MS)

/* A dead NPU is probed again by the first call after this pause, which doubles too. */
#define ORK_FIRST_REVIVE_MS	4000
#define ORK_LAST_REVIVE_MS	(8 * ORK_FIRST_REVIVE_MS)

int ork_health_error(const struct ork_dev *odev)
{
	if (!READ_ONCE(odev->rknpu))
		return -ENODEV;
	return READ_ONCE(odev->dead) ? -ENOTRECOVERABLE : 0;
}

static int ork_health_try(struct ork_probe *probe)
{
	struct ork_krun run = { .chain = probe->chain, .probe = true };
	int ret;

	ork_probe_arm(probe, &run.drain);
	ret = ork_run(&run);
	if (ret || ork_probe_is_right(probe))
		return ret;
	probe->chain->odev->needs_reset = true;
	return -EIO;
}

/* Returns -EIO if every try failed, and -ENXIO if the SoC has fewer cores. */
static int ork_health_probe(struct ork_dev *odev, u32 cores, unsigned int tries)
{
	struct ork_probe probe;
	int ret = ork_probe_init(&probe, odev, 0, cores);

	if (ret)
		return ret;
	do
		ret = ork_health_try(&probe);
	while (ret == -EIO && --tries);
	ork_probe_fini(&probe);
	return ret;
}

/* Marks the device dead, or alive again. */
static int ork_health_check(struct ork_dev *odev)
{
	int ret = ork_health_probe(odev, 1, ORK_CORE0_TRIES);

	if (ret == -EIO)
		dev_err(odev->drm.dev, "%d probe jobs in a row failed, so the NPU is marked dead\n",
			ORK_CORE0_TRIES);
	odev->revive_ms = !ret ? 0 : clamp_t(u32, 2 * odev->revive_ms, ORK_FIRST_REVIVE_MS,
					     ORK_LAST_REVIVE_MS);
	WRITE_ONCE(odev->revive_at_ns, ktime_get_ns() + (u64)odev->revive_ms * NSEC_PER_MSEC);
	if (ret && ret != -EIO && ret != -ENOTRECOVERABLE)
		return ret;
	WRITE_ONCE(odev->dead, !!ret);
	return 0;
}

u32 ork_health_cores_out(const struct ork_dev *odev)
{
	return (BIT(READ_ONCE(odev->core_count)) - 1) & ~(BIT(READ_ONCE(odev->cores.in_use)) - 1);
}

bool ork_health_is_due(const struct ork_dev *odev)
{
	return READ_ONCE(odev->suspect) || READ_ONCE(odev->cores.doubted);
}

/* Learns from a client's job. */
void ork_health_note(struct ork_dev *odev, const struct ork_krun *run, bool failed)
{
	struct ork_cores *cores = &odev->cores;
	u32 core;

	for (core = 1; core < cores->in_use; core++) {
		u32 *strikes = &cores->strikes[core];

		if (run->sound_cores & BIT(core))
			*strikes = 0;
		else if (run->blamed_cores & BIT(core) &&
			 (++*strikes == ORK_DOUBT_STRIKES || *strikes >= ORK_OUT_STRIKES))
			WRITE_ONCE(cores->doubted, cores->doubted | BIT(core));
	}
	if (run->sound_cores == BIT(odev->core_count) - 1)
		cores->retry_ms = 0;
	if (failed)
		WRITE_ONCE(odev->suspect, true);
}

static void ork_health_leave_out(struct ork_dev *odev, u32 core)
{
	struct ork_cores *cores = &odev->cores;

	WRITE_ONCE(cores->in_use, core);
	cores->out_since_ns = ktime_get_ns();
	cores->retry_ms = clamp_t(u32, 2 * cores->retry_ms, ORK_FIRST_RETRY_MS, ORK_LAST_RETRY_MS);
	dev_warn(odev->drm.dev, "core %u keeps missing; using the cores below it for now\n", core);
}

static bool ork_health_core_is_bad(struct ork_dev *odev, u32 core)
{
	return odev->cores.strikes[core] >= ORK_OUT_STRIKES ||
	       ork_health_probe(odev, core + 1, ORK_MORE_CORES_TRIES) == -EIO;
}

/* Runs the probe jobs that are due. Short of memory it skips them until the next failure. */
void ork_health_review(struct ork_dev *odev)
{
	u32 core;

	if (odev->suspect && !ork_health_error(odev))
		ork_health_check(odev);
	for (core = 1; core < odev->cores.in_use && !ork_health_error(odev); core++) {
		if (odev->cores.doubted & BIT(core) && ork_health_core_is_bad(odev, core))
			ork_health_leave_out(odev, core);
	}
	WRITE_ONCE(odev->suspect, false);
	WRITE_ONCE(odev->cores.doubted, 0);
}

/* Tries the cores that are left out, if it is time. One that passes is out again if it misses. */
void ork_health_readmit(struct ork_dev *odev)
{
	struct ork_cores *cores = &odev->cores;

	while (cores->in_use < odev->core_count && !ork_health_error(odev) &&
	       ork_ms_since(cores->out_since_ns) >= cores->retry_ms) {
		int ret = ork_health_probe(odev, cores->in_use + 1, 1);

		/* A probe job that could not run says nothing against the core. */
		if (ret == -EIO)
			ork_health_leave_out(odev, cores->in_use);
		if (ret) {
			cores->out_since_ns = ktime_get_ns();
			return;
		}
		dev_info(odev->drm.dev, "core %u is back in use\n", cores->in_use);
		if (cores->strikes[cores->in_use])
			cores->strikes[cores->in_use] = ORK_OUT_STRIKES - 1;
		WRITE_ONCE(cores->in_use, cores->in_use + 1);
	}
}

/* Checks core 0, and counts the cores. rknpu only runs cores 0 to n, so a bad one ends them. */
int ork_health_survey(struct ork_dev *odev)
{
	u32 cores = 1;
	int ret;

	ret = ork_health_check(odev);
	if (ret || odev->dead)
		return ret;
	while (cores < DRM_ORK_MAX_CORES) {
		ret = ork_health_probe(odev, cores + 1, ORK_MORE_CORES_TRIES);
		if (ret)
			break;
		cores++;
	}

	switch (ret) {
	case 0:
		odev->core_limit = DRM_ORK_CORES_ALL;
		break;
	case -ENXIO:
		odev->core_limit = DRM_ORK_CORES_ABSENT;
		break;
	case -EIO:
		dev_warn(odev->drm.dev, "core %u failed its probe job; using the cores below it\n",
			 cores);
		odev->core_limit = DRM_ORK_CORES_FAULTY;
		break;
	default:
		return odev->dead ? 0 : ret;
	}
	odev->cores = (struct ork_cores) { .in_use = cores };
	WRITE_ONCE(odev->core_count, cores);
	return 0;
}

/* ork_health_error() for a client's call, which first probes a dead NPU if that is due. */
int ork_health_revive(struct ork_dev *odev)
{
	int ret = ork_health_error(odev);

	if (ret != -ENOTRECOVERABLE || ktime_get_ns() < READ_ONCE(odev->revive_at_ns))
		return ret;
	/* While one call probes, the others fail at once. */
	if (xchg(&odev->reviving, 1))
		return ret;
	if (!mutex_lock_killable(&odev->hw_lock)) {
		/* Until its cores have been counted it is of no use, so the next call tries again. */
		if (ork_health_error(odev) == ret && ktime_get_ns() >= odev->revive_at_ns &&
		    ork_health_survey(odev) && !odev->core_count)
			WRITE_ONCE(odev->dead, true);
		mutex_unlock(&odev->hw_lock);
	}
	WRITE_ONCE(odev->reviving, 0);
	return ork_health_error(odev);
}
