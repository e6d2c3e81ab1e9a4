/* SPDX-License-Identifier: MIT */
/* Reading files that may be damaged. Failures follow libork's convention. */
#ifndef ORK_TOOLS_INPUT_H
#define ORK_TOOLS_INPUT_H

#include <ork/error.h>
#include <stdio.h>

/* Fills in @err, and returns -EBADMSG. */
__attribute__((format(printf, 2, 3))) int input_reject(struct ork_error *err, const char *format,
						       ...);
/*
 * Reads the @size bytes of @what into new memory, and adds a NUL. Memory grows
 * with what arrives, so a size that a header made up costs nothing.
 */
void *input_read(FILE *file, size_t size, const char *what, struct ork_error *err);

#endif /* ORK_TOOLS_INPUT_H */
