/* SPDX-License-Identifier: MIT */
/* What a job has to come to under given faults, by the documented rules of recovery. */
#ifndef SELFTESTS_FORECAST_H
#define SELFTESTS_FORECAST_H

#include "lib/rig.h"

#define MAX_FAULTS 3
#define MAX_CORE_TASKS 6
/* Another client's reset cuts a job short at no fixed task. */
#define ANY_COUNT UINT32_MAX

enum fault_kind {
	DROP,
	HOLE,
	LATE,
	POWEROFF,
	STALL,
	NOIRQ,
	RESET
};

struct fault {
	enum fault_kind kind;
	uint32_t core, task, times;
};

struct ordeal {
	struct fault faults[MAX_FAULTS];
	uint32_t fault_count;
	uint32_t reruns;
	bool serial;
};

struct forecast {
	int verdict;
	uint32_t attempt;
	uint32_t landed[DRM_ORK_MAX_CORES * MAX_CORE_TASKS];
};

struct forecast forecast(const struct rig *rig, struct ordeal ordeal);

#endif /* SELFTESTS_FORECAST_H */
