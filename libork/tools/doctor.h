/* SPDX-License-Identifier: MIT */
/* The parts of ork doctor, and the report that they write. */
#ifndef ORK_TOOLS_DOCTOR_H
#define ORK_TOOLS_DOCTOR_H

#include <stdbool.h>

#include "cli.h"

enum finding {
	FINE,
	SKIPPED,
	WARNING,
	FAILED,
	FINDINGS
};

struct report {
	FILE *copy; /* or NULL */
	unsigned int count[FINDINGS];
};

/* A line is begun before its test, so that a hung board shows where it hung. */
__attribute__((format(printf, 2, 3))) void report_begin(struct report *report, const char *format,
							...);
/* Returns whether the finding is short of a failure. */
__attribute__((format(printf, 3, 4))) bool report_end(struct report *report, enum finding finding,
						      const char *format, ...);
__attribute__((format(printf, 2, 3))) void report_text(struct report *report, const char *format,
						       ...);

/* Returns a context and its number of cores, or NULL once it has reported why not. */
struct ork_context *doctor_examine(struct report *report, uint32_t *cores);
/* Reports what the module and libork have had to give up on this board. */
void doctor_review(struct report *report, struct ork_context *context);
/* Runs ever harder matmuls, up to the first that fails. */
void doctor_climb(struct report *report, struct ork_context *context, uint32_t cores);

#endif /* ORK_TOOLS_DOCTOR_H */
