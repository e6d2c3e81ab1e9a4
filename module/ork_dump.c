// SPDX-License-Identifier: GPL-2.0-only
/* The devcoredump of a failed job: its shapes and counts, and none of the client's data. */
#include <linux/devcoredump.h>
#include <linux/string.h>
#include <linux/vmalloc.h>

#include "ork_device.h"
#include "ork_dump.h"
#include "ork_run.h"

void ork_dump(struct ork_krun *run)
{
	const struct ork_kchain *chain = run->chain;
	struct drm_ork_dump_task *tasks;
	struct drm_ork_dump *dump;
	size_t size = sizeof(*dump) + chain->task_count * sizeof(*tasks);
	u32 i;

	dump = __vmalloc(size, GFP_KERNEL | __GFP_NOWARN);
	if (!dump)
		return;
	*dump = (struct drm_ork_dump) {
		.magic = DRM_ORK_DUMP_MAGIC,
		.header_size = sizeof(*dump),
		.task_size = sizeof(*tasks),
		.form = ork_chain_form(chain),
		.attempt = run->drain.attempt,
		.miss = run->miss,
		.vendor_error = run->vendor_error,
	};
	memcpy(dump->task_count, chain->count, sizeof(dump->task_count));

	tasks = (void *)(dump + 1);
	for (i = 0; i < chain->task_count; i++) {
		const struct ork_program *p = &chain->tasks[i].program;

		tasks[i] = (struct drm_ork_dump_task) {
			p->rows, p->k, p->n, ork_drain_count(&run->drain, i)
		};
	}
	dev_coredumpv(chain->odev->drm.dev, dump, size, GFP_KERNEL);
}
