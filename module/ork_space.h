/* SPDX-License-Identifier: GPL-2.0-only */
/* How an address space is shared out. Changing one needs hw_lock. */
#ifndef ORK_SPACE_H
#define ORK_SPACE_H

#include <linux/minmax.h>
#include <linux/sizes.h>
#include <linux/types.h>

/* No client gets this, so that a full space cannot keep a probe job from running. */
#define ORK_PROBE_ROOM	SZ_64K

struct ork_space {
	u64 size;
	u64 buffers;
	u64 programs;
};

/* What buffers may take. The rest is kept for the kernel's copies of the programs. */
static inline u64 ork_space_budget(const struct ork_space *space)
{
	return space->size - space->size / 16;
}

/* How much of the budget is gone. Programs that outgrow their share eat into it. */
static inline u64 ork_space_used(const struct ork_space *space)
{
	u64 share = space->size - ork_space_budget(space) - ORK_PROBE_ROOM;

	return READ_ONCE(space->buffers) + max_t(u64, READ_ONCE(space->programs), share) - share;
}

static inline bool ork_space_fits_buffer(const struct ork_space *space, u64 size)
{
	return ork_space_used(space) + size <= ork_space_budget(space);
}

static inline bool ork_space_fits_programs(const struct ork_space *space, u64 size)
{
	return space->buffers + space->programs + size <= space->size - ORK_PROBE_ROOM;
}

#endif /* ORK_SPACE_H */
