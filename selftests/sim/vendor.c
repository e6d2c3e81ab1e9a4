// SPDX-License-Identifier: GPL-2.0-only
/*
 * Rockchip's rknpu 0.9.6 to 0.9.8 as its callers see it. Where a call would set
 * off one of its bugs, that is a violation. Unlike the real driver, this one runs
 * a single job at a time even when jobs name different cores.
 */
#include "device.h"

#define WAKE_NS (20 * SIM_US)
#define POLL_NS SIM_MS
/* A waiter looks this often for a reset by somebody else. */
#define WATCH_NS (25 * SIM_MS)
#define ABORT_NS (100 * SIM_MS)
/* The driver counts its sleeps in jiffies, so they can be this much shorter. */
#define JIFFY_SLIP_NS (8 * SIM_MS)
#define RESET_NS (107 * SIM_MS)
#define POWER_DELAY_NS (3000 * SIM_MS)
#define DOMAIN_WAIT_NS (6000 * SIM_MS)
#define DPU_DONE 0x300
/* Beyond a board's contiguous pool, an allocation falls back to scattered pages. */
#define CONTIGUOUS_BYTES (128 << 20)

/* Before 0.9.8 nothing counts a domain's users, and only ioctls turn the power on. */
static bool is_old(const struct sim *sim)
{
	return sim->config.version < 908;
}

static void interfere(struct sim *sim, const char *event)
{
	if (!sim_npu_busy(sim))
		return;
	sim_violation(sim, "%s while the NPU is still writing", event);
	sim_npu_halt(sim);
}

static void power_falls_due(struct sim *sim)
{
	u64 due = sim->power_deadline;

	sim->power_deadline = SIM_NEVER;
	if (sim->calls || sim->power_stuck_on)
		return;
	if (sim->power_holds && is_old(sim))
		sim->power_stuck_on = true;
	else if (sim->power_holds)
		sim->power_deadline = due + POWER_DELAY_NS;
	else
		interfere(sim, "the power goes off");
}

/* Returns false, having done nothing, if a reset is under way. */
static bool start_reset(struct sim *sim, u64 when)
{
	if (sim->reset_end != SIM_NEVER)
		return false;
	sim->reset_end = when + RESET_NS;
	return true;
}

void sim_catch_up(struct sim *sim)
{
	sim->now = sim_host_now();
	for (;;) {
		u64 next =
			sim_min(sim->power_deadline, sim_min(sim->reset_end, sim->foreign_reset));

		sim_npu_advance(sim, sim_min(next, sim->now));
		if (next > sim->now)
			return;
		if (next == sim->reset_end) {
			sim_npu_reset(sim);
			sim->ready_at = next + SIM_MS;
			sim->reset_end = SIM_NEVER;
		} else if (next == sim->foreign_reset) {
			start_reset(sim, next);
			sim->foreign_reset = SIM_NEVER;
		} else {
			power_falls_due(sim);
		}
	}
}

static void sleep_until(struct sim *sim, u64 when)
{
	if (when > sim->now)
		sim_host_sleep_until(when);
	sim_catch_up(sim);
}

static void enter(struct sim *sim)
{
	sim_catch_up(sim);
	sim->calls++;
}

/* Later calls do not push the deadline back. */
static int leave(struct sim *sim, int result)
{
	if (!--sim->calls && sim->power_deadline == SIM_NEVER)
		sim->power_deadline = sim->now + POWER_DELAY_NS;
	return result;
}

void sim_power_hold(struct sim *sim, int change)
{
	sim_catch_up(sim);
	sim->power_holds += change;
	if (sim->power_holds < 0) {
		sim_violation(sim, "a runtime-PM reference is dropped twice");
		sim->power_holds = 0;
	}
}

void sim_power_cut(struct sim *sim)
{
	sim_catch_up(sim);
	interfere(sim, "the power is cut");
}

/* Makes @domain the live one, waiting for any job in another. */
static int select_domain(struct sim *sim, u32 domain)
{
	u64 limit = sim->now + DOMAIN_WAIT_NS;

	if (domain >= SIM_DOMAINS)
		return -EINVAL;
	while (domain != sim->domain && !is_old(sim) &&
	       (sim->domain_holds || sim->now < sim->held_until)) {
		if (sim->now >= limit)
			return -EINVAL;
		sleep_until(sim, sim->now + POLL_NS);
	}
	if (domain == sim->domain)
		return 0;
	if (sim->now < sim->held_until)
		sim_violation(sim, "the IOMMU domain changes under another client's job");
	interfere(sim, "the IOMMU domain changes");
	sim->domain = domain;
	sim->stats.domain_switches++;
	return 0;
}

