// SPDX-License-Identifier: MIT
#include "npu.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct npu npu;

int npu_fail(struct ork_error *err, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	err->code = code;
	return code;
}

static int read_setting(const char *name, const char *usual, const char *other, bool *is_other,
			struct ork_error *err)
{
	const char *value = getenv(name) ?: "";

	*is_other = !strcmp(value, other);
	if (*is_other || !*value || !strcmp(value, usual))
		return 0;
	return npu_fail(err, -EINVAL, "%s is '%s'; set it to %s or %s", name, value, usual, other);
}

int npu_open(struct ork_error *err)
{
	bool fp16;

	if (npu.context)
		return 0;
	if (read_setting("GGML_ORK_PRECISION", "int8", "fp16", &fp16, err) ||
	    read_setting("GGML_ORK_DECODE", "npu", "cpu", &npu.cpu_decodes, err))
		return err->code;
	npu.precision = fp16 ? ORK_PRECISION_FP16 : ORK_PRECISION_INT8;
	return ork_context_create(NULL, &npu.context, err);
}

/* OpenMP, because ggml's CPU backend has its threads there: two pools would spin in turn. */
static void parallel_for(void *pool, size_t count, void (*work)(void *arg, size_t i), void *arg)
{
#pragma omp parallel for schedule(dynamic) num_threads(*(int *)pool) if (count > 1)
	for (size_t i = 0; i < count; i++)
		work(arg, i);
}

struct ork_threads npu_threads(int *count)
{
	return (struct ork_threads){ .parallel_for = parallel_for, .pool = count };
}
