// SPDX-License-Identifier: GPL-2.0-only
/*
 * Probe jobs: whether the NPU works, and on how many cores. rknpu tells neither.
 * Each core multiplies the smallest int8 shape captured from Rockchip's runtime.
 */
#include <linux/device.h>
#include <linux/minmax.h>
#include <linux/mm.h>
#include <linux/random.h>

#include "ork_device.h"
#include "ork_health.h"
#include "ork_image.h"
#include "ork_rknpu.h"
#include "ork_run.h"

#define ORK_PROBE_ROWS		4
#define ORK_PROBE_K		32
#define ORK_PROBE_N		32

/* The first job after boot or a reset may be lost on a healthy board. */
#define ORK_CORE0_TRIES		3
#define ORK_MORE_CORES_TRIES	2

/* A core is probed after this many strikes, and left out after that many whatever that showed. */
#define ORK_DOUBT_STRIKES	3
#define ORK_OUT_STRIKES		8

/* Each try at a core that is still bad costs a reset, so the pause doubles. */
#define ORK_FIRST_RETRY_MS	10000
#define ORK_LAST_RETRY_MS	(64 * ORK_FIRST_RETRY_MS)

/* At this size the packed weight layout is plain [N][K]. */
struct ork_probe_data {
	s8 a[ORK_PROBE_ROWS][ORK_PROBE_K];
	s8 b[ORK_PROBE_N][ORK_PROBE_K];
	s32 c[DRM_ORK_MAX_CORES][ORK_PROBE_ROWS][ORK_PROBE_N];
};

int ork_health_error(const struct ork_device *odev)
{
	if (!READ_ONCE(odev->rknpu))
		return -ENODEV;
	return READ_ONCE(odev->dead) ? -ENOTRECOVERABLE : 0;
}

static bool ork_probe_is_right(const struct ork_probe_data *data, u32 cores)
{
	u32 row, column, i;

	for (row = 0; row < ORK_PROBE_ROWS; row++) {
		for (column = 0; column < ORK_PROBE_N; column++) {
			s32 sum = 0;

			for (i = 0; i < ORK_PROBE_K; i++)
				sum += data->a[row][i] * data->b[column][i];
			for (i = 0; i < cores; i++) {
				if (data->c[i][row][column] != sum)
					return false;
			}
		}
	}
	return true;
}

static int ork_probe_run(struct ork_chain *chain, const struct ork_mem *mem)
{
	struct ork_binding bindings[] = { { .mem = mem }, { .mem = mem } };
	struct ork_run run = { .chain = chain, .probe = true };
	int ret;

	get_random_bytes(mem->cpu, offsetof(struct ork_probe_data, c));
	ork_mem_clean(mem, 0, offsetof(struct ork_probe_data, c));
	ork_drain_init(&run.drain, chain, bindings);
	chain->odev->stats.probes++;
	ret = ork_run(&run);
	if (ret || ork_probe_is_right(mem->cpu, chain->cores))
		return ret;
	chain->odev->needs_reset = true;
	return -EIO;
}

static struct ork_chain *ork_probe_chain(struct ork_device *odev, u32 cores)
{
	const u32 count[DRM_ORK_MAX_CORES] = { 1, cores > 1, cores > 2 };
	struct ork_chain *chain = ork_chain_alloc(odev, count);
	u32 core;

	for (core = 0; chain && core < cores; core++) {
		chain->tasks[core].slot[DRM_ORK_OUTPUT] = 1;
		chain->tasks[core].program = (struct ork_program) {
			ORK_FORM_I8, ORK_PROBE_ROWS, ORK_PROBE_K, ORK_PROBE_N, {
				offsetof(struct ork_probe_data, a),
				offsetof(struct ork_probe_data, b),
				offsetof(struct ork_probe_data, c[core]),
			}
		};
	}
	return chain;
}

