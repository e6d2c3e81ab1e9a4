// SPDX-License-Identifier: MIT
/*
 * Changing between unpadded and batched int4 costs a reset, so forms are avoided for the whole
 * board. Only the levels within the batched form belong to a shape. On disk each entry is the name
 * of an empty file, so processes need neither locks nor merging.
 */
#include "exec/fallback.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* After this an entry has to be earned again. */
#define LIFE_SECONDS (24 * 3600)
/* Ranges of rows that behave alike: one, few, and many. */
#define MANY_ROWS 16
/* More rows than this only repeat the same programs. */
#define FULL_ROWS 128
/* A rerun counts this much, and a clean job -1: a form is tried anew if one job in five has one. */
#define RERUN_SCORE_STEP 4
#define RERUN_SCORE_LIMIT 16

/* For a whole form, all but @form and @level are 0. */
union entry {
	uint64_t word;
	struct {
		uint32_t n;
		uint16_t k; /* of one slice */
		uint8_t rows;
		uint8_t form : 4;
		uint8_t level : 4; /* to go on with */
	};
};

static union entry shape_of(const struct ork_gemm *gemm)
{
	return (union entry){
		.n = gemm->b->layout.n_padded,
		.k = (uint16_t)gemm->b->layout.k_slice,
		.rows = (uint8_t)MIN(gemm->m_padded * gemm->type->split, FULL_ROWS),
		.form = ORK_FORM_I4_BATCH,
	};
}

/* An entry holds for the rows that earned it and for somewhat fewer, never for more. */
static uint32_t fewest_rows(union entry entry)
{
	return entry.rows >= MANY_ROWS ? MANY_ROWS : MIN(entry.rows, 2);
}

static size_t count_of(const struct ork_fallbacks *table)
{
	size_t count = table->count;

	return MIN(count, ORK_FALLBACK_ENTRIES);
}

/* A board with no battery can start with its clock far behind. */
static bool fresh(time_t earned)
{
	return llabs(time(NULL) - earned) < LIFE_SECONDS;
}

uint32_t ork_fallback_level(const struct ork_fallbacks *table, const struct ork_gemm *gemm,
			    uint32_t level)
{
	const struct ork_b_type *type = ork_layout_type(&gemm->b->layout);
	union entry shape = shape_of(gemm);
	uint32_t batched = 0;

	for (size_t i = count_of(table); i--;) {
		union entry e = { .word = table->entries[i] };

		if (!fresh(table->earned[i]))
			continue;
		if (!e.k && (e.form == type->form || e.form == type->fast_form))
			level = MAX(level, (uint32_t)e.level);
		else if (e.k == shape.k && e.n == shape.n && shape.rows <= e.rows &&
			 shape.rows >= fewest_rows(e))
			batched = MAX(batched, (uint32_t)e.level);
	}
	return level >= ORK_LEVEL_WIDE ? MAX(level, batched) : level;
}

bool ork_fallback_avoids(const struct ork_fallbacks *table, uint32_t form)
{
	for (size_t i = count_of(table); i--;) {
		union entry e = { .word = table->entries[i] };

		if (!e.k && e.form == form && fresh(table->earned[i]))
			return true;
	}
	return false;
}

static void remember(struct ork_fallbacks *table, union entry entry, time_t earned)
{
	size_t count = count_of(table), i = 0;

	while (i < count && table->entries[i] != entry.word)
		i++;
	if (i == count)
		i = table->count++ % ORK_FALLBACK_ENTRIES;
	table->entries[i] = entry.word;
	table->earned[i] = earned;
}

static void store(const char *directory, union entry entry)
{
	char *path;
	int fd;

	if (asprintf(&path, "%s/%016" PRIx64, directory, entry.word) < 0)
		return;
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	unlink(path);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0)
		close(fd);
	free(path);
}

static union entry form_entry(uint32_t form)
{
	return (union entry){ .form = form & 15,
			      .level = form == ORK_FORM_I4 ? ORK_LEVEL_WIDE : ORK_LEVEL_BASIC };
}

void ork_fallback_add(struct ork_fallbacks *table, const struct ork_gemm *gemm, uint32_t form)
{
	union entry entry = form_entry(form);

	if (form == ORK_FORM_I4_BATCH) {
		entry = shape_of(gemm);
		entry.level = gemm->level & 15;
	}
	remember(table, entry, time(NULL));
	if (table->directory)
		store(table->directory, entry);
}

bool ork_fallback_note_pass(struct ork_fallbacks *table, uint32_t form, bool rerun)
{
	unsigned int rerun_score = table->rerun_score[form];
	bool over = rerun && rerun_score + RERUN_SCORE_STEP >= RERUN_SCORE_LIMIT;

	/* A count that is lost to another thread's does no harm. */
	if (rerun)
		table->rerun_score[form] = over ? rerun_score / 2 : rerun_score + RERUN_SCORE_STEP;
	else if (rerun_score)
		table->rerun_score[form] = rerun_score - 1;
	return over;
}

size_t ork_fallbacks_list(const struct ork_fallbacks *table, struct ork_memo_entry *entries,
			  size_t capacity)
{
	size_t count = 0;

	for (size_t i = 0; i < count_of(table); i++) {
		union entry e = { .word = table->entries[i] };

		if (!fresh(table->earned[i]) || count++ >= capacity)
			continue;
		entries[count - 1] = (struct ork_memo_entry){
			.k = e.k,
			.n = e.n,
			.min_rows = e.k ? fewest_rows(e) : 1,
			.max_rows = e.k && e.rows < FULL_ROWS ? e.rows : UINT32_MAX,
			.rung = MAX((uint32_t)e.level, ORK_LEVEL_BASIC) - ORK_LEVEL_BASIC,
			.flags = e.k ? 0 : ORK_MEMO_AVOIDS(e.form),
		};
	}
	return count;
}

static bool sound(union entry e)
{
	if (e.form == ORK_FORM_I4_BATCH)
		return e.k && e.level > ORK_LEVEL_WIDE && e.level <= ORK_LEVEL_SAFE;
	return e.form >= ORK_FORM_I4 && e.form < ORK_FORM_COUNT &&
	       e.word == form_entry(e.form).word;
}

static void load(struct ork_fallbacks *table)
{
	DIR *directory = opendir(table->directory);
	const struct dirent *file;

	if (!directory)
		return;
	while ((file = readdir(directory))) {
		union entry entry = { .word = strtoull(file->d_name, NULL, 16) };
		struct stat status;

		if (!sound(entry) || fstatat(dirfd(directory), file->d_name, &status, 0))
			continue;
		if (fresh(status.st_mtime))
			remember(table, entry, status.st_mtime);
		else
			unlinkat(dirfd(directory), file->d_name, 0);
	}
	closedir(directory);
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
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		int fd = open(paths[i], O_RDONLY | O_CLOEXEC);
		ssize_t size;

		if (fd < 0)
			continue;
		size = read(fd, text, sizeof(text));
		close(fd);
		hash = ork_hash(hash, text, (size_t)MAX(size, 0));
	}
	return hash;
}

void ork_fallbacks_open(struct ork_fallbacks *table)
{
	const char *base = secure_getenv("XDG_CACHE_HOME"), *below = "";

	if (!base || *base != '/') {
		base = secure_getenv("HOME");
		below = "/.cache";
	}
	if (!base || *base != '/' ||
	    asprintf(&table->directory, "%s%s/ork_npu/fallback-%016" PRIx64, base, below,
		     board_identity()) < 0)
		table->directory = NULL;
	else
		load(table);
}

void ork_fallbacks_close(struct ork_fallbacks *table)
{
	free(table->directory);
}
