// SPDX-License-Identifier: GPL-2.0-only
/*
 * Turns. In a turn nobody else is inside rknpu, and our address space is
 * selected. Every job, reset, new buffer and free takes place in one.
 */
#include <linux/delay.h>
#include <linux/ktime.h>
#include <linux/sched/signal.h>

#include "ork_device.h"
#include "ork_gate.h"
#include "ork_rknpu.h"
#include "ork_turn.h"

/* Outlasts the rest of a reset, and the moment after it in which boards lose a job. */
#define ORK_RETRY_MS		20

/*
 * Fails if a stray job keeps a different space busy for 6 s. That is harmless
 * here, whereas inside a submit it corrupts rknpu's use count.
 */
static int ork_turn_select(struct ork_dev *odev, u32 space, bool may_wait)
{
	struct rknpu_action live = { RKNPU_ACTION_GET_DOMAIN };
	struct rknpu_action select = { RKNPU_ACTION_SET_DOMAIN, space };

	/* Older versions would not wait for such a job, but take its mappings away. */
	if (odev->strays && (!may_wait || odev->vendor_version < ORK_RKNPU_SPACES_VERSION) &&
	    ork_rknpu_shared(odev)) {
		ork_rknpu_call(odev, RKNPU_ACTION, &live);
		if (live.value != space)
			return -ETIMEDOUT;
	}
	return ork_rknpu_call(odev, RKNPU_ACTION, &select) ? -ETIMEDOUT : 0;
}

/* Waits up to @timeout_ms for the calls that are inside. Returns 0 or -ETIMEDOUT. */
int ork_turn_begin(struct ork_dev *odev, u32 space, u32 timeout_ms)
{
	int state, ret;

	if (odev->turn_depth) {
		odev->turn_depth++;
		return 0;
	}
	state = ork_rknpu_close_gate(odev, space, timeout_ms);
	if (state < 0)
		return state;
	odev->turn_depth = 1;
	odev->strays = state & ORK_GATE_STRAYS;
	if (state & ORK_GATE_USED)
		odev->last_form = ORK_FORM_I8;
	/* We may have been loaded since that was asked for. */
	if (state & ORK_GATE_NEEDS_RESET && !ork_form_stands_apart(odev->last_form))
		odev->needs_reset = true;

	ret = ork_turn_select(odev, space, timeout_ms);
	if (ret)
		ork_turn_end(odev);
	return ret;
}

void ork_turn_end(struct ork_dev *odev)
{
	bool unfit = odev->needs_reset || ork_form_stands_apart(odev->last_form);

	/* A reset would leave a stray job in its core for good. */
	if (!--odev->turn_depth)
		ork_rknpu_open_gate(odev, odev->strays ?: unfit ? ORK_GATE_NEEDS_RESET : 0);
}

/* Pauses before another try. False if it is time to give up. */
bool ork_turn_retry(struct ork_dev *odev, u64 since_ns, u32 patience_ms)
{
	if (ork_ms_since(since_ns) >= patience_ms || fatal_signal_pending(current))
		return false;
	odev->stats.waits++;
	msleep(ORK_RETRY_MS);
	return true;
}
