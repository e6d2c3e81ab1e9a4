// SPDX-License-Identifier: MIT
/* What the user is told. */
#include <inttypes.h>

#include "../tools/run.h"
#include "backend.h"

#define MIB 1048576.0

struct left {
	size_t count;
	uint64_t bytes;
	char reason[sizeof(struct ork_error) + 80]; /* the first's */
};

/* Since they were last said. */
static struct {
	size_t taken;
	uint64_t taken_bytes, int4_bytes;
	int64_t microseconds;
	bool growing;
	struct left to_cpu, expanded;
} weights;

static uint64_t jobs, reruns;
static char why_idle[sizeof(weights.to_cpu.reason)];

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
	if (!npu.failing)
		fprintf(stderr, "ork: the CPU takes over until the NPU works again: %s\n", reason);
	npu.failing = true;
	end_if_required();
}

/* Once more, since Python's packages close standard error while they load a model. */
__attribute__((destructor)) static void say_if_idle(void)
{
	if (!npu.has_run && !npu.failing && *why_idle)
		fprintf(stderr, "ork: ran no job: %s\n", why_idle);
}

void report_no_int4(const char *reason)
{
	static char said[sizeof(struct ork_error)];

	if (strcmp(said, reason) != 0)
		fprintf(stderr, "ork: not using int4: %s\n", reason);
	snprintf(said, sizeof(said), "%s", reason);
}

void report_taken(size_t count, int64_t microseconds)
{
	weights.taken += count;
	weights.microseconds += microseconds;
	weights.growing = true;
}

void report_layer(const struct ork_linear *layer)
{
	struct ork_linear_info info;

	ork_linear_describe(layer, &info);
	weights.taken_bytes += info.resident_bytes;
	weights.int4_bytes += info.precision == ORK_PRECISION_INT4 ? info.resident_bytes : 0;
}

void report_left(const struct ggml_tensor *weight, bool expands, const char *reason)
{
	struct left *left = expands ? &weights.expanded : &weights.to_cpu;

	if (!left->count++)
		snprintf(left->reason, sizeof(left->reason), "'%s': %s", weight->name, reason);
	left->bytes += ggml.nbytes(weight);
	weights.growing = true;
}

void report_run(const struct ork_report *report)
{
	jobs += report->submits;
	reruns += report->reruns;
	if (npu.failing)
		fputs("ork: the NPU works again\n", stderr);
	npu.has_run = true;
	npu.failing = false;
}

static void say_left(const struct left *left, const char *fate)
{
	if (left->count)
		say("%zu weights, %.1f MiB, %s: %s", left->count, (double)left->bytes / MIB, fate,
		    left->reason);
}

static void say_weights(void)
{
	char as[64];

	snprintf(as, sizeof(as), "as int4, but for %.1f as int8",
		 (double)(weights.taken_bytes - weights.int4_bytes) / MIB);
	if (weights.taken)
		say("took %zu weights, %.1f MiB %s; packed in %.1f s", weights.taken,
		    (double)weights.taken_bytes / MIB,
		    weights.int4_bytes	    ? as
		    : npu.weight_bytes == 1 ? "as int8"
					    : "as fp16",
		    (double)weights.microseconds / SECOND_US);
	say_left(&weights.expanded, "stay on the CPU, but are expanded for long prompts");
	if (weights.to_cpu.count && !weights.taken && !weights.expanded.count && !npu.has_run)
		report_no_npu(weights.to_cpu.reason);
	else
		say_left(&weights.to_cpu, "stay on the CPU");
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
