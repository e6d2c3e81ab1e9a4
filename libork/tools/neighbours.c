// SPDX-License-Identifier: MIT
#include "neighbours.h"

#include <glob.h>
#include <ork/chain.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xf86drm.h>

bool neighbours_present(struct ork_context *context)
{
	struct drm_ork_query2 query;

	return !ork_device_query(ork_context_device(context), &query.base, sizeof(query), NULL) &&
	       query.flags & DRM_ORK_QUERY_SHARED;
}

/* By its name alone, since stat() could hang on a file of some other program's. */
static bool is_vendor_node(const char *descriptor)
{
	char target[64] = "", pattern[128];
	glob_t found;

	if (readlink(descriptor, target, sizeof(target) - 1) < 0 ||
	    strncmp(target, DRM_DIR_NAME "/", strlen(DRM_DIR_NAME "/")) != 0)
		return false;
	snprintf(pattern, sizeof(pattern), "/sys/bus/platform/drivers/RKNPU/*/drm/%s",
		 basename(target));
	if (glob(pattern, 0, NULL, &found))
		return false;
	globfree(&found);
	return true;
}

static struct neighbour identify(long pid)
{
	struct neighbour neighbour = { .pid = pid };
	char path[64];
	size_t length;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%ld/comm", pid);
	file = fopen(path, "r");
	if (!file)
		return neighbour;
	length = fread(neighbour.name, 1, sizeof(neighbour.name), file);
	fclose(file);
	/* The last byte is a newline. A program chooses the others freely. */
	neighbour.name[length ? length - 1 : 0] = '\0';
	for (char *c = neighbour.name; *c; c++)
		if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
			*c = '?';
	return neighbour;
}

size_t neighbours_find(struct neighbour list[MAX_NEIGHBOURS])
{
	glob_t descriptors;
	size_t count = 0;

	if (glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &descriptors))
		return 0;
	for (size_t i = 0; i < descriptors.gl_pathc && count < MAX_NEIGHBOURS; i++) {
		long pid = strtol(descriptors.gl_pathv[i] + strlen("/proc/"), NULL, 10);

		if ((!count || list[count - 1].pid != pid) &&
		    is_vendor_node(descriptors.gl_pathv[i]))
			list[count++] = identify(pid);
	}
	globfree(&descriptors);
	return count;
}

const char *neighbours_describe(void)
{
	static char text[MAX_NEIGHBOURS * 48];
	struct neighbour list[MAX_NEIGHBOURS];
	size_t count = neighbours_find(list), used = 0;

	for (size_t i = 0; i < count; i++)
		used += snprintf(text + used, sizeof(text) - used, "%s%s (pid %ld)", i ? ", " : "",
				 list[i].name, list[i].pid);
	return count ? text : "another program (root on the host can see which)";
}
