// SPDX-License-Identifier: GPL-2.0-only
/* Probe jobs. Each core multiplies the smallest int8 shape captured from Rockchip's runtime. */
#include <linux/build_bug.h>
#include <linux/mm.h>
#include <linux/random.h>

#include "ork_device.h"
#include "ork_drain.h"
#include "ork_image.h"
#include "ork_probe.h"

#define ORK_PROBE_ROWS		4
#define ORK_PROBE_K		32
#define ORK_PROBE_N		32

/* At this size the packed weight layout is plain [N][K]. */
struct ork_probe_data {
	s8 a[ORK_PROBE_ROWS][ORK_PROBE_K];
	s8 b[ORK_PROBE_N][ORK_PROBE_K];
	s32 c[DRM_ORK_MAX_CORES][ORK_PROBE_ROWS][ORK_PROBE_N];
};

#define ORK_PROBE_SIZE		PAGE_ALIGN(sizeof(struct ork_probe_data) + DRM_ORK_INPUT_GUARD)

/* Its programs take another page. */
static_assert(ORK_PROBE_SIZE + PAGE_SIZE <= ORK_PROBE_BYTES);

static struct ork_kchain *ork_probe_chain(struct ork_dev *odev, u32 cores)
{
	const u32 count[DRM_ORK_MAX_CORES] = { 1, cores > 1, cores > 2 };
	struct ork_kchain *chain = ork_chain_alloc(odev, count);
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

int ork_probe_init(struct ork_probe *probe, struct ork_dev *odev, u32 space, u32 cores)
{
	struct drm_ork_refusal why;
	int ret;

	*probe = (struct ork_probe) {
		.chain = ork_probe_chain(odev, cores),
		.bindings = { { .mem = &probe->mem }, { .mem = &probe->mem } },
	};
	if (!probe->chain)
		return -ENOMEM;
	ret = ork_chain_seal(probe->chain, &why) ?:
	      ork_mem_init(odev, &probe->mem, space, ORK_PROBE_SIZE, ORK_MEM_OUTPUT);
	if (ret)
		ork_chain_free(probe->chain);
	return ret;
}

void ork_probe_fini(struct ork_probe *probe)
{
	ork_mem_fini(&probe->mem);
	ork_image_destroy_all(probe->chain);
	ork_chain_free(probe->chain);
}

/* Draws new inputs, and seeds the output for @drain. */
void ork_probe_arm(struct ork_probe *probe, struct ork_drain *drain)
{
	get_random_bytes(probe->mem.cpu, offsetof(struct ork_probe_data, c));
	ork_mem_clean(&probe->mem, 0, offsetof(struct ork_probe_data, c));
	ork_drain_init(drain, probe->chain, probe->bindings);
	probe->chain->odev->stats.probes++;
}

bool ork_probe_is_right(const struct ork_probe *probe)
{
	const struct ork_probe_data *data = probe->mem.cpu;
	u32 row, column, i;

	for (row = 0; row < ORK_PROBE_ROWS; row++) {
		for (column = 0; column < ORK_PROBE_N; column++) {
			s32 sum = 0;

			for (i = 0; i < ORK_PROBE_K; i++)
				sum += data->a[row][i] * data->b[column][i];
			for (i = 0; i < probe->chain->cores; i++) {
				if (data->c[i][row][column] != sum)
					return false;
			}
		}
	}
	return true;
}
