/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef EMULATOR_KERNEL_H
#define EMULATOR_KERNEL_H

/*
 * As much of the kernel's API as the module's portable files use. Every
 * <linux/...> and <drm/...> header that they include is empty here, and this
 * file comes first instead. Tasks change places only where one sleeps (see
 * clock.h), so only a mutex can ever be contended.
 */
#include <assert.h>
#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "drm.h"
#include "list.h"

/* NOLINTBEGIN: the kernel chose these names and signatures. */

typedef __s8 s8;
typedef __u16 u16;
typedef __s32 s32;
typedef __u32 u32;
typedef __s64 s64;
typedef __u64 u64;
typedef u64 dma_addr_t;

#define ERESTARTSYS 512
#define U64_MAX UINT64_MAX
#ifndef PAGE_SIZE
#define PAGE_SIZE 4096UL
#endif
#define SZ_1K 0x400
#define SZ_32K 0x8000
#define SZ_128K 0x20000
#define SZ_2G 0x80000000
#define NSEC_PER_USEC 1000L
#define NSEC_PER_MSEC 1000000L

#define BIT(n) (1UL << (n))
#define fls(x) ((x) ? 32 - __builtin_clz(x) : 0)
#define ALIGN(x, a) (((x) + (a)-1) / (a) * (a))
#define IS_ALIGNED(x, a) ((x) % (a) == 0)
#define PAGE_ALIGN(x) ALIGN(x, PAGE_SIZE)
#define READ_ONCE(x) (x)
#define WRITE_ONCE(x, value) ((x) = (value))
#define xchg(p, value) __atomic_exchange_n(p, value, __ATOMIC_RELAXED)
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define min_t(type, a, b) min((type)(a), (type)(b))
#define max_t(type, a, b) max((type)(a), (type)(b))
#define clamp_t(type, x, low, high) min_t(type, max_t(type, x, low), high)
#define struct_size(p, member, count) (sizeof(*(p)) + (count) * sizeof(*(p)->member))
#define sort(base, count, size, compare, swap) qsort(base, count, size, compare)

#define ERR_PTR(error) ((void *)(long)(error))
#define PTR_ERR(p) ((long)(p))
#define IS_ERR(p) ((unsigned long)(p) > -4096UL)

#define kmalloc_array(count, size, gfp) reallocarray(NULL, count, size)
#define kvmalloc_array kmalloc_array
#define kvcalloc(count, size, gfp) calloc(count, size)
#define kzalloc(size, gfp) calloc(1, size)
#define kvzalloc kzalloc
#define __vmalloc(size, gfp) malloc(size)
#define kfree free
#define kvfree free

#define ktime_get_ns clock_now
#define udelay(us) clock_sleep((us)*NSEC_PER_USEC)
#define usleep_range(least, most) udelay(most)
#define msleep(ms) clock_sleep((ms)*NSEC_PER_MSEC)
#define cond_resched() ((void)0)

u64 get_random_u64(void);
void get_random_bytes(void *to, size_t size);

/* The kernel's log, tracepoints and dumps have no reader here. */
#define dev_err(...) ((void)0)
#define dev_warn dev_err
#define dev_info dev_err
#define dev_notice_ratelimited dev_err
#define dev_coredumpv(dev, dump, size, gfp) free(dump)
#define TP_PROTO(...) __VA_ARGS__
#define TRACE_EVENT(name, proto, ...)          \
	static inline void trace_##name(proto) \
	{                                      \
	}                                      \
	struct trace_event

#define __user
#define u64_to_user_ptr(x) ((void *)(uintptr_t)(x))
bool copy_from_user(void *to, const void *from, size_t size);
bool copy_to_user(void *to, const void *from, size_t size);
int copy_struct_from_user(void *to, size_t size, const void *from, size_t user_size);

typedef s64 atomic64_t;
#define atomic64_inc(p) (++*(p))

