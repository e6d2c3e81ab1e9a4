/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_RUN_H
#define ORK_RUN_H

#include <linux/types.h>

#include "ork_drain.h"

#define ORK_MAX_RERUNS	5

/* As a verdict: there is none yet. */
#define ORK_RUNNING	1

/* A chain on its way to a verdict. */
struct ork_run {
	struct ork_chain *chain;
	struct ork_drain drain;
	u32 space;
	u32 flags;		/* DRM_ORK_SUBMIT_RESET and _SERIAL */
	u32 reruns;		/* the most to make; lowered if the client goes */

	/* The runner writes these, and waiting clients read them. */
	enum drm_ork_miss miss;
	u32 resets;
	u64 device_ns;

	int vendor_error;
	u32 waited_out;		/* timeouts that the last vendor call lasted, if it failed */
	u32 timeouts;
	u32 next_core;		/* of a serial attempt */
	u32 kicked;		/* cores whose lists the last vendor call ran */
};

/* Both need hw_lock. */
int ork_run(struct ork_run *run);
void ork_run_leave_npu(struct ork_device *odev);

#endif /* ORK_RUN_H */
