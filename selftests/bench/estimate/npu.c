// SPDX-License-Identifier: GPL-2.0-only
/* The simulated NPU: what its jobs move, and its driver for the baselines. */
#include <stdlib.h>

#include "cache.h"
#include "cost.h"
#include "sim/device.h"
#include "sim/emulator/board.h"
#include "wrap.h"

/* What the bytes of the NPU's output are divided by. */
static unsigned int narrowing = 1;

void machine_halve_sums(const void *start, size_t size)
{
	narrowing = size ? 2 : 1;
	cache_halve(start, size);
}

WRAP(u64, sim_program_ns, (const struct sim_program *p, u32 cores))
{
	struct sim_program narrowed = *p;

	narrowed.extent[SIM_OUTPUT] /= narrowing;
	return __real_sim_program_ns(&narrowed, cores);
}

WRAP(void, sim_npu_kick, (struct sim * sim, const struct sim_kick kicks[SIM_CORES], bool spared))
{
	u64 bytes = 0;

	__real_sim_npu_kick(sim, kicks, spared);
	for (const struct sim_core *core = sim->cores; core < sim->cores + SIM_CORES; core++) {
		for (u32 i = 0; i < core->count; i++) {
			const struct sim_program *p = &core->tasks[i].program;

			bytes += p->extent[SIM_ACTIVATION] + p->extent[SIM_OUTPUT] / narrowing +
				 (p->reuses_weights ? 0 : p->extent[SIM_WEIGHT]);
		}
		cost_counts.programs += core->count;
	}
	cost_job(bytes, sim->job_end);
}

WRAP(void, sim_recall_or_compute,
     (struct sim * sim, const struct sim_program *p, const u8 *activation, const u8 *weight,
      u8 *output))
{
	if (cost_timed)
		memset(output, 0, p->extent[SIM_OUTPUT]);
	else
		__real_sim_recall_or_compute(sim, p, activation, weight, output);
}

void rknpu_open(void)
{
}

void rknpu_close(void)
{
}

void *rknpu_create(struct sim_mem_create *args)
{
	void *data = aligned_alloc(64, args->size);
	struct sim_object *object;

	if (data && !sim_object_create(board_sim(), args, memset(data, 0, args->size), &object))
		return data;
	free(data);
	return NULL;
}

void rknpu_destroy(const struct sim_mem_create *created, void *data)
{
	sim_object_destroy(board_sim(), sim_memory_by_cookie(board_sim(), created->obj_addr));
	free(data);
}

bool rknpu_sync(const struct sim_mem_sync *args, const void *data)
{
	bool invalidates = args->flags & SIM_SYNC_FROM_DEVICE, synced;
	unsigned int by = invalidates ? narrowing : 1;

	cost_syscall();
	synced = !sim_mem_sync(board_sim(), args);
	cost_sync((const char *)data + args->offset / by, args->size / by, invalidates);
	return synced;
}

bool rknpu_reset(void)
{
	struct sim_action args = { .flags = SIM_RESET };

	return !sim_action(board_sim(), &args);
}

bool rknpu_submit(struct sim_submit *args)
{
	cost_syscall();
	return !sim_submit(board_sim(), args);
}
