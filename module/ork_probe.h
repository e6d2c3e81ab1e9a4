/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_PROBE_H
#define ORK_PROBE_H

#include <linux/types.h>

#include "ork_chain.h"
#include "ork_mem.h"

struct ork_drain;

/* A tiny job of the module's own, on cores 0 to n. */
struct ork_probe {
	struct ork_kchain *chain;
	struct ork_mem mem;
	struct ork_binding bindings[2];
};

/* All need hw_lock. */
int ork_probe_init(struct ork_probe *probe, struct ork_dev *odev, u32 space, u32 cores);
void ork_probe_fini(struct ork_probe *probe);
void ork_probe_arm(struct ork_probe *probe, struct ork_drain *drain);
bool ork_probe_is_right(const struct ork_probe *probe);

#endif /* ORK_PROBE_H */
