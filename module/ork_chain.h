/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_CHAIN_H
#define ORK_CHAIN_H

#include <linux/kref.h>
#include <linux/types.h>

#include "ork_npu_form.h"

#define ORK_MAX_SLOTS	1024

struct ork_dev;
struct ork_image;
struct ork_mem;

struct ork_ktask {
	struct ork_program program;
	u16 slot[DRM_ORK_OPERANDS];
	bool last;			/* of its core */
};

/* Bytes from @start up to @end; empty if @end is 0. */
struct ork_span {
	u64 start;
	u64 end;
};

/* What a chain needs from the buffer that is bound to a slot. */
struct ork_slot {
	struct ork_span touched;
	struct ork_span activations;
	u32 task;			/* the one that reaches furthest, */
	enum drm_ork_operand operand;	/* and with which operand */
};

/* What a slot stands for in one job. */
struct ork_binding {
	const struct ork_mem *mem;	/* NULL for an unused slot */
	u32 offset;
	bool seeded;
	u64 seed;
};

/* Checked programs. Nothing but @images changes once it is sealed. */
struct ork_kchain {
	struct kref ref;
	struct ork_dev *odev;
	u32 cores;
	u32 first[DRM_ORK_MAX_CORES];
	u32 count[DRM_ORK_MAX_CORES];
	u32 timeout_ms;
	u64 output_bytes;
	u32 slot_count;
	struct ork_slot *slots;
	struct ork_image *images[DRM_ORK_MAX_SPACES];	/* under hw_lock */
	u32 task_count;
	struct ork_ktask tasks[];
};

static inline u32 ork_chain_form(const struct ork_kchain *chain)
{
	return chain->tasks[0].program.form;
}

/* The core that a task belongs to. */
static inline u32 ork_chain_core(const struct ork_kchain *chain, u32 task)
{
	u32 core = chain->cores - 1;

	while (task < chain->first[core])
		core--;
	return core;
}

static inline bool ork_slot_is_output(const struct ork_slot *slot)
{
	return slot->operand == DRM_ORK_OUTPUT;
}

/* For the kernel's own chains: allocate, fill in the tasks, seal. */
struct ork_kchain *ork_chain_alloc(struct ork_dev *odev, const u32 count[DRM_ORK_MAX_CORES]);
int ork_chain_seal(struct ork_kchain *chain, struct drm_ork_refusal *why);
void ork_chain_free(struct ork_kchain *chain);

struct ork_kchain *ork_chain_from_user(struct ork_dev *odev, struct drm_ork_chain_create *args);
void ork_chain_blame(const struct ork_kchain *chain, u32 task, struct drm_ork_refusal *why);
void ork_chain_blame_operand(const struct ork_kchain *chain, u32 task,
			     enum drm_ork_operand operand, struct drm_ork_refusal *why);

#endif /* ORK_CHAIN_H */
