// SPDX-License-Identifier: MIT
#include "plan/tiling.h"

/* Fewer rows than this on a core do not repay its reading the weights again. */
#define MIN_CORE_ROWS 16
/* With more rows than these, boards have run ORK_FORM_I4 no wider than this. */
#define I4_FEW_ROWS 16
#define I4_COLUMNS 1024
/* The kernel lets wide fp16 have one, as boards have run that. But shapes beside it hang. */
#define MIN_WEIGHT_BANKS 2
/* With more rows, boards have run ORK_FORM_I4_PANEL only with its weights on the chip. */
#define PANEL_STREAMED_ROWS 256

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

/* The K that a layout's slices can have: a whole one, a group's last, and the last of all. */
struct lengths {
	uint32_t k[3];
};

static struct lengths lengths_of(const struct ork_layout *layout)
{
	return (struct lengths){ { layout->k_slice, ork_slice_k(layout, layout->group_slices - 1),
				   ork_slice_k(layout, layout->slices - 1) } };
}

/* Whether the kernel admits the widest tile, and it keeps clear of the splits that have hung. */
static bool admitted(const struct ork_block_key *g, uint32_t rows, uint32_t k)
{
	struct ork_program program = {
		.form = g->tiling.form,
		.rows = rows,
		.k = k,
		.n = MIN(g->rect.columns.count, g->tiling.nc),
	};
	struct drm_ork_refusal why;
	uint32_t banks;

	if (!ork_form_admits(&program, &why))
		return false;
	banks = ORK_CBUF_BANKS - ork_form_set_up(&program).data_banks;
	if (program.form == ORK_FORM_I4_PANEL && rows > PANEL_STREAMED_ROWS)
		return ork_form_extent(&program, DRM_ORK_WEIGHT) <= banks * ORK_CBUF_BANK_BYTES;
	return banks >= MIN_WEIGHT_BANKS;
}

/* The most rows that are admitted at @k, up to @most, in multiples of @unit. */
static uint32_t row_cap(const struct ork_block_key *g, uint32_t k, uint32_t most, uint32_t unit)
{
	uint32_t good = 1, bad = most / unit;

	if (bad <= 1 || admitted(g, bad * unit, k))
		return MAX(bad, 1) * unit;
	while (bad - good > 1) {
		uint32_t middle = (good + bad) / 2;

		if (admitted(g, middle * unit, k))
			good = middle;
		else
			bad = middle;
	}
	return good * unit;
}

/* Some forms have holes below their cap, so the last rows need their own test. */
static bool mc_admitted(const struct ork_block_key *g, const struct lengths *lengths, uint32_t mc)
{
	uint32_t tail = g->rows % mc;

	for (size_t i = 0; i < ARRAY_SIZE(lengths->k); i++)
		if ((!i || lengths->k[i] != lengths->k[0]) &&
		    (!admitted(g, mc, lengths->k[i]) ||
		     (tail && !admitted(g, tail, lengths->k[i]))))
			return false;
	return true;
}

/* With @even, no tile is much lower than the others. */
static void set_mc(struct ork_block_key *g, uint32_t most, bool even)
{
	struct lengths lengths = lengths_of(&g->layout);
	struct ork_tiling *tiling = &g->tiling;
	uint32_t unit = MAX(ork_form_get(tiling->form)->row_align, g->split);
	uint32_t mc = row_cap(g, lengths.k[0], MIN(most, g->rows), unit);

	if (even)
		mc = roundup(howmany(g->rows, howmany(g->rows, mc)), unit);
	/* Where a program's rows are interleaved, every slice must take the same. */
	if (tiling->c_order != ORK_ORDER_ROWS)
		while (mc > unit && !mc_admitted(g, &lengths, mc))
			mc -= unit;
	tiling->mc = mc;
	tiling->long_rows = mc;
	tiling->short_rows = mc;
	for (size_t i = 1; tiling->c_order == ORK_ORDER_ROWS && i < ARRAY_SIZE(lengths.k); i++)
		if (lengths.k[i] != lengths.k[0])
			tiling->short_rows = row_cap(g, lengths.k[i], tiling->short_rows, 1);
}

