/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_IMAGE_H
#define ORK_IMAGE_H

#include <linux/types.h>

#include "ork_chain.h"
#include "ork_mem.h"

struct ork_image {
	struct ork_mem mem;
	u32 list[DRM_ORK_MAX_CORES];	/* offset of each core's first program */
	u32 base[];			/* the address that each slot is written with */
};

/* All need hw_lock. */
int ork_image_prepare(struct ork_chain *chain, u32 space, bool for_probe);
void ork_image_destroy(struct ork_chain *chain, u32 space);
void ork_image_bind(struct ork_image *image, const struct ork_chain *chain,
		    const struct ork_binding *bindings);

#endif /* ORK_IMAGE_H */
