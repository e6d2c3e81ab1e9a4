// SPDX-License-Identifier: MIT
#include "exec/weight.h"

static void release_parts(struct ork_context *context, struct ork_packed_b *b)
{
	for (size_t i = 0; b->parts && i < ork_part_count(&b->layout); i++)
		ork_pool_give(&context->pool, b->parts[i].allocation);
	free(b->parts);
	b->parts = NULL;
}

/* Gives each part an allocation, but the first takes @first unless that is NULL. */
static int place(struct ork_context *context, struct ork_packed_b *b, struct ork_allocation *first,
		 struct ork_error *err)
{
	int ret = 0;

	b->parts = calloc(ork_part_count(&b->layout), sizeof(*b->parts));
	if (!b->parts) {
		ork_pool_give(&context->pool, first);
		return ork_out_of_memory(err);
	}
	b->parts->allocation = first;
	for (size_t i = !!first; !ret && i < ork_part_count(&b->layout); i++) {
		struct ork_rect rect = ork_part_rect(&b->layout, i);

		ret = ork_pool_take(&context->pool, ork_rect_bytes(&b->layout, &rect),
				    &b->parts[i].allocation, err);
	}
	return ret;
}

static int place_all(struct ork_context *context, struct ork_weight **weights, size_t count,
		     struct ork_error *err)
{
	struct ork_allocation *rest = NULL;
	int ret = 0;

	for (size_t i = 0, end = 0; !ret && i < count; i++) {
		size_t size = ork_layout_size(&weights[i]->b.layout), bytes = 0;
		struct ork_allocation *own;

		/* If those that fit in one part find no room together, they go one by one. */
		if (i >= end) {
			for (end = i;
			     end < count && bytes + ork_layout_size(&weights[end]->b.layout) <=
						    context->limits.part_bytes;
			     end++)
				bytes += ork_layout_size(&weights[end]->b.layout);
			if (end > i + 1)
				ork_pool_take(&context->pool, bytes, &rest, NULL);
		}
		own = rest;
		rest = own && i + 1 < end ? ork_pool_split(&context->pool, own, size) : NULL;
		ret = place(context, &weights[i]->b, own, err);
	}
	ork_pool_give(&context->pool, rest);
	return ret;
}

static int init(struct ork_context *context, struct ork_packed_b *b,
		const struct ork_source *source, struct ork_error *err)
{
	b->desc = source->desc;
	b->layout = source->layout;
	/* A run's own leaves room for A in a workspace, and has whole columns to quantise each
	 * once. */
	ork_layout_cut(&b->layout,
		       b->source ? context->limits.staging_bytes / 2 : context->limits.part_bytes,
		       b->source ? UINT32_MAX : ORK_MAX_SLICE);
	return ork_b_init(b, source, context->seed++, err);
}

static int create(struct ork_context *context, const struct ork_source *source, bool own,
		  struct ork_weight **weight, struct ork_error *err)
{
	struct ork_weight *new = calloc(1, sizeof(*new) + own * sizeof(*source));

	*weight = new;
	if (!new)
		return ork_out_of_memory(err);
	new->context = context;
	new->references = 1;
	new->b.source = own ? memcpy(new->source, source, sizeof(*source)) : NULL;
	ork_lock(context->device);
	LIST_INSERT_HEAD(&context->weights, new, link);
	ork_unlock(context->device);
	return init(context, &new->b, source, err);
}

/* Finds the input scales that were not given, once for each K, and makes the gains. */
static int scale_inputs(struct ork_weight **weights, const struct ork_source *sources, size_t count,
			const struct ork_threads *threads, struct ork_error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++) {
		struct ork_packed_b *b = &weights[i]->b;
		size_t last = i;

		if (sources[i].input_mean_squares)
			ork_calibrate_inputs(b->input_scales, &sources[i]);
		if (ork_lacks_input_scales(&sources[i], b->desc.k)) {
			while (last && !ork_lacks_input_scales(&sources[last - 1], b->desc.k))
				last--;
			if (last)
				memcpy(b->input_scales, weights[last - 1]->b.input_scales,
				       b->desc.k * sizeof(float));
			else
				ret = ork_find_input_scales(b->input_scales, b->desc.k, sources,
							    count, threads, err);
		}
		if (!ret)
			ork_b_make_gains(b);
	}
	return ret;
}

/*
 * Chooses @b's slices, and has it take over the parts of @old unless it needs others. @old is @b
 * for a new weight. Any other stays as it is if this fails.
 */
static int lay_out(struct ork_context *context, struct ork_packed_b *b, struct ork_packed_b *old,
		   const struct ork_source *source, const struct ork_threads *threads,
		   struct ork_error *err)
{
	struct ork_packed_b new = *b;
	int ret = ork_choose_slices(&new, source, threads, err);

