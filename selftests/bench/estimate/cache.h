/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where each line that the CPU touches comes from. It is free if the core has touched less than
 * its L2 holds since last time, and in L3 if less than that holds has been fetched since.
 */
#ifndef ESTIMATE_CACHE_H
#define ESTIMATE_CACHE_H

#include <stddef.h>
#include <stdint.h>

/* In bytes. A line that is written counts once more, for its write-back. */
struct traffic {
	uint64_t l3;
	uint64_t dram;
};

void cache_read(const void *start, size_t size);
void cache_write(const void *start, size_t size);
/* Whole lines, which are written without being fetched. */
void cache_overwrite(const void *start, size_t size);
/* What reads and writes have caused since the last call. */
struct traffic cache_take_traffic(void);

void cache_clean(const void *start, size_t size);
void cache_drop(const void *start, size_t size);
/* Whatever is touched next is touched by a core that has none of it. */
void cache_change_core(void);
/* Or by a CPU that has none of it. */
void cache_empty(void);
/* Reads within this range count as reads of its first half. */
void cache_halve(const void *start, size_t size);
/* @view is a second mapping of the pages at @original. */
void cache_alias(const void *view, const void *original, size_t size);
void cache_unalias(const void *view);

#endif /* ESTIMATE_CACHE_H */
