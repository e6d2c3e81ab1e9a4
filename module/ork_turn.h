/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_TURN_H
#define ORK_TURN_H

#include <linux/types.h>

/* A neighbour's call can last for three of RKNN's 6 s timeouts, after 6 s for its space. */
#define ORK_PATIENCE_MS		30000

struct ork_dev;

/* All need hw_lock. A turn may begin within one in the same space. */
int ork_turn_begin(struct ork_dev *odev, u32 space, u32 timeout_ms);
void ork_turn_end(struct ork_dev *odev);
bool ork_turn_retry(struct ork_dev *odev, u64 since_ns, u32 patience_ms);

#endif /* ORK_TURN_H */
