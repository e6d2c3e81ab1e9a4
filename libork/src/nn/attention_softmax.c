// SPDX-License-Identifier: MIT
/* The epilogues of both products, each with its result check. */
#include <math.h>

#include "format/unpack_c.h"
#include "nn/attention.h"

/* Their masks fit a core's L1. */
#define MASKED_ROWS 16
/* Products of halves times this are 0 for all purposes, but one can still divide by it. */
#define LEAST_SCALE 0x1p-100F

/* Some rows of one tile. */
struct patch {
	const struct ork_step *step;
	const struct ork_step_tile *tile;
	uint32_t number; /* the tile's */
	struct ork_range rows; /* within it */
	size_t in_sweep; /* the first one's place */
	struct ork_weights *weights;
};

static struct patch patch_of(const struct ork_step *step, uint32_t tile, struct ork_range rows)
{
	size_t band_rows = step->attention->plan.band_rows;

	return (struct patch){ step,
			       &step->tiles[tile],
			       tile,
			       rows,
			       step->tiles[tile].band * band_rows + rows.first,
			       step->rows + tile * band_rows + rows.first };
}

static struct ork_query query_of(const struct patch *p, uint32_t row)
{
	return ork_query_of(p->step->attention, &p->step->sweep, p->tile->head,
			    p->tile->rows.first + p->rows.first + row);
}

/* Of @program, in the buffer at @output. */
static struct ork_floats output_of(const struct patch *p, const struct ork_program *program,
				   const uint8_t *output)
{
	return (struct ork_floats){
		.data = (const float *)(output + program->offset[DRM_ORK_OUTPUT]) +
			4 * p->rows.first,
		.rows = p->rows.count,
		.columns = program->n,
		.row_stride = 4,
		.atom_stride = 4 * (size_t)program->rows,
	};
}

/* A false alarm costs a reset, so the CPU has the last word. @a and @b are the job's inputs. */
static bool row_right(const struct patch *p, const struct ork_program *program, const uint8_t *a,
		      const uint8_t *b, const uint8_t *output, uint32_t row)
{
	struct ork_floats found = output_of(p, program, output);
	float values[MAX(ORK_ATTENTION_MAX_WIDTH, ORK_SLICE_KEYS)];

	a += program->offset[DRM_ORK_ACTIVATION] + (p->rows.first + row) * ORK_ATOM_BYTES;
	b += program->offset[DRM_ORK_WEIGHT];
	for (size_t k = 0; k < program->k; k++)
		values[k] = ork_from_half(a + k / 8 * program->rows * ORK_ATOM_BYTES + k % 8 * 2);
	for (size_t n = 0; n < program->n; n++)
		if (!ork_f16_sum_right(values, b + ork_column_offset(program->k, n), program->k,
				       *ork_float_at(&found, row, n)))
			return false;
	return true;
}

static bool checks(const struct patch *p)
{
	return p->step->attention->run->options.check != ORK_CHECK_NEVER;
}

static bool scores_right(const struct patch *p, uint32_t row, float found)
{
	const struct ork_step *step = p->step;
	size_t width = step->attention->plan.width;
	struct ork_expected expected = { .real = { 0 } };

	ork_f16_checker.expect(&expected, step->sweep.q_rows + (p->in_sweep + row) * width,
			       step->k_checksums + 2 * width * p->tile->twin, width);
	return ork_reals_agree(&expected, found) ||
	       row_right(p, &step->scoring.programs[p->number], step->sweep.q, step->k,
			 step->scores, row);
}

static bool sees_broken_key(const struct patch *p, uint32_t row)
{
	const struct ork_slice *k = &p->step->heads[p->tile->head].k;
	const struct ork_slice *v = &p->step->heads[p->tile->head].v;
	float mask[ORK_SLICE_KEYS];

	if (!k->any_broken && !v->any_broken)
		return false;
	ork_read_mask(p->step->attention, &p->step->sweep, query_of(p, row),
		      (struct ork_range){ p->step->first_key, p->tile->keys }, mask);
	for (uint32_t key = 0; key < p->tile->keys; key++)
		if ((ork_has_key(&k->broken, key) || ork_has_key(&v->broken, key)) &&
		    mask[key] != -INFINITY)
			return true;
	return false;
}

