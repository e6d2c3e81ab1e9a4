// SPDX-License-Identifier: MIT
#include "format/saved.h"

#include "format/pack_b.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

#define MAGIC 0x574b524f /* "ORKW" */
#define HAS_SCALES 1U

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

static size_t packed_bytes(const struct ork_layout *layout)
{
	return ork_layout_bytes(layout, layout->k_padded, layout->n_padded);
}

/* All that the checksum covers, and so its own offset. */
static size_t body_bytes(const struct ork_layout *layout, bool scaled)
{
	return sizeof(struct header) + packed_bytes(layout) +
	       (scaled ? ork_layout_scale_bytes(layout) : 0);
}

static size_t saved_bytes(const struct ork_layout *layout, bool scaled)
{
	return body_bytes(layout, scaled) + sizeof(uint64_t);
}

void ork_layout_describe(const struct ork_layout *layout, bool scaled, struct ork_weight_info *info)
{
	*info = (struct ork_weight_info){
		.type = layout->type,
		.k = layout->k,
		.n = layout->n,
		.group = layout->group,
		.k_slice = layout->k_slice,
		.resident_bytes = packed_bytes(layout),
		.saved_bytes = saved_bytes(layout, scaled),
	};
}

static void locate(struct ork_saved *saved, const void *data, bool scaled)
{
	uint8_t *packed = (uint8_t *)data + sizeof(struct header);

	saved->panel =
		(struct ork_panel){ &saved->layout, ork_region_whole(&saved->layout), packed };
	saved->scales = scaled ? packed + packed_bytes(&saved->layout) : NULL;
}

int ork_saved_begin(struct ork_saved *saved, const struct ork_layout *layout, const float *scales,
		    void *data, size_t capacity, struct ork_error *err)
{
	struct header header = {
		.magic = MAGIC,
		.version = ORK_SAVED_VERSION,
		.type = layout->type,
		.k = layout->k,
		.n = layout->n,
		.group = layout->group,
		.k_slice = layout->k_slice,
		.flags = scales ? HAS_SCALES : 0,
	};

	if (!data || capacity < saved_bytes(layout, scales)) {
		ork_fail(err, -ENOBUFS, "the saved weight needs %zu bytes, but has %zu",
			 saved_bytes(layout, scales), data ? capacity : 0);
		return -ENOBUFS;
	}
	saved->layout = *layout;
	locate(saved, data, scales);
	memcpy(data, &header, sizeof(header));
	if (scales)
		memcpy(saved->scales, scales, ork_layout_scale_bytes(layout));
	return 0;
}

void ork_saved_seal(const struct ork_saved *saved)
{
	uint8_t *data = saved->panel.data - sizeof(struct header);
	size_t size = body_bytes(&saved->layout, saved->scales);
	uint64_t checksum = ork_hash(ORK_HASH_START, data, size);

	memcpy(data + size, &checksum, sizeof(checksum));
}

static bool read_layout(const struct header *header, struct ork_layout *layout)
{
	if (header->flags & ~HAS_SCALES ||
	    (header->type == ORK_F16 && (header->group || header->flags)) ||
	    ork_layout_init(layout, header->type, header->k, header->n, header->group, NULL))
		return false;
	if (header->type == ORK_I4)
		ork_layout_set_slice(layout, header->k_slice);
	return layout->k_slice == header->k_slice;
}

int ork_saved_open(struct ork_saved *saved, const void *data, size_t size, struct ork_error *err)
{
	struct header header = { 0 };
	uint64_t checksum;
	size_t needed;

	if (data && size >= sizeof(header))
		memcpy(&header, data, sizeof(header));
	if (header.magic != MAGIC)
		return ork_fail(err, -EBADMSG, "these %zu bytes are not a saved weight", size);
	if (header.version != ORK_SAVED_VERSION)
		return ork_fail(err, -EBADMSG,
				"the saved weight has format version %u, but this libork reads %u",
				header.version, ORK_SAVED_VERSION);
	if (!read_layout(&header, &saved->layout))
		return ork_fail(err, -EBADMSG, "the saved weight's header is damaged");
	needed = saved_bytes(&saved->layout, header.flags & HAS_SCALES);
	if (size != needed)
		return ork_fail(err, -EBADMSG,
				"the saved weight has %zu bytes, but its header calls for %zu",
				size, needed);

	size -= sizeof(checksum);
	memcpy(&checksum, (const char *)data + size, sizeof(checksum));
	if (checksum != ork_hash(ORK_HASH_START, data, size))
		return ork_fail(err, -EBADMSG,
				"the saved weight is damaged: its checksum is wrong");
	locate(saved, data, header.flags & HAS_SCALES);
	if (!ork_panel_sound(&saved->panel))
		return ork_fail(
			err, -EBADMSG,
			"the saved weight was packed wrongly: its padding is not zero, or its slices could overflow");
	return 0;
}

int ork_source_describe(const struct ork_weight_source *source, struct ork_weight_info *info,
			struct ork_error *err)
{
	struct ork_layout layout;
	int ret;

	if (source->data)
		ret = ork_source_layout(source, &layout, err);
	else
		ret = ork_layout_init(&layout, source->type, source->k, source->n, source->group,
				      err);
	if (ret)
		return ret;
	ork_layout_describe(&layout, source->scales, info);
	if (!source->data)
		info->k_slice = 0;
	return 0;
}

int ork_source_save(const struct ork_weight_source *source, void *saved, size_t capacity,
		    struct ork_error *err)
{
	struct ork_layout layout;
	struct ork_saved parts;
	int ret = ork_source_layout(source, &layout, err);

	if (!ret)
		ret = ork_saved_begin(&parts, &layout, source->scales, saved, capacity, err);
	if (ret)
		return ret;
	ork_panel_pack(&parts.panel, source);
	ork_saved_seal(&parts);
	return 0;
}

int ork_saved_describe(const void *saved, size_t size, struct ork_weight_info *info,
		       struct ork_error *err)
{
	struct ork_saved parts = { 0 };
	int ret = ork_saved_open(&parts, saved, size, err);

	if (!ret)
		ork_layout_describe(&parts.layout, parts.scales, info);
	return ret;
}

int ork_saved_unpack(const void *saved, size_t size, void *data, struct ork_error *err)
{
	struct ork_saved parts;
	int ret = ork_saved_open(&parts, saved, size, err);

	if (!ret)
		ork_panel_unpack(&parts.panel, data);
	return ret;
}
