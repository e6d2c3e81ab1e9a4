// SPDX-License-Identifier: MIT
/* Weights that libork quantises. A struct ork_linear is a struct ork_weight. */
#include "api/api.h"
#include "format/pack_b.h"

int ork_source_of_layer(struct ork_source *source, const struct ork_linear_source *from,
			struct ork_error *err)
{
	const struct ork_b_type *type = ork_b_types;

	while (type < ork_b_types + ORK_TYPES - 1 && type->precision != from->precision)
		type++;
	*source = (struct ork_source){
		.desc = { (uint32_t)(type - ork_b_types), from->k, from->n, from->group,
			  .layer = true, .scaled = true, .rotated = type->integer,
			  .input_scaled = type->integer, .half_steps = type->narrow_sums },
		.format = from->data ? from->format : ORK_FLOAT32,
		.slice_unit = type->narrow_sums && (from->data || from->read) ? ORK_K_ALIGN : 0,
		.read = from->read,
		.user = from->user,
		.input_scales = from->input_scales,
		.input_mean_squares = from->input_mean_squares,
	};
	if (type->precision != from->precision)
		return ork_fail(err, -EINVAL, "there is no precision %u", from->precision);
	if (from->format >= ORK_VALUES)
		return ork_fail(err, -EINVAL, "there is no float format %u", from->format);
	if (RESERVED_USED(from, 2))
		return ork_fail(err, -EINVAL, "the layer source's reserved fields are not zero");
	if (from->group && !type->narrow_sums)
		return ork_fail(err, -EINVAL, "only int4 layers take groups");
	if ((from->input_scales || from->input_mean_squares) && !source->desc.rotated)
		return ork_fail(err, -EINVAL,
				"only int8 and int4 layers take input scales or mean squares");
	if (from->input_scales && from->input_mean_squares)
		return ork_fail(err, -EINVAL,
				"the layer source has both input scales and mean squares");
	if (from->data && from->read)
		return ork_fail(err, -EINVAL, "the layer source has both data and a read callback");
	if (ork_layout_init(&source->layout, &source->desc, err) ||
	    ork_check_input_scales(source, -EINVAL, err))
		return -EINVAL;
	if (source->format > ORK_BFLOAT16 && from->data)
		return ork_source_set_gguf(source, from, err);
	ork_source_set_data(source, from->data, from->k_stride, from->n_stride);
	/* The NPU takes these as they are. */
	if (from->data && from->format == ORK_FLOAT16 && !type->integer)
		source->format = ORK_VALUES;
	return 0;
}

/* From @floats, or else from @saved and @sizes. */
static int create(struct ork_context *context, const struct ork_linear_source *floats,
		  const void *const *saved, const size_t *sizes, size_t count,
		  const struct ork_threads *threads, struct ork_linear **layers,
		  struct ork_error *err)
{
	struct ork_source *sources;
	struct ork_weight **weights;
	struct ork_error cause;
	int ret;

	for (size_t i = 0; i < count; i++)
		layers[i] = NULL;
	if (count && !floats && !(saved && sizes))
		return ork_fail(err, -EINVAL, "%zu layers have no sources", count);
	sources = calloc(count + 1, sizeof(*sources));
	weights = calloc(count + 1, sizeof(struct ork_weight *));
	ret = sources && weights ? 0 : ork_out_of_memory(err);
	for (size_t i = 0; !ret && i < count; i++)
		if (floats ? ork_source_of_layer(&sources[i], &floats[i], &cause)
			   : ork_saved_source(&sources[i], true, saved[i], sizes[i], &cause))
			ret = ork_fail_item(err, &cause, "layer", i, count);
	if (!ret)
		ret = ork_weights_create(context, sources, count, threads, weights, err);
	for (size_t i = 0; !ret && i < count; i++)
		layers[i] = (struct ork_linear *)weights[i];
	free(weights);
	free(sources);
	return ret;
}

int ork_linear_pack(struct ork_context *context, const struct ork_linear_source *sources,
		    size_t count, const struct ork_threads *threads, struct ork_linear **layers,
		    struct ork_error *err)
{
	return create(context, sources, NULL, NULL, count, threads, layers, err);
}

int ork_linear_load_with(struct ork_context *context, const void *const *saved, const size_t *sizes,
			 size_t count, const struct ork_threads *threads,
			 struct ork_linear **layers, struct ork_error *err)
{
	return create(context, NULL, saved, sizes, count, threads, layers, err);
}

int ork_linear_load(struct ork_context *context, const void *const *saved, const size_t *sizes,
		    size_t count, struct ork_linear **layers, struct ork_error *err)
{
	return create(context, NULL, saved, sizes, count, NULL, layers, err);
}

int ork_linear_repack(struct ork_linear *layer, const struct ork_linear_source *source,
		      const struct ork_threads *threads, struct ork_error *err)
{
	struct ork_weight *weight = (struct ork_weight *)layer;
	struct ork_source inner;
	int ret = ork_source_of_layer(&inner, source, err);

	if (ret && source->precision != ork_layout_type(&weight->b.layout)->precision)
		return ret;
	if (ork_check_same_shape(weight, &inner.desc, err))
		return -EINVAL;
	/* Even if it fails early: the caller no longer wants the old weights. */
	weight->broken = true;
	return ret ? ret : ork_weight_refill(weight, &inner, threads, err);
}

void ork_linear_destroy(struct ork_linear *layer)
{
	ork_weight_put((struct ork_weight *)layer);
}

void ork_linear_describe(const struct ork_linear *layer, struct ork_linear_info *info)
{
	const struct ork_packed_b *b = &((const struct ork_weight *)layer)->b;

	*info = (struct ork_linear_info){ .k = b->desc.k, .n = b->desc.n, .group = b->desc.group };
	info->precision = ork_layout_type(&b->layout)->precision;
	info->k_slice = b->layout.k_slice;
	info->space = b->parts->space;
	info->resident_bytes = ork_layout_size(&b->layout);
	info->saved_bytes = ork_saved_bytes(&b->desc, &b->layout);
}

int ork_linear_unpack(const struct ork_linear *layer, uint32_t first, uint32_t count, float *rows,
		      struct ork_error *err)
{
	const struct ork_weight *weight = (const struct ork_weight *)layer;
	uint32_t n = weight->b.desc.n;
	int ret = ork_weight_check_whole(weight, err);

	if (first > n || count > n - first)
		return ork_fail(err, -EINVAL, "%u outputs from %u on do not lie within N = %u",
				count, first, n);
	return ret ? ret
		   : ork_dequantise_b(&weight->b, (struct ork_range){ first, count }, rows, err);
}

int ork_linear_save(const struct ork_linear *layer, void *saved, size_t capacity,
		    struct ork_error *err)
{
	return ork_weight_save((const struct ork_weight *)layer, saved, capacity, err);
}