/* From @first_row and @first_key on. */
static void weigh(const struct patch *p, const struct ork_floats *scores, uint32_t first_row,
		  uint32_t first_key, struct ork_softmax_row *rows)
{
	const struct ork_step *step = p->step;
	const struct ork_attention_plan *plan = &step->attention->plan;
	size_t stride = (size_t)plan->band_rows * ORK_ATOM_BYTES;

	ork_softmax_kernels()->weigh(
		scores, step->v_checksums + p->tile->head * plan->slice_keys + first_key,
		step->weights + step->weighing.programs[p->number].offset[DRM_ORK_ACTIVATION] +
			first_key / 8 * stride + (p->rows.first + first_row) * ORK_ATOM_BYTES,
		stride, rows);
}

/* Weighs the keys that follow the plain ones, for the next rows, whose tops they may raise. */
static void weigh_masked(const struct patch *p, struct ork_floats scores, uint32_t first,
			 struct ork_softmax_row *rows)
{
	const struct ork_attention *a = p->step->attention;
	uint32_t plain = p->tile->plain, count = p->tile->keys - plain;
	float masks[MASKED_ROWS * ORK_SLICE_KEYS];

	scores.data = ork_float_at(&scores, first, plain);
	scores.rows = MIN(MASKED_ROWS, p->rows.count - first);
	scores.columns = count;
	for (uint32_t r = 0; r < scores.rows; r++) {
		struct ork_query query = query_of(p, first + r);

		rows[r].slope = a->op->slopes ? a->op->slopes[query.head] : 1;
		ork_read_mask(a, &p->step->sweep, query,
			      (struct ork_range){ p->step->first_key + plain, count },
			      masks + r * count);
	}
	ork_softmax_kernels()->adjust(&scores, a->key_factors + plain, a->op->softcap, masks, rows);
	for (uint32_t r = 0; r < scores.rows; r++) {
		float *top = &p->weights[first + r].top;

		if (*top > rows[r].top)
			rows[r].top = *top;
		*top = rows[r].top;
		rows[r].scale = (float)M_LOG2E;
	}
	weigh(p, &(struct ork_floats){ masks, scores.rows, count, count, 4 }, first, plain, rows);
}

/* No board has shown that a stale NaN would stay in its row. */
static void clear_padding(const struct patch *p)
{
	const struct ork_program *program = &p->step->weighing.programs[p->number];
	uint8_t *atoms = p->step->weights + program->offset[DRM_ORK_ACTIVATION];
	size_t rows = p->tile->rows.count;

	for (size_t atom = 0; rows < program->rows && atom < program->k / 8; atom++)
		memset(atoms + (atom * program->rows + rows) * ORK_ATOM_BYTES, 0,
		       (program->rows - rows) * ORK_ATOM_BYTES);
}

/* What a row's products are multiplied by. */
static float scale_of(const struct patch *p, uint32_t row)
{
	float scale =
		(float)((double)p->step->sweep.q_scales[p->in_sweep + row] *
			p->step->heads[p->tile->head].k.scale * p->step->attention->op->scale);

	return fabsf(scale) > LEAST_SCALE ? scale : LEAST_SCALE;
}

