// SPDX-License-Identifier: MIT
/* Weights that the caller has quantised. */
#include "exec/weight.h"
#include "format/pack_b.h"
#include "format/saved.h"

static void describe(const struct ork_layout *layout, bool scaled, struct ork_weight_info *info)
{
	*info = (struct ork_weight_info){
		.type = layout->type,
		.k = layout->k,
		.n = layout->n,
		.group = layout->group,
		.k_slice = layout->k_slice,
		.resident_bytes = ork_layout_size(layout),
		.saved_bytes = ork_saved_bytes(layout, scaled),
	};
}

/* Takes its values from @source, or else from @saved. Changes nothing if it cannot start. */
static int fill(struct ork_weight *weight, const struct ork_layout *layout, const void *scales,
		const struct ork_weight_source *source, const struct ork_packed_b *saved,
		struct ork_error *err)
{
	float *own = weight->b.scales;
	float *kept = !scales ? NULL : own ? own : malloc(ork_layout_scale_bytes(layout));
	int ret =
		scales && !kept ? ork_out_of_memory(err) : ork_weight_reshape(weight, layout, err);

	if (kept != own)
		free(ret ? kept : own);
	if (ret)
		return ret;
	/* @scales need not be aligned, and may be the weight's own. */
	weight->b.scales = kept;
	if (kept)
		memmove(kept, scales, ork_layout_scale_bytes(layout));
	if (source)
		ork_pack_b(&weight->b, source);
	else
		ork_b_copy(&weight->b, saved);
	return ork_weight_publish(weight, NULL, err);
}

static int create(struct ork_context *context, const struct ork_layout *layout, const void *scales,
		  const struct ork_weight_source *source, const struct ork_packed_b *saved,
		  struct ork_weight **weight, struct ork_error *err)
{
	int ret = ork_weights_create(context, layout, 1, weight, err);

	if (!ret)
		ret = fill(*weight, layout, scales, source, saved, err);
	if (ret) {
		ork_weight_put(*weight);
		*weight = NULL;
	}
	return ret;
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
	struct ork_saved view = { 0 };
	int ret = ork_saved_open(&view, false, saved, size, err);

	*weight = NULL;
	return ret ? ret : create(context, &view.b.layout, view.scales, NULL, &view.b, weight, err);
}

int ork_weight_repack(struct ork_weight *weight, const struct ork_weight_source *source,
		      struct ork_error *err)
{
	const struct ork_layout *old = &weight->b.layout;
	struct ork_layout layout;
	int ret;

	if (source->type != old->type || source->k != old->k || source->n != old->n ||
	    source->group != old->group || old->floats)
		return ork_fail(
			err, -EINVAL,
			"repacking needs the weight's own type, shape and group: %s, %ux%u and %u",
			ork_layout_form(old)->name, old->k, old->n, old->group);
	ret = ork_source_layout(source, &layout, err);
	return ret ? ret : fill(weight, &layout, source->scales, source, NULL, err);
}

void ork_weight_destroy(struct ork_weight *weight)
{
	ork_weight_put(weight);
}

void ork_weight_describe(const struct ork_weight *weight, struct ork_weight_info *info)
{
	describe(&weight->b.layout, weight->b.scales, info);
	info->space = weight->b.parts->space;
	info->scales = weight->b.scales;
}

void ork_weight_unpack(const struct ork_weight *weight, void *data)
{
	ork_unpack_b(&weight->b, data);
}

int ork_weight_save(const struct ork_weight *weight, void *saved, size_t capacity,
		    struct ork_error *err)
{
	return ork_save_b(&weight->b, saved, capacity, err);
}

int ork_source_describe(const struct ork_weight_source *source, struct ork_weight_info *info,
			struct ork_error *err)
{
	struct ork_layout layout = {
		.type = source->type, .k = source->k, .n = source->n, .group = source->group
	};
	int ret = source->data ? ork_source_layout(source, &layout, err)
			       : ork_layout_init(&layout, err);

	if (ret)
		return ret;
	describe(&layout, source->scales, info);
	if (!source->data)
		info->k_slice = 0;
	return 0;
}

int ork_source_save(const struct ork_weight_source *source, void *saved, size_t capacity,
		    struct ork_error *err)
{
	struct ork_layout layout;
	struct ork_saved view;
	int ret = ork_source_layout(source, &layout, err);

	if (!ret)
		ret = ork_saved_begin(&view, &layout, source->scales, saved, capacity, err);
	if (ret)
		return ret;
	ork_pack_b(&view.b, source);
	ork_saved_seal(&view);
	return 0;
}

int ork_saved_describe(const void *saved, size_t size, struct ork_weight_info *info,
		       struct ork_error *err)
{
	struct ork_saved view = { 0 };
	int ret = ork_saved_open(&view, false, saved, size, err);

	if (!ret)
		describe(&view.b.layout, view.scales, info);
	return ret;
}

int ork_saved_unpack(const void *saved, size_t size, void *data, struct ork_error *err)
{
	struct ork_saved view;
	int ret = ork_saved_open(&view, false, saved, size, err);

	if (!ret)
		ork_unpack_b(&view.b, data);
	return ret;
}
