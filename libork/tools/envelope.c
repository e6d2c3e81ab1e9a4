// SPDX-License-Identifier: MIT
/*
 * A miss does not end the climb, since boards miss wide tiles of few rows and
 * pass them with more. A wrong result does: a few such jobs in a row have left a
 * core stuck until a reboot. Boards pass a cell on the way up and fail it on the
 * way down, so it must pass both ways.
 */
#include "envelope.h"

#include <stdlib.h>

#include "trial.h"

/* A cell is slow past twice what the others predict, plus the scheduler's noise. */
#define SLOW_FACTOR 2
#define SLOW_SLACK_NS 500000

static int compare(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

static int visit(struct cell *cell, envelope_run *run, void *data)
{
	uint64_t times[REPETITIONS];

	cell->visits++;
	cell->grade = UNTRIED;
	cell->right = 0;
	for (int i = 0; i < REPETITIONS; i++) {
		int ret = run(data, cell->rows, &times[cell->right]);

		if (ret == TRIAL_WRONG) {
			cell->grade = WRONG;
			return 0;
		}
		if (ret && ret != -EIO)
			return ret;
		cell->right += !ret;
	}
	cell->grade = cell->right == REPETITIONS ? PASSED : MISSED;
	qsort(times, cell->right, sizeof(*times), compare);
	if (cell->grade == PASSED && times[REPETITIONS / 2] > cell->median_ns)
		cell->median_ns = times[REPETITIONS / 2];
	return 0;
}

/* Fewer rows should take no longer, and more rows at most in proportion. */
static void mark_slow(struct cell *cells, size_t count)
{
	for (struct cell *cell = cells; cell < cells + count; cell++) {
		for (const struct cell *other = cells; other < cells + count; other++) {
			uint64_t predicted = other->median_ns;

			if (other->rows < cell->rows)
				predicted = predicted * cell->rows / other->rows;
			if (cell->grade == PASSED && other->grade == PASSED &&
			    cell->median_ns > SLOW_FACTOR * predicted + SLOW_SLACK_NS)
				cell->grade = SLOW;
		}
	}
}

int envelope_walk(struct cell *cells, size_t count, envelope_run *run, void *data)
{
	int ret = 0;

	for (size_t i = 0; i < count && !ret && (!i || cells[i - 1].grade != WRONG); i++)
		ret = visit(&cells[i], run, data);
	mark_slow(cells, count);
	for (size_t i = count; i-- && !ret;) {
		if (cells[i].grade != PASSED)
			continue;
		ret = visit(&cells[i], run, data);
		if (cells[i].grade == WRONG)
			break;
	}
	mark_slow(cells, count);
	/* Half a test is no pass. */
	for (size_t i = 0; i < count; i++)
		if (cells[i].grade == PASSED && cells[i].visits < 2)
			cells[i].grade = UNTRIED;
	return ret;
}
