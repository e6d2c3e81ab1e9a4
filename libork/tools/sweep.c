// SPDX-License-Identifier: MIT
/* ork sweep: which tile sizes this board computes correctly. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "envelope.h"
#include "neighbours.h"
#include "progress.h"
#include "trial.h"

#define MAX_LIST 16
#define MAX_ROWS 704
/* Each core runs this many programs on one column tile, so links and weight reuse take part. */
#define ROW_TILES 3
/* The most cells of one width: see next_rows(). */
#define MAX_CELLS 32

struct list {
	uint32_t values[MAX_LIST];
	size_t count;
};

/* The cells of one K and one width. */
struct column {
	struct cell cells[MAX_CELLS];
	size_t count;
};

struct sweep {
	struct ork_options options;
	struct ork_shape shape;
	uint32_t max_rows;
	struct list ks, widths;
	struct column columns[MAX_LIST][MAX_LIST];
	size_t columns_done;
	struct ork_context *context;
	struct trial *trial;
	struct ork_error err;
	bool has_failed; /* some run has missed, or was wrong */
};

/* Every count to 16, where boards are erratic. Then 24, 32, 48, 64, 96 and so on. */
static uint32_t next_rows(uint32_t rows)
{
	if (rows < 16)
		return rows + 1;
	return rows & (rows - 1) ? rows / 3 * 4 : rows / 2 * 3;
}

/* Whether libork would run exactly the tile in the options, with this many rows. */
static bool plans_tile(struct sweep *sweep, uint32_t rows)
{
	struct ork_shape shape = sweep->shape;
	struct ork_plan_chain chain;
	struct ork_plan *plan;
	bool exact = false;

	shape.m = ROW_TILES * rows;
	sweep->options.tile_rows = rows;
	if (ork_plan_create(&shape, &sweep->options, &plan, NULL))
		return false;
	if (!ork_plan_get_chain(plan, 0, &chain, NULL)) {
		const struct ork_program *p = &chain.tasks->program;

		exact = p->rows == rows && p->k == shape.k && p->n == sweep->options.tile_columns;
	}
	ork_plan_destroy(plan);
	return exact;
}

static void select_column(struct sweep *sweep, size_t k, size_t width)
{
	sweep->options.tile_columns = sweep->widths.values[width];
	sweep->shape.k = sweep->ks.values[k];
	sweep->shape.k_slice = sweep->shape.type == ORK_I4 ? sweep->shape.k : 0;
	sweep->shape.n = sweep->options.tile_columns * sweep->options.cores;
}

static void choose_cells(struct sweep *sweep, struct column *column)
{
	uint32_t most = sweep->max_rows;

	while (most && !plans_tile(sweep, most))
		most--;
	for (uint32_t rows = 1; rows < most; rows = next_rows(rows))
		if (plans_tile(sweep, rows))
			column->cells[column->count++].rows = rows;
	if (most)
		column->cells[column->count++].rows = most;
}

/* The kernel resets after a miss, but cannot know of a wrong result. This job asks it to. */
static int reset_npu(struct ork_device *device, struct ork_error *err)
{
	const struct ork_task task = { { .form = ORK_FORM_I8, .rows = 4, .k = 32, .n = 32 },
				       { 0, 0, 1 } };
	const size_t bytes = ork_form_extent(&task.program, DRM_ORK_WEIGHT);
	const uint32_t task_count[DRM_ORK_MAX_CORES] = { 1 };
	struct ork_buffer *input = NULL, *output = NULL;
	struct ork_chain *chain = NULL;
	int ret;

	if (ork_buffer_create(device, bytes, 0, 0, &input, err) ||
	    ork_buffer_create(device, bytes, 0, DRM_ORK_BUFFER_OUTPUT, &output, err) ||
	    ork_chain_create(device, &task, task_count, &chain, err)) {
		ret = err->code;
	} else {
		const struct drm_ork_binding bindings[] = { { .handle = ork_buffer_handle(input) },
							    { .handle =
								      ork_buffer_handle(output) } };
		struct ork_job job = {
			.bindings = bindings,
			.binding_count = ARRAY_SIZE(bindings),
			.flags = DRM_ORK_SUBMIT_RESET,
			.reruns = ORK_RERUNS_MAX,
		};

		ret = ork_chain_run(chain, &job, err);
	}
	ork_chain_destroy(chain);
	ork_buffer_destroy(output);
	ork_buffer_destroy(input);
	return ret;
}

