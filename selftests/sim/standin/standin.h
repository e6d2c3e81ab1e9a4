/* SPDX-License-Identifier: GPL-2.0-only */
/* ork_sim.ko: the simulator behind the DRM interface of Rockchip's rknpu. */
#ifndef SIM_STANDIN_H
#define SIM_STANDIN_H

#include "../sim.h"

struct device;
struct dma_buf;
struct drm_device;
struct drm_file;
struct drm_gem_object;
struct drm_mode_create_dumb;
struct miscdevice;
struct page;

/* host.c. Between lock and unlock the clock stands still and interrupts are off. */
int standin_host_init(const struct sim_config *config);
void standin_host_exit(void);
struct sim *standin_lock(void);
void standin_unlock(void);
/* The same lock, for a call into the vendor driver, which must be bound. */
struct sim *standin_lock_vendor(void);
/* NULL once it is unbound. */
void standin_set_device(struct device *dev);

/* clock.c */
int standin_clock_init(void);
void standin_clock_exit(void);
void standin_clock_stop(void);
void standin_clock_start(void);
/* Real time since the clock was stopped. */
u64 standin_clock_stopped_ns(void);
/* All the real time that the clock has missed. */
u64 standin_clock_missed_ns(void);

/* gem.c */
int standin_mem_create(struct drm_device *drm, void *data, struct drm_file *file);
int standin_mem_map(struct drm_device *drm, void *data, struct drm_file *file);
int standin_mem_destroy(struct drm_device *drm, void *data, struct drm_file *file);
int standin_dumb_create(struct drm_file *file, struct drm_device *drm,
			struct drm_mode_create_dumb *args);
struct drm_gem_object *standin_import(struct drm_device *drm, struct dma_buf *dma_buf);
/* Whether the file came through one of the nodes, and not from inside the kernel. */
bool standin_is_neighbour(const struct drm_file *file);
/* The object that holds @page at page->index, or NULL. Needs the lock. */
struct sim_object *standin_page_object(struct page *page);

/* dma.c */
int standin_dma_init(void);
void standin_dma_exit(void);

/* control.c */
extern struct miscdevice standin_control;

#endif /* SIM_STANDIN_H */
