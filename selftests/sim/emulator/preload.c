// SPDX-License-Identifier: GPL-2.0-only
/* The C library functions through which a program meets the emulated device. */
#undef _FORTIFY_SOURCE

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <unistd.h>

#include "sim/sim.h"
#include "board.h"
#include "clock.h"
#include "node.h"
#include "tsan.h"

#define NODE_PATH "/dev/dri/renderD128"
#define CONTROL_PATH "/dev/ork_sim"
/* So that what libork learns here is never taken for the real board's. */
#define MODEL_PATH "/proc/device-tree/model"

#define NEXT(function)                                      \
	({                                                  \
		static void *_Atomic next;                  \
		if (!next)                                  \
			next = dlsym(RTLD_NEXT, #function); \
		(__typeof__(function) *)next;               \
	})

/* Each call holds it shared, and fork() alone: a child could not finish another thread's call. */
static pthread_rwlock_t calls = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
/* Set while this thread is in the emulator, whose own calls go straight on. */
static __thread __attribute__((tls_model("initial-exec"))) bool inside;
static _Atomic bool in_use;
/* Not the child of a vfork(), which has our memory, but descriptors of its own. */
static pid_t owner;
/* The descriptors that write to CONTROL_PATH. */
static _Atomic bool is_control[FD_SETSIZE];
/* The threads that are blocked in poll() or its like. */
static _Atomic unsigned int pollers;

/* A program that never opens the device never takes a lock. */
static bool enter(void)
{
	if (inside || !in_use)
		return false;
	inside = true;
	tsan_look_away();
	pthread_rwlock_rdlock(&calls);
	clock_enter();
	return true;
}

/* Returns @ret as the C library would. */
static int leave(int ret)
{
	int saved = errno;

	/* A job that was just queued starts, and runs beside the program. */
	clock_sleep(0);
	/* The virtual clock stands still in a real wait, so the device does its work now. */
	if (pollers)
		clock_settle();
	node_update_readiness();
	board_report();
	clock_leave();
	pthread_rwlock_unlock(&calls);
	tsan_look_again();
	inside = false;
	errno = ret < 0 ? -ret : saved;
	return ret < 0 ? -1 : ret;
}

static void before_fork(void)
{
	pthread_rwlock_wrlock(&calls);
}

static void after_fork_in_parent(void)
{
	pthread_rwlock_unlock(&calls);
}

/* Two processes cannot drive one simulator, so the child gets a board of its own. */
static void after_fork_in_child(void)
{
	/* Only the parent's thread could unlock it. */
	calls = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
	pollers = 0;
	owner = getpid();
	node_forget();
	board_forget();
	clock_forget();
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
	owner = getpid();
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static int open_text(const char *text, size_t size)
{
	int fd = memfd_create("ork-emulate", MFD_CLOEXEC);

	return fd < 0 || pwrite(fd, text, size, 0) < 0 ? -errno : fd;
}

static int open_ours(const char *path, int flags)
{
	char text[SIM_STATS_BYTES];
	int fd;

	if (!strcmp(path, NODE_PATH))
		return node_open(flags);
	if (!strcmp(path, MODEL_PATH))
		return open_text(text, 1 + snprintf(text, sizeof(text), "ork-emulate (%s)",
						    sim_board_name(board_sim())));
	fd = open_text(text, sim_stats(board_sim(), text));
	if (fd >= 0 && fd < FD_SETSIZE)
		is_control[fd] = (flags & O_ACCMODE) != O_RDONLY;
	return fd;
}

static bool is_ours(const char *path)
{
	return !strcmp(path, NODE_PATH) || !strcmp(path, CONTROL_PATH) || !strcmp(path, MODEL_PATH);
}

/* On a board, a program that searches for the NPU must not come upon the real one first. */
static bool is_real_npu(const char *path)
{
	static const char folder[] = "/dev/dri/";
	char sysfs[128];

	if (strncmp(path, folder, sizeof(folder) - 1) != 0)
		return false;
	snprintf(sysfs, sizeof(sysfs), "/sys/bus/platform/devices/ork_npu/drm/%s",
		 path + sizeof(folder) - 1);
	return path[sizeof(folder) - 1] == 'r' && !access(sysfs, F_OK);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

int open(const char *path, int flags, ...)
{
	mode_t mode = 0;
	va_list args;

	if (!inside && is_ours(path)) {
		in_use = true;
		enter();
		return leave(open_ours(path, flags));
	}
	if (is_real_npu(path)) {
		errno = ENOENT;
		return -1;
	}
	va_start(args, flags);
	if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE)
		mode = va_arg(args, mode_t);
	va_end(args);
	return NEXT(open)(path, flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

FILE *fopen(const char *path, const char *mode)
{
	if (is_ours(path) && *mode == 'r')
		return fdopen(open(path, O_RDONLY), mode);
	return NEXT(fopen)(path, mode);
}

FILE *fopen64(const char *path, const char *mode) __attribute__((alias("fopen")));

ssize_t write(int fd, const void *data, size_t size)
{
	char command[256];
	int ret;

	if (fd < 0 || fd >= FD_SETSIZE || !is_control[fd] || !enter())
		return NEXT(write)(fd, data, size);
	if (size >= sizeof(command))
		return leave(-EINVAL);
	memcpy(command, data, size);
	command[size] = '\0';
	ret = sim_command(board_sim(), command);
	return leave(ret ? ret : (int)size);
}

int close(int fd)
{
	if (getpid() == owner && enter()) {
		struct node *node = node_find(fd);

		if (node)
			node_close(node);
		if (fd >= 0 && fd < FD_SETSIZE)
			is_control[fd] = false;
		leave(0);
	}
	return NEXT(close)(fd);
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	void *data;

	va_start(args, request);
	data = va_arg(args, void *);
	va_end(args);
	if (enter()) {
		struct node *node = node_find(fd);

		if (node)
			return leave(node_ioctl(node, request, data));
		leave(0);
	}
	return NEXT(ioctl)(fd, request, data);
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (fd >= 0 && enter()) {
		struct node *node = node_find(fd);

		if (leave(node ? node_mmap(node, size, protection, flags, offset, &address) : 0))
			return MAP_FAILED;
		if (node)
			return address;
	}
	return NEXT(mmap)(address, size, protection, flags, fd, offset);
}

void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
	__attribute__((alias("mmap")));

int munmap(void *address, size_t size)
{
	if (enter()) {
		node_unmapped(address, size);
		leave(0);
	}
	return NEXT(munmap)(address, size);
}

int mprotect(void *address, size_t size, int protection)
{
	if (protection & PROT_WRITE && enter() &&
	    leave(node_is_read_only(address, size) ? -EACCES : 0))
		return -1;
	return NEXT(mprotect)(address, size, protection);
}

static void before_wait(bool blocks)
{
	pollers += blocks;
	if (!enter())
		return;
	if (!blocks)
		node_idle();
	leave(0);
}

static int after_wait(bool blocks, int ret)
{
	pollers -= blocks;
	return ret;
}

int poll(struct pollfd *fds, nfds_t count, int timeout)
{
	before_wait(timeout);
	return after_wait(timeout, NEXT(poll)(fds, count, timeout));
}

int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
{
	before_wait(true);
	return after_wait(true, NEXT(ppoll)(fds, count, timeout, mask));
}

int select(int count, fd_set *read, fd_set *written, fd_set *failed, struct timeval *timeout)
{
	before_wait(true);
	return after_wait(true, NEXT(select)(count, read, written, failed, timeout));
}

int epoll_wait(int fd, struct epoll_event *events, int count, int timeout)
{
	before_wait(timeout);
	return after_wait(timeout, NEXT(epoll_wait)(fd, events, count, timeout));
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
