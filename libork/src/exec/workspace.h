/* SPDX-License-Identifier: MIT */
/* A lane carries one kick at a time: it has the staging, and runs the job. */
#ifndef ORK_MATMUL_LANE_H
#define ORK_MATMUL_LANE_H

#include "exec/weight_pool.h"
#include "exec/chain_cache.h"

/* What a kick needs of a lane. */
struct ork_demand {
	uint32_t space;
	size_t a_bytes;
	size_t c_bytes;
	bool large; /* worth seeding ahead, and gathering behind the frontier */
};

struct ork_staging {
	struct ork_buffer *a;
	struct ork_buffer *c;
	size_t seeded; /* bytes of C */
};

struct ork_lane {
	struct ork_arena *arena;
	struct ork_run *run; /* NULL while the lane is free */
	struct ork_cached *cached;
	struct ork_demand demand;
	struct ork_job job;
	bool queued; /* the kernel has the job */
	uint32_t failures; /* of this kick */
	uint32_t gathered[ORK_MAX_CORES]; /* the tasks of each core whose cells are in C */
	struct ork_staging staging[DRM_ORK_MAX_SPACES];
	struct drm_ork_binding bindings[DRM_ORK_OPERANDS * (ORK_KICK_PIECES + 1)];
	struct ork_kick kick;
};

struct ork_demand ork_demand_of(const struct ork_kick *kick);

/* Makes the staging large enough. */
int ork_lane_provide(struct ork_lane *lane, const struct ork_demand *demand, struct ork_error *err);
/* Seeds provided staging, so that the kernel need not when the NPU is waiting. */
void ork_lane_seed(struct ork_lane *lane, const struct ork_demand *demand);
void ork_lane_free_staging(struct ork_lane *lane, uint32_t space);

/* Stages and binds the lane's kick. */
int ork_lane_load(struct ork_lane *lane, struct ork_error *err);
/* With @drain, also waits for the verdict. */
int ork_lane_submit(struct ork_lane *lane, bool drain, struct ork_error *err);
/* Waits for the verdict. With @gather, gathers what it safely can meanwhile. */
int ork_lane_drain(struct ork_lane *lane, bool gather, struct ork_error *err);
/* Gathers what is left, once the results are trusted. */
int ork_lane_gather(struct ork_lane *lane, int64_t *carry, struct ork_error *err);

const uint8_t *ork_lane_output(const struct ork_lane *lane, const struct ork_piece *piece);

#endif /* ORK_MATMUL_LANE_H */
