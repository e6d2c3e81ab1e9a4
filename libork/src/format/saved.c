// SPDX-License-Identifier: MIT
#include "format/pack_b.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

#define MAGIC 0x574b524f /* "ORKW" */
#define HAS_SCALES 1U
#define ROTATED 2U
#define HAS_INPUT_SCALES 4U
#define HALF_STEPS 8U
/* Layers with neither of the last two. */
#define FIRST_LAYER_VERSION 2
#define VERSION_IS "the saved weight has format version %u, "

struct header {
	uint32_t magic;
	uint32_t version;
	uint32_t type;
	uint32_t k;
	uint32_t n;
	uint32_t group;
	uint32_t k_slice;
	uint32_t flags;
};

_Static_assert(sizeof(struct header) == ORK_SAVED_HEADER_BYTES, "the header has no padding");

static struct header header_of(const struct ork_b_desc *desc, const struct ork_layout *layout)
{
	return (struct header){
		.magic = MAGIC,
		.version = desc->layer ? ORK_LINEAR_SAVED_VERSION : ORK_SAVED_VERSION,
		.type = desc->type,
		.k = desc->k,
		.n = desc->n,
		.group = desc->group,
		.k_slice = layout->k_slice,
		.flags = (desc->scaled ? HAS_SCALES : 0) | (desc->rotated ? ROTATED : 0) |
			 (desc->input_scaled ? HAS_INPUT_SCALES : 0) |
			 (desc->half_steps ? HALF_STEPS : 0),
	};
}

/* Where each thing begins. The values follow the header. */
struct offsets {
	size_t scales, input_scales, checksum;
};

static struct offsets offsets_of(const struct ork_b_desc *desc, const struct ork_layout *layout)
{
	struct offsets at = { .scales = sizeof(struct header) + ork_layout_size(layout) };

	at.input_scales = at.scales + sizeof(float) * ork_scale_count(desc, layout);
	at.checksum = at.input_scales + (desc->input_scaled ? sizeof(float) * desc->k : 0);
	return at;
}

size_t ork_saved_bytes(const struct ork_b_desc *desc, const struct ork_layout *layout)
{
	return offsets_of(desc, layout).checksum + sizeof(uint64_t);
}

static uint64_t checksum_of(bool layer, const void *data, size_t size)
{
	return layer ? XXH3_64bits(data, size) : ork_hash(ORK_HASH_START, data, size);
}

int ork_save_b(const struct ork_packed_b *b, void *data, size_t capacity,
	       const struct ork_threads *threads, struct ork_error *err)
{
	struct header header = header_of(&b->desc, &b->layout);
	struct offsets at = offsets_of(&b->desc, &b->layout);
	uint8_t *bytes = data;
	struct ork_part whole;
	uint64_t checksum;
	int ret;

	if (!data || capacity < at.checksum + sizeof(checksum))
		return ork_fail(err, -ENOBUFS, "the saved weight needs %zu bytes, but has %zu",
				at.checksum + sizeof(checksum), data ? capacity : 0);
	whole = ork_whole_part(&b->layout, bytes + sizeof(header));
	ret = b->parts ? 0 : ork_pack_b(b, b->source, &whole, NULL, threads, err);
	if (ret)
		return ret;
	for (size_t i = 0; b->parts && i < ork_part_count(&b->layout); i++)
		ork_part_copy(&b->layout, &whole, &b->parts[i], b->parts[i].rect);
	memcpy(bytes, &header, sizeof(header));
	if (b->desc.scaled)
		memcpy(bytes + at.scales, b->scales, at.input_scales - at.scales);
	if (b->desc.input_scaled)
		memcpy(bytes + at.input_scales, b->input_scales, at.checksum - at.input_scales);
	checksum = checksum_of(b->desc.layer, data, at.checksum);
	memcpy(bytes + at.checksum, &checksum, sizeof(checksum));
	return 0;
}

/* A header is sound if what it describes would give it again. */
static bool read_header(const struct header *header, bool layer, struct ork_source *source)
{
	const struct ork_b_type *type = &ork_b_types[header->type % ORK_TYPES];
	struct ork_b_desc *desc = &source->desc;
	struct header again;

	*desc = (struct ork_b_desc){
		.type = header->type,
		.k = header->k,
		.n = header->n,
		.group = (layer ? type->narrow_sums : type->integer) ? header->group : 0,
		.layer = layer,
		.scaled = layer || (type->integer && header->flags & HAS_SCALES),
		.rotated = layer && type->integer,
	};
	if (header->version > FIRST_LAYER_VERSION) {
		desc->input_scaled = type->integer && header->flags & HAS_INPUT_SCALES;
		desc->half_steps = type->narrow_sums && header->flags & HALF_STEPS;
	}
	if (ork_layout_init(&source->layout, desc, NULL))
		return false;
	ork_layout_set_slice(&source->layout, header->k_slice);
	again = header_of(desc, &source->layout);
	again.version = header->version;
	return !memcmp(&again, header, sizeof(again));
}

int ork_saved_source(struct ork_source *source, bool layer, const void *data, size_t size,
		     struct ork_error *err)
{
	struct header header = { 0 };
	const uint8_t *bytes = data;
	struct offsets at;
	uint64_t checksum;

	*source = (struct ork_source){ .format = ORK_PACKED };
	if (data && size >= sizeof(header))
		memcpy(&header, data, sizeof(header));
	if (header.magic != MAGIC)
		return ork_fail(err, -EBADMSG, "these %zu bytes are not a saved weight", size);
	if (!header.version || header.version > ORK_LINEAR_SAVED_VERSION)
		return ork_fail(err, -EBADMSG, VERSION_IS "but this libork reads 1 to %u",
				header.version, ORK_LINEAR_SAVED_VERSION);
	if (layer != (header.version >= FIRST_LAYER_VERSION))
		return ork_fail(err, -EBADMSG, VERSION_IS "which %s reads", header.version,
				layer ? "ork_weight_load()" : "ork_linear_load()");
	if (!read_header(&header, layer, source))
		return ork_fail(err, -EBADMSG, "the saved weight's header is damaged");
	at = offsets_of(&source->desc, &source->layout);
	if (size != at.checksum + sizeof(checksum))
		return ork_fail(err, -EBADMSG,
				"the saved weight has %zu bytes, but its header calls for %zu",
				size, at.checksum + sizeof(checksum));
	checksum = checksum_of(layer, data, at.checksum);
	if (memcmp(bytes + at.checksum, &checksum, sizeof(checksum)) != 0)
		return ork_fail(err, -EBADMSG,
				"the saved weight is damaged: its checksum is wrong");

	source->data = bytes + sizeof(header);
	source->scales = source->desc.scaled ? bytes + at.scales : NULL;
	source->input_scales = source->desc.input_scaled ? bytes + at.input_scales : NULL;
	if (ork_packed_soundly(source))
		return ork_check_input_scales(source, -EBADMSG, err);
	return ork_fail(
		err, -EBADMSG,
		"the saved weight was packed wrongly: its padding is not zero, or its slices could overflow");
}
