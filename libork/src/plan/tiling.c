// SPDX-License-Identifier: MIT
#include "plan/tiling.h"

#include "plan/cost.h"

/* Fewer rows than this on a core do not repay its reading the weights again. */
#define MIN_CORE_ROWS 16

#define BATCH_NARROW 64
#define BATCH_WIDE 320
#define BATCH_WIDE_MAX_K 1024
#define BATCH_FITTED_WEIGHTS 131072
/* Wider tiles miss when they have few rows: up to 9 were needed on LPDDR4X. */
#define BATCH_WIDE_MIN_ROWS 12
#define BATCH_SAFE_ROWS 4

/* The most batched rows that ran on a board. */
static const struct {
	uint16_t k;
	uint16_t rows;
} batch_rows[] = {
	{ 32, 128 },  { 64, 128 },  { 96, 128 },  { 128, 128 }, { 160, 64 },
	{ 192, 64 },  { 224, 64 },  { 256, 64 },  { 512, 32 },	{ 768, 22 },
	{ 1024, 16 }, { 1280, 13 }, { 1536, 11 }, { 1792, 9 },	{ 2048, 8 },
};

static uint32_t measured_batch_rows(uint32_t k)
{
	for (size_t i = 0; i < ARRAY_SIZE(batch_rows); i++)
		if (batch_rows[i].k == k)
			return batch_rows[i].rows;
	return MIN(64, 12288 / k);
}

/* The K that a layout's slices can have: a full one, a group's last, and the last of all. */
struct lengths {
	uint32_t k[3];
};

static struct lengths lengths_of(const struct ork_layout *layout)
{
	return (struct lengths){ { layout->k_slice, ork_slice_k(layout, layout->group_slices - 1),
				   ork_slice_k(layout, layout->slices - 1) } };
}

/* Narrow tiles admit the fewest rows. */
static uint32_t narrowest(const struct ork_block *block)
{
	uint32_t last = block->tiling.tiles - 1, least = ork_block_tile(block, last).count;

	/* Unless they are staggered, none is narrower than both the first and the last. */
	for (uint32_t t = 0; t < (block->tiling.widths[0] ? last : 1); t++)
		least = MIN(least, ork_block_tile(block, t).count);
	return least;
}

static bool admitted(uint32_t form, uint32_t rows, uint32_t k, uint32_t n)
{
	struct ork_program program = { .form = form, .rows = rows, .k = k, .n = n };
	struct drm_ork_refusal why;

	return ork_program_valid(&program, &why);
}

/* The most rows, up to @most, that the kernel admits at @k. */
static uint32_t row_cap(const struct ork_block *block, uint32_t k, uint32_t most)
{
	uint32_t n = narrowest(block), good = 1, bad = most;

	if (admitted(block->tiling.form, most, k, n))
		return most;
	while (bad - good > 1) {
		uint32_t middle = (good + bad) / 2;

		if (admitted(block->tiling.form, middle, k, n))
			good = middle;
		else
			bad = middle;
	}
	return good;
}

/* Unpadded int4 has holes below its cap, so the last band needs its own test. */
static bool band_admitted(const struct ork_block *block, const struct lengths *lengths,
			  uint32_t band)
{
	uint32_t tail = block->rows % band, n = narrowest(block);

	for (size_t i = 0; i < ARRAY_SIZE(lengths->k); i++) {
		if (i && lengths->k[i] == lengths->k[0])
			continue;
		if (!admitted(block->tiling.form, band, lengths->k[i], n) ||
		    (tail && !admitted(block->tiling.form, tail, lengths->k[i], n)))
			return false;
	}
	return true;
}

static void set_band(struct ork_block *block, uint32_t most)
{
	struct lengths lengths = lengths_of(&block->layout);
	struct ork_tiling *tiling = &block->tiling;

	most = MIN(MIN(most, block->rows), ork_form_rules(tiling->form)->max_rows);
	if (block->layout.type != ORK_I4) {
		tiling->band = row_cap(block, lengths.k[0], most);
		tiling->short_rows = tiling->band;
		for (size_t i = 1; i < ARRAY_SIZE(lengths.k); i++)
			if (lengths.k[i] != lengths.k[0])
				tiling->short_rows =
					row_cap(block, lengths.k[i], tiling->short_rows);
		return;
	}
	/* int4 interleaves a program's rows, so every slice takes the same, in whole pairs. */
	most = MAX(most - most % block->split, block->split);
	while (most > block->split && !band_admitted(block, &lengths, most))
		most -= block->split;
	tiling->band = most;
	tiling->short_rows = most;
}

static void set_width(struct ork_block *block, uint32_t columns)
{
	uint32_t align = ork_form_rules(block->tiling.form)->n_align;

	columns = MIN(MIN(columns, ORK_MAX_TILE_COLUMNS), block->region.columns.count);
	block->tiling.tile_columns = MAX(columns - columns % align, align);
	block->tiling.tiles = howmany(block->region.columns.count, block->tiling.tile_columns);
}

