// SPDX-License-Identifier: GPL-2.0-only
/*
 * rknpu's submit. Unlike the real driver, this one computes a single job at a
 * time even when jobs name different cores.
 */
#include "device.h"

/* A waiter looks this often for a reset by somebody else. */
#define WATCH_NS (25 * SIM_MS)
#define ABORT_NS (100 * SIM_MS)
/* The driver counts its sleeps in jiffies, so they can be this much shorter. */
#define JIFFY_SLIP_NS (8 * SIM_MS)
#define DPU_DONE 0x300

static struct sim_task_range core_range(const struct sim_submit *args, u32 core)
{
	return args->subcore_task[args->core_mask == 7 ? core + 2 : core];
}

/* The driver reads the descriptors with the CPU. Returns the highest core's last, or NULL. */
static struct sim_task_descriptor *read_kicks(struct sim *sim, const struct sim_submit *args,
					      struct sim_kick *kicks)
{
	struct sim_object *array = sim_vendor_object(sim, args->task_obj_addr);
	struct sim_task_descriptor *first, *last = NULL;
	u32 c;

	if (!array)
		return NULL;
	if (!(array->flags & SIM_MEM_KERNEL_MAPPING)) {
		sim_violation(sim, "the task array has no kernel mapping");
		return NULL;
	}
	for (c = 0; c < SIM_CORES; c++) {
		struct sim_task_range range = core_range(args, c);

		if (!(args->core_mask & 1U << c))
			continue;
		if (!range.count || range.count > SIM_KICK_TASKS ||
		    ((u64)range.start + range.count) * sizeof(*first) > array->size) {
			sim_violation(sim,
				      "core %u: %u tasks from %u are not one kick in the array", c,
				      range.count, range.start);
			return NULL;
		}
		first = (struct sim_task_descriptor *)array->cpu + range.start;
		last = first + range.count - 1;
		if (last->int_mask != DPU_DONE) {
			sim_violation(sim, "core %u: interrupt mask %#x would kill the core", c,
				      last->int_mask);
			return NULL;
		}
		kicks[c].address = first->regcmd_addr;
		kicks[c].words = (first->regcfg_amount + 5) / 2 * 2;
		kicks[c].count = range.count;
	}
	return last;
}

/* Returns 0 at the interrupt, -EINVAL on noticing a reset, or -ETIMEDOUT. */
static int wait_for_job(struct sim *sim, u64 limit)
{
	u64 resets = sim->stats.resets;

	for (;;) {
		u64 interrupt = sim_npu_interrupt(sim);
		u64 next = sim_min(sim_min(interrupt, limit), sim->now + WATCH_NS);

		if (interrupt <= sim_min(sim->now, limit))
			return 0;
		if (sim->stats.resets != resets && !sim->waiter_misses_reset)
			return -EINVAL;
		if (sim->now >= limit)
			return -ETIMEDOUT;
		if (next == interrupt)
			next += SIM_WAKE_NS;
		sim_vendor_sleep(sim, sim_min(next, sim->reset_end));
	}
}

static void count_tasks(struct sim *sim, const struct sim_submit *args, int sign)
{
	u32 c;

	for (c = 0; c < SIM_CORES; c++) {
		if (args->core_mask & 1U << c)
			sim->queued_tasks[c] += sign * core_range(args, c).count;
	}
}

/* The first of the cores with the fewest tasks. */
static u32 choose_core(const struct sim *sim)
{
	u32 c, best = 0;

	for (c = 1; c < sim->config.cores; c++) {
		if (sim->queued_tasks[c] < sim->queued_tasks[best])
			best = c;
	}
	return best;
}

/*
 * The driver unlinks such a job from cores 0 to k - 1, whichever its k cores were. Its tasks stay
 * counted for good, which steers later jobs to the other cores.
 */
static int fail_before_kick(struct sim *sim, const struct sim_submit *args)
{
	u32 mask = args->core_mask;

	if (mask & (mask + 1))
		sim_violation(sim, "a job with core mask %u is freed while it is still queued",
			      mask);
	count_tasks(sim, args, 1);
	sim_vendor_sleep(sim, sim->now + ABORT_NS - JIFFY_SLIP_NS);
	return -EINVAL;
}

/* A job's other cores start its clock while it waits for one, so it gives up sooner. */
static u64 queue_ns(const struct sim_submit *args)
{
	return (args->core_mask & (args->core_mask - 1) ? 1 : 3) * SIM_MS * args->timeout;
}

