/* SPDX-License-Identifier: GPL-2.0-only */
/* The module's loops over cache lines, in a process. */
#ifndef BENCH_LINES_H
#define BENCH_LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t u64;
typedef int16_t s16;

#include "module/ork_lines.h"

#endif /* BENCH_LINES_H */
