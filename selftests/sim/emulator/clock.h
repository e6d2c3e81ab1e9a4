/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef EMULATOR_CLOCK_H
#define EMULATOR_CLOCK_H

/*
 * The virtual clock. The threads that have entered it, and one coroutine, take
 * turns as tasks do on a single CPU: one runs until it sleeps or leaves. Time
 * passes only while all of them sleep. A thread that is outside holds up nobody.
 */
#include <stdbool.h>
#include <stdint.h>

#define CLOCK_NEVER UINT64_MAX

/* All the other functions are for a thread that has entered, or for the coroutine. */
void clock_enter(void);
void clock_leave(void);

uint64_t clock_now(void);
void clock_sleep(uint64_t ns);
/* Returns early once *@watch changes, unless that is NULL. */
void clock_sleep_until(uint64_t deadline, const int *watch);

/* @body never returns. It first runs when woken. */
void clock_spawn(void (*body)(void));
bool clock_in_coroutine(void);
/* Ends the coroutine's sleep, if that is one without end. */
void clock_wake(void);
/* Lets time pass until the coroutine has nothing to wait for. */
void clock_settle(void);
/* For a child of fork(): ends the coroutine, and starts again from time 0. */
void clock_forget(void);

#endif /* EMULATOR_CLOCK_H */
