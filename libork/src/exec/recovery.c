// SPDX-License-Identifier: MIT
/*
 * The kernel reruns a job that has missed. What is left for libork is a wrong result, and a level
 * that this board cannot run. A step down lasts for one run. It is stored only after a trial: the
 * lower level passes, the higher one fails a second time, and the lower one passes again.
 */
#include "exec/run.h"

/* A wrong result is one failure. A job that the kernel has given up on counts as all. */
#define FAILURES 3
#define FAILURES_AT_LAST_LEVEL 6
/* After this many, levels only go down, so that a run ends. */
#define MAX_SECOND_TRIES 8

static bool recovers(const struct ork_run *run)
{
	return !(run->options.flags & ORK_OPTION_NO_RECOVERY);
}

static bool learns(const struct ork_run *run)
{
	return recovers(run) && !run->options.tile_rows && !run->options.tile_columns;
}

static void set_levels(const struct ork_run *run, struct ork_gemm *gemms, size_t count)
{
	for (struct ork_gemm *gemm = gemms; gemm < gemms + count; gemm++)
		gemm->level = ork_fallback_level(
			&run->context->fallbacks, gemm,
			MAX(gemm->first_level, run->recovery.floors[gemm->b->layout.type]));
}

void ork_start_planner(const struct ork_run *run, struct ork_planner *planner,
		       struct ork_gemm *gemms, size_t count)
{
	ork_planner_init(planner, gemms, count, &run->context->limits, &run->options);
	planner->own_space = run->context->last_space;
	if (learns(run))
		set_levels(run, gemms, count);
}

static uint32_t level_below(const struct ork_run *run, const struct ork_block *block)
{
	return learns(run) ? ork_level_below(block, &run->planner.goal) : 0;
}

/* Whether the job has the place that failed. Other parts of the op prove nothing. */
static bool on_trial(const struct ork_run *run, const struct ork_run_job *job)
{
	const struct ork_trial *trial = &run->recovery.trial;

	for (uint32_t i = 0; trial->gemm && i < job->plan.count; i++) {
		const struct ork_block *block = &job->plan.blocks[i];

		if (block->gemm == trial->gemm && ork_range_has(block->rows, trial->row) &&
		    ork_range_has(block->key.rect.slices, trial->slice) &&
		    ork_range_has(block->key.rect.columns, trial->column))
			return true;
	}
	return false;
}

static bool second_try(const struct ork_run *run, const struct ork_run_job *job)
{
	return run->recovery.trial.phase == ORK_TRYING_HIGHER && on_trial(run, job);
}

bool ork_may_use(const struct ork_run *run, uint32_t form)
{
	return !(run->options.flags & ORK_OPTION_BASIC_FORMS) &&
	       !(learns(run) && ork_fallback_avoids(&run->context->fallbacks, form));
}

void ork_set_terms(struct ork_run *run, struct ork_job *terms, bool serial)
{
	struct ork_context *context = run->context;

	if (context->reset_due && atomic_exchange(&context->reset_due, false))
		terms->flags |= DRM_ORK_SUBMIT_RESET;
	if (serial)
		terms->flags |= DRM_ORK_SUBMIT_SERIAL;
	terms->reruns = recovers(run) ? ORK_RERUNS_MAX : 0;
}

void ork_job_terms(struct ork_run *run, struct ork_run_job *job)
{
	const struct ork_block *block = job->plan.blocks;
	struct ork_job *terms = &job->kernel;

	ork_set_terms(run, terms,
		      run->recovery.recovering && ork_layout_type(&block->key.layout)->one_buffer);
	if (level_below(run, block))
		terms->flags |= DRM_ORK_SUBMIT_TENTATIVE;
	if (second_try(run, job))
		terms->reruns = 0;
}

