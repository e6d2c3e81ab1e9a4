/* SPDX-License-Identifier: MIT */
/* A matmul of random data, graded against the CPU. */
#ifndef ORK_TOOLS_TRIAL_H
#define ORK_TOOLS_TRIAL_H

#include <errno.h>
#include <ork/ork.h>

/* What trial_run() returns when the NPU reported success, but a value is wrong. */
#define TRIAL_WRONG (-EILSEQ)

struct trial;

/* int4 weights are thinned out until no sum can overflow, so that K need not be sliced. */
int trial_create(struct ork_context *context, const struct ork_shape *shape, struct trial **trial,
		 struct ork_error *err);
void trial_destroy(struct trial *trial);
/* Multiplies the first @rows rows, with @options. */
int trial_run(struct trial *trial, uint32_t rows, const struct ork_options *options,
	      struct ork_report *report, struct ork_error *err);

#endif /* ORK_TOOLS_TRIAL_H */
