/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_IMAGE_H
#define ORK_IMAGE_H

#include <linux/list.h>
#include <linux/types.h>

#include "ork_chain.h"
#include "ork_mem.h"

struct ork_image {
	struct ork_kchain *chain;
	struct list_head node;		/* in the device's images */
	struct ork_mem mem;
	u32 list[DRM_ORK_MAX_CORES];	/* offset of each core's first program */
	u32 base[];			/* the address that each slot is written with */
};

/* All need hw_lock. */
int ork_image_evict_for(struct ork_dev *odev, struct ork_mem *mem, u32 space, size_t size,
			enum ork_mem_use use);
int ork_image_prepare(struct ork_kchain *chain, u32 space, bool for_probe);
void ork_image_destroy_all(struct ork_kchain *chain);
void ork_image_mark(struct ork_image *image, u32 lists);
bool ork_image_is_marked(const struct ork_image *image, u32 lists);
void ork_image_bind(struct ork_image *image, const struct ork_binding *bindings);

#endif /* ORK_IMAGE_H */
