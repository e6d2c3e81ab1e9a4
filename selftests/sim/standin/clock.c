// SPDX-License-Identifier: GPL-2.0-only
/*
 * The guest's clock, which stands still while the simulator computes. So that
 * time counts against no timeout, and under -icount against no benchmark.
 */
#include <clocksource/arm_arch_timer.h>
#include <linux/clocksource.h>
#include <linux/module.h>
#include <linux/spinlock.h>

#include "standin.h"

static DEFINE_RAW_SPINLOCK(clock_lock);
static bool stopped;
static u64 stopped_at, missed;

static u64 clock_read(struct clocksource *source)
{
	unsigned long flags;
	u64 cycles;

	raw_spin_lock_irqsave(&clock_lock, flags);
	cycles = (stopped ? stopped_at : arch_timer_read_counter()) - missed;
	raw_spin_unlock_irqrestore(&clock_lock, flags);
	return cycles;
}

static struct clocksource clock = {
	.name = "ork_sim",
	.rating = 450, /* above the architected timer */
	.read = clock_read,
	.mask = CLOCKSOURCE_MASK(56),
	.flags = CLOCK_SOURCE_IS_CONTINUOUS,
};

/* Interrupts go off too: a timer that is nearly due would fire without end. */
void standin_clock_stop(void)
{
	local_irq_disable();
	raw_spin_lock(&clock_lock);
	stopped_at = arch_timer_read_counter();
	stopped = true;
	raw_spin_unlock(&clock_lock);
}

void standin_clock_start(void)
{
	raw_spin_lock(&clock_lock);
	missed += arch_timer_read_counter() - stopped_at;
	stopped = false;
	raw_spin_unlock(&clock_lock);
	local_irq_enable();
}

static u64 to_ns(u64 cycles)
{
	return mul_u64_u32_shr(cycles, clock.mult, clock.shift);
}

u64 standin_clock_stopped_ns(void)
{
	return to_ns(arch_timer_read_counter() - stopped_at);
}

u64 standin_clock_missed_ns(void)
{
	return to_ns(missed);
}

int standin_clock_init(void)
{
	return clocksource_register_hz(&clock, arch_timer_get_cntfrq());
}

void standin_clock_exit(void)
{
	clocksource_unregister(&clock);
}
