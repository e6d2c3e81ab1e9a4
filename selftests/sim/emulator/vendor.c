// SPDX-License-Identifier: GPL-2.0-only
/* In place of the module's ork_rknpu.c and ork_mem.c: the simulator, called directly. */
#include "kernel.h"

#include <sys/mman.h>

#include "board.h"
#include "ork_device.h"
#include "ork_gate.h"
#include "ork_mem.h"
#include "ork_rknpu.h"
#include "sim/sim.h"

/* One of the vendor's objects. Shared, so that a client's mapping can be a second view of it. */
struct buffer {
	struct drm_gem_object base;
	struct sim_object *object;
	void *cpu;
};

/* The module takes each handle at once, under its lock. */
static struct buffer *newest;

static struct buffer *to_buffer(struct drm_gem_object *gem)
{
	return container_of(gem, struct buffer, base);
}

int ork_rknpu_create(struct ork_dev *odev, struct rknpu_mem_create *request)
{
	struct sim_mem_create *args = (struct sim_mem_create *)request;
	struct buffer *buffer = calloc(1, sizeof(*buffer));
	int ret = -ENOMEM;

	if (!buffer)
		return ret;
	buffer->base.size = args->size;
	buffer->cpu =
		mmap(NULL, args->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (buffer->cpu != MAP_FAILED) {
		ret = sim_object_create(board_sim(), args, buffer->cpu, &buffer->object);
		if (ret)
			munmap(buffer->cpu, args->size);
	}
	if (ret)
		free(buffer);
	else
		newest = buffer;
	return ret;
}

bool ork_rknpu_reclaim(void)
{
	return !sim_lacks_tables(board_sim());
}

int ork_rknpu_call(struct ork_dev *odev, enum rknpu_ioctl nr, void *args)
{
	if (!odev->turn_depth)
		sim_violation(board_sim(), "the module calls the vendor driver outside a turn");
	return nr == RKNPU_ACTION ? sim_action(board_sim(), args) : sim_submit(board_sim(), args);
}

/* No other program calls here. A "hold" stands for a non-blocking job that has passed the gate. */
int ork_rknpu_close_gate(struct ork_dev *odev, u32 space, u32 timeout_ms)
{
	return sim_take_holds(board_sim()) ? ORK_GATE_USED | 1 : (int)odev->strays;
}

void ork_rknpu_open_gate(struct ork_dev *odev, u32 state)
{
}

struct drm_gem_object *ork_rknpu_take(struct ork_dev *odev, u32 handle)
{
	return &newest->base;
}

void ork_rknpu_put(struct drm_gem_object *gem)
{
	struct buffer *buffer = to_buffer(gem);

	sim_object_destroy(board_sim(), buffer->object);
	munmap(buffer->cpu, gem->size);
	free(buffer);
}

bool ork_rknpu_shared(struct ork_dev *odev)
{
	return sim_users(board_sim());
}

int ork_rknpu_open(struct ork_dev *odev)
{
	return 0;
}

void ork_rknpu_close(struct ork_dev *odev)
{
}

void ork_rknpu_hold_power(struct ork_dev *odev)
{
	sim_power_hold(board_sim(), 1);
}

void ork_rknpu_release_power(struct ork_dev *odev)
{
	sim_power_hold(board_sim(), -1);
}

static struct sim_object *object_of(const struct ork_mem *mem)
{
	return to_buffer(mem->object->gem)->object;
}

int ork_mem_init(struct ork_dev *odev, struct ork_mem *mem, u32 space, size_t size,
		 enum ork_mem_use use)
{
	*mem = (struct ork_mem){ .size = size, .space = space };
	mem->object = ork_vendor_alloc(odev, space, size, use == ORK_MEM_PROGRAMS);
	if (IS_ERR(mem->object))
		return (int)PTR_ERR(mem->object);
	mem->cpu = to_buffer(mem->object->gem)->cpu;
	ork_mem_clean(mem, 0, size);
	return 0;
}

void ork_mem_fini(struct ork_mem *mem)
{
	ork_vendor_free(mem->object);
}

void ork_mem_clean(const struct ork_mem *mem, size_t offset, size_t size)
{
	sim_cache_clean(board_sim(), object_of(mem), offset, size);
}

void ork_mem_invalidate(const struct ork_mem *mem, size_t offset, size_t size)
{
	sim_cache_invalidate(board_sim(), object_of(mem), offset, size);
}
