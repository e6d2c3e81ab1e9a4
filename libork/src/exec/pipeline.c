// SPDX-License-Identifier: MIT
/* The way of one chain: plan, pack, submit, wait, unpack and verify. */
#include "exec/run.h"
#include "format/verify.h"

/* Each is a system call, and the last leaves this share of the unpacking for the end. */
#define MAX_WAKEUPS 16
/* Seeding so much takes as long as handing a job to the kernel's worker and back. */
#define WORTH_SEEDING_BYTES (64 * KIB)

static const struct ork_threads *threads_for_pack(const struct ork_run *run,
						  const struct ork_pack *pack)
{
	for (uint32_t i = 0; i < pack->a.input_count; i++)
		if (pack->inputs[i]->gemm->m > 1)
			return run->threads;
	return NULL;
}

/* Plans the next pack, and packs its A. */
static int open_stage(struct ork_run *run)
{
	struct ork_pipeline *pipeline = run->pipeline;
	struct ork_stage *stage = &pipeline->stages[!!pipeline->stages[0].users];
	struct ork_pack *pack = &stage->pack;
	struct ork_position start = run->planner.at;
	int ret = ork_plan_pack(&run->planner, pack, &run->error);

	if (!ret)
		ret = ork_workspace_take(&run->context->workspaces, pack->space, 0, pack->a_bytes,
					 &stage->a, &run->error);
	if (ret) {
		run->planner.at = start;
		return ret;
	}
	run->context->stages_open++;
	stage->users = 1;
	pipeline->stage = stage;
	pack->a.images = stage->a ? ork_buffer_data(stage->a->buffer) : NULL;
	if (run->options.check == ORK_CHECK_NEVER)
		pack->a.expected_count = 0;
	return ork_pack_a(&pack->a, threads_for_pack(run, pack), &run->error);
}

/* Each binding is as small as the plan says, so the kernel holds the programs to the plan. */
static struct drm_ork_binding binding(const struct ork_buffer *buffer, const uint8_t *data,
				      size_t size)
{
	return (struct drm_ork_binding){
		.handle = ork_buffer_handle(buffer),
		.offset = (size_t)(data - (const uint8_t *)ork_buffer_data(buffer)),
		.size = size,
	};
}

static void bind(struct drm_ork_binding *slots, const struct ork_flight *flight)
{
	const struct ork_chain_plan *plan = &flight->plan;

	memset(slots, 0, DRM_ORK_OPERANDS * sizeof(*slots));
	if (plan->a_bytes)
		slots[DRM_ORK_ACTIVATION] =
			binding(flight->stage->a->buffer,
				flight->stage->pack.a.images + plan->a_first, plan->a_bytes);
	if (flight->c)
		slots[DRM_ORK_OUTPUT] = binding(flight->c->buffer,
						ork_buffer_data(flight->c->buffer), plan->c_bytes);
	for (const struct ork_block *block = plan->blocks; block < plan->blocks + plan->count;
	     block++) {
		const struct ork_block_key *g = &block->g;
		const struct ork_gemm *gemm = block->gemm;
		size_t part = ork_block_part(g);

		slots[g->slots[DRM_ORK_WEIGHT]] =
			binding(gemm->b->parts[part].buffer, gemm->b->parts[part].data,
				ork_part_bytes(&g->layout, part));
		if (block->a_in_place)
			slots[g->slots[DRM_ORK_ACTIVATION]] =
				binding(gemm->a_buffer, ork_row(&gemm->a, block->rows.first),
					ork_a_bytes(g));
		if (gemm->c_buffer)
			slots[g->slots[DRM_ORK_OUTPUT]] = binding(
				gemm->c_buffer, ork_block_sums(NULL, block), ork_c_bytes(g));
	}
}

static uint64_t staging_held(const struct ork_pipeline *pipeline)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < ORK_FLIGHTS; i++) {
		bytes += pipeline->stages[i].a ? ork_buffer_size(pipeline->stages[i].a->buffer) : 0;
		bytes += pipeline->flights[i].c ? ork_buffer_size(pipeline->flights[i].c->buffer)
						: 0;
	}
	return bytes;
}

/* Whether the CPU has nothing worth doing between the submit and the verdict. */
static bool runs_at_once(const struct ork_run *run, const struct ork_flight *flight)
{
	const struct ork_pack *pack = &flight->stage->pack;

	return run->blocking && pack->chained == pack->count && ork_planner_done(&run->planner) &&
	       !run->pipeline->flying && !flight->plan.large &&
	       (run->planner.goal.tallest == 1 || run->next.bytes < WORTH_SEEDING_BYTES);
}

