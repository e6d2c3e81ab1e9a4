/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_BUFFER_H
#define ORK_BUFFER_H

#include <linux/list.h>
#include <linux/sizes.h>
#include <linux/spinlock.h>
#include <linux/types.h>

#include <drm/drm_gem.h>

#include "ork_chain.h"
#include "ork_mem.h"

#define ORK_MAX_BUFFER_SIZE	SZ_2G
/* Threads that seed a range between them leave a gap each until they are done. */
#define ORK_SEEDED_SPANS	16

/* A job's hold on part of an output buffer. */
struct ork_claim {
	struct list_head node;
	struct ork_span span;
	const void *owner;
};

/* A buffer never leaves the file that made it: nothing exports it. */
struct ork_bo {
	struct drm_gem_object base;
	struct ork_mem mem;
	u64 size;			/* as asked for; mem is larger */
	bool output;

	/* Under the client's lock. */
	struct list_head claims;
	u64 seed;			/* for the next submit */
	spinlock_t seeded_lock;		/* between those who hold the client's to read */
	struct ork_span seeded[ORK_SEEDED_SPANS]; /* none touches another */
};

static inline struct ork_bo *to_ork_bo(struct drm_gem_object *gem)
{
	return container_of(gem, struct ork_bo, base);
}

int ork_buffer_alloc(struct ork_dev *odev, struct drm_file *file,
		     const struct drm_gem_object_funcs *funcs, struct drm_ork_buffer_create *args);
void ork_buffer_free(struct drm_gem_object *gem);
struct ork_bo *ork_buffer_lookup(struct drm_file *file, u32 handle);
void ork_buffer_put(struct ork_bo *buffer);

/* These need the client's lock. */
const struct ork_claim *ork_buffer_find_claim(const struct ork_bo *buffer,
					      struct ork_span span);
int ork_buffer_seed_range(struct ork_bo *buffer, struct ork_span span);
/* These need it for writing. */
bool ork_buffer_is_seeded(const struct ork_bo *buffer, struct ork_span span);
void ork_buffer_forget_seed(struct ork_bo *buffer);

#endif /* ORK_BUFFER_H */
