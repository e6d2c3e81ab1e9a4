// SPDX-License-Identifier: MIT
/*
 * Who attends to a run, and what it does when room is short. libork has no thread of its own, so a
 * detached run moves only when it is started, when it is joined, and when it is in another's way.
 */
#include "exec/run.h"

/* Detached runs that may hold workspaces and jobs. The others are deferred. */
#define MAX_STARTED 4
/* Another program gives no sign when it frees room, so a run looks for it this often. */
#define LOOK_AGAIN_MS 1
#define MAX_LOOKS 100
/* Threads that work at once. With the started runs', their jobs are within the kernel's 32. */
#define MAX_TURNS 8
/* How long a thread sleeps before it doubts that another will wake it. */
#define PATIENCE_MS 1000

/* Needs the lock, which it lets go of meanwhile. */
static void sleep_on(struct ork_context *context, pthread_cond_t *condition, long most_ms)
{
	struct timespec until;

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += (until.tv_nsec + most_ms * 1000000) / 1000000000;
	until.tv_nsec = (until.tv_nsec + most_ms * 1000000) % 1000000000;
	pthread_cond_timedwait(condition, &context->device->process->lock, &until);
}

static void take_turn(struct ork_context *context)
{
	uint64_t ticket;

	ork_lock(context->device);
	ticket = context->drawn++;
	while (ticket >= context->called + MAX_TURNS && context->device->process->owner) {
		uint64_t called = context->called;

		sleep_on(context, &context->turns[ticket % ORK_TURN_CONDITIONS], PATIENCE_MS);
		/* A work-stealing parallel_for can make those who have the turns wait here too. */
		if (context->called == called && ticket == called + MAX_TURNS) {
			context->called++;
			context->called_early++;
		}
	}
	ork_unlock(context->device);
}

static void end_turn(struct ork_context *context)
{
	ork_lock(context->device);
	if (context->called_early)
		context->called_early--;
	else if (context->device->process->owner)
		pthread_cond_broadcast(
			&context->turns[(context->called++ + MAX_TURNS) % ORK_TURN_CONDITIONS]);
	pthread_cond_broadcast(&context->device->process->changed);
	ork_unlock(context->device);
}

void ork_run_init(struct ork_run *run, struct ork_context *context, struct ork_gemm *gemms,
		  size_t count, const struct ork_options *options, bool ordered)
{
	memset(run, 0, offsetof(struct ork_run, error));
	run->context = context;
	run->gemms = gemms;
	run->depth = ordered ? 1 : ORK_RUN_JOBS;
	ork_lock(context->device);
	run->options = options ? *options : context->options;
	ork_unlock(context->device);
	ork_start_planner(run, &run->planner, gemms, count);
	run->planner.ordered = ordered;
}

void ork_run_continue(struct ork_run *run, struct ork_gemm *gemms, size_t count)
{
	const struct ork_run ended = *run;

	ork_run_init(run, ended.context, gemms, count, &ended.options, false);
	run->threads = ended.threads;
	run->report = ended.report;
	run->status = ended.status;
}

int ork_run_conclude(const struct ork_run *run, struct ork_report *report, struct ork_error *err)
{
	if (report)
		*report = run->report;
	if (run->status && err)
		*err = run->error;
	return run->status;
}

static void begin(struct ork_run *run, struct ork_next_run *hinted)
{
	if (!run->status)
		run->status =
			ork_device_check_owner(run->context->device, "run a matmul", &run->error);
	if (run->pipeline || run->status)
		return;
	run->pipeline = ork_pipeline_take(run->context);
	if (!run->pipeline) {
		run->status = ork_out_of_memory(&run->error);
		return;
	}
	ork_feed(run);
	if (hinted)
		ork_follow_hint(run, hinted);
	ork_seed_next(run);
}

/* Gives back all that the run holds. It can be called again. */
static void end(struct ork_run *run)
{
	if (run->pipeline) {
		ork_rewind(run, run->planner.at, false);
		ork_pipeline_give(run->context, run->pipeline);
		run->pipeline = NULL;
	}
	while (run->planner.count)
		ork_weight_put(ork_weight_of(run->gemms[--run->planner.count].b));
}

static void shelve(struct ork_run *run, struct ork_run_list *list)
{
	struct ork_context *context = run->context;

	ork_lock(context->device);
	run->list = list;
	TAILQ_INSERT_TAIL(list, run, link);
	pthread_cond_broadcast(&context->device->process->changed);
	ork_unlock(context->device);
}

/* Needs the lock. Accepts NULL. */
static struct ork_run *attend(struct ork_run *run)
{
	if (run) {
		run->context->started_count -= run->list == &run->context->started;
		TAILQ_REMOVE(run->list, run, link);
		run->list = NULL;
	}
	return run;
}

static struct ork_run *attend_first(struct ork_context *context, struct ork_run_list *list)
{
	struct ork_run *run;

	ork_lock(context->device);
	/* NOLINTNEXTLINE(*.Malloc): the analyser cannot follow TAILQ_REMOVE */
	run = attend(TAILQ_FIRST(list));
	ork_unlock(context->device);
	return run;
}

