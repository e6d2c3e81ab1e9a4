/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the CPU's work would take on a board. Each step is charged to the emulator's clock, on
 * which the simulated NPU runs meanwhile, so overlap is whatever the real code achieves.
 */
#ifndef ESTIMATE_COST_H
#define ESTIMATE_COST_H

#include "bench/machine.h"

/* Steps cost nothing unless this is set. */
extern bool cost_timed;
extern struct counts cost_counts;

/* Ends a step: an inner loop that took @cycles, and touched memory through cache.h. */
void cost_loop(double cycles);
/* The same for one that only stores whole lines in order, which the CPU does not fetch first. */
void cost_fill(double cycles, const void *start, size_t size);
/* The same for one that also reads @size bytes in order that no cache holds, such as weights. */
void cost_stream(double cycles, size_t size);
void cost_sync(const void *start, size_t size, bool invalidate);
void cost_syscall(void);
/* A sleeping thread is woken. */
void cost_wake(void);
/* The NPU moves @bytes from now until @end. */
void cost_job(uint64_t bytes, uint64_t end);

#endif /* ESTIMATE_COST_H */
