// SPDX-License-Identifier: GPL-2.0-only
/* What the simulator needs of its host, apart from the log. */
#include <stdlib.h>

#include "sim/sim.h"
#include "clock.h"

void *sim_host_alloc(__u64 bytes)
{
	return calloc(1, bytes);
}

void sim_host_free(void *memory)
{
	free(memory);
}

__u64 sim_host_now(void)
{
	return clock_now();
}

void sim_host_sleep_until(__u64 ns)
{
	clock_sleep_until(ns, NULL);
}

void sim_host_relax(void)
{
}
