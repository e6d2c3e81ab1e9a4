// SPDX-License-Identifier: GPL-2.0-only
#include "measure.h"

#include <stdlib.h>

/* libork makes its chains in the first call, and knows what follows what after the second. */
#define WARM_CALLS 2
#define MOST_CALLS 51
#define FEWEST_CALLS 5
#define ENOUGH_NS 300000000

#define SINCE(member) .member = (after.member - before.member)

static struct sample time_call(void (*call)(void *state, struct use *use), void *state)
{
	struct counts before = machine_counts(), after;
	struct use use = { 0 };

	call(state, &use);
	after = machine_counts();
	return (struct sample){ { SINCE(ns), SINCE(syscalls), SINCE(programs), SINCE(npu_bytes),
				  SINCE(cpu_bytes), SINCE(synced_bytes) },
				use };
}

static int compare(const void *a, const void *b)
{
	const struct sample *x = a, *y = b;

	return (x->counts.ns > y->counts.ns) - (x->counts.ns < y->counts.ns);
}

struct sample measure(void (*call)(void *state, struct use *use), void *state)
{
	struct sample samples[MOST_CALLS];
	uint64_t spent = 0;
	size_t count = 0;

	machine_set_timed(true);
	for (size_t i = 0; i < WARM_CALLS; i++)
		time_call(call, state);
	/* The estimate has no noise. */
	do {
		samples[count] = time_call(call, state);
		spent += samples[count++].counts.ns;
	} while (!machine_is_estimate && count < MOST_CALLS &&
		 (count < FEWEST_CALLS || spent < ENOUGH_NS));
	machine_set_timed(false);
	qsort(samples, count, sizeof(*samples), compare);
	return samples[count / 2];
}
