// SPDX-License-Identifier: MIT
/*
 * Who attends to a run, and what it does when room is short. libork has no thread of its own, so a
 * detached run moves only when it is started, when it is joined, and when it is in another's way.
 */
#include "exec/run.h"

#include <unistd.h>

#include "exec/weight.h"

/* Detached runs that may hold staging and jobs. The others wait for their turn. */
#define MAX_FLYING 4
#define WAIT_US 1000
/* Of those in which no run of this context holds anything that it could give back. */
#define MAX_IDLE_WAITS 100

void ork_run_init(struct ork_run *run, struct ork_context *context, struct ork_gemm *gemms,
		  size_t count, const struct ork_options *options, bool ordered)
{
	memset(run, 0, offsetof(struct ork_run, error));
	run->context = context;
	run->gemms = gemms;
	run->depth = ordered ? 1 : ORK_FLIGHTS;
	ork_lock(context->device);
	run->options = options ? *options : context->options;
	ork_unlock(context->device);
	for (size_t i = 0; i < count; i++)
		ork_weight_of(gemms[i].b)->references++;
	ork_start_planner(run, &run->planner, gemms, count);
	run->planner.ordered = ordered;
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
	context->flying_count += list == &context->flying;
	pthread_cond_broadcast(&context->device->process->changed);
	ork_unlock(context->device);
}

/* Needs the lock. Accepts NULL. */
static struct ork_run *attend(struct ork_run *run)
{
	if (run) {
		run->context->flying_count -= run->list == &run->context->flying;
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

static void finish(struct ork_run *run);

/* For a run with no flights, that found no room for its staging, its programs or its job. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each flying run at most */
static bool make_room(struct ork_run *run, int refused)
{
	struct ork_context *context = run->context;
	struct ork_run *other;

	if (run->depth > 1) {
		run->depth = 1;
		return true;
	}
	other = attend_first(context, &context->flying);
	if (other) {
		finish(other);
		shelve(other, &context->landed);
		return true;
	}
	if (refused == -ENOSPC && run->planner.limits.staging_bytes > ORK_MIN_STAGING_BYTES) {
		run->planner.limits.staging_bytes /= 2;
		ork_rewind(run, run->planner.at, true);
		return true;
	}
	for (uint32_t space = 0; refused == -ENOSPC && space < DRM_ORK_MAX_SPACES; space++)
		ork_workspaces_trim(&context->workspaces, space, false);
	if (!context->stages_open && ++run->waits > MAX_IDLE_WAITS)
		return false;
	usleep(WAIT_US);
	return true;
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

		if (run->pipeline->flying)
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
	begin(run, hinted);
	finish(run);
}

void ork_run_detach(struct ork_run *run, struct ork_next_run *hinted)
{
	struct ork_context *context = run->context;
	bool its_turn;

	ork_lock(context->device);
	its_turn = context->flying_count < MAX_FLYING && TAILQ_EMPTY(&context->deferred);
	ork_unlock(context->device);
	if (its_turn)
		begin(run, hinted);
	shelve(run, its_turn ? &context->flying : &context->deferred);
}

void ork_run_join(struct ork_run *run)
{
	struct ork_context *context = run->context;
	struct ork_process *process = context->device->process;
	struct ork_run *next = NULL;
	bool landed;

	ork_lock(context->device);
	while (!run->list && process->owner)
		pthread_cond_wait(&process->changed, &process->lock);
	landed = run->list == &context->landed;
	attend(run->list ? run : NULL);
	if (context->flying_count < MAX_FLYING)
		next = attend(TAILQ_FIRST(&context->deferred));
	ork_unlock(context->device);

	/* Both before any waiting, so that the NPU has work while this run is unpacked. */
	if (!landed)
		begin(run, NULL);
	if (next) {
		begin(next, NULL);
		shelve(next, &context->flying);
	}
	finish(run);
}

void ork_runs_abandon(struct ork_context *context)
{
	struct ork_run_list *lists[] = { &context->flying, &context->deferred, &context->landed };
	struct ork_run *run;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		while ((run = attend_first(context, lists[i]))) {
			end(run);
			free(run);
		}
	}
}
