/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef EMULATOR_CLOCK_H
#define EMULATOR_CLOCK_H

/*
 * The virtual clock, and one coroutine that runs on it beside the caller. Time
 * passes only in sleeps, and a sleep is the only place where the other runs.
 */
#include <stdint.h>

#define CLOCK_NEVER UINT64_MAX

uint64_t clock_now(void);
void clock_sleep(uint64_t ns);
/* Returns early once *@watch changes, unless that is NULL. */
void clock_sleep_until(uint64_t deadline, const int *watch);

/* @body never returns. It first runs when woken. */
void clock_spawn(void (*body)(void));
/* Ends the coroutine's sleep, if that is one without end. */
void clock_wake(void);
/* Lets time pass until the coroutine sleeps without end. */
void clock_settle(void);

#endif /* EMULATOR_CLOCK_H */
