// SPDX-License-Identifier: MIT
/* The way of one step: pack, score, softmax, weigh and merge. The NPU is always a job ahead. */
#include "nn/attention.h"

#define BAND_PATCHES (ORK_BAND_ROWS / ORK_SOFTMAX_ROWS)
#define SEED_SHARE_BYTES (256 * KIB)

/* Hands out an area in whole cache lines. With no @start it only counts. */
struct carver {
	uint8_t *start;
	size_t used;
};

static void *carve(struct carver *carver, size_t count, size_t size)
{
	size_t at = carver->used;

	carver->used += roundup(count * size, ORK_LINE_BYTES);
	return carver->start ? carver->start + at : NULL;
}

/* What the CPU keeps beside the workspaces, for two sweeps and for each step. */
static void carve_scratch(struct ork_attention *a, struct carver *carver)
{
	const struct ork_attention_plan *plan = &a->plan;
	size_t rows = (size_t)plan->tiles * plan->band_rows;

	a->sights = carve(carver, ork_sight_count(a->op, plan), sizeof(*a->sights));
	a->merged = carve(carver, rows, sizeof(*a->merged));
	a->q_rows = carve(carver, 2, plan->q_bytes);
	a->q_scales = carve(carver, 2 * rows, sizeof(float));
	for (struct ork_step *step = a->steps; step < a->steps + ORK_STEPS; step++) {
		step->attention = a;
		step->k_checksums = carve(carver, plan->tiles, 2 * sizeof(float) * plan->width);
		step->v_checksums = carve(carver, plan->heads, sizeof(float) * plan->slice_keys);
		step->rows = carve(carver, rows, sizeof(*step->rows));
	}
}

static void choose_factors(struct ork_attention *a)
{
	uint64_t seed = a->run->context->seed++;

	for (uint32_t key = 0; key < a->plan.slice_keys; key++)
		a->key_factors[key] = ork_bits_float(ork_f16_checker.factor(key, seed));
	for (uint32_t n = 0; n < a->plan.value_width; n++) {
		a->value_factors[n] = ork_bits_float(ork_f16_checker.factor(n, ~seed));
		a->value_pairs[n / 16 * 32 + n % 16] = a->value_factors[n];
	}
}

/* All at once, so that a run never waits for room while it holds some. */
static int take_memory(struct ork_attention *a)
{
	struct ork_run *run = a->run;
	struct ork_workspaces *pool = &run->context->workspaces;
	uint32_t space = run->context->last_space;
	struct carver carver = { 0 };
	int ret;

	carve_scratch(a, &carver);
	if (!ork_scratch_provide(&run->pipeline->carry, carver.used))
		return ork_out_of_memory(&run->error);
	carve_scratch(a, &(struct carver){ run->pipeline->carry.data, 0 });
	ret = ork_workspace_take(pool, space, 0, a->plan.input_bytes, &a->input, &run->error);
	if (!ret)
		ret = ork_workspace_take(pool, space, DRM_ORK_BUFFER_OUTPUT, a->plan.output_bytes,
					 &a->output, &run->error);
	if (ret)
		return ret;
	a->output->seeded = 0;
	run->report.staging_bytes =
		MAX(run->report.staging_bytes,
		    ork_workspace_size(a->input) + ork_workspace_size(a->output));
	return 0;
}

/* The next of @count areas of @bytes each, which take turns. */
static void *take_turn(struct carver *carver, size_t count, size_t bytes, uint64_t turn)
{
	return (uint8_t *)carve(carver, count, bytes) + turn % count * bytes;
}

static void bind(struct ork_direct_job *job, enum drm_ork_operand operand,
		 const struct ork_workspace *workspace, const uint8_t *data)
{
	struct drm_ork_binding *binding = &job->bindings[operand];

	*binding = (struct drm_ork_binding){
		.handle = ork_buffer_handle(workspace->buffer),
		.offset = (size_t)(data - (const uint8_t *)ork_buffer_data(workspace->buffer)),
	};
	for (const struct ork_program *p = job->programs; p < job->programs + job->count; p++)
		binding->size =
			MAX(binding->size, p->offset[operand] + ork_form_extent(p, operand));
}

