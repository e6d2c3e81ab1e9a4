// SPDX-License-Identifier: GPL-2.0-only
/*
 * The guest's clock, which stands still while the simulator computes. So that
 * time counts against no timeout, and under -icount against no benchmark.
 */
#include <clocksource/arm_arch_timer.h>
#include <linux/atomic.h>
#include <linux/clocksource.h>
#include <linux/module.h>

#include "standin.h"

/*
 * Readers take no lock: QEMU's threads sleep inside a read of the counter, and
 * the other CPU would spin meanwhile. The simulator's lock orders the writers.
 */
static bool stopped;
static u64 stopped_at, missed;
static atomic64_t latest;

/* A reader that races with a stop comes out early, and the clock must not go back. */
static u64 advance_to(s64 cycles)
{
	s64 old = atomic64_read(&latest);

	while (cycles > old && !atomic64_try_cmpxchg(&latest, &old, cycles))
		;
	return max(cycles, old);
}

static u64 clock_read(struct clocksource *source)
{
	u64 cycles = arch_timer_read_counter();

	/* The counter first, or a whole stop could pass unseen between the two. */
	smp_mb();
	/* Pairs with standin_clock_start(). */
	return advance_to(smp_load_acquire(&stopped) ? 0 : cycles - READ_ONCE(missed));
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
	/* Pairs with clock_read(): nobody is given a time beyond stopped_at. */
	smp_store_mb(stopped, true);
	stopped_at = arch_timer_read_counter();
	advance_to(stopped_at - missed);
}

void standin_clock_start(void)
{
	WRITE_ONCE(missed, missed + arch_timer_read_counter() - stopped_at);
	/* Whoever sees the clock running sees what it missed. */
	smp_store_release(&stopped, false);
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
