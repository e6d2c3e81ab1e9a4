/* SPDX-License-Identifier: MIT */
/* The devcoredump of a failed job. */
#ifndef ORK_TOOLS_COREDUMP_H
#define ORK_TOOLS_COREDUMP_H

#include <ork/error.h>
#include <stdio.h>

/* Prints the dump in @file to @out, or prints nothing and fails. */
int coredump_print(FILE *file, FILE *out, struct ork_error *err);

#endif /* ORK_TOOLS_COREDUMP_H */
