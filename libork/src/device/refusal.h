/* SPDX-License-Identifier: MIT */
#ifndef ORK_SRC_REFUSAL_H
#define ORK_SRC_REFUSAL_H

#include <ork/chain.h>

/* Like ork_fail(), these return @code. @action completes "cannot ...". */

int ork_fail_errno(struct ork_error *err, int code, const char *action);
int ork_fail_refusal(struct ork_error *err, int code, const struct drm_ork_refusal *why,
		     const char *action);
/* For a drain that returned @code, of a chain with @task_count tasks on each core. */
int ork_fail_verdict(struct ork_error *err, int code, const struct ork_job *job,
		     const uint32_t *task_count);

#endif /* ORK_SRC_REFUSAL_H */
