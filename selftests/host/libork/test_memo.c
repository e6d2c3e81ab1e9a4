// SPDX-License-Identifier: MIT
/* The ladder's memo and its file, with no device. */
#include <unistd.h>

#include "fixture.h"
#include "exec/fallback.h"

static struct ork_memo memo, other;

static struct ork_memo_key *key(uint32_t rows)
{
	static struct ork_memo_key shape = { .k = 1024, .n = 2048 };

	shape.rows = rows;
	return &shape;
}

static void reload(struct ork_memo *m)
{
	ork_memo_close(m);
	memset(m, 0, sizeof(*m));
	ork_memo_open(m);
}

static void demote(struct ork_memo *m, uint32_t rows, uint32_t from, uint32_t to)
{
	assert_false(ork_memo_miss(m, key(rows), from, to));
	assert_false(ork_memo_miss(m, key(rows), from, to));
	assert_true(ork_memo_miss(m, key(rows), from, to));
	ork_memo_pass(m, key(rows), to);
	ork_memo_store(m);
}

static void small_m_never_demotes_large_m(void **state)
{
	for (uint32_t rows = 1; rows < 128; rows++) {
		memo.count = 0;
		while (!ork_memo_miss(&memo, key(rows), 0, 1))
			;
		assert_int_equal(ork_memo_rung(&memo, key(rows)), 1);
		assert_int_equal(ork_memo_rung(&memo, key(1)), rows == 1);
		for (uint32_t more = rows + 1; more < 300; more++)
			assert_int_equal(ork_memo_rung(&memo, key(more)), 0);
	}
}

/* Each process makes one run, which takes two misses to pass. */
static void misses_add_up_across_processes(void **state)
{
	reload(&memo);
	assert_false(ork_memo_miss(&memo, key(64), 0, 1));
	assert_false(ork_memo_miss(&memo, key(64), 0, 1));
	ork_memo_pass(&memo, key(64), 0);
	ork_memo_store(&memo);
	reload(&memo);
	assert_false(ork_memo_miss(&memo, key(64), 0, 1));
	assert_true(ork_memo_miss(&memo, key(64), 0, 1));
}

static void processes_keep_each_others_lessons(void **state)
{
	reload(&memo);
	reload(&other);
	demote(&memo, 128, 0, 1);
	demote(&other, 4, 0, 3);
	demote(&memo, 128, 1, 2);
	reload(&other);
	assert_int_equal(ork_memo_rung(&other, key(5000)), 2);
	assert_int_equal(ork_memo_rung(&other, key(3)), 3);
}

static void a_damaged_file_costs_only_the_learning(void **state)
{
	uint8_t bytes[40];
	FILE *file;

	reload(&memo);
	demote(&memo, 128, 0, 1);
	file = fopen(memo.path, "r+");
	MUST(file && fread(bytes, 1, sizeof(bytes), file) == sizeof(bytes));
	for (size_t i = 0; i < sizeof(bytes); i++) {
		MUST(pwrite(fileno(file), &(uint8_t){ bytes[i] ^ 2 }, 1, (off_t)i) == 1);
		reload(&memo);
		assert_int_equal(memo.count, 0);
		MUST(pwrite(fileno(file), &bytes[i], 1, (off_t)i) == 1);
	}
	MUST(!ftruncate(fileno(file), 39) && !fclose(file));
	reload(&memo);
	assert_int_equal(memo.count, 0);
	demote(&memo, 128, 0, 1);
	reload(&memo);
	assert_int_equal(memo.count, 1);
}

static void an_unwritable_cache_costs_only_the_learning(void **state)
{
	reload(&memo);
	demote(&memo, 128, 0, 1);
	/* A file, where a directory should be. */
	MUST(!setenv("XDG_CACHE_HOME", memo.path, 1));
	reload(&memo);
	demote(&memo, 128, 0, 2);
	assert_int_equal(ork_memo_rung(&memo, key(128)), 2);
	reload(&memo);
	assert_int_equal(memo.count, 0);
}

static void a_full_memo_forgets_the_oldest(void **state)
{
	memo.count = 0;
	for (uint32_t n = 1; n <= ORK_MEMO_LESSONS + 5; n++)
		ork_memo_miss(&memo, &(struct ork_memo_key){ .n = n, .rows = 1 }, 0, 1);
	assert_int_equal(memo.count, ORK_MEMO_LESSONS);
	assert_int_equal(memo.lessons[0].entry.n, 6);
}

#define MEMO_TEST(test) cmocka_unit_test_setup_teardown(test, cache_setup, cache_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		MEMO_TEST(small_m_never_demotes_large_m),
		MEMO_TEST(misses_add_up_across_processes),
		MEMO_TEST(processes_keep_each_others_lessons),
		MEMO_TEST(a_damaged_file_costs_only_the_learning),
		MEMO_TEST(an_unwritable_cache_costs_only_the_learning),
		MEMO_TEST(a_full_memo_forgets_the_oldest),
	};

	return cmocka_run_group_tests_name("libork memo", tests, NULL, NULL);
}
