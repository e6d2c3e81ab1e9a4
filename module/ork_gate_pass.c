// SPDX-License-Identifier: GPL-2.0-only
/*
 * The gate in front of rknpu: its other users pass together, and ork_npu alone.
 *
 * A reset makes rknpu free each job that waits for core 1 or 2 while it is still
 * queued, and rknpu resets by itself when a job times out. So nobody else may be
 * inside it during a job of ours. An rw_semaphore would nearly do, but closing
 * needs a timeout, and a free may come from a call that is already inside.
 */
#include <linux/delay.h>
#include <linux/export.h>
#include <linux/sched.h>

#include <drm/drm_file.h>

#include "ork_gate.h"
#include "ork_gate_pass.h"
#include "ork_rknpu_abi.h"

void ork_gate_init(struct ork_gate *gate)
{
	static struct lock_class_key key;

	spin_lock_init(&gate->lock);
	init_waitqueue_head(&gate->opened);
	init_waitqueue_head(&gate->emptied);
	mutex_init(&gate->restore_lock);
	lockdep_init_map(&gate->dep_map, "ork_gate", &key, 0);
	gate->state = ORK_GATE_USED;
}

/* Calls rknpu's own handler. */
int ork_gate_call(void *file, unsigned int nr, void *args)
{
	struct drm_device *drm = ((struct drm_file *)file)->minor->dev;

	return to_ork_gate(drm)->vendor->ioctls[nr].func(drm, args, file);
}
EXPORT_SYMBOL_GPL(ork_gate_call);

static u32 ork_gate_act(struct drm_file *file, u32 action, u32 value)
{
	struct rknpu_action args = { action, value };

	ork_gate_call(file, RKNPU_ACTION, &args);
	return args.value;
}

void ork_gate_note_space(struct ork_gate *gate, u32 space)
{
	spin_lock(&gate->lock);
	gate->they_roam |= space != 0;
	spin_unlock(&gate->lock);
}

void ork_gate_note_strays(struct ork_gate *gate, u32 cores)
{
	spin_lock(&gate->lock);
	gate->state |= cores & ORK_GATE_STRAYS;
	spin_unlock(&gate->lock);
}

/* Returns with the lock held again: 0 if the caller has been counted in, or -EINTR. */
static int ork_gate_wait(struct ork_gate *gate, bool killable)
	__must_hold(&gate->lock)
{
	unsigned long opening = gate->openings;

	gate->waiting++;
	spin_unlock(&gate->lock);
	if (killable)
		wait_event_killable(gate->opened, READ_ONCE(gate->openings) != opening);
	else
		wait_event(gate->opened, READ_ONCE(gate->openings) != opening);
	spin_lock(&gate->lock);
	if (gate->openings != opening)
		return 0;
	gate->waiting--;
	return -EINTR;
}

/* The first to pass after ork_npu puts the NPU back as the others left it. */
static void ork_gate_restore(struct ork_gate *gate, struct drm_file *file)
{
	u32 state;

	mutex_lock(&gate->restore_lock);
	state = READ_ONCE(gate->state);
	if (!(state & ORK_GATE_USED)) {
		/* An import is mapped into whichever space is selected. */
		ork_gate_act(file, RKNPU_ACTION_SET_DOMAIN, gate->their_space);
		if (state & ORK_GATE_NEEDS_RESET) {
			ork_gate_act(file, RKNPU_ACTION_RESET, 0);
			usleep_range(RKNPU_RESET_SETTLE_US, 2 * RKNPU_RESET_SETTLE_US);
		}
		spin_lock(&gate->lock);
		gate->state = (gate->state & ~ORK_GATE_NEEDS_RESET) | ORK_GATE_USED;
		gate->we_roam = false;
		spin_unlock(&gate->lock);
	}
	mutex_unlock(&gate->restore_lock);
}

/* Fails only for a task that has been killed. */
int ork_gate_enter(struct ork_gate *gate, struct drm_file *file)
{
	bool restored;
	int ret = 0;

	lock_map_acquire_read(&gate->dep_map);
	spin_lock(&gate->lock);
	if (gate->position == ORK_GATE_OPEN)
		gate->inside++;
	else
		ret = ork_gate_wait(gate, true);
	restored = gate->state & ORK_GATE_USED;
	spin_unlock(&gate->lock);

	if (ret)
		lock_map_release(&gate->dep_map);
	else if (!restored)
		ork_gate_restore(gate, file);
	return ret;
}

