// SPDX-License-Identifier: MIT
/* The ork command: picks a subcommand. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

static const struct command {
	const char *name;
	int (*main)(int argc, char **argv);
} commands[] = {
	{ "doctor", doctor_main }, { "dump", dump_main }, { "info", info_main },
	{ "matmul", matmul_main }, { "plan", plan_main }, { "run", run_main },
	{ "sweep", sweep_main },   { "top", top_main },
};

static const char doc[] = "Verified matrix multiplication on the RK3588 NPU.\v"
			  "Commands:\n"
			  "  doctor   Check the installation, then prove the NPU against the CPU\n"
			  "  info     Show the device, its limits and what libork has learnt\n"
			  "  top      Show each process's share of the NPU\n"
			  "  run      Run llama.cpp or whisper.cpp on the NPU\n"
			  "  matmul   Multiply two .npy files\n"
			  "  plan     Show the programs that a matmul would run as\n"
			  "  sweep    Map the tile sizes that this board computes correctly\n"
			  "  dump     Show which tasks of a failed job landed\n"
			  "\n"
			  "`ork COMMAND --help' and `man ork' have the details.";

/* The subcommand sees the rest of the line, with "ork COMMAND" as its name. */
static int run(const struct command *command, struct argp_state *state)
{
	int first = state->next - 1;
	static char name[16];

	snprintf(name, sizeof(name), "ork %s", command->name);
	state->argv[first] = name;
	state->next = state->argc;
	return command->main(state->argc - first, state->argv + first);
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	int *status = state->input;

	if (key == ARGP_KEY_NO_ARGS)
		argp_state_help(state, stderr,
				ARGP_HELP_SHORT_USAGE | ARGP_HELP_DOC | ARGP_HELP_EXIT_ERR);
	if (key != ARGP_KEY_ARG)
		return ARGP_ERR_UNKNOWN;
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(arg, commands[i].name)) {
			*status = run(&commands[i], state);
			return 0;
		}
	}
	argp_error(state, "there is no command '%s'", arg);
	return EINVAL;
}

static void check_stdout(void)
{
	if (fflush(stdout) || ferror(stdout))
		_exit(cli_fail("cannot write to standard output: %s", strerror(errno)));
}

int main(int argc, char **argv)
{
	static const struct argp argp = { .parser = parse,
					  .args_doc = "COMMAND [ARG...]",
					  .doc = doc };
	int status = EXIT_FAILURE;

	argp_program_version = "ork " ORK_VERSION;
	argp_err_exit_status = EXIT_USAGE;
	/* A file size limit is then a write error like any other, and is cleaned up after. */
	signal(SIGXFSZ, SIG_IGN);
	atexit(check_stdout);
	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &status);
	return status;
}
