// SPDX-License-Identifier: MIT
#include "neighbours.h"

#include <glob.h>
#include <ork/chain.h>
#include <stdio.h>

bool neighbours_present(struct ork_context *context)
{
	struct drm_ork_query2 query;

	return !ork_device_query(ork_context_device(context), &query.base, sizeof(query), NULL) &&
	       query.flags & DRM_ORK_QUERY_SHARED;
}

static void add_if_vendors(void *arg, const struct process *process,
			   __attribute__((unused)) const char *descriptor, const char *node)
{
	struct neighbours *found = arg;
	char pattern[128];
	glob_t match;

	snprintf(pattern, sizeof(pattern), "/sys/bus/platform/drivers/RKNPU/*/drm/%s", node);
	if (found->count == MAX_NEIGHBOURS ||
	    (found->count && found->list[found->count - 1].pid == process->pid) ||
	    glob(pattern, 0, NULL, &match))
		return;
	globfree(&match);
	found->list[found->count++] = *process;
}

struct neighbours neighbours_find(void)
{
	struct neighbours found = { 0 };

	processes_with_nodes(add_if_vendors, &found);
	return found;
}

void neighbours_print_json(void)
{
	const struct neighbours found = neighbours_find();

	printf("  \"shared_with\": [");
	for (size_t i = 0; i < found.count; i++)
		printf("%s{\"pid\": %ld, \"name\": \"%s\"}", i ? ", " : "", found.list[i].pid,
		       found.list[i].name);
	printf("],\n");
}

const char *neighbours_describe(void)
{
	static char text[MAX_NEIGHBOURS * 48];
	const struct neighbours found = neighbours_find();
	size_t used = 0;

	for (size_t i = 0; i < found.count; i++)
		used += snprintf(text + used, sizeof(text) - used, "%s%s (pid %ld)", i ? ", " : "",
				 found.list[i].name, found.list[i].pid);
	return found.count ? text : "another program (root on the host can see which)";
}
