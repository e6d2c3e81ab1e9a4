// SPDX-License-Identifier: GPL-2.0-only
/* Cache maintenance, by the DMA API or by the vendor driver. */
#include "device.h"

static void clean(struct sim *sim, const struct sim_range *range)
{
	u64 at = range->offset / SIM_LINE * SIM_LINE, end = range->offset + range->bytes;

	if (!range->bytes || !sim_npu_uses(sim, range)) {
		sim_memory_evict(range);
		return;
	}
	for (; at < end; at += SIM_LINE) {
		struct sim_range changed = sim_memory_evict_line(range->object, at);

		if (changed.bytes && sim_npu_uses(sim, &changed)) {
			sim_violation(sim, "address %#llx is rewritten under a running job",
				      range->object->address + at);
			sim_memory_evict(range);
			return;
		}
	}
}

/* Returns false if the range is not in the object. */
static bool begin_maintenance(struct sim *sim, const struct sim_range *range)
{
	u64 size = sim_div_up(range->object->size, SIM_LINE) * SIM_LINE;

	sim_catch_up(sim);
	if (range->offset > size || range->bytes > size - range->offset) {
		sim_violation(sim, "cache maintenance of %llu bytes at %llu in a buffer of %llu",
			      range->bytes, range->offset, size);
		return false;
	}
	sim->stats.cache_bytes += range->bytes;
	return true;
}

void sim_cache_clean(struct sim *sim, struct sim_object *object, u64 offset, u64 bytes)
{
	struct sim_range range = { object, offset, bytes };

	if (begin_maintenance(sim, &range))
		clean(sim, &range);
}

void sim_cache_invalidate(struct sim *sim, struct sim_object *object, u64 offset, u64 bytes)
{
	struct sim_range range = { object, offset, bytes };

	if (!begin_maintenance(sim, &range))
		return;
	/* As in arm64's routine, a line that is only partly in the range is cleaned first. */
	if (bytes && offset % SIM_LINE)
		clean(sim, &(struct sim_range){ object, offset, 1 });
	if (bytes && (offset + bytes) % SIM_LINE)
		clean(sim, &(struct sim_range){ object, offset + bytes - 1, 1 });
	sim_memory_refill(&range);
}

u64 sim_cache_bytes(const struct sim *sim)
{
	return sim->stats.cache_bytes;
}

int sim_mem_sync(struct sim *sim, const struct sim_mem_sync *args)
{
	struct sim_object *object;
	u64 offset, bytes;

	sim_vendor_enter(sim);
	object = args->obj_addr ? sim_vendor_object(sim, args->obj_addr) : NULL;
	if (!object || !(object->flags & SIM_MEM_CACHEABLE) ||
	    sim_vendor_select(sim, object->domain) || !sim_vendor_object(sim, args->obj_addr))
		return sim_vendor_leave(sim, -EINVAL);
	offset = sim_min(args->offset, object->size);
	bytes = sim_min(args->size, object->size - offset);
	if (args->flags & SIM_SYNC_TO_DEVICE)
		sim_cache_clean(sim, object, offset, bytes);
	if (args->flags & SIM_SYNC_FROM_DEVICE)
		sim_cache_invalidate(sim, object, offset, bytes);
	return sim_vendor_leave(sim, 0);
}
