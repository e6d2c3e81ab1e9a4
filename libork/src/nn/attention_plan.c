// SPDX-License-Identifier: MIT
/* Cuts attention into sweeps, steps and tiles. */
#include "nn/attention.h"

/* Fewer pay more for each job, and with more the scores have left the cache when they are read. */
#define STEP_SCORES (6 * 256 * 512)
/* A small op is cut further, since nothing overlaps the work on its first and last steps. */
#define FEWEST_STEPS 4
#define FEWEST_ROWS 512
#define ROW_STEP 16

static bool admitted(uint32_t rows, uint32_t k, uint32_t n)
{
	struct ork_program program = { .form = ORK_ATTENTION_FORM, .rows = rows, .k = k, .n = n };
	struct drm_ork_refusal why;

	return ork_form_admits(&program, &why);
}

/* Into sweeps of about @most_rows. */
static void cut(struct ork_attention_plan *plan, uint32_t kv_heads, uint32_t most_rows)
{
	uint32_t band_rows = ORK_BAND_ROWS, rows;
	size_t all_rows;

	while (!admitted(band_rows, plan->width, plan->slice_keys))
		band_rows /= 2;
	most_rows = MIN(most_rows, ORK_STEP_TILES / ORK_MAX_CORES * ORK_MAX_CORES * band_rows);
	rows = howmany(plan->rows, howmany(plan->rows, most_rows));
	plan->bands = howmany(rows, band_rows);
	plan->heads = MIN(most_rows / roundup(rows, ROW_STEP), ORK_STEP_TILES / plan->bands);
	plan->heads = howmany(kv_heads, howmany(kv_heads, MAX(plan->heads, 1)));
	if (plan->heads == 1)
		plan->bands = roundup(plan->bands, ORK_MAX_CORES);
	plan->band_rows = roundup(howmany(rows, plan->bands), ROW_STEP);
	plan->bands = howmany(rows, plan->band_rows);
	plan->tiles = plan->heads * plan->bands;

	all_rows = (size_t)plan->tiles * plan->band_rows;
	plan->q_bytes = 2 * all_rows * plan->width;
	plan->k_bytes = (size_t)2 * plan->heads * plan->slice_keys * plan->width;
	plan->v_bytes = (size_t)2 * plan->tiles * plan->slice_keys * plan->value_width;
	plan->weight_bytes = 2 * all_rows * plan->slice_keys;
	plan->score_bytes = 4 * all_rows * plan->slice_keys;
	plan->value_bytes = 4 * all_rows * plan->value_width;
	plan->input_bytes = 2 * (plan->q_bytes + plan->k_bytes + plan->weight_bytes) +
			    ORK_STEPS * plan->v_bytes;
	plan->output_bytes = 2 * (plan->score_bytes + plan->value_bytes);
}

void ork_plan_attention(struct ork_attention_plan *plan, const struct ork_attention_op *op,
			size_t staging_bytes)
{
	uint32_t rows;

	plan->group = op->heads / op->kv_heads;
	plan->rows = op->tokens * plan->group;
	plan->width = roundup(op->width, ORK_K_ALIGN);
	plan->value_width = roundup(op->value_width, ORK_K_ALIGN);
	plan->slice_keys = MIN(roundup(MAX(op->keys, 1), ORK_K_ALIGN), ORK_SLICE_KEYS);
	rows = STEP_SCORES / MAX(plan->slice_keys, plan->value_width);
	rows = (uint32_t)MIN(
		rows,
		MAX((uint64_t)op->batches * op->heads * op->tokens / FEWEST_STEPS, FEWEST_ROWS));
	for (;;) {
		cut(plan, op->kv_heads, rows);
		if (MAX(plan->input_bytes, plan->output_bytes) <= staging_bytes)
			break;
		if (rows > MAX(plan->slice_keys / 4, ROW_STEP))
			rows = MAX(rows / 2, ROW_STEP);
		else if (plan->slice_keys > ORK_K_ALIGN)
			plan->slice_keys = roundup(plan->slice_keys / 2, ORK_K_ALIGN);
		else
			break;
	}
	plan->slices = howmany(MAX(op->keys, 1), plan->slice_keys);
}

