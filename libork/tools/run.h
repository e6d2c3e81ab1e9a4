/* SPDX-License-Identifier: MIT */
/* What `ork run` tells the program's process, through the environment. */
#ifndef ORK_TOOLS_RUN_H
#define ORK_TOOLS_RUN_H

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Not GGML_BACKEND_PATH, by which some programs would load the backend a second time. */
#define RUN_BACKEND "ORK_RUN_BACKEND"
#define RUN_REQUIRE "ORK_RUN_REQUIRE"

/* Not exit(), whose destructors would race with the program's other threads. */
static inline void end_if_required(void)
{
	if (!getenv(RUN_REQUIRE))
		return;
	fputs("ork: ending the program, since --require was given\n", stderr);
	_exit(EXIT_FAILURE);
}

#endif /* ORK_TOOLS_RUN_H */
