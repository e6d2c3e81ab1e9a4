/* SPDX-License-Identifier: MIT */
#ifndef ORK_THREADS_CORES_H
#define ORK_THREADS_CORES_H

#include <sched.h>

/*
 * Where threads that wait for each other should run: one on a little core would hold up all. The
 * set is empty if the system does not tell, or if the user has chosen the cores.
 */
void ork_find_big_cores(cpu_set_t *big);

#endif /* ORK_THREADS_CORES_H */
