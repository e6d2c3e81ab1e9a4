// SPDX-License-Identifier: MIT
/*
 * What becomes of a kick once the NPU is done with it. A miss or a wrong result
 * counts against the rung that caused it. Then the kick is submitted again, or
 * its matmuls start over on a lower rung, or its run fails.
 */
#include "format/verify.h"
#include "api/op.h"
#include "api/matmul.h"

/* Runs of a proven chain that go unchecked between two samples. */
#define SAMPLE_GAP 63

/* Which pieces of a kick failed. */
struct blame {
	const struct ork_piece *wrong; /* one that failed the check; NULL after a miss */
	bool pieces[ORK_KICK_PIECES];
};

/* The pieces at which the cores stopped. A timeout may leave no hole, and so suspects all. */
static void blame_miss(const struct ork_lane *lane, struct blame *blame)
{
	const struct ork_schedule *schedule = &lane->cached->schedule;
	bool found[ORK_MAX_CORES] = { false };

	for (uint32_t i = 0; i < schedule->cell_count; i++) {
		const struct ork_cell *cell = &schedule->cells[i];

		if (!found[cell->core] && cell->end > lane->job.frontier[cell->core]) {
			found[cell->core] = true;
			blame->pieces[cell->piece] = true;
		}
	}
	if (ork_all_zero(found, sizeof(found)))
		memset(blame->pieces, true, sizeof(blame->pieces));
}

static bool check_due(struct ork_lane *lane)
{
	struct ork_context *context = lane->run->context;
	struct ork_cached *cached = lane->cached;
	bool suspect = context->suspect_kicks;

	context->suspect_kicks -= suspect;
	if (lane->run->options.check != ORK_CHECK_AUTO)
		return lane->run->options.check == ORK_CHECK_ALWAYS;
	if (suspect || !cached->unchecked)
		return true;
	cached->unchecked--;
	return false;
}

static int check_results(struct ork_lane *lane, struct blame *blame, struct ork_error *err)
{
	const struct ork_piece *wrong = NULL;
	struct ork_run *run = lane->run;
	bool proven = true;

	if (!check_due(lane))
		return 0;
	run->report.checks++;
	for (uint32_t i = 0; i < lane->kick.count; i++) {
		const struct ork_piece *piece = &lane->kick.pieces[i];
		enum ork_finding finding = ork_check(piece, ork_lane_output(lane, piece));

		proven &= finding == ORK_RIGHT;
		if (finding == ORK_WRONG) {
			blame->pieces[i] = true;
			wrong = piece;
		}
	}
	if (proven || wrong)
		lane->cached->unchecked = proven ? SAMPLE_GAP : 0;
	if (!wrong)
		return 0;
	blame->wrong = wrong;
	run->report.failed_checks++;
	run->context->reset_due = true;
	return ork_fail(
		err, -EIO,
		"the NPU computed %s %ux%ux%u wrongly: every task landed, but the result check failed",
		ork_form_rules(wrong->block.tiling.form)->name, wrong->op->m, wrong->block.layout.k,
		wrong->block.layout.n);
}

static struct ork_memo_key key_of(const struct ork_lane *lane, uint32_t piece)
{
	const struct ork_piece *p = &lane->kick.pieces[piece];

	return ork_run_key(lane->run, p->op, &p->block.layout);
}

/* One job is one lesson, however many of its pieces have the same shape. */
static bool first_of_its_shape(const struct ork_lane *lane, const bool *among, uint32_t piece)
{
	struct ork_memo_key key = key_of(lane, piece);

	for (uint32_t i = piece; i--;) {
		struct ork_memo_key earlier = key_of(lane, i);

		if ((!among || among[i]) && !memcmp(&earlier, &key, sizeof(key)))
			return false;
	}
	return true;
}

/* True if some piece has stepped down. */
static bool learn_from_miss(const struct ork_lane *lane, const struct blame *blame)
{
	bool stepped = false;

	for (uint32_t i = 0; i < lane->kick.count; i++) {
		const struct ork_piece *piece = &lane->kick.pieces[i];
		uint32_t below = blame->pieces[i] ? ork_run_below(lane->run, piece) : 0;
		struct ork_memo_key key = key_of(lane, i);

		if (below && first_of_its_shape(lane, blame->pieces, i))
			stepped |= ork_memo_miss(&lane->run->context->memo, &key, piece->goal.rung,
						 below);
	}
	return stepped;
}

