/* SPDX-License-Identifier: MIT */
/* Version 1 of the saved-weight format, from its specification. */
#ifndef SELFTESTS_SAVED_H
#define SELFTESTS_SAVED_H

#include <stdint.h>
#include <string.h>

/* Writes the checksum into the last 8 of @size bytes. */
static inline void saved_seal(uint8_t *saved, size_t size)
{
	uint64_t hash = 0xcbf29ce484222325;

	size -= sizeof(hash);
	for (size_t at = 0; at < size; at += 8) {
		uint64_t word = 0;

		memcpy(&word, saved + at, size - at < 8 ? size - at : 8);
		hash = (hash ^ word) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	memcpy(saved + size, &hash, sizeof(hash));
}

#endif /* SELFTESTS_SAVED_H */
