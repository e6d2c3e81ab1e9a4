// SPDX-License-Identifier: MIT
#include "cli.h"

#include <ctype.h>
#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "progress.h"

const char *const cli_types[] = { [ORK_I8] = "i8", [ORK_F16] = "f16", [ORK_I4] = "i4", NULL };

int cli_fail(const char *format, ...)
{
	va_list args;

	progress_end();
	va_start(args, format);
	vwarnx(format, args);
	va_end(args);
	return EXIT_FAILURE;
}

uint32_t cli_number(struct argp_state *state, const char *name, const char *text, uint32_t max)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || !value || value > max)
		argp_error(state, "%s must be a number from 1 to %u, not '%s'", name, max, text);
	return (uint32_t)value;
}

uint32_t cli_choice(struct argp_state *state, const char *name, const char *text,
		    const char *const *choices)
{
	char list[64] = "";

	for (uint32_t i = 0; choices[i]; i++) {
		size_t used = strlen(list);

		if (!strcmp(text, choices[i]))
			return i;
		snprintf(list + used, sizeof(list) - used, "%s%s", i ? ", " : "", choices[i]);
	}
	argp_error(state, "%s must be one of %s, not '%s'", name, list, text);
	return 0;
}

void cli_check_form(struct argp_state *state, const struct ork_options *options, uint32_t type)
{
	if (options->flags & ORK_OPTION_BATCH_FORM && type != ORK_I4)
		argp_error(state, "--form batch is for int4 only");
}

enum {
	KEY_CORES = LONG_ONLY,
	KEY_FORM,
	KEY_BASIC
};

static error_t parse_run_option(int key, char *arg, struct argp_state *state)
{
	static const char *const forms[] = { "unpadded", "batch", NULL };
	struct ork_options *options = state->input;

	switch (key) {
	case KEY_CORES:
		options->cores = cli_number(state, "--cores", arg, ORK_MAX_CORES);
		return 0;
	case KEY_FORM:
		options->flags &= ~ORK_OPTION_BATCH_FORM;
		if (cli_choice(state, "--form", arg, forms))
			options->flags |= ORK_OPTION_BATCH_FORM;
		return 0;
	case KEY_BASIC:
		options->flags |= ORK_OPTION_BASIC_FORMS;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option run_options[] = {
	{ "cores", KEY_CORES, "N", 0, "Use at most N cores (default: all)", 0 },
	{ "form", KEY_FORM, "FORM", 0, "int4 programs: unpadded (default) or batch", 0 },
	{ "basic", KEY_BASIC, NULL, 0, "Use only the four basic forms of program", 0 },
	{ 0 },
};

static const struct argp run_argp = { .options = run_options, .parser = parse_run_option };

const struct argp_child cli_run_options[] = { { .argp = &run_argp }, { 0 } };

static error_t parse_json(int key, char *arg __attribute__((unused)), struct argp_state *state)
{
	if (key != LONG_ONLY)
		return ARGP_ERR_UNKNOWN;
	*(bool *)state->input = true;
	return 0;
}

bool cli_wants_json(int argc, char **argv, const char *doc)
{
	static const struct argp_option options[] = {
		{ "json", LONG_ONLY, NULL, 0, "Print one JSON object", 0 },
		{ 0 },
	};
	const struct argp argp = { .options = options, .parser = parse_json, .doc = doc };
	bool json = false;

	argp_parse(&argp, argc, argv, 0, NULL, &json);
	return json;
}
