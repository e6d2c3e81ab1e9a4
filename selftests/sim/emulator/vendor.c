// SPDX-License-Identifier: GPL-2.0-only
/* In place of the module's ork_vendor.c and ork_mem.c: the simulator, called directly. */
#include "kernel.h"

#include <sys/mman.h>

#include "sim/sim.h"
#include "board.h"
#include "ork_mem.h"
#include "ork_rknpu.h"

int ork_vendor_open(struct ork_device *odev)
{
	return 0;
}

void ork_vendor_close(struct ork_device *odev)
{
}

void ork_vendor_hold_power(struct ork_device *odev)
{
	sim_power_hold(board_sim(), 1);
}

void ork_vendor_release_power(struct ork_device *odev)
{
	sim_power_hold(board_sim(), -1);
}

int ork_vendor_select(struct ork_device *odev, u32 space)
{
	struct sim_action args = { RKNPU_ACTION_SET_DOMAIN, space };

	return sim_action(board_sim(), &args) ? -ETIMEDOUT : 0;
}

int ork_vendor_reset(struct ork_device *odev)
{
	struct sim_action args = { RKNPU_ACTION_RESET, 0 };

	return sim_action(board_sim(), &args);
}

int ork_vendor_submit(struct ork_device *odev, const struct ork_vendor_job *job)
{
	union {
		struct rknpu_submit ours;
		struct sim_submit theirs;
	} args;

	rknpu_submit_init(&args.ours, job);
	return sim_submit(board_sim(), &args.theirs);
}

static struct sim_object *object_of(const struct ork_mem *mem)
{
	return (struct sim_object *)mem->object.gem;
}

/* Shared, so that a client's mapping can be a second view of the same pages. */
int ork_mem_init(struct ork_device *odev, struct ork_mem *mem, u32 space, size_t size,
		 enum ork_mem_use use)
{
	struct sim_mem_create args = {
		.flags = rknpu_mem_flags(use == ORK_MEM_PROGRAMS),
		.size = size,
		.iommu_domain_id = (s32)space,
	};
	void *cpu = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct sim_object *object;
	int ret;

	if (cpu == MAP_FAILED)
		return -ENOMEM;
	ret = sim_object_create(board_sim(), &args, cpu, &object);
	if (ret) {
		munmap(cpu, size);
		return ret == -EFAULT ? -ENOSPC : ret;
	}
	*mem = (struct ork_mem){ .cpu = cpu, .size = size, .space = space };
	mem->object.gem = (struct drm_gem_object *)object;
	mem->object.cookie = args.obj_addr;
	mem->object.iova = args.dma_addr;
	ork_mem_clean(mem, 0, size);
	return 0;
}

void ork_mem_fini(struct ork_mem *mem)
{
	sim_object_destroy(board_sim(), object_of(mem));
	munmap(mem->cpu, mem->size);
}

void ork_mem_clean(const struct ork_mem *mem, size_t offset, size_t size)
{
	sim_cache_clean(board_sim(), object_of(mem), offset, size);
}

void ork_mem_invalidate(const struct ork_mem *mem, size_t offset, size_t size)
{
	sim_cache_invalidate(board_sim(), object_of(mem), offset, size);
}
