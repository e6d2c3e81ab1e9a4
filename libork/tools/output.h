/* SPDX-License-Identifier: MIT */
#ifndef ORK_TOOLS_OUTPUT_H
#define ORK_TOOLS_OUTPUT_H

#include "npy.h"

#define STANDARD_OUTPUT "-"

/* Replaces @path with @array, or leaves it as it was and returns a negative errno. */
int output_save(const char *path, const struct npy *array);

#endif /* ORK_TOOLS_OUTPUT_H */