static void ork_gate_count_out(struct ork_gate *gate, unsigned int *count)
{
	spin_lock(&gate->lock);
	if (!--*count && gate->position == ORK_GATE_CLOSING)
		wake_up(&gate->emptied);
	spin_unlock(&gate->lock);
}

void ork_gate_leave(struct ork_gate *gate)
{
	ork_gate_count_out(gate, &gate->inside);
	lock_map_release(&gate->dep_map);
}

/*
 * Closing a file or a mapping frees buffers too, and each free selects its
 * buffer's space. A closing gate lets it through, as it may be waiting for this
 * very task.
 */
void ork_gate_free(struct drm_gem_object *gem)
{
	struct ork_gate *gate = to_ork_gate(gem->dev);
	bool restored;

	lock_map_acquire_read(&gate->dep_map);
	spin_lock(&gate->lock);
	if (gate->position == ORK_GATE_CLOSED)
		ork_gate_wait(gate, false);
	else
		gate->inside++;
	restored = gate->state & ORK_GATE_USED;
	spin_unlock(&gate->lock);

	/* It needs nothing restored, but must not meet the reset that others may need. */
	if (!restored)
		mutex_lock(&gate->restore_lock);
	gate->vendor_funcs->free(gem);
	if (!restored)
		mutex_unlock(&gate->restore_lock);
	ork_gate_leave(gate);
}

/* A sync only maintains the CPU's cache, unless it has to select its buffer's space first. */
static bool ork_gate_syncs_are_harmless(const struct ork_gate *gate)
{
	return !gate->we_roam && !gate->they_roam;
}

bool ork_gate_try_sync(struct ork_gate *gate)
{
	bool harmless;

	spin_lock(&gate->lock);
	harmless = ork_gate_syncs_are_harmless(gate);
	gate->syncing += harmless;
	spin_unlock(&gate->lock);
	return harmless;
}

void ork_gate_end_sync(struct ork_gate *gate)
{
	ork_gate_count_out(gate, &gate->syncing);
}

/* Those that waited are counted in here, so that the next closing cannot overtake them. */
static void ork_gate_admit(struct ork_gate *gate)
{
	lockdep_assert_held(&gate->lock);
	gate->position = ORK_GATE_OPEN;
	if (gate->waiting) {
		gate->inside += gate->waiting;
		gate->waiting = 0;
		WRITE_ONCE(gate->openings, gate->openings + 1);
		wake_up_all(&gate->opened);
	}
	lock_map_release(&gate->dep_map);
}

static bool ork_gate_try_close(struct ork_gate *gate, u32 space)
{
	bool empty;

	spin_lock(&gate->lock);
	gate->we_roam |= space != 0;
	empty = !gate->inside && (!gate->syncing || ork_gate_syncs_are_harmless(gate));
	gate->position = empty ? ORK_GATE_CLOSED : ORK_GATE_CLOSING;
	if (empty)
		gate->we_roam = space != 0;
	spin_unlock(&gate->lock);
	return empty;
}

/*
 * Starts a turn, in which the one caller selects @space first and no other.
 * Returns the state; or -ETIMEDOUT, with the gate open, if time ran out or the
 * caller was killed.
 */
int ork_gate_close(void *file, unsigned int space, unsigned int timeout_ms)
{
	struct ork_gate *gate = to_ork_gate(((struct drm_file *)file)->minor->dev);

	lock_map_acquire(&gate->dep_map);
	if (wait_event_killable_timeout(gate->emptied, ork_gate_try_close(gate, space),
					msecs_to_jiffies(timeout_ms)) <= 0) {
		spin_lock(&gate->lock);
		ork_gate_admit(gate);
		spin_unlock(&gate->lock);
		return -ETIMEDOUT;
	}
	if (gate->state & ORK_GATE_USED)
		gate->their_space = ork_gate_act(file, RKNPU_ACTION_GET_DOMAIN, 0);
	return gate->state;
}
EXPORT_SYMBOL_GPL(ork_gate_close);

void ork_gate_open(void *file, unsigned int state)
{
	struct ork_gate *gate = to_ork_gate(((struct drm_file *)file)->minor->dev);

	spin_lock(&gate->lock);
	gate->state = state & ~ORK_GATE_USED;
	ork_gate_admit(gate);
	spin_unlock(&gate->lock);
}
EXPORT_SYMBOL_GPL(ork_gate_open);
