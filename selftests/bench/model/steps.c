// SPDX-License-Identifier: GPL-2.0-only
#include "steps.h"

#include <stdarg.h>

#include "bench/machine.h"
#include "lib/must.h"

#define MAX_STEPS 128
#define NAME_BYTES 48
/* Of a step that gets a line. */
#define SHORTEST_MS 0.05

enum column {
	LAYER,
	PASSES,
	STALLS,
	NPU,
	CPU_BYTES,
	NPU_BYTES,
	WHOLE,
	COLUMNS
};

static struct step {
	char name[NAME_BYTES];
	double sums[COLUMNS];
} steps[MAX_STEPS] = { { .name = "between steps" } };
static int count = 1, current;
static double whole_weight, layer_weight;
static struct counts then;

#define SINCE(member) ((double)(now.member - then.member))

int steps_return(int step)
{
	struct counts now = machine_counts();
	double *sums = steps[current].sums;
	int before = current;

	sums[LAYER] += layer_weight * SINCE(ns) / 1e3;
	sums[PASSES] += layer_weight * SINCE(pass_ns) / 1e3;
	sums[STALLS] += layer_weight * SINCE(stall_ns) / 1e3;
	sums[NPU] += layer_weight * SINCE(npu_ns) / 1e3;
	sums[CPU_BYTES] += layer_weight * SINCE(cpu_bytes) / 1e6;
	sums[NPU_BYTES] += layer_weight * SINCE(npu_bytes) / 1e6;
	sums[WHOLE] += whole_weight * SINCE(ns) / 1e6;
	then = now;
	current = step;
	return before;
}

int steps_enter(const char *format, ...)
{
	va_list arguments;
	int step = 0;

	MUST(count < MAX_STEPS);
	va_start(arguments, format);
	vsnprintf(steps[count].name, NAME_BYTES, format, arguments);
	va_end(arguments);
	while (strcmp(steps[step].name, steps[count].name) != 0)
		step++;
	count += step == count;
	return steps_return(step);
}

void steps_begin(double whole, double layer)
{
	steps_return(0);
	whole_weight = whole;
	layer_weight = layer;
}

void steps_end(void)
{
	steps_begin(0, 0);
}

bool steps_are_counted(void)
{
	return whole_weight != 0;
}

static void print(const struct step *step)
{
	const double *s = step->sums;

	printf("%-36s %9.0f %9.0f %7.0f %7.0f %7.1f %7.1f %10.1f\n", step->name, s[LAYER],
	       s[PASSES], s[STALLS], s[NPU], s[CPU_BYTES], s[NPU_BYTES], s[WHOLE]);
}

void steps_print(void)
{
	struct step total = { .name = "all" };

	printf("\n%-36s %9s %9s %7s %7s %7s %7s %10s\n", "step, in a layer of the mean batch", "us",
	       "4 threads", "stalls", "NPU us", "CPU MB", "NPU MB", "ms in all");
	for (const struct step *step = steps; step < steps + count; step++) {
		for (enum column column = 0; column < COLUMNS; column++)
			total.sums[column] += step->sums[column];
		if (step->sums[WHOLE] >= SHORTEST_MS)
			print(step);
	}
	print(&total);
}
