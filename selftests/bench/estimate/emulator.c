// SPDX-License-Identifier: GPL-2.0-only
/*
 * The machine of the estimate: the emulator, linked in so that its calls can be charged for. The
 * program has one thread, which may therefore use the clock without entering it.
 */
#include "sim/emulator/kernel.h"

#include <stdio.h>
#include <sys/mman.h>

#include "cache.h"
#include "cost.h"
#include "ork_job.h"
#include "ork_mem.h"
#include "ork_queue.h"
#include "ork_rknpu.h"
#include "ork_wait.h"
#include "sim/emulator/board.h"
#include "sim/emulator/node.h"
#include "sim/sim.h"
#include "wrap.h"

const bool machine_is_estimate = true;

/* What machine_start() has given the emulator's worker to do. */
static struct {
	void (*work)(void *arg);
	void *arg;
	int busy;
} errand;

void machine_open(void)
{
	printf("ESTIMATE for libork %s on an RK3588 with %d threads. No figure here is measured.\n",
	       ork_version(), THREADS);
	/* Three arms give the NPU the same sums to do. */
	sim_command(board_sim(), "recall-mib 1024");
}

void machine_set_timed(bool timed)
{
	cost_timed = timed;
	cache_empty();
}

WRAP(int, node_ioctl, (struct node * node, unsigned int request, void *args))
{
	cost_syscall();
	return __real_node_ioctl(node, request, args);
}

WRAP(int, node_mmap,
     (struct node * node, size_t size, int protection, int flags, off_t offset, void **address))
{
	cost_syscall();
	return __real_node_mmap(node, size, protection, flags, offset, address);
}

/* How the emulator gives a client its view of a buffer. */
WRAP(void *, mremap, (void *original, size_t old_size, size_t size, int flags, ...))
{
	void *view = __real_mremap(original, old_size, size, flags);

	if (view != MAP_FAILED)
		cache_alias(view, original, size);
	return view;
}

WRAP(void, node_unmapped, (const void *address, size_t size))
{
	cache_unalias(address);
	__real_node_unmapped(address, size);
}

WRAP(void, ork_mem_clean, (const struct ork_mem *mem, size_t offset, size_t size))
{
	__real_ork_mem_clean(mem, offset, size);
	cost_sync(mem->cpu + offset, size, false);
}

WRAP(void, ork_mem_invalidate, (const struct ork_mem *mem, size_t offset, size_t size))
{
	__real_ork_mem_invalidate(mem, offset, size);
	cost_sync(mem->cpu + offset, size, true);
}

static u64 turn_began, longest_turn;

WRAP(int, ork_rknpu_close_gate, (struct ork_dev * odev, u32 space, u32 timeout_ms))
{
	turn_began = clock_now();
	return __real_ork_rknpu_close_gate(odev, space, timeout_ms);
}

WRAP(void, ork_rknpu_open_gate, (struct ork_dev * odev, u32 state))
{
	if (cost_timed)
		longest_turn = max(longest_turn, clock_now() - turn_began);
	__real_ork_rknpu_open_gate(odev, state);
}

uint64_t machine_take_longest_turn(void)
{
	return xchg(&longest_turn, 0);
}

WRAP(int, ork_worker_wait, (struct ork_kjob * job, u64 ns))
{
	bool sleeps = job->verdict == ORK_RUNNING;
	int ret = __real_ork_worker_wait(job, ns);

	if (sleeps)
		cost_wake();
	return ret;
}

WRAP(bool, ork_queue_has_work, (struct ork_dev * odev))
{
	return errand.busy || __real_ork_queue_has_work(odev);
}

WRAP(void, ork_queue_work, (struct ork_dev * odev))
{
	static u64 last_ended;

	/* A worker that goes from job to job has not slept. */
	if (clock_now() > last_ended + NSEC_PER_USEC)
		cost_wake();
	if (errand.busy)
		errand.work(errand.arg);
	else
		__real_ork_queue_work(odev);
	errand.busy = false;
	last_ended = clock_now();
}

void machine_start(void (*work)(void *arg), void *arg)
{
	errand.work = work;
	errand.arg = arg;
	errand.busy = true;
	clock_wake();
}

void machine_join(void)
{
	if (!errand.busy)
		return;
	clock_sleep_until(CLOCK_NEVER, &errand.busy);
	cost_wake();
}
