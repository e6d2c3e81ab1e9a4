/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_RUN_H
#define ORK_RUN_H

#include <linux/types.h>

#include "ork_drain.h"

#define ORK_MAX_RERUNS	5

/* As a verdict: there is none yet. */
#define ORK_RUNNING	1

/* A chain on its way to a verdict. */
struct ork_krun {
	struct ork_kchain *chain;
	struct ork_drain drain;
	u32 space;
	u32 flags;		/* DRM_ORK_SUBMIT_* */
	u32 reruns;		/* the most to make */
	bool probe;		/* it finds out which cores work, so none is left out */
	bool abandoned;		/* its client has gone, and waits for this attempt alone */

	/* The runner writes these, and waiting clients read them. */
	enum drm_ork_miss miss;
	u32 resets;
	u64 device_ns;		/* of the last attempt */
	u64 busy_ns;		/* of all */

	int vendor_error;
	u32 timeouts;
	u32 width;		/* lists to a vendor call */
	u32 list;		/* the first of the current call, which core 0 runs */
	u32 lists;		/* a bit for each of the current call */

	/* What calls on several cores have shown of them, a bit for each. */
	u32 sound_cores;
	u32 blamed_cores;
};

bool ork_run_is_barred(const struct ork_kchain *chain);

/* Both need hw_lock. */
int ork_run(struct ork_krun *run);
void ork_run_leave_npu(struct ork_dev *odev);

#endif /* ORK_RUN_H */
