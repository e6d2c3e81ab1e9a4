// SPDX-License-Identifier: MIT
/* The report of ork doctor, which names no host, user or home directory. */
#include <stdarg.h>
#include <unistd.h>

#include "doctor.h"

#define LABEL_WIDTH 30

__attribute__((format(printf, 2, 0))) static void write_text(struct report *report,
							     const char *format, va_list args)
{
	char text[1024];

	vsnprintf(text, sizeof(text), format, args);
	fputs(text, stdout);
	fflush(stdout);
	if (!report->copy)
		return;
	/* The next step may need a power cycle. */
	fputs(text, report->copy);
	fflush(report->copy);
	fdatasync(fileno(report->copy));
}

void report_text(struct report *report, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	write_text(report, format, args);
	va_end(args);
}

void report_begin(struct report *report, const char *format, ...)
{
	char label[64];
	va_list args;

	va_start(args, format);
	vsnprintf(label, sizeof(label), format, args);
	va_end(args);
	report_text(report, "  %-*s ", LABEL_WIDTH, label);
}

bool report_end(struct report *report, enum finding finding, const char *format, ...)
{
	static const char *const words[FINDINGS] = { "ok", "skip", "warn", "FAIL" };
	va_list args;

	report->count[finding]++;
	report_text(report, "%-5s ", words[finding]);
	va_start(args, format);
	write_text(report, format, args);
	va_end(args);
	report_text(report, "\n");
	return finding != FAILED;
}
