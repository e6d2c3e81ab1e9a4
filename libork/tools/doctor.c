// SPDX-License-Identifier: MIT
/* ork doctor: the command. */
#include "doctor.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void run(struct report *report)
{
	struct ork_context *context;
	uint32_t cores;

	report_text(report, "ork doctor " ORK_VERSION "\n\nSystem\n");
	context = doctor_examine(report, &cores);
	if (context) {
		doctor_climb(report, context, cores);
		doctor_review(report, context);
		ork_context_destroy(context);
	}
	report_text(report, "\n%s: %u ok, %u with a warning, %u failed, %u skipped\n",
		    report->count[FAILED] ? "FAILED" : "PASSED", report->count[FINE],
		    report->count[WARNING], report->count[FAILED], report->count[SKIPPED]);
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	if (key != 'o')
		return ARGP_ERR_UNKNOWN;
	*(char **)state->input = arg;
	return 0;
}

int doctor_main(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "output", 'o', "FILE", 0, "Also write the report here; it survives a hang", 0 },
		{ 0 },
	};
	static const struct argp argp = {
		.options = options,
		.parser = parse,
		.doc = "Check the installation, then run ever harder matmuls against a CPU reference, "
		       "up to the first that fails. Needs no root. The report is fit to attach to a "
		       "bug: it has no host or user names.",
	};
	struct report report = { 0 };
	char *path = NULL;

	argp_parse(&argp, argc, argv, 0, NULL, &path);
	report.copy = path ? fopen(path, "w") : NULL;
	if (path && !report.copy)
		return cli_fail("cannot write %s: %s", path, strerror(errno));
	run(&report);
	if (path && ferror(report.copy) | fclose(report.copy))
		return cli_fail("cannot write all of %s", path);
	return report.count[FAILED] ? EXIT_FAILURE : EXIT_SUCCESS;
}
