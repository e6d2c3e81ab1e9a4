// SPDX-License-Identifier: GPL-2.0-only
/* ork_program_build(), against the checker and the model. golden_test.c has the words of boards. */
#include <errno.h>
#include <ork/chain.h>

#include "host/tool/expect.h"
#include "oracle.h"
#include "sim/port.h"
#include "module/ork_check.h"

static void the_kernel_reads_back_what_was_asked_for(void **state)
{
	uint32_t form;

	(void)state;
	for (form = 0; ork_form_get(form); form++) {
		const struct ork_program asked = { form, 8, 96, 128, { 0x10, 0x2020, 0x304040 } };
		__u64 words[ORK_PROGRAM_WORDS + 1] = { [ORK_PROGRAM_WORDS] = 7 };
		struct drm_ork_refusal why;
		struct ork_program read;

		assert_int_equal(ork_program_build(&asked, words, NULL), 0);
		assert_int_equal(words[ORK_PROGRAM_WORDS], 7);
		assert_true(oracle_accepts(words, UINT64_MAX));
		assert_true(ork_check(words, &read, &why));
		assert_memory_equal(&read, &asked, sizeof(asked));
	}
	assert_true(form > ORK_FORM_I4_PANEL);
}

static void a_refusal_says_why_and_writes_nothing(void **state)
{
	static const struct {
		struct ork_program program;
		const char *cause;
	} cases[] = {
		{ { UINT32_MAX, 4, 32, 32, { 0 } }, "no known form" },
		{ { ORK_FORM_I8, 4, 48, 32, { 0 } }, "K is 48, but must be a positive multiple" },
		{ { ORK_FORM_F16, 4, 2080, 32, { 0 } }, "K is 2080, but this form takes at most" },
		{ { ORK_FORM_I4, 4, 32, 8192, { 0 } }, "N is 8192, but this form takes at most" },
		{ { ORK_FORM_I8, 0, 32, 32, { 0 } }, "the row count is 0" },
		{ { ORK_FORM_I4_PANEL, 12, 32, 64, { 0 } }, "the row count is 12" },
		{ { ORK_FORM_I8, 129, 256, 64, { 0 } }, "516 on-chip entries" },
		{ { ORK_FORM_I8, 321, 1024, 64, { 0 } }, "the weights need 2 on-chip banks" },
		{ { ORK_FORM_I8, 4, 32, 32, { 0, 0, 16 } }, "(output): offset 16 is not" },
	};
	static const __u64 untouched[ORK_PROGRAM_WORDS];
	__u64 words[ORK_PROGRAM_WORDS] = { 0 };
	struct ork_error err;

	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_fails(ork_program_build(&cases[i].program, words, &err), EINVAL,
			     cases[i].cause);
		assert_contains(err.message, "cannot build a program: register");
		assert_int_equal(ork_program_build(&cases[i].program, words, NULL), -EINVAL);
		assert_memory_equal(words, untouched, sizeof(words));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_kernel_reads_back_what_was_asked_for),
		cmocka_unit_test(a_refusal_says_why_and_writes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
