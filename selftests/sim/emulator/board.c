// SPDX-License-Identifier: GPL-2.0-only
#include "kernel.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim/sim.h"
#include "board.h"
#include "launch.h"
#include "ork_buffer.h"
#include "ork_device.h"
#include "ork_gem.h"
#include "ork_worker.h"

const struct drm_gem_object_funcs ork_gem_funcs = { .free = ork_buffer_free };

static struct sim *sim;
static struct ork_dev device;
static struct launch_report *report;
static char *faults;
static enum {
	NOT_ARMED,
	COMMAND_LINE,
	OWN
} armed_by;
static bool waiting;
/* This process's share of the report's counters. */
static u64 reported[LAUNCH_COUNTERS];

static char *setting(const char *name)
{
	char *value = getenv(name);

	if (!value)
		errx(125, "%s is not set: start this program through ork-emulate", name);
	return value;
}

/* ork-emulate has tried each of them already. */
static void run_commands(char *commands)
{
	char *rest;

	for (char *line = strtok_r(commands, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		sim_command(sim, line);
	free(commands);
}

static void switch_on(void)
{
	int fd = open(setting(LAUNCH_REPORT), O_RDWR | O_CLOEXEC);
	struct sim_action version = { .flags = SIM_GET_DRIVER_VERSION };
	char *setup = strdup(setting(LAUNCH_SETUP));

	report = mmap(NULL, sizeof(*report), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	faults = strdup(setting(LAUNCH_FAULTS));
	sim = sim_create(NULL);
	if (report == MAP_FAILED || !setup || !faults || !sim)
		err(125, "cannot start the emulated board");
	close(fd);
	run_commands(setup);

	ork_device_init(&device, strtoull(setting(LAUNCH_SPACE_MIB), NULL, 10) << 20);
	device.rknpu = (struct ork_rknpu *)sim;
	sim_action(sim, &version);
	device.vendor_version = version.value;
	ork_worker_init(&device);
}

struct sim *board_sim(void)
{
	if (!sim)
		switch_on();
	return sim;
}

struct ork_dev *board_device(void)
{
	board_sim();
	return &device;
}

void board_arm_faults(void)
{
	if (armed_by != NOT_ARMED)
		return;
	run_commands(faults);
	armed_by = COMMAND_LINE;
}

static void report_faults(void)
{
	bool unfired = sim_faults_armed(sim);

	if (armed_by == COMMAND_LINE && !unfired) {
		report->all_fired = true;
		armed_by = OWN;
	}
	if (armed_by == OWN && unfired != waiting) {
		report->waiting += unfired ? 1 : -1;
		waiting = unfired;
	}
}

/* After every call, since a process may be killed or end in _exit(). */
static void report_counters(void)
{
	char text[SIM_STATS_BYTES], *rest = text;

	sim_stats(sim, text);
	for (int i = 0; i < LAUNCH_COUNTERS && (rest = strchr(rest, ' ')); i++) {
		u64 value = strtoull(rest, &rest, 10);

		report->counters[i] += value - reported[i];
		reported[i] = value;
	}
}

void board_report(void)
{
	if (!sim)
		return;
	report_faults();
	if (report->wants_counters)
		report_counters();
}

void board_forget(void)
{
	/* Freeing it would write to the parent's buffers. Kept, it is no leak to a sanitizer. */
	static struct former {
		struct former *earlier;
		struct ork_dev device;
		struct sim *sim;
		char *faults;
	} *volatile formers;
	struct former *former = sim ? malloc(sizeof(*former)) : NULL;

	if (former) {
		*former = (struct former){ formers, device, sim, faults };
		formers = former;
	}
	sim = NULL;
	armed_by = NOT_ARMED;
	waiting = false;
	memset(&device, 0, sizeof(device));
	memset(reported, 0, sizeof(reported));
}

void sim_host_log(const char *line)
{
	fprintf(stderr, "ork-emulate: %s\n", line);
	report->violations += !strncmp(line, "VIOLATION", strlen("VIOLATION"));
}
