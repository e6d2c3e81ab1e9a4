/* SPDX-License-Identifier: GPL-2.0-only */
/* Inside ork_npu_gate: the gate, and how rknpu's other users pass it. */
#ifndef ORK_GATE_PASS_H
#define ORK_GATE_PASS_H

#include <linux/lockdep.h>
#include <linux/mutex.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#include <drm/drm_device.h>
#include <drm/drm_drv.h>
#include <drm/drm_gem.h>
#include <drm/drm_ioctl.h>

enum ork_gate_position {
	ORK_GATE_OPEN,
	ORK_GATE_CLOSING,	/* ork_npu waits for the calls that are inside */
	ORK_GATE_CLOSED,
};

struct ork_gate {
	/* rknpu's tables, and our copies of them. */
	const struct drm_driver *vendor;
	const struct drm_gem_object_funcs *vendor_funcs;
	struct drm_driver driver;
	struct drm_gem_object_funcs funcs;

	spinlock_t lock;		/* guards @funcs, and the fields down to @state */
	enum ork_gate_position position;
	unsigned int inside;
	unsigned int syncing;		/* inside too, but in no turn's way */
	unsigned int waiting;
	unsigned long openings;
	bool we_roam;			/* ork_npu's latest turn is outside address space 0 */
	bool they_roam;			/* others may have buffers outside it */
	u32 state;			/* ORK_GATE_* */

	wait_queue_head_t opened;
	wait_queue_head_t emptied;
	struct mutex restore_lock;
	u32 their_space;
	struct lockdep_map dep_map;

	struct drm_ioctl_desc ioctls[];
};

static inline struct ork_gate *to_ork_gate(const struct drm_device *drm)
{
	return container_of(drm->driver, struct ork_gate, driver);
}

void ork_gate_init(struct ork_gate *gate);
void ork_gate_note_space(struct ork_gate *gate, u32 space);
void ork_gate_note_strays(struct ork_gate *gate, u32 cores);

int ork_gate_enter(struct ork_gate *gate, struct drm_file *file);
void ork_gate_leave(struct ork_gate *gate);
void ork_gate_free(struct drm_gem_object *gem);
bool ork_gate_try_sync(struct ork_gate *gate);
void ork_gate_end_sync(struct ork_gate *gate);

#endif /* ORK_GATE_PASS_H */