static int run_cell(void *data, uint32_t rows, uint64_t *ns)
{
	struct sweep *sweep = data;
	struct ork_report report = { 0 };
	int ret;

	/* Beside another program it risks one miss, as any user of libork does, but no more. */
	if ((sweep->has_failed || sweep->options.flags & ORK_OPTION_BATCH_FORM) &&
	    neighbours_present(sweep->context))
		return -EUSERS;
	progress("%zu of %zu: K=%u, %u columns, %u rows", sweep->columns_done + 1,
		 sweep->ks.count * sweep->widths.count, sweep->shape.k, sweep->options.tile_columns,
		 rows);
	sweep->options.tile_rows = rows;
	ret = trial_run(sweep->trial, ROW_TILES * rows, &sweep->options, &report, &sweep->err);
	*ns = report.device_ns;
	sweep->has_failed |= ret != 0;
	if (ret == TRIAL_WRONG && !neighbours_present(sweep->context) &&
	    reset_npu(ork_context_device(sweep->context), &sweep->err))
		return -ENOTRECOVERABLE;
	return ret;
}

static int walk_column(struct sweep *sweep, struct column *column)
{
	int ret;

	sweep->shape.m = ROW_TILES * column->cells[column->count - 1].rows;
	progress("%zu of %zu: computing the reference", sweep->columns_done + 1,
		 sweep->ks.count * sweep->widths.count);
	ret = trial_create(sweep->context, &sweep->shape, &sweep->trial, &sweep->err);
	if (ret)
		return ret;
	ret = envelope_walk(column->cells, column->count, run_cell, sweep);
	trial_destroy(sweep->trial);
	sweep->columns_done++;
	return ret;
}

static void print_cell(const struct column *column, uint32_t rows)
{
	char text[32] = "-";

	for (const struct cell *cell = column->cells; cell < column->cells + column->count;
	     cell++) {
		const char *way = cell->visits > 1 ? "down" : "up";
		double us = (double)cell->median_ns / 1000;

		if (cell->rows != rows)
			continue;
		if (cell->grade == PASSED || cell->grade == SLOW)
			snprintf(text, sizeof(text), "%s %.0f", cell->grade == SLOW ? "slow" : "ok",
				 us);
		else if (cell->grade == MISSED)
			snprintf(text, sizeof(text), "%u/%d %s", cell->right, REPETITIONS, way);
		else if (cell->grade == WRONG)
			snprintf(text, sizeof(text), "WRONG %s", way);
	}
	printf(" %12s", text);
}

static void print_table(const struct sweep *sweep, size_t k, unsigned int *grades)
{
	const struct column *columns = sweep->columns[k];
	bool listed[MAX_ROWS + 1] = { false };

	printf("%s%s, K=%u, on %u core%s\nrows \\ columns", cli_types[sweep->shape.type],
	       sweep->options.flags & ORK_OPTION_BATCH_FORM ? " batch" : "", sweep->ks.values[k],
	       sweep->options.cores, sweep->options.cores == 1 ? "" : "s");
	for (size_t w = 0; w < sweep->widths.count; w++) {
		printf(" %12u", sweep->widths.values[w]);
		for (size_t i = 0; i < columns[w].count; i++) {
			listed[columns[w].cells[i].rows] = true;
			grades[columns[w].cells[i].grade]++;
		}
	}
	for (uint32_t rows = 1; rows <= MAX_ROWS; rows++) {
		if (!listed[rows])
			continue;
		printf("\n%14u", rows);
		for (size_t w = 0; w < sweep->widths.count; w++)
			print_cell(&columns[w], rows);
	}
	printf("\n\n");
}

/* Returns how many cells were wrong. */
static unsigned int print_tables(const struct sweep *sweep)
{
	unsigned int grades[WRONG + 1] = { 0 };

	for (size_t k = 0; k < sweep->ks.count; k++)
		print_table(sweep, k, grades);
	printf("ok, slow: always right, with the median microseconds in rknpu. N/%d: so many runs\n"
	       "landed, on the way up or down. WRONG: landed, but wrong. -: not tried.\n"
	       "%u ok, %u slow, %u missed, %u wrong, %u not tried\n",
	       REPETITIONS, grades[PASSED], grades[SLOW], grades[MISSED], grades[WRONG],
	       grades[UNTRIED]);
	return grades[WRONG];
}

