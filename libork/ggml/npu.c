// SPDX-License-Identifier: MIT
/* The settings, and the one context, which is opened anew some time after it has failed. */
#include <pthread.h>

#include "backend.h"

/* A try on a dead NPU holds a request up for seconds, so the pauses double. */
#define FIRST_PAUSE_US (5 * SECOND_US)
#define LAST_PAUSE_US (640 * SECOND_US)

struct npu npu;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t pause_us, retry_us;

void npu_lock(void)
{
	pthread_mutex_lock(&lock);
}

void npu_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

/* 0 if it is not set, from 1 on for the @values, which NULL ends, and -1 for another. */
static int setting(const char *name, const char *const *values, const char *choices,
		   struct ork_error *err)
{
	const char *value = getenv(name) ?: "";

	for (int i = 0; values[i]; i++)
		if (!strcmp(value, values[i]))
			return i + 1;
	return !*value || fail(err, "%s is '%s'; set it to %s", name, value, choices) ? 0 : -1;
}

bool npu_open(struct ork_error *err)
{
	static const char *const precisions[] = { "int8", "fp16", "int4", NULL };
	static const char *const places[] = { "npu", "cpu", NULL };
	int precision = setting("GGML_ORK_PRECISION", precisions, "int8, fp16 or int4", err);
	int decode = setting("GGML_ORK_DECODE", places, "npu or cpu", err);

	if (precision < 0 || decode < 0 || ork_context_create(NULL, &npu.context, err))
		return false;
	npu.precision = precision == 2 ? ORK_PRECISION_FP16 : ORK_PRECISION_INT8;
	npu.weight_bytes = precision == 2 ? 2 : 1;
	npu.int4 = precision == 3;
	npu.decode = decode;
	pthread_atfork(npu_lock, npu_unlock, npu_unlock);
	return true;
}

static void pause_longer(void)
{
	int64_t now = ggml.time_us();
	bool again = pause_us && now < retry_us + LAST_PAUSE_US;

	pause_us = again ? MIN(2 * pause_us, LAST_PAUSE_US) : FIRST_PAUSE_US;
	retry_us = now + pause_us;
}

bool npu_ready(void)
{
	if (!npu.context && ggml.time_us() >= retry_us &&
	    ork_context_create(NULL, &npu.context, NULL))
		pause_longer();
	return npu.context;
}

void npu_lose(const char *reason)
{
	report_failure(reason);
	ork_context_destroy(npu.context);
	npu.context = NULL;
	pause_longer();
}
