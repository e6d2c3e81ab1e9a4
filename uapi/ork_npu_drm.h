/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR MIT) */
/*
 * The ioctls of ork_npu's render node.
 *
 * Fields are marked "in" or "out". Padding and unknown flags must be zero.
 *
 * Structures grow only at their end, and those that another one embeds only
 * into their padding. A new input comes with a flag, so that an older module
 * refuses it. A new output reads as zero from an older module.
 */
#ifndef ORK_NPU_DRM_H
#define ORK_NPU_DRM_H

#include "drm.h"

#if defined(__cplusplus)
extern "C" {
#endif

#define DRM_ORK_NAME		"ork_npu"

/* Changes only if the interface ever breaks. Also the driver's major version. */
#define DRM_ORK_ABI_VERSION	1

#define DRM_ORK_MAX_CORES	3
#define DRM_ORK_MAX_SPACES	16

/* Mapped after every input buffer, in case the NPU fetches whole banks. */
#define DRM_ORK_INPUT_GUARD	32768

#define DRM_ORK_QUERY		0x00
#define DRM_ORK_BUFFER_CREATE	0x01
#define DRM_ORK_BUFFER_SYNC	0x02
#define DRM_ORK_CHAIN_CREATE	0x03
#define DRM_ORK_CHAIN_DESTROY	0x04
#define DRM_ORK_CHAIN_SUBMIT	0x05
#define DRM_ORK_CHAIN_DRAIN	0x06

#define DRM_IOCTL_ORK_QUERY \
	DRM_IOR(DRM_COMMAND_BASE + DRM_ORK_QUERY, struct drm_ork_query)
#define DRM_IOCTL_ORK_QUERY2 \
	DRM_IOR(DRM_COMMAND_BASE + DRM_ORK_QUERY, struct drm_ork_query2)
#define DRM_IOCTL_ORK_BUFFER_CREATE \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ORK_BUFFER_CREATE, struct drm_ork_buffer_create)
#define DRM_IOCTL_ORK_BUFFER_SYNC \
	DRM_IOW(DRM_COMMAND_BASE + DRM_ORK_BUFFER_SYNC, struct drm_ork_buffer_sync)
#define DRM_IOCTL_ORK_CHAIN_CREATE \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ORK_CHAIN_CREATE, struct drm_ork_chain_create)
#define DRM_IOCTL_ORK_CHAIN_DESTROY \
	DRM_IOW(DRM_COMMAND_BASE + DRM_ORK_CHAIN_DESTROY, struct drm_ork_chain_destroy)
#define DRM_IOCTL_ORK_CHAIN_SUBMIT \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ORK_CHAIN_SUBMIT, struct drm_ork_chain_submit)
#define DRM_IOCTL_ORK_CHAIN_DRAIN \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ORK_CHAIN_DRAIN, struct drm_ork_chain_drain)

enum drm_ork_health {
	DRM_ORK_HEALTHY = 0,
	/*
	 * Three probe jobs in a row failed. Whatever needs the NPU fails with
	 * ENOTRECOVERABLE. Each open() probes again, as does one such call
	 * every 4 to 32 s.
	 */
	DRM_ORK_DEAD = 1,
};

/* Why fewer than DRM_ORK_MAX_CORES cores are on offer. */
enum drm_ork_core_limit {
	DRM_ORK_CORES_ALL = 0,
	DRM_ORK_CORES_ABSENT = 1,	/* the SoC has no more */
	DRM_ORK_CORES_FAULTY = 2,	/* the next one failed its probe job twice */
};

/* All fields are out. */
struct drm_ork_query {
	__u32 abi_version;
	__u32 soc;			/* 3588 or 3583 */
	__u32 vendor_version;		/* rknpu's major * 10000 + minor * 100 + patch */
	__u32 health;			/* enum drm_ork_health */
	__u32 core_count;
	__u32 core_limit;		/* enum drm_ork_core_limit */
	__u32 max_tasks;		/* for each core of a chain */
	__u32 max_slots;		/* for each chain */
	__u32 max_chains;		/* for each open file */
	__u32 max_jobs;			/* uncollected, for each open file */
	__u32 max_reruns;
	__u32 space_count;		/* 1 before rknpu 0.9.8 */
	__u64 max_buffer_size;
	/*
	 * Bytes that buffers may take in each address space, and what all
	 * clients have taken. A buffer takes its size, plus the guard if it is
	 * an input, rounded up to pages. Programs have room of their own, and
	 * count only where they outgrow it; then they give way to a new buffer.
	 */
	__u64 space_size;
	__u64 space_used[DRM_ORK_MAX_SPACES];
	__u32 jobs_pending;		/* queued or running, of all clients */
	__u32 pad;
};

/* Someone else has rknpu's node open, so batched int4 is refused. */
#define DRM_ORK_QUERY_SHARED	(1 << 0)

/* A longer answer to the same ioctl. An older module leaves zeros after @base. */
struct drm_ork_query2 {
	struct drm_ork_query base;
	__u32 forms;			/* a bit for each enum ork_form; 0 is the first four */
	__u32 flags;			/* DRM_ORK_QUERY_* */
	__u32 cores_out;		/* a bit for each core left out after repeated misses */
	__u32 submit_flags;		/* the DRM_ORK_SUBMIT_* known; 0 is the first three */
};

/*
 * The NPU writes this buffer and the client only reads it: a client's store
 * would look like a landed result. Without the flag it is an input buffer.
 */
#define DRM_ORK_BUFFER_OUTPUT	(1 << 0)

/*
 * Creates a zeroed buffer. Map it with MAP_SHARED; free it with
 * DRM_IOCTL_GEM_CLOSE. Fails with E2BIG past max_buffer_size and with ENOSPC
 * if the address space is full.
 */
struct drm_ork_buffer_create {
	__u64 size;			/* in: extents are held to this very byte */
	__u32 space;			/* in */
	__u32 flags;			/* in: DRM_ORK_BUFFER_* */
	__u64 mmap_offset;		/* out */
	__u32 handle;			/* out */
	__u32 pad;
};

/*
 * Seeds a range of an output buffer ahead of time, in whole 64-byte lines. The
 * next submit that binds the buffer uses the seed up, and seeds nothing itself
 * for a slot inside the range. Neighbouring ranges add up, and threads may seed
 * them at once. Fails with EBUSY if a job holds the range.
 */
#define DRM_ORK_SYNC_SEED	(1 << 0)

/*
 * Makes what the CPU wrote to an input buffer visible to the NPU. Weights need
 * this once. Activations do not, as each submit cleans them.
 */
struct drm_ork_buffer_sync {
	__u32 handle;			/* in */
	__u32 flags;			/* in: DRM_ORK_SYNC_* */
	__u64 offset;			/* in */
	__u64 size;			/* in */
};

/* The comments give the errno, and what @needed and @present hold if anything. */
enum drm_ork_reason {
	DRM_ORK_REFUSED_NONE = 0,	/* not refused, or the errno says it all */

	/* CHAIN_CREATE */
	DRM_ORK_REFUSED_CORES = 1,	/* EINVAL: cores used, cores on offer */
	DRM_ORK_REFUSED_EMPTY_CORE = 2,	/* EINVAL: no task, or none below a used core */
	DRM_ORK_REFUSED_TASKS = 3,	/* E2BIG: tasks, max_tasks */
	DRM_ORK_REFUSED_SLOTS = 4,	/* E2BIG: slots, max_slots */
	DRM_ORK_REFUSED_CHAINS = 5,	/* EMFILE: chains, max_chains */
	DRM_ORK_REFUSED_LENGTH = 6,	/* EINVAL: words expected, words given */
	DRM_ORK_REFUSED_FORM = 7,	/* EINVAL: no known program form */
	DRM_ORK_REFUSED_MIXED_FORMS = 8, /* EINVAL: not the form of the first task */
	DRM_ORK_REFUSED_K = 9,		/* EINVAL: K, the form's largest; or unaligned */
	DRM_ORK_REFUSED_N = 10,		/* EINVAL: N, the form's largest; or unaligned */
	DRM_ORK_REFUSED_ROWS = 11,	/* EINVAL: rows, the form's most; or none, or unaligned */
	DRM_ORK_REFUSED_DATA_BANKS = 12, /* EINVAL: entries the rows need, entries there */
	DRM_ORK_REFUSED_BANK_SPLIT = 13, /* EINVAL: weight banks needed, banks left */
	DRM_ORK_REFUSED_WORD = 14,	/* EINVAL: word expected, word given */
	DRM_ORK_REFUSED_SLOT_ROLE = 15,	/* EINVAL: one slot both read and written */

	/* Both */
	DRM_ORK_REFUSED_ALIGNMENT = 16,	/* EINVAL: alignment, offset */
	DRM_ORK_REFUSED_OVERLAP = 17,	/* EINVAL: two outputs share bytes */

	/* CHAIN_SUBMIT */
	DRM_ORK_REFUSED_BINDINGS = 18,	/* EINVAL: slots of the chain, bindings given */
	DRM_ORK_REFUSED_HANDLE = 19,	/* ENOENT: no such buffer */
	DRM_ORK_REFUSED_DIRECTION = 20,	/* EINVAL: input buffer for an output, or reverse */
	DRM_ORK_REFUSED_SPACE = 21,	/* EXDEV: the job's space, this buffer's */
	DRM_ORK_REFUSED_EXTENT = 22,	/* EOVERFLOW: bytes needed, bytes present */
	DRM_ORK_REFUSED_IN_FLIGHT = 23,	/* EBUSY: an uncollected job holds the output */
	DRM_ORK_REFUSED_JOBS = 24,	/* EBUSY: jobs, max_jobs */
	DRM_ORK_REFUSED_SHARED = 25,	/* EUSERS: batched int4, beside another user of rknpu */
};

#define DRM_ORK_NOWHERE		0xffffffffU

/* Why a call was refused. All out; a place that does not apply is DRM_ORK_NOWHERE. */
struct drm_ork_refusal {
	__u32 reason;			/* enum drm_ork_reason */
	__u32 core;
	__u32 task;			/* within the core */
	__u32 reg;			/* register offset */
	__u32 slot;
	__u32 pad;
	__u64 needed;
	__u64 present;
};

enum drm_ork_operand {
	DRM_ORK_ACTIVATION = 0,
	DRM_ORK_WEIGHT = 1,
	DRM_ORK_OUTPUT = 2,
};

#define DRM_ORK_OPERANDS	3

/*
 * One register program, without trailer or reuse bits. Its address registers
 * hold offsets into slots: multiples of 16 for inputs and of 64 for the output.
 * All in.
 */
struct drm_ork_task {
	__u64 words;			/* pointer to __u64[word_count] */
	__u32 word_count;
	__u32 slots[DRM_ORK_OPERANDS];	/* by enum drm_ork_operand */
};

/* Checks and copies each core's programs, which must all have one form. */
struct drm_ork_chain_create {
	__u64 tasks;			/* in: pointer to core 0's tasks, then core 1's, ... */
	__u32 task_stride;		/* in: sizeof(struct drm_ork_task) */
	__u32 task_count[DRM_ORK_MAX_CORES]; /* in */
	__u32 flags;			/* in: none yet */
	__u32 handle;			/* out */
	struct drm_ork_refusal refusal;	/* out */
};

/* Jobs already submitted run on. */
struct drm_ork_chain_destroy {
	__u32 handle;			/* in */
	__u32 pad;
};

/* The part of a buffer that a slot stands for. All in; ignored for an unused slot. */
struct drm_ork_binding {
	__u32 handle;
	__u32 pad;
	__u64 offset;			/* aligned like the slot's operands */
	__u64 size;			/* can only narrow; 0 is to the buffer's end */
};

/* A task's completion count, in 16-byte atoms of output. */
struct drm_ork_count {
	__u32 landed;
	__u32 total;
};

enum drm_ork_miss {
	DRM_ORK_MISS_NONE = 0,
	DRM_ORK_MISS_OUTPUT = 1,	/* rknpu reported success, but output is missing */
	DRM_ORK_MISS_TIMEOUT = 2,	/* no interrupt in time */
	DRM_ORK_MISS_VENDOR = 3,	/* rknpu failed the job, as after a foreign reset */
};

#define DRM_ORK_FOREVER		0x7fffffffffffffffLL

/*
 * Waits for a job. These returns are verdicts, and collect the job:
 *
 *   0                every task landed, and rknpu reported success
 *   EIO              the last attempt missed; the NPU has been reset if it had started
 *   ENOTRECOVERABLE  the device is dead
 *   ETIMEDOUT        another user of rknpu kept it busy for 30 s
 *   ENOSPC, ENOMEM   the programs were evicted while it waited, and no longer fit
 *   ENODEV           rknpu was unbound
 *
 * These leave it to be drained again:
 *
 *   EINPROGRESS      @progress tasks lie behind the frontiers
 *   ETIME            the deadline passed
 *   EINTR, EFAULT    a signal came, or @counts is not writable
 *
 * @counts is filled in with a verdict and with ETIME.
 *
 * Output behind a frontier may be read early, but is void unless the verdict
 * is 0 with the same @attempt. The file polls readable while a verdict waits.
 */
struct drm_ork_chain_drain {
	__u64 job;			/* in */
	__s64 deadline_ns;		/* in: CLOCK_MONOTONIC; one in the past polls */
	__u64 counts;			/* in: pointer to a drm_ork_count a task, or 0 */
	__u32 count_capacity;		/* in: entries at @counts; the rest is left out */
	__u32 progress;			/* in: tasks of all cores; 0 waits for the verdict */
	__u32 flags;			/* in: none yet */
	__u32 attempt;			/* out: 0 is the first, so this counts reruns */
	__u32 miss;			/* out: enum drm_ork_miss, of the latest miss */
	__u32 resets;			/* out: made for this job */
	__u32 frontier[DRM_ORK_MAX_CORES]; /* out: tasks before each core's first hole */
	__u32 pad;
	__u64 device_ns;		/* out: this attempt's time inside rknpu */
	__u64 pad2[2];
};

/* Also drain, in the same call. */
#define DRM_ORK_SUBMIT_DRAIN	(1 << 0)
/* Reset the NPU first, as after a miss: for a caller who found a result wrong. */
#define DRM_ORK_SUBMIT_RESET	(1 << 1)
/*
 * Run the cores' lists one after another on core 0, as a rerun does. It is
 * implied for fp16 whose weights lie in several buffers.
 */
#define DRM_ORK_SUBMIT_SERIAL	(1 << 2)
/*
 * The caller has another way to try, so a failure takes no dump and casts no
 * doubt on core 0. It still counts against the other cores.
 */
#define DRM_ORK_SUBMIT_TENTATIVE (1 << 3)

/*
 * Binds a buffer to each slot, compares the extents and queues a job. A
 * client's jobs run in order. Its outputs stay held until it is collected.
 * Fails with ENOSPC if the programs do not fit beside the space's buffers.
 *
 * Pass @drain.job as 0. Once the job is queued it comes back set, whatever the
 * call returns, and a call with it set submits nothing: restarting after a
 * signal only resumes the wait. The rest of @drain counts only with
 * DRM_ORK_SUBMIT_DRAIN.
 */
struct drm_ork_chain_submit {
	__u32 chain;			/* in */
	__u32 flags;			/* in: DRM_ORK_SUBMIT_* */
	__u64 bindings;			/* in: pointer to a drm_ork_binding a slot */
	__u32 binding_count;		/* in: the highest slot, plus one */
	__u32 binding_stride;		/* in: sizeof(struct drm_ork_binding) */
	__u32 reruns;			/* in: the most to make; lowered to max_reruns */
	__u32 pad;
	struct drm_ork_refusal refusal;	/* out */
	struct drm_ork_chain_drain drain; /* in, out */
};

#define DRM_ORK_DUMP_MAGIC	0x444b524f	/* "ORKD" */

/* The devcoredump of a failed job: this, then a drm_ork_dump_task for each task. */
struct drm_ork_dump {
	__u32 magic;
	__u32 header_size;
	__u32 task_size;
	__u32 form;			/* enum ork_form */
	__u32 attempt;
	__u32 miss;			/* enum drm_ork_miss */
	__s32 vendor_error;		/* what rknpu returned */
	__u32 task_count[DRM_ORK_MAX_CORES];
};

struct drm_ork_dump_task {
	__u32 rows;
	__u32 k;
	__u32 n;
	struct drm_ork_count count;
};

#if defined(__cplusplus)
}
#endif

#endif /* ORK_NPU_DRM_H */
