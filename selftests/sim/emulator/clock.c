// SPDX-License-Identifier: GPL-2.0-only
#include "clock.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <ucontext.h>

/* A coroutine and not a thread, so that it survives fork() and runs are repeatable. */
static ucontext_t caller, coroutine;
static char stack[1 << 20];
static bool in_coroutine;
static uint64_t now, wakes_at = CLOCK_NEVER;

uint64_t clock_now(void)
{
	return now;
}

/* Not swapcontext(), at which AddressSanitizer prints a warning. */
static void switch_over(void)
{
	volatile bool resumed = false;

	getcontext(in_coroutine ? &coroutine : &caller);
	if (resumed)
		return;
	resumed = true;
	in_coroutine = !in_coroutine;
	setcontext(in_coroutine ? &coroutine : &caller);
}

static void resume_coroutine(void)
{
	if (now < wakes_at)
		now = wakes_at;
	switch_over();
}

void clock_sleep_until(uint64_t deadline, const int *watch)
{
	int was = watch ? *watch : 0;

	if (in_coroutine) {
		wakes_at = deadline;
		switch_over();
		return;
	}
	while (wakes_at <= deadline && wakes_at != CLOCK_NEVER) {
		resume_coroutine();
		if (watch && *watch != was)
			return;
	}
	if (now < deadline)
		now = deadline;
}

void clock_sleep(uint64_t ns)
{
	clock_sleep_until(now + ns, NULL);
}

void clock_spawn(void (*body)(void))
{
	getcontext(&coroutine);
	coroutine.uc_stack.ss_sp = stack;
	coroutine.uc_stack.ss_size = sizeof(stack);
	sigfillset(&coroutine.uc_sigmask);
	makecontext(&coroutine, body, 0);
}

void clock_wake(void)
{
	if (wakes_at == CLOCK_NEVER)
		wakes_at = now;
}

void clock_settle(void)
{
	while (wakes_at != CLOCK_NEVER)
		resume_coroutine();
}
