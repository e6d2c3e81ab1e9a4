// SPDX-License-Identifier: MIT
/*
 * The way of one step: pack, score, softmax, weigh and merge. The threads make two passes for each,
 * in which they also see to its neighbours, so that the NPU is always a job ahead.
 */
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

static int take_workspace(struct ork_run *run, uint32_t space, uint32_t flags, size_t bytes,
			  struct ork_workspace **workspace)
{
	int ret = ork_workspace_take(&run->context->workspaces, space, flags, bytes, workspace,
				     &run->error);

	if (*workspace)
		(*workspace)->seeded = 0;
	return ret;
}

/*
 * All at once, so that a run never waits for room while it holds some. A submit uses up the seeds
 * of its whole buffer, so scores and values share one only where room is as short as it can be.
 */
static int take_memory(struct ork_attention *a)
{
	const struct ork_attention_plan *plan = &a->plan;
	struct ork_run *run = a->run;
	uint32_t space = run->context->last_space;
	size_t apart = plan->output_bytes > ORK_MIN_STAGING_BYTES ? 2 * plan->value_bytes : 0;
	struct carver carver = { 0 };
	int ret;

	carve_scratch(a, &carver);
	if (!ork_scratch_provide(&run->pipeline->carry, carver.used))
		return ork_out_of_memory(&run->error);
	carve_scratch(a, &(struct carver){ run->pipeline->carry.data, 0 });
	ret = take_workspace(run, space, 0, plan->input_bytes, &a->input);
	if (!ret)
		ret = take_workspace(run, space, DRM_ORK_BUFFER_OUTPUT, plan->output_bytes - apart,
				     &a->scores);
	if (!ret)
		ret = take_workspace(run, space, DRM_ORK_BUFFER_OUTPUT, apart, &a->values);
	if (!ret)
		run->report.staging_bytes =
			MAX(run->report.staging_bytes, ork_workspace_size(a->input) +
							       ork_workspace_size(a->scores) +
							       ork_workspace_size(a->values));
	return ret;
}

/* One of @count areas of @bytes each, which are used in rotation. */
static void *carve_next(struct carver *carver, size_t count, size_t bytes, uint64_t turn)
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
	struct carver out = { ork_buffer_data(a->scores->buffer), 0 };
	size_t rows = (size_t)plan->tiles * plan->band_rows * (a->sweeps % 2);

	step->sweep.q = carve_next(&in, 2, plan->q_bytes, a->sweeps);
	step->sweep.q_rows = a->q_rows + rows * plan->width;
	step->sweep.q_scales = a->q_scales + rows;
	step->k = carve_next(&in, 2, plan->k_bytes, number);
	step->v = carve_next(&in, ORK_STEPS, plan->v_bytes, number);
	step->weights = carve_next(&in, 2, plan->weight_bytes, number);
	step->scores = carve_next(&out, 2, plan->score_bytes, number);
	if (a->values)
		out = (struct carver){ ork_buffer_data(a->values->buffer), 0 };
	step->values = carve_next(&out, 2, plan->value_bytes, number);
	bind(&step->scoring, DRM_ORK_ACTIVATION, a->input, step->sweep.q);
	bind(&step->scoring, DRM_ORK_WEIGHT, a->input, step->k);
	bind(&step->scoring, DRM_ORK_OUTPUT, a->scores, step->scores);
	bind(&step->weighing, DRM_ORK_ACTIVATION, a->input, step->weights);
	bind(&step->weighing, DRM_ORK_WEIGHT, a->input, step->v);
	bind(&step->weighing, DRM_ORK_OUTPUT, a->values ?: a->scores, step->values);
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

/* What the threads do at once. Any part may be NULL. */
struct pass {
	struct ork_attention *a;
	struct ork_direct_job
		*submit; /* which cleans its inputs, for as long as several items take */
	struct ork_step *pack;
	struct ork_step *take; /* whose job has landed */
	bool (*epilogue)(const struct ork_step *step, uint32_t tile, struct ork_range rows);
	const struct ork_direct_job *seed;
	const struct ork_workspace *seeded;
	int status; /* of the submit */
	bool done[ORK_STEP_TILES * BAND_PATCHES]; /* the patches that were right */
};

static size_t pack_items(const struct ork_step *step)
{
	return step ? step->sweep.heads.count *
			       (2 + (step->first ? step->attention->plan.bands : 0))
		    : 0;
}

