// SPDX-License-Identifier: MIT
/* ork plan: the programs that a matmul would run as. */
#include <inttypes.h>
#include <ork/linear.h>
#include <stdbool.h>
#include <stdlib.h>

#include "cli.h"

/* Made-up device addresses for --words: slots 0, 1 and 2, and then the programs. */
#define SLOT_ADDRESS(slot) (((slot) + 1) * 0x10000000U)
#define PROGRAM_ADDRESS 0x40000000U

/* One core's programs. */
struct list {
	const struct ork_task *tasks;
	uint32_t count;
	uint32_t core;
	uint32_t first; /* its place in the chain */
};

struct request {
	struct ork_shape shape;
	bool linear; /* a float layer, of the precision that the shape's type names */
	struct ork_options options;
	const struct style *style;
};

struct style {
	void (*begin)(const struct request *request, size_t chains);
	void (*chain)(const struct ork_plan_chain *chain, size_t index);
	void (*list)(const struct list *list);
	const char *chain_end;
	const char *end;
};

static const char *form_name(const struct ork_plan_chain *chain)
{
	return ork_form_get(chain->tasks->program.form)->name;
}

/* As the kernel decides it. */
static bool reuses_weights(const struct list *list, uint32_t i)
{
	const struct ork_task *task = &list->tasks[i];

	return i && task->slots[DRM_ORK_WEIGHT] == task[-1].slots[DRM_ORK_WEIGHT] &&
	       ork_program_reuses(&task->program, &task[-1].program);
}

static void text_begin(const struct request *request, size_t chains)
{
	const struct ork_shape *shape = &request->shape;

	printf("%s%s %ux%ux%u in %zu chain%s\n", request->linear ? "float layer as " : "",
	       shape->flags & ORK_OP_W4A8 ? "w4a8" : cli_types[shape->type], shape->m, shape->k,
	       shape->n, chains, chains == 1 ? "" : "s");
}

static void text_chain(const struct ork_plan_chain *chain, size_t index)
{
	printf("chain %zu: %s, with %" PRIu64 " bytes of A, %" PRIu64 " of B and %" PRIu64
	       " of C\n",
	       index, form_name(chain), chain->slot_bytes[0], chain->slot_bytes[1],
	       chain->slot_bytes[2]);
}

static uint32_t count_alike(const struct ork_program *p, const struct ork_task *tasks,
			    uint32_t count)
{
	uint32_t alike = 0;

	for (const struct ork_task *t = tasks; t < tasks + count; t++)
		alike += t->program.rows == p->rows && t->program.k == p->k && t->program.n == p->n;
	return alike;
}

static void text_list(const struct list *list)
{
	printf("  core %u: %u program%s:", list->core, list->count, list->count == 1 ? "" : "s");
	for (uint32_t i = 0, shown = 0; shown < list->count; i++) {
		const struct ork_program *p = &list->tasks[i].program;
		uint32_t alike;

		if (count_alike(p, list->tasks, i))
			continue;
		alike = count_alike(p, list->tasks, list->count);
		printf("%s %u of %ux%ux%u", i ? "," : "", alike, p->rows, p->k, p->n);
		shown += alike;
	}
	putchar('\n');
}

static void words_begin(const struct request *request, size_t chains)
{
	printf("# ");
	text_begin(request, chains);
}

static void words_chain(const struct ork_plan_chain *chain, size_t index)
{
	printf("# ");
	text_chain(chain, index);
}

