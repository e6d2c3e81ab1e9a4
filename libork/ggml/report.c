// SPDX-License-Identifier: MIT
/* What the user is told. */
#include <inttypes.h>

#include "../tools/run.h"
#include "backend.h"

#define MIB 1048576.0

/* Since they were last said. */
static struct {
	size_t taken, left;
	uint64_t taken_bytes, left_bytes;
	int64_t microseconds;
	bool growing;
	char reason[sizeof(struct ork_error) + 80];
} weights;

static uint64_t jobs, reruns;
static bool failing;
static char why_idle[sizeof(weights.reason)];

/* Not through ggml's log, which programs hide. */
void report_no_npu(const char *reason)
{
	if (strcmp(why_idle, reason) != 0)
		fprintf(stderr, "ork: not using the NPU: %s\n", reason);
	snprintf(why_idle, sizeof(why_idle), "%s", reason);
	end_if_required();
}

void report_failure(const char *reason)
{
	if (!failing)
		fprintf(stderr, "ork: the CPU takes over until the NPU works again: %s\n", reason);
	failing = true;
	end_if_required();
}

/* Once more, since Python's packages close standard error while they load a model. */
__attribute__((destructor)) static void say_if_idle(void)
{
	if (!npu.has_run && !failing && *why_idle)
		fprintf(stderr, "ork: ran no job: %s\n", why_idle);
}

void report_taken(size_t count, uint64_t bytes, int64_t microseconds)
{
	weights.taken += count;
	weights.taken_bytes += bytes;
	weights.microseconds += microseconds;
	weights.growing = true;
}

void report_left(const struct ggml_tensor *weight, const char *reason)
{
	if (!weights.left++)
		snprintf(weights.reason, sizeof(weights.reason), "'%s': %s", weight->name, reason);
	weights.left_bytes += ggml.nbytes(weight);
	weights.growing = true;
}

void report_run(const struct ork_report *report)
{
	jobs += report->submits;
	reruns += report->reruns;
	if (failing)
		fputs("ork: the NPU works again\n", stderr);
	npu.has_run = true;
	failing = false;
}

static void say_weights(void)
{
	if (weights.taken)
		say("took %zu weights, %.1f MiB as %s; packed in %.1f s", weights.taken,
		    (double)weights.taken_bytes / MIB, npu.weight_bytes == 1 ? "int8" : "fp16",
		    (double)weights.microseconds / SECOND_US);
	if (weights.left && !weights.taken && !npu.has_run)
		report_no_npu(weights.reason);
	else if (weights.left)
		say("%zu weights, %.1f MiB, stay on the CPU: %s", weights.left,
		    (double)weights.left_bytes / MIB, weights.reason);
	memset(&weights, 0, sizeof(weights));
}

void report_graph(void)
{
	if (!weights.growing)
		say_weights();
	weights.growing = false;
}

void report_open(void)
{
	if (!*why_idle)
		strcpy(why_idle,
		       "the CPU was faster for all the work; GGML_ORK_DECODE=npu overrides");
}

void report_close(void)
{
	say_weights();
	if (jobs)
		say("ran %" PRIu64 " jobs, with %" PRIu64 " reruns to recover", jobs, reruns);
	jobs = 0;
	reruns = 0;
}