int sim_vendor_hold(struct sim *sim, u32 domain, u64 ns)
{
	sim_catch_up(sim);
	if (sim->domain_holds || sim_npu_busy(sim))
		return -EBUSY;
	sim->held_until = 0;
	select_domain(sim, domain);
	sim->held_until = sim->now + ns;
	return 0;
}

static void reset(struct sim *sim)
{
	/* Even the call that does nothing takes time, or a caller's loop would never end. */
	sleep_until(sim, start_reset(sim, sim->now) ? sim->reset_end : sim->now + WAKE_NS);
}

static int act(struct sim *sim, struct sim_action *args)
{
	switch (args->flags) {
	case SIM_GET_HW_VERSION:
		args->value = 0x46495245;
		return 0;
	case SIM_GET_DRIVER_VERSION:
		args->value = sim->config.version;
		return 0;
	case SIM_GET_FREQUENCY:
		args->value = 1000000000;
		return 0;
	case SIM_GET_VOLTAGE:
		args->value = 850000;
		return 0;
	case SIM_RESET:
		reset(sim);
		return 0;
	case SIM_FIRST_TRAFFIC_COUNTER ... SIM_LAST_TRAFFIC_COUNTER:
		return 0;
	case SIM_GET_IOMMU:
		args->value = sim->config.iommu;
		return 0;
	case SIM_GET_TOTAL_SRAM:
	case SIM_GET_FREE_SRAM:
		args->value = 0;
		return 0;
	case SIM_GET_DOMAIN:
		args->value = sim->domain;
		return 0;
	case SIM_SET_DOMAIN:
		return select_domain(sim, args->value);
	default:
		return -EINVAL;
	}
}

int sim_action(struct sim *sim, struct sim_action *args)
{
	enter(sim);
	return leave(sim, act(sim, args));
}

int sim_object_create(struct sim *sim, struct sim_mem_create *args, void *memory,
		      struct sim_object **object)
{
	struct sim_mem_create known = *args;
	int result;

	enter(sim);
	if (!args->size || select_domain(sim, args->iommu_domain_id))
		return leave(sim, -EINVAL);
	if (!(args->flags & SIM_MEM_NON_CONTIGUOUS) && args->size > CONTIGUOUS_BYTES)
		sim_violation(sim, "a contiguous buffer of %llu bytes would be freed as shmem",
			      args->size);
	if (sim->config.version < 907)
		known.flags &= ~SIM_MEM_EXACT_IOVA;
	result = sim_memory_map(sim, &known, memory, object);
	args->dma_addr = known.dma_addr;
	args->obj_addr = known.obj_addr;
	return leave(sim, result);
}

void sim_object_destroy(struct sim *sim, struct sim_object *object)
{
	sim_catch_up(sim);
	if (!is_old(sim))
		enter(sim);
	else if (!sim->calls && sim->power_deadline == SIM_NEVER && !sim->power_stuck_on)
		sim_violation(sim, "a buffer is freed with the power off");
	if (select_domain(sim, object->domain))
		sim_violation(sim, "a buffer leaks, since its domain stays unavailable");
	if (sim_npu_uses(sim, &(struct sim_range){ object, 0, object->size })) {
		sim_violation(sim, "the buffer at %#llx is freed under a running job",
			      object->address);
		sim_npu_halt(sim);
	}
	sim_memory_unmap(sim, object);
	if (!is_old(sim))
		leave(sim, 0);
}

static struct sim_object *trusted_object(struct sim *sim, u64 obj_addr)
{
	struct sim_object *object = sim_memory_by_cookie(sim, obj_addr);

	if (!object)
		sim_violation(sim, "the vendor driver would follow an obj_addr that is no object");
	return object;
}