/* A run's own B may not fit what a full space keeps. The last move is back to the first space. */
static bool try_next_space(struct ork_run *run)
{
	struct ork_planner *planner = &run->planner;

	if (ork_planner_done(planner) || !ork_goes_anywhere(&run->gemms[planner->at.gemm]) ||
	    run->moves >= planner->limits.spaces)
		return false;
	run->moves++;
	planner->own_space = (planner->own_space + 1) % planner->limits.spaces;
	return true;
}

static void finish(struct ork_run *run);

/* For a run with no jobs, that found no room for its workspaces, its programs or its job. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each started run at most */
static bool make_room(struct ork_run *run, int refused)
{
	struct ork_context *context = run->context;
	struct ork_run *other;
	bool others;

	if (run->depth > 1) {
		run->depth = 1;
		return true;
	}
	other = attend_first(context, &context->started);
	if (other) {
		finish(other);
		shelve(other, &context->finished);
		return true;
	}
	if (refused == -ENOSPC && try_next_space(run))
		return true;
	if (refused == -ENOSPC && run->planner.limits.staging_bytes > ORK_MIN_STAGING_BYTES) {
		run->planner.limits.staging_bytes /= 2;
		ork_rewind(run, run->planner.at, true);
		return true;
	}
	for (uint32_t space = 0; refused == -ENOSPC && space < DRM_ORK_MAX_SPACES; space++)
		ork_workspaces_trim(&context->workspaces, space, false);
	/* A run that holds room says so when it ends, or is left for another to finish. */
	ork_lock(context->device);
	others = context->packs_open;
	if (TAILQ_EMPTY(&context->started))
		sleep_on(context, &context->device->process->changed,
			 others ? PATIENCE_MS : LOOK_AGAIN_MS);
	ork_unlock(context->device);
	return others || ++run->waits <= MAX_LOOKS;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool overcome(struct ork_run *run, int refused)
{
	ork_rewind(run, run->planner.at, false);
	if (refused == -EUSERS)
		return ork_spare_neighbours(run, run->planner.at);
	return (refused == -ENOSPC || refused == -EBUSY) && make_room(run, refused);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void finish(struct ork_run *run)
{
	while (!run->status && run->pipeline) {
		int refused = run->refused;

		if (run->pipeline->job_count)
			ork_complete(run);
		else if (!refused)
			break;
		else if (!overcome(run, refused))
			run->status = refused;
		ork_feed(run);
		ork_seed_next(run);
	}
	end(run);
}

void ork_run_through(struct ork_run *run, struct ork_next_run *hinted)
{
	run->blocking = !hinted;
	take_turn(run->context);
	begin(run, hinted);
	finish(run);
	end_turn(run->context);
}

void ork_run_direct(struct ork_run *run, int (*work)(struct ork_run *run, const void *arg),
		    const void *arg)
{
	take_turn(run->context);
	run->depth = 1;
	begin(run, NULL);
	for (bool again = !run->status; again;) {
		run->context->packs_open++;
		run->status = work(run, arg);
		run->context->packs_open--;
		again = run->status && overcome(run, run->status);
	}
	end(run);
	end_turn(run->context);
}

void ork_run_detach(struct ork_run *run, struct ork_next_run *hinted)
{
	struct ork_context *context = run->context;
	bool starts;

	ork_lock(context->device);
	starts = context->started_count < MAX_STARTED && TAILQ_EMPTY(&context->deferred);
	context->started_count += starts;
	ork_unlock(context->device);
	if (starts)
		begin(run, hinted);
	shelve(run, starts ? &context->started : &context->deferred);
}

void ork_run_join(struct ork_run *run)
{
	struct ork_context *context = run->context;
	struct ork_process *process = context->device->process;
	struct ork_run *next = NULL;
	bool finished;

	take_turn(context);
	ork_lock(context->device);
	while (!run->list && process->owner)
		pthread_cond_wait(&process->changed, &process->lock);
	finished = run->list == &context->finished;
	attend(run->list ? run : NULL);
	if (context->started_count < MAX_STARTED)
		next = attend(TAILQ_FIRST(&context->deferred));
	context->started_count += next != NULL;
	ork_unlock(context->device);

	/* Both before any waiting, so that the NPU has work while this run is unpacked. */
	if (!finished)
		begin(run, NULL);
	if (next) {
		begin(next, NULL);
		shelve(next, &context->started);
	}
	finish(run);
	end_turn(context);
}

void ork_runs_abandon(struct ork_context *context)
{
	struct ork_run_list *lists[] = { &context->started, &context->deferred,
					 &context->finished };
	struct ork_run *run;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		while ((run = attend_first(context, lists[i]))) {
			end(run);
			free(run);
		}
	}
	while (!SLIST_EMPTY(&context->pipelines)) {
		struct ork_pipeline *pipeline = ork_pipeline_take(context);

		for (size_t i = 0; i < ORK_RUN_JOBS; i++)
			ork_packed_a_free(&pipeline->packs[i].a);
		free(pipeline->found.data);
		free(pipeline->ready.data);
		free(pipeline->carry.data);
		free(pipeline->gathered.data);
		free(pipeline->hidden.data);
		free(pipeline);
	}
}
