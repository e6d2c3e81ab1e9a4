/* SPDX-License-Identifier: GPL-2.0-only */
/* Which whole models are measured, from which files, and how. */
#ifndef MODEL_CASES_H
#define MODEL_CASES_H

#include "graph.h"

#define MAX_SETTINGS 4
#define MAX_TASKS 5

/* A prompt of that many tokens, or the decoding of the token that makes it that many. */
struct task {
	bool decodes;
	uint32_t tokens;
};

struct setup {
	const char *name;
	const struct architecture *architecture;
	const struct file_type *file;
	const char *device; /* as llama.cpp's -dev names it */
	const char *settings[MAX_SETTINGS]; /* the backend's, each as NAME=VALUE */
	struct task tasks[MAX_TASKS];
	bool calibrated; /* it is given an importance matrix */
	bool crowded; /* the memory has no room beside its file */
	bool large; /* too much so for most boards: it runs only when it is named */
};

/* Ends with one that has no name. */
extern const struct setup setups[];

#endif /* MODEL_CASES_H */
