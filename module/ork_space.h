/* SPDX-License-Identifier: GPL-2.0-only */
/* How an address space is shared out. Changing one needs hw_lock. */
#ifndef ORK_SPACE_H
#define ORK_SPACE_H

#include <linux/minmax.h>
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/types.h>

#define ORK_PROBE_BYTES	(PAGE_ALIGN(36 * SZ_1K) + PAGE_SIZE)
/* No client gets this, so that a full space cannot keep a probe job and its fence from running. */
#define ORK_PROBE_ROOM	(2 * ORK_PROBE_BYTES)

struct ork_space {
	u64 size;
	u64 buffers;
	u64 programs;
};

/* What buffers may take. The rest is kept for the kernel's copies of the programs. */
static inline u64 ork_space_budget(const struct ork_space *space)
{
	return space->size - max_t(u64, space->size / 16, ORK_PROBE_ROOM);
}

/* How much of the budget is gone. Programs that outgrow their share eat into it. */
static inline u64 ork_space_used(const struct ork_space *space)
{
	u64 share = space->size - ork_space_budget(space) - ORK_PROBE_ROOM;

	return READ_ONCE(space->buffers) + max_t(u64, READ_ONCE(space->programs), share) - share;
}

/* Whether @size more bytes fit beside the programs that are there now. */
static inline bool ork_space_fits(const struct ork_space *space, u64 size)
{
	return space->buffers + space->programs + size <= space->size - ORK_PROBE_ROOM;
}

/* Whether they would be allowed, with no other programs there. */
static inline bool ork_space_could_fit(const struct ork_space *space, u64 size, bool programs)
{
	return space->buffers + size <=
	       (programs ? space->size - ORK_PROBE_ROOM : ork_space_budget(space));
}

#endif /* ORK_SPACE_H */
