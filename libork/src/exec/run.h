/* SPDX-License-Identifier: MIT */
/* A run is a batch of ops on its way. One thread at a time attends to it. */
#ifndef ORK_EXEC_RUN_H
#define ORK_EXEC_RUN_H

#include "exec/weight.h"
#include "format/unpack_c.h"

/* One on the NPU, and one that the CPU is preparing or unpacking. */
#define ORK_RUN_JOBS 2

/* A chain on its way. */
struct ork_run_job {
	struct ork_pack *pack;
	struct ork_chain_plan plan;
	struct ork_cached *cached;
	struct ork_workspace *c;
	struct ork_job kernel;
	int verdict; /* -EINPROGRESS while the kernel has it */
	struct ork_error error;
};

/* What a run that has begun works in. Contexts keep these, so that a warm run allocates nothing. */
struct ork_pipeline {
	SLIST_ENTRY(ork_pipeline) link;
	struct ork_pack *pack; /* that has blocks left, or NULL */
	uint32_t oldest;
	uint32_t job_count;
	struct ork_run_job jobs[ORK_RUN_JOBS];
	struct ork_pack packs[ORK_RUN_JOBS];
	struct ork_scratch found;
	struct ork_scratch ready;
	struct ork_scratch carry;
	struct ork_scratch gathered;
	struct ork_scratch hidden; /* for whoever borrows the pipeline to keep between two runs */
	struct drm_ork_binding bindings[DRM_ORK_OPERANDS * (ORK_PACK_BLOCKS + 1)];
	struct drm_ork_count counts[];
};

static inline struct ork_run_job *ork_job_at(struct ork_pipeline *pipeline, uint32_t age)
{
	return &pipeline->jobs[(pipeline->oldest + age) % ORK_RUN_JOBS];
}

/* Whether a level that has failed is at fault; see recovery.c. */
struct ork_trial {
	const struct ork_gemm *gemm; /* or NULL */
	uint32_t row, slice, column; /* where its block that failed begins */
	uint32_t failed; /* a bit for each level still in doubt */
	uint32_t lower; /* the level that has passed */
	uint32_t form; /* that failed its second try */
	enum {
		ORK_TRYING_LOWER,
		ORK_TRYING_HIGHER,
		ORK_CONFIRMING
	} phase;
};

struct ork_recovery {
	uint32_t floors[ORK_TYPES]; /* the highest level that each type of B may take */
	uint32_t failures;
	uint32_t second_tries;
	bool recovering; /* no chain has yet got as far as @failed_at again */
	struct ork_position failed_at;
	struct ork_trial trial;
};

struct ork_run {
	TAILQ_ENTRY(ork_run) link;
	struct ork_run_list *list; /* the context's that it is on; NULL while it is attended to */
	struct ork_context *context;
	struct ork_options options;
	const struct ork_threads *threads;
	struct ork_gemm *gemms;
	struct ork_planner planner;
	struct ork_pipeline *pipeline;
	struct ork_recovery recovery;
	uint32_t depth; /* the most jobs */
	uint32_t moves; /* of its own Bs, to another address space */
	uint32_t waits; /* for room, while no other run held any */
	bool blocking; /* the caller has nothing to do between a submit and its drain */
	bool noted; /* its first chain has been */
	bool next_is_hinted; /* @next is from the caller */
	struct ork_next_output next; /* what to seed for the run after this one */
	int refused; /* why the next chain could not be submitted */
	int status;
	struct ork_report report;
	struct ork_error error;
};

/* What the caller expects to do next. */
struct ork_next_run {
	struct ork_gemm gemm; /* unless it has no B */
	const void *span;
	size_t span_bytes;
};

/* run.c */

/* Takes over a reference to each weight. @options may be NULL. See ork_planner for @ordered. */
void ork_run_init(struct ork_run *run, struct ork_context *context, struct ork_gemm *gemms,
		  size_t count, const struct ork_options *options, bool ordered);
