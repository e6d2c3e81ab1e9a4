// SPDX-License-Identifier: MIT
/* The limits of a program and the links between programs, against what boards have run. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "ork_npu_program.h"

static void a_link_names_the_next_program_and_its_length(void **state)
{
	static const __u64 trailer[] = { 0x0101400003800010, 0x0101000000370014, 0x0041000000000000,
					 0x00810000000d0008 };
	__u64 words[ORK_MAX_STRIDE_WORDS];

	(void)state;
	for (uint32_t form = 0; form < ORK_FORM_COUNT; form++) {
		ork_form_emit(&(struct ork_program){ form, 4, 64, 64, { 0 } }, words);
		ork_program_link(form, words, 0, 0x40000380);
		assert_memory_equal(words + 108, trailer, sizeof(trailer));
		assert_int_equal(8 * ork_form_stride(form), form == ORK_FORM_I4_BATCH ? 928 : 896);
	}
}

static void reuse_sets_one_bit_in_both_bank_words(void **state)
{
	struct ork_program program = { ORK_FORM_I4_BATCH, 4, 2048, 64, { 0 } };
	__u64 plain[ORK_PROGRAM_WORDS], words[ORK_MAX_STRIDE_WORDS];

	(void)state;
	ork_form_emit(&program, plain);
	ork_form_emit(&program, words);
	ork_program_link(program.form, words, 1, 0);
	for (int w = 0; w < ORK_PROGRAM_WORDS; w++)
		assert_int_equal(words[w], w == 0 || w == 15 ? 0x0201000020b11040 : plain[w]);
	/* Batched int4 ends with its first four words again. */
	assert_memory_equal(words + 112, words, 4 * sizeof(*words));
}

static void reuse_needs_the_same_weights_still_on_chip(void **state)
{
	/* Eleven banks hold 352 KiB, which at K = 1024 is 704 columns. */
	static const struct {
		struct ork_program first, second;
		int reuses;
	} cases[] = {
		{ { ORK_FORM_I4_BATCH, 4, 1024, 704, { 0 } },
		  { ORK_FORM_I4_BATCH, 3, 1024, 704, { 2048, 0, 4096 } },
		  1 },
		{ { ORK_FORM_I4_BATCH, 4, 1024, 768, { 0 } },
		  { ORK_FORM_I4_BATCH, 4, 1024, 768, { 0 } },
		  0 },
		{ { ORK_FORM_I4_BATCH, 4, 64, 64, { 0 } },
		  { ORK_FORM_I4_BATCH, 4, 64, 64, { 0, 16 } },
		  0 },
		{ { ORK_FORM_I4_BATCH, 4, 128, 64, { 0 } },
		  { ORK_FORM_I4_BATCH, 4, 64, 64, { 0 } },
		  0 },
		{ { ORK_FORM_I4_BATCH, 4, 64, 128, { 0 } },
		  { ORK_FORM_I4_BATCH, 4, 64, 64, { 0 } },
		  0 },
		/* No board has run it in another form. */
		{ { ORK_FORM_I8, 4, 64, 64, { 0 } }, { ORK_FORM_I8, 4, 64, 64, { 0 } }, 0 },
		{ { ORK_FORM_F16, 4, 64, 64, { 0 } }, { ORK_FORM_F16, 4, 64, 64, { 0 } }, 0 },
		{ { ORK_FORM_I4, 4, 64, 64, { 0 } }, { ORK_FORM_I4, 4, 64, 64, { 0 } }, 0 },
	};

	(void)state;
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		assert_int_equal(ork_program_reuses(&cases[i].second, &cases[i].first),
				 cases[i].reuses);
}

/*
 * The most rows that gave right sums on a board. One more gave wrong ones, or may hang.
 * Those of int8 at K = 512 and 2560 are deduced from the weight banks that boards have needed.
 */
static void row_limits_are_the_measured_ones(void **state)
{
	static const struct ork_program limits[] = {
		{ ORK_FORM_I8, 128, 256, 64, { 0 } },
		{ ORK_FORM_I8, 640, 512, 64, { 0 } },
		{ ORK_FORM_I8, 320, 1024, 64, { 0 } },
		{ ORK_FORM_I8, 192, 1536, 64, { 0 } },
		{ ORK_FORM_I8, 128, 2048, 64, { 0 } },
		{ ORK_FORM_I8, 64, 2560, 64, { 0 } },
		{ ORK_FORM_I8, 64, 3072, 64, { 0 } },
		{ ORK_FORM_I8, 64, 4096, 64, { 0 } },
		{ ORK_FORM_F16, 704, 256, 1024, { 0 } },
		{ ORK_FORM_F16, 352, 512, 1024, { 0 } },
		{ ORK_FORM_F16, 176, 1024, 1024, { 0 } },
		{ ORK_FORM_F16, 8, 2048, 1024, { 0 } },
		{ ORK_FORM_F16, 640, 256, 16, { 0 } },
		{ ORK_FORM_F16, 320, 512, 16, { 0 } },
		{ ORK_FORM_F16, 128, 1024, 16, { 0 } },
		{ ORK_FORM_I4_BATCH, 128, 128, 64, { 0 } },
		{ ORK_FORM_I4_BATCH, 64, 160, 64, { 0 } },
		{ ORK_FORM_I4_BATCH, 22, 768, 64, { 0 } },
		{ ORK_FORM_I4_BATCH, 8, 2048, 64, { 0 } },
		{ ORK_FORM_I4_BATCH, 3, 5120, 64, { 0 } },
		{ ORK_FORM_I4_BATCH, 2, 8192, 64, { 0 } },
	};
	struct drm_ork_refusal why;

	(void)state;
	for (size_t i = 0; i < sizeof(limits) / sizeof(*limits); i++) {
		struct ork_program program = limits[i];

		assert_true(ork_form_admits(&program, &why));
		program.rows++;
		assert_false(ork_form_admits(&program, &why));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_link_names_the_next_program_and_its_length),
		cmocka_unit_test(reuse_sets_one_bit_in_both_bank_words),
		cmocka_unit_test(reuse_needs_the_same_weights_still_on_chip),
		cmocka_unit_test(row_limits_are_the_measured_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
