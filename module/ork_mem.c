// SPDX-License-Identifier: GPL-2.0-only
/*
 * The CPU's side of rknpu's memory: its pages, and cache maintenance on them.
 *
 * rknpu's own sync call powers the NPU up and may switch the IOMMU, which is
 * too much for polling a cache line. So the pages are DMA-mapped a second time
 * on our platform device, which has no IOMMU and never does any DMA.
 */
#include <linux/dma-mapping.h>
#include <linux/err.h>
#include <linux/mm.h>
#include <linux/scatterlist.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include <drm/drm_gem.h>

#include "ork_device.h"
#include "ork_mem.h"

/* The most pages in one mapping, and so between two chances to reschedule. */
#define ORK_RUN_PAGES	64

/*
 * The end of the mapping that holds page @first, or @limit if that comes sooner.
 * Neighbouring pages share one, since each sync ends in a barrier.
 */
static size_t ork_mem_run_end(const struct ork_mem *mem, size_t first, size_t limit)
{
	size_t end = first + 1;

	limit = min(limit, ALIGN(end, ORK_RUN_PAGES));
	while (end < limit && page_to_pfn(mem->pages[end]) == page_to_pfn(mem->pages[end - 1]) + 1)
		end++;
	return end;
}

static int ork_mem_find_pages(struct ork_mem *mem)
{
	/* A fresh table of CPU pages, for us to free. */
	struct sg_table *table = mem->object->gem->funcs->get_sg_table(mem->object->gem);
	size_t found = 0, count = mem->size >> PAGE_SHIFT;
	struct sg_page_iter iter;

	if (IS_ERR(table))
		return PTR_ERR(table);
	for_each_sgtable_page(table, &iter, 0) {
		if (found < count)
			mem->pages[found++] = sg_page_iter_page(&iter);
	}
	sg_free_table(table);
	kfree(table);
	return found == count ? 0 : -ENOMEM;
}

/* Mapping cleans each page. rknpu does not, and its dirty zeroes could land on a result. */
static int ork_mem_map_pages(struct ork_mem *mem)
{
	size_t count = mem->size >> PAGE_SHIFT;

	while (mem->pages_mapped < count) {
		size_t first = mem->pages_mapped, end = ork_mem_run_end(mem, first, count);
		dma_addr_t dma = dma_map_page(mem->dev, mem->pages[first], 0,
					      (end - first) * PAGE_SIZE, mem->direction);

		if (dma_mapping_error(mem->dev, dma))
			return -ENOMEM;
		for (; mem->pages_mapped < end; mem->pages_mapped++, dma += PAGE_SIZE) {
			/* Our reference keeps clients' mappings valid if rknpu unbinds. */
			get_page(mem->pages[mem->pages_mapped]);
			mem->dma[mem->pages_mapped] = dma;
		}
		cond_resched();
	}
	return 0;
}

int ork_mem_init(struct ork_dev *odev, struct ork_mem *mem, u32 space, size_t size,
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
	if (mem->pages && mem->dma) {
		mem->object = ork_vendor_alloc(odev, space, size, use == ORK_MEM_PROGRAMS);
		ret = PTR_ERR_OR_ZERO(mem->object);
	}
	if (!ret)
		ret = ork_mem_find_pages(mem);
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
	size_t i = 0, end;

	vunmap(mem->cpu);
	while (i < mem->pages_mapped) {
		end = ork_mem_run_end(mem, i, mem->pages_mapped);
		dma_unmap_page_attrs(mem->dev, mem->dma[i], (end - i) * PAGE_SIZE, mem->direction,
				     DMA_ATTR_SKIP_CPU_SYNC);
		while (i < end)
			put_page(mem->pages[i++]);
		cond_resched();
	}
	if (!IS_ERR_OR_NULL(mem->object))
		ork_vendor_free(mem->object);
	kvfree(mem->dma);
	kvfree(mem->pages);
}

static void ork_mem_sync(const struct ork_mem *mem, size_t offset, size_t size, bool for_cpu)
{
	while (size) {
		size_t end = ork_mem_run_end(mem, offset >> PAGE_SHIFT, PFN_UP(offset + size));
		size_t part = min_t(size_t, size, end * PAGE_SIZE - offset);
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
