// SPDX-License-Identifier: MIT
/* The way of one chain: plan, pack, submit, wait, unpack and verify. */
#include "exec/run.h"
#include "format/finish.h"
#include "format/pack_b.h"

/* Each is a system call, and the last leaves this share of the unpacking for the end. */
#define MAX_WAKEUPS 16
/* Seeding so much takes as long as handing a job to the kernel's worker and back. */
#define WORTH_SEEDING_BYTES (64 * KIB)

/* Plans the next pack, and finds it a workspace. */
static int open_pack(struct ork_run *run)
{
	struct ork_pipeline *pipeline = run->pipeline;
	struct ork_pack *pack = &pipeline->packs[!!pipeline->packs[0].users];
	struct ork_position start = run->planner.at;
	int ret = ork_plan_pack(&run->planner, pack, &run->error);

	if (!ret)
		ret = ork_workspace_take(&run->context->workspaces, pack->space, 0,
					 pack->a_bytes + pack->b_bytes, &pack->workspace,
					 &run->error);
	if (ret) {
		run->planner.at = start;
		return ret;
	}
	run->context->packs_open++;
	pack->users = 1;
	pipeline->pack = pack;
	return 0;
}

/* The run's own Bs come first, since packing A needs their checksums. */
static int fill_pack(struct ork_run *run, struct ork_pack *pack)
{
	struct ork_buffer *buffer = pack->workspace ? pack->workspace->buffer : NULL;
	int ret = 0;

	pack->filled = true;
	pack->a.data = buffer ? ork_buffer_data(buffer) : NULL;
	for (struct ork_block *block = pack->blocks; !ret && block < pack->blocks + pack->count;
	     block++) {
		const struct ork_packed_b *b = block->gemm->b;

		if (!b->source)
			continue;
		block->part.buffer = buffer;
		block->part.data = pack->a.data + pack->a_bytes + block->b_at;
		ret = ork_pack_b(b, b->source, &block->part, ork_sync_part, run->threads,
				 &run->error);
	}
	if (run->options.check == ORK_CHECK_NEVER)
		pack->a.expected_count = 0;
	return ret ? ret : ork_pack_a(&pack->a, run->threads, &run->error);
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

static void bind(struct drm_ork_binding *slots, const struct ork_run_job *job)
{
	const struct ork_chain_plan *plan = &job->plan;

	memset(slots, 0, DRM_ORK_OPERANDS * sizeof(*slots));
	if (plan->a_bytes)
		slots[DRM_ORK_ACTIVATION] =
			binding(job->pack->workspace->buffer, job->pack->a.data + plan->a_first,
				plan->a_bytes);
	if (job->c)
		slots[DRM_ORK_OUTPUT] =
			binding(job->c->buffer, ork_buffer_data(job->c->buffer), plan->c_bytes);
	for (const struct ork_block *block = plan->blocks; block < plan->blocks + plan->count;
	     block++) {
		const struct ork_block_key *g = &block->key;
		const struct ork_gemm *gemm = block->gemm;

		slots[g->slots[DRM_ORK_WEIGHT]] = binding(block->part.buffer, block->part.data,
							  ork_rect_bytes(&g->layout, &g->part));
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

	for (size_t i = 0; i < ORK_RUN_JOBS; i++) {
		bytes += ork_workspace_size(pipeline->packs[i].workspace);
		bytes += ork_workspace_size(pipeline->jobs[i].c);
	}
	return bytes;
}

/* Whether the CPU has nothing worth doing between the submit and the verdict. */
static bool runs_at_once(const struct ork_run *run, const struct ork_run_job *job)
{
	const struct ork_pack *pack = job->pack;

	return run->blocking && pack->chained == pack->count && ork_planner_done(&run->planner) &&
	       !run->pipeline->job_count && !job->plan.large &&
	       (run->planner.goal.tallest == 1 || run->next.bytes < WORTH_SEEDING_BYTES);
}

static int launch(struct ork_run *run, struct ork_run_job *job)
{
	struct ork_pipeline *pipeline = run->pipeline;
	bool at_once;
	int ret;

	ork_note_chain(run, job);
	at_once = runs_at_once(run, job);
	if ((pipeline->job_count || run->threads) && job->c && job->plan.large)
		ork_workspace_seed(job->c, job->plan.c_bytes, run->threads);
	bind(pipeline->bindings, job);
	job->kernel = (struct ork_job){
		.bindings = pipeline->bindings,
		.binding_count = job->plan.slot_count,
		.counts = pipeline->counts,
		.count_capacity = job->cached->schedule.programs,
	};
	ork_job_terms(run, job);
	ret = (at_once ? ork_chain_run : ork_chain_submit)(job->cached->chain, &job->kernel,
							   &job->error);
	if (job->c)
		job->c->seeded = 0;
	if (!job->kernel.id) {
		if (job->kernel.flags & DRM_ORK_SUBMIT_RESET)
			run->context->reset_due = true;
		run->error = job->error;
		return ret;
	}
	job->verdict = at_once ? ret : -EINPROGRESS;
	run->report.submits++;
	run->report.staging_bytes = MAX(run->report.staging_bytes, staging_held(pipeline));
	return 0;
}

/* The open pack's next chain. Nothing is packed until the chain is sure of its room. */
static int submit(struct ork_run *run)
{
	struct ork_pipeline *pipeline = run->pipeline;
	struct ork_run_job *job = ork_job_at(pipeline, pipeline->job_count);
	struct ork_pack *pack = pipeline->pack;
	int ret;

	job->pack = pack;
	pack->users++;
	ork_plan_chain(&run->planner, pack, &job->plan);
	ret = ork_cache_get(&run->context->chains, &job->plan, &job->cached, &run->error);
	if (!ret)
		ret = ork_workspace_take(&run->context->workspaces, pack->space,
					 DRM_ORK_BUFFER_OUTPUT, job->plan.c_bytes, &job->c,
					 &run->error);
	/* What fails here is the caller's data, and no refusal that waiting could end. */
	if (!ret && !pack->filled)
		ret = run->status = fill_pack(run, pack);
	if (!ret)
		ret = launch(run, job);
	if (ret) {
		run->planner.at = job->plan.blocks->at;
		ork_release_job(run, job);
	} else {
		pipeline->job_count++;
	}
	if (ret || pack->chained == pack->count)
		ork_close_pack(run);
	return ret;
}

void ork_feed(struct ork_run *run)
{
	while (!run->refused && run->pipeline->job_count < run->depth && ork_run_has_more(run)) {
		if (!run->pipeline->pack)
			run->refused = open_pack(run);
		if (!run->refused)
			run->refused = submit(run);
	}
}

struct unpacking {
	struct ork_results out;
	const struct ork_schedule *schedule;
	const struct ork_threads *threads;
	struct ork_run_job *job;
	size_t polls; /* 1 if a pass has the kernel scan further meanwhile */
	uint32_t *ready;
	uint32_t done[ORK_MAX_CORES]; /* the programs of each core whose patches are in C */
};

static bool prepare_unpacking(struct ork_run *run, struct ork_run_job *job, struct unpacking *u)
{
	const struct ork_schedule *schedule = &job->cached->schedule;
	const struct ork_chain_plan *plan = &job->plan;
	struct ork_pipeline *pipeline = run->pipeline;
	size_t rows = 0, carried = 0, gathered = 0;

	for (const struct ork_block *block = plan->blocks; block < plan->blocks + plan->count;
	     block++) {
		rows = MAX(rows, block->rows.count);
		if (ork_block_carries(block))
			carried = (size_t)block->rows.count * block->key.rect.columns.count;
		if (ork_block_gathers(block))
			gathered = (size_t)block->rows.count * block->gemm->b->desc.n;
	}
	if (!ork_scratch_provide(&pipeline->found,
				 (schedule->found_count + rows) * sizeof(struct ork_checksum)) ||
	    !ork_scratch_provide(&pipeline->ready, schedule->patch_count * sizeof(*u->ready)) ||
	    !ork_scratch_provide(&pipeline->carry, carried * sizeof(int64_t)) ||
	    !ork_scratch_provide(&pipeline->gathered, gathered * sizeof(float)))
		return false;
	*u = (struct unpacking){
		.out = { .a = &job->pack->a,
			 .blocks = plan->blocks,
			 .sums = job->c ? ork_buffer_data(job->c->buffer) : NULL,
			 .found = pipeline->found.data,
			 .carry = pipeline->carry.data,
			 .gathered = pipeline->gathered.data,
			 .streams = plan->large },
		.schedule = schedule,
		.threads = plan->large ? run->threads : NULL,
		.job = job,
		.ready = pipeline->ready.data,
	};
	return true;
}

static void unpack_item(void *arg, size_t i)
{
	struct unpacking *u = arg;

	/* A task has landed already, so this does not wait. */
	if (i < u->polls)
		ork_drain_job(u->job, 1);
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
	u->polls = count && u->threads && u->job->verdict == -EINPROGRESS;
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
static void wait_for_verdict(struct ork_run_job *job, struct unpacking *u)
{
	bool early = job->plan.large && !ork_block_partial(job->plan.blocks);

	while (job->verdict == -EINPROGRESS) {
		uint32_t attempt = job->kernel.attempt;

		if (!unpack_to(u, job->kernel.frontier))
			ork_drain_job(job, early ? next_progress(u) : 0);
		if (job->kernel.attempt != attempt)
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
	struct ork_run_job *job = ork_job_at(run->pipeline, 0);
	const struct ork_block *wrong = NULL;
	struct unpacking u;

	if (!prepare_unpacking(run, job, &u)) {
		run->status = ork_out_of_memory(&run->error);
		return;
	}
	wait_for_verdict(job, &u);
	if (!job->verdict)
		unpack_to(&u, u.schedule->task_count);
	if (!job->verdict && u.out.a->expected_count) {
		run->report.checks++;
		wrong = verify(&u);
	}
	if (!ork_judge(run, job, wrong))
		return;
	if (ork_block_gathers(u.out.blocks))
		ork_finish_gathered(u.out.blocks, u.out.gathered, u.threads);
	if (u.out.overflow.seen)
		run->status = ork_fail(
			&run->error, -ERANGE, "C[%zu][%zu] is %lld, which does not fit in int32",
			u.out.overflow.row, u.out.overflow.column, (long long)u.out.overflow.sum);
	ork_end_oldest(run);
}
