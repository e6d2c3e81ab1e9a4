// SPDX-License-Identifier: MIT
#include "forecast.h"

#include <errno.h>
#include <string.h>

#define KIND(kind) (1U << (kind))
#define TIMEOUTS (KIND(STALL) | KIND(NOIRQ))
#define MISSES (KIND(DROP) | KIND(HOLE) | KIND(RESET) | TIMEOUTS)
#define MAX_TIMEOUTS 3

/* Uses up the faults that aim at a task, and returns their kinds. */
static uint32_t fire(struct ordeal *ordeal, uint32_t core, uint32_t task)
{
	uint32_t kinds = 0;

	for (uint32_t i = 0; i < ordeal->fault_count; i++) {
		struct fault *fault = &ordeal->faults[i];

		if (fault->times && fault->core == core && fault->task == task) {
			fault->times--;
			kinds |= KIND(fault->kind);
		}
	}
	return kinds;
}

/* Runs @count tasks from @first on a core, and returns the kinds that struck. */
static uint32_t run_list(const struct rig *rig, struct ordeal *ordeal, uint32_t core,
			 uint32_t first, uint32_t count, uint32_t *landed)
{
	uint32_t struck = 0;

	for (uint32_t task = 0; task < count; task++) {
		uint32_t kinds = fire(ordeal, core, task);

		struck |= kinds;
		if (!(kinds & KIND(DROP)) && !(struck & KIND(STALL)))
			landed[first + task] =
				rig_atoms(rig, first + task) - !!(kinds & KIND(HOLE));
	}
	return struck;
}

/* A serial attempt gives each list to core 0 in turn, and ends at the first that misses. */
static uint32_t run_attempt(const struct rig *rig, struct ordeal *ordeal, uint32_t *landed)
{
	uint32_t struck = 0, first = 0, kicked_from = 0;

	memset(landed, 0, rig->task_count * sizeof(*landed));
	for (uint32_t core = 0; first < rig->task_count; core++) {
		if (ordeal->serial && struck & MISSES)
			break;
		if (ordeal->serial)
			kicked_from = first;
		struck |= run_list(rig, ordeal, ordeal->serial ? 0 : core, first,
				   rig->create.task_count[core], landed);
		first += rig->create.task_count[core];
	}
	while (struck & KIND(RESET) && kicked_from < first)
		landed[kicked_from++] = ANY_COUNT;
	return struck;
}

struct forecast forecast(const struct rig *rig, struct ordeal ordeal)
{
	struct forecast outcome = { 0 };
	uint32_t timeouts = 0, struck;

	while ((struck = run_attempt(rig, &ordeal, outcome.landed)) & MISSES) {
		timeouts += !!(struck & TIMEOUTS);
		if (outcome.attempt == ordeal.reruns || timeouts == MAX_TIMEOUTS) {
			outcome.verdict = -EIO;
			break;
		}
		outcome.attempt++;
		ordeal.serial = true;
	}
	return outcome;
}
