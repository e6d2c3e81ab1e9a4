/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_MEM_H
#define ORK_MEM_H

#include <linux/dma-direction.h>
#include <linux/types.h>

#include "ork_vendor.h"

enum ork_mem_use {
	ORK_MEM_INPUT,		/* the only one that the kernel does not map */
	ORK_MEM_OUTPUT,
	ORK_MEM_PROGRAMS,
};

/* Zeroed memory that the NPU and the CPU share, with no coherency between them. */
struct ork_mem {
	struct ork_vendor_object *object;
	struct device *dev;
	void *cpu;
	size_t size;
	u32 space;
	enum dma_data_direction direction;
	struct page **pages;
	dma_addr_t *dma;
	size_t pages_mapped;
};

/* Both need hw_lock. @size is whole pages. */
int ork_mem_init(struct ork_dev *odev, struct ork_mem *mem, u32 space, size_t size,
		 enum ork_mem_use use);
void ork_mem_fini(struct ork_mem *mem);

/* Shows the NPU what the CPU wrote. */
void ork_mem_clean(const struct ork_mem *mem, size_t offset, size_t size);
/* Shows the CPU what the NPU wrote. Takes whole cache lines. */
void ork_mem_invalidate(const struct ork_mem *mem, size_t offset, size_t size);

#endif /* ORK_MEM_H */
