// SPDX-License-Identifier: MIT
/* Usage: misbehave fork|race|vfork. Does what the emulator has to notice, or in the last, allow. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/must.h"
#include "lib/npu.h"

static int fd;
static volatile int unguarded;
static atomic_bool done;

static void *write_then_call(void *unused)
{
	unguarded++;
	npu_query(fd);
	atomic_store_explicit(&done, true, memory_order_relaxed);
	return unused;
}

/* Nothing orders the two writes but the ioctls between them. */
static void race(void)
{
	pthread_t thread;

	MUST(!pthread_create(&thread, NULL, write_then_call, NULL));
	while (!atomic_load_explicit(&done, memory_order_relaxed))
		usleep(1000);
	npu_query(fd);
	unguarded++;
	MUST(!pthread_join(thread, NULL));
}

/* As Python's subprocess does. */
static void close_in_vfork(void)
{
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	if (!vfork())
		_exit(close(fd));
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	npu_query(fd);
}

int main(int argc, char **argv)
{
	fd = npu_open();
	MUST(fd >= 0 && argc == 2);
	if (strcmp(argv[1], "race") == 0)
		race();
	else if (strcmp(argv[1], "vfork") == 0)
		close_in_vfork();
	else if (fork())
		wait(NULL);
	else
		_exit(npu_chain_destroy(fd, 1));
	return 0;
}
