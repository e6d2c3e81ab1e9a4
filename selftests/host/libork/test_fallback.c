// SPDX-License-Identifier: MIT
/* The fallback table and its files, with no device. */
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "exec/fallback.h"
#include "fixture.h"

static struct ork_fallbacks table, other;

static struct ork_gemm *gemm_of(uint32_t type, uint32_t m, uint32_t n, uint32_t level)
{
	static struct ork_packed_b b;
	static struct ork_gemm gemm;

	b.desc = (struct ork_b_desc){ .type = type, .k = 256, .n = n };
	MUST(!ork_layout_init(&b.layout, &b.desc, NULL));
	gemm = (struct ork_gemm){ &ork_b_types[type].same, &b, m, m, .level = level };
	return &gemm;
}

static void reload(struct ork_fallbacks *t)
{
	ork_fallbacks_close(t);
	memset(t, 0, sizeof(*t));
	ork_fallbacks_open(t);
}

static void demote(struct ork_fallbacks *t, uint32_t m, uint32_t level)
{
	ork_fallback_add(t, gemm_of(ORK_I4, m, 2048, level), ORK_FORM_I4_BATCH);
}

static uint32_t level_of(const struct ork_fallbacks *t, uint32_t type, uint32_t m, uint32_t from)
{
	return ork_fallback_level(t, gemm_of(type, m, 2048, 0), from);
}

static void small_m_never_demotes_large_m(void **state)
{
	for (uint32_t m = 1; m < 128; m++) {
		table.count = 0;
		demote(&table, m, ORK_LEVEL_SAFE);
		for (uint32_t rows = m; rows < 300; rows++)
			assert_int_equal(level_of(&table, ORK_I4, rows, ORK_LEVEL_WIDE),
					 rows == m ? ORK_LEVEL_SAFE : ORK_LEVEL_WIDE);
		assert_int_equal(level_of(&table, ORK_I4, 1, ORK_LEVEL_WIDE) == ORK_LEVEL_SAFE,
				 m == 1);
	}
}

static void forms_are_avoided_for_every_shape_of_one_type(void **state)
{
	reload(&table);
	demote(&table, 200, ORK_LEVEL_NARROW);
	assert_int_equal(level_of(&table, ORK_I4, 200, ORK_LEVEL_FAST), ORK_LEVEL_FAST);
	ork_fallback_add(&table, gemm_of(ORK_I4, 7, 64, ORK_LEVEL_WIDE), ORK_FORM_I4);
	ork_fallback_add(&table, gemm_of(ORK_F16, 7, 64, ORK_LEVEL_BASIC), ORK_FORM_F16_NATIVE);
	reload(&table);
	assert_int_equal(level_of(&table, ORK_I4, 1, ORK_LEVEL_FAST), ORK_LEVEL_WIDE);
	assert_int_equal(level_of(&table, ORK_I4, 200, ORK_LEVEL_FAST), ORK_LEVEL_NARROW);
	assert_int_equal(level_of(&table, ORK_F16, 200, ORK_LEVEL_FAST), ORK_LEVEL_BASIC);
	assert_int_equal(level_of(&table, ORK_I8, 200, ORK_LEVEL_FAST), ORK_LEVEL_FAST);
}

static void processes_keep_each_others_entries(void **state)
{
	reload(&table);
	reload(&other);
	demote(&table, 128, ORK_LEVEL_FITTED);
	demote(&other, 4, ORK_LEVEL_SAFE);
	demote(&table, 128, ORK_LEVEL_NARROW);
	reload(&other);
	assert_int_equal(level_of(&other, ORK_I4, 5000, ORK_LEVEL_WIDE), ORK_LEVEL_NARROW);
	assert_int_equal(level_of(&other, ORK_I4, 3, ORK_LEVEL_WIDE), ORK_LEVEL_SAFE);
}

static const char *in_directory(const char *name)
{
	static char path[4096];

	snprintf(path, sizeof(path), "%s/%s", table.directory, name);
	return path;
}

