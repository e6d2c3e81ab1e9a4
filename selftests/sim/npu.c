// SPDX-License-Identifier: GPL-2.0-only
/*
 * The cores. Nothing may change under a running job, so a kick can fetch the
 * whole chain and fix every task's time at once. Tasks run when time passes.
 */
#include "device.h"

/* From the kick to the first fetch. */
#define START_NS (20 * SIM_US)
/* After this many batched jobs in a row beyond the data-bank law, a core sticks for good. */
#define OVERFULL_LIMIT 6
/* Only padding rows use the end of a batched program's activation. */
#define BATCH_OVERREAD (3ULL * SIM_ATOM)
#define MISSES \
	(SIM_FAULT(DROP) | SIM_FAULT(HOLE) | SIM_FAULT(STALL) | SIM_FAULT(NOIRQ) | SIM_FAULT(RESET))

static const char *const range_names[] = { "activation", "weights", "output", "program" };

static bool claim(struct sim *sim, u32 core, u32 which, u64 address, u64 bytes)
{
	u32 index = sim->cores[core].count;
	struct sim_range *range = &sim->cores[core].tasks[index].range[which];
	struct sim_object *object;

	if (!sim_memory_find(sim, address, bytes, range)) {
		sim_violation(sim, "core %u task %u: its %s, %llu bytes at %#llx, is in no buffer",
			      core, index, range_names[which], bytes, address);
		return false;
	}
	object = range->object;
	if (object->job != sim->stats.kicks) {
		object->job = sim->stats.kicks;
		object->job_from = SIM_NEVER;
		object->job_to = 0;
	}
	object->job_from = sim_min(object->job_from, range->offset);
	object->job_to = sim_max(object->job_to, range->offset + bytes);
	return true;
}

/* Appends a task to a core's list, unless it would hang the core. */
static bool fetch_task(struct sim *sim, u32 core, u32 address, u32 words)
{
	u32 index = sim->cores[core].count, i;
	struct sim_task *task = &sim->cores[core].tasks[index];
	struct sim_program *p = &task->program;
	const char *why;

	memset(task, 0, sizeof(*task));
	if (!words || address % SIM_ATOM) {
		sim_violation(sim, "core %u task %u: no valid link leads to it", core, index);
		return false;
	}
	if (!claim(sim, core, SIM_WORDS, address, words * sizeof(u64)))
		return false;
	why = sim_decode((const u64 *)sim_memory_dram(&task->range[SIM_WORDS]), words, p);
	if (why) {
		sim_violation(sim, "core %u task %u: register %#06x %s", core, index,
			      p->bad_register, why);
		return false;
	}
	for (i = 0; i < SIM_OPERANDS; i++) {
		if (!claim(sim, core, i, p->address[i], p->extent[i]))
			return false;
	}
	why = sim_board_judge(sim, task);
	if (why) {
		sim_violation(sim, "core %u task %u: its bank split %s, which hangs", core, index,
			      why);
		return false;
	}
	sim->cores[core].keeps_weights |= p->reuses_weights;
	sim->cores[core].count++;
	return true;
}

/* Returns whether the core can reach the end of its chain. */
static bool fetch_chain(struct sim *sim, u32 index, const struct sim_kick *kick)
{
	struct sim_core *core = &sim->cores[index];
	u32 address = kick->address, words = kick->words;

	core->count = 0;
	core->done = 0;
	core->keeps_weights = false;
	while (core->count < kick->count) {
		if (!fetch_task(sim, index, address, words))
			return false;
		address = core->tasks[core->count - 1].program.next_address;
		words = core->tasks[core->count - 1].program.next_words;
	}
	/* Whatever an earlier job left on the chip is of no use to this one. */
	if (core->keeps_weights)
		memset(core->weights, 0x5a, SIM_MAX_WEIGHT_WINDOW);
	return true;
}

/* Gives each task its time, and returns the faults that the core meets. */
static u32 schedule(struct sim *sim, struct sim_core *core, u32 busy_cores, bool hangs)
{
	u64 time = sim->now + START_NS;
	u32 met = hangs ? SIM_FAULT(STALL) : 0;

	for (core->runnable = 0; core->runnable < core->count; core->runnable++) {
		struct sim_task *task = &core->tasks[core->runnable];

		met |= task->faults;
		if (task->faults & SIM_FAULT(RESET))
			sim->foreign_reset = sim_min(sim->foreign_reset, time);
		if (task->faults & (SIM_FAULT(STALL) | SIM_FAULT(RESET)))
			break;
		time += sim_program_ns(&task->program, busy_cores);
		task->end = time;
	}
	core->interrupt =
		met & (SIM_FAULT(STALL) | SIM_FAULT(RESET) | SIM_FAULT(NOIRQ)) ? SIM_NEVER : time;
	sim->job_end = sim_max(sim->job_end, time);
	return met;
}

