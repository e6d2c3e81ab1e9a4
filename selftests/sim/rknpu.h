/* SPDX-License-Identifier: GPL-2.0-only */
/* The arguments of the ioctls of Rockchip's rknpu 0.9.8, as the simulator takes them. */
#ifndef SIM_RKNPU_H
#define SIM_RKNPU_H

#include <linux/types.h>

enum sim_ioctl {
	SIM_IOCTL_ACTION,
	SIM_IOCTL_SUBMIT,
	SIM_IOCTL_MEM_CREATE,
	SIM_IOCTL_MEM_MAP,
	SIM_IOCTL_MEM_DESTROY,
	SIM_IOCTL_MEM_SYNC,
};

enum sim_action_code {
	SIM_GET_HW_VERSION = 0,
	SIM_GET_DRIVER_VERSION = 1,
	SIM_GET_FREQUENCY = 2,
	SIM_GET_VOLTAGE = 4,
	SIM_RESET = 6,
	SIM_FIRST_TRAFFIC_COUNTER = 13,
	SIM_LAST_TRAFFIC_COUNTER = 17,
	SIM_GET_IOMMU = 18,
	SIM_GET_TOTAL_SRAM = 22,
	SIM_GET_FREE_SRAM = 23,
	SIM_GET_DOMAIN = 24,
	SIM_SET_DOMAIN = 25,
};

struct sim_action {
	__u32 flags; /* enum sim_action_code */
	__u32 value;
};

#define SIM_JOB_PC 0x01
#define SIM_JOB_NONBLOCK 0x02
#define SIM_JOB_PINGPONG 0x04
#define SIM_JOB_FENCES 0x18

struct sim_task_range {
	__u32 start;
	__u32 count;
};

struct sim_submit {
	__u32 flags;
	__u32 timeout; /* milliseconds */
	__u32 task_start;
	__u32 task_number;
	__u32 task_counter;
	__s32 priority;
	__u64 task_obj_addr;
	__u32 iommu_domain_id;
	__u32 pad;
	__u64 task_base_addr;
	__s64 hw_elapse_time;
	__u32 core_mask;
	__s32 fence_fd;
	/* Core c takes entry c, or entry c + 2 when the mask has three cores. */
	struct sim_task_range subcore_task[5];
};

struct sim_task_descriptor {
	__u32 flags;
	__u32 op_idx;
	__u32 enable_mask;
	__u32 int_mask;
	__u32 int_clear;
	__u32 int_status;
	__u32 regcfg_amount;
	__u32 regcfg_offset;
	__u64 regcmd_addr;
};

#define SIM_MEM_NON_CONTIGUOUS 0x001
#define SIM_MEM_CACHEABLE 0x002
#define SIM_MEM_KERNEL_MAPPING 0x008
#define SIM_MEM_EXACT_IOVA 0x400

struct sim_mem_create {
	__u32 handle;
	__u32 flags;
	__u64 size;
	__u64 obj_addr;
	__u64 dma_addr;
	__u64 sram_size;
	__s32 iommu_domain_id;
	__u32 core_mask;
};

struct sim_mem_map {
	__u32 handle;
	__u32 pad;
	__u64 offset;
};

struct sim_mem_destroy {
	__u32 handle;
	__u32 pad;
	__u64 obj_addr;
};

#define SIM_SYNC_TO_DEVICE 0x1
#define SIM_SYNC_FROM_DEVICE 0x2

struct sim_mem_sync {
	__u32 flags;
	__u32 pad;
	__u64 obj_addr;
	__u64 offset;
	__u64 size;
};

#endif /* SIM_RKNPU_H */
