// SPDX-License-Identifier: MIT
/* These applications ask for no error text, so every cause goes to stderr. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "compat.h"

/* The interface has these for the process, not for a context. */
static atomic_long runs, reruns, device_failures;
static atomic_uint_least64_t setup_ns, device_ns, other_ns;

int ork_compat_fail(const char *call, int rc, const char *format, ...)
{
	char cause[sizeof(struct ork_error)];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	fprintf(stderr, "libork: %s: %s\n", call, cause);
	return rc;
}

int ork_compat_fail_native(const char *call, const struct ork_error *err)
{
	int rc = RC_FAILED;

	switch (-err->code) {
	case EINVAL:
	case E2BIG:
	case EBADMSG:
	case ENOBUFS:
		rc = RC_ARGUMENT;
		break;
	case ERANGE:
		break;
	default:
		device_failures++;
	}
	return ork_compat_fail(call, rc, "%s", err->message);
}

void *ork_compat_alloc(const char *call, size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		ork_compat_fail(call, RC_FAILED, "no memory for %zu x %zu bytes", count, size);
	return memory;
}

int ork_compat_check_pointer(const char *call, const char *name, const void *pointer)
{
	return pointer ? 0 : ork_compat_fail(call, RC_ARGUMENT, "%s is NULL", name);
}

int ork_compat_check_device(const char *call, const ork_npu *ctx)
{
	if (ork_compat_check_pointer(call, "the context", ctx))
		return RC_ARGUMENT;
	if (!ctx->native)
		return ork_compat_fail(call, RC_UNSUPPORTED, "an offline context cannot run");
	return 0;
}

int ork_compat_check_size(const char *call, const char *name, int size)
{
	if (size < 1)
		return ork_compat_fail(call, RC_ARGUMENT, "%s is %d, below 1", name, size);
	return 0;
}

uint64_t ork_compat_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void ork_compat_account(uint64_t start_ns, uint64_t checked_ns, const struct ork_report *report)
{
	uint64_t running_ns = ork_compat_now_ns() - checked_ns;

	runs++;
	reruns += report->reruns;
	setup_ns += checked_ns - start_ns;
	device_ns += report->device_ns;
	if (running_ns > report->device_ns)
		other_ns += running_ns - report->device_ns;
}

void ork_npu_run_timing(double *setup, double *submit, double *copy, long *n)
{
	if (setup)
		*setup = (double)setup_ns / 1000;
	if (submit)
		*submit = (double)device_ns / 1000;
	if (copy)
		*copy = (double)other_ns / 1000;
	if (n)
		*n = runs;
}

long ork_io_failures(void)
{
	return device_failures;
}

long ork_io_expected_failures(void)
{
	return reruns;
}
