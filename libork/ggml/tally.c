// SPDX-License-Identifier: MIT
#include "tally.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "npu.h"

#define MIB (1024.0 * 1024.0)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
	size_t taken, left;
	uint64_t taken_bytes, left_bytes;
	int64_t microseconds;
	char reason[sizeof(struct ork_error) + GGML_MAX_NAME];
} weights;

static struct {
	unsigned int instances;
	uint64_t jobs, reruns;
	bool dry;
} runs;

void tally_taken(uint64_t bytes, int64_t microseconds)
{
	pthread_mutex_lock(&lock);
	weights.taken++;
	weights.taken_bytes += bytes;
	weights.microseconds += microseconds;
	pthread_mutex_unlock(&lock);
}

void tally_left(const struct ggml_tensor *tensor, const char *reason)
{
	pthread_mutex_lock(&lock);
	if (!weights.left++)
		snprintf(weights.reason, sizeof(weights.reason), "%s%s%s", tensor->name,
			 *tensor->name ? ": " : "", reason);
	weights.left_bytes += ggml_nbytes(tensor);
	pthread_mutex_unlock(&lock);
}

void tally_run(const struct ork_report *report)
{
	pthread_mutex_lock(&lock);
	runs.jobs += report->submits;
	runs.reruns += report->reruns;
	pthread_mutex_unlock(&lock);
}

void tally_dry_run(void)
{
	pthread_mutex_lock(&lock);
	runs.dry = true;
	pthread_mutex_unlock(&lock);
}

void tally_say_weights(void)
{
	pthread_mutex_lock(&lock);
	if (weights.taken)
		say("took %zu weights, %.1f MiB as %s, for %s; packed in %.1f s, %.1f s a GB",
		    weights.taken, (double)weights.taken_bytes / MIB,
		    npu.precision == ORK_PRECISION_FP16 ? "fp16" : "int8",
		    npu.cpu_decodes ? "prompts only" : "prompts and decoding",
		    (double)weights.microseconds / 1e6,
		    (double)weights.microseconds * 1e3 / (double)weights.taken_bytes);
	if (weights.left)
		say("%zu weights, %.1f MiB, stay on the CPU: %s", weights.left,
		    (double)weights.left_bytes / MIB, weights.reason);
	memset(&weights, 0, sizeof(weights));
	pthread_mutex_unlock(&lock);
}

void tally_open(void)
{
	tally_say_weights();
	pthread_mutex_lock(&lock);
	runs.instances++;
	runs.dry = false;
	pthread_mutex_unlock(&lock);
}

void tally_close(void)
{
	tally_say_weights();
	pthread_mutex_lock(&lock);
	if (!--runs.instances) {
		if (runs.jobs)
			say("ran %" PRIu64 " jobs, with %" PRIu64 " reruns to recover", runs.jobs,
			    runs.reruns);
		else if (!runs.dry)
			say("ran no job: the program gave the NPU no %s",
			    npu.cpu_decodes ? "prompt long enough for GGML_ORK_DECODE=cpu"
					    : "matmul on a weight that it holds");
		memset(&runs, 0, sizeof(runs));
	}
	pthread_mutex_unlock(&lock);
}
