/* SPDX-License-Identifier: MIT */
/* For steps that set a test up: if one fails, the test cannot go on. */
#ifndef SELFTESTS_MUST_H
#define SELFTESTS_MUST_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline _Noreturn void must_fail(const char *file, int line, const char *condition)
{
	printf("# %s:%d: failed: %s (errno: %s)\n", file, line, condition, strerror(errno));
	(void)fflush(stdout);
	abort();
}

#define MUST(condition) ((condition) ? (void)0 : must_fail(__FILE__, __LINE__, #condition))

/* Zeroed. */
static inline void *must_alloc(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	MUST(memory);
	return memory;
}

static inline void *copy_of(const void *data, size_t size)
{
	return memcpy(must_alloc(size, 1), data, size);
}

#endif /* SELFTESTS_MUST_H */
