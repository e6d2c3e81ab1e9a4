// SPDX-License-Identifier: GPL-2.0-only
/* Every rate of the estimate is here, or in the simulator. docs/performance.md has the sources. */
#include "cost.h"

#include <math.h>

#include "cache.h"
#include "sim/emulator/clock.h"

#define CYCLES_PER_NS 2.256
/* Bytes a nanosecond: for one core from L3 or DRAM, and also for all four from DRAM. */
#define CPU_RATE 15.1
#define FILL_RATE 29.0
#define STREAM_RATE 20.0
/* For the CPU and the NPU together. */
#define BUS_RATE 28.0

#define NS_PER_MIB(us) ((us)*1000.0 / (1 << 20))
#define CLEAN_NS NS_PER_MIB(147)
#define INVALIDATE_NS NS_PER_MIB(39)
#define INVALIDATE_BESIDE_NPU_NS NS_PER_MIB(74)
#define WAKE_NS 5000
/* No board figure was found for these two. A sync ends in a barrier: one trip to DRAM. */
#define SYSCALL_NS 2000
#define BARRIER_NS 130

bool cost_timed;
struct counts cost_counts;

/* An amount that grows evenly, by @last from @start until @end, to its @total. */
struct flow {
	uint64_t start, end;
	double last, total;
};

/* The NPU's bytes, and the time for which the kernel's worker has the CPU's way to DRAM. */
static struct flow job, worker;

/* A parallel_for. The clock stands still while its items run, one after another. */
static struct pass {
	double *thread; /* the one that has the item in hand */
	double threads[THREADS];
	double memory_ns, sync_ns; /* what no number of threads makes shorter */
	uint64_t bytes;
} * pass;

static void add_to(struct flow *flow, double amount, uint64_t end)
{
	*flow = (struct flow){ clock_now(), end, amount, flow->total + amount };
}

static double so_far(const struct flow *flow)
{
	uint64_t now = clock_now();

	if (now >= flow->end)
		return flow->total;
	return flow->total -
	       flow->last * (double)(flow->end - now) / (double)(flow->end - flow->start);
}

void cost_job(uint64_t bytes, uint64_t end)
{
	add_to(&job, (double)bytes, end);
	cost_counts.npu_bytes += bytes;
	cost_counts.npu_ns += end - job.start;
}

/*
 * Lets @ns pass, in which the CPU moves @bytes that alone would take @memory_ns. If the bus cannot
 * carry those and the NPU's in that time, or the CPU those and the worker's, all wait: that time is
 * added to the total, while the emulator's clock stands still.
 */
static void elapse(double ns, uint64_t bytes, double memory_ns)
{
	static double fraction;
	double npu_bytes = so_far(&job), worker_ns = so_far(&worker), whole, bus_ns, stall;

	fraction = modf(fraction + ns, &whole);
	if (clock_in_coroutine())
		add_to(&worker, memory_ns, clock_now() + (uint64_t)whole);
	clock_sleep((uint64_t)whole);
	bus_ns = (so_far(&job) - npu_bytes + (double)bytes) / BUS_RATE;
	stall = fmin(bus_ns - ns, (double)bytes / BUS_RATE);
	if (!clock_in_coroutine())
		stall = fmax(stall, fmin(so_far(&worker) - worker_ns + memory_ns - ns, memory_ns));
	cost_counts.stall_ns += llround(fmax(stall, 0));
	cost_counts.cpu_bytes += bytes;
}

static void charge(double ns, uint64_t bytes, double memory_ns, double sync_ns)
{
	if (!cost_timed)
		return;
	if (!pass || clock_in_coroutine()) {
		elapse(ns, bytes, memory_ns);
		return;
	}
	*pass->thread += ns;
	pass->bytes += bytes;
	pass->memory_ns += memory_ns;
	pass->sync_ns += sync_ns;
}

void cost_stream(double cycles, size_t size)
{
	struct traffic traffic = cache_take_traffic();
	double dram_ns = (double)traffic.dram / CPU_RATE + (double)size / STREAM_RATE;

	charge(fmax(cycles / CYCLES_PER_NS, (double)traffic.l3 / CPU_RATE + dram_ns),
	       traffic.dram + size, dram_ns, 0);
}

void cost_loop(double cycles)
{
	cost_stream(cycles, 0);
}

void cost_fill(double cycles, const void *start, size_t size)
{
	cache_drop(start, size);
	charge(fmax(cycles / CYCLES_PER_NS, (double)size / FILL_RATE), size,
	       (double)size / FILL_RATE, 0);
}

void cost_sync(const void *start, size_t size, bool invalidate)
{
	double rate = CLEAN_NS;

	if (!cost_timed)
		return;
	if (invalidate) {
		rate = clock_now() < job.end ? INVALIDATE_BESIDE_NPU_NS : INVALIDATE_NS;
		cache_drop(start, size);
	} else {
		cache_clean(start, size);
	}
	cost_counts.synced_bytes += size;
	/* Every core sees each line go by, so together they do no better than one at its best. */
	charge(BARRIER_NS + rate * (double)size, 0, 0, INVALIDATE_NS * (double)size);
}

void cost_syscall(void)
{
	cost_counts.syscalls++;
	charge(SYSCALL_NS, 0, 0, 0);
}

void cost_wake(void)
{
	charge(WAKE_NS, 0, 0, 0);
}

/* Each item goes to the thread that is free first. */
static void parallel_for(void *pool, size_t count, void (*work)(void *arg, size_t i), void *arg)
{
	struct pass this = { 0 };
	double ns;

	(void)pool;
	cost_wake();
	cache_change_core();
	pass = &this;
	for (size_t i = 0; i < count; i++) {
		this.thread = this.threads;
		for (double *t = this.threads; t < this.threads + THREADS; t++)
			this.thread = *t < *this.thread ? t : this.thread;
		work(arg, i);
	}
	pass = NULL;
	cache_change_core();
	ns = fmax(this.memory_ns, this.sync_ns);
	for (size_t t = 0; t < THREADS; t++)
		ns = fmax(ns, this.threads[t]);
	cost_counts.pass_ns += llround(ns);
	charge(ns, this.bytes, this.memory_ns, 0);
}

const struct ork_threads machine_threads = { .parallel_for = parallel_for };

struct counts machine_counts(void)
{
	struct counts counts = cost_counts;

	counts.ns = clock_now() + counts.stall_ns;
	return counts;
}