/* Jobs, and sequences of jobs, that have hung boards. */
static void check_history(struct sim *sim, u32 busy_cores, bool misses)
{
	const struct sim_object *weights = NULL;
	bool overfull = false, scattered = false;
	u32 fp16 = 0, c, t;

	for (c = 0; c < SIM_CORES; c++) {
		for (t = 0; t < sim->cores[c].count; t++) {
			const struct sim_task *task = &sim->cores[c].tasks[t];
			const struct sim_program *p = &task->program;

			overfull |= p->batched && sim_rows_that_fit(p) < p->rows - 3;
			if (p->type != SIM_FP16 || busy_cores == 1)
				continue;
			fp16 = p->address[SIM_OUTPUT];
			scattered |= weights && weights != task->range[SIM_WEIGHT].object;
			weights = task->range[SIM_WEIGHT].object;
		}
	}
	if (scattered)
		sim_violation(sim, "fp16 on several cores takes its weights from several buffers");
	if (fp16 && fp16 == sim->missed_fp16)
		sim_violation(sim, "fp16 is resubmitted on several cores straight after a miss");
	sim->missed_fp16 = misses ? fp16 : 0;

	sim->overfull_jobs = overfull ? sim->overfull_jobs + 1 : 0;
	if (sim->overfull_jobs == OVERFULL_LIMIT)
		sim_violation(sim, "six batched jobs in a row overfill the data banks");
}

void sim_npu_kick(struct sim *sim, const struct sim_kick kicks[SIM_CORES], bool spared)
{
	u32 busy_cores = 0, hung = 0, tasks = 0, met = 0, c;

	sim->stats.kicks++;
	for (c = 0; c < SIM_CORES; c++) {
		if (!fetch_chain(sim, c, &kicks[c]))
			hung |= 1U << c;
		if (sim->cores[c].count && sim->config.dead_cores & 1U << c)
			sim->cores[c].tasks[0].faults |= SIM_FAULT(STALL);
		busy_cores += kicks[c].count > 0;
		tasks += sim->cores[c].count;
	}
	if (tasks && !spared)
		sim_faults_fire(sim);

	sim->job_end = 0;
	for (c = 0; c < SIM_CORES; c++)
		met |= schedule(sim, &sim->cores[c], busy_cores, hung & 1U << c);
	sim->stats.device_busy_ns += sim->job_end - sim->now - START_NS;
	sim->residue.missed |= (met & MISSES) != 0;
	sim->power_falls_due = met & SIM_FAULT(POWEROFF);
	check_history(sim, busy_cores, met & MISSES);
}

u64 sim_npu_interrupt(const struct sim *sim)
{
	u64 last = 0;
	u32 c;

	for (c = 0; c < SIM_CORES; c++)
		last = sim_max(last, sim->cores[c].interrupt);
	return last;
}

void sim_npu_advance(struct sim *sim, u64 until)
{
	u32 c;

	for (c = 0; c < SIM_CORES; c++) {
		struct sim_core *core = &sim->cores[c];

		while (core->done < core->runnable && core->tasks[core->done].end <= until)
			sim_task_run(sim, core, &core->tasks[core->done++]);
	}
	sim_flights_land(sim, until);
	if (sim_npu_interrupt(sim) > until)
		return;
	for (c = 0; c < SIM_CORES; c++)
		sim->cores[c].count = 0;
}

static bool task_uses(const struct sim_task *task, const struct sim_range *range)
{
	u32 i;

	for (i = 0; i < SIM_COUNT(task->range); i++) {
		struct sim_range used = task->range[i];

		if (i == SIM_ACTIVATION && task->program.batched)
			used.bytes -= BATCH_OVERREAD;
		if (sim_ranges_overlap(&used, range))
			return true;
	}
	return false;
}

bool sim_npu_uses(const struct sim *sim, const struct sim_range *range)
{
	const struct sim_object *object = range->object;
	u32 c, t;

	if (sim_flights_use(sim, range))
		return true;
	if (object->job != sim->stats.kicks || range->offset >= object->job_to ||
	    range->offset + range->bytes <= object->job_from)
		return false;
	for (c = 0; c < SIM_CORES; c++) {
		for (t = 0; t < sim->cores[c].count; t++) {
			if (task_uses(&sim->cores[c].tasks[t], range))
				return true;
		}
	}
	return false;
}

bool sim_npu_busy(const struct sim *sim)
{
	return sim->flights || sim->cores[0].count || sim->cores[1].count || sim->cores[2].count;
}

void sim_npu_halt(struct sim *sim)
{
	u32 c;

	for (c = 0; c < SIM_CORES; c++) {
		struct sim_core *core = &sim->cores[c];

		if (core->done < core->count)
			core->interrupt = SIM_NEVER;
		core->count = 0;
		core->runnable = 0;
	}
	sim_flights_drop(sim);
}

void sim_npu_reset(struct sim *sim)
{
	sim_npu_halt(sim);
	memset(&sim->residue, 0, sizeof(sim->residue));
	sim->stats.resets++;
}
