// SPDX-License-Identifier: MIT
/* Puts the kernel's refusals and verdicts into words. */
#include "device/device.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/util.h"

#define SHARED_CAUSE                                                                          \
	"another program has rknpu open, and batched int4 would reset the NPU under it. Use " \
	"another form, or stop that program; `ork info` names it"

/* Returns the code. */
__attribute__((format(printf, 2, 3))) static int append(struct ork_error *err, const char *format,
							...)
{
	size_t used = strlen(err->message);
	va_list args;

	va_start(args, format);
	vsnprintf(err->message + used, sizeof(err->message) - used, format, args);
	va_end(args);
	return err->code;
}

int ork_fail_errno(struct ork_error *err, int code, const char *action)
{
	const char *cause = strerror(-code);

	if (code == -ENOTRECOVERABLE)
		cause = "the NPU is dead, having failed three probe jobs in a row. Later "
			"calls test it again; if it stays dead, power-cycle the board";
	else if (code == -ENODEV)
		cause = "the device is gone, as ork_npu or rknpu was unbound. Open it again";
	else if (code == -ECHILD)
		cause = "this process inherited the device through fork(). Open one of its own";
	else if (code == -ETIMEDOUT)
		cause = "another user of rknpu has kept a core or a different address space busy "
			"for too long. Try again; `ork info` names it";
	else if (code == -EUSERS)
		cause = SHARED_CAUSE;
	return ork_fail(err, code, "cannot %s: %s", action, cause);
}

static void append_place(struct ork_error *err, const struct drm_ork_refusal *why)
{
	static const char *const operands[DRM_ORK_OPERANDS] = { "activation", "weight", "output" };

	if (why->core != DRM_ORK_NOWHERE)
		append(err, " core %u", why->core);
	if (why->task != DRM_ORK_NOWHERE)
		append(err, " task %u", why->task);
	if (why->reg != DRM_ORK_NOWHERE)
		append(err, " register 0x%04x", why->reg);
	for (int i = 0; i < DRM_ORK_OPERANDS; i++)
		if (why->reg == ork_operand_reg(i))
			append(err, " (%s)", operands[i]);
	if (why->slot != DRM_ORK_NOWHERE)
		append(err, " slot %u", why->slot);
	if ((why->core & why->task & why->reg & why->slot) != DRM_ORK_NOWHERE)
		append(err, ":");
	append(err, " ");
}

static int append_dimension(struct ork_error *err, const char *name, const char *alignment,
			    const struct drm_ork_refusal *why)
{
	if (why->needed > why->present)
		return append(err, "%s is %llu, but this form takes at most %llu", name,
			      why->needed, why->present);
	return append(err, "%s is %llu, but must be a positive %s", name, why->needed, alignment);
}

