// SPDX-License-Identifier: MIT
/*
 * The module checks programs with the function that builds them, so a wrong register value would
 * pass both. These compare the words with those of projects that have run on boards.
 */
#include <glob.h>
#include <ork/chain.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define MAX_PROGRAMS 4

struct family {
	const char *pattern;
	enum ork_form form;
	/* Our words before their first. */
	unsigned int lacking;
};

struct golden {
	struct ork_program program;
	uint32_t address;
	unsigned int count;
	uint64_t words[ORK_MAX_STRIDE_WORDS];
};

static uint32_t field(const char *line, const char *key)
{
	const char *at = strstr(line, key);

	return at ? strtoul(at + strlen(key), NULL, 0) : 0;
}

static uint64_t parse_word(char *line)
{
	uint64_t target = strtoul(line, &line, 16);
	uint64_t reg = strtoul(line, &line, 16);
	uint64_t value = strtoul(line, &line, 16);

	/* Target 1 is another spelling of the empty word. */
	return target == 1 ? 0 : target << 48 | value << 16 | reg;
}

static unsigned int read_programs(const char *path, enum ork_form form, struct golden *out)
{
	FILE *file = fopen(path, "r");
	unsigned int count = 0;
	char line[256];

	assert_non_null(file);
	while (fgets(line, sizeof(line), file)) {
		if (line[0] != '#') {
			assert_true(count && out[count - 1].count < ORK_MAX_STRIDE_WORDS);
			out[count - 1].words[out[count - 1].count++] = parse_word(line);
		} else if (field(line, " rows=") && !field(line, " programs=")) {
			assert_true(count < MAX_PROGRAMS);
			out[count++] = (struct golden){
				.program = { form,
					     field(line, " rows="),
					     field(line, " K="),
					     field(line, " N="),
					     { field(line, " A="), field(line, " B="),
					       field(line, " C=") } },
				.address = field(line, " at="),
			};
		}
	}
	fclose(file);
	return count;
}

static void compare_file(const char *path, const struct family *family)
{
	struct golden chain[MAX_PROGRAMS + 1] = { 0 };
	unsigned int count = read_programs(path, family->form, chain);

	assert_true(count);
	for (unsigned int i = 0; i < count; i++) {
		const struct ork_program *program = &chain[i].program;
		int reuse = i && ork_program_reuses(program, &chain[i - 1].program);
		__u64 words[ORK_MAX_STRIDE_WORDS];

		assert_int_equal(ork_program_build(program, words, NULL), 0);
		ork_program_link(program->form, words, reuse, chain[i + 1].address);
		assert_true(family->lacking + chain[i].count >= ORK_LINKED_WORDS);
		/* What follows the trailer is never fetched. */
		for (unsigned int w = family->lacking; w < ORK_LINKED_WORDS; w++)
			if (words[w] != chain[i].words[w - family->lacking])
				fail_msg("%s, program %u, word %u: %016llx, not %016llx", path, i,
					 w, words[w], (__u64)chain[i].words[w - family->lacking]);
	}
}

static void word_for_word(void **state)
{
	const struct family *family = *state;
	glob_t found;

	assert_int_equal(glob(family->pattern, 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++)
		compare_file(found.gl_pathv[i], family);
	globfree(&found);
}

#define FAMILY(files, form, lacking)                                                           \
	{                                                                                      \
		.name = (files), .test_func = word_for_word, .initial_state = &(struct family) \
		{                                                                              \
			"selftests/host/module/golden/" files, (form), (lacking)               \
		}                                                                              \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAMILY("*i8_*", ORK_FORM_I8, 0),
		FAMILY("*f16_*", ORK_FORM_F16, 0),
		FAMILY("*i4_*", ORK_FORM_I4_BATCH, 0),
		FAMILY("i4row_*", ORK_FORM_I4, 0),
		FAMILY("i4native_*", ORK_FORM_I4, 0),
		FAMILY("i8nc_*", ORK_FORM_I8_NATIVE, 0),
		FAMILY("mtx_f16f32_*", ORK_FORM_F16_NATIVE, 4),
	};

	return cmocka_run_group_tests_name("golden programs", tests, NULL, NULL);
}
