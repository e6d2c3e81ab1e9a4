// SPDX-License-Identifier: GPL-2.0-only
/* Whatever the checker accepts, the model runs inside the extents that the kernel computes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "oracle.h"
#include "lib/random.h"

#define PROGRAMS_A_FORM 8
#define QUICK_MACS (1 << 22)

static bool valid(const struct ork_program *program)
{
	struct drm_ork_refusal why;

	return ork_form_admits(program, &why);
}

static struct ork_program any_valid_program(struct rng *rng, uint32_t form)
{
	struct ork_program program = { .form = form };

	do {
		program.rows = rng_range(rng, 1, 1U << rng_range(rng, 0, 7));
		program.k = 32 * rng_range(rng, 1, 16);
		program.n = 64 * rng_range(rng, 1, 4);
	} while (!valid(&program));
	for (int i = 0; i < DRM_ORK_OPERANDS; i++)
		program.offset[i] = rng_next(rng) & -64;
	return program;
}

/* The only bits that are free are those of the three offsets, above their alignment. */
static bool is_free(unsigned int word, unsigned int bit)
{
	if (word == 25 || word == 34)
		return bit >= 16 + 4 && bit < 48;
	return word == 61 && bit >= 16 + 6 && bit < 48;
}

static void every_flipped_bit_is_refused_or_harmless(void **state)
{
	__u64 words[ORK_PROGRAM_WORDS];
	struct rng rng = { 1 };

	(void)state;
	for (uint32_t i = 0; i < PROGRAMS_A_FORM * ORK_FORM_COUNT; i++) {
		struct ork_program program = any_valid_program(&rng, i % ORK_FORM_COUNT);

		ork_form_emit(&program, words);
		assert_true(oracle_accepts(words, UINT64_MAX));
		for (unsigned int word = 0; word < ORK_PROGRAM_WORDS; word++) {
			for (unsigned int bit = 0; bit < 64; bit++) {
				words[word] ^= 1ULL << bit;
				assert_int_equal(oracle_accepts(words, UINT64_MAX),
						 is_free(word, bit));
				words[word] ^= 1ULL << bit;
			}
		}
	}
}

/* Takes each row count, and runs the first and the last that pass if they are small. */
static void walk_rows(struct ork_program program)
{
	uint32_t step = ork_form_get(program.form)->row_align;
	__u64 words[ORK_PROGRAM_WORDS];

	for (program.rows = 1;; program.rows++) {
		struct ork_program next = program;
		bool run;

		next.rows += step;
		run = program.rows <= step || !valid(&next);
		ork_form_emit(&program, words);
		assert_int_equal(oracle_accepts(words, run ? QUICK_MACS : 0), valid(&program));
		if (program.rows % step == 0 && !valid(&program))
			return;
	}
}

static void every_k_and_row_count_is_safe(void **state)
{
	(void)state;
	for (uint32_t form = 0; form < ORK_FORM_COUNT; form++) {
		const struct ork_form_desc *rules = ork_form_get(form);
		const uint32_t widths[] = { rules->n_align, 128, 320, rules->max_n,
					    rules->max_n + rules->n_align };

		for (uint32_t k = 32; k <= rules->max_k + 32; k += 32)
			for (size_t i = 0; i < sizeof(widths) / sizeof(*widths); i++)
				walk_rows((struct ork_program){
					.form = form, .k = k, .n = widths[i] });
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_flipped_bit_is_refused_or_harmless),
		cmocka_unit_test(every_k_and_row_count_is_safe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
