// SPDX-License-Identifier: MIT
/*
 * The kernel reruns a job that has missed. What is left for libork is a wrong result, and a level
 * that this board cannot run. A step down lasts for one run. It is stored only after a trial: the
 * lower level passes, the higher one fails a second time, and the lower one passes again.
 */
#include "exec/run.h"

/* A wrong result is one strike. A job that the kernel has given up on takes them all. */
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
			MAX(gemm->first_level, run->recovery.floors[gemm->type->b_type]));
}

void ork_start_planner(const struct ork_run *run, struct ork_planner *planner,
		       struct ork_gemm *gemms, size_t count)
{
	ork_planner_init(planner, gemms, count, &run->context->limits, &run->options);
	if (learns(run))
		set_levels(run, gemms, count);
}

static uint32_t level_below(const struct ork_run *run, const struct ork_block *block)
{
	return learns(run) ? ork_level_below(block, &run->planner.goal) : 0;
}

static bool within(struct ork_range span, uint32_t at)
{
	return at >= span.first && at < ork_range_end(span);
}

/* Whether the flight has the place that failed. Other parts of the matmul prove nothing. */
static bool on_trial(const struct ork_run *run, const struct ork_flight *flight)
{
	const struct ork_trial *trial = &run->recovery.trial;

	for (uint32_t i = 0; trial->gemm && i < flight->plan.count; i++) {
		const struct ork_block *block = &flight->plan.blocks[i];

		if (block->gemm == trial->gemm && within(block->rows, trial->row) &&
		    within(block->g.rect.slices, trial->slice) &&
		    within(block->g.rect.columns, trial->column))
			return true;
	}
	return false;
}

static bool second_try(const struct ork_run *run, const struct ork_flight *flight)
{
	return run->recovery.trial.phase == ORK_TRYING_HIGHER && on_trial(run, flight);
}

void ork_job_terms(struct ork_run *run, struct ork_flight *flight)
{
	const struct ork_block *block = flight->plan.blocks;
	struct ork_context *context = run->context;
	struct ork_job *job = &flight->job;

	if (context->reset_due && atomic_exchange(&context->reset_due, false))
		job->flags |= DRM_ORK_SUBMIT_RESET;
	if (run->recovery.recovering && ork_b_type(block->g.layout.type)->one_buffer)
		job->flags |= DRM_ORK_SUBMIT_SERIAL;
	if (level_below(run, block))
		job->flags |= DRM_ORK_SUBMIT_TENTATIVE;
	job->reruns = recovers(run) && !second_try(run, flight) ? ORK_RERUNS_MAX : 0;
}

static void count_job(struct ork_report *report, const struct ork_job *job)
{
	report->reruns += job->attempt;
	report->resets += job->resets;
	report->device_ns += job->device_ns;
}

/* For a chain's last job. */
static void count_chain(struct ork_run *run, const struct ork_flight *flight)
{
	const struct ork_block *block = flight->plan.blocks;
	const struct drm_ork_count *count = flight->job.counts;
	struct ork_report *report = &run->report;

	count_job(report, &flight->job);
	report->form = block->g.tiling.form;
	report->stepped_down += block->gemm->level != block->gemm->first_level;
	for (size_t core = 0; core < ORK_MAX_CORES; core++) {
		uint32_t tasks = flight->cached->schedule.task_count[core];

		report->programs[core] += tasks;
		for (; tasks && (!flight->verdict || flight->verdict == -EIO); tasks--, count++)
			report->landed[core] += count->landed == count->total;
	}
}

