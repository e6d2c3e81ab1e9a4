/* SPDX-License-Identifier: MIT */
#ifndef ORK_BASE_UTIL_H
#define ORK_BASE_UTIL_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <ork/ork.h>

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif
#define ORK_SWAP(x, y)                    \
	do {                              \
		__typeof__(x) kept = (x); \
		(x) = (y);                \
		(y) = kept;               \
	} while (0)
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/* Fills in @err, unless it is NULL, and returns @code: a negative errno. */
__attribute__((format(printf, 3, 4), cold)) int ork_fail(struct ork_error *err, int code,
							 const char *format, ...);
/* Passes on @cause, and names the item that it concerns unless that is the only one. */
int ork_fail_item(struct ork_error *err, const struct ork_error *cause, const char *kind, size_t i,
		  size_t count);

/* Reserved fields must be zero, so that a release can give them a meaning, as the first @taken
 * have. */
#define RESERVED_USED(object, taken)                 \
	(!ork_all_zero((object)->reserved + (taken), \
		       sizeof((object)->reserved) - (taken) * sizeof(*(object)->reserved)))

struct ork_range {
	uint32_t first;
	uint32_t count;
};

static inline uint32_t ork_range_end(struct ork_range range)
{
	return range.first + range.count;
}

static inline bool ork_range_has(struct ork_range range, uint32_t at)
{
	return at - range.first < range.count;
}

/* From @first on, at most @most, and not past @end. */
static inline struct ork_range ork_range_until(uint32_t first, uint32_t most, uint32_t end)
{
	return (struct ork_range){ first, MIN(most, end - first) };
}

static inline bool ork_all_zero(const void *data, size_t size)
{
	static const uint8_t zeros[64];

	return !memcmp(data, zeros, size);
}

static inline int ork_out_of_memory(struct ork_error *err)
{
	ork_fail(err, -ENOMEM, "out of memory");
	return -ENOMEM;
}

/* Memory that only grows, so that a warm run allocates nothing. */
struct ork_scratch {
	void *data;
	size_t size;
};

/* Keeps none of the contents. */
static inline bool ork_scratch_provide(struct ork_scratch *scratch, size_t size)
{
	if (size <= scratch->size)
		return true;
	free(scratch->data);
	scratch->data = malloc(size);
	scratch->size = scratch->data ? size : 0;
	return scratch->data;
}

/* Calls @work for each index below @count. @threads may be NULL. */
static inline void ork_spread(const struct ork_threads *threads, size_t count,
			      void (*work)(void *arg, size_t i), void *arg)
{
	if (threads && threads->parallel_for && count > 1) {
		threads->parallel_for(threads->pool, count, work, arg);
		return;
	}
	for (size_t i = 0; i < count; i++)
		work(arg, i);
}

#define ORK_MAX_SHARES 32

/*
 * The same for work that can fail, in ORK_MAX_SHARES at most. The first share that fails gives the
 * error, whatever the threads do.
 */
int ork_spread_checked(const struct ork_threads *threads, size_t count,
		       int (*work)(void *arg, size_t i, struct ork_error *err), void *arg,
		       struct ork_error *err);

/* The @i-th of @count nearly equal shares of @all, each a multiple of @unit but the last. */
static inline struct ork_range ork_share(uint32_t all, uint32_t unit, size_t i, size_t count)
{
	uint64_t units = howmany(all, unit);
	uint32_t first = (uint32_t)(units * i / count) * unit;

	return (struct ork_range){ first,
				   MIN((uint32_t)(units * (i + 1) / count) * unit, all) - first };
}

#define ORK_HASH_START 0xcbf29ce484222325ULL

/*
 * Each step is invertible, so a change within one word always changes the
 * result. This is the checksum of saved weights of version 1, and must never change.
 */
static inline uint64_t ork_hash(uint64_t hash, const void *data, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		if (size - at >= sizeof(word))
			memcpy(&word, (const char *)data + at, sizeof(word));
		else
			memcpy(&word, (const char *)data + at, size - at);
		hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 32;
	}
	return hash;
}

/* memory.c */

/* Fails with -ENOMEM if @bytes of weights are beyond ork_memory_room(). */
int ork_memory_check(uint64_t bytes, struct ork_error *err);

#endif /* ORK_BASE_UTIL_H */
