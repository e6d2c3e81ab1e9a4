// SPDX-License-Identifier: GPL-2.0-only
/* The vendor's buffers: pinned shmem pages, which are the CPU's view of a simulated object. */
#include <drm/drm_device.h>
#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_gem.h>
#include <drm/drm_prime.h>
#include <linux/dma-buf.h>
#include <linux/iosys-map.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>
#include <linux/shmem_fs.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "standin.h"

struct buffer {
	struct drm_gem_object base;
	struct sim_mem_create args;
	struct page **pages;
	void *memory;
	struct sim_object *object;
};

typedef int create_fn(struct sim *sim, struct sim_mem_create *args, void *memory,
		      struct sim_object **object);

static struct buffer *to_buffer(struct drm_gem_object *gem)
{
	return container_of(gem, struct buffer, base);
}

static void *map_pages(struct buffer *buffer)
{
	return vmap(buffer->pages, buffer->base.size >> PAGE_SHIFT, VM_MAP, PAGE_KERNEL);
}

/* shmem has no use for a mapping's private_data. */
struct sim_object *standin_page_object(struct page *page)
{
	struct address_space *mapping = page_mapping(page);

	return mapping && shmem_mapping(mapping) ? mapping->private_data : NULL;
}

static void buffer_free(struct drm_gem_object *gem)
{
	struct buffer *buffer = to_buffer(gem);

	if (buffer->object) {
		struct sim *sim = standin_lock_vendor();

		gem->filp->f_mapping->private_data = NULL;
		sim_object_destroy(sim, buffer->object);
		standin_unlock();
	}
	vunmap(buffer->memory);
	if (!IS_ERR(buffer->pages))
		drm_gem_put_pages(gem, buffer->pages, false, false);
	drm_gem_object_release(gem);
	kfree(buffer);
}

static struct sg_table *buffer_get_sg_table(struct drm_gem_object *gem)
{
	return drm_prime_pages_to_sg(gem->dev, to_buffer(gem)->pages, gem->size >> PAGE_SHIFT);
}

static int buffer_vmap(struct drm_gem_object *gem, struct iosys_map *map)
{
	struct buffer *buffer = to_buffer(gem);
	void *memory;

	if (!(buffer->args.flags & SIM_MEM_NON_CONTIGUOUS))
		return -EINVAL;
	memory = map_pages(buffer);
	if (!memory)
		return -ENOMEM;
	iosys_map_set_vaddr(map, memory);
	return 0;
}

static void buffer_vunmap(struct drm_gem_object *gem, struct iosys_map *map)
{
	vunmap(map->vaddr);
	iosys_map_clear(map);
}

static int buffer_mmap(struct drm_gem_object *gem, struct vm_area_struct *vma)
{
	if (vma->vm_file->f_op != gem->dev->driver->fops) {
		sim_violation(standin_lock(),
			      "a failure of the vendor's mmap would drop its caller's reference");
		standin_unlock();
		return -EINVAL;
	}
	vma->vm_flags |= VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP;
	vma->vm_pgoff = 0;
	return vm_map_pages(vma, to_buffer(gem)->pages, gem->size >> PAGE_SHIFT);
}

static const struct vm_operations_struct buffer_vm_ops = {
	.open = drm_gem_vm_open,
	.close = drm_gem_vm_close,
};

static const struct drm_gem_object_funcs buffer_funcs = {
	.free = buffer_free,
	.get_sg_table = buffer_get_sg_table,
	.vmap = buffer_vmap,
	.vunmap = buffer_vunmap,
	.mmap = buffer_mmap,
	.vm_ops = &buffer_vm_ops,
};

static int buffer_fill(struct buffer *buffer, create_fn *create)
{
	int err;

	buffer->pages = drm_gem_get_pages(&buffer->base);
	if (IS_ERR(buffer->pages))
		return PTR_ERR(buffer->pages);
	buffer->memory = map_pages(buffer);
	if (!buffer->memory)
		return -ENOMEM;
	err = create(standin_lock_vendor(), &buffer->args, buffer->memory, &buffer->object);
	buffer->base.filp->f_mapping->private_data = buffer->object;
	standin_unlock();
	return err;
}

static struct buffer *buffer_new(struct drm_device *drm, const struct sim_mem_create *args,
				 create_fn *create)
{
	struct buffer *buffer;
	int err;

	if (!PAGE_ALIGN(args->size))
		return ERR_PTR(-EINVAL);
	buffer = kzalloc(sizeof(*buffer), GFP_KERNEL);
	if (!buffer)
		return ERR_PTR(-ENOMEM);
	buffer->args = *args;
	buffer->args.size = PAGE_ALIGN(args->size);
	buffer->base.funcs = &buffer_funcs;
	err = drm_gem_object_init(drm, &buffer->base, buffer->args.size);
	if (err) {
		kfree(buffer);
		return ERR_PTR(err);
	}
	err = buffer_fill(buffer, create);
	if (err) {
		drm_gem_object_put(&buffer->base);
		return ERR_PTR(err);
	}
	return buffer;
}

bool standin_is_neighbour(const struct drm_file *file)
{
	return S_ISCHR(file_inode(file->filp)->i_mode);
}

static void describe(const struct buffer *buffer, struct sim_mem_create *args)
{
	args->size = buffer->base.size;
	args->obj_addr = buffer->args.obj_addr;
	args->dma_addr = buffer->args.dma_addr;
	args->sram_size = 0;
}

int standin_mem_create(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct sim_mem_create *args = data;
	struct drm_gem_object *gem = drm_gem_object_lookup(file, args->handle);
	struct buffer *buffer;
	int err;

	/* With an existing handle, the call is a query. */
	if (gem) {
		describe(to_buffer(gem), args);
		drm_gem_object_put(gem);
		return 0;
	}
	if (!standin_is_neighbour(file) && current_gfp_context(__GFP_MOVABLE)) {
		sim_violation(standin_lock(), "pages that may be the CMA pool's are pinned");
		standin_unlock();
	}
	buffer = buffer_new(drm, args, sim_object_create);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	err = drm_gem_handle_create(file, &buffer->base, &args->handle);
	if (!err)
		describe(buffer, args);
	drm_gem_object_put(&buffer->base);
	return err;
}

int standin_dumb_create(struct drm_file *file, struct drm_device *drm,
			struct drm_mode_create_dumb *args)
{
	struct sim_mem_create create = { .flags = SIM_MEM_NON_CONTIGUOUS };
	int err;

	args->pitch = args->width * DIV_ROUND_UP(args->bpp, 8);
	args->size = (u64)args->pitch * args->height;
	create.size = args->size;
	err = standin_mem_create(drm, &create, file);
	args->handle = create.handle;
	return err;
}

/* It takes addresses as an import would, but has pages of its own: the model has no aliases. */
struct drm_gem_object *standin_import(struct drm_device *drm, struct dma_buf *dma_buf)
{
	struct sim_mem_create args = { .size = dma_buf->size };
	struct buffer *buffer = buffer_new(drm, &args, sim_object_import);

	return IS_ERR(buffer) ? ERR_CAST(buffer) : &buffer->base;
}

int standin_mem_map(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct sim_mem_map *args = data;

	return drm_gem_dumb_map_offset(file, drm, args->handle, &args->offset);
}

int standin_mem_destroy(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct sim_mem_destroy *args = data;

	return drm_gem_handle_delete(file, args->handle);
}