void ork_rewind(struct ork_run *run, struct ork_position at, bool recut)
{
	struct ork_pipeline *pipeline = run->pipeline;

	for (; pipeline->flying; pipeline->flying--, pipeline->oldest++) {
		struct ork_flight *flight = ork_flight_at(pipeline, 0);

		if (flight->verdict == -EINPROGRESS)
			ork_chain_drain(flight->cached->chain, &flight->job, 0, DRM_ORK_FOREVER,
					NULL);
		count_job(&run->report, &flight->job);
		ork_flight_release(run->context, flight);
	}
	if (pipeline->stage)
		ork_stage_put(run->context, pipeline->stage);
	pipeline->stage = NULL;
	if (recut)
		at = (struct ork_position){ .first = at.first, .row = at.row, .gemm = at.first };
	run->planner.at = at;
	run->refused = 0;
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

static bool fail(struct ork_run *run, struct ork_flight *flight, int status)
{
	count_chain(run, flight);
	/* Rewinding would count it again. */
	flight->job = (struct ork_job){ 0 };
	run->status = status;
	run->error = flight->error;
	ork_rewind(run, run->planner.at, false);
	return false;
}

static struct ork_position start_of(const struct ork_flight *flight)
{
	return ork_position_of(flight, flight->plan.blocks);
}

/* Has the flight's work done again, with its type at @level. */
static bool redo(struct ork_run *run, const struct ork_flight *flight, uint32_t level)
{
	run->report.reruns++;
	change_level(run, start_of(flight), flight->plan.blocks->g.layout.type, level);
	return false;
}

static bool step_down(struct ork_run *run, const struct ork_flight *flight,
		      const struct ork_block *block)
{
	struct ork_trial *trial = &run->recovery.trial;

	if (trial->gemm != block->gemm)
		*trial = (struct ork_trial){ .gemm = block->gemm };
	trial->row = block->rows.first;
	trial->slice = block->g.rect.slices.first;
	trial->column = block->g.rect.columns.first;
	/* NOLINTNEXTLINE(*.NullDereference): every block has a matmul */
	trial->failed |= 1U << block->gemm->level;
	trial->phase = ORK_TRYING_LOWER;
	return redo(run, flight, level_below(run, block));
}

/* The matmul on trial has just passed at the first attempt. True if the trial is over. */
static bool advance_trial(struct ork_run *run, const struct ork_flight *flight)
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
		return redo(run, flight, level);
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

static bool judge_pass(struct ork_run *run, const struct ork_flight *flight)
{
	const struct ork_block *block = flight->plan.blocks;
	struct ork_recovery *recovery = &run->recovery;
	/* An error from rknpu teaches nothing, since a neighbour can cause it. */
	bool rerun = flight->job.attempt && flight->job.miss != DRM_ORK_MISS_VENDOR;

	if (ork_fallback_note_pass(&run->context->fallbacks, block->g.tiling.form, rerun) &&
	    !recovery->trial.gemm && level_below(run, block)) {
		recovery->recovering = true;
		return step_down(run, flight, block);
	}
	if (!flight->job.attempt && on_trial(run, flight) && !advance_trial(run, flight))
		return false;
	if (recovery->recovering &&
	    !before(ork_position_of(flight, block + flight->plan.count - 1), recovery->failed_at)) {
		recovery->recovering = false;
		recovery->failures = 0;
	}
	count_chain(run, flight);
	return true;
}

/* The first block at which a core stopped. A timeout may leave no hole. */
static const struct ork_block *block_missed(const struct ork_flight *flight)
{
	const struct ork_schedule *schedule = &flight->cached->schedule;

	for (uint32_t i = 0; i < schedule->patch_count; i++)
		if (schedule->patches[i].end > flight->job.frontier[schedule->patches[i].core])
			return &flight->plan.blocks[schedule->patches[i].block];
	return flight->plan.blocks;
}

static bool judge_failure(struct ork_run *run, struct ork_flight *flight,
			  const struct ork_block *wrong)
{
	const struct ork_block *block = wrong ? wrong : block_missed(flight);
	bool vendor = !wrong && flight->job.miss == DRM_ORK_MISS_VENDOR;
	struct ork_recovery *recovery = &run->recovery;
	struct ork_trial *trial = &recovery->trial;
	struct ork_position at = start_of(flight);

	recovery->recovering = true;
	recovery->failed_at = at;
	if (second_try(run, flight)) {
		trial->form = block->g.tiling.form;
		trial->phase =
			vendor || block->gemm != trial->gemm ? ORK_TRYING_LOWER : ORK_CONFIRMING;
		return redo(run, flight, trial->lower);
	}
	if (!recovers(run) || vendor)
		return fail(run, flight, -EIO);
	recovery->failures += wrong ? 1 : FAILURES_AT_LAST_LEVEL;
	if (recovery->failures >= FAILURES && level_below(run, block))
		return step_down(run, flight, block);
	if (recovery->failures >= FAILURES_AT_LAST_LEVEL)
		return fail(run, flight, -EIO);
	/* Wrong sums may have been added to C, which a first slice overwrites. */
	at.slice = 0;
	run->report.reruns++;
	ork_rewind(run, at, false);
	return false;
}

bool ork_judge(struct ork_run *run, struct ork_flight *flight, const struct ork_block *wrong)
{
	if (wrong) {
		run->report.failed_checks++;
		run->context->reset_due = true;
		ork_fail(
			&flight->error, -EIO,
			"the NPU computed %s %ux%ux%u wrongly: every task landed, but the result check failed",
			ork_form_get(wrong->g.tiling.form)->name, wrong->gemm->m, wrong->g.layout.k,
			wrong->g.layout.n);
	}
	if (wrong || flight->verdict == -EIO)
		return judge_failure(run, flight, wrong);
	if (!flight->verdict)
		return judge_pass(run, flight);
	if (flight->verdict == -EUSERS || flight->verdict == -ENOSPC) {
		int refused = flight->verdict;

		/* As if the submit had been refused. */
		run->error = flight->error;
		ork_rewind(run, start_of(flight), false);
		run->refused = refused;
		return false;
	}
	return fail(run, flight, flight->verdict);
}
