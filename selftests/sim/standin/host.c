// SPDX-License-Identifier: GPL-2.0-only
/* The kernel as the simulator's host: one lock, memory, time and the log. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/device.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/mutex.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "standin.h"

#define RELAX_NS (5 * NSEC_PER_MSEC)
/* A board has synced 640 KiB in 46 to 64 us. */
#define CACHE_BYTES_PER_NS 12

static DEFINE_MUTEX(sim_lock);
static struct sim *sim;
static struct device *vendor;
static int power_holds;
static u64 charged_bytes;

static void take(void)
{
	mutex_lock(&sim_lock);
	standin_clock_stop();
}

struct sim *standin_lock(void)
{
	int holds;

	take();
	/* The stand-in takes no runtime-PM reference of its own. */
	holds = vendor ? atomic_read(&vendor->power.usage_count) : 0;
	if (holds != power_holds)
		sim_power_hold(sim, holds - power_holds);
	power_holds = holds;
	return sim;
}

struct sim *standin_lock_vendor(void)
{
	standin_lock();
	if (!vendor)
		sim_violation(sim, "the vendor driver is called after unbinding freed its state");
	return sim;
}

/* The caller spends what its cache maintenance would cost on a board, however it asked for it. */
void standin_unlock(void)
{
	u64 ns = (sim_cache_bytes(sim) - charged_bytes) / CACHE_BYTES_PER_NS;

	charged_bytes += ns * CACHE_BYTES_PER_NS;
	standin_clock_start();
	mutex_unlock(&sim_lock);
	if (ns)
		ndelay(ns);
}

void standin_set_device(struct device *dev)
{
	take();
	vendor = dev;
	standin_unlock();
}

void *sim_host_alloc(u64 bytes)
{
	gfp_t gfp = GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL;
	void *memory;

	standin_clock_start();
	memory = bytes > INT_MAX ? __vmalloc(bytes, gfp) : kvmalloc(bytes, gfp);
	standin_clock_stop();
	return memory;
}

void sim_host_free(void *memory)
{
	standin_clock_start();
	kvfree(memory);
	standin_clock_stop();
}

u64 sim_host_now(void)
{
	return ktime_get_ns();
}

void sim_host_sleep_until(u64 ns)
{
	ktime_t when = ns_to_ktime(ns);

	standin_unlock();
	do
		set_current_state(TASK_UNINTERRUPTIBLE);
	while (schedule_hrtimeout(&when, HRTIMER_MODE_ABS));
	standin_lock();
}

void sim_host_relax(void)
{
	if (standin_clock_stopped_ns() < RELAX_NS)
		return;
	standin_clock_start();
	cond_resched();
	standin_clock_stop();
}

void sim_host_log(const char *line)
{
	pr_err("%s\n", line);
}

int standin_host_init(const struct sim_config *config)
{
	int err = standin_clock_init();

	if (err)
		return err;
	standin_clock_stop();
	sim = sim_create(config);
	standin_clock_start();
	if (sim)
		return 0;
	standin_clock_exit();
	return -ENOMEM;
}

void standin_host_exit(void)
{
	standin_clock_stop();
	sim_destroy(sim);
	standin_clock_start();
	standin_clock_exit();
}
