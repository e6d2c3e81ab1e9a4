/* SPDX-License-Identifier: MIT */
#ifndef ORK_BASE_MEMORY_H
#define ORK_BASE_MEMORY_H

#include <ork/ork.h>

/* Fails with -ENOMEM if @bytes of weights are beyond ork_memory_room(). */
int ork_memory_check(uint64_t bytes, struct ork_error *err);

#endif /* ORK_BASE_MEMORY_H */