void ork_report_chain(struct ork_report *report, uint32_t form, const struct ork_cached *cached,
		      const struct ork_job *job, int verdict)
{
	const struct drm_ork_count *count = job->counts;

	report->form = form;
	for (size_t core = 0; core < ORK_MAX_CORES; core++) {
		uint32_t tasks = cached->schedule.task_count[core];

		report->programs[core] += tasks;
		for (; tasks && (!verdict || verdict == -EIO); tasks--, count++)
			report->landed[core] += count->landed == count->total;
	}
}

static void count_chain(struct ork_run *run, const struct ork_run_job *job)
{
	const struct ork_block *block = job->plan.blocks;

	run->report.stepped_down += block->gemm->level != block->gemm->first_level;
	ork_report_chain(&run->report, block->key.tiling.form, job->cached, &job->kernel,
			 job->verdict);
}

static void change_level(struct ork_run *run, struct ork_position at, uint32_t type, uint32_t level)
{
	ork_rewind(run, at, true);
	run->recovery.floors[type] = level;
	run->recovery.failures = 0;
	set_levels(run, run->gemms, run->planner.count);
}

bool ork_spare_neighbours(struct ork_run *run, struct ork_position at)
{
	if (!learns(run) || run->recovery.floors[ORK_I4] == ORK_LEVEL_ROW)
		return false;
	run->recovery.trial = (struct ork_trial){ 0 };
	change_level(run, at, ORK_I4, ORK_LEVEL_ROW);
	return true;
}

static bool fail(struct ork_run *run, struct ork_run_job *job, int status)
{
	count_chain(run, job);
	run->status = status;
	run->error = job->error;
	ork_rewind(run, run->planner.at, false);
	return false;
}

/* Has the job's work done again, with its type at @level. */
static bool redo(struct ork_run *run, const struct ork_run_job *job, uint32_t level)
{
	run->report.reruns++;
	change_level(run, job->plan.blocks->at, job->plan.blocks->key.layout.type, level);
	return false;
}

static bool step_down(struct ork_run *run, const struct ork_run_job *job,
		      const struct ork_block *block)
{
	struct ork_trial *trial = &run->recovery.trial;

	if (trial->gemm != block->gemm)
		*trial = (struct ork_trial){ .gemm = block->gemm };
	trial->row = block->rows.first;
	trial->slice = block->key.rect.slices.first;
	trial->column = block->key.rect.columns.first;
	/* NOLINTNEXTLINE(*.NullDereference): every block has an op */
	trial->failed |= 1U << block->gemm->level;
	trial->phase = ORK_TRYING_LOWER;
	return redo(run, job, level_below(run, block));
}

/* The op on trial has just passed at the first attempt. True if the trial is over. */
static bool advance_trial(struct ork_run *run, const struct ork_run_job *job)
{
	struct ork_fallbacks *table = &run->context->fallbacks;
	struct ork_trial *trial = &run->recovery.trial;

	if (trial->phase == ORK_CONFIRMING)
		ork_fallback_add(table, trial->gemm, trial->form);
	while (trial->failed && run->recovery.second_tries < MAX_SECOND_TRIES) {
		uint32_t level = 31 - (uint32_t)__builtin_clz(trial->failed);

		trial->failed &= ~(1U << level);
		if (ork_fallback_level(table, trial->gemm, level) != level)
			continue;
		run->recovery.second_tries++;
		trial->lower = trial->gemm->level;
		trial->phase = ORK_TRYING_HIGHER;
		return redo(run, job, level);
	}
	*trial = (struct ork_trial){ 0 };
	return true;
}

static bool before(struct ork_position x, struct ork_position y)
{
	const size_t xs[] = { x.first, x.row, x.gemm, x.panel, x.slice };
	const size_t ys[] = { y.first, y.row, y.gemm, y.panel, y.slice };
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(xs) && xs[i] == ys[i])
		i++;
	return xs[i] < ys[i];
}

