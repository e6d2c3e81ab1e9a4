/* SPDX-License-Identifier: MIT */
/* Deals a chain's tiles to the cores, and lists the patches that their results come in. */
#ifndef ORK_PLAN_SCHEDULE_H
#define ORK_PLAN_SCHEDULE_H

#include <ork/chain.h>

#include "plan/partition.h"

struct ork_schedule {
	uint32_t task_count[ORK_MAX_CORES];
	uint32_t programs;
	uint32_t patch_count;
	uint32_t found_count; /* checksums, of all patches */
	struct ork_patch *patches; /* in the order of their blocks; the caller frees them */
};

/* @tasks needs room for the plan's programs. False if out of memory. */
bool ork_schedule(const struct ork_chain_plan *plan, struct ork_schedule *schedule,
		  struct ork_task *tasks);

#endif /* ORK_PLAN_SCHEDULE_H */
