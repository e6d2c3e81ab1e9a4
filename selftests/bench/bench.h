/* SPDX-License-Identifier: GPL-2.0-only */
/* What the benchmark's parts share. docs/performance.md has the method. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include <stdbool.h>

#include <ork/error.h>

#include "../lib/must.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Ends the benchmark with libork's message, unless @code is 0. */
static inline void must_work(int code, const struct ork_error *err)
{
	if (!code)
		return;
	fprintf(stderr, "ork-bench: %s\n", err->message);
	exit(EXIT_FAILURE);
}

/* report.c. A figure that this machine cannot measure is NAN. */

void report_machine(void);
/* Notes how @figure should compare with @limit, for report_targets(). */
void target_note(double figure, bool at_least, double limit, const char *format, ...)
	__attribute__((format(printf, 4, 5)));
#define target_at_most(figure, ...) target_note(figure, false, __VA_ARGS__)
#define target_at_least(figure, ...) target_note(figure, true, __VA_ARGS__)
void report_targets(void);
/* A figure with @digits after the point, or "-". It lasts for seven more calls. */
const char *figure_text(double figure, int digits);

/* chains.c and loops.c: rows that are not matmuls. */

void bench_reuse(void);
void bench_waiting(void);
void bench_scaling(void);
void bench_loops(void);

#endif /* BENCH_BENCH_H */
