// SPDX-License-Identifier: MIT
/* The buffers that weights lie in: whether their bytes can change, and what room they leave. */
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "backend.h"

/* Two writes within one tick of the kernel leave a file with the same time. */
#define TICK_NS 20000000

struct home *homes;

/*
 * The file that the range maps read-only, or -1. The kernel may list one mapping in pieces. Stores
 * through another mapping need not change the file's time, so a writable one rules the file out.
 */
static int open_mapped_file(uintptr_t from, uintptr_t to)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[PATH_MAX + 128], path[sizeof(line)] = "";
	bool written = false;

	for (int round = 0; maps && round < 2; round++, rewind(maps)) {
		while (fgets(line, sizeof(line), maps)) {
			char *mode, *name = strchr(line, '/');
			uintptr_t start = strtoull(line, &mode, 16),
				  end = strtoull(mode + 1, &mode, 16);

			line[strcspn(line, "\n")] = '\0';
			if (!name || (*path && strcmp(path, name) != 0))
				continue;
			written |= *path && mode[2] == 'w' && mode[4] == 's';
			if (start <= from && from < MIN(end, to) && mode[2] != 'w') {
				snprintf(path, sizeof(path), "%s", name);
				from = end;
			}
		}
	}
	if (maps)
		fclose(maps);
	return from < to || written ? -1 : open(path, O_PATH | O_CLOEXEC);
}

void home_add(ggml_backend_buffer_t buffer)
{
	uintptr_t base = (uintptr_t)ggml.backend_buffer_get_base(buffer);
	size_t size = ggml.backend_buffer_get_size(buffer);
	struct home *home = checked(malloc(sizeof(*home)));

	*home = (struct home){ .buffer = buffer, .next = homes };
	home->free_buffer = WORD(buffer, BUFFER_FREE);
	home->file = open_mapped_file(base, base + size);
	home->needed = home->file < 0 ? 0 : size;
	homes = home;
}

static struct home **link_to(ggml_backend_buffer_t buffer)
{
	struct home **link = &homes;

	while (*link && (*link)->buffer != buffer)
		link = &(*link)->next;
	return link;
}

struct home *home_remove(ggml_backend_buffer_t buffer)
{
	struct home **link = link_to(buffer), *home = checked(*link);

	*link = home->next;
	if (home->file >= 0)
		close(home->file);
	return home;
}

static bool holds_weights(const struct home *home)
{
	return ggml.backend_buffer_get_usage(home->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
}

struct home *home_of(const struct ggml_tensor *tensor)
{
	struct home *home = *link_to((tensor->view_src ?: tensor)->buffer);

	return home && holds_weights(home) ? home : NULL;
}

bool homes_hold_weights(void)
{
	const struct home *home = homes;

	while (home && !holds_weights(home))
		home = home->next;
	return home;
}

static int64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * SECOND_US * 1000 + time.tv_nsec;
}

void homes_look_at_files(void)
{
	for (struct home *home = homes; home; home = home->next) {
		struct timespec now;
		struct stat file;

		if (home->file < 0 || fstat(home->file, &file))
			continue;
		/* Whoever has written to it may go on through a mapping, which leaves no trace. */
		if (home->version && home->modified != nanoseconds(file.st_mtim)) {
			say("a model file has changed, so it decodes on the CPU until it is loaded again");
			close(home->file);
			home->file = -1;
		}
		home->version = nanoseconds(file.st_ctim);
		home->modified = nanoseconds(file.st_mtim);
		clock_gettime(CLOCK_REALTIME, &now);
		if (llabs(nanoseconds(now) - nanoseconds(file.st_ctim)) < TICK_NS)
			usleep(TICK_NS / 1000);
	}
}

/* The kernel counts a mapped file as free memory, and so the buffers that no graph has touched. */
bool homes_have_room(uint64_t bytes, uint64_t freed, struct ork_error *err)
{
	uint64_t room = ork_memory_room(), needed = 0;
	bool shrinks = freed && bytes <= freed;

	for (const struct home *home = homes; home; home = home->next) {
		if (ggml.backend_buffer_get_usage(home->buffer) ==
		    GGML_BACKEND_BUFFER_USAGE_COMPUTE)
			bytes += ggml.backend_buffer_get_size(home->buffer);
		needed += home->file < 0 ? 0 : home->needed;
	}
	bytes += shrinks ? 0 : needed - MIN(needed, freed);
	return bytes <= room ||
	       fail(err,
		    "too little free memory: %.0f MiB, and with what the CPU reads it takes %.0f",
		    (double)room / (1 << 20), (double)bytes / (1 << 20));
}
