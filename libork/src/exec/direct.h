/* SPDX-License-Identifier: MIT */
/* A direct job is one whose operands the caller lays out, and whose results it checks. */
#ifndef ORK_EXEC_DIRECT_H
#define ORK_EXEC_DIRECT_H

#include "exec/run.h"

#define ORK_DIRECT_PROGRAMS 32

struct ork_direct_job {
	/* The caller's. The programs have one form, and their operands the slots of their names. */
	struct ork_program programs[ORK_DIRECT_PROGRAMS];
	uint32_t count;
	struct drm_ork_binding bindings[DRM_ORK_OPERANDS];

	struct ork_cached *cached; /* NULL unless the kernel has the job */
	struct ork_job kernel;
	struct drm_ork_count counts[ORK_DIRECT_PROGRAMS];
};

int ork_direct_submit(struct ork_run *run, struct ork_direct_job *job);
/*
 * Waits for the job, and calls @take, which says whether the results were right. If not, both
 * happen again for as long as the run recovers.
 */
int ork_direct_complete(struct ork_run *run, struct ork_direct_job *job, bool (*take)(void *arg),
			void *arg);
/* For a run that has failed. The job may have been completed, or only zeroed. */
void ork_direct_abandon(struct ork_run *run, struct ork_direct_job *job);

#endif /* ORK_EXEC_DIRECT_H */
