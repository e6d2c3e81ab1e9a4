/* SPDX-License-Identifier: MIT */
/*
 * Cuts matmuls into blocks. Neighbours that share an A form a group, which is taken a strip of rows
 * at a time. A pack is the blocks for which A is packed at once, and a chain some of a pack's.
 */
#ifndef ORK_PLAN_PARTITION_H
#define ORK_PLAN_PARTITION_H

#include "format/pack_a.h"
#include "plan/tiling.h"

#define ORK_PACK_BLOCKS 256
/* One row of one slice of a panel always fits in this, in any form. */
#define ORK_MIN_STAGING_BYTES (64 * KIB)

struct ork_limits {
	uint32_t cores;
	uint32_t programs; /* in a chain */
	size_t staging_bytes; /* for a pack's A, and for a chain's C */
	size_t part_bytes;
};

/* @query may be NULL, for an RK3588 with the module's defaults. */
struct ork_limits ork_limits_of(const struct drm_ork_query *query);

/* Where a block starts. The fields count in this order. */
struct ork_position {
	size_t first; /* of the ops that share an A */
	uint32_t row;
	uint32_t rows; /* of the strip; 0 until they are chosen */
	size_t gemm;
	uint32_t panel;
	uint32_t slice;
};

struct ork_planner {
	const struct ork_gemm *gemms;
	size_t count;
	struct ork_limits limits;
	struct ork_tiling_goal goal;
	bool ordered; /* results overlap, so each matmul must end before the next begins */
	struct ork_position at;
};

/* Sets the goal, and each matmul's first level. */
void ork_planner_init(struct ork_planner *planner, struct ork_gemm *gemms, size_t count,
		      const struct ork_limits *limits, const struct ork_options *options);

static inline bool ork_planner_done(const struct ork_planner *planner)
{
	return planner->at.first == planner->count;
}

struct ork_pack {
	uint32_t space;
	uint32_t count;
	uint32_t chained; /* blocks so far */
	size_t a_bytes;
	size_t c_bytes;
	struct ork_packed_a a;
	struct ork_block *inputs[ORK_PACK_BLOCKS];
	struct ork_position positions[ORK_PACK_BLOCKS];
	struct ork_block blocks[ORK_PACK_BLOCKS];
};

/* The next pack, of a planner that is not done. */
int ork_plan_pack(struct ork_planner *planner, struct ork_pack *pack, struct ork_error *err);

/* Slots 0 and 2 are the staging and 1 the first weight. Other operands take further ones. */
struct ork_chain_plan {
	struct ork_block *blocks;
	uint32_t count;
	uint32_t cores;
	uint32_t programs; /* at most */
	uint32_t slot_count;
	size_t a_first; /* slot 0's place in the pack's images */
	size_t a_bytes;
	size_t c_bytes;
	bool large; /* the CPU has enough to do for threads and early unpacking to pay */
};

/* The next chain, of a pack that has blocks left. Sets their slots and offsets. */
void ork_plan_chain(const struct ork_planner *planner, struct ork_pack *pack,
		    struct ork_chain_plan *plan);

#endif /* ORK_PLAN_PARTITION_H */
