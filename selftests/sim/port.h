/* SPDX-License-Identifier: GPL-2.0-only */
/* What the simulator takes from its C environment. */
#ifndef SIM_PORT_H
#define SIM_PORT_H

#ifdef __KERNEL__
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/string.h>
#else
#include <errno.h>
#include <linux/types.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef __u8 u8;
typedef __s8 s8;
typedef __u16 u16;
typedef __s16 s16;
typedef __u32 u32;
typedef __s32 s32;
typedef __u64 u64;
typedef __s64 s64;
#endif

#define SIM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SIM_US 1000ULL
#define SIM_MS 1000000ULL
#define SIM_NEVER (~0ULL)

static inline u64 sim_min(u64 a, u64 b)
{
	return a < b ? a : b;
}

static inline u64 sim_max(u64 a, u64 b)
{
	return a > b ? a : b;
}

static inline u64 sim_div_up(u64 a, u64 b)
{
	return (a + b - 1) / b;
}

/* A well-mixed function of @x, from which all the simulator's chance comes. */
static inline u64 sim_mix(u64 x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
	x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
	return x ^ x >> 31;
}

static inline u32 sim_random(u64 *state, u32 below)
{
	*state += 0x9e3779b97f4a7c15ULL;
	return sim_mix(*state) % below;
}

#endif /* SIM_PORT_H */
