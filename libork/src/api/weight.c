// SPDX-License-Identifier: MIT
#include "api/weight.h"

#include <stdlib.h>

#include "format/verify.h"
#include "api/context.h"
#include "format/pack_b.h"
#include "format/saved.h"

static struct ork_panel panel_of(const struct ork_weight *weight, uint32_t part)
{
	const struct ork_extent *extent = &weight->parts[part];

	return (struct ork_panel){ &weight->layout,
				   ork_grid_part(&weight->layout, &weight->grid, part),
				   (uint8_t *)ork_buffer_data(extent->buffer) + extent->offset };
}

static void release_parts(struct ork_weight *weight)
{
	pthread_mutex_lock(&weight->context->weight_lock);
	for (uint32_t i = 0; weight->parts && i < weight->grid.parts; i++)
		ork_arena_give(&weight->parts[i]);
	pthread_mutex_unlock(&weight->context->weight_lock);
	free(weight->parts);
	weight->parts = NULL;
}

/* All of them, or none. */
static int reserve_parts(struct ork_weight *weight, struct ork_error *err)
{
	struct ork_context *context = weight->context;
	int ret = 0;

	weight->grid = ork_grid_choose(&weight->layout, context->limits.part_bytes);
	weight->parts = calloc(weight->grid.parts, sizeof(*weight->parts));
	if (!weight->parts)
		return ork_out_of_memory(err);
	pthread_mutex_lock(&context->weight_lock);
	for (uint32_t i = 0; !ret && i < weight->grid.parts; i++) {
		struct ork_region region = ork_grid_part(&weight->layout, &weight->grid, i);

		ret = ork_arena_take(&context->arena, ork_region_bytes(&weight->layout, &region),
				     &weight->parts[i], err);
	}
	pthread_mutex_unlock(&context->weight_lock);
	if (ret)
		release_parts(weight);
	return ret;
}

/* From @source, or else from @saved. */
static int fill(struct ork_weight *weight, const struct ork_weight_source *source,
		const struct ork_panel *saved, struct ork_error *err)
{
	memset(weight->projection, 0, ork_projection_bytes(&weight->layout));
	for (uint32_t i = 0; i < weight->grid.parts; i++) {
		struct ork_panel panel = panel_of(weight, i);
		int ret;

		if (source)
			ork_panel_pack(&panel, source);
		else
			ork_panel_copy(&panel, saved, &panel.region);
		ork_panel_project(&panel, weight->projection);
		ret = ork_buffer_sync(weight->parts[i].buffer, weight->parts[i].offset,
				      ork_region_bytes(&weight->layout, &panel.region), err);
		if (ret)
			return ret;
	}
	return 0;
}

/* @scales need not be aligned, and may be the weight's own. */
static void keep_scales(struct ork_weight *weight, const void *scales)
{
	if (scales) {
		memmove(weight->scales, scales, ork_layout_scale_bytes(&weight->layout));
	} else {
		free(weight->scales);
		weight->scales = NULL;
	}
}

static int create(struct ork_context *context, const struct ork_layout *layout, const void *scales,
		  const struct ork_weight_source *source, const struct ork_panel *saved,
		  struct ork_weight **weight, struct ork_error *err)
{
	struct ork_weight *new = calloc(1, sizeof(*new));
	int ret;

	if (!new)
		return ork_out_of_memory(err);
	new->context = context;
	new->layout = *layout;
	pthread_mutex_lock(&context->weight_lock);
	LIST_INSERT_HEAD(&context->weights, new, link);
	pthread_mutex_unlock(&context->weight_lock);

	new->projection = malloc(ork_projection_bytes(layout));
	new->scales = scales ? malloc(ork_layout_scale_bytes(layout)) : NULL;
	if (!new->projection || (scales && !new->scales))
		ret = ork_out_of_memory(err);
	else
		ret = reserve_parts(new, err);
	if (!ret)
		ret = fill(new, source, saved, err);
	if (ret) {
		ork_weight_destroy(new);
		return ret;
	}
	keep_scales(new, scales);
	*weight = new;
	return 0;
}

int ork_weight_pack(struct ork_context *context, const struct ork_weight_source *source,
		    struct ork_weight **weight, struct ork_error *err)
{
	struct ork_layout layout;
	int ret = ork_source_layout(source, &layout, err);

