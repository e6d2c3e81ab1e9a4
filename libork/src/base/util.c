// SPDX-License-Identifier: MIT
#include "base/util.h"

#include <stdarg.h>
#include <stdio.h>

int ork_fail(struct ork_error *err, int code, const char *format, ...)
{
	va_list args;

	if (!err)
		return code;
	err->code = code;
	va_start(args, format);
	vsnprintf(err->message, sizeof(err->message), format, args);
	va_end(args);
	return code;
}

int ork_fail_item(struct ork_error *err, const struct ork_error *cause, const char *kind, size_t i,
		  size_t count)
{
	if (count == 1)
		return ork_fail(err, cause->code, "%s", cause->message);
	return ork_fail(err, cause->code, "%s %zu: %s", kind, i, cause->message);
}

struct checked_work {
	int (*work)(void *arg, size_t i, struct ork_error *err);
	void *arg;
	struct ork_error *errors;
};

static void work_checked(void *arg, size_t i)
{
	const struct checked_work *checked = arg;

	checked->errors[i].code = checked->work(checked->arg, i, &checked->errors[i]);
}

int ork_spread_checked(const struct ork_threads *threads, size_t count,
		       int (*work)(void *arg, size_t i, struct ork_error *err), void *arg,
		       struct ork_error *err)
{
	struct ork_error errors[ORK_MAX_SHARES];

	ork_spread(threads, count, work_checked, &(struct checked_work){ work, arg, errors });
	for (size_t i = 0; i < count; i++)
		if (errors[i].code)
			return ork_fail_item(err, &errors[i], NULL, 0, 1);
	return 0;
}