static void entries_last_a_day(void **state)
{
	static const int ages[] = { 23, -23, 25, -25 };

	for (size_t i = 0; i < COUNT(ages); i++) {
		struct timespec then = { time(NULL) - 3600L * ages[i], 0 };
		glob_t files;

		reload(&table);
		demote(&table, 128, ORK_LEVEL_SAFE);
		MUST(!glob(in_directory("*"), 0, NULL, &files) && files.gl_pathc == 1);
		MUST(!utimensat(AT_FDCWD, files.gl_pathv[0], (struct timespec[]){ then, then }, 0));
		reload(&table);
		assert_int_equal(table.count, i < 2);
		assert_int_equal(!access(files.gl_pathv[0], F_OK), i < 2);
		globfree(&files);

		/* Also in a process that goes on running, which can then earn it again. */
		demote(&table, 128, ORK_LEVEL_SAFE);
		table.earned[0] = then.tv_sec;
		assert_int_equal(ork_fallbacks_list(&table, NULL, 0), i < 2);
		demote(&table, 128, ORK_LEVEL_SAFE);
		assert_int_equal(ork_fallbacks_list(&table, NULL, 0), 1);
	}
}

static void strange_files_are_ignored(void **state)
{
	static const char *const names[] = { "notes.txt",	 "0",
					     "ffffffffffffffff", "f380010000000800",
					     "1000000000000000", "2f00000000000000" };

	reload(&table);
	demote(&table, 128, ORK_LEVEL_FITTED);
	for (size_t i = 0; i < COUNT(names); i++)
		MUST(!close(creat(in_directory(names[i]), 0600)));
	reload(&table);
	assert_int_equal(table.count, 1);
}

static void an_unwritable_cache_costs_only_the_learning(void **state)
{
	char *cache = strdup(getenv("XDG_CACHE_HOME") ?: "");

	MUST(!setenv("XDG_CACHE_HOME", "/dev/null", 1));
	reload(&table);
	demote(&table, 128, ORK_LEVEL_SAFE);
	assert_int_equal(level_of(&table, ORK_I4, 128, ORK_LEVEL_WIDE), ORK_LEVEL_SAFE);
	reload(&table);
	assert_int_equal(table.count, 0);
	MUST(!setenv("XDG_CACHE_HOME", cache, 1));
	free(cache);
}

static void a_full_table_forgets_the_oldest(void **state)
{
	reload(&table);
	for (uint32_t n = 1; n <= ORK_FALLBACK_ENTRIES + 5; n++)
		ork_fallback_add(&table, gemm_of(ORK_I4, 1, 64 * n, ORK_LEVEL_SAFE),
				 ORK_FORM_I4_BATCH);
	assert_int_equal(ork_fallbacks_list(&table, NULL, 0), ORK_FALLBACK_ENTRIES);
	for (uint32_t n = 1; n <= ORK_FALLBACK_ENTRIES + 5; n++)
		assert_int_equal(
			ork_fallback_level(&table, gemm_of(ORK_I4, 1, 64 * n, 0), ORK_LEVEL_WIDE),
			n > 5 ? ORK_LEVEL_SAFE : ORK_LEVEL_WIDE);
}

#define TABLE_TEST(test) cmocka_unit_test_setup_teardown(test, cache_setup, cache_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TABLE_TEST(small_m_never_demotes_large_m),
		TABLE_TEST(forms_are_avoided_for_every_shape_of_one_type),
		TABLE_TEST(processes_keep_each_others_entries),
		TABLE_TEST(entries_last_a_day),
		TABLE_TEST(strange_files_are_ignored),
		TABLE_TEST(an_unwritable_cache_costs_only_the_learning),
		TABLE_TEST(a_full_table_forgets_the_oldest),
	};

	return cmocka_run_group_tests_name("libork fallback table", tests, NULL, NULL);
}
