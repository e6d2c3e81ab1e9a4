// SPDX-License-Identifier: MIT
/* Which keys a query sees. Nothing is assumed of a mask's shape. */
#include <math.h>

#include "nn/attention.h"

/* Minus infinity in each enum ork_float, repeated to fill 32 bits. */
static const uint32_t hidden[] = { 0xff800000, 0xfc00fc00, 0xff80ff80 };

size_t ork_sight_count(const struct ork_attention_op *op, const struct ork_attention_plan *plan)
{
	return (size_t)(op->mask.strides.head ? plan->tiles : plan->bands) * plan->slices;
}

struct ork_sight *ork_sight_of(const struct ork_attention *a, uint32_t head, uint32_t band,
			       uint32_t slice)
{
	size_t row = (a->op->mask.strides.head ? head * a->plan.bands : 0) + band;

	return &a->sights[row * a->plan.slices + slice];
}

/* How many of @keys exist, and are not in the token's future. */
static uint32_t within_reach(const struct ork_attention_op *op, uint32_t token,
			     struct ork_range keys)
{
	uint64_t end = op->flags & ORK_ATTENTION_CAUSAL ? (uint64_t)token + op->past + 1 : op->keys;

	end = MIN(end, op->keys);
	return end > keys.first ? (uint32_t)MIN(end - keys.first, keys.count) : 0;
}

static void survey_mask(const struct ork_attention *a, uint32_t head, struct ork_range rows,
			struct ork_range keys, struct ork_sight *sight)
{
	const struct ork_tensor *mask = &a->op->mask;
	size_t size = ork_float_bytes(mask->format);
	union {
		uint32_t wide[ORK_SLICE_KEYS];
		uint16_t narrow[ORK_SLICE_KEYS];
	} shown = { 0 }, marked = { 0 };

	for (uint32_t row = rows.first; row < ork_range_end(rows); row++) {
		struct ork_query query = ork_query_of(a, &a->sweep, head, row);

		if (row == rows.first || a->op->mask.strides.head || row % a->plan.group == 0)
			ork_softmax_kernels()->survey(
				(uint8_t *)&shown, (uint8_t *)&marked,
				ork_query_row(mask, &a->sweep, query) + keys.first * size,
				hidden[mask->format],
				within_reach(a->op, query.token, keys) * size);
	}
	for (uint32_t key = 0; key < keys.count; key++) {
		if (size == 2 ? shown.narrow[key] : shown.wide[key]) {
			ork_add_key(&sight->seen, key);
			sight->keys = key + 1;
		}
		if (size == 2 ? marked.narrow[key] : marked.wide[key])
			sight->plain = MIN(sight->plain, key);
	}
}

void ork_survey(void *attention, size_t i)
{
	const struct ork_attention *a = attention;
	const struct ork_attention_plan *plan = &a->plan;
	uint32_t head = i / plan->slices / plan->bands, band = i / plan->slices % plan->bands;
	struct ork_range keys = { i % plan->slices * plan->slice_keys, plan->slice_keys }, rows;
	struct ork_sight *sight = &a->sights[i];

	*sight = (struct ork_sight){ 0 };
	if (head >= a->sweep.heads.count || band * plan->band_rows >= a->sweep.rows.count)
		return;
	rows = ork_range_until(a->sweep.rows.first + band * plan->band_rows, plan->band_rows,
			       plan->rows);
	/* Under a negative scale the highest product is not the highest score. */
	if (!a->op->softcap && a->op->scale > 0)
		sight->plain = within_reach(a->op, rows.first / plan->group, keys);
	keys.count = within_reach(a->op, (ork_range_end(rows) - 1) / plan->group, keys);
	if (keys.count && a->op->mask.data) {
		survey_mask(a, head, rows, keys, sight);
	} else {
		sight->keys = keys.count;
		memset(sight->seen.words, 0xff, keys.count / 32 * sizeof(uint32_t));
		for (uint32_t key = keys.count / 32 * 32; key < keys.count; key++)
			ork_add_key(&sight->seen, key);
	}
	sight->keys = roundup(sight->keys, ORK_K_ALIGN);
	sight->plain -= sight->plain % ORK_K_ALIGN;
}

void ork_read_mask(const struct ork_attention *a, const struct ork_sweep *sweep,
		   struct ork_query query, struct ork_range keys, float *mask)
{
	const struct ork_tensor *from = &a->op->mask;
	uint32_t reach = within_reach(a->op, query.token, keys);

	if (from->data && reach) {
		const struct ork_quantiser row = { .format = from->format,
						   .k = reach,
						   .k_padded = reach };
		const float *floats =
			ork_load_row(&row,
				     ork_query_row(from, sweep, query) +
					     keys.first * ork_float_bytes(from->format),
				     mask);

		if (floats != mask)
			memcpy(mask, floats, reach * sizeof(*mask));
	} else {
		memset(mask, 0, reach * sizeof(*mask));
	}
	for (uint32_t key = reach; key < keys.count; key++)
		mask[key] = -INFINITY;
}
