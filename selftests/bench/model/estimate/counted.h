/* SPDX-License-Identifier: GPL-2.0-only */
/* Comes before each of the backend's files, so that its own passes over memory are charged for. */
#ifndef MODEL_ESTIMATE_COUNTED_H
#define MODEL_ESTIMATE_COUNTED_H

#define XXH_INLINE_ALL
#include <string.h>
#include <xxhash.h>

void *counted_copy(void *to, const void *from, size_t size);
void *counted_fill(void *to, int value, size_t size);
int counted_compare(const void *a, const void *b, size_t size);
uint64_t counted_hash(const void *data, size_t size, uint64_t seed);

#ifdef COUNT_CALLS
#undef memcpy
#undef memmove
#undef memset
#undef memcmp
#undef XXH3_64bits_withSeed
#define memcpy counted_copy
#define memmove counted_copy
#define memset counted_fill
#define memcmp counted_compare
#define XXH3_64bits_withSeed counted_hash
#endif

#endif /* MODEL_ESTIMATE_COUNTED_H */
