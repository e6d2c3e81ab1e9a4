// SPDX-License-Identifier: MIT
/* Weights that the caller has quantised. */
#include "api/api.h"
#include "format/pack_b.h"

/* Longer int4 slices are multiples of this, at which every row count fits the data banks. */
#define SLICE_UNIT 128

int ork_source_of_weight(struct ork_source *source, const struct ork_weight_source *from,
			 bool needs_data, struct ork_error *err)
{
	const struct ork_b_type *type;
	struct ork_program whole;

	*source = (struct ork_source){
		.desc = { from->type, from->k, from->n, from->group, .scaled = from->scales },
		.format = ORK_VALUES,
		.scales = from->scales,
	};
	if (ork_layout_init(&source->layout, &source->desc, err))
		return -EINVAL;
	type = ork_layout_type(&source->layout);
	if (RESERVED_USED(from, 1))
		return ork_fail(err, -EINVAL, "the weight source's reserved fields are not zero");
	if (!type->integer && (from->group || from->scales))
		return ork_fail(err, -EINVAL, "fp16 weights take no groups or scales");
	if (needs_data && !from->data)
		return ork_fail(err, -EINVAL, "the weight source has no data");
	/* Only one slice can run in place, so it stays one wherever many rows fit beside it. */
	whole = (struct ork_program){ .form = type->form, .k = source->layout.group_k };
	if (ork_program_scheduled(&whole))
		ork_layout_set_slice(&source->layout, whole.k);
	source->slice_unit = type->narrow_sums && from->data ? SLICE_UNIT : 0;
	ork_source_set_data(source, from->data, from->k_stride, from->n_stride);
	return 0;
}

int ork_check_same_shape(const struct ork_weight *weight, const struct ork_b_desc *desc,
			 struct ork_error *err)
{
	const struct ork_b_desc *old = &weight->b.desc;

	if (desc->type == old->type && desc->k == old->k && desc->n == old->n &&
	    desc->group == old->group && desc->layer == old->layer)
		return 0;
	return ork_fail(err, -EINVAL, "repacking needs the %s, shape and group: %s, %ux%u and %u",
			old->layer ? "layer's own precision" : "weight's own type",
			ork_layout_form(&weight->b.layout)->name, old->k, old->n, old->group);
}

int ork_weight_pack(struct ork_context *context, const struct ork_weight_source *source,
		    struct ork_weight **weight, struct ork_error *err)
{
	struct ork_source inner;
	int ret = ork_source_of_weight(&inner, source, true, err);

	*weight = NULL;
	return ret ? ret : ork_weights_create(context, &inner, 1, source->threads, weight, err);
}

int ork_weight_load_with(struct ork_context *context, const void *saved, size_t size,
			 const struct ork_threads *threads, struct ork_weight **weight,
			 struct ork_error *err)
{
	struct ork_source source;
	int ret = ork_saved_source(&source, false, saved, size, err);

	*weight = NULL;
	return ret ? ret : ork_weights_create(context, &source, 1, threads, weight, err);
}

int ork_weight_load(struct ork_context *context, const void *saved, size_t size,
		    struct ork_weight **weight, struct ork_error *err)
{
	return ork_weight_load_with(context, saved, size, NULL, weight, err);
}

int ork_weight_repack(struct ork_weight *weight, const struct ork_weight_source *source,
		      struct ork_error *err)
{
	struct ork_source inner;
	int ret = ork_source_of_weight(&inner, source, true, err);

	if (!ret)
		ret = ork_check_same_shape(weight, &inner.desc, err);
	return ret ? ret : ork_weight_refill(weight, &inner, source->threads, err);
}

void ork_weight_destroy(struct ork_weight *weight)
{
	ork_weight_put(weight);
}

static void describe(const struct ork_b_desc *desc, const struct ork_layout *layout,
		     struct ork_weight_info *info)
{
	*info = (struct ork_weight_info){
		.type = desc->type,
		.k = desc->k,
		.n = desc->n,
		.group = desc->group,
		.k_slice = layout->k_slice,
		.resident_bytes = ork_layout_size(layout),
		.saved_bytes = ork_saved_bytes(desc, layout),
	};
}

void ork_weight_describe(const struct ork_weight *weight, struct ork_weight_info *info)
{
	describe(&weight->b.desc, &weight->b.layout, info);
	info->space = weight->b.parts->space;
	info->scales = weight->b.scales;
}

void ork_weight_unpack(const struct ork_weight *weight, void *data)
{
	for (size_t i = 0; i < ork_part_count(&weight->b.layout); i++)
		ork_unpack_b(&weight->b.desc, &weight->b.layout, &weight->b.parts[i], data);
}

int ork_weight_save(const struct ork_weight *weight, void *saved, size_t capacity,
		    struct ork_error *err)
{
	int ret = ork_weight_check_whole(weight, err);

	return ret ? ret : ork_save_b(&weight->b, saved, capacity, NULL, err);
}

/* A B that has nothing but its source, with the slices that packing would choose. */
static int b_of(struct ork_packed_b *b, struct ork_source *inner,
		const struct ork_weight_source *source, bool needs_data, struct ork_error *err)
{
	int ret = ork_source_of_weight(inner, source, needs_data, err);

	*b = (struct ork_packed_b){ inner->desc, inner->layout, .source = inner,
				    .scales = (float *)source->scales };
	return ret ? ret : ork_choose_slices(b, inner, source->threads, err);
}

int ork_source_describe(const struct ork_weight_source *source, struct ork_weight_info *info,
			struct ork_error *err)
{
	struct ork_source inner;
	struct ork_packed_b b;
	int ret = b_of(&b, &inner, source, false, err);

	if (!source->data)
		b.layout.k_slice = 0;
	if (!ret)
		describe(&b.desc, &b.layout, info);
	return ret;
}

int ork_source_save(const struct ork_weight_source *source, void *saved, size_t capacity,
		    struct ork_error *err)
{
	struct ork_source inner;
	struct ork_packed_b b;
	int ret = b_of(&b, &inner, source, true, err);

	return ret ? ret : ork_save_b(&b, saved, capacity, source->threads, err);
}

int ork_saved_describe(const void *saved, size_t size, struct ork_weight_info *info,
		       struct ork_error *err)
{
	struct ork_source source;
	int ret = ork_saved_source(&source, false, saved, size, err);

	if (!ret)
		describe(&source.desc, &source.layout, info);
	return ret;
}

int ork_saved_unpack(const void *saved, size_t size, void *data, struct ork_error *err)
{
	struct ork_source source;
	struct ork_part whole;
	int ret = ork_saved_source(&source, false, saved, size, err);

	if (ret)
		return ret;
	whole = ork_whole_part(&source.layout, source.data);
	ork_unpack_b(&source.desc, &source.layout, &whole, data);
	return 0;
}
