/* SPDX-License-Identifier: GPL-2.0-only */
/* What attention takes on a Cortex-A76. The script "cycles" works it out from attention_probe.c. */
#ifndef ESTIMATE_ATTENTION_CYCLES_H
#define ESTIMATE_ATTENTION_CYCLES_H

#include "kernels/softmax.h"

enum attention_loop {
	/* For one value, or for one byte of those that take bytes. */
	COPY_HALVES,
	SURVEY,
	SCAN,
	ADJUST,
	ADJUST_CAPPED,
	WEIGH,
	MEASURE,
	MERGE,
	TRANSPOSE,
	PROJECT_F16,
	/*
	 * For one row or key of 128 values: all that its function takes around those loops, with
	 * their calls, starts and ends. Rows are so short that this counts.
	 */
	AROUND_Q,
	AROUND_K,
	AROUND_V,
	AROUND_PLAIN,
	AROUND_MASKED,
	AROUND_MERGE,
	AROUND_SURVEY, /* for one key of a band */
	ATTENTION_LOOPS
};

extern const double attention_cycles[ATTENTION_LOOPS];

/* The stand-ins for two of ork_kernels()' loops that only attention runs while it is timed. */
void counted_transpose(uint8_t *columns, const uint8_t *rows, ptrdiff_t stride, size_t size);
void counted_project_f16(float *sums, const uint8_t *cell, const float *factors);

#endif /* ESTIMATE_ATTENTION_CYCLES_H */
