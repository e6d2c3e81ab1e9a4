// SPDX-License-Identifier: MIT
#include "processes.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xf86drm.h>

static struct process identify(long pid)
{
	struct process process = { .pid = pid };
	char path[64];
	size_t length;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%ld/comm", pid);
	file = fopen(path, "r");
	if (!file)
		return process;
	length = fread(process.name, 1, sizeof(process.name), file);
	fclose(file);
	/* The last byte is a newline. A program chooses the others freely. */
	process.name[length ? length - 1 : 0] = '\0';
	for (char *c = process.name; *c; c++)
		if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
			*c = '?';
	return process;
}

void processes_with_nodes(void (*found)(void *arg, const struct process *process,
					const char *descriptor, const char *node),
			  void *arg)
{
	glob_t links;

	if (glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &links))
		return;
	for (size_t i = 0; i < links.gl_pathc; i++) {
		const char *link = links.gl_pathv[i];
		struct process process;
		char target[64] = "";

		/* By its name alone, since stat() could hang on a file of some other program's. */
		if (readlink(link, target, sizeof(target) - 1) < 0 ||
		    strncmp(target, DRM_DIR_NAME "/", strlen(DRM_DIR_NAME "/")) != 0)
			continue;
		process = identify(strtol(link + strlen("/proc/"), NULL, 10));
		found(arg, &process, basename(link), basename(target));
	}
	globfree(&links);
}