static int run(struct sweep *sweep)
{
	size_t widths = sweep->widths.count, count = sweep->ks.count * widths;
	struct drm_ork_query query;
	unsigned int wrong;
	int ret = 0;

	if (ork_device_query(ork_context_device(sweep->context), &query, sizeof(query),
			     &sweep->err))
		return cli_fail("%s", sweep->err.message);
	if (!sweep->options.cores || sweep->options.cores > query.core_count)
		sweep->options.cores = query.core_count;

	for (size_t i = 0; i < count; i++) {
		select_column(sweep, i / widths, i % widths);
		choose_cells(sweep, &sweep->columns[i / widths][i % widths]);
		if (!sweep->columns[i / widths][i % widths].count)
			return cli_fail(
				"libork runs no %s program of K=%u and %u columns; `ork plan` shows "
				"how it cuts that shape",
				cli_types[sweep->shape.type], sweep->shape.k,
				sweep->options.tile_columns);
	}
	for (size_t i = 0; i < count && !ret; i++) {
		select_column(sweep, i / widths, i % widths);
		ret = walk_column(sweep, &sweep->columns[i / widths][i % widths]);
	}
	progress_end();
	wrong = print_tables(sweep);
	if (ret == -EUSERS)
		printf("The cells not tried were skipped, as they would reset the NPU under %s.\n",
		       neighbours_describe());
	else if (ret)
		return cli_fail("the sweep ended early: %s", sweep->err.message);
	return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void add(struct argp_state *state, struct list *list, const char *name, const char *text)
{
	if (list->count == MAX_LIST)
		argp_error(state, "give at most %d values of %s", MAX_LIST, name);
	else
		list->values[list->count++] = cli_number(state, name, text, UINT16_MAX);
}

static void apply_defaults(struct sweep *sweep)
{
	static const struct list ks = { { 512, 1024, 2048 }, 3 },
				 f16_ks = { { 256, 512, 1024 }, 3 };
	static const struct list widths = { { 64, 256, 1024 }, 3 };
	static const struct list batch_widths = { { 64, 128, 192, 256, 320 }, 5 };

	if (!sweep->ks.count)
		sweep->ks = sweep->shape.type == ORK_F16 ? f16_ks : ks;
	if (!sweep->widths.count)
		sweep->widths =
			sweep->options.flags & ORK_OPTION_BATCH_FORM ? batch_widths : widths;
}

enum {
	KEY_ROWS = LONG_ONLY,
	KEY_COLUMNS
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct sweep *sweep = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &sweep->options;
		return 0;
	case KEY_ROWS:
		sweep->max_rows = cli_number(state, "--rows", arg, MAX_ROWS);
		return 0;
	case KEY_COLUMNS:
		while (arg)
			add(state, &sweep->widths, "--columns", strsep(&arg, ","));
		return 0;
	case ARGP_KEY_ARG:
		if (state->arg_num)
			add(state, &sweep->ks, "K", arg);
		else
			sweep->shape.type = cli_choice(state, "the type", arg, cli_types);
		return 0;
	case ARGP_KEY_END:
		cli_check_form(state, &sweep->options, sweep->shape.type);
		apply_defaults(sweep);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

int sweep_main(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "rows", KEY_ROWS, "N", 0, "Climb to at most N rows a program", 0 },
		{ "columns", KEY_COLUMNS, "N,...", 0, "The tile widths to try", 0 },
		{ 0 },
	};
	static const struct argp argp = {
		.options = options,
		.parser = parse,
		.args_doc = "[i8|f16|i4 [K...]]",
		.doc = "Map the tile sizes that this board computes correctly, by default for i4. Each "
		       "miss resets the NPU, so beside another program it ends at the first.",
		.children = cli_run_options,
	};
	static struct sweep sweep = {
		.options = { .flags = ORK_OPTION_NO_RECOVERY | ORK_OPTION_BASIC_FORMS,
			     .check = ORK_CHECK_NEVER },
		.shape = { .type = ORK_I4 },
		.max_rows = MAX_ROWS,
	};
	int status;

	argp_parse(&argp, argc, argv, 0, NULL, &sweep);
	if (ork_context_create(&sweep.options, &sweep.context, &sweep.err))
		return cli_fail("%s", sweep.err.message);
	status = run(&sweep);
	ork_context_destroy(sweep.context);
	return status;
}