/* From start to end. @hinted may be NULL, here and below. */
void ork_run_through(struct ork_run *run, struct ork_next_run *hinted);
/*
 * For a run of no ops, whose @work makes direct jobs within the planner's limits. That returns with
 * nothing held, and is called again if it was refused for want of room.
 */
void ork_run_direct(struct ork_run *run, int (*work)(struct ork_run *run, const void *arg),
		    const void *arg);
/* Gives a run that has ended more ops. It keeps its threads, its report and any failure. */
void ork_run_continue(struct ork_run *run, struct ork_gemm *gemms, size_t count);
/* Returns its status. @report and @err may be NULL. */
int ork_run_conclude(const struct ork_run *run, struct ork_report *report, struct ork_error *err);
/* For a run from malloc(). */
void ork_run_detach(struct ork_run *run, struct ork_next_run *hinted);
void ork_run_join(struct ork_run *run);
/* Frees the runs that nobody has joined, leaving their Cs alone, and then the pipelines. */
void ork_runs_abandon(struct ork_context *context);

/* pipeline.c */

static inline bool ork_run_has_more(const struct ork_run *run)
{
	return !run->status && (run->pipeline->pack || !ork_planner_done(&run->planner));
}

/* Submits chains until the run has as many jobs as it may, or one is refused. */
void ork_feed(struct ork_run *run);
/* Ends the oldest job, whatever comes of it. */
void ork_complete(struct ork_run *run);

/* recovery.c */

/* Readies a planner for the run's options, at the levels that the board is known to run. */
void ork_start_planner(const struct ork_run *run, struct ork_planner *planner,
		       struct ork_gemm *gemms, size_t count);
/* Whether the options and the board let the run use a fast @form. */
bool ork_may_use(const struct ork_run *run, uint32_t form);
/* For any job, and for one of the pipeline's. */
void ork_set_terms(struct ork_run *run, struct ork_job *terms, bool serial);
void ork_job_terms(struct ork_run *run, struct ork_run_job *job);
/* A job that has no level below it has been wrong so many @times. True if it is to run again. */
bool ork_judge_wrong(struct ork_run *run, uint32_t times, const struct ork_program *program);
/*
 * Acts on the oldest job's verdict. @wrong is a block that failed the check, or NULL. True if
 * the results stand. Otherwise the run has failed or gone back, and has no jobs.
 */
bool ork_judge(struct ork_run *run, struct ork_run_job *job, const struct ork_block *wrong);
/* For -EUSERS. False if the run has no other way. */
bool ork_spare_neighbours(struct ork_run *run, struct ork_position at);

/* For every job that has its verdict. */
static inline void ork_report_job(struct ork_report *report, const struct ork_job *job)
{
	report->reruns += job->attempt;
	report->resets += job->resets;
	report->device_ns += job->device_ns;
}

/* Further, for a chain's last job. */
void ork_report_chain(struct ork_report *report, uint32_t form, const struct ork_cached *cached,
		      const struct ork_job *job, int verdict);

/* held.c */

/* NULL if out of memory. */
struct ork_pipeline *ork_pipeline_take(struct ork_context *context);
void ork_pipeline_give(struct ork_context *context, struct ork_pipeline *pipeline);
/* For a run that needs no more of the open pack, if there is one. */
void ork_close_pack(struct ork_run *run);
/* Waits for the verdict, or for @progress tasks unless that is 0. */
void ork_drain_job(struct ork_run_job *job, uint32_t progress);
/* Gives back what a job holds. The kernel must be done with it. */
void ork_release_job(struct ork_run *run, struct ork_run_job *job);
void ork_end_oldest(struct ork_run *run);
/* Drops all jobs, and goes on from @at, or with @recut from the first block of its rows. */
void ork_rewind(struct ork_run *run, struct ork_position at, bool recut);

/* ahead.c */

/* Learns which run follows which, from each chain as it is submitted. */
void ork_note_chain(struct ork_run *run, const struct ork_run_job *job);
/* These two use the time in which the NPU works. */
void ork_follow_hint(struct ork_run *run, struct ork_next_run *hinted);
void ork_seed_next(struct ork_run *run);

#endif /* ORK_EXEC_RUN_H */
