/* SPDX-License-Identifier: MIT */
/* The walk of ork sweep over the row counts of one tile width, and its grading. */
#ifndef ORK_TOOLS_ENVELOPE_H
#define ORK_TOOLS_ENVELOPE_H

#include <stddef.h>
#include <stdint.h>

#define REPETITIONS 6

enum grade {
	UNTRIED,
	PASSED,
	MISSED,
	SLOW,
	WRONG
};

struct cell {
	uint32_t rows;
	enum grade grade;
	unsigned int right; /* runs, of the latest visit */
	unsigned int visits;
	uint64_t median_ns; /* of the slower visit */
};

/*
 * Runs once, with as many programs whatever @rows is. Returns what trial_run()
 * does, and stores the device's time.
 */
typedef int envelope_run(void *data, uint32_t rows, uint64_t *ns);

/* Grades @cells, whose rows ascend. Fails if a run does for another reason than the NPU's. */
int envelope_walk(struct cell *cells, size_t count, envelope_run *run, void *data);

#endif /* ORK_TOOLS_ENVELOPE_H */