static bool judge_pass(struct ork_run *run, const struct ork_run_job *job)
{
	const struct ork_block *block = job->plan.blocks;
	struct ork_recovery *recovery = &run->recovery;
	/* An error from rknpu teaches nothing, since a neighbour can cause it. */
	bool rerun = job->kernel.attempt && job->kernel.miss != DRM_ORK_MISS_VENDOR;

	if (ork_fallback_note_pass(&run->context->fallbacks, block->key.tiling.form, rerun) &&
	    !recovery->trial.gemm && level_below(run, block)) {
		recovery->recovering = true;
		return step_down(run, job, block);
	}
	if (!job->kernel.attempt && on_trial(run, job) && !advance_trial(run, job))
		return false;
	if (recovery->recovering && !before(block[job->plan.count - 1].at, recovery->failed_at)) {
		recovery->recovering = false;
		recovery->failures = 0;
	}
	count_chain(run, job);
	return true;
}

/* The first block at which a core stopped. A timeout may leave no hole. */
static const struct ork_block *block_missed(const struct ork_run_job *job)
{
	const struct ork_schedule *schedule = &job->cached->schedule;

	for (uint32_t i = 0; i < schedule->patch_count; i++)
		if (schedule->patches[i].end > job->kernel.frontier[schedule->patches[i].core])
			return &job->plan.blocks[schedule->patches[i].block];
	return job->plan.blocks;
}

static bool judge_failure(struct ork_run *run, struct ork_run_job *job,
			  const struct ork_block *wrong)
{
	const struct ork_block *block = wrong ? wrong : block_missed(job);
	bool vendor = !wrong && job->kernel.miss == DRM_ORK_MISS_VENDOR;
	struct ork_recovery *recovery = &run->recovery;
	struct ork_trial *trial = &recovery->trial;
	struct ork_position at = job->plan.blocks->at;

	recovery->recovering = true;
	recovery->failed_at = at;
	if (second_try(run, job)) {
		trial->form = block->key.tiling.form;
		trial->phase =
			vendor || block->gemm != trial->gemm ? ORK_TRYING_LOWER : ORK_CONFIRMING;
		return redo(run, job, trial->lower);
	}
	if (!recovers(run) || vendor)
		return fail(run, job, -EIO);
	recovery->failures += wrong ? 1 : FAILURES_AT_LAST_LEVEL;
	if (recovery->failures >= FAILURES && level_below(run, block))
		return step_down(run, job, block);
	if (recovery->failures >= FAILURES_AT_LAST_LEVEL)
		return fail(run, job, -EIO);
	/* Wrong sums may have been added to C, which a first slice overwrites. */
	at.slice = 0;
	run->report.reruns++;
	ork_rewind(run, at, false);
	return false;
}

static void note_wrong(struct ork_run *run, const struct ork_program *shape, struct ork_error *err)
{
	run->report.failed_checks++;
	run->context->reset_due = true;
	ork_fail(
		err, -EIO,
		"the NPU computed %s %ux%ux%u wrongly: every task landed, but the result check failed",
		ork_form_get(shape->form)->name, shape->rows, shape->k, shape->n);
}

bool ork_judge_wrong(struct ork_run *run, uint32_t times, const struct ork_program *program)
{
	bool again = recovers(run) && times < FAILURES_AT_LAST_LEVEL;

	note_wrong(run, program, &run->error);
	run->report.reruns += again;
	return again;
}

bool ork_judge(struct ork_run *run, struct ork_run_job *job, const struct ork_block *wrong)
{
	if (wrong)
		note_wrong(run,
			   &(struct ork_program){ .form = wrong->key.tiling.form,
						  .rows = wrong->gemm->m,
						  .k = wrong->gemm->b->desc.k,
						  .n = wrong->gemm->b->desc.n },
			   &job->error);
	if (wrong || job->verdict == -EIO)
		return judge_failure(run, job, wrong);
	if (!job->verdict)
		return judge_pass(run, job);
	if (job->verdict == -EUSERS || job->verdict == -ENOSPC) {
		int refused = job->verdict;

		/* As if the submit had been refused. */
		run->error = job->error;
		ork_rewind(run, job->plan.blocks->at, false);
		run->refused = refused;
		return false;
	}
	return fail(run, job, job->verdict);
}