static void learn_from_end(const struct ork_lane *lane, bool passed)
{
	struct ork_memo *memo = &lane->run->context->memo;

	if (!memo->count || !ork_run_learns(lane->run, &lane->kick.pieces[0].block.layout))
		return;
	for (uint32_t i = 0; i < lane->kick.count; i++) {
		struct ork_memo_key key = key_of(lane, i);

		if (!passed)
			ork_memo_retract(memo, &key);
		else if (first_of_its_shape(lane, NULL, i))
			ork_memo_pass(memo, &key, lane->kick.pieces[i].goal.rung);
	}
	ork_memo_store(memo);
}

static void count_job(const struct ork_lane *lane)
{
	struct ork_report *report = &lane->run->report;

	report->reruns += lane->job.attempt;
	report->resets += lane->job.resets;
	report->device_ns += lane->job.device_ns;
}

static void count_programs(const struct ork_lane *lane)
{
	const struct drm_ork_count *count = lane->job.counts;
	struct ork_report *report = &lane->run->report;

	report->form = lane->kick.pieces[0].block.tiling.form;
	for (size_t core = 0; core < ORK_MAX_CORES; core++) {
		uint32_t tasks = lane->cached->schedule.task_count[core];

		report->programs[core] += tasks;
		for (; tasks; tasks--, count++)
			report->landed[core] += count->landed == count->total;
	}
}

static void discard(struct ork_context *context, uint32_t index)
{
	struct ork_lane *lane = context->flight[index];

	if (lane->queued) {
		ork_lane_drain(lane, false, NULL);
		count_job(lane);
	}
	ork_land(context, index);
}

/*
 * Another rung cuts a matmul differently, so the run goes back to the start of
 * the failed kick's first one. First slices overwrite C, which makes that safe.
 */
static void start_over(struct ork_context *context)
{
	struct ork_run *run = context->flight[0]->run;

	run->next = (size_t)(context->flight[0]->kick.pieces[0].op - run->ops);
	run->begun = false;
	for (uint32_t i = context->flight_count; i--;)
		if (context->flight[i]->run == run)
			discard(context, i);
}

/* 0 if the results can be trusted. After -EIO, @blame says whose cannot. */
static int await_results(struct ork_lane *lane, struct blame *blame, struct ork_error *err)
{
	struct ork_context *context = lane->run->context;
	int ret = 0;

	memset(blame, 0, sizeof(*blame));
	if (!lane->queued)
		ret = ork_launch(lane, !lane->demand.large, err);
	if (lane->queued)
		ret = ork_lane_drain(lane, true, err);
	if (!lane->job.id)
		return ret;
	count_job(lane);
	if (lane->job.attempt)
		context->suspect_kicks = context->flight_count;
	if (!ret)
		ret = check_results(lane, blame, err);
	else if (ret == -EIO)
		blame_miss(lane, blame);
	return ret;
}

void ork_flight_discard(struct ork_context *context)
{
	while (context->flight_count)
		discard(context, 0);
}

void ork_retire(struct ork_context *context)
{
	struct ork_lane *lane = context->flight[0];
	struct ork_run *run = lane->run;
	struct ork_error err;
	struct blame blame;
	int ret;

	if (run->status) {
		discard(context, 0);
		return;
	}
	while ((ret = await_results(lane, &blame, &err)) == -EIO && lane->job.id) {
		bool rerun_in_vain = lane->job.reruns && !blame.wrong;

		/* What is queued behind this kick runs before its reset, or just after. */
		context->suspect_kicks = context->flight_count;
		if (!ork_run_recovers(run))
			break;
		if (learn_from_miss(lane, &blame)) {
			run->report.reruns++;
			start_over(context);
			return;
		}
		if (rerun_in_vain || ++lane->failures == ORK_KICK_FAILURES)
			break;
		run->report.reruns++;
	}
	if (lane->job.id)
		count_programs(lane);
	learn_from_end(lane, !ret);
	if (!ret)
		ret = ork_lane_gather(lane, run->carry, &err);
	if (ret)
		ork_run_fail(run, ret, &err);
	ork_land(context, 0);
}
