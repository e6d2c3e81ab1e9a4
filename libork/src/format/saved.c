// SPDX-License-Identifier: MIT
#include "format/saved.h"

#define XXH_INLINE_ALL
#include <ork/linear.h>
#include <xxhash.h>

#include "format/pack_b.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

#define MAGIC 0x574b524f /* "ORKW" */
#define HAS_SCALES 1U
#define ROTATED 2U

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

static uint32_t version_of(bool floats)
{
	return floats ? ORK_LINEAR_SAVED_VERSION : ORK_SAVED_VERSION;
}

static struct header header_of(const struct ork_layout *layout, bool scaled)
{
	return (struct header){
		.magic = MAGIC,
		.version = version_of(layout->floats),
		.type = layout->type,
		.k = layout->k,
		.n = layout->n,
		.group = layout->group,
		.k_slice = layout->k_slice,
		.flags = (scaled ? HAS_SCALES : 0) | (ork_layout_rotated(layout) ? ROTATED : 0),
	};
}

size_t ork_saved_bytes(const struct ork_layout *layout, bool scaled)
{
	return sizeof(struct header) + ork_layout_size(layout) +
	       (scaled ? ork_layout_scale_bytes(layout) : 0) + sizeof(uint64_t);
}

static void locate(struct ork_saved *saved, const struct ork_layout *layout, const void *data,
		   bool scaled)
{
	*saved = (struct ork_saved){
		.b = { .layout = *layout, .parts = &saved->whole },
		.whole.data = (uint8_t *)data + sizeof(struct header),
	};
	ork_layout_cut(&saved->b.layout, SIZE_MAX);
	if (scaled)
		saved->scales = saved->whole.data + ork_layout_size(layout);
}

/* Returns where it belongs. */
static uint8_t *take_checksum(const struct ork_saved *saved, uint64_t *checksum)
{
	uint8_t *data = saved->whole.data - sizeof(struct header);
	size_t size = ork_saved_bytes(&saved->b.layout, saved->scales) - sizeof(*checksum);

	*checksum = saved->b.layout.floats ? XXH3_64bits(data, size)
					   : ork_hash(ORK_HASH_START, data, size);
	return data + size;
}

int ork_saved_begin(struct ork_saved *saved, const struct ork_layout *layout, const float *scales,
		    void *data, size_t capacity, struct ork_error *err)
{
	struct header header = header_of(layout, scales);

	if (!data || capacity < ork_saved_bytes(layout, scales)) {
		ork_fail(err, -ENOBUFS, "the saved weight needs %zu bytes, but has %zu",
			 ork_saved_bytes(layout, scales), data ? capacity : 0);
		return -ENOBUFS;
	}
	locate(saved, layout, data, scales);
	memcpy(data, &header, sizeof(header));
	if (scales)
		memcpy(saved->scales, scales, ork_layout_scale_bytes(layout));
	return 0;
}

void ork_saved_seal(const struct ork_saved *saved)
{
	uint64_t checksum;
	uint8_t *place = take_checksum(saved, &checksum);

	memcpy(place, &checksum, sizeof(checksum));
}

int ork_save_b(const struct ork_packed_b *b, void *data, size_t capacity, struct ork_error *err)
{
	struct ork_saved saved;
	int ret = ork_saved_begin(&saved, &b->layout, b->scales, data, capacity, err);

	if (ret)
		return ret;
	ork_b_copy(&saved.b, b);
	ork_saved_seal(&saved);
	return 0;
}

/* A header is sound if its own layout would give it again. */
static bool read_layout(const struct header *header, bool floats, struct ork_layout *layout)
{
	bool grouped = header->type == ORK_I4 || (header->type == ORK_I8 && !floats);
	struct header again;

	*layout = (struct ork_layout){ .type = header->type,
				       .floats = floats,
				       .k = header->k,
				       .n = header->n,
				       .group = grouped ? header->group : 0 };
	if (ork_layout_init(layout, NULL))
		return false;
	ork_layout_set_slice(layout, header->k_slice);
	again = header_of(layout, floats || (grouped && header->flags & HAS_SCALES));
	return !memcmp(&again, header, sizeof(again));
}

int ork_saved_open(struct ork_saved *saved, bool floats, const void *data, size_t size,
		   struct ork_error *err)
{
	struct header header = { 0 };
	struct ork_layout layout;
	const uint8_t *stored;
	uint64_t checksum;
	size_t needed;

	if (data && size >= sizeof(header))
		memcpy(&header, data, sizeof(header));
	if (header.magic != MAGIC)
		return ork_fail(err, -EBADMSG, "these %zu bytes are not a saved weight", size);
	if (header.version == version_of(!floats))
		return ork_fail(err, -EBADMSG,
				"the saved weight has format version %u, which %s reads",
				header.version, floats ? "ork_weight_load()" : "ork_linear_load()");
	if (header.version != version_of(floats))
		return ork_fail(
			err, -EBADMSG,
			"the saved weight has format version %u, but this libork reads %u and %u",
			header.version, ORK_SAVED_VERSION, ORK_LINEAR_SAVED_VERSION);
	if (!read_layout(&header, floats, &layout))
		return ork_fail(err, -EBADMSG, "the saved weight's header is damaged");
	needed = ork_saved_bytes(&layout, header.flags & HAS_SCALES);
	if (size != needed)
		return ork_fail(err, -EBADMSG,
				"the saved weight has %zu bytes, but its header calls for %zu",
				size, needed);
	locate(saved, &layout, data, header.flags & HAS_SCALES);
	stored = take_checksum(saved, &checksum);
	if (memcmp(stored, &checksum, sizeof(checksum)) != 0)
		return ork_fail(err, -EBADMSG,
				"the saved weight is damaged: its checksum is wrong");
	return ork_b_check(&saved->b, err);
}