/* Returns -EIO if every try failed, and -ENXIO if the SoC has fewer cores. */
static int ork_probe(struct ork_device *odev, u32 cores, unsigned int tries)
{
	size_t size = PAGE_ALIGN(sizeof(struct ork_probe_data) + DRM_ORK_INPUT_GUARD);
	struct ork_chain *chain = ork_probe_chain(odev, cores);
	struct drm_ork_refusal why;
	struct ork_mem mem;
	int ret;

	if (!chain)
		return -ENOMEM;
	ret = ork_chain_seal(chain, &why);
	if (!ret)
		ret = ork_mem_init(odev, &mem, 0, size, ORK_MEM_OUTPUT);
	if (!ret) {
		do
			ret = ork_probe_run(chain, &mem);
		while (ret == -EIO && --tries);
		ork_mem_fini(&mem);
	}
	ork_image_destroy_all(chain);
	ork_chain_free(chain);
	return ret;
}

/* Marks the device dead, or alive again. */
static int ork_health_check(struct ork_device *odev)
{
	int ret = ork_probe(odev, 1, ORK_CORE0_TRIES);

	if (ret == -EIO)
		dev_err(odev->drm.dev, "%d probe jobs in a row failed, so the NPU is marked dead\n",
			ORK_CORE0_TRIES);
	else if (ret && ret != -ENOTRECOVERABLE)
		return ret;
	WRITE_ONCE(odev->dead, !!ret);
	return 0;
}

u32 ork_health_cores_out(const struct ork_device *odev)
{
	return (BIT(READ_ONCE(odev->core_count)) - 1) & ~(BIT(READ_ONCE(odev->cores.in_use)) - 1);
}

bool ork_health_is_due(const struct ork_device *odev)
{
	return READ_ONCE(odev->suspect) || READ_ONCE(odev->cores.doubted);
}

/* Learns from a client's job. */
void ork_health_note(struct ork_device *odev, const struct ork_run *run, bool failed)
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

static void ork_health_leave_out(struct ork_device *odev, u32 core)
{
	struct ork_cores *cores = &odev->cores;

	WRITE_ONCE(cores->in_use, core);
	cores->out_since_ns = ktime_get_ns();
	cores->retry_ms = clamp_t(u32, 2 * cores->retry_ms, ORK_FIRST_RETRY_MS, ORK_LAST_RETRY_MS);
	dev_warn(odev->drm.dev, "core %u keeps missing; using the cores below it for now\n", core);
}

/* Beside a neighbour, a second opinion is not worth its resets. */
static bool ork_health_core_is_bad(struct ork_device *odev, u32 core)
{
	return odev->cores.strikes[core] >= ORK_OUT_STRIKES || ork_rknpu_shared(odev) ||
	       ork_probe(odev, core + 1, ORK_MORE_CORES_TRIES) == -EIO;
}

/* Runs the probe jobs that are due. Short of memory it skips them until the next failure. */
void ork_health_review(struct ork_device *odev)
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
void ork_health_readmit(struct ork_device *odev)
{
	struct ork_cores *cores = &odev->cores;

	while (cores->in_use < odev->core_count && !ork_health_error(odev) &&
	       ork_ms_since(cores->out_since_ns) >= cores->retry_ms && !ork_rknpu_shared(odev)) {
		if (ork_probe(odev, cores->in_use + 1, 1)) {
			ork_health_leave_out(odev, cores->in_use);
			return;
		}
		dev_info(odev->drm.dev, "core %u is back in use\n", cores->in_use);
		if (cores->strikes[cores->in_use])
			cores->strikes[cores->in_use] = ORK_OUT_STRIKES - 1;
		WRITE_ONCE(cores->in_use, cores->in_use + 1);
	}
}

/* Checks core 0, and counts the cores. rknpu only runs cores 0 to n, so a bad one ends them. */
int ork_health_survey(struct ork_device *odev)
{
	u32 cores = 1;
	int ret;

	ret = ork_health_check(odev);
	if (ret || odev->dead)
		return ret;
	while (cores < DRM_ORK_MAX_CORES) {
		ret = ork_probe(odev, cores + 1, ORK_MORE_CORES_TRIES);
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
