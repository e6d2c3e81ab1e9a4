// SPDX-License-Identifier: MIT
/* Keeps the NPU supplied: plans, stages and submits each kick while earlier ones run. */
#include <stdlib.h>

#include "format/unpack_c.h"
#include "api/op.h"
#include "api/matmul.h"

/* One on the NPU, and one being staged or gathered. */
#define LANES_PER_RUN 2
/* A big core's L2. Prefetching more would evict what was fetched first. */
#define PREFETCH_BYTES (512 * KIB)

void ork_run_init(struct ork_run *run, struct ork_context *context, const struct ork_op *ops,
		  size_t count)
{
	memset(run, 0, offsetof(struct ork_run, error));
	run->context = context;
	run->options = context->options;
	run->ops = ops;
	run->count = count;
}

void ork_run_fail(struct ork_run *run, int status, const struct ork_error *err)
{
	if (run->status)
		return;
	run->status = status;
	run->error = *err;
	run->next = run->count;
}

static uint32_t cores_of(const struct ork_run *run)
{
	return ork_options_cores(&run->options, &run->context->limits);
}

static void begin_op(struct ork_run *run)
{
	const struct ork_op *op = &run->ops[run->next];
	const struct ork_layout *layout = &op->weight->layout;
	struct ork_tiling_goal goal = ork_goal_of(&run->options, cores_of(run), layout, run->count);

	if (ork_run_learns(run, layout)) {
		struct ork_memo_key key = ork_run_key(run, op, layout);
		uint32_t learnt = ork_memo_rung(&run->context->memo, &key);

		goal.rung = MAX(goal.rung, learnt);
	}
	goal.alone &= !run->background;
	goal.whole_rows = op->m > 1 && ork_op_writes_in_place(op);
	ork_cursor_start(&run->cursor, op, layout, &op->weight->grid, &goal);
	run->begun = true;
}

static const struct ork_buffer *weight_buffer(const struct ork_piece *piece)
{
	return piece->op->weight->parts[piece->part].buffer;
}

/* The rules that depend on where the operands lie; the planner has the rest. */
static bool may_join(const struct ork_kick *kick, const struct ork_piece *piece)
{
	const struct ork_buffer *first;

	if (!kick->count)
		return true;
	first = weight_buffer(kick->pieces);
	if (ork_buffer_space(first) != ork_buffer_space(weight_buffer(piece)) ||
	    (first != weight_buffer(piece) && ork_type_rules(piece->block.layout.type)->one_buffer))
		return false;
	for (uint32_t i = 0; piece->c_in_place && i < kick->count; i++)
		if (ork_ops_collide(kick->pieces[i].op, piece->op))
			return false;
	return true;
}

static int plan_kick(struct ork_run *run, struct ork_kick *kick, struct ork_error *err)
{
	const struct ork_limits *limits = &run->context->limits;
	struct ork_piece piece;

	ork_kick_start(kick, cores_of(run));
	while (run->next < run->count) {
		int ret;

		if (!run->begun)
			begin_op(run);
		ret = ork_cursor_peek(&run->cursor, limits, &piece, err);
		if (ret)
			return ret;
		piece.a_in_place =
			ork_op_reads_in_place(piece.op, ork_buffer_space(weight_buffer(&piece)));
		piece.c_in_place = ork_op_writes_in_place(piece.op);
		if (!may_join(kick, &piece) || !ork_kick_add(kick, limits, &piece))
			break;
		run->begun = ork_cursor_advance(&run->cursor);
		run->next += !run->begun;
	}
	return 0;
}

/* What the gather will need, which is better found missing before the NPU has worked. */
static int provide_gather(struct ork_run *run, const struct ork_piece *piece, struct ork_error *err)
{
	size_t count = (size_t)piece->op->m * piece->block.layout.n;

	if (count > run->carry_count && ork_gather_carries(piece)) {
		int64_t *carry = reallocarray(run->carry, count, sizeof(*carry));

		if (!carry)
			return ork_out_of_memory(err);
		run->carry = carry;
		run->carry_count = count;
	}
	return piece->op->flags & ORK_OP_W4A8 ? ork_weight_sum_columns(piece->op->weight, err) : 0;
}

