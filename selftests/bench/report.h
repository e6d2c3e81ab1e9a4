/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "measure.h"

enum arm_id {
	ORK,
	BASELINE, /* `peer`, or for batched int4 `notes` */
	UNCHECKED,
	AGAIN,
	ARMS
};

/* An arm that did not run has a time of 0. */
struct result {
	struct bench_case recipe;
	struct sample arms[ARMS];
	uint64_t longest_turn_ns;
};

const char *report_arm_name(const struct bench_case *recipe, enum arm_id arm);
void report_heading(void);
void report_arm(const struct result *result, enum arm_id arm);
/* Returns false if the estimate is too far from the peer's published times to be believed. */
bool report_calibration(const struct result *results, size_t count);
void report_targets(const struct result *results, size_t count);
void report_lines(const struct result *results, size_t count);
/* Prints @figure against @limit, and marks a miss. */
void report_figure(const char *name, double figure, double limit);

#endif /* BENCH_REPORT_H */
