/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ORK_DUMP_H
#define ORK_DUMP_H

struct ork_krun;

void ork_dump(struct ork_krun *run);

#endif /* ORK_DUMP_H */