/* The lowest free one, so that a run at a time needs the staging of only two. */
static struct ork_lane *free_lane(struct ork_context *context)
{
	for (struct ork_lane *lane = context->lanes; lane < context->lanes + ORK_LANES; lane++)
		if (!lane->run)
			return lane;
	return NULL;
}

/* Swaps in staging that was seeded ahead on another free lane. */
static void claim_seed(struct ork_context *context, struct ork_lane *lane)
{
	struct ork_staging *own = &lane->staging[lane->demand.space];

	for (struct ork_lane *other = lane + 1; other < context->lanes + ORK_LANES; other++) {
		struct ork_staging seeded = other->staging[lane->demand.space];

		if (other->run || seeded.seeded <= own->seeded)
			continue;
		other->staging[lane->demand.space] = *own;
		*own = seeded;
	}
}

static int provide_staging(struct ork_context *context, struct ork_lane *lane,
			   struct ork_error *err)
{
	int ret = ork_lane_provide(lane, &lane->demand, err);

	if (ret != -ENOSPC)
		return ret;
	/* Someone else has taken the room that our weights left. */
	for (size_t i = 0; i < ORK_LANES; i++)
		if (!context->lanes[i].run)
			ork_lane_free_staging(&context->lanes[i], lane->demand.space);
	return ork_lane_provide(lane, &lane->demand, err);
}

static void note_staging(struct ork_run *run)
{
	uint64_t bytes = 0;

	for (size_t space = 0; space < DRM_ORK_MAX_SPACES; space++)
		bytes += run->context->arena.staged[space];
	run->report.staging_bytes = MAX(run->report.staging_bytes, bytes);
}

/* Batched int4 is seeded by the kernel, which skips the three quarters that are padding. */
static struct ork_demand seed_demand(const struct ork_kick *kick)
{
	struct ork_demand demand = ork_demand_of(kick);

	demand.large &= kick->pieces[0].block.tiling.form != ORK_FORM_I4_BATCH;
	return demand;
}

static int load(struct ork_run *run, struct ork_lane *lane, struct ork_error *err)
{
	struct ork_context *context = run->context;
	bool first = !run->next && !run->begun;
	int ret = plan_kick(run, &lane->kick, err);

	for (uint32_t i = 0; !ret && i < lane->kick.count; i++)
		ret = provide_gather(run, &lane->kick.pieces[i], err);
	if (!ret)
		ret = ork_cache_get(&context->cache, &lane->kick, &lane->cached, err);
	if (ret)
		return ret;
	lane->demand = ork_demand_of(&lane->kick);
	if (lane->demand.large)
		claim_seed(context, lane);
	ret = provide_staging(context, lane, err);
	if (!ret)
		ret = ork_lane_load(lane, err);
	if (ret)
		return ret;
	note_staging(run);
	if (first)
		run->ahead = seed_demand(&lane->kick);
	if (context->flight_count && seed_demand(&lane->kick).large)
		ork_lane_seed(lane, &lane->demand);

	lane->run = run;
	lane->failures = 0;
	lane->cached->users++;
	run->in_flight++;
	context->flight[context->flight_count++] = lane;
	return 0;
}

void ork_land(struct ork_context *context, uint32_t index)
{
	struct ork_lane *lane = context->flight[index];

	for (context->flight_count--; index < context->flight_count; index++)
		context->flight[index] = context->flight[index + 1];
	lane->cached->users--;
	lane->run->in_flight--;
	lane->run = NULL;
}

/* A rung that can be left is not worth the kernel's reruns, each of which resets. */
static uint32_t reruns_for(const struct ork_lane *lane)
{
	if (!ork_run_recovers(lane->run))
		return 0;
	for (uint32_t i = 0; lane->failures < ORK_KICK_FAILURES - 1 && i < lane->kick.count; i++)
		if (ork_run_below(lane->run, &lane->kick.pieces[i]))
			return 0;
	return ORK_RERUNS_MAX;
}

