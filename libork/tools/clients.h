/* SPDX-License-Identifier: MIT */
/* The open files of ork_npu that /proc shows to this user, with their counters from fdinfo. */
#ifndef ORK_TOOLS_CLIENTS_H
#define ORK_TOOLS_CLIENTS_H

#include "processes.h"

struct client {
	struct process process;
	uint64_t id, kib, busy_ns, reruns, resets;
};

struct clients {
	struct client *list; /* by process; to be freed */
	size_t count;
};

/* Leaves out the caller's own. A file that processes share goes to the first. */
struct clients clients_find(void);

#endif /* ORK_TOOLS_CLIENTS_H */
