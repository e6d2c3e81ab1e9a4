/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_FILE_H
#define ORK_FILE_H

struct drm_device;
struct drm_file;

int ork_file_open(struct drm_device *drm, struct drm_file *file);
/* A file ends with this, then the freeing of its buffers, then ork_file_close(). */
void ork_file_release(struct drm_file *file);
void ork_file_close(struct drm_device *drm, struct drm_file *file);

#endif /* ORK_FILE_H */
