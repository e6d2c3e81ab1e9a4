// SPDX-License-Identifier: MIT
#include "cores.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static long capacity_of(int core)
{
	char text[64];
	FILE *file;

	snprintf(text, sizeof(text), "/sys/devices/system/cpu/cpu%d/cpu_capacity", core);
	file = fopen(text, "re");
	if (!file)
		return 0;
	if (!fgets(text, sizeof(text), file))
		*text = '\0';
	fclose(file);
	return strtol(text, NULL, 10);
}

void ork_find_big_cores(cpu_set_t *big)
{
	cpu_set_t allowed;

	CPU_ZERO(big);
	if (sched_getaffinity(0, sizeof(allowed), &allowed) ||
	    CPU_COUNT(&allowed) < sysconf(_SC_NPROCESSORS_ONLN))
		return;
	/* The fastest has 1024, and an RK3588's two big clusters differ a little. */
	for (int core = 0; core < CPU_SETSIZE; core++)
		if (CPU_ISSET(core, &allowed) && capacity_of(core) > 768)
			CPU_SET(core, big);
}