/* Gives step @number its part of the workspaces. */
static void place(struct ork_attention *a, struct ork_step *step, uint64_t number)
{
	const struct ork_attention_plan *plan = &a->plan;
	struct carver in = { ork_buffer_data(a->input->buffer), 0 };
	struct carver out = { ork_buffer_data(a->output->buffer), 0 };
	size_t rows = (size_t)plan->tiles * plan->band_rows * (a->sweeps % 2);

	step->sweep.q = take_turn(&in, 2, plan->q_bytes, a->sweeps);
	step->sweep.q_rows = a->q_rows + rows * plan->width;
	step->sweep.q_scales = a->q_scales + rows;
	step->k = take_turn(&in, ORK_STEPS, plan->k_bytes, number);
	step->v = take_turn(&in, ORK_STEPS, plan->v_bytes, number);
	step->weights = take_turn(&in, 2, plan->weight_bytes, number);
	step->scores = take_turn(&out, 2, plan->score_bytes, number);
	step->values = take_turn(&out, 2, plan->value_bytes, number);
	bind(&step->scoring, DRM_ORK_ACTIVATION, a->input, step->sweep.q);
	bind(&step->scoring, DRM_ORK_WEIGHT, a->input, step->k);
	bind(&step->scoring, DRM_ORK_OUTPUT, a->output, step->scores);
	bind(&step->weighing, DRM_ORK_ACTIVATION, a->input, step->weights);
	bind(&step->weighing, DRM_ORK_WEIGHT, a->input, step->v);
	bind(&step->weighing, DRM_ORK_OUTPUT, a->output, step->values);
}

/* False if there is none. */
static bool next_step(struct ork_attention *a, struct ork_step *step)
{
	do {
		if (!a->sweeps || a->slice == a->plan.slices) {
			if (!ork_plan_sweep(a, &a->sweep))
				return false;
			a->sweeps++;
			a->slice = 0;
			a->started = 0;
			/* Heads that share a mask share its sights too. */
			if (!a->sweep.heads.first || a->op->mask.strides.head)
				ork_spread(a->op->mask.data ? a->run->threads : NULL,
					   ork_sight_count(a->op, &a->plan), ork_survey, a);
		}
		ork_plan_step(a, step);
	} while (!step->tile_count);
	return true;
}

static size_t seed_shares(const struct ork_direct_job *job)
{
	return howmany(job->bindings[DRM_ORK_OUTPUT].size, SEED_SHARE_BYTES);
}

/* If this fails, the submit seeds. */
static void seed(const struct ork_attention *a, const struct ork_direct_job *job, size_t i)
{
	const struct drm_ork_binding *output = &job->bindings[DRM_ORK_OUTPUT];
	struct ork_range share = ork_share((uint32_t)output->size, 4 * KIB, i, seed_shares(job));

	ork_buffer_seed(a->output->buffer, output->offset + share.first, share.count, NULL);
}

/* The longest come first. */
static void pack_item(void *arg, size_t i)
{
	struct ork_step *step = arg;
	size_t heads = step->sweep.heads.count;
	size_t bands = step->first ? heads * step->attention->plan.bands : 0;

	if (i < heads)
		ork_pack_v(step, i);
	else if (i < 2 * heads)
		ork_pack_k(step, i - heads);
	else if (i < 2 * heads + bands)
		ork_pack_q(step, i - 2 * heads);
	else
		seed(step->attention, &step->scoring, i - 2 * heads - bands);
}

static int show_weights(struct ork_attention *a, const struct ork_direct_job *job)
{
	const struct drm_ork_binding *weights = &job->bindings[DRM_ORK_WEIGHT];

	return ork_buffer_sync(a->input->buffer, weights->offset, weights->size, &a->run->error);
}

static int score(struct ork_attention *a, struct ork_step *step)
{
	size_t items = step->sweep.heads.count * (2 + (step->first ? a->plan.bands : 0));

	ork_spread(a->run->threads, items + seed_shares(&step->scoring), pack_item, step);
	return show_weights(a, &step->scoring) ?: ork_direct_submit(a->run, &step->scoring);
}

