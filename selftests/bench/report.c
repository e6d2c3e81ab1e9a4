// SPDX-License-Identifier: GPL-2.0-only
/* What the figures were measured on, and how they stand against the targets. */
#include <glob.h>
#include <math.h>
#include <stdarg.h>
#include <sys/utsname.h>

#include <ork/ork.h>

#include "../lib/text.h"
#include "bench.h"
#include "meter.h"

static struct target {
	char name[80];
	double figure, limit;
	bool at_least;
} targets[96];
static size_t target_count;

static void print_files(const char *pattern)
{
	glob_t files = { 0 };

	glob(pattern, GLOB_BRACE, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		char *text = text_read(files.gl_pathv[i], NULL);

		if (text)
			printf("%s: %.*s\n", files.gl_pathv[i], (int)strcspn(text, "\n"), text);
		free(text);
	}
	if (!files.gl_pathc)
		printf("%s: not found\n", pattern);
	globfree(&files);
}

void report_machine(void)
{
	struct utsname system;

	MUST(!uname(&system));
	printf("libork %s on Linux %s\n", ork_version(), system.release);
	if (meter_simulated()) {
		puts("SIMULATED: one CPU that runs an instruction a nanosecond, and a model of the NPU");
		return;
	}
	print_files("/proc/device-tree/model");
	print_files("/sys/devices/system/cpu/cpufreq/policy*/scaling_{governor,cur_freq}");
	/* The DRAM's clock is the dmc's. */
	print_files("/sys/class/devfreq/*{dmc,npu}/{governor,cur_freq}");
}

const char *figure_text(double figure, int digits)
{
	static char texts[8][32];
	static size_t next;
	char *text = texts[next++ % COUNT(texts)];

	if (isnan(figure))
		return "-";
	snprintf(text, sizeof(texts[0]), "%.*f", digits, figure);
	return text;
}

void target_note(double figure, bool at_least, double limit, const char *format, ...)
{
	struct target *target = &targets[target_count++];
	va_list args;

	MUST(target_count <= COUNT(targets));
	*target = (struct target){ .figure = figure, .limit = limit, .at_least = at_least };
	va_start(args, format);
	vsnprintf(target->name, sizeof(target->name), format, args);
	va_end(args);
}

void report_targets(void)
{
	size_t missed = 0, measured = 0;

	printf("\n%-60s %8s %9s\n", "target", "figure", "limit");
	for (const struct target *t = targets; t < targets + target_count; t++) {
		bool holds = t->at_least ? t->figure >= t->limit : t->figure <= t->limit;

		if (isnan(t->figure))
			continue;
		measured++;
		missed += !holds;
		printf("%-60s %8.3f  %s %5.2f%s\n", t->name, t->figure,
		       t->at_least ? ">=" : "<=", t->limit, holds ? "" : "  MISSED");
	}
	printf("%zu of %zu targets hold\n\n", measured - missed, measured);
}