static int append_reason(struct ork_error *err, const struct drm_ork_refusal *why)
{
	unsigned long long needed = why->needed, present = why->present;

	switch (why->reason) {
	case DRM_ORK_REFUSED_CORES:
		return append(err, "it uses %llu cores, but the device offers %llu", needed,
			      present);
	case DRM_ORK_REFUSED_EMPTY_CORE:
		return append(err, "no tasks; a chain fills the cores from core 0 up");
	case DRM_ORK_REFUSED_TASKS:
		return append(err, "%llu tasks, but a core takes at most %llu; split the chain",
			      needed, present);
	case DRM_ORK_REFUSED_SLOTS:
		return append(err, "%llu slots, but a chain has at most %llu", needed, present);
	case DRM_ORK_REFUSED_CHAINS:
		return append(err, "an open device holds at most %llu chains; destroy some",
			      present);
	case DRM_ORK_REFUSED_LENGTH:
		return append(err, "the program has %llu words, not %llu", present, needed);
	case DRM_ORK_REFUSED_FORM:
		return append(err, "the program has no known form");
	case DRM_ORK_REFUSED_MIXED_FORMS:
		return append(err,
			      "its form differs from the first task's; use a chain for each form");
	case DRM_ORK_REFUSED_K:
		return append_dimension(err, "K", "multiple of 32", why);
	case DRM_ORK_REFUSED_N:
		return append_dimension(err, "N", "multiple of 16 (fp16), 32 (int8) or 64 (int4)",
					why);
	case DRM_ORK_REFUSED_ROWS:
		return append_dimension(
			err, "the row count",
			"number that suits the form: 1 or a multiple of 4 for fp16-native, "
			"a multiple of 8 for int4-panel",
			why);
	case DRM_ORK_REFUSED_DATA_BANKS:
		return append(
			err,
			"the rows need %llu on-chip entries, but their banks hold %llu; use fewer rows",
			needed, present);
	case DRM_ORK_REFUSED_BANK_SPLIT:
		return append(
			err,
			"the weights need %llu on-chip banks, but the rows leave %llu; use fewer rows",
			needed, present);
	case DRM_ORK_REFUSED_WORD:
		return append(err, "the word is 0x%016llx, but must be 0x%016llx", present, needed);
	case DRM_ORK_REFUSED_SLOT_ROLE:
		return append(err, "the slot is both read and written; give the output its own");
	case DRM_ORK_REFUSED_ALIGNMENT:
		return append(err, "offset %llu is not a multiple of %llu", present, needed);
	case DRM_ORK_REFUSED_OVERLAP:
		return append(err, "the output overlaps another one");
	case DRM_ORK_REFUSED_BINDINGS:
		return append(err, "the chain has %llu slots, but the job has %llu bindings",
			      needed, present);
	case DRM_ORK_REFUSED_HANDLE:
		return append(err, "the handle names no buffer of this open device");
	case DRM_ORK_REFUSED_DIRECTION:
		return append(
			err,
			"an output needs a DRM_ORK_BUFFER_OUTPUT buffer, and an input a plain one");
	case DRM_ORK_REFUSED_SPACE:
		return append(
			err,
			"the buffer is in address space %llu, but the job's others are in %llu",
			present, needed);
	case DRM_ORK_REFUSED_EXTENT:
		return append(err, "the buffer is %llu bytes short (%llu needed, %llu present)",
			      needed - present, needed, present);
	case DRM_ORK_REFUSED_IN_FLIGHT:
		return append(err, "an uncollected job holds this output; drain that job first");
	case DRM_ORK_REFUSED_JOBS:
		return append(err, "at most %llu jobs may be uncollected; drain one first",
			      present);
	case DRM_ORK_REFUSED_SHARED:
		return append(err, SHARED_CAUSE);
	default:
		return append(err, "%s (reason %u, which a newer libork can explain)",
			      strerror(-err->code), why->reason);
	}
}

int ork_fail_refusal(struct ork_error *err, int code, const struct drm_ork_refusal *why,
		     const char *action)
{
	if (!err || why->reason == DRM_ORK_REFUSED_NONE)
		return ork_fail_errno(err, code, action);
	ork_fail(err, code, "cannot %s:", action);
	append_place(err, why);
	return append_reason(err, why);
}

static const char *miss_cause(uint32_t miss)
{
	if (miss == DRM_ORK_MISS_OUTPUT)
		return "rknpu reported success, but output is missing";
	if (miss == DRM_ORK_MISS_TIMEOUT)
		return "the NPU gave no interrupt in time";
	return "rknpu failed it, as it does when another program resets the NPU";
}

/* Names each core's first hole. */
static void append_holes(struct ork_error *err, const struct ork_job *job,
			 const uint32_t *task_count)
{
	uint32_t first = 0;

	for (int core = 0; core < DRM_ORK_MAX_CORES; first += task_count[core++]) {
		uint32_t task = job->frontier[core], index = first + task;

		if (task >= task_count[core])
			continue;
		append(err, "; core %d task %u of %u did not land", core, task, task_count[core]);
		if (job->counts && index < job->count_capacity)
			append(err, " (%u of %u atoms)", job->counts[index].landed,
			       job->counts[index].total);
	}
}

int ork_fail_verdict(struct ork_error *err, int code, const struct ork_job *job,
		     const uint32_t *task_count)
{
	if (!err)
		return code;
	switch (code) {
	case -EIO:
		ork_fail(err, code, "the job failed after %u rerun%s: %s", job->attempt,
			 job->attempt == 1 ? "" : "s", miss_cause(job->miss));
		append_holes(err, job, task_count);
		return append(err, ". The NPU has been reset; if this repeats, run `ork doctor`");
	case -EINPROGRESS:
		return ork_fail(err, code, "the job has no verdict yet: drain it again");
	case -ETIME:
		return ork_fail(err, code, "the deadline passed before the verdict: drain again");
	case -ENOENT:
		return ork_fail(err, code, "job %llu was never submitted, or is already collected",
				(unsigned long long)job->id);
	default:
		return ork_fail_errno(err, code, "complete the job");
	}
}