	*weight = NULL;
	return ret ? ret : create(context, &layout, source->scales, source, NULL, weight, err);
}

int ork_weight_load(struct ork_context *context, const void *saved, size_t size,
		    struct ork_weight **weight, struct ork_error *err)
{
	struct ork_saved parts = { 0 };
	int ret = ork_saved_open(&parts, saved, size, err);

	*weight = NULL;
	if (ret)
		return ret;
	return create(context, &parts.layout, parts.scales, NULL, &parts.panel, weight, err);
}

/* Parts end where slices do, so another slice needs other parts unless there is only one. */
static int change_layout(struct ork_weight *weight, const struct ork_layout *layout,
			 struct ork_error *err)
{
	struct ork_weight other = { .context = weight->context, .layout = *layout };

	if (weight->grid.parts > 1 && layout->k_slice != weight->layout.k_slice) {
		int ret = reserve_parts(&other, err);

		if (ret)
			return ret;
		release_parts(weight);
		weight->parts = other.parts;
	}
	weight->layout = *layout;
	weight->grid = ork_grid_choose(layout, weight->context->limits.part_bytes);
	return 0;
}

int ork_weight_repack(struct ork_weight *weight, const struct ork_weight_source *source,
		      struct ork_error *err)
{
	const struct ork_layout *old = &weight->layout;
	struct ork_layout layout;
	float *scales = NULL;
	int ret;

	if (source->type != old->type || source->k != old->k || source->n != old->n ||
	    source->group != old->group)
		return ork_fail(
			err, -EINVAL,
			"repacking needs the weight's own type, shape and group: %s, %ux%u and %u",
			ork_layout_form(old)->name, old->k, old->n, old->group);
	ret = ork_source_layout(source, &layout, err);
	if (ret)
		return ret;
	if (source->scales && !weight->scales) {
		scales = malloc(ork_layout_scale_bytes(old));
		if (!scales)
			return ork_out_of_memory(err);
	}
	ret = change_layout(weight, &layout, err);
	if (ret) {
		free(scales);
		return ret;
	}
	if (scales)
		weight->scales = scales;
	keep_scales(weight, source->scales);
	free(weight->column_sums);
	weight->column_sums = NULL;
	return fill(weight, source, NULL, err);
}

void ork_weight_destroy(struct ork_weight *weight)
{
	if (!weight)
		return;
	release_parts(weight);
	pthread_mutex_lock(&weight->context->weight_lock);
	LIST_REMOVE(weight, link);
	pthread_mutex_unlock(&weight->context->weight_lock);
	free(weight->column_sums);
	free(weight->projection);
	free(weight->scales);
	free(weight);
}

void ork_weight_describe(const struct ork_weight *weight, struct ork_weight_info *info)
{
	ork_layout_describe(&weight->layout, weight->scales, info);
	info->space = ork_weight_space(weight, 0);
	info->scales = weight->scales;
}

void ork_weight_unpack(const struct ork_weight *weight, void *data)
{
	for (uint32_t i = 0; i < weight->grid.parts; i++) {
		struct ork_panel panel = panel_of(weight, i);

		ork_panel_unpack(&panel, data);
	}
}

int ork_weight_save(const struct ork_weight *weight, void *saved, size_t capacity,
		    struct ork_error *err)
{
	struct ork_saved parts;
	int ret = ork_saved_begin(&parts, &weight->layout, weight->scales, saved, capacity, err);

	if (ret)
		return ret;
	for (uint32_t i = 0; i < weight->grid.parts; i++) {
		struct ork_panel panel = panel_of(weight, i);

		ork_panel_copy(&parts.panel, &panel, &panel.region);
	}
	ork_saved_seal(&parts);
	return 0;
}

/* Not at pack time: for small groups they would add a quarter to a weight's size. */
int ork_weight_sum_columns(const struct ork_weight *weight, struct ork_error *err)
{
	int32_t *sums;

	if (weight->column_sums)
		return 0;
	sums = calloc((size_t)weight->layout.groups * weight->layout.n_padded, sizeof(*sums));
	if (!sums)
		return ork_out_of_memory(err);
	for (uint32_t i = 0; i < weight->grid.parts; i++) {
		struct ork_panel panel = panel_of(weight, i);

		ork_panel_sum_columns(&panel, sums);
	}
	((struct ork_weight *)weight)->column_sums = sums;
	return 0;
}
