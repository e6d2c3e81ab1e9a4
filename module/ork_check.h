/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_CHECK_H
#define ORK_CHECK_H

#include <linux/types.h>

#include "ork_npu_program.h"

/* Whether the ORK_PROGRAM_WORDS at @words may run. Fills in @program, or else @why. */
bool ork_check(const u64 *words, struct ork_program *program, struct drm_ork_refusal *why);

#endif /* ORK_CHECK_H */
