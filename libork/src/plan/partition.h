/* SPDX-License-Identifier: MIT */
/*
 * Cuts ops into blocks. Neighbours that share an A are taken together, some rows at a time. A pack
 * is the blocks whose operands are packed at once, and a chain is some of a pack's.
 */
#ifndef ORK_PLAN_PARTITION_H
#define ORK_PLAN_PARTITION_H

#include <ork/chain.h>

#include "format/pack_a.h"
#include "plan/tiling.h"

#define ORK_PACK_BLOCKS 256
/* One row of one slice of a panel always fits in this, in any form. */
#define ORK_MIN_STAGING_BYTES (64 * KIB)

struct ork_limits {
	uint32_t cores;
	uint32_t spaces;
	uint32_t programs; /* in a chain */
	size_t staging_bytes; /* for a pack, and for a chain's C */
	size_t part_bytes;
};

/* @query may be NULL, for an RK3588 with the module's defaults. */
struct ork_limits ork_limits_of(const struct drm_ork_query *query);

struct ork_planner {
	const struct ork_gemm *gemms;
	size_t count;
	struct ork_limits limits;
	struct ork_tiling_goal goal;
	bool ordered; /* results overlap, so each op must end before the next begins */
	uint32_t own_space; /* for a run's own Bs */
	struct ork_position at;
};

/* Nothing ties it to an address space. With a C in place, a run's own B takes space 0. */
static inline bool ork_goes_anywhere(const struct ork_gemm *gemm)
{
	return gemm->b->source && !gemm->c_buffer;
}

/* Rows that keep changing are padded, so that they need few chains. */
uint32_t ork_padded_rows(uint32_t rows);
/* Sets the goal, and each op's first level. */
void ork_planner_init(struct ork_planner *planner, struct ork_gemm *gemms, size_t count,
		      const struct ork_limits *limits, const struct ork_options *options);

static inline bool ork_planner_done(const struct ork_planner *planner)
{
	return planner->at.first == planner->count;
}

/* Its workspace has the packed A, and after that the parts of the run's own Bs. */
struct ork_pack {
	struct ork_workspace *workspace; /* this and the next two are the pipeline's */
	uint32_t users; /* its jobs, and the run while it has blocks left */
	bool filled;
	uint32_t space;
	uint32_t count;
	uint32_t chained; /* blocks so far */
	size_t a_bytes;
	size_t b_bytes;
	size_t c_bytes;
	struct ork_packed_a a;
	struct ork_block *inputs[ORK_PACK_BLOCKS];
	struct ork_block blocks[ORK_PACK_BLOCKS];
};

/* The next pack, of a planner that is not done. */
int ork_plan_pack(struct ork_planner *planner, struct ork_pack *pack, struct ork_error *err);

/* Slots 0 and 2 are the workspaces, and 1 the first weight. Other operands take further ones. */
struct ork_chain_plan {
	struct ork_block *blocks;
	uint32_t count;
	uint32_t cores;
	uint32_t programs; /* at most */
	uint32_t slot_count;
	size_t a_first; /* slot 0's place in the packed A */
	size_t a_bytes;
	size_t c_bytes;
	bool large; /* the CPU has enough to do for threads and early unpacking to pay */
};

/* The next chain, of a pack that has blocks left. Sets their slots and offsets. */
void ork_plan_chain(const struct ork_planner *planner, struct ork_pack *pack,
		    struct ork_chain_plan *plan);

/* schedule.c */

struct ork_schedule {
	uint32_t task_count[ORK_MAX_CORES];
	uint32_t programs;
	uint32_t patch_count;
	uint32_t found_count; /* checksums, of all patches */
	struct ork_patch *patches; /* in the order of their blocks; the caller frees them */
};

/* @tasks needs room for the plan's programs. False if out of memory. */
bool ork_schedule(const struct ork_chain_plan *plan, struct ork_schedule *schedule,
		  struct ork_task *tasks);

#endif /* ORK_PLAN_PARTITION_H */
