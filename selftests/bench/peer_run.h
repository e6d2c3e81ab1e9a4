/* SPDX-License-Identifier: GPL-2.0-only */
/* One batch of the `peer` arm, ready to run with one strategy. */
#ifndef BENCH_PEER_RUN_H
#define BENCH_PEER_RUN_H

#include "arm.h"
#include "codes.h"

struct peer_batch;

/* Its weights are zeros until peer_batch_fill(). NULL if the NPU cannot run @strategy. */
struct peer_batch *peer_batch_create(const struct batch *batch, enum kind kind,
				     struct strategy strategy);
void peer_batch_fill(struct peer_batch *peer, const struct codes *codes);
void peer_batch_run(struct peer_batch *peer, struct use *use);
void peer_batch_destroy(struct peer_batch *peer);

#endif /* BENCH_PEER_RUN_H */
