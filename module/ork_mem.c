// SPDX-License-Identifier: GPL-2.0-only
/*
 * The CPU's side of rknpu's memory: its pages, and cache maintenance on them.
 *
 * rknpu's own sync call powers the NPU up and may switch the IOMMU, which is
 * too much for polling a cache line. So the pages are DMA-mapped a second time
 * on our platform device, which has no IOMMU and never does any DMA.
 */
#include <linux/dma-mapping.h>
#include <linux/mm.h>
#include <linux/scatterlist.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "ork_device.h"
#include "ork_mem.h"

/* Mapping cleans each page. rknpu does not, and its dirty zeroes could land on a result. */
static int ork_mem_map_pages(struct ork_mem *mem)
{
	struct sg_table *table = ork_vendor_pages(&mem->object);
	struct sg_page_iter iter;

	if (IS_ERR(table))
		return PTR_ERR(table);
	for_each_sgtable_page(table, &iter, 0) {
		struct page *page = sg_page_iter_page(&iter);
		dma_addr_t dma = dma_map_page(mem->dev, page, 0, PAGE_SIZE, mem->direction);

		if (dma_mapping_error(mem->dev, dma))
			break;
		/* Our reference keeps clients' mappings valid if rknpu unbinds. */
		get_page(page);
		mem->pages[mem->pages_mapped] = page;
		mem->dma[mem->pages_mapped] = dma;
		if (++mem->pages_mapped == mem->size >> PAGE_SHIFT)
			break;
		cond_resched();
	}
	sg_free_table(table);
	kfree(table);
	return mem->pages_mapped == mem->size >> PAGE_SHIFT ? 0 : -ENOMEM;
}

int ork_mem_init(struct ork_device *odev, struct ork_mem *mem, u32 space, size_t size,
		 enum ork_mem_use use)
{
	size_t count = size >> PAGE_SHIFT;
	int ret = -ENOMEM;

	*mem = (struct ork_mem) {
		.dev = odev->drm.dev,
		.size = size,
		.space = space,
		.direction = use == ORK_MEM_OUTPUT ? DMA_BIDIRECTIONAL : DMA_TO_DEVICE,
		.pages = kvmalloc_array(count, sizeof(*mem->pages), GFP_KERNEL_ACCOUNT),
		.dma = kvmalloc_array(count, sizeof(*mem->dma), GFP_KERNEL_ACCOUNT),
	};
	if (mem->pages && mem->dma)
		ret = ork_vendor_alloc(odev, &mem->object, space, size, use == ORK_MEM_PROGRAMS);
	if (!ret)
		ret = ork_mem_map_pages(mem);
	if (!ret && use != ORK_MEM_INPUT) {
		mem->cpu = vmap(mem->pages, count, VM_MAP, PAGE_KERNEL);
		if (!mem->cpu)
			ret = -ENOMEM;
	}
	if (ret)
		ork_mem_fini(mem);
	return ret;
}

void ork_mem_fini(struct ork_mem *mem)
{
	size_t i;

	vunmap(mem->cpu);
	for (i = 0; i < mem->pages_mapped; i++) {
		dma_unmap_page_attrs(mem->dev, mem->dma[i], PAGE_SIZE, mem->direction,
				     DMA_ATTR_SKIP_CPU_SYNC);
		put_page(mem->pages[i]);
		cond_resched();
	}
	ork_vendor_free(&mem->object);
	kvfree(mem->dma);
	kvfree(mem->pages);
}

static void ork_mem_sync(const struct ork_mem *mem, size_t offset, size_t size, bool for_cpu)
{
	while (size) {
		size_t part = min_t(size_t, size, PAGE_SIZE - offset_in_page(offset));
		dma_addr_t dma = mem->dma[offset >> PAGE_SHIFT] + offset_in_page(offset);

		if (for_cpu)
			dma_sync_single_for_cpu(mem->dev, dma, part, mem->direction);
		else
			dma_sync_single_for_device(mem->dev, dma, part, mem->direction);
		offset += part;
		size -= part;
		if (size)
			cond_resched();
	}
}

void ork_mem_clean(const struct ork_mem *mem, size_t offset, size_t size)
{
	ork_mem_sync(mem, offset, size, false);
}

void ork_mem_invalidate(const struct ork_mem *mem, size_t offset, size_t size)
{
	ork_mem_sync(mem, offset, size, true);
}
