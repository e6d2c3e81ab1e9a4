/* SPDX-License-Identifier: GPL-2.0-only */
/* Buffers and jobs on rknpu itself, as the other libraries make them. A failure ends the run. */
#ifndef BENCH_VENDOR_H
#define BENCH_VENDOR_H

#include "arm.h"
#include "machine.h"
#include "ork_npu_program.h"

#define CORES DRM_ORK_MAX_CORES
/* What one kick can run on a core. */
#define MAX_CORE_PROGRAMS 4095

struct vendor_buffer {
	struct sim_mem_create created;
	uint8_t *data;
};

/* Linked programs with their addresses filled in, ready to submit again and again. */
struct vendor_job {
	struct vendor_buffer image;
	struct sim_submit submit;
};

struct vendor_buffer vendor_buffer_create(size_t size);
void vendor_buffer_destroy(const struct vendor_buffer *buffer);
void vendor_clean(const struct vendor_buffer *buffer, size_t offset, size_t size);
void vendor_invalidate(const struct vendor_buffer *buffer, size_t offset, size_t size);

/* @programs holds each core's in turn, and @buffers one for each operand. */
struct vendor_job vendor_job_create(const struct ork_program *programs, const uint32_t *counts,
				    const struct vendor_buffer *buffers);
/* Blocks until the interrupt. */
void vendor_submit(const struct vendor_job *job, struct use *use);

#endif /* BENCH_VENDOR_H */
