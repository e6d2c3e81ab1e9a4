/* SPDX-License-Identifier: GPL-2.0-only */
/* The part of rknpu's ioctl interface that is in use here, the same from 0.9.6 to 0.9.8. */
#ifndef ORK_RKNPU_ABI_H
#define ORK_RKNPU_ABI_H

#include <linux/types.h>

/* rknpu sleeps about this long in every reset, and before failing any job that it queued. */
#define RKNPU_SLEEP_MS			100
/* Boards have only been recovered with this pause after a reset, and may lose a sooner job. */
#define RKNPU_RESET_SETTLE_US		1000

enum rknpu_ioctl {
	RKNPU_ACTION = 0,
	RKNPU_SUBMIT = 1,
	RKNPU_MEM_CREATE = 2,
	RKNPU_MEM_DESTROY = 4,
	RKNPU_MEM_SYNC = 5,
	RKNPU_IOCTL_COUNT,
};

#define RKNPU_ACTION_DRIVER_VERSION	1
#define RKNPU_ACTION_FREQUENCY		2
#define RKNPU_ACTION_VOLTAGE		4
#define RKNPU_ACTION_RESET		6
#define RKNPU_ACTION_IOMMU_ENABLED	18
#define RKNPU_ACTION_RENICE		19
#define RKNPU_ACTION_SRAM_TOTAL		22
#define RKNPU_ACTION_SRAM_FREE		23
#define RKNPU_ACTION_GET_DOMAIN		24
#define RKNPU_ACTION_SET_DOMAIN		25

struct rknpu_action {
	u32 action;
	u32 value;
};

#define RKNPU_JOB_PC			0x1
#define RKNPU_JOB_NONBLOCK		0x2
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

/* A task descriptor. */
struct rknpu_task {
	u32 flags;
	u32 op_idx;
	u32 enable_mask;
	u32 int_mask;
	u32 int_clear;
	u32 int_status;		/* out, in one list's last task, if the job was started */
	u32 regcfg_amount;
	u32 regcfg_offset;
	u64 regcmd_addr;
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
 * Always page-backed: rknpu frees a contiguous buffer wrongly if it had to fall
 * back to pages. It reads descriptors through a mapping of its own.
 */
static inline u32 rknpu_mem_flags(bool descriptors)
{
	return RKNPU_MEM_NON_CONTIGUOUS | RKNPU_MEM_CACHEABLE | RKNPU_MEM_EXACT_IOVA |
	       (descriptors ? RKNPU_MEM_KERNEL_MAPPING : 0);
}

#endif /* ORK_RKNPU_ABI_H */
