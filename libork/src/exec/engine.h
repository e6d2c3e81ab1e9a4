/* SPDX-License-Identifier: MIT */
/* The memory that a run works in. Contexts keep pipelines, so that a warm run allocates nothing. */
#ifndef ORK_EXEC_ENGINE_H
#define ORK_EXEC_ENGINE_H

#include "exec/context.h"
#include "format/unpack_c.h"

/* One chain on the NPU, and one that the CPU is preparing or unpacking. */
#define ORK_FLIGHTS 2

/* A pack whose A has been packed. */
struct ork_stage {
	uint32_t users; /* its flights, and the run while it has blocks left */
	struct ork_workspace *a;
	struct ork_pack pack;
};

/* A chain on its way. */
struct ork_flight {
	struct ork_stage *stage;
	struct ork_chain_plan plan;
	struct ork_cached *cached;
	struct ork_workspace *c;
	struct ork_job job;
	int verdict; /* -EINPROGRESS while the kernel has the job */
	struct ork_error error;
};

struct ork_pipeline {
	SLIST_ENTRY(ork_pipeline) link;
	struct ork_stage *stage; /* that has blocks left, or NULL */
	uint32_t oldest;
	uint32_t flying;
	struct ork_flight flights[ORK_FLIGHTS];
	struct ork_stage stages[ORK_FLIGHTS];
	struct ork_scratch found;
	struct ork_scratch ready;
	struct ork_scratch carry;
	struct drm_ork_binding bindings[DRM_ORK_OPERANDS * (ORK_PACK_BLOCKS + 1)];
	struct drm_ork_count counts[];
};

/* NULL if out of memory. */
struct ork_pipeline *ork_pipeline_take(struct ork_context *context);
void ork_pipeline_give(struct ork_context *context, struct ork_pipeline *pipeline);
void ork_pipelines_free(struct ork_context *context);

static inline struct ork_flight *ork_flight_at(struct ork_pipeline *pipeline, uint32_t age)
{
	return &pipeline->flights[(pipeline->oldest + age) % ORK_FLIGHTS];
}

/* Where @block, which is one of the flight's, starts. */
static inline struct ork_position ork_position_of(const struct ork_flight *flight,
						  const struct ork_block *block)
{
	return flight->stage->pack.positions[block - flight->stage->pack.blocks];
}

void ork_stage_put(struct ork_context *context, struct ork_stage *stage);
/* Gives back what a flight holds. The kernel must be done with it. */
void ork_flight_release(struct ork_context *context, struct ork_flight *flight);

#endif /* ORK_EXEC_ENGINE_H */
