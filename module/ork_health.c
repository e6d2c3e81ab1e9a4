// SPDX-License-Identifier: GPL-2.0-only
/*
 * Probe jobs: whether the NPU works, and on how many cores. rknpu tells neither.
 * Each core multiplies the smallest int8 shape captured from Rockchip's runtime.
 */
#include <linux/device.h>
#include <linux/mm.h>
#include <linux/random.h>

#include "ork_device.h"
#include "ork_health.h"
#include "ork_image.h"
#include "ork_run.h"

#define ORK_PROBE_ROWS		4
#define ORK_PROBE_K		32
#define ORK_PROBE_N		32

/* The first job after boot or a reset may be lost on a healthy board. */
#define ORK_CORE0_TRIES		3
#define ORK_MORE_CORES_TRIES	2

/* At this size the packed weight layout is plain [N][K]. */
struct ork_probe_data {
	s8 a[ORK_PROBE_ROWS][ORK_PROBE_K];
	s8 b[ORK_PROBE_N][ORK_PROBE_K];
	s32 c[DRM_ORK_MAX_CORES][ORK_PROBE_ROWS][ORK_PROBE_N];
};

int ork_health_error(const struct ork_device *odev)
{
	if (!READ_ONCE(odev->vendor))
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
	struct ork_run run = { .chain = chain };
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
		ret = ork_image_prepare(chain, 0, true);
	if (!ret)
		ret = ork_mem_init(odev, &mem, 0, size, ORK_MEM_OUTPUT);
	if (!ret) {
		do
			ret = ork_probe_run(chain, &mem);
		while (ret == -EIO && --tries);
		ork_mem_fini(&mem);
	}
	ork_chain_free_locked(chain);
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

/* Runs the probe jobs that are due. Short of memory it skips them until the next failure. */
void ork_health_review(struct ork_device *odev)
{
	if (odev->suspect && !ork_health_error(odev))
		ork_health_check(odev);
	WRITE_ONCE(odev->suspect, false);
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
	WRITE_ONCE(odev->core_count, cores);
	return 0;
}