static void words_list(const struct list *list)
{
	for (uint32_t i = 0; i < list->count; i++) {
		struct ork_program p = list->tasks[i].program;
		uint32_t stride = ork_form_stride(p.form), bytes = stride * sizeof(__u64);
		uint32_t at = PROGRAM_ADDRESS + (list->first + i) * bytes;
		bool reuse = reuses_weights(list, i);
		__u64 words[ORK_MAX_STRIDE_WORDS];

		for (int operand = 0; operand < DRM_ORK_OPERANDS; operand++)
			p.offset[operand] += SLOT_ADDRESS(list->tasks[i].slots[operand]);
		ork_form_emit(&p, words);
		ork_program_link(p.form, words, reuse, i + 1 < list->count ? at + bytes : 0);
		printf("# program=%u core=%u at=%#x rows=%u K=%u N=%u A=%#x B=%#x C=%#x weight_reuse=%d\n",
		       list->first + i, list->core, at, p.rows, p.k, p.n, p.offset[0], p.offset[1],
		       p.offset[2], reuse);
		for (uint32_t w = 0; w < stride; w++)
			printf("%04x %04x %08x\n", ork_word_target(words[w]),
			       ork_word_reg(words[w]), ork_word_value(words[w]));
	}
}

static void json_begin(const struct request *request, size_t chains)
{
	const struct ork_shape *shape = &request->shape;

	printf("{\"type\": \"%s\", \"w4a8\": %s, \"float\": %s, \"m\": %u, \"k\": %u, \"n\": %u, "
	       "\"chain_count\": %zu, \"chains\": [",
	       cli_types[shape->type], shape->flags & ORK_OP_W4A8 ? "true" : "false",
	       request->linear ? "true" : "false", shape->m, shape->k, shape->n, chains);
}

static void json_chain(const struct ork_plan_chain *chain, size_t index)
{
	printf("%s\n  {\"form\": \"%s\", \"a_bytes\": %" PRIu64 ", \"b_bytes\": %" PRIu64
	       ", \"c_bytes\": %" PRIu64 ", \"programs\": [",
	       index ? "," : "", form_name(chain), chain->slot_bytes[0], chain->slot_bytes[1],
	       chain->slot_bytes[2]);
}

static void json_list(const struct list *list)
{
	for (uint32_t i = 0; i < list->count; i++) {
		const struct ork_program *p = &list->tasks[i].program;

		printf("%s\n    {\"core\": %u, \"rows\": %u, \"k\": %u, \"n\": %u, \"a_offset\": %u, "
		       "\"b_offset\": %u, \"c_offset\": %u, \"weight_reuse\": %s}",
		       list->first + i ? "," : "", list->core, p->rows, p->k, p->n, p->offset[0],
		       p->offset[1], p->offset[2], reuses_weights(list, i) ? "true" : "false");
	}
}

static const struct style text_style = { text_begin, text_chain, text_list, "", "" };
static const struct style words_style = { words_begin, words_chain, words_list, "", "" };
static const struct style json_style = { json_begin, json_chain, json_list, "]}", "]}\n" };

static int print_plan(struct ork_plan *plan, const struct request *request, struct ork_error *err)
{
	const struct style *style = request->style;
	size_t count = ork_plan_chain_count(plan);

	style->begin(request, count);
	for (size_t i = 0; i < count && !ferror(stdout); i++) {
		struct ork_plan_chain chain;
		struct list list = { 0 };

		if (ork_plan_get_chain(plan, i, &chain, err))
			return err->code;
		style->chain(&chain, i);
		for (; list.core < ORK_MAX_CORES && chain.task_count[list.core]; list.core++) {
			list.tasks = chain.tasks + list.first;
			list.count = chain.task_count[list.core];
			style->list(&list);
			list.first += list.count;
		}
		fputs(style->chain_end, stdout);
	}
	fputs(style->end, stdout);
	return 0;
}

enum {
	KEY_WORDS = LONG_ONLY,
	KEY_JSON,
	KEY_FLOAT,
	KEY_W4A8,
	KEY_K_SLICE,
	KEY_ROWS,
	KEY_COLUMNS
};

