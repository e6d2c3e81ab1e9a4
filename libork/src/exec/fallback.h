/* SPDX-License-Identifier: MIT */
/*
 * The levels that this board is known to run badly. Nothing here can fail: without a cache
 * directory, only the learning is lost. Threads may share a table.
 */
#ifndef ORK_EXEC_FALLBACK_H
#define ORK_EXEC_FALLBACK_H

#include <stdatomic.h>
#include <time.h>

#include "plan/tiling.h"

#define ORK_FALLBACK_ENTRIES 1024

struct ork_fallbacks {
	char *directory; /* or NULL */
	atomic_size_t count;
	/* Entries are only ever added, each in one store, so readers need no lock. */
	_Atomic uint64_t entries[ORK_FALLBACK_ENTRIES];
	_Atomic time_t earned[ORK_FALLBACK_ENTRIES];
	atomic_uint rerun_score[ORK_FORM_COUNT];
};

/* Loads this board's entries into a zeroed table. */
void ork_fallbacks_open(struct ork_fallbacks *table);
void ork_fallbacks_close(struct ork_fallbacks *table);
/* See ork_context_memo(). */
size_t ork_fallbacks_list(const struct ork_fallbacks *table, struct ork_memo_entry *entries,
			  size_t capacity);

/* The first level from @level on that no entry rules out. */
uint32_t ork_fallback_level(const struct ork_fallbacks *table, const struct ork_gemm *gemm,
			    uint32_t level);
bool ork_fallback_avoids(const struct ork_fallbacks *table, uint32_t form);
/* @gemm has failed in @form, and passed at the level that it has now. */
void ork_fallback_add(struct ork_fallbacks *table, const struct ork_gemm *gemm, uint32_t form);
/* Notes a job that passed. True if @form has needed reruns too often of late. */
bool ork_fallback_note_pass(struct ork_fallbacks *table, uint32_t form, bool rerun);

#endif /* ORK_EXEC_FALLBACK_H */
