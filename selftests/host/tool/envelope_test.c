// SPDX-License-Identifier: MIT
/* The order in which ork sweep visits cells, and the grades that it gives. */
#include "libork/tools/envelope.h"
#include "libork/tools/trial.h"
#include "expect.h"

#define CELLS 4

/* A board whose cells have 1 to CELLS rows. */
struct board {
	/* For each cell, a letter for each run: missed, wrong, dead, slow or fine. */
	const char *script[CELLS];
	char visited[2 * CELLS * REPETITIONS + 1];
};

static int run(void *data, uint32_t rows, uint64_t *ns)
{
	struct board *board = data;
	const char **script = &board->script[rows - 1];
	char event = *script && **script ? *(*script)++ : '.';

	board->visited[strlen(board->visited)] = '0' + rows;
	*ns = (event == 's' ? 50 : rows) * 1000000ULL;
	if (event == 'm')
		return -EIO;
	if (event == 'd')
		return -ENOTRECOVERABLE;
	return event == 'w' ? TRIAL_WRONG : 0;
}

/* A letter for each cell's grade: untried, passed, missed, slow or wrong. */
static void expect(struct board board, int ret, const char *visited, const char *grades)
{
	struct cell cells[CELLS] = { { .rows = 1 }, { .rows = 2 }, { .rows = 3 }, { .rows = 4 } };

	assert_int_equal(envelope_walk(cells, CELLS, run, &board), ret);
	assert_string_equal(board.visited, visited);
	for (int i = 0; i < CELLS; i++)
		assert_int_equal("-pmsw"[cells[i].grade], grades[i]);
}

#define UP "111111222222333333444444"

static void goes_up_and_down(void **state)
{
	(void)state;
	expect((struct board){ 0 }, 0, UP "444444333333222222111111", "pppp");
}

static void climbs_past_a_miss_but_does_not_return_to_it(void **state)
{
	(void)state;
	expect((struct board){ .script = { "mmmmmm", ".....m", "", "...........m" } }, 0,
	       UP "444444333333", "mmpm");
}

static void never_repeats_or_passes_a_wrong_result(void **state)
{
	(void)state;
	expect((struct board){ .script = { "", ".w" } }, 0, "11111122111111", "pw--");
	expect((struct board){ .script = { "", "", "......w" } }, 0, UP "4444443", "--wp");
}

static void marks_inflated_medians(void **state)
{
	(void)state;
	expect((struct board){ .script = { "ssss", "ss", "", "......ssss" } }, 0,
	       UP "444444333333222222", "spps");
}

static void stops_with_the_device(void **state)
{
	(void)state;
	expect((struct board){ .script = { "", "d" } }, -ENOTRECOVERABLE, "1111112", "----");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(goes_up_and_down),
		cmocka_unit_test(climbs_past_a_miss_but_does_not_return_to_it),
		cmocka_unit_test(never_repeats_or_passes_a_wrong_result),
		cmocka_unit_test(marks_inflated_medians),
		cmocka_unit_test(stops_with_the_device),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