static void tile_unpadded(struct ork_block *block, const struct ork_tiling_goal *goal)
{
	struct ork_tiling *tiling = &block->tiling;
	uint32_t columns = block->region.columns.count, cores = goal->cores;
	uint32_t tiles = howmany(columns, ork_type_rules(block->layout.type)->tile_columns);
	struct ork_tiling even;

	tiling->tiles = MIN(roundup(tiles, cores), columns / ork_form_rules(tiling->form)->n_align);
	if (goal->whole_rows)
		tiling->tiles = 1;
	if (tiling->tiles < cores) {
		set_band(block, MAX(howmany(block->rows, cores), MIN_CORE_ROWS));
		return;
	}
	set_band(block, block->rows);
	/* With several bands or rounds of tiles, the first results come early as it is. */
	if (!goal->alone || goal->whole_rows || goal->tile_rows || goal->tile_columns ||
	    tiling->tiles > cores || tiling->band < block->rows || block->rows == block->split ||
	    (uint64_t)block->rows * columns < ORK_STREAM_CELLS)
		return;
	even = *tiling;
	ork_stagger(block, cores);
	set_band(block, block->rows);
	if (tiling->band < even.band || tiling->short_rows < even.short_rows)
		*tiling = even;
}

static uint32_t last_band(const struct ork_block *block, uint32_t band)
{
	return (block->rows - 1) % band + 1;
}

/*
 * Nothing overlaps the work on a core's last program, so a slightly lower band
 * that shortens the last one can repay its extra programs. The weights of the
 * two costs were fitted on a board.
 */
static void balance_tail(struct ork_block *block, uint32_t cores)
{
	const struct ork_tiling *tiling = &block->tiling;
	uint32_t best = tiling->band;
	uint64_t least = UINT64_MAX;

	for (uint32_t band = tiling->band; band + 3 >= tiling->band; band -= block->split) {
		uint64_t tail = last_band(block, band);
		uint64_t cost = 2 * tail * (tiling->tile_columns / BATCH_NARROW) +
				3ULL * howmany(block->rows, band) * howmany(tiling->tiles, cores);

		if (tail > 1 && cost < least) {
			least = cost;
			best = band;
		}
	}
	set_band(block, best);
}

static void tile_batched(struct ork_block *block, const struct ork_tiling_goal *goal)
{
	struct lengths lengths = lengths_of(&block->layout);
	uint32_t rows = goal->rung == ORK_RUNG_SAFE ? BATCH_SAFE_ROWS : UINT32_MAX;
	uint32_t columns = BATCH_FITTED_WEIGHTS / block->layout.k_slice;

	for (size_t i = 0; i < ARRAY_SIZE(lengths.k); i++)
		rows = MIN(rows, measured_batch_rows(lengths.k[i]));
	if (goal->rung == ORK_RUNG_WIDE && block->layout.k_slice <= BATCH_WIDE_MAX_K)
		columns = MAX(columns, BATCH_WIDE);
	if (goal->rung >= ORK_RUNG_NARROW || MIN(rows, block->rows) < BATCH_WIDE_MIN_ROWS)
		columns = BATCH_NARROW;
	set_width(block, columns);
	set_band(block, rows);
	if (block->tiling.tile_columns == BATCH_NARROW || block->rows == block->tiling.band)
		return;
	balance_tail(block, goal->cores);
	/* A wide program of one row misses on LPDDR5. */
	if (last_band(block, block->tiling.band) == 1)
		set_width(block, BATCH_NARROW);
}

int ork_tile(struct ork_block *block, const struct ork_tiling_goal *goal, struct ork_error *err)
{
	uint32_t forced = MIN(goal->tile_rows, block->rows);

	block->tiling = (struct ork_tiling){ .form = ork_type_rules(block->layout.type)->form };
	if (goal->rung == ORK_RUNG_FIRST) {
		tile_unpadded(block, goal);
	} else {
		block->tiling.form = ORK_FORM_I4_BATCH;
		tile_batched(block, goal);
	}
	if (goal->tile_columns && !goal->whole_rows) {
		set_width(block, goal->tile_columns);
		set_band(block, block->tiling.band);
	}
	if (!forced)
		return 0;
	set_band(block, forced);
	if (block->tiling.band < forced - forced % block->split)
		return ork_fail(err, -EINVAL, "%u rows do not fit an %s program at K = %u; %u do",
				forced, ork_form_rules(block->tiling.form)->name,
				block->layout.k_slice, block->tiling.band);
	return 0;
}

uint32_t ork_rung_below(const struct ork_block *block, const struct ork_tiling_goal *goal)
{
	struct ork_tiling_goal lower = *goal;
	struct ork_block trial;

	if (goal->rung == ORK_RUNG_FIRST)
		return ORK_RUNG_WIDE;
	trial = *block;
	while (++lower.rung <= ORK_RUNG_SAFE) {
		ork_tile(&trial, &lower, NULL);
		if (memcmp(&trial.tiling, &block->tiling, sizeof(trial.tiling)) != 0)
			return lower.rung;
	}
	return 0;
}
