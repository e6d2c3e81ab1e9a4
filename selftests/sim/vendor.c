// SPDX-License-Identifier: GPL-2.0-only
/*
 * Rockchip's rknpu 0.9.6 to 0.9.8 as its callers see it, but for its jobs. Where
 * a call would set off one of its bugs, that is a violation.
 */
#include "device.h"

#define RESET_NS (107 * SIM_MS)
#define POWER_DELAY_NS (3000 * SIM_MS)
#define DOMAIN_WAIT_NS (6000 * SIM_MS)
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
bool sim_vendor_start_reset(struct sim *sim, u64 when)
{
	if (sim->reset_end != SIM_NEVER)
		return false;
	sim->reset_end = when + RESET_NS;
	return true;
}

void sim_catch_up(struct sim *sim)
{
	u64 before = sim->now;

	sim->now = sim_host_now();
	if (sim->power_holds && !sim->calls && !sim_npu_busy(sim))
		sim->stats.idle_hold_ns += sim->now - before;
	for (;;) {
		u64 next =
			sim_min(sim->power_deadline, sim_min(sim->reset_end, sim->foreign_reset));

		sim_npu_advance(sim, sim_min(next, sim->now));
		if (next > sim->now)
			return;
		if (next == sim->reset_end) {
			if (next < sim->held_until)
				sim_violation(sim, "a reset destroys another client's job");
			sim_npu_reset(sim);
			sim->ready_at = next + SIM_MS;
			sim->reset_end = SIM_NEVER;
		} else if (next == sim->foreign_reset) {
			sim_vendor_start_reset(sim, next);
			sim->foreign_reset = SIM_NEVER;
		} else {
			power_falls_due(sim);
		}
	}
}

void sim_vendor_sleep(struct sim *sim, u64 when)
{
	if (when > sim->now)
		sim_host_sleep_until(when);
	sim_catch_up(sim);
}

void sim_vendor_enter(struct sim *sim)
{
	sim_catch_up(sim);
	sim->calls++;
}

/* Later calls do not push the deadline back. */
int sim_vendor_leave(struct sim *sim, int result)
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
int sim_vendor_select(struct sim *sim, u32 domain)
{
	u64 limit = sim->now + DOMAIN_WAIT_NS;

	if (domain >= SIM_DOMAINS)
		return -EINVAL;
	while (domain != sim->domain && !is_old(sim) &&
	       (sim->domain_holds || sim->now < sim->held_until)) {
		if (sim->now >= limit)
			return -EINVAL;
		sim_vendor_sleep(sim, sim->now + SIM_POLL_NS);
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
	sim_vendor_select(sim, domain);
	sim->held_cores = 1;
	sim->held_until = sim->now + ns;
	sim->reapable_at = sim->now;
	sim->holds_unseen = true;
	return 0;
}

bool sim_take_holds(struct sim *sim)
{
	bool unseen = sim->holds_unseen;

	sim->holds_unseen = false;
	return unseen;
}

void sim_vendor_reset(struct sim *sim)
{
	/* Even the call that does nothing takes time, or a caller's loop would never end. */
	bool started = sim_vendor_start_reset(sim, sim->now);

	sim_vendor_sleep(sim, started ? sim->reset_end : sim->now + SIM_WAKE_NS);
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
		sim_vendor_reset(sim);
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
		return sim_vendor_select(sim, args->value);
	default:
		return -EINVAL;
	}
}

int sim_action(struct sim *sim, struct sim_action *args)
{
	sim_vendor_enter(sim);
	return sim_vendor_leave(sim, act(sim, args));
}

int sim_object_create(struct sim *sim, struct sim_mem_create *args, void *memory,
		      struct sim_object **object)
{
	struct sim_mem_create known = *args;
	int result;

	sim_vendor_enter(sim);
	if (!args->size || sim_vendor_select(sim, args->iommu_domain_id))
		return sim_vendor_leave(sim, -EINVAL);
	if (!(args->flags & SIM_MEM_NON_CONTIGUOUS) && args->size > CONTIGUOUS_BYTES)
		sim_violation(sim, "a contiguous buffer of %llu bytes would be freed as shmem",
			      args->size);
	if (sim->tables_granted) {
		sim->tables_granted--;
	} else if (sim->tables_denied) {
		sim->tables_denied--;
		return sim_vendor_leave(sim, -EFAULT);
	}
	if (sim->config.version < 907)
		known.flags &= ~SIM_MEM_EXACT_IOVA;
	result = sim_memory_map(sim, &known, memory, object);
	args->dma_addr = known.dma_addr;
	args->obj_addr = known.obj_addr;
	return sim_vendor_leave(sim, result);
}

bool sim_lacks_tables(const struct sim *sim)
{
	return !sim->tables_granted && sim->tables_denied;
}

int sim_object_import(struct sim *sim, struct sim_mem_create *args, void *memory,
		      struct sim_object **object)
{
	sim_catch_up(sim);
	if (sim->domain)
		sim_violation(sim, "an import is mapped in domain %u, but recorded in domain 0",
			      sim->domain);
	args->iommu_domain_id = 0;
	return sim_memory_map(sim, args, memory, object);
}

void sim_object_destroy(struct sim *sim, struct sim_object *object)
{
	sim_catch_up(sim);
	if (!is_old(sim))
		sim_vendor_enter(sim);
	else if (!sim->calls && sim->power_deadline == SIM_NEVER && !sim->power_stuck_on)
		sim_violation(sim, "a buffer is freed with the power off");
	if (sim_vendor_select(sim, object->domain))
		sim_violation(sim, "a buffer leaks, since its domain stays unavailable");
	if (sim_npu_uses(sim, &(struct sim_range){ object, 0, object->size })) {
		sim_violation(sim, "the buffer at %#llx is freed under a running job",
			      object->address);
		sim_npu_halt(sim);
	}
	sim_memory_unmap(sim, object);
	if (!is_old(sim))
		sim_vendor_leave(sim, 0);
}

struct sim_object *sim_vendor_object(struct sim *sim, u64 obj_addr)
{
	struct sim_object *object = sim_memory_by_cookie(sim, obj_addr);

	if (!object)
		sim_violation(sim, "the vendor driver would follow an obj_addr that is no object");
	return object;
}
