/* SPDX-License-Identifier: MIT */
/*
 * What this board has taught the int4 ladder. Nothing here can fail: without
 * memory or a cache, only the learning is lost.
 */
#ifndef ORK_MATMUL_MEMO_H
#define ORK_MATMUL_MEMO_H

#include <ork/ork.h>

#include "base/util.h"

#define ORK_MEMO_LESSONS 1024

/* A matmul, as the memo tells them apart. */
struct ork_memo_key {
	uint32_t k; /* of one slice */
	uint32_t n;
	uint32_t rows;
	uint32_t flags; /* ORK_OPTION_BATCH_FORM or 0 */
};

struct ork_lesson {
	struct ork_memo_entry entry;
	/* Where runs start. It becomes the entry's rung only once it has worked. */
	uint32_t trial;
};

struct ork_memo {
	char *path; /* or NULL */
	size_t count;
	bool changed; /* since it was stored */
	struct ork_lesson lessons[ORK_MEMO_LESSONS];
};

/* Loads this board's file into a zeroed memo. */
void ork_memo_open(struct ork_memo *memo);
void ork_memo_close(struct ork_memo *memo);

uint32_t ork_memo_rung(const struct ork_memo *memo, const struct ork_memo_key *key);
/* Notes a miss on @rung. True if runs now start at @below. */
bool ork_memo_miss(struct ork_memo *memo, const struct ork_memo_key *key, uint32_t rung,
		   uint32_t below);
void ork_memo_pass(struct ork_memo *memo, const struct ork_memo_key *key, uint32_t rung);
/* No rung worked, so the geometry was not at fault. */
void ork_memo_retract(struct ork_memo *memo, const struct ork_memo_key *key);
/* Writes the file, if anything lasting has changed. */
void ork_memo_store(struct ork_memo *memo);

#endif /* ORK_MATMUL_MEMO_H */
