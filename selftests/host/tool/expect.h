/* SPDX-License-Identifier: MIT */
/* cmocka, and assertions about messages. */
#ifndef SELFTESTS_TOOL_EXPECT_H
#define SELFTESTS_TOOL_EXPECT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define assert_contains(text, part)                                  \
	do {                                                         \
		if (!strstr(text, part))                             \
			fail_msg("\"%s\" lacks \"%s\"", text, part); \
	} while (0)

/* @call has the struct ork_error named err as its last argument. */
#define assert_fails(call, errno_value, part)               \
	do {                                                \
		assert_int_equal(call, -(errno_value));     \
		assert_int_equal(err.code, -(errno_value)); \
		assert_contains(err.message, part);         \
	} while (0)

#endif /* SELFTESTS_TOOL_EXPECT_H */