static int launch(struct ork_run *run, struct ork_flight *flight)
{
	struct ork_pipeline *pipeline = run->pipeline;
	bool at_once;
	int ret;

	ork_note_chain(run, flight);
	at_once = runs_at_once(run, flight);
	if ((pipeline->flying || run->threads) && flight->c && flight->plan.large)
		ork_workspace_seed(flight->c, flight->plan.c_bytes, run->threads);
	bind(pipeline->bindings, flight);
	flight->job = (struct ork_job){
		.bindings = pipeline->bindings,
		.binding_count = flight->plan.slot_count,
		.counts = pipeline->counts,
		.count_capacity = flight->cached->schedule.programs,
	};
	ork_job_terms(run, flight);
	ret = (at_once ? ork_chain_run : ork_chain_submit)(flight->cached->chain, &flight->job,
							   &flight->error);
	if (flight->c)
		flight->c->seeded = 0;
	if (!flight->job.id) {
		if (flight->job.flags & DRM_ORK_SUBMIT_RESET)
			run->context->reset_due = true;
		run->error = flight->error;
		return ret;
	}
	flight->verdict = at_once ? ret : -EINPROGRESS;
	run->report.submits++;
	run->report.staging_bytes = MAX(run->report.staging_bytes, staging_held(pipeline));
	return 0;
}

/* The open stage's next chain. */
static int submit(struct ork_run *run)
{
	struct ork_pipeline *pipeline = run->pipeline;
	struct ork_flight *flight = ork_flight_at(pipeline, pipeline->flying);
	struct ork_pack *pack = &pipeline->stage->pack;
	int ret;

	flight->stage = pipeline->stage;
	flight->stage->users++;
	ork_plan_chain(&run->planner, pack, &flight->plan);
	ret = ork_cache_get(&run->context->chains, &flight->plan, &flight->cached, &run->error);
	if (!ret)
		ret = ork_workspace_take(&run->context->workspaces, pack->space,
					 DRM_ORK_BUFFER_OUTPUT, flight->plan.c_bytes, &flight->c,
					 &run->error);
	if (!ret)
		ret = launch(run, flight);
	if (ret) {
		run->planner.at = ork_position_of(flight, flight->plan.blocks);
		ork_flight_release(run->context, flight);
	} else {
		pipeline->flying++;
	}
	if (ret || pack->chained == pack->count) {
		ork_stage_put(run->context, pipeline->stage);
		pipeline->stage = NULL;
	}
	return ret;
}

void ork_feed(struct ork_run *run)
{
	while (!run->refused && run->pipeline->flying < run->depth && ork_run_has_more(run)) {
		if (!run->pipeline->stage)
			run->refused = open_stage(run);
		if (!run->refused)
			run->refused = submit(run);
	}
}

struct unpacking {
	struct ork_results out;
	const struct ork_schedule *schedule;
	const struct ork_threads *threads;
	struct ork_flight *flight;
	size_t polls; /* 1 if a pass has the kernel scan further meanwhile */
	uint32_t *ready;
	uint32_t done[ORK_MAX_CORES]; /* the programs of each core whose patches are in C */
};

static bool prepare_unpacking(struct ork_run *run, struct ork_flight *flight, struct unpacking *u)
{
	const struct ork_schedule *schedule = &flight->cached->schedule;
	const struct ork_chain_plan *plan = &flight->plan;
	const struct ork_threads *threads = plan->large ? run->threads : NULL;
	struct ork_pipeline *pipeline = run->pipeline;
	size_t rows = 0, carried = 0;

	for (const struct ork_block *block = plan->blocks; block < plan->blocks + plan->count;
	     block++) {
		rows = MAX(rows, block->rows.count);
		if (ork_block_carries(block))
			carried = (size_t)block->rows.count * block->g.rect.columns.count;
		if (block->g.split > 1 && !ork_b_sum_columns(block->gemm->b, threads))
			return false;
	}
	if (!ork_scratch_provide(&pipeline->found,
				 (schedule->found_count + rows) * sizeof(union ork_checksum)) ||
	    !ork_scratch_provide(&pipeline->ready, schedule->patch_count * sizeof(*u->ready)) ||
	    !ork_scratch_provide(&pipeline->carry, carried * sizeof(int64_t)))
		return false;
	*u = (struct unpacking){
		.out = { .a = &flight->stage->pack.a,
			 .blocks = plan->blocks,
			 .staged = flight->c ? ork_buffer_data(flight->c->buffer) : NULL,
			 .found = pipeline->found.data,
			 .carry = pipeline->carry.data },
		.schedule = schedule,
		.threads = threads,
		.flight = flight,
		.ready = pipeline->ready.data,
	};
	return true;
}

