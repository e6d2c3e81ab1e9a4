/* SPDX-License-Identifier: GPL-2.0-only */
/* For the one source of a program that the script "cycles" traces. */
#ifndef ORK_ESTIMATE_PROBE_H
#define ORK_ESTIMATE_PROBE_H

#include <stdio.h>

/* Prints a loop's index, its units of work and its name, and runs it between two marks. */
#define PROBE(index, units, call)                                 \
	do {                                                      \
		printf("%d %d %s\n", (int)(index), units, #call); \
		probe_mark();                                     \
		call;                                             \
		probe_mark();                                     \
	} while (0)

void probe_mark(void);

__attribute__((noinline)) void probe_mark(void)
{
	__asm__ volatile("" : : : "memory");
}

#endif /* ORK_ESTIMATE_PROBE_H */