static const struct argp_option options[] = {
	{ "words", KEY_WORDS, NULL, 0, "Print every program's words, linked", 0 },
	{ "json", KEY_JSON, NULL, 0, "Print one JSON object", 0 },
	{ "float", KEY_FLOAT, NULL, 0, "Plan a float layer of that precision", 0 },
	{ "w4a8", KEY_W4A8, NULL, 0, "With i4: A is full-range int8", 0 },
	{ "k-slice", KEY_K_SLICE, "K", 0, "With i4: the slice that the weights allow (default 480)",
	  0 },
	{ "rows", KEY_ROWS, "N", 0, "Give each program at most N rows", 0 },
	{ "columns", KEY_COLUMNS, "N", 0, "Give each program at most N columns", 0 },
	{ 0 },
};

static error_t parse_operand(const char *arg, struct argp_state *state, struct ork_shape *shape)
{
	static const char *const names[] = { "M", "K", "N" };
	uint32_t *sizes[] = { &shape->m, &shape->k, &shape->n };
	unsigned int i = state->arg_num;

	if (i > ARRAY_SIZE(sizes))
		return ARGP_ERR_UNKNOWN;
	if (i)
		*sizes[i - 1] = cli_number(state, names[i - 1], arg, UINT32_MAX);
	else
		shape->type = cli_choice(state, "the type", arg, cli_types);
	return 0;
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct request *request = state->input;
	struct ork_shape *shape = &request->shape;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->options;
		return 0;
	case KEY_WORDS:
	case KEY_JSON:
		if (request->style == (key == KEY_JSON ? &words_style : &json_style))
			argp_error(state, "give --words or --json, not both");
		request->style = key == KEY_JSON ? &json_style : &words_style;
		return 0;
	case KEY_FLOAT:
		request->linear = true;
		return 0;
	case KEY_W4A8:
		shape->flags |= ORK_OP_W4A8;
		return 0;
	case KEY_K_SLICE:
		shape->k_slice = cli_number(state, "--k-slice", arg, UINT32_MAX);
		return 0;
	case KEY_ROWS:
		request->options.tile_rows = cli_number(state, "--rows", arg, UINT32_MAX);
		return 0;
	case KEY_COLUMNS:
		request->options.tile_columns = cli_number(state, "--columns", arg, UINT32_MAX);
		return 0;
	case ARGP_KEY_ARG:
		return parse_operand(arg, state, shape);
	case ARGP_KEY_END:
		if (!shape->n)
			argp_error(state, "needs a type, M, K and N");
		if (shape->type != ORK_I4 && (shape->flags || shape->k_slice))
			argp_error(state, "--w4a8 and --k-slice are for int4 only");
		if (request->linear && shape->k_slice)
			argp_error(state,
				   "a float layer chooses its own slices; leave out --k-slice");
		if (request->linear && shape->type == ORK_I4)
			shape->flags |= ORK_OP_W4A8;
		cli_check_form(state, &request->options, shape->type);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int create_plan(const struct request *request, struct ork_plan **plan, struct ork_error *err)
{
	static const uint32_t precisions[] = {
		[ORK_I8] = ORK_PRECISION_INT8,
		[ORK_F16] = ORK_PRECISION_FP16,
		[ORK_I4] = ORK_PRECISION_INT4,
	};
	const struct ork_shape *shape = &request->shape;

	if (!request->linear)
		return ork_plan_create(shape, &request->options, plan, err);
	return ork_linear_plan(precisions[shape->type], shape->m, shape->k, shape->n,
			       &request->options, plan, err);
}

int plan_main(int argc, char **argv)
{
	static const struct argp argp = {
		.options = options,
		.parser = parse,
		.args_doc = "i8|f16|i4 M K N",
		.doc = "Show the chains and programs that a matmul would run as. Needs no device.",
		.children = cli_run_options,
	};
	struct request request = { .style = &text_style };
	struct ork_error err;
	struct ork_plan *plan;
	int ret;

	argp_parse(&argp, argc, argv, 0, NULL, &request);
	if (create_plan(&request, &plan, &err))
		return cli_fail("%s", err.message);
	ret = print_plan(plan, &request, &err);
	ork_plan_destroy(plan);
	return ret ? cli_fail("%s", err.message) : EXIT_SUCCESS;
}
