// SPDX-License-Identifier: MIT
/* ork_plan: the planner's chains, shown without running them. */
#include "api/api.h"

/* Far beyond what fits in any board's memory, and still quick to count. */
#define MAX_CHAINS (1U << 20)
/* The slices that a model's rotated int4 weights tend to allow. */
#define USUAL_I4_SLICE 1792

struct ork_plan {
	struct ork_packed_b b;
	struct ork_gemm gemm;
	struct ork_planner planner;
	size_t chain_count;
	size_t planned; /* chains so far, of which @chain is the last */
	struct ork_chain_plan chain;
	struct ork_pack pack;
	struct ork_task tasks[];
};

static int plan_chain(struct ork_plan *plan, struct ork_error *err)
{
	struct ork_pack *pack = &plan->pack;
	int ret = pack->chained < pack->count ? 0 : ork_plan_pack(&plan->planner, pack, err);

	if (!ret)
		ork_plan_chain(&plan->planner, pack, &plan->chain);
	plan->planned++;
	return ret;
}

static int count_chains(struct ork_plan *plan, struct ork_error *err)
{
	int ret = 0;

	while (!ret &&
	       (plan->pack.chained < plan->pack.count || !ork_planner_done(&plan->planner))) {
		if (MAX(plan->planned + 1, ork_part_count(&plan->b.layout)) > MAX_CHAINS)
			return ork_fail(err, -E2BIG, "%ux%ux%u needs more than %u chains",
					plan->gemm.m, plan->b.desc.k, plan->b.desc.n, MAX_CHAINS);
		ret = plan_chain(plan, err);
	}
	plan->chain_count = plan->planned;
	return ret;
}

static int create(const struct ork_source *source, uint32_t m, uint32_t flags,
		  const struct ork_options *options, struct ork_plan **plan, struct ork_error *err)
{
	struct ork_limits limits = ork_limits_of(NULL);
	struct ork_plan *new = calloc(1, sizeof(*new) + limits.programs * sizeof(*new->tasks));
	int ret;

	if (!new)
		return ork_out_of_memory(err);
	new->b = (struct ork_packed_b){ source->desc, .layout = source->layout };
	ork_layout_cut(&new->b.layout, limits.part_bytes, ORK_MAX_SLICE);
	ret = ork_options_check(options, err);
	if (!ret)
		ret = ork_gemm_init(&new->gemm, &new->b, m, flags, err);
	if (!ret) {
		ork_planner_init(&new->planner, &new->gemm, 1, &limits,
				 options ? options : &(struct ork_options){ 0 });
		ret = count_chains(new, err);
	}
	if (ret)
		free(new);
	else
		*plan = new;
	return ret;
}

int ork_plan_create(const struct ork_shape *shape, const struct ork_options *options,
		    struct ork_plan **plan, struct ork_error *err)
{
	const struct ork_weight_source weight = { shape->type, shape->k, .n = shape->n };
	struct ork_source source;
	int ret = ork_source_of_weight(&source, &weight, false, err);

	*plan = NULL;
	if (ret)
		return ret;
	if (RESERVED_USED(shape, 0))
		return ork_fail(err, -EINVAL, "the shape's reserved fields are not zero");
	if (shape->k_slice && (!ork_layout_type(&source.layout)->narrow_sums ||
			       !ork_layout_set_slice(&source.layout, shape->k_slice)))
		return ork_fail(
			err, -EINVAL,
			"a K-slice of %u is refused: only int4 takes one, a multiple of %u up to %u",
			shape->k_slice, ORK_K_ALIGN, ork_form_get(ORK_FORM_I4)->max_k);
	return create(&source, shape->m, shape->flags, options, plan, err);
}

int ork_linear_plan(uint32_t precision, uint32_t m, uint32_t k, uint32_t n,
		    const struct ork_options *options, struct ork_plan **plan,
		    struct ork_error *err)
{
	const struct ork_linear_source layer = { .precision = precision, .k = k, .n = n };
	struct ork_source source;
	int ret = ork_source_of_layer(&source, &layer, err);

	*plan = NULL;
	if (ret)
		return ret;
	if (ork_layout_type(&source.layout)->narrow_sums)
		ork_layout_even_slices(&source.layout, USUAL_I4_SLICE, ORK_K_ALIGN);
	return create(&source, m, 0, options, plan, err);
}

void ork_plan_destroy(struct ork_plan *plan)
{
	free(plan);
}

size_t ork_plan_chain_count(const struct ork_plan *plan)
{
	return plan->chain_count;
}

int ork_plan_get_chain(struct ork_plan *plan, size_t index, struct ork_plan_chain *chain,
		       struct ork_error *err)
{
	struct ork_schedule schedule;

	if (index >= plan->chain_count)
		return ork_fail(err, -EINVAL, "there is no chain %zu in a plan of %zu", index,
				plan->chain_count);
	if (index + 1 < plan->planned) {
		plan->planner.at = (struct ork_position){ 0 };
		plan->pack.chained = plan->pack.count;
		plan->planned = 0;
	}
	while (plan->planned <= index) {
		int ret = plan_chain(plan, err);

		if (ret)
			return ret;
	}
	if (!ork_schedule(&plan->chain, &schedule, plan->tasks))
		return ork_out_of_memory(err);
	free(schedule.patches);
	*chain = (struct ork_plan_chain){
		.tasks = plan->tasks,
		.slot_bytes = { plan->chain.a_bytes,
				ork_rect_bytes(&plan->b.layout, &plan->chain.blocks->key.part),
				plan->chain.c_bytes },
	};
	memcpy(chain->task_count, schedule.task_count, sizeof(chain->task_count));
	return 0;
}
