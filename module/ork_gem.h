/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_GEM_H
#define ORK_GEM_H

#include <drm/drm_gem.h>

struct file;
struct vm_area_struct;

extern const struct drm_gem_object_funcs ork_gem_funcs;

int ork_gem_mmap(struct file *file, struct vm_area_struct *vma);

#endif /* ORK_GEM_H */
