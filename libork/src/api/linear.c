// SPDX-License-Identifier: MIT
/* Weights that libork quantises. */
#include "api/op.h"
#include "format/quantise_b.h"
#include "format/saved.h"

static bool has_values(const struct ork_linear_source *source)
{
	return source->data || source->read;
}

static int layout_of(const struct ork_linear_source *source, const struct ork_threads *threads,
		     struct ork_layout *layout, struct ork_error *err)
{
	int ret = ork_floats_layout(source, layout, err);

	return ret || !has_values(source) ? ret
					  : ork_floats_choose_slice(source, layout, threads, err);
}

static int fill(struct ork_weight *weight, const struct ork_linear_source *source,
		const struct ork_threads *threads, struct ork_error *err)
{
	int ret;

	if (!has_values(source))
		return ork_weight_clear(weight, err);
	weight->broken = true;
	ret = ork_quantise_b(&weight->b, source, threads, err);
	return ret ? ret : ork_weight_publish(weight, threads, err);
}

/* Layers that are made together, from floats or from saved data. */
struct batch {
	size_t count;
	struct ork_layout *layouts;
	struct ork_weight **weights;
};

static int begin_batch(struct batch *batch, const void *inputs, struct ork_linear **layers,
		       struct ork_error *err)
{
	for (size_t i = 0; i < batch->count; i++)
		layers[i] = NULL;
	if (batch->count && !inputs) {
		ork_fail(err, -EINVAL, "%zu layers have no sources", batch->count);
		return -EINVAL;
	}
	batch->layouts = calloc(batch->count + 1, sizeof(*batch->layouts));
	batch->weights = calloc(batch->count + 1, sizeof(struct ork_weight *));
	return batch->layouts && batch->weights ? 0 : ork_out_of_memory(err);
}

static int create_batch(struct batch *batch, struct ork_context *context, struct ork_error *err)
{
	int ret = ork_weights_create(context, batch->layouts, batch->count, batch->weights, err);

	for (size_t i = 0; !ret && i < batch->count; i++) {
		batch->weights[i]->b.scales = calloc(1, ork_layout_scale_bytes(&batch->layouts[i]));
		if (!batch->weights[i]->b.scales)
			ret = ork_out_of_memory(err);
	}
	return ret;
}

static int end_batch(struct batch *batch, int ret, struct ork_linear **layers)
{
	for (size_t i = 0; batch->weights && i < batch->count; i++) {
		if (ret)
			ork_weight_put(batch->weights[i]);
		else
			layers[i] = (struct ork_linear *)batch->weights[i];
	}
	free(batch->layouts);
	free(batch->weights);
	return ret;
}

int ork_linear_pack(struct ork_context *context, const struct ork_linear_source *sources,
		    size_t count, const struct ork_threads *threads, struct ork_linear **layers,
		    struct ork_error *err)
{
	struct batch batch = { .count = count };
	int ret = begin_batch(&batch, sources, layers, err);
	struct ork_error cause;

	for (size_t i = 0; !ret && i < count; i++)
		if (layout_of(&sources[i], threads, &batch.layouts[i], &cause))
			ret = ork_fail_item(err, &cause, "layer", i, count);
	if (!ret)
		ret = create_batch(&batch, context, err);
	for (size_t i = 0; !ret && i < count; i++)
		if (fill(batch.weights[i], &sources[i], threads, &cause))
			ret = ork_fail_item(err, &cause, "layer", i, count);
	return end_batch(&batch, ret, layers);
}

int ork_linear_load(struct ork_context *context, const void *const *saved, const size_t *sizes,
		    size_t count, struct ork_linear **layers, struct ork_error *err)
{
	struct ork_saved *views = calloc(count + 1, sizeof(*views));
	struct batch batch = { .count = count };
	int ret = begin_batch(&batch, sizes ? saved : NULL, layers, err);
	struct ork_error cause;

	if (!views)
		return end_batch(&batch, ork_out_of_memory(err), layers);
	for (size_t i = 0; !ret && i < count; i++) {
		/* NOLINTNEXTLINE(*.NullDereference): begin_batch() has refused that */
		if (ork_saved_open(&views[i], true, saved[i], sizes[i], &cause))
			ret = ork_fail_item(err, &cause, "layer", i, count);
		batch.layouts[i] = views[i].b.layout;
	}
	if (!ret)
		ret = create_batch(&batch, context, err);
	for (size_t i = 0; !ret && i < count; i++) {
		struct ork_packed_b *b = &batch.weights[i]->b;

		memcpy(b->scales, views[i].scales, ork_layout_scale_bytes(&b->layout));
		ork_b_copy(b, &views[i].b);
		ret = ork_weight_publish(batch.weights[i], NULL, err);
	}
	free(views);
	return end_batch(&batch, ret, layers);
}

int ork_linear_repack(struct ork_linear *layer, const struct ork_linear_source *source,
		      const struct ork_threads *threads, struct ork_error *err)
{
	const struct ork_layout *old = &layer->weight.b.layout;
	struct ork_layout layout;
	int ret;

	if (source->precision != ork_precision_of(old->type) || source->k != old->k ||
	    source->n != old->n || source->group != old->group)
		return ork_fail(
			err, -EINVAL,
			"repacking needs the layer's own precision, shape and group: %s, %ux%u and %u",
			ork_layout_form(old)->name, old->k, old->n, old->group);
	ret = layout_of(source, threads, &layout, err);
	if (!ret)
		ret = ork_weight_reshape(&layer->weight, &layout, err);
	/* Even if it failed early: the caller no longer wants the old weights. */
	layer->weight.broken = true;
	return ret ? ret : fill(&layer->weight, source, threads, err);
}

void ork_linear_destroy(struct ork_linear *layer)
{
	ork_weight_put((struct ork_weight *)layer);
}

void ork_linear_describe(const struct ork_linear *layer, struct ork_linear_info *info)
{
	const struct ork_layout *layout = &layer->weight.b.layout;

	*info = (struct ork_linear_info){
		.precision = ork_precision_of(layout->type),
		.k = layout->k,
		.n = layout->n,
		.group = layout->group,
		.k_slice = layout->k_slice,
		.space = layer->weight.b.parts->space,
		.resident_bytes = ork_layout_size(layout),
		.saved_bytes = ork_saved_bytes(layout, true),
	};
}

int ork_linear_unpack(const struct ork_linear *layer, uint32_t first, uint32_t count, float *rows,
		      struct ork_error *err)
{
	uint32_t n = layer->weight.b.layout.n;
	int ret = ork_weight_check_whole(&layer->weight, err);

	if (first > n || count > n - first)
		return ork_fail(err, -EINVAL, "%u outputs from %u on do not lie within N = %u",
				count, first, n);
	return ret ? ret
		   : ork_dequantise_b(&layer->weight.b, (struct ork_range){ first, count }, rows,
				      err);
}

int ork_linear_save(const struct ork_linear *layer, void *saved, size_t capacity,
		    struct ork_error *err)
{
	int ret = ork_weight_check_whole(&layer->weight, err);

	return ret ? ret : ork_save_b(&layer->weight.b, saved, capacity, err);
}