/* A pass over the output of one of a step's jobs. After a wrong result it goes on where it failed.
 */
struct epilogue {
	struct ork_step *step;
	bool (*take)(const struct ork_step *step, uint32_t tile, struct ork_range rows);
	size_t seeds; /* shares of the next job's output that it also sees to */
	bool done[ORK_STEP_TILES * BAND_PATCHES];
};

static size_t band_patches(const struct ork_step *step)
{
	return howmany(step->attention->plan.band_rows, ORK_SOFTMAX_ROWS);
}

static void epilogue_item(void *arg, size_t i)
{
	struct epilogue *e = arg;
	const struct ork_step *step = e->step;
	size_t each = band_patches(step), count = each * step->tile_count;
	struct ork_range rows;
	uint32_t tile;

	if (i >= count) {
		seed(step->attention, &step->weighing, i - count);
		return;
	}
	/* Later tiles tend to have more keys. */
	tile = step->tile_count - 1 - i / each;
	rows = ork_share(step->tiles[tile].rows.count, ORK_LINE_BYTES / ORK_ATOM_BYTES, i % each,
			 each);
	e->done[i] = e->done[i] || !rows.count || e->take(step, tile, rows);
}

static bool run_epilogue(void *arg)
{
	struct epilogue *e = arg;
	size_t count = band_patches(e->step) * e->step->tile_count;

	ork_spread(e->step->attention->run->threads, count + e->seeds, epilogue_item, e);
	return !memchr(e->done, false, count);
}

static int weigh(struct ork_attention *a, struct ork_step *step)
{
	struct epilogue softmax = { step, ork_softmax, .seeds = seed_shares(&step->weighing) };

	return ork_direct_complete(a->run, &step->scoring, run_epilogue, &softmax)
		       ?: show_weights(a, &step->weighing)
		       ?: ork_direct_submit(a->run, &step->weighing);
}

static int merge(struct ork_attention *a, struct ork_step *step)
{
	return ork_direct_complete(a->run, &step->weighing, run_epilogue,
				   &(struct epilogue){ step, ork_merge, .seeds = 0 });
}

static int run_steps(struct ork_attention *a)
{
	uint64_t count = 0;
	int ret = 0;

	for (uint64_t n = 0; !ret && n < count + 2; n++) {
		struct ork_step *step = &a->steps[n % ORK_STEPS];

		if (n == count && next_step(a, step)) {
			place(a, step, count++);
			ret = score(a, step);
		}
		if (!ret && n >= 1 && n - 1 < count)
			ret = weigh(a, &a->steps[(n - 1) % ORK_STEPS]);
		if (!ret && n >= 2)
			ret = merge(a, &a->steps[(n - 2) % ORK_STEPS]);
	}
	return ret;
}

static int attend(struct ork_run *run, const void *op)
{
	struct ork_attention *a;
	int ret;

	if (!ork_scratch_provide(&run->pipeline->found, sizeof(*a)))
		return ork_out_of_memory(&run->error);
	a = memset(run->pipeline->found.data, 0, sizeof(*a));
	a->op = op;
	a->run = run;
	ork_plan_attention(&a->plan, op, run->planner.limits.staging_bytes);
	choose_factors(a);
	ret = take_memory(a) ?: run_steps(a);
	for (struct ork_step *step = a->steps; step < a->steps + ORK_STEPS; step++) {
		ork_direct_abandon(run, &step->scoring);
		ork_direct_abandon(run, &step->weighing);
	}
	ork_workspace_give(&run->context->workspaces, a->input);
	ork_workspace_give(&run->context->workspaces, a->output);
	return ret;
}

void ork_attend(struct ork_run *run, const struct ork_attention_op *op)
{
	if (ork_may_use(run, ORK_ATTENTION_FORM))
		ork_run_direct(run, attend, op);
	else
		run->status = ork_fail(
			&run->error, -EOPNOTSUPP,
			"attention needs the %s form, which the options or this board's memo rule out",
			ork_form_get(ORK_ATTENTION_FORM)->name);
}
