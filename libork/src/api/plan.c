// SPDX-License-Identifier: MIT
/* ork_plan: the planner's chains, shown without running them. */
#include <stdlib.h>

#include "plan/partition.h"

/* Far beyond what fits in any board's memory, and still quick to count. */
#define MAX_CHAINS (1U << 20)

struct ork_plan {
	struct ork_op op;
	struct ork_layout layout;
	struct ork_grid grid;
	struct ork_tiling_goal goal;
	struct ork_limits limits;
	size_t chain_count;
	size_t planned; /* chains so far; the kick holds the last of them */
	bool more;
	struct ork_cursor cursor;
	struct ork_kick kick;
	struct ork_schedule schedule;
	struct ork_task *tasks;
};

static void restart(struct ork_plan *plan)
{
	ork_cursor_start(&plan->cursor, &plan->op, &plan->layout, &plan->grid, &plan->goal);
	plan->planned = 0;
	plan->more = true;
}

static int plan_chain(struct ork_plan *plan, struct ork_error *err)
{
	struct ork_piece piece;

	ork_kick_start(&plan->kick, plan->goal.cores);
	plan->planned++;
	while (plan->more) {
		int ret = ork_cursor_peek(&plan->cursor, &plan->limits, &piece, err);

		if (ret || !ork_kick_add(&plan->kick, &plan->limits, &piece))
			return ret;
		plan->more = ork_cursor_advance(&plan->cursor);
	}
	return 0;
}

static int plan_init(struct ork_plan *plan, const struct ork_shape *shape,
		     const struct ork_options *options, struct ork_error *err)
{
	int ret = ork_options_check(options, err);

	if (!ret)
		ret = ork_layout_init(&plan->layout, shape->type, shape->k, shape->n, 0, err);
	if (ret)
		return ret;
	if (RESERVED_USED(shape))
		return ork_fail(err, -EINVAL, "the shape's reserved fields are not zero");
	if (shape->k_slice &&
	    (shape->type != ORK_I4 || !ork_layout_set_slice(&plan->layout, shape->k_slice)))
		return ork_fail(
			err, -EINVAL,
			"a K-slice of %u is refused: only int4 takes one, a multiple of %u up to %u",
			shape->k_slice, ORK_K_ALIGN, ork_form_rules(ORK_FORM_I4)->max_k);
	plan->op = (struct ork_op){ .m = shape->m, .flags = shape->flags };
	ret = ork_op_check_shape(&plan->op, &plan->layout, err);
	if (ret)
		return ret;

	plan->limits = ork_limits_of(NULL);
	plan->grid = ork_grid_choose(&plan->layout, plan->limits.part_bytes);
	plan->goal =
		ork_goal_of(options, ork_options_cores(options, &plan->limits), &plan->layout, 1);
	plan->tasks = calloc(plan->limits.programs, sizeof(*plan->tasks));
	plan->schedule.cells = calloc(plan->limits.programs, sizeof(*plan->schedule.cells));
	if (!plan->tasks || !plan->schedule.cells)
		return ork_out_of_memory(err);

	for (restart(plan); plan->more && !ret;) {
		if (plan->planned == MAX_CHAINS)
			return ork_fail(err, -E2BIG, "%ux%ux%u needs more than %u chains", shape->m,
					shape->k, shape->n, MAX_CHAINS);
		ret = plan_chain(plan, err);
	}
	plan->chain_count = plan->planned;
	return ret;
}

int ork_plan_create(const struct ork_shape *shape, const struct ork_options *options,
		    struct ork_plan **plan, struct ork_error *err)
{
	static const struct ork_options defaults;
	struct ork_plan *new = calloc(1, sizeof(*new));
	int ret;

	*plan = NULL;
	if (!new)
		return ork_out_of_memory(err);
	ret = plan_init(new, shape, options ? options : &defaults, err);
	if (ret)
		ork_plan_destroy(new);
	else
		*plan = new;
	return ret;
}

void ork_plan_destroy(struct ork_plan *plan)
{
	if (!plan)
		return;
	free(plan->schedule.cells);
	free(plan->tasks);
	free(plan);
}

size_t ork_plan_chain_count(const struct ork_plan *plan)
{
	return plan->chain_count;
}

int ork_plan_get_chain(struct ork_plan *plan, size_t index, struct ork_plan_chain *chain,
		       struct ork_error *err)
{
	const struct ork_kick *kick = &plan->kick;

	if (index >= plan->chain_count)
		return ork_fail(err, -EINVAL, "there is no chain %zu in a plan of %zu", index,
				plan->chain_count);
	if (index + 1 < plan->planned)
		restart(plan);
	while (plan->planned <= index) {
		int ret = plan_chain(plan, err);

		if (ret)
			return ret;
	}
	ork_kick_schedule(kick, &plan->schedule, plan->tasks);
	*chain = (struct ork_plan_chain){
		.tasks = plan->tasks,
		.slot_bytes = { kick->a_bytes,
				ork_region_bytes(&plan->layout, &kick->pieces[0].block.part),
				kick->c_bytes },
	};
	memcpy(chain->task_count, plan->schedule.task_count, sizeof(chain->task_count));
	return 0;
}
