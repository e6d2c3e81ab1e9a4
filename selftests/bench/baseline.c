// SPDX-License-Identifier: GPL-2.0-only
/*
 * The arms that use rknpu directly. They take libork's planner and its copy
 * routines, and do all that they can ahead of time: a call plans nothing and
 * writes no program.
 */
#include <time.h>

#include "../../libork/src/matmul/context.h"
#include "../../libork/src/matmul/gather.h"
#include "../../libork/src/matmul/stage.h"
#include "../../libork/src/matmul/weight.h"
#include "arms.h"
#include "bench.h"
#include "vendor.h"

#define MAX_KICKS 16
#define SENTINEL 0x7ffe7ffe7ffe7ffeULL
/* Output that has not landed by then is missing. */
#define PATIENCE_NS 50000000

/* Two cells of int32 or fp32, or four of int16, twice. */
typedef uint64_t atom __attribute__((vector_size(ORK_ATOM_BYTES)));

struct kick {
	struct ork_kick plan;
	struct ork_schedule schedule;
	struct ork_task *tasks;
	struct vendor_buffer a, c;
	struct vendor_job job;
};

struct baseline {
	enum arm_id id;
	const struct workload *work;
	uint32_t rung;
	struct vendor_buffer weights[MAX_OPS];
	size_t count;
	struct kick *kicks[MAX_KICKS];
};

/* A task's useful output: runs of ORK_BATCH_ROW_BYTES at a stride. */
struct cells {
	atom *first, *end;
	size_t stride;
};

static struct cells cells_of(const struct kick *kick, const struct ork_task *task)
{
	const struct ork_program *program = &task->program;
	atom *first = (atom *)(kick->c.data + program->offset[DRM_ORK_OUTPUT]);

	return (struct cells){ first,
			       first + ork_program_extent(program, DRM_ORK_OUTPUT) / sizeof(atom),
			       ork_form_rules(program->form)->row_factor * ORK_BATCH_ROW_BYTES /
				       sizeof(atom) };
}

static void seed(struct cells cells)
{
	const atom sentinel = { SENTINEL, SENTINEL };

	for (atom *run = cells.first; run < cells.end; run += cells.stride)
		run[0] = run[1] = run[2] = run[3] = run[4] = run[5] = run[6] = run[7] = sentinel;
}

static bool landed(struct cells cells)
{
	atom found = { 0 };

	for (const atom *run = cells.first; run < cells.end; run += cells.stride)
#pragma GCC unroll 8
		for (size_t i = 0; i < ORK_BATCH_ROW_BYTES / sizeof(atom); i++)
			found |= (atom)(run[i] == SENTINEL);
	return !(found[0] | found[1]);
}

/* Gates on each core's last program, and then verifies them all. */
static bool all_landed(const struct kick *kick)
{
	uint32_t count = 0;

	for (size_t core = 0; core < ORK_MAX_CORES && kick->schedule.task_count[core]; core++) {
		count += kick->schedule.task_count[core];
		if (!landed(cells_of(kick, &kick->tasks[count - 1])))
			return false;
	}
	for (uint32_t i = 0; i < count; i++)
		if (!landed(cells_of(kick, &kick->tasks[i])))
			return false;
	return true;
}

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static bool await_output(const struct kick *kick)
{
	int64_t deadline = 0;

	while (!all_landed(kick)) {
		if (!deadline)
			deadline = now_ns() + PATIENCE_NS;
		if (now_ns() > deadline)
			return false;
		vendor_invalidate(&kick->c, kick->plan.c_bytes);
	}
	return true;
}

static bool run_kick(const struct kick *kick, bool verify)
{
	const struct ork_kick *plan = &kick->plan;
	struct ork_error err;

	for (const struct ork_piece *p = plan->pieces; p < plan->pieces + plan->count; p++)
		if (!p->a_shared)
			must_work(ork_stage(p, kick->a.data, plan->a_bytes, &err), &err);
	vendor_clean(&kick->a, plan->a_bytes);
	if (verify) {
		for (uint32_t i = 0; i < plan->programs; i++)
			seed(cells_of(kick, &kick->tasks[i]));
		vendor_clean(&kick->c, plan->c_bytes);
	}
	if (!vendor_submit(&kick->job))
		return false;
	vendor_invalidate(&kick->c, plan->c_bytes);
	if (verify && !await_output(kick))
		return false;
	for (uint32_t i = 0; i < kick->schedule.cell_count; i++) {
		const struct ork_cell *cell = &kick->schedule.cells[i];
		const struct ork_piece *p = &plan->pieces[cell->piece];

		must_work(ork_gather(p, cell, kick->c.data + p->block.c_offset, NULL, &err), &err);
	}
	return true;
}

