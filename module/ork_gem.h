/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_GEM_H
#define ORK_GEM_H

struct file;
struct vm_area_struct;

int ork_gem_mmap(struct file *file, struct vm_area_struct *vma);

#endif /* ORK_GEM_H */
