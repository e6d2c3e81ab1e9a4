/* SPDX-License-Identifier: GPL-2.0-only */
/* Holds the module's checker against the simulator's model, with which it shares nothing. */
#ifndef SELFTESTS_ORACLE_H
#define SELFTESTS_ORACLE_H

#include <stdbool.h>
#include <stdint.h>

#include "ork_npu_program.h"

/*
 * Returns whether the checker accepts @words. If it does, the model has to find them safe and
 * their extents the kernel's, or this aborts. The model then runs a program of up to @max_macs
 * multiply-adds, with an inaccessible page right behind each extent.
 */
bool oracle_accepts(const __u64 words[ORK_PROGRAM_WORDS], uint64_t max_macs);

#endif /* SELFTESTS_ORACLE_H */
