// SPDX-License-Identifier: GPL-2.0-only
/*
 * The program checker.
 *
 * A program that runs off its buffers hangs the NPU until a power cycle. Its
 * extents follow from three dimensions, but each engine holds its own copy of
 * each, and some forty other registers change the access pattern or start more
 * DMA. Instead of a rule for each, this reads one copy of the dimensions, builds
 * the program that they stand for, and accepts nothing that differs from it.
 */
#include "ork_check.h"

static u32 ork_decode_form(const u64 *words)
{
	/* Of two forms with one precision, only the row-major one sets a row notch. */
	bool side_by_side = !ork_word_value(words[ORK_WORD_NOTCH]);
	u32 form, found = ORK_FORM_COUNT;

	for (form = 0; form < ORK_FORM_COUNT; form++) {
		const struct ork_rules *rules = ork_form_rules(form);

		if (rules->conv_con1 == ork_word_value(words[ORK_WORD_PRECISION]) &&
		    (found == ORK_FORM_COUNT || rules->side_by_side == side_by_side))
			found = form;
	}
	return found;
}

bool ork_check(const u64 *words, struct ork_program *program, struct drm_ork_refusal *why)
{
	u64 expected[ORK_PROGRAM_WORDS];
	u32 i;

	*program = (struct ork_program) {
		.form = ork_decode_form(words),
		.rows = ork_word_value(words[ORK_WORD_ROWS]),
		.k = ork_word_value(words[ORK_WORD_K]) & 0xffff,
		.n = ork_word_value(words[ORK_WORD_N]) & 0xffff,
	};
	if (program->form < ORK_FORM_COUNT)
		program->rows /= ork_form_rules(program->form)->row_factor;
	for (i = 0; i < DRM_ORK_OPERANDS; i++)
		program->offset[i] = ork_word_value(words[ork_operand_word(i)]);
	if (!ork_program_valid(program, why))
		return false;

	ork_program_emit(program, expected);
	for (i = 0; i < ORK_PROGRAM_WORDS; i++) {
		if (words[i] != expected[i])
			return ork_program_refuse(why, DRM_ORK_REFUSED_WORD,
						  ork_word_reg(expected[i]), expected[i], words[i]);
	}
	return true;
}