static void pack_item(struct ork_step *step, size_t i)
{
	size_t heads = step->sweep.heads.count;

	if (i < heads)
		ork_pack_v(step, i);
	else if (i < 2 * heads)
		ork_pack_k(step, i - heads);
	else
		ork_pack_q(step, i - 2 * heads);
}

static size_t band_patches(const struct ork_step *step)
{
	return howmany(step->attention->plan.band_rows, ORK_SOFTMAX_ROWS);
}

static size_t take_items(const struct ork_step *step)
{
	return step ? band_patches(step) * step->tile_count : 0;
}

/* Later tiles come first, since they tend to have more keys. */
static void take_item(struct pass *pass, size_t i)
{
	const struct ork_step *step = pass->take;
	size_t each = band_patches(step);
	uint32_t tile = step->tile_count - 1 - i / each;
	struct ork_range rows = ork_share(step->tiles[tile].rows.count,
					  ORK_LINE_BYTES / ORK_ATOM_BYTES, i % each, each);

	pass->done[i] = pass->done[i] || !rows.count || pass->epilogue(step, tile, rows);
}

static size_t seed_items(const struct ork_direct_job *job)
{
	return job ? howmany(job->bindings[DRM_ORK_OUTPUT].size, SEED_SHARE_BYTES) : 0;
}

/* If this fails, the submit seeds. */
static void seed_item(const struct pass *pass, size_t i)
{
	const struct drm_ork_binding *output = &pass->seed->bindings[DRM_ORK_OUTPUT];
	struct ork_range share =
		ork_share((uint32_t)output->size, 4 * KIB, i, seed_items(pass->seed));

	ork_buffer_seed(pass->seeded->buffer, output->offset + share.first, share.count, NULL);
}

static int submit(struct ork_attention *a, struct ork_direct_job *job)
{
	const struct drm_ork_binding *b = &job->bindings[DRM_ORK_WEIGHT];
	int ret = ork_buffer_sync(a->input->buffer, b->offset, b->size, &a->run->error);

	return ret ? ret : ork_direct_submit(a->run, job);
}

/* The longest come first. */
static void do_item(void *arg, size_t i)
{
	struct pass *pass = arg;
	size_t submits = !!pass->submit, packs = submits + pack_items(pass->pack);
	size_t takes = packs + take_items(pass->take);

	if (i < submits)
		pass->status = submit(pass->a, pass->submit);
	else if (i < packs)
		pack_item(pass->pack, i - submits);
	else if (i < takes)
		take_item(pass, i - packs);
	else
		seed_item(pass, i - takes);
}

/* False if a result was wrong. Called again, it only takes the patches that were. */
static bool run_pass(void *arg)
{
	struct pass *pass = arg;
	size_t takes = take_items(pass->take);

	ork_spread(pass->a->run->threads,
		   !!pass->submit + pack_items(pass->pack) + takes + seed_items(pass->seed),
		   do_item, pass);
	pass->submit = NULL;
	pass->pack = NULL;
	pass->seed = NULL;
	return !memchr(pass->done, false, takes);
}

/* @landing is the job whose output it takes. */
static int finish_pass(struct pass *pass, struct ork_direct_job *landing)
{
	int ret = 0;

	if (landing)
		ret = ork_direct_complete(pass->a->run, landing, run_pass, pass);
	else
		run_pass(pass);
	return ret ? ret : pass->status;
}

#define JOB(step, name) ((step) ? &(step)->name : NULL)

static int run_steps(struct ork_attention *a)
{
	struct ork_step *packed = NULL, *scored = NULL, *weighed = NULL, *merged;
	bool more = true;
	int ret = 0;

	for (uint64_t n = 0; !ret && (more || scored || weighed); n++) {
		merged = weighed;
		weighed = scored;
		scored = packed;
		more = more && next_step(a, &a->steps[n % ORK_STEPS]);
		packed = more ? &a->steps[n % ORK_STEPS] : NULL;
		if (packed)
			place(a, packed, n);
		ret = finish_pass(&(struct pass){ a, JOB(weighed, weighing), packed, merged,
						  ork_merge, JOB(packed, scoring),
						  .seeded = a->scores },
				  JOB(merged, weighing));
		if (!ret)
			ret = finish_pass(&(struct pass){ a, JOB(packed, scoring), NULL, scored,
							  ork_softmax, JOB(scored, weighing),
							  .seeded = a->values ?: a->scores },
					  JOB(scored, scoring));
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
	ork_workspace_give(&run->context->workspaces, a->scores);
	ork_workspace_give(&run->context->workspaces, a->values);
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
