// SPDX-License-Identifier: GPL-2.0-only
/*
 * QEMU has no caches, so ork_npu's platform device gets DMA operations that do
 * to the simulator's cache what arm64's direct mapping does to a real one.
 * Unlike the real ones, these sleep.
 */
#include <linux/dma-map-ops.h>
#include <linux/pagemap.h>
#include <linux/platform_device.h>
#include <linux/scatterlist.h>

#include "standin.h"

typedef void maintain_fn(struct sim *sim, struct sim_object *object, u64 offset, u64 bytes);

static void maintain(maintain_fn *operation, phys_addr_t address, size_t size)
{
	struct sim *sim = standin_lock();

	while (size) {
		struct page *page = phys_to_page(address);
		struct sim_object *object = standin_page_object(page);
		size_t offset = offset_in_page(address), bytes = min(size, PAGE_SIZE - offset);

		if (!object) {
			sim_violation(sim, "cache maintenance on memory that is in no buffer");
			break;
		}
		operation(sim, object, page_offset(page) + offset, bytes);
		sim_host_relax();
		address += bytes;
		size -= bytes;
	}
	standin_unlock();
}

static void sync_for_device(struct device *dev, dma_addr_t address, size_t size,
			    enum dma_data_direction dir)
{
	maintain(sim_cache_clean, address, size);
}

static void sync_for_cpu(struct device *dev, dma_addr_t address, size_t size,
			 enum dma_data_direction dir)
{
	if (dir != DMA_TO_DEVICE)
		maintain(sim_cache_invalidate, address, size);
}

static dma_addr_t map_page(struct device *dev, struct page *page, unsigned long offset, size_t size,
			   enum dma_data_direction dir, unsigned long attrs)
{
	dma_addr_t address = page_to_phys(page) + offset;

	if (dma_get_mask(dev) < DMA_BIT_MASK(40)) {
		sim_violation(standin_lock(), "a DMA mask under 40 bits makes buffers bounce");
		standin_unlock();
	}
	if (!(attrs & DMA_ATTR_SKIP_CPU_SYNC))
		sync_for_device(dev, address, size, dir);
	return address;
}

static void unmap_page(struct device *dev, dma_addr_t address, size_t size,
		       enum dma_data_direction dir, unsigned long attrs)
{
	if (!(attrs & DMA_ATTR_SKIP_CPU_SYNC))
		sync_for_cpu(dev, address, size, dir);
}

static void sync_sg_for_device(struct device *dev, struct scatterlist *list, int count,
			       enum dma_data_direction dir)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(list, sg, count, i)
		sync_for_device(dev, sg_dma_address(sg), sg->length, dir);
}

static void sync_sg_for_cpu(struct device *dev, struct scatterlist *list, int count,
			    enum dma_data_direction dir)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(list, sg, count, i)
		sync_for_cpu(dev, sg_dma_address(sg), sg->length, dir);
}

static int map_sg(struct device *dev, struct scatterlist *list, int count,
		  enum dma_data_direction dir, unsigned long attrs)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(list, sg, count, i) {
		sg_dma_address(sg) = map_page(dev, sg_page(sg), sg->offset, sg->length, dir, attrs);
		sg_dma_len(sg) = sg->length;
	}
	return count;
}

static void unmap_sg(struct device *dev, struct scatterlist *list, int count,
		     enum dma_data_direction dir, unsigned long attrs)
{
	if (!(attrs & DMA_ATTR_SKIP_CPU_SYNC))
		sync_sg_for_cpu(dev, list, count, dir);
}

static const struct dma_map_ops operations = {
	.map_page = map_page,
	.unmap_page = unmap_page,
	.map_sg = map_sg,
	.unmap_sg = unmap_sg,
	.sync_single_for_cpu = sync_for_cpu,
	.sync_single_for_device = sync_for_device,
	.sync_sg_for_cpu = sync_sg_for_cpu,
	.sync_sg_for_device = sync_sg_for_device,
};

static int install(struct device *dev, void *ops)
{
	if (!strcmp(to_platform_device(dev)->name, "ork_npu"))
		set_dma_ops(dev, ops);
	return 0;
}

/* Unbinding a driver clears a device's operations. */
static int notice(struct notifier_block *block, unsigned long event, void *dev)
{
	if (event == BUS_NOTIFY_ADD_DEVICE || event == BUS_NOTIFY_BIND_DRIVER)
		install(dev, (void *)&operations);
	return NOTIFY_DONE;
}

static struct notifier_block notifier = { .notifier_call = notice };

int standin_dma_init(void)
{
	return bus_register_notifier(&platform_bus_type, &notifier) ?:
	       bus_for_each_dev(&platform_bus_type, NULL, (void *)&operations, install);
}

void standin_dma_exit(void)
{
	bus_unregister_notifier(&platform_bus_type, &notifier);
	bus_for_each_dev(&platform_bus_type, NULL, NULL, install);
}
