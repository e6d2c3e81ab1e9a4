// SPDX-License-Identifier: GPL-2.0-only
/* Injected faults: their syntax, and which task each one hits. */
#include "device.h"

static const char *const names[SIM_FAULT_KINDS] = {
	[SIM_FAULT_DROP] = "drop",   [SIM_FAULT_HOLE] = "hole",
	[SIM_FAULT_LATE] = "late",   [SIM_FAULT_STALL] = "stall",
	[SIM_FAULT_NOIRQ] = "noirq", [SIM_FAULT_CORRUPT] = "corrupt",
	[SIM_FAULT_RESET] = "reset", [SIM_FAULT_POWEROFF] = "poweroff",
	[SIM_FAULT_STUCK] = "stuck",
};

static const char *const hows[SIM_HOWS] = {
	[SIM_HOW_VALUE] = "value", [SIM_HOW_TOPBIT] = "topbit", [SIM_HOW_SWAP] = "swap",
	[SIM_HOW_HALVE] = "halve", [SIM_HOW_ZERO] = "zero",	[SIM_HOW_STALE] = "stale",
};

/* 0 for an unknown name. */
static u32 kind_bit(const char *name)
{
	u32 i;

	for (i = 0; i < SIM_FAULT_KINDS; i++) {
		if (!strcmp(name, names[i]))
			return 1U << i;
	}
	return 0;
}

bool sim_parse_number(const char *text, u64 most, u64 *value)
{
	u64 sum = 0;

	do {
		if (*text < '0' || *text > '9' || __builtin_mul_overflow(sum, 10, &sum) ||
		    __builtin_add_overflow(sum, *text - '0', &sum) || sum > most)
			return false;
	} while (*++text);
	*value = sum;
	return true;
}

static bool parse_u32(const char *text, u32 most, u32 *value)
{
	u64 wide;

	if (!sim_parse_number(text, most, &wide))
		return false;
	*value = wide;
	return true;
}

static bool parse_corruption(struct sim_corruption *corruption, const char *key, char *value)
{
	u32 *columns = corruption->columns;

	if (!strcmp(key, "columns"))
		return parse_u32(strsep(&value, ","), ~0U, &columns[0]) && value &&
		       parse_u32(value, ~0U, &columns[1]) && columns[0] != columns[1];
	for (corruption->how = 0; corruption->how < SIM_HOWS; corruption->how++) {
		if (!strcmp(value, hows[corruption->how]))
			return true;
	}
	return false;
}

static bool parse_random_option(struct sim_fault *fault, const char *key, char *value)
{
	if (!strcmp(key, "seed"))
		return sim_parse_number(value, SIM_NEVER, &fault->chance);
	if (!strcmp(key, "rate"))
		return parse_u32(value, 100, &fault->rate);
	if (strcmp(key, "kinds") != 0)
		return false;
	for (fault->kinds = 0; value;) {
		u32 bit = kind_bit(strsep(&value, ","));

		if (!bit)
			return false;
		fault->kinds |= bit;
	}
	return true;
}

static bool parse_option(struct sim_fault *fault, const char *key, const char *value)
{
	if (!strcmp(key, "core"))
		return parse_u32(value, SIM_CORES - 1, &fault->core);
	if (!strcmp(key, "task"))
		return parse_u32(value, SIM_KICK_TASKS - 1, &fault->task);
	if (!strcmp(key, "atom") && fault->kinds == SIM_FAULT(HOLE))
		return parse_u32(value, SIM_ANY_ATOM - 1, &fault->atom);
	if (strcmp(key, "times") != 0)
		return false;
	fault->times = SIM_NEVER;
	return !strcmp(value, "always") ||
	       (sim_parse_number(value, SIM_NEVER, &fault->times) && fault->times);
}

int sim_fault_arm(struct sim *sim, char *spec)
{
	struct sim_fault fault = { .times = 1, .atom = SIM_ANY_ATOM };
	const char *kind = strsep(&spec, " ");
	bool corrupts = false, valid;

	fault.kinds = kind_bit(kind);
	if (!strcmp(kind, "random")) {
		fault.random = true;
		fault.times = SIM_NEVER;
		/* No rerun cures these two, so they have to be asked for. */
		fault.kinds =
			((1U << SIM_FAULT_KINDS) - 1) & ~(SIM_FAULT(CORRUPT) | SIM_FAULT(STUCK));
	}
	if (!fault.kinds)
		return -EINVAL;
	while (spec) {
		char *value = strsep(&spec, " ");
		const char *key = strsep(&value, "=");

		if (!*key && !value)
			continue;
		if (!value)
			return -EINVAL;
		if (!strcmp(key, "how") || !strcmp(key, "columns")) {
			corrupts = true;
			valid = parse_corruption(&fault.corruption, key, value);
		} else if (fault.random) {
			valid = parse_random_option(&fault, key, value);
		} else {
			valid = parse_option(&fault, key, value);
		}
		if (!valid)
			return -EINVAL;
	}
	if ((fault.random && !fault.rate) || (corrupts && !(fault.kinds & SIM_FAULT(CORRUPT))))
		return -EINVAL;
	if (sim->fault_count == SIM_MAX_FAULTS)
		return -ENOSPC;
	sim->faults[sim->fault_count++] = fault;
	return 0;
}

u32 sim_faults_armed(const struct sim *sim)
{
	u32 i, armed = !!sim->lag_ns + !!sim->tables_denied;

	for (i = 0; i < sim->fault_count; i++)
		armed += !sim->faults[i].fired;
	return armed;
}

/* Chooses a random fault's core and task, and returns its kind; or 0, to spare this job. */
static u32 aim(const struct sim *sim, struct sim_fault *fault)
{
	u32 kind;

	if (sim_random(&fault->chance, 100) >= fault->rate)
		return 0;
	do
		fault->core = sim_random(&fault->chance, SIM_CORES);
	while (!sim->cores[fault->core].count);
	fault->task = sim_random(&fault->chance, sim->cores[fault->core].count);
	do
		kind = 1U << sim_random(&fault->chance, SIM_FAULT_KINDS);
	while (!(fault->kinds & kind));
	return kind;
}

void sim_faults_fire(struct sim *sim)
{
	u32 i, kept = 0;

	for (i = 0; i < sim->fault_count; i++) {
		struct sim_fault *fault = &sim->faults[i];
		u32 kind = fault->random ? aim(sim, fault) : fault->kinds;
		struct sim_core *core = &sim->cores[fault->core];

		if (kind && fault->task < core->count) {
			core->tasks[fault->task].faults |= kind;
			if (kind == SIM_FAULT(HOLE))
				core->tasks[fault->task].atom = fault->atom;
			if (kind == SIM_FAULT(CORRUPT))
				core->tasks[fault->task].corruption = fault->corruption;
			if (kind == SIM_FAULT(RESET))
				sim->waiter_misses_reset = fault->fired % 2;
			sim->slot_stuck |= kind == SIM_FAULT(STUCK);
			fault->fired++;
			sim->stats.faults_fired++;
		}
		if (fault->fired < fault->times)
			sim->faults[kept++] = *fault;
	}
	sim->fault_count = kept;
}
