/* SPDX-License-Identifier: MIT */
/* The small text files of /dev, /proc and /sys. */
#ifndef SELFTESTS_TEXT_H
#define SELFTESTS_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The whole file and a NUL, to be freed; NULL if it does not open. @size may be NULL. */
char *text_read(const char *path, size_t *size);
/* In one write(). False, with errno set, if that fails. */
bool text_write(const char *path, const char *text);
/* The number on the line "@name N" or "@name: N". Aborts the test if there is none. */
uint64_t text_number(const char *path, const char *name);

#endif /* SELFTESTS_TEXT_H */
