// SPDX-License-Identifier: GPL-2.0-only
/* Clients' buffers: their share of an address space, and who may write them. */
#include <linux/minmax.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "ork_buffer.h"
#include "ork_device.h"
#include "ork_drain.h"
#include "ork_health.h"
#include "ork_image.h"

static int ork_buffer_place(struct ork_dev *odev, struct ork_bo *buffer, u32 space)
{
	size_t size = PAGE_ALIGN(buffer->size + (buffer->output ? 0 : DRM_ORK_INPUT_GUARD));
	int ret;

	ret = ork_health_revive(odev) ?: mutex_lock_killable(&odev->hw_lock);
	if (ret)
		return ret;
	ret = ork_health_error(odev);
	if (!ret)
		ret = ork_image_evict_for(odev, &buffer->mem, space, size,
					  buffer->output ? ORK_MEM_OUTPUT : ORK_MEM_INPUT);
	if (!ret)
		WRITE_ONCE(odev->spaces[space].buffers, odev->spaces[space].buffers + size);
	mutex_unlock(&odev->hw_lock);
	return ret;
}

void ork_buffer_free(struct drm_gem_object *gem)
{
	struct ork_dev *odev = to_ork_dev(gem->dev);
	struct ork_bo *buffer = to_ork_bo(gem);
	u64 *used = &odev->spaces[buffer->mem.space].buffers;

	drm_gem_object_release(gem);
	mutex_lock(&odev->hw_lock);
	WRITE_ONCE(*used, *used - buffer->mem.size);
	ork_mem_fini(&buffer->mem);
	mutex_unlock(&odev->hw_lock);
	kfree(buffer);
}

int ork_buffer_alloc(struct ork_dev *odev, struct drm_file *file,
		     const struct drm_gem_object_funcs *funcs, struct drm_ork_buffer_create *args)
{
	struct ork_bo *buffer = kzalloc(sizeof(*buffer), GFP_KERNEL_ACCOUNT);
	int ret;

	if (!buffer)
		return -ENOMEM;
	buffer->size = args->size;
	buffer->output = args->flags & DRM_ORK_BUFFER_OUTPUT;
	INIT_LIST_HEAD(&buffer->claims);
	spin_lock_init(&buffer->seeded_lock);
	ork_buffer_forget_seed(buffer);
	ret = ork_buffer_place(odev, buffer, args->space);
	if (ret) {
		kfree(buffer);
		return ret;
	}

	buffer->base.funcs = funcs;
	drm_gem_private_object_init(&odev->drm, &buffer->base, PAGE_ALIGN(args->size));
	ret = drm_gem_create_mmap_offset(&buffer->base);
	if (!ret) {
		args->mmap_offset = drm_vma_node_offset_addr(&buffer->base.vma_node);
		ret = drm_gem_handle_create(file, &buffer->base, &args->handle);
	}
	ork_buffer_put(buffer);
	return ret;
}

struct ork_bo *ork_buffer_lookup(struct drm_file *file, u32 handle)
{
	struct drm_gem_object *gem = drm_gem_object_lookup(file, handle);

	return gem ? to_ork_bo(gem) : NULL;
}

void ork_buffer_put(struct ork_bo *buffer)
{
	drm_gem_object_put(&buffer->base);
}

const struct ork_claim *ork_buffer_find_claim(const struct ork_bo *buffer,
					      struct ork_span span)
{
	const struct ork_claim *claim;

	list_for_each_entry(claim, &buffer->claims, node) {
		if (claim->span.start < span.end && span.start < claim->span.end)
			return claim;
	}
	return NULL;
}

/* With no entry free, one is forgotten: a submit then seeds that range again. */
static void ork_buffer_note_seeded(struct ork_bo *buffer, struct ork_span span)
{
	struct ork_span *other, *vacant = buffer->seeded;

	spin_lock(&buffer->seeded_lock);
	for (other = buffer->seeded; other < buffer->seeded + ORK_SEEDED_SPANS; other++) {
		if (other->end && other->start <= span.end && span.start <= other->end) {
			span.start = min(span.start, other->start);
			span.end = max(span.end, other->end);
			*other = (struct ork_span) { };
		}
		if (!other->end)
			vacant = other;
	}
	*vacant = span;
	spin_unlock(&buffer->seeded_lock);
}

int ork_buffer_seed_range(struct ork_bo *buffer, struct ork_span span)
{
	if (ork_buffer_find_claim(buffer, span))
		return -EBUSY;
	ork_seed_range(&buffer->mem, span.start, span.end - span.start, buffer->seed);
	ork_buffer_note_seeded(buffer, span);
	return 0;
}

bool ork_buffer_is_seeded(const struct ork_bo *buffer, struct ork_span span)
{
	u32 i;

	for (i = 0; i < ORK_SEEDED_SPANS; i++) {
		if (buffer->seeded[i].start <= span.start && span.end <= buffer->seeded[i].end)
			return true;
	}
	return false;
}

void ork_buffer_forget_seed(struct ork_bo *buffer)
{
	memset(buffer->seeded, 0, sizeof(buffer->seeded));
	buffer->seed = ork_new_seed();
}
