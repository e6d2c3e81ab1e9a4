// SPDX-License-Identifier: GPL-2.0-only
/* Clients' mappings of buffers: shared, write-back, and read-only for outputs. */
#include <linux/mm.h>

#include <drm/drm_gem.h>

#include "ork_buffer.h"
#include "ork_gem.h"

/* Buffers are filled and read from end to end, so a fault maps its neighbours too. */
#define ORK_FAULT_PAGES		512UL

static vm_fault_t ork_gem_fault(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct ork_bo *buffer = to_ork_bo(vma->vm_private_data);
	pgoff_t page = vmf->pgoff - drm_vma_node_start(&buffer->base.vma_node);
	unsigned long count = min(ORK_FAULT_PAGES, (vma->vm_end - vmf->address) >> PAGE_SHIFT);
	vm_fault_t ret = VM_FAULT_NOPAGE;
	unsigned long i;

	for (i = 0; i < count && ret == VM_FAULT_NOPAGE; i++)
		ret = vmf_insert_pfn(vma, vmf->address + i * PAGE_SIZE,
				     page_to_pfn(buffer->mem.pages[page + i]));
	return i > 1 ? VM_FAULT_NOPAGE : ret;
}

/* A client's store to an output would look like a landed result. */
static int ork_gem_mprotect(struct vm_area_struct *vma, unsigned long start, unsigned long end,
			    unsigned long flags)
{
	return to_ork_bo(vma->vm_private_data)->output && flags & VM_WRITE ? -EACCES : 0;
}

static const struct vm_operations_struct ork_gem_vm_ops = {
	.open = drm_gem_vm_open,
	.close = drm_gem_vm_close,
	.fault = ork_gem_fault,
	.mprotect = ork_gem_mprotect,
};

int ork_gem_mmap(struct file *file, struct vm_area_struct *vma)
{
	int ret;

	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	ret = drm_gem_mmap(file, vma);
	if (ret)
		return ret;
	ret = ork_gem_mprotect(vma, vma->vm_start, vma->vm_end, vma->vm_flags);
	if (ret) {
		drm_gem_object_put(vma->vm_private_data);
		return ret;
	}
	/* DRM's default is write-combining, which would not match the kernel's alias. */
	vma->vm_page_prot = vm_get_page_prot(vma->vm_flags);
	return 0;
}

/* Another device, or another client, could write an output behind the drain's back. */
static struct dma_buf *ork_gem_export(struct drm_gem_object *gem, int flags)
{
	return ERR_PTR(-EOPNOTSUPP);
}

const struct drm_gem_object_funcs ork_gem_funcs = {
	.free = ork_buffer_free,
	.export = ork_gem_export,
	.vm_ops = &ork_gem_vm_ops,
};