int ork_launch(struct ork_lane *lane, bool drain, struct ork_error *err)
{
	struct ork_context *context = lane->run->context;
	struct ork_job *job = &lane->job;
	int ret;

	job->flags = context->reset_due ? DRM_ORK_SUBMIT_RESET : 0;
	/* Running fp16 again on several cores has hung boards. */
	if (lane->failures && lane->kick.pieces[0].block.layout.type == ORK_F16)
		job->flags |= DRM_ORK_SUBMIT_SERIAL;
	job->reruns = reruns_for(lane);
	job->counts = context->counts;
	job->count_capacity = lane->kick.programs;
	ret = ork_lane_submit(lane, drain, err);
	if (job->id) {
		context->reset_due = false;
		lane->run->report.submits++;
	}
	return ret;
}

/* A kick that is not queued when its turn comes is submitted then, with its drain. */
static void feed_run(struct ork_run *run, struct ork_lane *lane)
{
	struct ork_context *context = run->context;
	struct ork_error err;
	int ret = load(run, lane, &err);

	if (ret) {
		ork_run_fail(run, ret, &err);
		return;
	}
	if (run->waited && run->next == run->count && context->flight_count == 1 &&
	    !lane->demand.large)
		return;
	ret = ork_launch(lane, false, &err);
	/* An earlier kick may still hold a C that this one writes in place. */
	if (ret && ret != -EBUSY) {
		ork_land(context, context->flight_count - 1);
		ork_run_fail(run, ret, &err);
	}
}

static bool may_feed(const struct ork_context *context)
{
	uint32_t count = context->flight_count;

	return !count || (count < ORK_LANES && context->flight[count - 1]->queued);
}

/* Seeds for the next run, while the NPU works on the last kick there is. */
static void seed_ahead(struct ork_run *run)
{
	struct ork_context *context = run->context;
	struct ork_lane *lane = free_lane(context);

	if (!run->ahead.large || run->next < run->count || run->in_flight != 1 ||
	    context->flight_count != 1 || !context->flight[0]->queued)
		return;
	if (!ork_lane_provide(lane, &run->ahead, NULL))
		ork_lane_seed(lane, &run->ahead);
	run->ahead.large = false;
	note_staging(run);
}

void ork_feed(struct ork_context *context)
{
	for (struct ork_run *run = TAILQ_FIRST(&context->runs); run; run = TAILQ_NEXT(run, link))
		while (run->next < run->count && run->in_flight < LANES_PER_RUN &&
		       may_feed(context))
			feed_run(run, free_lane(context));
}

/* A hint that is wrong or cannot be met is no error: the run that it names will tell. */
static void ready_chain(struct ork_run *run, const struct ork_hint *hint)
{
	struct ork_op op = { .weight = hint->weight, .m = hint->m, .flags = hint->flags };
	struct ork_context *context = run->context;
	struct ork_lane *lane = free_lane(context);
	struct ork_cached *cached;
	struct ork_run next;

	if (!lane || op.weight->context != context ||
	    ork_op_check_shape(&op, &op.weight->layout, NULL))
		return;
	ork_run_init(&next, context, &op, 1);
	if (plan_kick(&next, &lane->kick, NULL) ||
	    ork_cache_get(&context->cache, &lane->kick, &cached, NULL))
		return;
	if (op.flags & ORK_OP_W4A8)
		ork_weight_sum_columns(op.weight, NULL);
	run->ahead = seed_demand(&lane->kick);
}

void ork_look_ahead(struct ork_run *run, const struct ork_hint *hint)
{
	if (hint && hint->weight)
		ready_chain(run, hint);
	seed_ahead(run);
	if (!hint || !hint->span)
		return;
	for (size_t at = 0; at < MIN(hint->span_bytes, PREFETCH_BYTES); at += ORK_LINE_BYTES)
		__builtin_prefetch((const char *)hint->span + at, 0, 2);
}
