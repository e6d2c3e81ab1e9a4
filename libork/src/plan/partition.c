// SPDX-License-Identifier: MIT
#include "plan/partition.h"

#include "plan/tiling.h"

/* Of A or of C. The CPU works on so much while the NPU has the next. */
#define OVERLAP_BYTES (4 * MIB)
/* Bounds the chains that routed rows can need: one for each count and each padded height. */
#define ROUTED_BLOCKS 32
#define PADDING_STEP 32

struct ork_limits ork_limits_of(const struct drm_ork_query *query)
{
	static const struct drm_ork_query usual = {
		.core_count = ORK_MAX_CORES,
		.space_count = DRM_ORK_MAX_SPACES,
		.max_tasks = 4095,
		.max_buffer_size = 2048 * MIB,
		.space_size = 4096 * MIB,
	};
	const struct drm_ork_query *q = query ? query : &usual;
	size_t staging = 16 * MIB, part = MIN(1024 * MIB, q->max_buffer_size);

	/* In powers of two, so that the room that the kernel keeps does not alter plans. */
	while (staging > ORK_MIN_STAGING_BYTES && staging > q->space_size / 48)
		staging /= 2;
	while (part > q->space_size / 3)
		part /= 2;
	return (struct ork_limits){
		.cores = MIN(q->core_count, ORK_MAX_CORES),
		.spaces = MIN(q->space_count, DRM_ORK_MAX_SPACES),
		.programs = q->max_tasks,
		.staging_bytes = staging,
		.part_bytes = part,
	};
}

uint32_t ork_padded_rows(uint32_t rows)
{
	uint32_t padded = 1;

	while (padded < MIN(rows, PADDING_STEP))
		padded *= 2;
	return roundup(rows, padded);
}

void ork_planner_init(struct ork_planner *planner, struct ork_gemm *gemms, size_t count,
		      const struct ork_limits *limits, const struct ork_options *options)
{
	*planner = (struct ork_planner){
		.gemms = gemms,
		.count = count,
		.limits = *limits,
		.goal = { .cores = options->cores ? MIN(options->cores, limits->cores)
						  : limits->cores,
			  .tile_rows = options->tile_rows,
			  .tile_columns = options->tile_columns },
	};
	for (struct ork_gemm *gemm = gemms; gemm < gemms + count; gemm++) {
		if (ork_layout_type(&gemm->b->layout)->batched &&
		    options->flags & ORK_OPTION_BATCH_FORM)
			gemm->level = ORK_LEVEL_WIDE;
		else if (options->flags & ORK_OPTION_BASIC_FORMS || gemm->a_buffer ||
			 gemm->c_buffer)
			gemm->level = ORK_LEVEL_BASIC;
		else
			gemm->level = ORK_LEVEL_FAST;
		gemm->first_level = gemm->level;
		planner->goal.tallest = MAX(planner->goal.tallest, gemm->m_padded);
		planner->goal.results += (uint64_t)gemm->m_padded * gemm->b->layout.n_padded;
	}
}

static bool same_norm(const struct ork_norm *x, const struct ork_norm *y)
{
	return x->kind == y->kind && x->epsilon == y->epsilon && x->weight == y->weight &&
	       x->bias == y->bias;
}

static bool same_a(const struct ork_gemm *x, const struct ork_gemm *y)
{
	return x->a.data == y->a.data && x->a.stride == y->a.stride && x->a.index == y->a.index &&
	       x->m == y->m && x->m_padded == y->m_padded && x->type == y->type &&
	       x->a_format == y->a_format && x->b->desc.k == y->b->desc.k &&
	       x->b->input_hash == y->b->input_hash && x->a_multiplier == y->a_multiplier &&
	       same_norm(&x->fusion.norm, &y->fusion.norm);
}

static bool shares_a(const struct ork_planner *planner, size_t gemm)
{
	size_t first = planner->at.first;

	return gemm == first || (gemm < planner->count && !planner->ordered &&
				 same_a(&planner->gemms[first], &planner->gemms[gemm]));
}

static uint32_t program_limit(const struct ork_planner *planner, const struct ork_block *block)
{
	return MIN(planner->limits.programs, ork_layout_type(&block->key.layout)->chain_programs);
}

