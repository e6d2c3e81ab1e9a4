// SPDX-License-Identifier: GPL-2.0-only
/*
 * The program checker.
 *
 * A program that runs off its buffers hangs the NPU until a power cycle. Its
 * extents follow from three dimensions, but each engine holds its own copy of
 * each, and some forty other registers change the access pattern or start more
 * DMA. Instead of a rule for each, this reads one copy of the dimensions, builds
 * the program that each form makes of them, and accepts nothing but one of those.
 */
#include "ork_check.h"

/* Returns how many words differ from @program's. The first of them is in @why. */
static u32 ork_compare(const u64 *words, const struct ork_program *program,
		       struct drm_ork_refusal *why)
{
	u64 expected[ORK_PROGRAM_WORDS];
	u32 i, differences = 0;

	ork_form_emit(program, expected);
	for (i = 0; i < ORK_PROGRAM_WORDS; i++) {
		if (words[i] != expected[i] && !differences++)
			ork_program_refuse(why, DRM_ORK_REFUSED_WORD, ork_word_reg(expected[i]),
					   expected[i], words[i]);
	}
	return differences;
}

static struct ork_program ork_decode(const u64 *words, u32 form)
{
	struct ork_program program = {
		.form = form,
		.rows = ork_word_value(words[ORK_WORD_ROWS]) / ork_form_get(form)->row_factor,
		.k = ork_word_value(words[ORK_WORD_K]) & 0xffff,
		.n = ork_word_value(words[ORK_WORD_N]) & 0xffff,
	};
	u32 i;

	for (i = 0; i < DRM_ORK_OPERANDS; i++)
		program.offset[i] = ork_word_value(words[ork_operand_word(i)]);
	return program;
}

bool ork_check(const u64 *words, struct ork_program *program, struct drm_ork_refusal *why)
{
	u32 form, fewest = ORK_PROGRAM_WORDS + 1;

	/* No two forms give the same words. A refusal speaks of the form that comes nearest. */
	*program = (struct ork_program) { .form = ORK_FORM_COUNT };
	for (form = 0; form < ORK_FORM_COUNT && fewest; form++) {
		struct drm_ork_refusal ignored;
		struct ork_program candidate;
		u32 differences;

		if (ork_form_get(form)->conv_con1 != ork_word_value(words[ORK_WORD_PRECISION]))
			continue;
		candidate = ork_decode(words, form);
		differences = ork_compare(words, &candidate, &ignored);
		if (differences < fewest) {
			fewest = differences;
			*program = candidate;
		}
	}
	return ork_form_admits(program, why) && (!fewest || !ork_compare(words, program, why));
}