/* The heads change first, since they mostly share their mask. */
bool ork_plan_sweep(const struct ork_attention *a, struct ork_sweep *sweep)
{
	uint32_t head = ork_range_end(sweep->heads), row = sweep->rows.first;

	if (head == a->op->kv_heads) {
		head = 0;
		row = ork_range_end(sweep->rows) % a->plan.rows;
		if (!row && sweep->batch + 1 == a->op->batches)
			return false;
		sweep->batch += !row;
	}
	sweep->heads = ork_range_until(head, a->plan.heads, a->op->kv_heads);
	sweep->rows = ork_range_until(row, a->plan.bands * a->plan.band_rows, a->plan.rows);
	return true;
}

/* A band that sees no key at all still gets one tile, which gives it its zeros. */
static void add_tile(struct ork_attention *a, struct ork_step *step, uint32_t head, uint32_t band)
{
	const struct ork_sight *sight = ork_sight_of(a, head, band, a->slice);
	struct ork_step_tile *tile = &step->tiles[step->tile_count];
	uint32_t number = head * a->plan.bands + band;
	bool first = !(a->started >> number & 1);

	if (!sight->keys && !(first && a->slice + 1 == a->plan.slices))
		return;
	*tile = (struct ork_step_tile){
		.head = head,
		.band = number,
		.rows = ork_range_until(a->sweep.rows.first + band * a->plan.band_rows,
					a->plan.band_rows, a->plan.rows),
		.keys = MAX(sight->keys, ORK_K_ALIGN),
		.plain = sight->plain,
		.first = first,
		.twin = step->heads[head].tiles.first,
	};
	while (step->tiles[tile->twin].keys != tile->keys)
		tile->twin++;
	for (size_t i = 0; i < ARRAY_SIZE(sight->seen.words); i++)
		step->heads[head].seen.words[i] |= sight->seen.words[i];
	step->heads[head].keys = MAX(step->heads[head].keys, tile->keys);
	step->heads[head].tiles.count++;
	step->tile_count++;
	a->started |= 1U << number;
}

/* What the kernel cleans or seeds has no gaps. The layout of a V depends on its number of keys. */
static void add_programs(const struct ork_attention_plan *plan, struct ork_step *step)
{
	uint32_t rows = plan->band_rows, scores = 0, v = 0;

	for (uint32_t i = 0; i < step->tile_count; i++) {
		const struct ork_step_tile *tile = &step->tiles[i];
		uint32_t own_v =
			tile->twin == i
				? v
				: step->weighing.programs[tile->twin].offset[DRM_ORK_WEIGHT];

		step->scoring.programs[i] = (struct ork_program){
			ORK_ATTENTION_FORM,
			rows,
			plan->width,
			tile->keys,
			{ 2 * tile->band * rows * plan->width,
			  2 * tile->head * plan->slice_keys * plan->width, 4 * scores },
		};
		step->weighing.programs[i] = (struct ork_program){
			ORK_ATTENTION_FORM,
			rows,
			tile->keys,
			plan->value_width,
			{ 2 * scores, own_v, 4 * i * rows * plan->value_width },
		};
		scores += rows * tile->keys;
		v += tile->twin == i ? 2 * tile->keys * plan->value_width : 0;
	}
	step->scoring.count = step->tile_count;
	step->weighing.count = step->tile_count;
}

void ork_plan_step(struct ork_attention *a, struct ork_step *step)
{
	step->sweep = a->sweep;
	step->first = !a->started;
	step->first_key = a->slice * a->plan.slice_keys;
	step->tile_count = 0;
	memset(step->heads, 0, a->sweep.heads.count * sizeof(*step->heads));
	for (uint32_t head = 0; head < a->sweep.heads.count; head++) {
		step->heads[head].tiles.first = step->tile_count;
		for (uint32_t band = 0; band * a->plan.band_rows < a->sweep.rows.count; band++)
			add_tile(a, step, head, band);
	}
	add_programs(&a->plan, step);
	a->slice++;
}
