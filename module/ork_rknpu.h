/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_RKNPU_H
#define ORK_RKNPU_H

#include <linux/types.h>

#include "ork_vendor.h"

/* The part of rknpu 0.9.8's ioctl interface that is in use here. */

enum rknpu_ioctl {
	RKNPU_ACTION = 0,
	RKNPU_SUBMIT = 1,
	RKNPU_MEM_CREATE = 2,
};

#define RKNPU_ACTION_RESET		6
#define RKNPU_ACTION_IOMMU_ENABLED	18
#define RKNPU_ACTION_SET_DOMAIN		25

struct rknpu_action {
	u32 action;
	u32 value;
};

#define RKNPU_JOB_PC			0x1
#define RKNPU_JOB_PINGPONG		0x4

struct rknpu_submit {
	u32 flags;
	u32 timeout_ms;
	u32 task_start;
	u32 task_number;
	u32 task_counter;	/* on success only an echo of task_number */
	s32 priority;
	u64 task_obj_addr;
	u32 iommu_domain_id;
	u32 pad;
	u64 task_base_addr;
	s64 hw_elapse_time;
	u32 core_mask;
	s32 fence_fd;
	struct {
		u32 start;
		u32 count;
	} subcore_task[5];
};

#define RKNPU_MEM_NON_CONTIGUOUS	0x1
#define RKNPU_MEM_CACHEABLE		0x2
#define RKNPU_MEM_KERNEL_MAPPING	0x8
#define RKNPU_MEM_EXACT_IOVA		0x400

struct rknpu_mem_create {
	u32 handle;
	u32 flags;
	u64 size;
	u64 obj_addr;
	u64 dma_addr;
	u64 sram_size;
	s32 iommu_domain_id;
	u32 core_mask;
};

/*
 * Always blocking, and on mask 1, 3 or 7. rknpu drops power under a
 * non-blocking job and resets other users for it, and with mask 2 or 4 it
 * frees a failed job that is still queued.
 */
static inline void rknpu_submit_init(struct rknpu_submit *args, const struct ork_vendor_job *job)
{
	/* A three-core job takes its ranges from the last three entries. */
	u32 entry = job->cores == 3 ? 2 : 0;
	u32 core;

	*args = (struct rknpu_submit) {
		.flags = RKNPU_JOB_PC | RKNPU_JOB_PINGPONG,
		.timeout_ms = job->timeout_ms,
		.task_start = job->first[0],
		.task_obj_addr = job->descriptors->cookie,
		.iommu_domain_id = job->space,
		.core_mask = (1U << job->cores) - 1,
		.fence_fd = -1,
	};
	for (core = 0; core < job->cores; core++) {
		args->subcore_task[entry + core].start = job->first[core];
		args->subcore_task[entry + core].count = job->count[core];
		args->task_number += job->count[core];
	}
}

/*
 * Always page-backed: rknpu frees a contiguous buffer wrongly if it had to fall
 * back to pages. It reads descriptors through a mapping of its own.
 */
static inline u32 rknpu_mem_flags(bool descriptors)
{
	return RKNPU_MEM_NON_CONTIGUOUS | RKNPU_MEM_CACHEABLE | RKNPU_MEM_EXACT_IOVA |
	       (descriptors ? RKNPU_MEM_KERNEL_MAPPING : 0);
}

#endif /* ORK_RKNPU_H */