/* Also counts the programs, allowing for the tiles that the schedule cuts between cores. */
static bool fits(const struct ork_planner *planner, struct ork_block *block)
{
	const struct ork_block_key *g = &block->key;
	uint64_t programs;

	if (ork_a_bytes(g) > planner->limits.staging_bytes ||
	    ork_c_bytes(g) > planner->limits.staging_bytes)
		return false;
	programs = ork_tile_programs(g, g->rows) * howmany(g->rect.columns.count, g->tiling.nc);
	if (g->tiling.step < g->tiling.nc)
		programs += ork_tile_programs(g, g->tiling.mc) * (planner->goal.cores - 1);
	block->programs = (uint32_t)programs;
	return programs <= program_limit(planner, block);
}

/* With as many slices as its part has from @at on, whether they fit or not. */
static int start_block(const struct ork_planner *planner, const struct ork_position *at,
		       struct ork_block *block, struct ork_error *err)
{
	const struct ork_gemm *gemm = &planner->gemms[at->gemm];
	const struct ork_layout *layout = &gemm->b->layout;
	size_t part = ork_part_of(layout, at->slice, ork_panel(layout, at->panel).first);
	uint32_t most = layout->part_slices - at->slice % layout->part_slices;

	if (!ork_between_groups(layout, at->slice))
		most = MIN(most, layout->group_slices - at->slice % layout->group_slices);
	*block = (struct ork_block){
		.key.layout = *layout,
		.key.rect.slices = ork_range_until(at->slice, MIN(most, planner->limits.programs),
						   layout->slices),
		.key.rect.columns = ork_panel(layout, at->panel),
		.key.split = gemm->type->split,
		.key.part = ork_part_rect(layout, part),
		.gemm = gemm,
		.at = *at,
		.rows = ork_range_until(at->row, at->rows, gemm->m),
	};
	if (gemm->b->parts)
		block->part = gemm->b->parts[part];
	else if (ork_goes_anywhere(gemm))
		block->part.space = planner->own_space;
	return ork_tile(block, &planner->goal, err);
}

/*
 * Fewer tiles come before fewer slices, and those before lower tiles. 0 if they fit as they are.
 */
static uint32_t fewer_rows(const struct ork_planner *planner, struct ork_block *block)
{
	uint32_t mc = block->key.tiling.mc / block->key.split, rows = block->at.rows;

	if (rows > mc)
		return fits(planner, block) ? 0 : howmany(howmany(rows, mc), 2) * mc;
	block->key.rect.slices.count = 1;
	return fits(planner, block) ? 0 : howmany(rows, 2);
}

/* A multiple of mc. It is all where more rows would reuse B: on the chip, or as it was packed. */
static uint32_t wanted_rows(const struct ork_planner *planner, const struct ork_block *first)
{
	size_t mc = first->key.tiling.mc / first->key.split, bytes = 0;
	const struct ork_layout *layout = &first->key.layout;

	if (ork_form_get(first->key.tiling.form)->reuses_weights || first->gemm->b->source)
		return first->at.rows;
	for (size_t i = planner->at.first; shares_a(planner, i); i++)
		bytes += (size_t)planner->gemms[i].b->layout.slices *
			 planner->gemms[i].b->layout.n_padded * ork_sum_bytes(&first->key);
	bytes = MAX(bytes, ork_layout_bytes(layout, layout->k_padded, 1)) * first->key.tiling.mc;
	return (uint32_t)MIN(mc * MAX(OVERLAP_BYTES / bytes, 1), first->at.rows);
}

static int choose_rows(struct ork_planner *planner, struct ork_error *err)
{
	struct ork_position at = planner->at;
	struct ork_block block;

	at.rows = planner->gemms[at.first].m_padded - at.row;
	if (at.rows > 1) {
		int ret = start_block(planner, &at, &block, err);

		if (ret)
			return ret;
		at.rows = wanted_rows(planner, &block);
	}
	while (at.rows > 1 && shares_a(planner, at.gemm)) {
		int ret = start_block(planner, &at, &block, err);
		uint32_t rows;

		if (ret)
			return ret;
		rows = fewer_rows(planner, &block);
		at.rows = rows ? rows : at.rows;
		at.gemm = rows ? at.first : at.gemm + 1;
	}
	planner->at.rows = at.rows;
	return 0;
}

