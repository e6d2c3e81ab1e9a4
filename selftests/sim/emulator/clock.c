// SPDX-License-Identifier: GPL-2.0-only
#include "clock.h"

#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <ucontext.h>

#include "list.h"

#define SETTLE_STEP_NS 1000000

struct sleep {
	uint64_t deadline;
	const int *watch;
	int was;
};

struct sleeper {
	struct list_head link;
	struct sleep sleep;
	pthread_cond_t turn;
};

static pthread_mutex_t cpu = PTHREAD_MUTEX_INITIALIZER;
static _Atomic unsigned int arriving;
static struct list_head sleepers = { &sleepers, &sleepers };
static uint64_t now;

/* A coroutine and not a thread, so that a program with one thread runs the same every time. */
static ucontext_t caller, coroutine;
static char stack[1 << 20];
static bool in_coroutine;
static struct sleep coroutine_sleep = { .deadline = CLOCK_NEVER };

void clock_enter(void)
{
	arriving++;
	pthread_mutex_lock(&cpu);
	arriving--;
}

/* Any sleeper can move the clock on, but one of them has to. */
void clock_leave(void)
{
	if (!list_empty(&sleepers))
		pthread_cond_signal(&list_first_entry(&sleepers, struct sleeper, link)->turn);
	pthread_mutex_unlock(&cpu);
}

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

static bool changed(const struct sleep *sleep)
{
	return sleep->watch && *sleep->watch != sleep->was;
}

static bool is_over(const struct sleep *sleep)
{
	return sleep->deadline <= now || changed(sleep);
}

/* At any one time, the coroutine runs before the threads whose deadline it is. */
static bool may_wake(const struct sleeper *sleeper)
{
	return changed(&sleeper->sleep) || (is_over(&sleeper->sleep) && !is_over(&coroutine_sleep));
}

static struct sleeper *first_to_wake(void)
{
	struct sleeper *sleeper;

	list_for_each_entry(sleeper, &sleepers, link)
	{
		if (may_wake(sleeper))
			return sleeper;
	}
	return NULL;
}

/* Runs the coroutine, or else moves the clock to the next deadline. */
static void step(void)
{
	uint64_t next = coroutine_sleep.deadline;
	struct sleeper *sleeper;

	if (is_over(&coroutine_sleep)) {
		switch_over();
		return;
	}
	list_for_each_entry(sleeper, &sleepers, link)
	{
		if (sleeper->sleep.deadline < next)
			next = sleeper->sleep.deadline;
	}
	if (next == CLOCK_NEVER)
		errx(125, "deadlock: every task in the emulated kernel waits for another");
	now = next;
}

/* Not a point of cancellation, since no ioctl is. */
static void wait_for_turn(struct sleeper *self)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_cond_wait(&self->turn, &cpu);
	pthread_setcancelstate(state, NULL);
}

static void sleep_in_thread(struct sleep sleep)
{
	struct sleeper self = { .sleep = sleep, .turn = PTHREAD_COND_INITIALIZER };
	/* Once for each step, so that a stream of calls cannot stop the clock. */
	bool gave_way = false;

	list_add_tail(&self.link, &sleepers);
	for (struct sleeper *first; (first = first_to_wake()) != &self;) {
		if (first) {
			pthread_cond_signal(&first->turn);
			wait_for_turn(&self);
		} else if (arriving && !gave_way) {
			gave_way = true;
			wait_for_turn(&self);
		} else {
			gave_way = false;
			step();
		}
	}
	list_del(&self.link);
	pthread_cond_destroy(&self.turn);
}

void clock_sleep_until(uint64_t deadline, const int *watch)
{
	struct sleep sleep = { deadline, watch, watch ? *watch : 0 };

	if (in_coroutine) {
		coroutine_sleep = sleep;
		switch_over();
	} else {
		sleep_in_thread(sleep);
	}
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

bool clock_in_coroutine(void)
{
	return in_coroutine;
}

void clock_wake(void)
{
	if (coroutine_sleep.deadline == CLOCK_NEVER)
		coroutine_sleep.deadline = now;
}

void clock_settle(void)
{
	while (coroutine_sleep.deadline != CLOCK_NEVER || coroutine_sleep.watch) {
		if (coroutine_sleep.watch)
			clock_sleep(SETTLE_STEP_NS);
		else
			clock_sleep_until(coroutine_sleep.deadline, NULL);
	}
}

void clock_forget(void)
{
	coroutine_sleep = (struct sleep){ .deadline = CLOCK_NEVER };
	now = 0;
}