/* Every tile but the last gets this width. */
static void fix_width(struct ork_block_key *g, uint32_t columns)
{
	uint32_t align = ork_form_get(g->tiling.form)->n_align;

	columns = MIN(columns, g->rect.columns.count);
	g->tiling.nc = MAX(columns - columns % align, align);
	g->tiling.step = g->tiling.nc;
	if (g->tiling.head && g->tiling.step % g->tiling.head)
		g->tiling.head = 0;
}

/* The op's heads, if panels and patches can keep them whole. Such a width is a power of two. */
static uint32_t whole_heads(const struct ork_block *block)
{
	const struct ork_layout *layout = &block->key.layout;
	uint32_t head = block->gemm->fusion.head_width;

	if (!head || ORK_UNPACK_COLUMNS % head)
		return 0;
	return ork_panel_count(layout) > 1 && layout->panel_n % head ? 0 : head;
}

static void set_form(struct ork_block *block, uint32_t form)
{
	const struct ork_form_desc *desc = ork_form_get(form);
	struct ork_block_key *g = &block->key;

	g->rows = roundup(block->at.rows * g->split, desc->row_align);
	g->tiling = (struct ork_tiling){
		.form = form,
		.a_order = desc->input_order,
		.c_order = desc->output_order,
		.nc = form == ORK_FORM_I4 && g->rows > I4_FEW_ROWS ? I4_COLUMNS : ORK_MAX_PANEL,
		.step = roundup(MAX(whole_heads(block), 1), desc->n_align),
		.head = whole_heads(block),
	};
}

static void tile_unpadded(struct ork_block *block, uint32_t form,
			  const struct ork_tiling_goal *goal)
{
	struct ork_block_key *g = &block->key;
	uint32_t most;

	set_form(block, form);
	if (block->gemm->c_buffer && block->gemm->m_padded > 1)
		fix_width(g, ORK_MAX_PANEL);
	else if (goal->tile_columns)
		fix_width(g, goal->tile_columns);
	most = g->rows;
	if (howmany(g->rect.columns.count, g->tiling.step) < goal->cores && !goal->tile_columns)
		most = MAX(howmany(g->rows, goal->cores), MIN_CORE_ROWS);
	set_mc(g, most, true);
}

/* Whether narrower tiles would let the CPU start sooner. Beyond mc rows it can already. */
static bool worth_cutting(const struct ork_block_key *g, const struct ork_tiling_goal *goal)
{
	return g->tiling.step < g->tiling.nc && goal->results >= ORK_LARGE_RESULTS &&
	       goal->tallest > 1 && goal->tallest * g->split <= g->tiling.mc;
}

static void tile_fast(struct ork_block *block, const struct ork_tiling_goal *goal)
{
	const struct ork_b_type *type = ork_layout_type(&block->key.layout);
	struct ork_block_key basic = block->key;

	if (goal->tallest * basic.split < type->fast_rows)
		return;
	tile_unpadded(block, type->fast_form, goal);
	/* Every mc rows read all the weights, which the better layout cannot make up for. */
	if (2 * block->key.tiling.mc < basic.tiling.mc)
		block->key = basic;
	else if (worth_cutting(&block->key, goal))
		block->key.tiling.nc =
			ork_overlapping_width(&block->key, goal->results, goal->cores);
}

static uint32_t last_rows(const struct ork_block_key *g, uint32_t mc)
{
	return (g->rows - 1) % mc + 1;
}

/*
 * Nothing overlaps the work on a core's last program, so a slightly lower mc that shortens the
 * last one can repay its extra programs. The weights of the two costs were fitted on a board.
 */
static void balance_tail(struct ork_block_key *g, uint32_t cores)
{
	const struct ork_tiling *tiling = &g->tiling;
	uint32_t best = tiling->mc, tiles = howmany(g->rect.columns.count, tiling->nc);
	uint64_t least = UINT64_MAX;

	for (uint32_t mc = tiling->mc; mc + 3 >= tiling->mc; mc -= g->split) {
		uint64_t tail = last_rows(g, mc);
		uint64_t cost = 2 * tail * (tiling->nc / BATCH_NARROW) +
				3ULL * howmany(g->rows, mc) * howmany(tiles, cores);

		if (tail > 1 && cost < least) {
			least = cost;
			best = mc;
		}
	}
	set_mc(g, best, false);
}

