// SPDX-License-Identifier: MIT
/* ork dump: which tasks of a failed job landed. */
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "coredump.h"

/* The kernel keeps at most one dump for each device. */
static bool find_pending(char *path, size_t size)
{
	bool found = false;
	glob_t entries;

	if (glob("/sys/class/devcoredump/devcd*", 0, NULL, &entries))
		return false;
	for (size_t i = 0; i < entries.gl_pathc && !found; i++) {
		char device[PATH_MAX];

		snprintf(path, size, "%s/failing_device", entries.gl_pathv[i]);
		found = realpath(path, device) && !strcmp(basename(device), DRM_ORK_NAME);
		snprintf(path, size, "%s/data", entries.gl_pathv[i]);
	}
	globfree(&entries);
	return found;
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	if (key != ARGP_KEY_ARG || state->arg_num)
		return ARGP_ERR_UNKNOWN;
	*(char **)state->input = arg;
	return 0;
}

int dump_main(int argc, char **argv)
{
	static const struct argp argp = {
		.parser = parse,
		.args_doc = "[FILE]",
		.doc = "Show which tasks of a failed job landed, from a saved devcoredump or else from "
		       "the one that the kernel holds, which only root may read.",
	};
	char pending[PATH_MAX], *path = pending;
	struct ork_error err;
	FILE *file;
	int ret;

	argp_parse(&argp, argc, argv, 0, NULL, &path);
	if (path == pending && !find_pending(pending, sizeof(pending)))
		return cli_fail(
			"no dump is pending: the kernel keeps one for five minutes after a job "
			"has failed, if it has CONFIG_DEV_COREDUMP");
	file = fopen(path, "rb");
	if (!file)
		return cli_fail("%s: %s%s", path, strerror(errno),
				errno == EACCES && path == pending ? "; run `sudo ork dump`" : "");
	ret = coredump_print(file, stdout, &err);
	fclose(file);
	return ret ? cli_fail("%s: %s", path, err.message) : EXIT_SUCCESS;
}
