/* SPDX-License-Identifier: GPL-2.0-only */
/* Measures a stretch of work. What a board cannot measure is NAN. */
#ifndef BENCH_METER_H
#define BENCH_METER_H

#include <stdbool.h>
#include <stddef.h>

enum figure {
	ELAPSED, /* nanoseconds */
	EXPOSED, /* those in which no NPU core had work */
	TOTAL, /* those in which the CPU was not idle; on a board, this process's alone */
	CACHE_BYTES,
	RESETS,
	ALLOCATIONS, /* calls of malloc() and its kin */
	SYSCALLS, /* NAN unless traced */
	FIGURES
};

struct reading {
	double of[FIGURES];
};

void meter_init(void);
bool meter_simulated(void);

/* Runs @work @calls times back to back, and gives the cost of one. Tracing distorts the times. */
struct reading meter_run(void (*work)(void *state), void *state, int calls, bool trace);
struct reading meter_median(const struct reading *readings, size_t count);
/* One discarded pass, then the median of several. */
struct reading meter_settled(void (*work)(void *state), void *state, int calls);

#define MAX_PASSES 11

/* The simulator repeats itself, and a board does not. */
static inline size_t meter_passes(void)
{
	return meter_simulated() ? 3 : MAX_PASSES;
}

#endif /* BENCH_METER_H */
