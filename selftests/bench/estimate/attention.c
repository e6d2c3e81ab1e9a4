// SPDX-License-Identifier: GPL-2.0-only
/* Stand-ins for attention's loops, as in loops.c, and charges for the code around them. */
#include "nn/attention.h"

#include "attention_cycles.h"
#include "cache.h"
#include "cost.h"
#include "wrap.h"

static void run(enum attention_loop loop, size_t units)
{
	if (cost_timed)
		cost_loop(attention_cycles[loop] * (double)units);
}

void counted_transpose(uint8_t *columns, const uint8_t *rows, ptrdiff_t stride, size_t size)
{
	(void)size;
	for (ptrdiff_t k = 0; k < ORK_K_ALIGN; k++)
		cache_read(rows + k * stride, 32);
	cache_write(columns, ORK_CELL_BYTES);
	run(TRANSPOSE, ORK_CELL_BYTES);
}

void counted_project_f16(float *sums, const uint8_t *cell, const float *factors)
{
	(void)factors;
	memset(sums, 0, sizeof(*sums) * 2 * ORK_K_ALIGN);
	cache_read(cell, ORK_CELL_BYTES);
	run(PROJECT_F16, ORK_CELL_BYTES);
}

static bool copy_halves(uint8_t *to, size_t stride, const uint8_t *from, size_t count)
{
	cache_read(from, 2 * count);
	for (size_t i = 0; i < count / 32; i++)
		cache_write(to + i * stride, 64);
	run(COPY_HALVES, count);
	return true;
}

/* The tiles depend on what this one finds, so it does its work. */
static void survey(uint8_t *shown, uint8_t *marked, const uint8_t *mask, uint32_t hidden,
		   size_t bytes)
{
	ork_portable_softmax.survey(shown, marked, mask, hidden, bytes);
	cache_read(mask, bytes);
	run(SURVEY, bytes);
}

static void read_floats(const struct ork_floats *f, enum attention_loop loop)
{
	if (f->row_stride == 4)
		for (size_t n = 0; n < f->columns; n += 4)
			cache_read(ork_float_at(f, 0, n), f->rows * ORK_ATOM_BYTES);
	else
		cache_read(f->data, f->rows * f->columns * sizeof(float));
	run(loop, f->rows * f->columns);
}

static void scan(const struct ork_floats *scores, const float *factors,
		 struct ork_softmax_row *rows)
{
	(void)factors, (void)rows;
	read_floats(scores, SCAN);
}

static void adjust(const struct ork_floats *scores, const float *factors, float cap, float *masks,
		   struct ork_softmax_row *rows)
{
	(void)factors, (void)rows;
	cache_write(masks, scores->rows * scores->columns * sizeof(*masks));
	read_floats(scores, cap ? ADJUST_CAPPED : ADJUST);
}

static void weigh(const struct ork_floats *scores, const float *checksums, uint8_t *halves,
		  size_t stride, struct ork_softmax_row *rows)
{
	(void)checksums, (void)rows;
	for (size_t n = 0; n < scores->columns; n += 8)
		cache_write(halves + n / 8 * stride, scores->rows * ORK_ATOM_BYTES);
	read_floats(scores, WEIGH);
}

static void measure(const struct ork_floats *values, const float *factors,
		    struct ork_softmax_row *rows)
{
	(void)factors, (void)rows;
	read_floats(values, MEASURE);
}

static void merge(const struct ork_floats *values, float *const *results,
		  const struct ork_softmax_row *rows)
{
	(void)rows;
	for (size_t r = 0; r < values->rows; r++)
		cache_write(results[r], values->columns * sizeof(float));
	read_floats(values, MERGE);
}

static const struct ork_softmax_kernels counted = ORK_SOFTMAX_TABLE;

WRAP(const struct ork_softmax_kernels *, ork_softmax_kernels, (void))
{
	return cost_timed ? &counted : __real_ork_softmax_kernels();
}

WRAP(void, ork_pack_q, (const struct ork_step *step, uint32_t band))
{
	__real_ork_pack_q(step, band);
	run(AROUND_Q, step->attention->plan.band_rows);
}

WRAP(void, ork_pack_k, (struct ork_step * step, uint32_t head))
{
	__real_ork_pack_k(step, head);
	run(AROUND_K, step->heads[head].keys);
}

WRAP(void, ork_pack_v, (struct ork_step * step, uint32_t head))
{
	__real_ork_pack_v(step, head);
	run(AROUND_V, step->heads[head].keys);
}

WRAP(bool, ork_softmax, (const struct ork_step *step, uint32_t tile, struct ork_range rows))
{
	run(step->tiles[tile].plain < step->tiles[tile].keys ? AROUND_MASKED : AROUND_PLAIN,
	    rows.count);
	return __real_ork_softmax(step, tile, rows);
}

WRAP(bool, ork_merge, (const struct ork_step *step, uint32_t tile, struct ork_range rows))
{
	run(AROUND_MERGE, rows.count);
	return __real_ork_merge(step, tile, rows);
}

WRAP(void, ork_survey, (void *attention, size_t i))
{
	const struct ork_attention *a = attention;

	__real_ork_survey(attention, i);
	run(AROUND_SURVEY, a->op->mask.data ? a->plan.slice_keys : 0);
}