static int next_block(struct ork_planner *planner, struct ork_block *block, struct ork_error *err)
{
	int ret = planner->at.rows ? 0 : choose_rows(planner, err);
	uint32_t *slices = &block->key.rect.slices.count;

	if (!ret)
		ret = start_block(planner, &planner->at, block, err);
	while (!ret && !fits(planner, block)) {
		uint32_t group = block->key.layout.group_slices;

		if (*slices == 1)
			return ork_fail(err, -E2BIG, "%u rows of %u columns need too many programs",
					block->rows.count, block->key.rect.columns.count);
		*slices =
			*slices > group ? howmany(howmany(*slices, group), 2) * group : *slices / 2;
	}
	return ret;
}

static void advance(struct ork_planner *planner, const struct ork_block *block)
{
	struct ork_position *at = &planner->at;

	at->slice += block->key.rect.slices.count;
	if (at->slice < block->key.layout.slices)
		return;
	at->slice = 0;
	if (++at->panel < ork_panel_count(&block->key.layout))
		return;
	at->panel = 0;
	if (shares_a(planner, ++at->gemm))
		return;
	at->row += at->rows;
	at->rows = 0;
	if (at->row >= block->gemm->m) {
		at->row = 0;
		at->first = at->gemm;
	}
	at->gemm = at->first;
}

static struct ork_block *find_input(const struct ork_pack *pack, const struct ork_block *block)
{
	for (uint32_t i = pack->a.input_count; i--;)
		if (same_a(pack->inputs[i]->gemm, block->gemm) &&
		    !memcmp(&pack->inputs[i]->rows, &block->rows, sizeof(block->rows)))
			return pack->inputs[i];
	return NULL;
}

static bool same_order(const struct ork_block_key *x, const struct ork_block_key *y)
{
	return x->tiling.form == y->tiling.form && x->tiling.a_order == y->tiling.a_order &&
	       x->rows == y->rows && x->layout.group_k == y->layout.group_k &&
	       x->layout.k_slice == y->layout.k_slice &&
	       !memcmp(&x->rect.slices, &y->rect.slices, sizeof(x->rect.slices)) &&
	       (x->tiling.a_order != ORK_ORDER_NATIVE || x->tiling.mc == y->tiling.mc);
}

/* Takes in the block that lies just past the pack's end, unless it needs another pack. */
static bool join_pack(const struct ork_planner *planner, struct ork_pack *pack)
{
	struct ork_block *block = &pack->blocks[pack->count];
	struct ork_block *input = find_input(pack, block), *owner = input;
	size_t a_bytes = roundup(ork_a_bytes(&block->key), ORK_LINE_BYTES), b_bytes = 0;
	uint32_t space = block->part.space;

	block->a_in_place = block->gemm->a_buffer && block->gemm->a_space == space;
	while (owner && !(owner->stores_a && same_order(&owner->key, &block->key)))
		owner = owner->next_reader;
	block->stores_a = !owner && !block->a_in_place;
	if (!block->stores_a)
		a_bytes = 0;
	/* Of the run's own B, each block has just its own rectangle, as a part. */
	if (block->gemm->b->source) {
		block->part.rect = block->key.part = block->key.rect;
		b_bytes = ork_rect_bytes(&block->key.layout, &block->key.rect);
	}
	if (pack->count &&
	    (space != pack->space ||
	     (a_bytes + b_bytes &&
	      pack->a_bytes + pack->b_bytes + a_bytes + b_bytes > planner->limits.staging_bytes) ||
	     (!input && (block->rows.first ||
			 MAX(pack->a_bytes + pack->b_bytes, pack->c_bytes) >= OVERLAP_BYTES))))
		return false;

	if (input) {
		block->first_row = input->first_row;
		block->next_reader = input->next_reader;
		input->next_reader = block;
	} else {
		block->first_row = pack->a.rows;
		pack->inputs[pack->a.input_count++] = block;
		pack->a.rows += block->rows.count;
	}
	block->a_at = owner ? owner->a_at : (uint32_t)pack->a_bytes;
	block->first_expected = pack->a.expected_count;
	pack->a.expected_count += block->rows.count;
	block->b_at = (uint32_t)pack->b_bytes;
	pack->a_bytes += a_bytes;
	pack->b_bytes += b_bytes;
	pack->c_bytes += ork_c_bytes(&block->key);
	pack->space = space;
	pack->count++;
	return true;
}

