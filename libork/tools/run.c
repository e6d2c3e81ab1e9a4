// SPDX-License-Identifier: MIT
/* ork run: starts a llama.cpp or whisper.cpp program with the ggml backend loaded. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "run.h"

#define BACKEND "libggml-ork.so"
#define LOADER "libork-run.so"
/* As env(1) has them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static error_t parse(int key, __attribute__((unused)) char *arg, struct argp_state *state)
{
	char ***command = state->input;

	if (key == LONG_ONLY)
		return setenv(RUN_REQUIRE, "1", true) ? errno : 0;
	if (key == ARGP_KEY_NO_ARGS)
		argp_error(state, "name the program to run");
	if (key != ARGP_KEY_ARG)
		return ARGP_ERR_UNKNOWN;
	*command = state->argv + state->next - 1;
	state->next = state->argc;
	return 0;
}

static bool resolve(const char *directory, const char *name, char path[PATH_MAX])
{
	char joined[PATH_MAX];

	return snprintf(joined, sizeof(joined), "%s/%s", directory, name) < PATH_MAX &&
	       realpath(joined, path);
}

/* One that `make install-ggml` has fitted goes before the one that came with ork. */
static int find_backend(char path[PATH_MAX])
{
	const char *chosen = getenv("GGML_BACKEND_PATH"), *directory;
	char self[PATH_MAX];

	if (chosen && *chosen) {
		if (realpath(chosen, path))
			return 0;
		return cli_fail("GGML_BACKEND_PATH: %s: %s", chosen, strerror(errno));
	}
	if (!realpath("/proc/self/exe", self))
		return cli_fail("/proc/self/exe: %s", strerror(errno));
	directory = dirname(self);
	if (resolve(directory, BACKEND, path) ||
	    (!strcmp(directory, "/usr/bin") && resolve("/usr/local/lib/ork", BACKEND, path)) ||
	    resolve(directory, "../lib/ork/" BACKEND, path))
		return 0;
	return cli_fail("there is no " BACKEND " in %s or in its ../lib/ork; install ork again",
			directory);
}

static int append_to(const char *name, const char *item)
{
	const char *list = getenv(name) ?: "";
	char *value;
	int ret;

	if (asprintf(&value, "%s%s%s", list, *list ? ":" : "", item) < 0)
		return -1;
	ret = setenv(name, value, true);
	free(value);
	return ret;
}

int run_main(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "require", LONG_ONLY, NULL, 0,
		  "End the program if it would go on without the NPU", 0 },
		{ 0 },
	};
	static const struct argp argp = {
		.options = options,
		.parser = parse,
		.args_doc = "PROGRAM [ARG...]",
		.doc = "Runs a llama.cpp or whisper.cpp program with its matmuls on the NPU.\v"
		       "Settings, in the environment:\n"
		       "  GGML_ORK_PRECISION=fp16  Closer than int8, at twice the memory\n"
		       "  GGML_ORK_PRECISION=int4  Half the memory, from a Q8_0 or 16-bit file, with:\n"
		       "  GGML_ORK_IMATRIX=FILE    The model's importance matrix, from llama-imatrix\n"
		       "  GGML_ORK_DECODE=cpu|npu  Where to generate; by default where it is faster",
	};
	char backend[PATH_MAX], loader[PATH_MAX], **command = NULL;
	const char *directory;
	int status;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &command);
	if (find_backend(backend))
		return EXIT_FAILURE;
	if (setenv(RUN_BACKEND, backend, true) || unsetenv("GGML_BACKEND_PATH"))
		return cli_fail("cannot set the environment: %s", strerror(errno));
	directory = dirname(backend);
	if (!resolve(directory, LOADER, loader))
		return cli_fail("%s has no " LOADER ", which 'make' builds", directory);
	if (strpbrk(directory, ":;"))
		return cli_fail("cannot load from %s: it has a colon or a semicolon", directory);
	/* A script may replace LD_LIBRARY_PATH, but LD_PRELOAD cannot hold a path with a space. */
	if (strchr(loader, ' ')
		    ? append_to("LD_LIBRARY_PATH", directory) || append_to("LD_PRELOAD", LOADER)
		    : append_to("LD_PRELOAD", loader))
		return cli_fail("cannot set the environment: %s", strerror(errno));

	signal(SIGXFSZ, SIG_DFL);
	execvp(command[0], command);
	status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	cli_fail("%s: %s", command[0], strerror(errno));
	return status;
}