static void drain(struct ork_flight *flight, uint32_t progress)
{
	flight->verdict = ork_chain_drain(flight->cached->chain, &flight->job, progress,
					  DRM_ORK_FOREVER, &flight->error);
}

static void unpack_item(void *arg, size_t i)
{
	struct unpacking *u = arg;

	/* A task has landed already, so this does not wait. */
	if (i < u->polls)
		drain(u->flight, 1);
	else
		ork_unpack_c(&u->out, &u->schedule->patches[u->ready[i - u->polls]]);
}

/* Returns whether any patch was ready. */
static bool unpack_to(struct unpacking *u, const uint32_t *frontier)
{
	size_t count = 0;

	for (uint32_t i = 0; i < u->schedule->patch_count; i++) {
		const struct ork_patch *patch = &u->schedule->patches[i];

		if (patch->end > u->done[patch->core] && patch->end <= frontier[patch->core] &&
		    (u->out.a->expected_count || !u->out.blocks[patch->block].gemm->c_buffer))
			u->ready[count++] = i;
	}
	memcpy(u->done, frontier, sizeof(u->done));
	u->polls = count && u->threads && u->flight->verdict == -EINPROGRESS;
	ork_spread(u->threads, u->polls + count, unpack_item, u);
	return count;
}

/* The least progress at which another patch can be ready; 0 for the verdict. */
static uint32_t next_progress(const struct unpacking *u)
{
	const struct ork_schedule *schedule = u->schedule;
	uint32_t step = schedule->programs, progress = 0;

	for (uint32_t i = 0; i < schedule->patch_count; i++) {
		const struct ork_patch *patch = &schedule->patches[i];

		if (patch->end > u->done[patch->core])
			step = MIN(step, patch->end - u->done[patch->core]);
	}
	for (uint32_t core = 0; core < ORK_MAX_CORES; core++)
		progress += u->done[core];
	progress += MAX(step, schedule->programs / MAX_WAKEUPS);
	return progress < schedule->programs ? progress : 0;
}

/* Meanwhile unpacks what has landed, if that could be done again after a rerun. */
static void wait_for_verdict(struct ork_flight *flight, struct unpacking *u)
{
	bool early = flight->plan.large && !ork_block_deep(flight->plan.blocks);
	struct ork_job *job = &flight->job;

	while (flight->verdict == -EINPROGRESS) {
		uint32_t attempt = job->attempt;

		if (!unpack_to(u, job->frontier))
			drain(flight, early ? next_progress(u) : 0);
		if (job->attempt != attempt)
			memset(u->done, 0, sizeof(u->done));
	}
}

/* The first block that fails the check, or NULL. */
static const struct ork_block *verify(const struct unpacking *u)
{
	const struct ork_patch *patch = u->schedule->patches;
	const struct ork_patch *end = patch + u->schedule->patch_count;

	while (patch < end) {
		const struct ork_patch *first = patch;

		while (patch < end && patch->block == first->block)
			patch++;
		if (!ork_verify(&u->out, first, (size_t)(patch - first),
				u->out.found + u->schedule->found_count))
			return &u->out.blocks[first->block];
	}
	return NULL;
}

void ork_complete(struct ork_run *run)
{
	struct ork_pipeline *pipeline = run->pipeline;
	struct ork_flight *flight = ork_flight_at(pipeline, 0);
	const struct ork_block *wrong = NULL;
	struct unpacking u;

	if (!prepare_unpacking(run, flight, &u)) {
		run->status = ork_out_of_memory(&run->error);
		return;
	}
	wait_for_verdict(flight, &u);
	if (!flight->verdict)
		unpack_to(&u, u.schedule->task_count);
	if (!flight->verdict && u.out.a->expected_count) {
		run->report.checks++;
		wrong = verify(&u);
	}
	if (!ork_judge(run, flight, wrong))
		return;
	if (u.out.overflow.seen)
		run->status = ork_fail(
			&run->error, -ERANGE, "C[%zu][%zu] is %lld, which does not fit in int32",
			u.out.overflow.row, u.out.overflow.column, (long long)u.out.overflow.sum);
	ork_flight_release(run->context, flight);
	pipeline->oldest++;
	pipeline->flying--;
}