typedef bool spinlock_t;
#define spin_lock_init(lock) ((void)(lock))
#define spin_lock spin_lock_init
#define spin_unlock spin_lock_init

/* Sleepers poll instead; see worker.c. */
typedef bool wait_queue_head_t;
#define init_waitqueue_head(queue) ((void)(queue))
#define wake_up_all init_waitqueue_head

struct mutex {
	int held;
};

#define mutex_init(lock) ((lock)->held = false)
#define mutex_unlock mutex_init
#define mutex_lock_killable(lock) (mutex_lock(lock), 0)
void mutex_lock(struct mutex *lock);

#define rt_mutex mutex
#define rt_mutex_init mutex_init
#define rt_mutex_lock mutex_lock
#define rt_mutex_unlock mutex_unlock

#define rw_semaphore mutex
#define init_rwsem mutex_init
#define down_read mutex_lock
#define down_write mutex_lock
#define up_read mutex_unlock
#define up_write mutex_unlock

#define task_nice(task) 0
#define fatal_signal_pending(task) false

/* It only frees orphans, which the next turn in their space does too. */
struct delayed_work {
	bool unused;
};

#define msecs_to_jiffies(ms) (ms)
#define queue_delayed_work(queue, work, delay) ((void)(delay))

struct kref {
	unsigned int count;
};

#define kref_init(ref) ((ref)->count = 1)
#define kref_get(ref) ((ref)->count++)
#define kref_put(ref, release) (--(ref)->count ? (void)0 : release(ref))

/* Only as an allocator of ids from 1 up. */
struct xarray {
	void **entries;
	u32 size;
};

#define XA_LIMIT(first, last) (last)
#define xa_init_flags(xa, flags) (*(xa) = (struct xarray){ 0 })
#define xa_destroy(xa) free((xa)->entries)
#define xa_lock spin_lock
#define xa_unlock spin_unlock
#define xa_load(xa, id) ((id) < (xa)->size ? (xa)->entries[id] : NULL)
#define xa_alloc(xa, id, entry, last, gfp) xa_insert_lowest(xa, id, entry, last)
#define xa_for_each(xa, id, entry)                \
	for ((id) = 0; (id) < (xa)->size; (id)++) \
		if (((entry) = (xa)->entries[id]))
int xa_insert_lowest(struct xarray *xa, u32 *id, void *entry, u32 last);
void *xa_erase(struct xarray *xa, u32 id);

enum dma_data_direction {
	DMA_BIDIRECTIONAL
};

struct drm_device {
	struct device *dev;
};

struct drm_file {
	void *driver_priv;
	struct xarray objects;
};

struct drm_gem_object {
	unsigned int references;
	struct drm_device *dev;
	const struct drm_gem_object_funcs *funcs;
	size_t size;
	u64 vma_node;
};

struct drm_gem_object_funcs {
	void (*free)(struct drm_gem_object *gem);
};

struct drm_ioctl_desc {
	unsigned int cmd;
	int (*func)(struct drm_device *drm, void *data, struct drm_file *file);
};

#define DRM_IOCTL_DEF_DRV(name, handler, flags) \
	[_IOC_NR(DRM_IOCTL_##name) - DRM_COMMAND_BASE] = { DRM_IOCTL_##name, handler }
#define drm_is_render_client(file) true
#define drm_vma_node_offset_addr(node) (*(node))
#define drm_gem_object_release(gem) ((void)0)
void drm_gem_private_object_init(struct drm_device *drm, struct drm_gem_object *gem, size_t size);
int drm_gem_create_mmap_offset(struct drm_gem_object *gem);
int drm_gem_handle_create(struct drm_file *file, struct drm_gem_object *gem, u32 *handle);
struct drm_gem_object *drm_gem_object_lookup(struct drm_file *file, u32 handle);
void drm_gem_object_put(struct drm_gem_object *gem);

/* NOLINTEND */

#endif /* EMULATOR_KERNEL_H */
