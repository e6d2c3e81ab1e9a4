/* SPDX-License-Identifier: MIT */
/* The other programs that have rknpu open. */
#ifndef ORK_TOOLS_NEIGHBOURS_H
#define ORK_TOOLS_NEIGHBOURS_H

#include <ork/ork.h>
#include <stdbool.h>

#include "processes.h"

#define MAX_NEIGHBOURS 64

struct neighbours {
	struct process list[MAX_NEIGHBOURS];
	size_t count;
};

/* By the module's word, which also covers programs that this user cannot see. */
bool neighbours_present(struct ork_context *context);
/* Those that /proc shows to this user. */
struct neighbours neighbours_find(void);
/* The same as a member of a JSON object, with its comma. */
void neighbours_print_json(void);
/* The same as a phrase, which lasts until the next call. */
const char *neighbours_describe(void);

#endif /* ORK_TOOLS_NEIGHBOURS_H */
