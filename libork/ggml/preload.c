// SPDX-License-Identifier: MIT
/*
 * What `ork run` preloads. A program whose backends are linked in may never look at
 * GGML_BACKEND_PATH, so this loads the backend for it. It needs none of ggml's headers.
 */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Weak, since the command may be a shell or another wrapper. */
__attribute__((weak)) size_t ggml_backend_reg_count(void);
__attribute__((weak)) void *ggml_backend_load(const char *path);

__attribute__((constructor)) static void load_backend(void)
{
	const char *path = getenv("GGML_BACKEND_PATH"), *name = program_invocation_short_name;

	if (!ggml_backend_load) {
		if (!strncmp(name, "llama-", 6) || !strncmp(name, "whisper-", 8))
			warnx("ggml is no shared library in this program, so it cannot use the NPU; "
			      "build it with -DBUILD_SHARED_LIBS=ON");
		return;
	}
	/* With none yet, the program loads them all itself, but only if it still finds none. */
	if (path && ggml_backend_reg_count())
		ggml_backend_load(path);
}