int ork_plan_pack(struct ork_planner *planner, struct ork_pack *pack, struct ork_error *err)
{
	memset(pack, 0, offsetof(struct ork_pack, a));
	memset(&pack->a, 0, offsetof(struct ork_packed_a, scales));
	pack->a.inputs = pack->inputs;
	while (pack->count < ORK_PACK_BLOCKS && !ork_planner_done(planner)) {
		struct ork_block *block = &pack->blocks[pack->count];
		int ret = next_block(planner, block, err);

		if (ret || !join_pack(planner, pack))
			return ret;
		advance(planner, block);
	}
	return 0;
}

static bool same_part(const struct ork_block *x, const struct ork_block *y)
{
	return x->gemm == y->gemm && !memcmp(&x->key.part, &y->key.part, sizeof(x->key.part));
}

static bool may_follow(const struct ork_planner *planner, const struct ork_chain_plan *plan,
		       const struct ork_block *block)
{
	const struct ork_block *last = block - 1;

	if (last->key.tiling.form != block->key.tiling.form || ork_block_partial(last) ||
	    ork_block_partial(block))
		return false;
	if (last->gemm == block->gemm ? !block->gemm->b->source && !same_part(last, block)
				      : planner->ordered)
		return false;
	if (ork_layout_type(&block->key.layout)->one_buffer &&
	    last->part.buffer != block->part.buffer)
		return false;
	if ((block->gemm->a.index || block->gemm->c.index) &&
	    (last->key.rows != block->key.rows || plan->count == ROUTED_BLOCKS))
		return false;
	return plan->programs + block->programs <= program_limit(planner, block) &&
	       plan->c_bytes + ork_c_bytes(&block->key) <= planner->limits.staging_bytes;
}

static void join_chain(struct ork_chain_plan *plan, struct ork_block *block)
{
	uint32_t *slots = block->key.slots;

	if (!plan->count)
		slots[DRM_ORK_WEIGHT] = DRM_ORK_WEIGHT;
	else if (same_part(block - 1, block))
		slots[DRM_ORK_WEIGHT] = block[-1].key.slots[DRM_ORK_WEIGHT];
	else
		slots[DRM_ORK_WEIGHT] = plan->slot_count++;
	slots[DRM_ORK_ACTIVATION] = block->a_in_place ? plan->slot_count++ : DRM_ORK_ACTIVATION;
	slots[DRM_ORK_OUTPUT] = block->gemm->c_buffer ? plan->slot_count++ : DRM_ORK_OUTPUT;
	if (!block->a_in_place)
		plan->a_first = MIN(plan->a_first, block->a_at);
	if (!block->gemm->c_buffer) {
		block->key.c_offset = (uint32_t)plan->c_bytes;
		plan->c_bytes += ork_c_bytes(&block->key);
	}
	plan->programs += block->programs;
	plan->count++;
}

void ork_plan_chain(const struct ork_planner *planner, struct ork_pack *pack,
		    struct ork_chain_plan *plan)
{
	size_t results = 0;

	*plan = (struct ork_chain_plan){
		.blocks = &pack->blocks[pack->chained],
		.cores = planner->goal.cores,
		.slot_count = DRM_ORK_OPERANDS,
		.a_first = pack->a_bytes,
	};
	do
		join_chain(plan, &pack->blocks[pack->chained++]);
	while (pack->chained < pack->count &&
	       may_follow(planner, plan, &pack->blocks[pack->chained]));

	for (struct ork_block *block = plan->blocks; block < plan->blocks + plan->count; block++) {
		/* A single row is bound by reading the weights, however wide it is. */
		if (block->gemm->m > 1)
			results += (size_t)block->key.rows * block->key.rect.columns.count;
		if (block->a_in_place)
			continue;
		block->key.a_offset = block->a_at - (uint32_t)plan->a_first;
		plan->a_bytes = MAX(plan->a_bytes, block->key.a_offset + ork_a_bytes(&block->key));
	}
	plan->large = results >= ORK_LARGE_RESULTS;
}
