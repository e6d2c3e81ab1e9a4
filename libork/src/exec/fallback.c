// SPDX-License-Identifier: MIT
#include "exec/fallback.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "plan/tiling.h"

/*
 * A miss counts one up and a pass one down. Two are not enough, since the job
 * after a chance miss follows a reset, and so can be lost too.
 */
#define DEMOTING_MISSES 3
/* Ranges of rows that behave alike: one, few, and many. */
#define MANY_ROWS 16
/* More rows than this only repeat the same programs. */
#define FULL_ROWS 128

#define FILE_VERSION 1

struct memo_file {
	uint64_t checksum; /* of the entries, starting from the version */
	struct ork_memo_entry entries[ORK_MEMO_LESSONS];
};

/* A lesson holds for the rows that taught it and for somewhat fewer, never for more. */
static struct ork_memo_entry entry_for(const struct ork_memo_key *key)
{
	return (struct ork_memo_entry){
		.k = key->k,
		.n = key->n,
		.min_rows = key->rows >= MANY_ROWS ? MANY_ROWS : MIN(key->rows, 2),
		.max_rows = key->rows >= FULL_ROWS ? UINT32_MAX : key->rows,
		.flags = key->flags,
	};
}

static bool covers(const struct ork_memo_entry *entry, const struct ork_memo_entry *other)
{
	return entry->k == other->k && entry->n == other->n && entry->flags == other->flags &&
	       entry->min_rows == other->min_rows && entry->max_rows >= other->max_rows;
}

static struct ork_lesson *find(struct ork_memo *memo, struct ork_memo_entry entry)
{
	for (struct ork_lesson *l = memo->lessons; l < memo->lessons + memo->count; l++)
		if (covers(&l->entry, &entry) && l->entry.max_rows == entry.max_rows)
			return l;
	return NULL;
}

static void forget(struct ork_memo *memo, struct ork_lesson *lesson)
{
	memo->count--;
	memmove(lesson, lesson + 1,
		(size_t)(memo->lessons + memo->count - lesson) * sizeof(*lesson));
}

/* The oldest lesson makes room. */
static struct ork_lesson *add(struct ork_memo *memo, struct ork_memo_entry entry)
{
	if (memo->count == ORK_MEMO_LESSONS)
		forget(memo, memo->lessons);
	memo->lessons[memo->count] = (struct ork_lesson){ entry, entry.rung };
	return &memo->lessons[memo->count++];
}

static void forget_if_empty(struct ork_memo *memo, struct ork_lesson *lesson)
{
	if (!lesson->trial && !lesson->entry.misses)
		forget(memo, lesson);
}

uint32_t ork_memo_rung(const struct ork_memo *memo, const struct ork_memo_key *key)
{
	struct ork_memo_entry entry = entry_for(key);
	uint32_t rung = ORK_RUNG_FIRST;

	for (size_t i = 0; i < memo->count; i++)
		if (covers(&memo->lessons[i].entry, &entry))
			rung = MAX(rung, memo->lessons[i].trial);
	return rung;
}

bool ork_memo_miss(struct ork_memo *memo, const struct ork_memo_key *key, uint32_t rung,
		   uint32_t below)
{
	struct ork_lesson *lesson = find(memo, entry_for(key));

	if (!lesson)
		lesson = add(memo, entry_for(key));
	if (lesson->trial > rung)
		return true;
	if (++lesson->entry.misses < DEMOTING_MISSES)
		return false;
	lesson->trial = below;
	lesson->entry.misses = 0;
	return true;
}

void ork_memo_pass(struct ork_memo *memo, const struct ork_memo_key *key, uint32_t rung)
{
	struct ork_lesson *lesson = find(memo, entry_for(key));

	if (!lesson || lesson->trial > rung ||
	    (lesson->entry.rung == lesson->trial && !lesson->entry.misses))
		return;
	lesson->entry.rung = lesson->trial;
	lesson->entry.misses -= lesson->entry.misses > 0;
	memo->changed = true;
	forget_if_empty(memo, lesson);
}

