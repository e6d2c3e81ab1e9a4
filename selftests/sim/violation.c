// SPDX-License-Identifier: GPL-2.0-only
/* What would have hung or corrupted a board. */
#include "device.h"

void sim_violation(struct sim *sim, const char *format, ...)
{
	char line[160] = "VIOLATION: ";
	size_t used = strlen(line);
	va_list args;

	va_start(args, format);
	(void)vsnprintf(line + used, sizeof(line) - used, format, args);
	va_end(args);
	sim->stats.violations++;
	sim_host_log(line);
}
