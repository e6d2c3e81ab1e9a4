// SPDX-License-Identifier: MIT
/* Puts the kernel's refusals and verdicts into words. */
#include "device/device.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/util.h"

#define SHARED_CAUSE                                                                          \
	"another program has rknpu open, and batched int4 would reset the NPU under it. Use " \
	"another form, or stop that program; `ork info` names it"

__attribute__((format(printf, 2, 3))) static void append(struct ork_error *err, const char *format,
							 ...)
{
	size_t used = strlen(err->message);
	va_list args;

	va_start(args, format);
	vsnprintf(err->message + used, sizeof(err->message) - used, format, args);
	va_end(args);
}

int ork_fail_errno(struct ork_error *err, int code, const char *action)
{
	const char *cause = strerror(-code);

	if (code == -ENOTRECOVERABLE)
		cause = "the NPU is dead, having failed three probe jobs in a row. Opening it "
			"again retries; if it stays dead, power-cycle the board";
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

static void append_dimension(struct ork_error *err, const char *name, const char *alignment,
			     const struct drm_ork_refusal *why)
{
	if (why->needed > why->present)
		append(err, "%s is %llu, but this form takes at most %llu", name, why->needed,
		       why->present);
	else
		append(err, "%s is %llu, but must be a positive %s", name, why->needed, alignment);
}

static void append_reason(struct ork_error *err, const struct drm_ork_refusal *why)
{
	unsigned long long needed = why->needed, present = why->present;

	switch (why->reason) {
	case DRM_ORK_REFUSED_CORES:
		append(err, "it uses %llu cores, but the device offers %llu", needed, present);
		break;
	case DRM_ORK_REFUSED_EMPTY_CORE:
		append(err, "no tasks; a chain fills the cores from core 0 up");
		break;
	case DRM_ORK_REFUSED_TASKS:
		append(err, "%llu tasks, but a core takes at most %llu; split the chain", needed,
		       present);
		break;
	case DRM_ORK_REFUSED_SLOTS:
		append(err, "%llu slots, but a chain has at most %llu", needed, present);
		break;
	case DRM_ORK_REFUSED_CHAINS:
		append(err, "an open device holds at most %llu chains; destroy some", present);
		break;
	case DRM_ORK_REFUSED_LENGTH:
		append(err, "the program has %llu words, not %llu", present, needed);
		break;
	case DRM_ORK_REFUSED_FORM:
		append(err, "the program has no known form");
		break;
	case DRM_ORK_REFUSED_MIXED_FORMS:
		append(err, "its form differs from the first task's; use a chain for each form");
		break;
	case DRM_ORK_REFUSED_K:
		append_dimension(err, "K", "multiple of 32", why);
		break;
	case DRM_ORK_REFUSED_N:
		append_dimension(err, "N", "multiple of 16 (fp16), 32 (int8) or 64 (int4)", why);
		break;
	case DRM_ORK_REFUSED_ROWS:
		append_dimension(
			err, "the row count",
			"number that suits the form: 1 or a multiple of 4 for fp16-native, "
			"a multiple of 8 for int4-panel",
			why);
		break;
	case DRM_ORK_REFUSED_DATA_BANKS:
		append(err,
		       "the rows need %llu on-chip entries, but their banks hold %llu; use fewer rows",
		       needed, present);
		break;
	case DRM_ORK_REFUSED_BANK_SPLIT:
		append(err,
		       "the weights need %llu on-chip banks, but the rows leave %llu; use fewer rows",
		       needed, present);
		break;
	case DRM_ORK_REFUSED_WORD:
		append(err, "the word is 0x%016llx, but must be 0x%016llx", present, needed);
		break;
	case DRM_ORK_REFUSED_SLOT_ROLE:
		append(err, "the slot is both read and written; give the output its own");
		break;
	case DRM_ORK_REFUSED_ALIGNMENT:
		append(err, "offset %llu is not a multiple of %llu", present, needed);
		break;
	case DRM_ORK_REFUSED_OVERLAP:
		append(err, "the output overlaps another one");
		break;
	case DRM_ORK_REFUSED_BINDINGS:
		append(err, "the chain has %llu slots, but the job has %llu bindings", needed,
		       present);
		break;
	case DRM_ORK_REFUSED_HANDLE:
		append(err, "the handle names no buffer of this open device");
		break;
	case DRM_ORK_REFUSED_DIRECTION:
		append(err,
		       "an output needs a DRM_ORK_BUFFER_OUTPUT buffer, and an input a plain one");
		break;
	case DRM_ORK_REFUSED_SPACE:
		append(err, "the buffer is in address space %llu, but the job's others are in %llu",
		       present, needed);
		break;
	case DRM_ORK_REFUSED_EXTENT:
		append(err, "the buffer is %llu bytes short (%llu needed, %llu present)",
		       needed - present, needed, present);
		break;
	case DRM_ORK_REFUSED_IN_FLIGHT:
		append(err, "an uncollected job holds this output; drain that job first");
		break;
	case DRM_ORK_REFUSED_JOBS:
		append(err, "at most %llu jobs may be uncollected; drain one first", present);
		break;
	case DRM_ORK_REFUSED_SHARED:
		append(err, SHARED_CAUSE);
		break;
	default:
		append(err, "%s (reason %u, which a newer libork can explain)",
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
	append_reason(err, why);
	return code;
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
		append(err, ". The NPU has been reset; if this repeats, run `ork doctor`");
		return code;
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
