// SPDX-License-Identifier: GPL-2.0-only
/* The simulator's life, its commands and its statistics. */
#include "device.h"

#define COMMAND_BYTES 256
#define MAX_SPACE_MIB 4096
#define MAX_HOLD_MS 3600000

struct sim *sim_create(const struct sim_config *config)
{
	static const struct sim_config healthy = { .cores = 3, .version = 908, .iommu = 1 };
	struct sim *sim = sim_host_alloc(sizeof(*sim));
	bool complete;
	u32 c;

	if (!sim)
		return NULL;
	sim->config = config ? *config : healthy;
	sim->board = sim_board_find("ideal");
	sim->window = (u64)MAX_SPACE_MIB << 20;
	sim->power_deadline = SIM_NEVER;
	sim->reset_end = SIM_NEVER;
	sim->foreign_reset = SIM_NEVER;

	sim->scratch = sim_host_alloc(SIM_SCRATCH_BYTES);
	complete = sim->scratch;
	for (c = 0; c < SIM_CORES; c++) {
		sim->cores[c].tasks = sim_host_alloc(SIM_KICK_TASKS * sizeof(struct sim_task));
		sim->cores[c].weights = sim_host_alloc(SIM_MAX_WEIGHT_WINDOW);
		complete &= sim->cores[c].tasks && sim->cores[c].weights;
	}
	if (complete)
		return sim;
	sim_destroy(sim);
	return NULL;
}

void sim_destroy(struct sim *sim)
{
	u32 i;

	sim_flights_drop(sim);
	sim_recall_restart(sim, 0);
	for (i = 0; i < SIM_DOMAINS; i++) {
		while (sim->objects[i])
			sim_memory_unmap(sim, sim->objects[i]);
	}
	for (i = 0; i < SIM_CORES; i++) {
		sim_host_free(sim->cores[i].tasks);
		sim_host_free(sim->cores[i].weights);
		sim_host_free(sim->cores[i].stale);
	}
	sim_host_free(sim->scratch);
	sim_host_free(sim);
}

u64 sim_violations(struct sim *sim)
{
	sim_catch_up(sim);
	return sim->stats.violations;
}

u32 sim_users(const struct sim *sim)
{
	return sim->users;
}

/* "SPACE MILLISECONDS" */
static int hold_command(struct sim *sim, char *rest)
{
	u64 domain, ms;

	if (!sim_parse_number(strsep(&rest, " "), SIM_DOMAINS - 1, &domain) || !rest ||
	    !sim_parse_number(rest, MAX_HOLD_MS, &ms))
		return -EINVAL;
	return sim_vendor_hold(sim, domain, ms * SIM_MS);
}

int sim_command(struct sim *sim, const char *command)
{
	size_t length = strnlen(command, COMMAND_BYTES);
	char text[COMMAND_BYTES], *rest = text;
	const struct sim_board *board;
	const char *verb;
	u64 mib, number;

	if (length == COMMAND_BYTES)
		return -EINVAL;
	if (length && command[length - 1] == '\n')
		length--;
	memcpy(text, command, length);
	text[length] = '\0';

	verb = strsep(&rest, " ");
	if (!rest) {
		if (strcmp(verb, "clear") != 0)
			return -EINVAL;
		sim->fault_count = 0;
		sim->lag_ns = 0;
		sim->tables_granted = 0;
		sim->tables_denied = 0;
		return 0;
	}
	if (!strcmp(verb, "fault"))
		return sim_fault_arm(sim, rest);
	if (!strcmp(verb, "hold"))
		return hold_command(sim, rest);
	if (!strcmp(verb, "users") && sim_parse_number(rest, 1000, &number)) {
		sim->users = number;
		return 0;
	}
	if (!strcmp(verb, "idle") && sim_parse_number(rest, MAX_HOLD_MS, &number)) {
		sim_vendor_sleep(sim, sim_host_now() + number * SIM_MS);
		return 0;
	}
	if (!strcmp(verb, "lag") && sim_parse_number(rest, MAX_HOLD_MS, &number)) {
		sim->lag_ns = number * SIM_MS;
		return 0;
	}
	if (!strcmp(verb, "tables") && sim_parse_number(rest, 1000, &number)) {
		sim->tables_granted = number;
		return 0;
	}
	if (!strcmp(verb, "no-tables") && sim_parse_number(rest, 1000, &number)) {
		sim->tables_denied = number;
		return 0;
	}
	if (!strcmp(verb, "rknpu") && sim_parse_number(rest, 908, &number) && number >= 906) {
		sim->config.version = number;
		return 0;
	}
	board = sim_board_find(rest);
	if (!strcmp(verb, "board") && board) {
		sim->board = board;
		return 0;
	}
	if (!strcmp(verb, "space-mib") && sim_parse_number(rest, MAX_SPACE_MIB, &mib) && mib) {
		sim->window = mib << 20;
		return 0;
	}
	if (!strcmp(verb, "recall-mib") && sim_parse_number(rest, MAX_SPACE_MIB, &mib)) {
		sim_recall_restart(sim, mib << 20);
		return 0;
	}
	return -EINVAL;
}

int sim_stats(struct sim *sim, char text[SIM_STATS_BYTES])
{
	sim_catch_up(sim);
	return snprintf(text, SIM_STATS_BYTES,
			"kicks %llu\ntasks %llu\nresets %llu\nfaults_fired %llu\nfaults_armed %u\n"
			"violations %llu\nobjects %llu\nmapped_bytes %llu\ndomain_switches %llu\n"
			"device_busy_ns %llu\ncache_bytes %llu\nidle_hold_ns %llu\nclock_ns %llu\n",
			sim->stats.kicks, sim->stats.tasks, sim->stats.resets,
			sim->stats.faults_fired, sim_faults_armed(sim), sim->stats.violations,
			sim->stats.objects, sim->stats.mapped_bytes, sim->stats.domain_switches,
			sim->stats.device_busy_ns, sim->stats.cache_bytes, sim->stats.idle_hold_ns,
			sim->now);
}
