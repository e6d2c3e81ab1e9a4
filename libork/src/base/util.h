/* SPDX-License-Identifier: MIT */
#ifndef ORK_MATMUL_UTIL_H
#define ORK_MATMUL_UTIL_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "base/error.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/* Reserved fields must be zero, so that a later release can give them a meaning. */
#define RESERVED_USED(object) (!ork_all_zero((object)->reserved, sizeof((object)->reserved)))

struct ork_span {
	uint32_t first;
	uint32_t count;
};

static inline uint32_t ork_span_end(struct ork_span span)
{
	return span.first + span.count;
}

/* From @first on, at most @most, and not past @end. */
static inline struct ork_span ork_span_until(uint32_t first, uint32_t most, uint32_t end)
{
	return (struct ork_span){ first, MIN(most, end - first) };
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

#define ORK_HASH_START 0xcbf29ce484222325ULL

/*
 * Each step is invertible, so a change within one word always changes the
 * result. This is the saved format's checksum, and must never change.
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

#endif /* ORK_MATMUL_UTIL_H */
