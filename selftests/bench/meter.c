// SPDX-License-Identifier: GPL-2.0-only
#include "meter.h"

#include <fcntl.h>
#include <math.h>
#include <time.h>
#include <unistd.h>

#include "../lib/sim.h"
#include "../lib/text.h"
#include "bench.h"

#define TRACING "/sys/kernel/tracing/"
#define SYSCALL_EVENT TRACING "events/raw_syscalls/sys_enter/enable"

static bool simulated;
static unsigned long allocations;

/* The linker sends libork's calls here. */
#define COUNTED(name, parameters, arguments)    \
	void *__real_##name parameters;         \
	void *__wrap_##name parameters;         \
	void *__wrap_##name parameters          \
	{                                       \
		allocations++;                  \
		return __real_##name arguments; \
	}

COUNTED(malloc, (size_t size), (size))
COUNTED(calloc, (size_t count, size_t size), (count, size))
COUNTED(realloc, (void *old, size_t size), (old, size))
COUNTED(reallocarray, (void *old, size_t count, size_t size), (old, count, size))

void meter_init(void)
{
	char pid[16];

	simulated = sim_present();
	if (!simulated)
		return;
	if (sysconf(_SC_NPROCESSORS_ONLN) != 1 || access("/sys/module/ork_sim", F_OK)) {
		fputs("ork-bench: needs a board, or the VM with --icount: run `make bench`\n",
		      stderr);
		exit(EXIT_FAILURE);
	}
	sim_command("recall-mib 512");
	snprintf(pid, sizeof(pid), "%d", getpid());
	MUST(text_write(TRACING "set_event_pid", pid));
}

bool meter_simulated(void)
{
	return simulated;
}

static double clock_ns(clockid_t clock)
{
	struct timespec now;

	MUST(!clock_gettime(clock, &now));
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* The number after the first @label, and a colon, in a file. */
static double labelled_number(const char *path, const char *label)
{
	char *text = text_read(path, NULL), *at = text ? strstr(text, label) : NULL;
	double number;

	MUST(at && (at = strchr(at, ':')));
	number = strtod(at + 1, NULL);
	free(text);
	return number;
}

/* Running totals. For now EXPOSED holds the NPU's busy time, and TOTAL the CPU's idle time. */
static struct reading read_simulator(void)
{
	return (struct reading){ {
		[EXPOSED] = (double)sim_stat("device_busy_ns"),
		[TOTAL] = labelled_number("/proc/timer_list", ".idle_sleeptime"),
		[CACHE_BYTES] = (double)sim_stat("cache_bytes"),
		[RESETS] = (double)sim_stat("resets"),
	} };
}

static double run_traced(void (*work)(void *), void *state, int calls)
{
	int fd = open(SYSCALL_EVENT, O_WRONLY | O_CLOEXEC);

	MUST(fd >= 0 && !close(open(TRACING "trace", O_WRONLY | O_TRUNC | O_CLOEXEC)));
	MUST(write(fd, "1", 1) == 1);
	for (int i = 0; i < calls; i++)
		work(state);
	MUST(write(fd, "0", 1) == 1);
	close(fd);
	/* The last write() is one of them. */
	return labelled_number(TRACING "per_cpu/cpu0/stats", "entries") - 1;
}

struct reading meter_run(void (*work)(void *state), void *state, int calls, bool trace)
{
	struct reading before = { { 0 } }, cost = { { NAN, NAN, NAN, NAN, NAN, NAN, NAN } };
	double start, cpu_start;

	if (simulated)
		before = read_simulator();
	allocations = 0;
	cpu_start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	start = clock_ns(CLOCK_MONOTONIC);
	if (trace && simulated)
		cost.of[SYSCALLS] = run_traced(work, state, calls);
	else
		for (int i = 0; i < calls; i++)
			work(state);
	cost.of[ELAPSED] = clock_ns(CLOCK_MONOTONIC) - start;
	cost.of[TOTAL] = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_start;
	cost.of[ALLOCATIONS] = (double)allocations;

	if (simulated) {
		struct reading after = read_simulator();

		cost.of[EXPOSED] = cost.of[ELAPSED] - (after.of[EXPOSED] - before.of[EXPOSED]);
		cost.of[TOTAL] = cost.of[ELAPSED] - (after.of[TOTAL] - before.of[TOTAL]);
		cost.of[CACHE_BYTES] = after.of[CACHE_BYTES] - before.of[CACHE_BYTES];
		cost.of[RESETS] = after.of[RESETS] - before.of[RESETS];
	}
	for (int figure = 0; figure < FIGURES; figure++)
		cost.of[figure] /= calls;
	return cost;
}

static int compare(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

struct reading meter_median(const struct reading *readings, size_t count)
{
	double values[MAX_PASSES];
	struct reading median;

	for (int figure = 0; figure < FIGURES; figure++) {
		for (size_t i = 0; i < count; i++)
			values[i] = readings[i].of[figure];
		qsort(values, count, sizeof(*values), compare);
		/* A median would hide the rare ones. */
		median.of[figure] =
			values[figure == RESETS || figure == ALLOCATIONS ? count - 1 : count / 2];
	}
	return median;
}

struct reading meter_settled(void (*work)(void *state), void *state, int calls)
{
	struct reading readings[MAX_PASSES];

	meter_run(work, state, calls, false);
	for (size_t pass = 0; pass < meter_passes(); pass++)
		readings[pass] = meter_run(work, state, calls, false);
	return meter_median(readings, meter_passes());
}
