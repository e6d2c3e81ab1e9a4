/* SPDX-License-Identifier: MIT */
/* The feed-forward block: one run of the gate and up, and then one of down. */
#ifndef ORK_NN_FFN_H
#define ORK_NN_FFN_H

#include "exec/run.h"

/*
 * Runs the gate if there is one, up and down, which are @count ops that lack only what lies between
 * them. Takes over a reference to each weight. @report and @err may be NULL.
 */
int ork_feed_forward(struct ork_context *context, struct ork_gemm *gemms, size_t count,
		     const struct ork_threads *threads, struct ork_report *report,
		     struct ork_error *err);

#endif /* ORK_NN_FFN_H */
