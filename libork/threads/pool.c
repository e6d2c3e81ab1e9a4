// SPDX-License-Identifier: MIT
#include <ork/threads.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "base/util.h"
#include "cores.h"
#include "loop.h"

struct pool {
	struct ork_threads threads;
	pid_t owner;
	uint32_t started;
	pthread_t workers[ORK_MAX_THREADS];
	pthread_mutex_t lock;
	pthread_cond_t wake, left;
	/* Under the lock. */
	struct loop *loop;
	uint32_t inside;
	bool ending;
};

static void *serve(void *arg)
{
	struct pool *pool = arg;

	pthread_mutex_lock(&pool->lock);
	while (!pool->ending) {
		struct loop *loop = pool->loop;

		if (!loop || loop->next >= loop->count) {
			pthread_cond_wait(&pool->wake, &pool->lock);
			continue;
		}
		pool->inside++;
		pthread_mutex_unlock(&pool->lock);
		take_turns(loop);
		pthread_mutex_lock(&pool->lock);
		if (!--pool->inside)
			pthread_cond_signal(&pool->left);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static bool offer(struct pool *pool, struct loop *loop)
{
	bool idle;

	if (pool->owner != getpid())
		return false;
	pthread_mutex_lock(&pool->lock);
	idle = !pool->loop;
	if (idle) {
		pool->loop = loop;
		pthread_cond_broadcast(&pool->wake);
	}
	pthread_mutex_unlock(&pool->lock);
	return idle;
}

static void parallel_for(void *arg, size_t count, void (*work)(void *arg, size_t i), void *work_arg)
{
	struct loop loop = { .work = work, .arg = work_arg, .count = count };
	struct pool *pool = arg;
	bool shared = offer(pool, &loop);

	take_turns(&loop);
	if (!shared)
		return;
	pthread_mutex_lock(&pool->lock);
	while (pool->inside)
		pthread_cond_wait(&pool->left, &pool->lock);
	pool->loop = NULL;
	pthread_mutex_unlock(&pool->lock);
}

static void start(struct pool *pool, uint32_t count)
{
	cpu_set_t big, allowed = { 0 };
	sigset_t all, callers;

	ork_find_big_cores(&big);
	sched_getaffinity(0, sizeof(allowed), &allowed);
	if (!count)
		count = MIN(CPU_COUNT(&big) ?: CPU_COUNT(&allowed), ORK_MAX_THREADS);
	/* The program's signals are for its own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &callers);
	/* A thread that does not start leaves its share to the rest. */
	while (pool->started + 1 < count &&
	       !pthread_create(&pool->workers[pool->started], NULL, serve, pool)) {
		if (CPU_COUNT(&big))
			pthread_setaffinity_np(pool->workers[pool->started], sizeof(big), &big);
		pool->started++;
	}
	pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

int ork_threads_create(uint32_t count, struct ork_threads **threads, struct ork_error *err)
{
	struct pool *pool;

	*threads = NULL;
	if (count > ORK_MAX_THREADS)
		return ork_fail(err, -EINVAL, "%u threads are more than the limit of %u", count,
				ORK_MAX_THREADS);
	pool = malloc(sizeof(*pool));
	if (!pool)
		return ork_out_of_memory(err);
	*pool = (struct pool){ .threads = { parallel_for, pool },
			       .owner = getpid(),
			       .lock = PTHREAD_MUTEX_INITIALIZER,
			       .wake = PTHREAD_COND_INITIALIZER,
			       .left = PTHREAD_COND_INITIALIZER };
	start(pool, count);
	*threads = &pool->threads;
	return 0;
}

void ork_threads_destroy(struct ork_threads *threads)
{
	struct pool *pool = threads ? threads->pool : NULL;

	if (pool && pool->owner == getpid()) {
		pthread_mutex_lock(&pool->lock);
		pool->ending = true;
		pthread_cond_broadcast(&pool->wake);
		pthread_mutex_unlock(&pool->lock);
		while (pool->started)
			pthread_join(pool->workers[--pool->started], NULL);
	}
	free(pool);
}
