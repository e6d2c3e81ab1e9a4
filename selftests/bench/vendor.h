/* SPDX-License-Identifier: GPL-2.0-only */
/* rknpu's own render node, used as the other libraries use it. */
#ifndef BENCH_VENDOR_H
#define BENCH_VENDOR_H

#include <stdbool.h>

#include <ork/chain.h>

#include "../sim/rknpu.h"

struct vendor_buffer {
	struct sim_mem_create created;
	uint8_t *data;
};

/* Linked programs with their addresses filled in, ready to submit again and again. */
struct vendor_job {
	struct vendor_buffer image;
	struct sim_submit submit;
};

void vendor_open(void);
void vendor_reset(void);
/* Resets if that is needed to enter batched int4, or to leave it. */
void vendor_enter(bool batched);

struct vendor_buffer vendor_buffer_create(size_t size);
void vendor_buffer_destroy(const struct vendor_buffer *buffer);
void vendor_clean(const struct vendor_buffer *buffer, size_t size);
void vendor_invalidate(const struct vendor_buffer *buffer, size_t size);

/* @slots holds the buffer for each slot that the tasks name. */
struct vendor_job vendor_job_create(const struct ork_task *tasks, const uint32_t *task_count,
				    const struct vendor_buffer *const *slots);
/* Blocks until the interrupt. False if the driver reports a failure. */
bool vendor_submit(const struct vendor_job *job);

#endif /* BENCH_VENDOR_H */
