/* SPDX-License-Identifier: MIT */
/* Who has a DRM node open. */
#ifndef ORK_TOOLS_PROCESSES_H
#define ORK_TOOLS_PROCESSES_H

#include <stddef.h>
#include <stdint.h>

struct process {
	long pid;
	char name[16]; /* fit for a terminal and for a JSON string */
};

/* Calls @found for each descriptor that /proc shows to this user, a process at a time. */
void processes_with_nodes(void (*found)(void *arg, const struct process *process,
					const char *descriptor, const char *node),
			  void *arg);

#endif /* ORK_TOOLS_PROCESSES_H */
