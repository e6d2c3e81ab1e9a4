/* SPDX-License-Identifier: MIT */
/* The other programs that have rknpu open. */
#ifndef ORK_TOOLS_NEIGHBOURS_H
#define ORK_TOOLS_NEIGHBOURS_H

#include <ork/ork.h>
#include <stdbool.h>

#define MAX_NEIGHBOURS 8

struct neighbour {
	long pid;
	char name[16]; /* fit for a terminal and for a JSON string */
};

/* By the module's word, which also covers programs that this user cannot see. */
bool neighbours_present(struct ork_context *context);
/* Those that /proc shows to this user. Returns how many it has listed. */
size_t neighbours_find(struct neighbour list[MAX_NEIGHBOURS]);
/* The same as a phrase, which lasts until the next call. */
const char *neighbours_describe(void);

#endif /* ORK_TOOLS_NEIGHBOURS_H */
