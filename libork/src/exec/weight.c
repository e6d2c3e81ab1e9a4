// SPDX-License-Identifier: MIT
#include "exec/weight.h"

static bool list_parts(struct ork_weight *weight)
{
	size_t count = ork_part_count(&weight->b.layout);

	weight->b.parts = calloc(count, sizeof(*weight->b.parts));
	weight->extents = calloc(count, sizeof(*weight->extents));
	return weight->b.parts && weight->extents;
}

static void release_parts(struct ork_weight *weight)
{
	for (size_t i = 0; weight->extents && i < ork_part_count(&weight->b.layout); i++)
		ork_pool_give(&weight->context->pool, &weight->extents[i]);
	free(weight->extents);
	free(weight->b.parts);
}

static void place(struct ork_weight *weight, size_t part, struct ork_extent extent)
{
	weight->extents[part] = extent;
	weight->b.parts[part] = (struct ork_part){
		.data = (uint8_t *)ork_buffer_data(extent.buffer) + extent.offset,
		.buffer = extent.buffer,
		.space = ork_buffer_space(extent.buffer),
	};
}

static int place_alone(struct ork_weight *weight, struct ork_error *err)
{
	for (size_t i = 0; i < ork_part_count(&weight->b.layout); i++) {
		struct ork_extent extent;
		int ret = ork_pool_take(&weight->context->pool,
					ork_part_bytes(&weight->b.layout, i), 1, &extent, err);

		if (ret)
			return ret;
		place(weight, i, extent);
	}
	return 0;
}

/* Returns how many of the first weights now share an extent. */
static size_t place_together(struct ork_context *context, struct ork_weight **weights, size_t count)
{
	struct ork_extent extent;
	size_t bytes = 0, some = 0;

	while (some < count &&
	       bytes + ork_layout_size(&weights[some]->b.layout) <= context->limits.part_bytes)
		bytes += ork_layout_size(&weights[some++]->b.layout);
	if (some < 2 || ork_pool_take(&context->pool, bytes, some, &extent, NULL))
		return 0;
	for (size_t i = 0; i < some; i++) {
		place(weights[i], 0, extent);
		extent.offset += ork_layout_size(&weights[i]->b.layout);
	}
	return some;
}

static int create(struct ork_context *context, const struct ork_layout *layout,
		  struct ork_weight **weight, struct ork_error *err)
{
	struct ork_weight *new = calloc(1, sizeof(*new));

	*weight = new;
	if (!new)
		return ork_out_of_memory(err);
	new->context = context;
	new->references = 1;
	new->b.layout = *layout;
	ork_layout_cut(&new->b.layout, context->limits.part_bytes);
	ork_lock(context->device);
	LIST_INSERT_HEAD(&context->weights, new, link);
	ork_unlock(context->device);
	return list_parts(new) ? 0 : ork_out_of_memory(err);
}

int ork_weights_create(struct ork_context *context, const struct ork_layout *layouts, size_t count,
		       struct ork_weight **weights, struct ork_error *err)
{
	int ret = ork_device_check_owner(context->device, "pack a weight", err);
	size_t made = 0;

	for (; !ret && made < count; made++)
		ret = create(context, &layouts[made], &weights[made], err);
	for (size_t i = 0; !ret && i < count;) {
		size_t placed = place_together(context, weights + i, count - i);

		i += placed;
		if (!placed)
			ret = place_alone(weights[i++], err);
	}
	for (size_t i = 0; !ret && i < count; i++)
		if (!ork_b_init(&weights[i]->b))
			ret = ork_out_of_memory(err);
	while (ret && made--) {
		ork_weight_put(weights[made]);
		weights[made] = NULL;
	}
	return ret;
}

void ork_weight_free(struct ork_weight *weight)
{
	ork_lock(weight->context->device);
	LIST_REMOVE(weight, link);
	ork_unlock(weight->context->device);
	release_parts(weight);
	ork_b_free(&weight->b);
	free(weight);
}

void ork_weight_put(struct ork_weight *weight)
{
	if (weight && !--weight->references)
		ork_weight_free(weight);
}

int ork_weight_reshape(struct ork_weight *weight, const struct ork_layout *layout,
		       struct ork_error *err)
{
	struct ork_weight other = { .b.layout = *layout, .context = weight->context };
	const struct ork_layout *old = &weight->b.layout;
	int ret = ork_device_check_owner(weight->context->device, "pack a weight", err);

	if (ret)
		return ret;
	ork_layout_cut(&other.b.layout, weight->context->limits.part_bytes);
	/* Parts that cut K end where slices do. */
	if (layout->k_slice != old->k_slice &&
	    (old->part_slices < old->slices || other.b.layout.part_slices < layout->slices)) {
		ret = list_parts(&other) ? place_alone(&other, err) : ork_out_of_memory(err);
		release_parts(ret ? &other : weight);
		if (ret)
			return ret;
		weight->b.parts = other.b.parts;
		weight->extents = other.extents;
	}
	weight->b.layout = other.b.layout;
	return 0;
}

static int sync_part(struct ork_weight *weight, size_t part, struct ork_error *err)
{
	return ork_buffer_sync(weight->extents[part].buffer, weight->extents[part].offset,
			       ork_part_bytes(&weight->b.layout, part), err);
}

int ork_weight_publish(struct ork_weight *weight, const struct ork_threads *threads,
		       struct ork_error *err)
{
	int ret = 0;

	ork_b_take_checksums(&weight->b, threads);
	for (size_t i = 0; !ret && i < ork_part_count(&weight->b.layout); i++) {
		weight->extents[i].dirty = true;
		ret = sync_part(weight, i, err);
	}
	weight->broken = ret;
	return ret;
}

int ork_weight_clear(struct ork_weight *weight, struct ork_error *err)
{
	bool dirty = weight->broken;

	for (size_t i = 0; i < ork_part_count(&weight->b.layout); i++)
		dirty |= weight->extents[i].dirty;
	if (!dirty)
		return 0;
	for (size_t i = 0; i < ork_part_count(&weight->b.layout); i++)
		memset(weight->b.parts[i].data, 0, ork_part_bytes(&weight->b.layout, i));
	return ork_weight_publish(weight, NULL, err);
}
