// SPDX-License-Identifier: MIT
/* A parallel loop with threads of its own. The command makes too few to need a standing pool. */
#include "threads.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/param.h>

struct loop {
	void (*work)(void *arg, size_t i);
	void *arg;
	size_t count;
	atomic_size_t next;
};

static void *take_turns(void *shared)
{
	struct loop *loop = shared;

	for (size_t i = loop->next++; i < loop->count; i = loop->next++)
		loop->work(loop->arg, i);
	return NULL;
}

void threads_for(void *pool, size_t count, void (*work)(void *arg, size_t i), void *arg)
{
	struct loop loop = { .work = work, .arg = arg, .count = count };
	size_t wanted = MIN(*(const uint32_t *)pool, count), started = 0;
	pthread_t others[MAX_THREADS];

	/* A thread that does not start leaves its share to the rest. */
	while (started + 1 < wanted && !pthread_create(&others[started], NULL, take_turns, &loop))
		started++;
	take_turns(&loop);
	while (started)
		pthread_join(others[--started], NULL);
}
