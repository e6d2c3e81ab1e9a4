// SPDX-License-Identifier: MIT
/* The NPU's memory is pinned, so the kernel would sooner kill a program than refuse it more. */
#include "base/util.h"

#include <limits.h>
#include <stdio.h>

/* This part of each limit is left for staging, and for the rest of the program. */
#define MARGIN_DIVISOR 16

/* The two versions of cgroups: how /proc/self/cgroup marks them, their folder and their names. */
static const struct hierarchy {
	const char *mark, *root, *limit, *used, *cached[2];
} hierarchies[] = {
	{ "::", "", "memory.max", "memory.current", { "active_file ", "inactive_file " } },
	{ ":memory:",
	  "/memory",
	  "memory.limit_in_bytes",
	  "memory.usage_in_bytes",
	  { "total_active_file ", "total_inactive_file " } },
};

/* The number after @key at the start of a line, or 0, as for a limit of "max". */
static uint64_t number_in(const char *folder, const char *name, const char *key)
{
	char path[PATH_MAX + NAME_MAX], line[128];
	uint64_t number = 0;
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = fopen(path, "re");
	if (!file)
		return 0;
	while (!number && fgets(line, sizeof(line), file))
		if (!strncmp(line, key, strlen(key)))
			number = strtoull(line + strlen(key), NULL, 10);
	fclose(file);
	return number;
}

static uint64_t room_below(uint64_t limit, uint64_t used)
{
	return limit ? limit - MIN(limit, used + limit / MARGIN_DIVISOR) : UINT64_MAX;
}

/* Every ancestor's limit holds too. Cached files make way. */
static uint64_t room_in(const struct hierarchy *kind, const char *cgroup)
{
	uint64_t room = UINT64_MAX;
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "/sys/fs/cgroup%s%.*s", kind->root,
		 (int)strcspn(cgroup, "\n"), cgroup);
	for (; strcmp(folder, "/sys/fs") != 0; *strrchr(folder, '/') = '\0') {
		uint64_t limit = number_in(folder, kind->limit, "");
		uint64_t used = limit ? number_in(folder, kind->used, "") : 0;

		for (size_t i = 0; used && i < ARRAY_SIZE(kind->cached); i++) {
			uint64_t cached = number_in(folder, "memory.stat", kind->cached[i]);

			used -= MIN(used, cached);
		}
		room = MIN(room, room_below(limit, used));
	}
	return room;
}

uint64_t ork_memory_room(void)
{
	uint64_t total = number_in("/proc", "meminfo", "MemTotal:") * KIB;
	uint64_t available = number_in("/proc", "meminfo", "MemAvailable:") * KIB;
	uint64_t room = room_below(total, total - available);
	FILE *file = fopen("/proc/self/cgroup", "re");
	char line[PATH_MAX];

	if (!file)
		return room;
	while (fgets(line, sizeof(line), file)) {
		for (size_t i = 0; i < ARRAY_SIZE(hierarchies); i++) {
			const struct hierarchy *kind = &hierarchies[i];
			const char *mark = line + strspn(line, "0123456789");
			size_t length = strlen(kind->mark);
			uint64_t here = UINT64_MAX;

			if (!strncmp(mark, kind->mark, length) && mark[length] == '/')
				here = room_in(kind, mark + length);
			room = MIN(room, here);
		}
	}
	fclose(file);
	return room;
}

int ork_memory_check(uint64_t bytes, struct ork_error *err)
{
	uint64_t room = ork_memory_room();

	if (bytes <= room)
		return 0;
	return ork_fail(
		err, -ENOMEM,
		"%.1f MiB of weights do not fit the %.1f MiB of memory that the system or this cgroup can spare",
		(double)bytes / MIB, (double)room / MIB);
}
