/* SPDX-License-Identifier: MIT */
/* The kernel's test harness, with a time limit that only a hang reaches. */
#ifndef SELFTESTS_HARNESS_H
#define SELFTESTS_HARNESS_H

#include <kselftest_harness.h>

/* Seconds. A debug kernel in an emulated VM can be a hundred times slower than a board. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 300

#endif /* SELFTESTS_HARNESS_H */
