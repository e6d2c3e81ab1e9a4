/* SPDX-License-Identifier: MIT */
#ifndef ORK_TOOLS_THREADS_H
#define ORK_TOOLS_THREADS_H

#include <stddef.h>

#define MAX_THREADS 64

/* For struct ork_threads. @pool points to a uint32_t: how many threads, the caller's included. */
void threads_for(void *pool, size_t count, void (*work)(void *arg, size_t i), void *arg);

#endif /* ORK_TOOLS_THREADS_H */
