/* SPDX-License-Identifier: MIT */
/* One parallel_for, whose items go to whichever thread is free. */
#ifndef ORK_THREADS_LOOP_H
#define ORK_THREADS_LOOP_H

#include <stddef.h>

struct loop {
	void (*work)(void *arg, size_t i);
	void *arg;
	size_t count;
	_Atomic size_t next;
};

static inline void take_turns(struct loop *loop)
{
	for (size_t i = loop->next++; i < loop->count; i = loop->next++)
		loop->work(loop->arg, i);
}

#endif /* ORK_THREADS_LOOP_H */