static int run(struct sim *sim, struct sim_submit *args, u64 queued_at, bool neighbour)
{
	struct sim_kick kicks[SIM_CORES] = { { 0 } };
	struct sim_task_descriptor *last = read_kicks(sim, args, kicks);
	const struct sim_core *lowest = &sim->cores[__builtin_ctz(args->core_mask)];
	typeof(sim->residue) residue = sim->residue;
	u64 start = sim->now;
	int result;

	if (!last)
		return -EINVAL;
	sim->waiter_misses_reset = false;
	sim->slot_stuck = false;
	sim_npu_kick(sim, kicks, neighbour);
	if (sim->slot_stuck) {
		sim_npu_halt(sim);
		sim->residue = residue;
		sim_vendor_sleep(sim, start + queue_ns(args));
		return fail_before_kick(sim, args);
	}
	last->int_status = lowest->interrupt == SIM_NEVER ? 0 : DPU_DONE;
	result = wait_for_job(sim, sim_min(start + SIM_MS * args->timeout,
					   queued_at + 3 * SIM_MS * args->timeout));
	if (!result) {
		/* An echo, not a count. */
		args->task_counter = args->task_number;
		args->hw_elapse_time = (s64)(sim_npu_interrupt(sim) - start);
		if (sim->power_falls_due)
			sim->power_deadline = sim->now + 1;
		return 0;
	}

	if (result == -ETIMEDOUT)
		args->task_counter = lowest->done < lowest->count ? lowest->done : 0;
	sim_vendor_sleep(sim, sim->now + ABORT_NS);
	if (sim_npu_interrupt(sim) <= sim->now)
		sim_violation(sim, "a job ends during its abort, which releases its domain twice");
	if (result == -ETIMEDOUT) {
		sim_vendor_reset(sim);
	} else {
		/* The client whose job died in that reset answers with one of its own. */
		sim_vendor_start_reset(sim, sim->now - ABORT_NS / 2);
	}
	return result;
}

static u32 busy_cores(const struct sim *sim)
{
	return sim->running_cores | (sim->now < sim->held_until ? sim->held_cores : 0);
}

static bool is_occupied(const struct sim *sim, const struct sim_submit *args)
{
	return sim->running_cores || args->core_mask & busy_cores(sim);
}

/* The model has finished a neighbour's job, which keeps its cores and its domain a while longer. */
static void lag(struct sim *sim, const struct sim_submit *args)
{
	u64 until = sim->now + sim->lag_ns;

	if (!sim->lag_ns)
		return;
	sim->lag_ns = 0;
	sim->held_cores = args->core_mask | busy_cores(sim);
	sim->held_until = sim_max(sim->held_until, until);
	if (!(args->flags & SIM_JOB_NONBLOCK))
		sim_vendor_sleep(sim, until);
}

static int submit(struct sim *sim, struct sim_submit *args, bool neighbour)
{
	bool blocks = !(args->flags & SIM_JOB_NONBLOCK);
	u64 queued_at;
	int result;

	if (!args->task_number || args->core_mask >> sim->config.cores ||
	    args->flags & SIM_JOB_FENCES)
		return -EINVAL;
	if (!blocks && !neighbour) {
		sim_violation(sim,
			      "a non-blocking job can be reaped, leak its domain or lose power");
		return -EINVAL;
	}
	/* It looks only at the cores that the caller has named. */
	if (!blocks && args->core_mask & busy_cores(sim) && sim->now >= sim->reapable_at)
		sim_violation(sim, "a non-blocking job reaps the one that is running");
	if (!(args->flags & SIM_JOB_PC) || args->task_base_addr) {
		sim_violation(sim, "a job lacks the PC flag, or has a base address");
		return -EINVAL;
	}
	if (!args->core_mask)
		args->core_mask = 1U << choose_core(sim);
	if (sim_vendor_select(sim, args->iommu_domain_id)) {
		sim_violation(sim, "an abort releases domain %u, which the job never held",
			      args->iommu_domain_id);
		return -EINVAL;
	}

	sim->domain_holds++;
	count_tasks(sim, args, 1);
	queued_at = sim->now;
	while (is_occupied(sim, args) && sim->reset_end == SIM_NEVER &&
	       sim->now < queued_at + queue_ns(args))
		sim_vendor_sleep(sim, sim->now + SIM_POLL_NS);
	if (is_occupied(sim, args) || sim->reset_end != SIM_NEVER || args->core_mask == 5 ||
	    args->core_mask == 6) {
		result = fail_before_kick(sim, args);
	} else {
		sim->running_cores = args->core_mask;
		/* The reaper takes the timeout for microseconds. */
		sim->reapable_at = queued_at + args->timeout * SIM_US;
		result = run(sim, args, queued_at, neighbour);
		sim->running_cores = 0;
		if (!result && neighbour)
			lag(sim, args);
	}
	count_tasks(sim, args, -1);
	sim->domain_holds--;
	return result;
}

int sim_submit(struct sim *sim, struct sim_submit *args)
{
	sim_vendor_enter(sim);
	return sim_vendor_leave(sim, submit(sim, args, false));
}

int sim_submit_neighbour(struct sim *sim, struct sim_submit *args)
{
	sim_vendor_enter(sim);
	return sim_vendor_leave(sim, submit(sim, args, true));
}
