/* SPDX-License-Identifier: MIT */
/* The fixture "npu" gives each test a context. */
#ifndef SELFTESTS_LIBORK_FIXTURE_H
#define SELFTESTS_LIBORK_FIXTURE_H

#include <ork/ork.h>

#include "lib/harness.h"

/* clang-format off */
FIXTURE(npu) { struct ork_context *context; };
/* NOLINTNEXTLINE(bugprone-suspicious-semicolon) */
FIXTURE_SETUP(npu) { ASSERT_EQ(0, ork_context_create(NULL, &self->context, NULL)); }
FIXTURE_TEARDOWN(npu) { ork_context_destroy(self->context); }
/* clang-format on */

#endif /* SELFTESTS_LIBORK_FIXTURE_H */
