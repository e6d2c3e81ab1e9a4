/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "arm.h"
#include "machine.h"

/* Of one call. */
struct sample {
	struct counts counts;
	struct use use;
};

/* The call of median time, among calls made back to back. */
struct sample measure(void (*call)(void *state, struct use *use), void *state);

#endif /* BENCH_MEASURE_H */