int sim_mem_sync(struct sim *sim, const struct sim_mem_sync *args)
{
	struct sim_object *object;
	u64 offset, bytes;

	enter(sim);
	object = args->obj_addr ? trusted_object(sim, args->obj_addr) : NULL;
	if (!object || !(object->flags & SIM_MEM_CACHEABLE) || select_domain(sim, object->domain) ||
	    !trusted_object(sim, args->obj_addr))
		return leave(sim, -EINVAL);
	offset = sim_min(args->offset, object->size);
	bytes = sim_min(args->size, object->size - offset);
	if (args->flags & SIM_SYNC_TO_DEVICE)
		sim_cache_clean(sim, object, offset, bytes);
	if (args->flags & SIM_SYNC_FROM_DEVICE)
		sim_cache_invalidate(sim, object, offset, bytes);
	return leave(sim, 0);
}

static struct sim_task_range core_range(const struct sim_submit *args, u32 core)
{
	return args->subcore_task[args->core_mask == 7 ? core + 2 : core];
}

/* The driver reads the descriptors with the CPU. Returns the highest core's last, or NULL. */
static struct sim_task_descriptor *read_kicks(struct sim *sim, const struct sim_submit *args,
					      struct sim_kick *kicks)
{
	struct sim_object *array = trusted_object(sim, args->task_obj_addr);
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
		sleep_until(sim,
			    sim_min(next == interrupt ? next + WAKE_NS : next, sim->reset_end));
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
	sleep_until(sim, sim->now + ABORT_NS - JIFFY_SLIP_NS);
	return -EINVAL;
}

/* A job's other cores start its clock while it waits for one, so it gives up sooner. */
static u64 queue_ns(const struct sim_submit *args)
{
	return (args->core_mask & (args->core_mask - 1) ? 1 : 3) * SIM_MS * args->timeout;
}

static int run(struct sim *sim, struct sim_submit *args, u64 queued_at)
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
	sim_npu_kick(sim, kicks);
	if (sim->slot_stuck) {
		sim_npu_halt(sim);
		sim->residue = residue;
		sleep_until(sim, start + queue_ns(args));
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
	sleep_until(sim, sim->now + ABORT_NS);
	if (sim_npu_interrupt(sim) <= sim->now)
		sim_violation(sim, "a job ends during its abort, which releases its domain twice");
	if (result == -ETIMEDOUT) {
		reset(sim);
	} else {
		/* The client whose job died in that reset answers with one of its own. */
		start_reset(sim, sim->now - ABORT_NS / 2);
	}
	return result;
}

static bool is_occupied(const struct sim *sim, const struct sim_submit *args)
{
	return sim->submitting || (args->core_mask & 1 && sim->now < sim->held_until);
}

static int submit(struct sim *sim, struct sim_submit *args)
{
	u64 queued_at;
	int result;

	if (!args->task_number || args->core_mask >> sim->config.cores ||
	    args->flags & SIM_JOB_FENCES)
		return -EINVAL;
	if (args->flags & SIM_JOB_NONBLOCK) {
		sim_violation(sim,
			      "a non-blocking job can be reaped, leak its domain or lose power");
		return -EINVAL;
	}
	if (!(args->flags & SIM_JOB_PC) || args->task_base_addr) {
		sim_violation(sim, "a job lacks the PC flag, or has a base address");
		return -EINVAL;
	}
	if (!args->core_mask)
		args->core_mask = 1U << choose_core(sim);
	if (select_domain(sim, args->iommu_domain_id)) {
		sim_violation(sim, "an abort releases domain %u, which the job never held",
			      args->iommu_domain_id);
		return -EINVAL;
	}

	sim->domain_holds++;
	count_tasks(sim, args, 1);
	queued_at = sim->now;
	while (is_occupied(sim, args) && sim->reset_end == SIM_NEVER &&
	       sim->now < queued_at + queue_ns(args))
		sleep_until(sim, sim->now + POLL_NS);
	if (is_occupied(sim, args) || sim->reset_end != SIM_NEVER || args->core_mask == 5 ||
	    args->core_mask == 6) {
		result = fail_before_kick(sim, args);
	} else {
		sim->submitting = true;
		result = run(sim, args, queued_at);
		sim->submitting = false;
	}
	count_tasks(sim, args, -1);
	sim->domain_holds--;
	return result;
}

int sim_submit(struct sim *sim, struct sim_submit *args)
{
	enter(sim);
	return leave(sim, submit(sim, args));
}