bool ork_softmax(const struct ork_step *step, uint32_t tile, struct ork_range range)
{
	struct ork_softmax_row plain[ORK_SOFTMAX_ROWS] = { 0 }, masked[ORK_SOFTMAX_ROWS] = { 0 };
	const struct patch patch = patch_of(step, tile, range), *p = &patch;
	struct ork_floats scores = output_of(p, &step->scoring.programs[tile], step->scores);

	scores.columns = p->tile->plain;
	if (scores.columns)
		ork_softmax_kernels()->scan(&scores, step->attention->key_factors, plain);
	for (uint32_t r = 0; r < range.count; r++) {
		masked[r].scale = plain[r].scale = scale_of(p, r);
		p->weights[r].top = scores.columns ? plain[r].top * plain[r].scale : -INFINITY;
	}
	for (uint32_t r = 0; p->tile->plain < p->tile->keys && r < range.count; r += MASKED_ROWS)
		weigh_masked(p, scores, r, masked + r);
	for (uint32_t r = 0; r < range.count; r++) {
		/* Where scores are huge, rounding must not leave one above the top. */
		if (p->weights[r].top > plain[r].top * plain[r].scale)
			plain[r].top = MAX(plain[r].top, p->weights[r].top / plain[r].scale);
		plain[r].scale *= (float)M_LOG2E;
	}
	if (scores.columns)
		weigh(p, &scores, 0, 0, plain);
	if (ork_range_end(range) == p->tile->rows.count)
		clear_padding(p);

	for (uint32_t r = 0; r < range.count; r++) {
		struct ork_weights *weights = &p->weights[r];

		if (checks(p) && !scores_right(p, r, plain[r].found + masked[r].found))
			return false;
		weights->sum = plain[r].sum + masked[r].sum;
		weights->expected = plain[r].expected + masked[r].expected;
		if (weights->top == INFINITY || sees_broken_key(p, r) ||
		    (weights->top > -INFINITY && isnan(step->sweep.q_scales[p->in_sweep + r])))
			weights->top = NAN;
	}
	return true;
}

/* A wrong value loosens its own check, but only by a millionth of its error. */
static bool values_right(const struct patch *p, uint32_t row, const struct ork_softmax_row *found)
{
	const struct ork_step *step = p->step;
	double slack = ORK_WEIGHT_SLACK / ORK_WEIGHT_ONE * step->heads[p->tile->head].v.size;
	double error = found->found - (double)p->weights[row].expected / ORK_WEIGHT_ONE;

	return (isfinite(found->sum) && fabs(error) <= ORK_F16_ERROR * found->sum + slack) ||
	       row_right(p, &step->weighing.programs[p->number], step->weights, step->v,
			 step->values, row);
}

/* The result is a weighted mean after every step, so it needs no last pass and cannot overflow. */
static void add_weights(struct ork_weights *merged, const struct ork_weights *new, float scale,
			struct ork_softmax_row *row)
{
	float before = merged->sum, gain = 1;

	if (new->top == -INFINITY) {
		gain = 0;
	} else if (new->top > merged->top) {
		before *= expf(merged->top - new->top);
		merged->top = new->top;
	} else {
		gain = expf(new->top - merged->top);
	}
	merged->sum = before + new->sum *gain;
	row->keep = merged->sum ? before / merged->sum : 0;
	row->scale = merged->sum ? gain * ORK_WEIGHT_ONE / merged->sum * scale : 0;
}

bool ork_merge(const struct ork_step *step, uint32_t tile, struct ork_range range)
{
	const struct ork_attention *a = step->attention;
	const struct patch patch = patch_of(step, tile, range), *p = &patch;
	struct ork_floats values = output_of(p, &step->weighing.programs[tile], step->values);
	struct ork_softmax_row rows[ORK_SOFTMAX_ROWS] = { 0 };
	float *results[ORK_SOFTMAX_ROWS];

	ork_softmax_kernels()->measure(&values, a->value_factors, rows);
	for (uint32_t r = 0; checks(p) && r < range.count; r++)
		if (!values_right(p, r, &rows[r]))
			return false;
	for (uint32_t r = 0; r < range.count; r++) {
		struct ork_weights *merged = &a->merged[p->in_sweep + r];
		struct ork_query query = query_of(p, r);

		if (p->tile->first) {
			merged->top = a->op->sinks ? a->op->sinks[query.head] : -INFINITY;
			merged->sum = merged->top > -INFINITY ? ORK_WEIGHT_UNIT : 0;
		}
		add_weights(merged, &p->weights[r], step->heads[p->tile->head].v.scale, &rows[r]);
		if (p->tile->first)
			rows[r].keep = 0;
		results[r] = (float *)((uint8_t *)a->op->result +
				       ork_offset(&a->op->result_strides, step->sweep.batch,
						  query.head, query.token));
	}
	values.columns = a->op->value_width;
	ork_softmax_kernels()->merge(&values, results, rows);
	return true;
}
