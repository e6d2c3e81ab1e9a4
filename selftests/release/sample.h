/* SPDX-License-Identifier: MIT */
/*
 * The files of golden/, in the current directory. A program that is given "write" makes them, and
 * one that is given "read" is held to them. Its inputs come from lib/random.c both times.
 */
#ifndef SELFTESTS_SAMPLE_H
#define SELFTESTS_SAMPLE_H

#include <stdbool.h>
#include <stddef.h>

#define SAMPLE_ROWS 8
#define SAMPLE_MAX_K 2240
#define SAMPLE_MAX_N 70
#define SAMPLE_MAX_BYTES (1 << 17)

/* Whether the arguments say "write". */
bool sample_start(int argc, char **argv);
/* Writes @size bytes to the file @name, or fills @bytes from it. Returns its size. */
size_t sample_stored(const char *name, char bytes[SAMPLE_MAX_BYTES], size_t size);
/*
 * Writes SAMPLE_ROWS x @n results of four bytes to @name.results, or aborts unless they are those.
 * The last bits of @fp16 sums depend on their order, so there they may differ.
 */
void sample_results(const char *name, const void *c, size_t n, bool fp16);

#endif /* SELFTESTS_SAMPLE_H */