void ork_memo_retract(struct ork_memo *memo, const struct ork_memo_key *key)
{
	struct ork_lesson *lesson = find(memo, entry_for(key));

	if (!lesson)
		return;
	lesson->trial = lesson->entry.rung;
	lesson->entry.misses = 0;
	forget_if_empty(memo, lesson);
}

static size_t read_file(const char *path, void *data, size_t capacity)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t size;

	if (fd < 0)
		return 0;
	size = read(fd, data, capacity);
	close(fd);
	return (size_t)MAX(size, 0);
}

static uint64_t checksum_of(const struct memo_file *file, size_t count)
{
	return ork_hash(ORK_HASH_START + FILE_VERSION, file->entries,
			count * sizeof(*file->entries));
}

/* Takes in the file's entries. Their misses count only in a memo that has seen none itself. */
static void merge(struct ork_memo *memo, struct memo_file *file, bool fresh)
{
	size_t size = read_file(memo->path, file, sizeof(*file)), count;

	if (size < sizeof(file->checksum))
		return;
	count = (size - sizeof(file->checksum)) / sizeof(*file->entries);
	if (file->checksum != checksum_of(file, count))
		return;
	for (const struct ork_memo_entry *e = file->entries; e < file->entries + count; e++) {
		struct ork_lesson *lesson = find(memo, *e);

		if (e->rung > ORK_RUNG_SAFE)
			continue;
		if (!lesson && (fresh || e->rung))
			add(memo, *e);
		else if (lesson && e->rung > lesson->trial)
			*lesson = (struct ork_lesson){ *e, e->rung };
	}
}

/* Which geometries miss depends on all three. The clock is the one that load brings. */
static uint64_t board_identity(void)
{
	static const char *const paths[] = { "/proc/device-tree/model",
					     "/sys/class/devfreq/dmc/max_freq" };
	struct utsname names = { 0 };
	uint64_t hash;
	char text[256];

	uname(&names);
	hash = ork_hash(ORK_HASH_START, names.release, strlen(names.release));
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		hash = ork_hash(hash, text, read_file(paths[i], text, sizeof(text)));
	return hash;
}

void ork_memo_open(struct ork_memo *memo)
{
	const char *base = secure_getenv("XDG_CACHE_HOME"), *below = "";
	struct memo_file file;

	if (!base || *base != '/') {
		base = secure_getenv("HOME");
		below = "/.cache";
	}
	if (!base || *base != '/' ||
	    asprintf(&memo->path, "%s%s/ork_npu/ladder-%016llx", base, below,
		     (unsigned long long)board_identity()) < 0)
		memo->path = NULL;
	else
		merge(memo, &file, true);
}

void ork_memo_close(struct ork_memo *memo)
{
	free(memo->path);
}

static void make_parents(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
}

static void replace_file(const char *path, const void *data, size_t size)
{
	char *temporary;
	int fd;

	if (asprintf(&temporary, "%s.XXXXXX", path) < 0)
		return;
	make_parents(temporary);
	fd = mkostemp(temporary, O_CLOEXEC);
	if (fd >= 0) {
		bool written = write(fd, data, size) == (ssize_t)size;

		if (close(fd) || !written || rename(temporary, path))
			unlink(temporary);
	}
	free(temporary);
}

void ork_memo_store(struct ork_memo *memo)
{
	struct memo_file file;

	if (!memo->changed || !memo->path)
		return;
	memo->changed = false;
	/* Other processes may have learnt something meanwhile. */
	merge(memo, &file, false);
	for (size_t i = 0; i < memo->count; i++)
		file.entries[i] = memo->lessons[i].entry;
	file.checksum = checksum_of(&file, memo->count);
	replace_file(memo->path, &file,
		     sizeof(file.checksum) + memo->count * sizeof(*file.entries));
}
