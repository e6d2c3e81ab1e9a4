/* SPDX-License-Identifier: MIT */
/* A pool of threads, for a program that has none of its own to give to libork. */
#ifndef ORK_THREADS_H
#define ORK_THREADS_H

#include "ork.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ORK_MAX_THREADS 64

/*
 * @count includes the caller of each loop, and 0 is one for each big core. The others keep to those
 * cores, unless the process has an affinity of its own. While one caller uses the pool, another
 * works alone, and so does the child of a fork().
 */
int ork_threads_create(uint32_t count, struct ork_threads **threads, struct ork_error *err);
void ork_threads_destroy(struct ork_threads *threads);

#ifdef __cplusplus
}
#endif

#endif /* ORK_THREADS_H */
