/* SPDX-License-Identifier: GPL-2.0-only */
/* The ways to run a workload that the benchmark compares. */
#ifndef BENCH_ARMS_H
#define BENCH_ARMS_H

#include "workload.h"

enum arm_id {
	FLOOR,
	COARSE,
	NOTES,
	ORK,
	AGAIN,
	CHECKED,
	HINT,
	COMPAT,
	WRONG,
	ARMS
};

struct arm {
	void *state;
	bool batched; /* it runs batched int4 */
	bool failed; /* a call has reported that */
	void (*call)(void *arm);
	void (*close)(struct arm *arm);
};

/* FLOOR, COARSE, NOTES or WRONG, which bypass ork_npu. False if it would only repeat FLOOR. */
bool baseline_open(struct arm *arm, enum arm_id id, const struct workload *work);
/* The rest. */
void library_open(struct arm *arm, enum arm_id id, const struct workload *work);

#endif /* BENCH_ARMS_H */