static void tile_batched(struct ork_block *block, uint32_t level,
			 const struct ork_tiling_goal *goal)
{
	struct ork_block_key *g = &block->key;
	struct lengths lengths = lengths_of(&g->layout);
	uint32_t rows = level == ORK_LEVEL_SAFE ? BATCH_SAFE_ROWS : UINT32_MAX;
	uint32_t columns = BATCH_FITTED_WEIGHTS / g->layout.k_slice;

	set_form(block, ORK_FORM_I4_BATCH);
	for (size_t i = 0; i < ARRAY_SIZE(lengths.k); i++)
		rows = MIN(rows, measured_batch_rows(lengths.k[i]));
	if (level == ORK_LEVEL_WIDE && g->layout.k_slice <= BATCH_WIDE_MAX_K)
		columns = MAX(columns, BATCH_WIDE);
	if (level >= ORK_LEVEL_NARROW || MIN(rows, g->rows) < BATCH_WIDE_MIN_ROWS)
		columns = BATCH_NARROW;
	fix_width(g, columns);
	set_mc(g, rows, false);
	if (g->tiling.nc > BATCH_NARROW && g->rows > g->tiling.mc) {
		balance_tail(g, goal->cores);
		/* A wide program of one row misses on LPDDR5. */
		if (last_rows(g, g->tiling.mc) == 1)
			fix_width(g, BATCH_NARROW);
	}
	if (goal->tile_columns)
		fix_width(g, goal->tile_columns);
}

/* With one row, the native orders are row-major. */
static void tile_rows_singly(struct ork_block *block)
{
	struct ork_tiling *tiling = &block->key.tiling;

	set_form(block, ORK_FORM_I4);
	tiling->a_order = ORK_ORDER_ROWS;
	tiling->c_order = ORK_ORDER_ROWS;
	tiling->mc = MIN(block->key.rows, MIN_CORE_ROWS);
	tiling->long_rows = 1;
	tiling->short_rows = 1;
}

static void tile_at(struct ork_block *block, uint32_t level, const struct ork_tiling_goal *goal)
{
	if (level == ORK_LEVEL_ROW)
		tile_rows_singly(block);
	else if (level >= ORK_LEVEL_WIDE)
		tile_batched(block, level, goal);
	else
		tile_unpadded(block, ork_layout_type(&block->key.layout)->form, goal);
	if (level == ORK_LEVEL_FAST)
		tile_fast(block, goal);
}

int ork_tile(struct ork_block *block, const struct ork_tiling_goal *goal, struct ork_error *err)
{
	struct ork_block_key *g = &block->key;
	uint32_t forced;

	/* Forced rows that do not suit the fast form may suit the basic one. */
	for (uint32_t level = block->gemm->level;; level = ORK_LEVEL_BASIC) {
		tile_at(block, level, goal);
		forced = MIN(goal->tile_rows, g->rows);
		if (!forced)
			return 0;
		set_mc(g, forced, false);
		if (g->tiling.mc == MAX(forced - forced % g->split, g->split))
			return 0;
		if (level != ORK_LEVEL_FAST)
			return ork_fail(err, -EINVAL,
					"%u rows do not fit an %s program at K = %u; %u do", forced,
					ork_form_get(g->tiling.form)->name, g->layout.k_slice,
					g->tiling.mc);
	}
}

uint32_t ork_level_below(const struct ork_block *block, const struct ork_tiling_goal *goal)
{
	uint32_t form = block->key.tiling.form;
	struct ork_block trial;

	if (ork_form_get(form)->base != form)
		return ORK_LEVEL_BASIC;
	if (!ork_layout_type(&block->key.layout)->batched)
		return 0;
	if (block->gemm->level < ORK_LEVEL_WIDE)
		return ORK_LEVEL_WIDE;
	trial = *block;
	for (uint32_t level = block->gemm->level + 1; level <= ORK_LEVEL_SAFE; level++) {
		tile_at(&trial, level, goal);
		if (memcmp(&trial.key.tiling, &block->key.tiling, sizeof(trial.key.tiling)) != 0)
			return level;
	}
	return 0;
}