static void build_kick(const struct baseline *base, struct kick *kick)
{
	const struct vendor_buffer *slots[DRM_ORK_OPERANDS + ORK_KICK_PIECES];
	const struct ork_kick *plan = &kick->plan;

	kick->tasks = must_alloc(plan->programs, sizeof(*kick->tasks));
	kick->schedule.cells = must_alloc(plan->programs, sizeof(*kick->schedule.cells));
	ork_kick_schedule(plan, &kick->schedule, kick->tasks);
	if (base->id == WRONG)
		kick->tasks[plan->programs - 1].program.offset[DRM_ORK_WEIGHT] -= ORK_ATOM_BYTES;
	kick->a = vendor_buffer_create(plan->a_bytes);
	kick->c = vendor_buffer_create(plan->c_bytes);
	slots[DRM_ORK_ACTIVATION] = &kick->a;
	slots[DRM_ORK_OUTPUT] = &kick->c;
	for (const struct ork_piece *p = plan->pieces; p < plan->pieces + plan->count; p++)
		slots[p->block.slots[DRM_ORK_WEIGHT]] = &base->weights[p->op - base->work->ops];
	kick->job = vendor_job_create(kick->tasks, kick->schedule.task_count, slots);
}

static struct ork_kick *add_kick(struct baseline *base)
{
	struct kick *kick = must_alloc(1, sizeof(*kick));

	MUST(base->count < MAX_KICKS);
	base->kicks[base->count++] = kick;
	ork_kick_start(&kick->plan, base->work->context->limits.cores);
	return &kick->plan;
}

static void plan_batch(struct baseline *base, const struct ork_op *ops, size_t count, bool coarse)
{
	const struct ork_context *context = base->work->context;
	struct ork_kick *kick = add_kick(base);
	struct ork_cursor cursor;
	struct ork_piece piece;
	struct ork_error err;

	for (const struct ork_op *op = ops; op < ops + count; op++) {
		const struct ork_layout *layout = &op->weight->layout;
		struct ork_tiling_goal goal =
			ork_goal_of(&context->options, kick->cores, layout, count);

		goal.rung = base->rung;
		if (coarse)
			goal.tile_columns = roundup(howmany(layout->n_padded, goal.cores),
						    ork_layout_form(layout)->n_align);
		ork_cursor_start(&cursor, op, layout, &op->weight->grid, &goal);
		do {
			must_work(ork_cursor_peek(&cursor, &context->limits, &piece, &err), &err);
			while (!ork_kick_add(kick, &context->limits, &piece))
				kick = add_kick(base);
		} while (ork_cursor_advance(&cursor));
	}
}

/* Returns the number of programs. */
static size_t plan(struct baseline *base, bool coarse)
{
	const struct workload *work = base->work;
	size_t programs = 0;

	for (size_t i = 0; i < work->batches; i++)
		plan_batch(base, work->ops + work->first[i], work->first[i + 1] - work->first[i],
			   coarse);
	for (size_t i = 0; i < base->count; i++) {
		build_kick(base, base->kicks[i]);
		programs += base->kicks[i]->plan.programs;
	}
	return programs;
}

static void drop_plan(struct baseline *base)
{
	while (base->count) {
		struct kick *kick = base->kicks[--base->count];

		vendor_buffer_destroy(&kick->job.image);
		vendor_buffer_destroy(&kick->a);
		vendor_buffer_destroy(&kick->c);
		free(kick->schedule.cells);
		free(kick->tasks);
		free(kick);
	}
}

static bool run(const struct baseline *base)
{
	for (size_t i = 0; i < base->count; i++)
		if (!run_kick(base->kicks[i], base->id == NOTES))
			return false;
	return true;
}

/* Some boards miss with the first batched geometry, so the verifying arm steps down as ours do. */
static void call(void *state)
{
	struct arm *arm = state;
	struct baseline *base = arm->state;

	while (!arm->failed && !run(base)) {
		const struct ork_piece *piece = base->kicks[0]->plan.pieces;

		vendor_reset();
		base->rung = arm->batched ? ork_rung_below(&piece->block, &piece->goal) : 0;
		arm->failed = !base->rung;
		drop_plan(base);
		plan(base, false);
	}
}

static void close_baseline(struct arm *arm)
{
	struct baseline *base = arm->state;

	drop_plan(base);
	for (size_t i = 0; i < base->work->count; i++)
		vendor_buffer_destroy(&base->weights[i]);
	free(base);
}

static struct vendor_buffer copy_weight(const struct ork_op *op)
{
	const struct ork_weight *weight = op->weight;
	struct ork_region whole = ork_region_whole(&weight->layout);
	size_t size = ork_region_bytes(&weight->layout, &whole);
	struct vendor_buffer copy = vendor_buffer_create(size);
	struct ork_error err;

	MUST(weight->grid.parts == 1);
	memcpy(copy.data, (uint8_t *)ork_buffer_data(weight->parts->buffer) + weight->parts->offset,
	       size);
	vendor_clean(&copy, size);
	if (op->flags & ORK_OP_W4A8)
		must_work(ork_weight_sum_columns(weight, &err), &err);
	return copy;
}

bool baseline_open(struct arm *arm, enum arm_id id, const struct workload *work)
{
	struct baseline *base = must_alloc(1, sizeof(*base));
	size_t programs;

	*arm = (struct arm){ .state = base, .call = call, .close = close_baseline };
	arm->batched = id == NOTES && work->recipe->type == ORK_I4;
	base->id = id;
	base->work = work;
	base->rung = arm->batched ? ORK_RUNG_WIDE : ORK_RUNG_FIRST;
	for (size_t i = 0; i < work->count; i++)
		base->weights[i] = copy_weight(&work->ops[i]);
	programs = plan(base, false);
	if (id != COARSE)
		return true;
	drop_plan(base);
	if (plan(base, true) < programs)
		return true;
	close_baseline(arm);
	return false;
}
