/* SPDX-License-Identifier: GPL-2.0-only */
/* An arm is one way to compute a workload. */
#ifndef BENCH_ARM_H
#define BENCH_ARM_H

#include "workload.h"

/* What a call asked of the NPU. */
struct use {
	uint64_t device_ns; /* inside rknpu's submit */
	uint64_t submits;
};

struct arm {
	/* Does all that can be done before the first call. */
	void *(*open)(const struct workload *work);
	void (*call)(void *state, struct use *use);
	void (*close)(void *state);
	/* For an arm that never stores a gated result as floats: computes it, to be graded. */
	void (*reveal)(void *state);
};

extern const struct arm library_arm, peer_arm, notes_arm;

/* For the calls from now on. */
void library_set_check(void *state, enum ork_check check);

#endif /* BENCH_ARM_H */
