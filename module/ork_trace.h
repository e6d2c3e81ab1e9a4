/* SPDX-License-Identifier: GPL-2.0-only */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ork_npu

#if !defined(ORK_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define ORK_TRACE_H

#include <linux/tracepoint.h>

#include "ork_npu_drm.h"

TRACE_EVENT(ork_submit,
	TP_PROTO(u64 client, u64 job, u32 tasks),
	TP_ARGS(client, job, tasks),
	TP_STRUCT__entry(
		__field(u64, client)
		__field(u64, job)
		__field(u32, tasks)
	),
	TP_fast_assign(
		__entry->client = client;
		__entry->job = job;
		__entry->tasks = tasks;
	),
	TP_printk("client=%llu job=%llu tasks=%u",
		  __entry->client, __entry->job, __entry->tasks)
);

TRACE_EVENT(ork_kick,
	TP_PROTO(u32 form, u32 space, u32 lists, u32 attempt),
	TP_ARGS(form, space, lists, attempt),
	TP_STRUCT__entry(
		__field(u32, form)
		__field(u32, space)
		__field(u32, lists)
		__field(u32, attempt)
	),
	TP_fast_assign(
		__entry->form = form;
		__entry->space = space;
		__entry->lists = lists;
		__entry->attempt = attempt;
	),
	TP_printk("form=%u space=%u lists=%#x attempt=%u",
		  __entry->form, __entry->space, __entry->lists, __entry->attempt)
);

TRACE_EVENT(ork_miss,
	TP_PROTO(u32 miss, int vendor_error, u32 attempt),
	TP_ARGS(miss, vendor_error, attempt),
	TP_STRUCT__entry(
		__field(u32, miss)
		__field(int, vendor_error)
		__field(u32, attempt)
	),
	TP_fast_assign(
		__entry->miss = miss;
		__entry->vendor_error = vendor_error;
		__entry->attempt = attempt;
	),
	TP_printk("miss=%u vendor_error=%d attempt=%u",
		  __entry->miss, __entry->vendor_error, __entry->attempt)
);

TRACE_EVENT(ork_reset,
	TP_PROTO(u32 tries),
	TP_ARGS(tries),
	TP_STRUCT__entry(
		__field(u32, tries)
	),
	TP_fast_assign(
		__entry->tries = tries;
	),
	TP_printk("tries=%u",
		  __entry->tries)
);

TRACE_EVENT(ork_verdict,
	TP_PROTO(u64 client, u64 job, int verdict, u32 attempt),
	TP_ARGS(client, job, verdict, attempt),
	TP_STRUCT__entry(
		__field(u64, client)
		__field(u64, job)
		__field(int, verdict)
		__field(u32, attempt)
	),
	TP_fast_assign(
		__entry->client = client;
		__entry->job = job;
		__entry->verdict = verdict;
		__entry->attempt = attempt;
	),
	TP_printk("client=%llu job=%llu verdict=%d attempt=%u",
		  __entry->client, __entry->job, __entry->verdict, __entry->attempt)
);

TRACE_EVENT(ork_refusal,
	TP_PROTO(u64 client, const struct drm_ork_refusal *why),
	TP_ARGS(client, why),
	TP_STRUCT__entry(
		__field(u64, client)
		__field(u32, reason)
		__field(int, core)
		__field(int, task)
		__field(int, slot)
		__field(u64, needed)
		__field(u64, present)
	),
	TP_fast_assign(
		__entry->client = client;
		__entry->reason = why->reason;
		__entry->core = why->core;
		__entry->task = why->task;
		__entry->slot = why->slot;
		__entry->needed = why->needed;
		__entry->present = why->present;
	),
	TP_printk("client=%llu reason=%u core=%d task=%d slot=%d needed=%llu present=%llu",
		  __entry->client, __entry->reason, __entry->core, __entry->task,
		  __entry->slot, __entry->needed, __entry->present)
);

#endif /* ORK_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE ork_trace
#include <trace/define_trace.h>