	ork_layout_cut(&new.layout, context->limits.part_bytes, ORK_MAX_SLICE);
	new.parts = NULL;
	if (!ret && ork_same_parts(&old->layout, &new.layout))
		ORK_SWAP(new.parts, old->parts);
	/* A new weight's parts hold nothing yet, and their room may be needed. */
	if (old == b)
		release_parts(context, old);
	if (!ret && !new.parts)
		ret = place(context, &new, NULL, err);
	*b = new;
	return ret;
}

int ork_sync_part(const struct ork_part *part, struct ork_range bytes, struct ork_error *err)
{
	size_t offset = (size_t)(part->data - (uint8_t *)ork_buffer_data(part->buffer));

	return ork_buffer_sync(part->buffer, offset + bytes.first, bytes.count, err);
}

static int fill(struct ork_packed_b *b, const struct ork_source *source,
		const struct ork_threads *threads, struct ork_error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < ork_part_count(&b->layout); i++) {
		struct ork_allocation *at = b->parts[i].allocation;

		b->parts[i] =
			(struct ork_part){ ork_part_rect(&b->layout, i),
					   (uint8_t *)ork_buffer_data(at->buffer) + at->offset,
					   at->buffer, ork_buffer_space(at->buffer), at };
		ret = ork_pack_b(b, source, &b->parts[i], ork_sync_part, threads, err);
	}
	return ret;
}

int ork_weights_create(struct ork_context *context, const struct ork_source *sources, size_t count,
		       const struct ork_threads *threads, struct ork_weight **weights,
		       struct ork_error *err)
{
	int ret = ork_device_check_owner(context->device, "pack a weight", err);
	struct ork_error cause;
	uint64_t bytes = 0;
	size_t made = 0;

	/* All the room is found before a value is read. */
	for (size_t i = 0; i < count; i++)
		bytes = MIN(bytes + ork_layout_size(&sources[i].layout), (uint64_t)INT64_MAX);
	if (!ret)
		ret = ork_pool_check(&context->pool, bytes, err);
	for (; !ret && made < count; made++)
		ret = create(context, &sources[made], false, &weights[made], err);
	if (!ret)
		ret = place_all(context, weights, count, err);
	if (!ret)
		ret = scale_inputs(weights, sources, count, threads, err);
	for (size_t i = 0; !ret && i < count; i++)
		if (lay_out(context, &weights[i]->b, &weights[i]->b, &sources[i], threads,
			    &cause) ||
		    fill(&weights[i]->b, &sources[i], threads, &cause))
			ret = ork_fail_item(err, &cause, "layer", i, count);
	while (ret && made--) {
		ork_weight_put(weights[made]);
		weights[made] = NULL;
	}
	return ret;
}

int ork_weight_create_own(struct ork_context *context, const struct ork_source *source,
			  const struct ork_threads *threads, struct ork_weight **weight,
			  struct ork_error *err)
{
	int ret = create(context, source, true, weight, err);

	if (!ret)
		ret = scale_inputs(weight, source, 1, threads, err);
	if (ret)
		ork_weight_put(*weight);
	return ret;
}

int ork_weight_refill(struct ork_weight *weight, const struct ork_source *source,
		      const struct ork_threads *threads, struct ork_error *err)
{
	struct ork_context *context = weight->context;
	struct ork_weight new = { 0 }, *next = &new;
	int ret = ork_device_check_owner(context->device, "pack a weight", err);

	if (!ret)
		ret = init(context, &new.b, source, err);
	if (!ret)
		ret = scale_inputs(&next, source, 1, threads, err);
	if (!ret)
		ret = lay_out(context, &new.b, &weight->b, source, threads, err);
	if (!ret) {
		/* Callers have pointers to the scales. */
		if (new.b.scales && weight->b.scales) {
			memcpy(weight->b.scales, new.b.scales,
			       sizeof(float) * ork_scale_count(&new.b.desc, &new.b.layout));
			ORK_SWAP(weight->b.scales, new.b.scales);
		}
		ORK_SWAP(weight->b, new.b);
		ret = fill(&weight->b, source, threads, err);
		weight->broken = ret;
	}
	release_parts(context, &new.b);
	ork_b_free(&new.b);
	return ret;
}

void ork_weight_free(struct ork_weight *weight)
{
	ork_lock(weight->context->device);
	LIST_REMOVE(weight, link);
	ork_unlock(weight->context->device);
	release_parts(weight->context, &weight->b);
	ork_b_free(&weight->b);
	free(weight);
}

void ork_weight_put(struct ork_weight *weight)
{
	if (weight && !--weight->references)
		ork_weight_free(weight);
}
