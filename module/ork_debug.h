/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_DEBUG_H
#define ORK_DEBUG_H

struct drm_minor;
struct file;
struct seq_file;

void ork_debugfs_init(struct drm_minor *minor);
void ork_show_fdinfo(struct seq_file *m, struct file *filp);

#endif /* ORK_DEBUG_H */
