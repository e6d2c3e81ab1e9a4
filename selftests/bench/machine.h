/* SPDX-License-Identifier: GPL-2.0-only */
/* What the arms run on: board.c is an RK3588, and estimate/ is a model of one. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

#include <stdbool.h>

#include <ork/ork.h>

#include "sim/rknpu.h"

#define THREADS 4

/* Totals so far. A board knows only the first. */
struct counts {
	uint64_t ns;
	uint64_t syscalls;
	uint64_t programs;
	uint64_t npu_bytes;
	uint64_t cpu_bytes; /* to and from DRAM */
	uint64_t synced_bytes;
	uint64_t pass_ns; /* in parallel loops */
	uint64_t stall_ns; /* lost because others were using the memory too */
	uint64_t npu_ns;
};

extern const bool machine_is_estimate;
extern const struct ork_threads machine_threads;

/* Prints what the figures will be of. */
void machine_open(void);
struct counts machine_counts(void);
/* While calls are timed the estimate counts their arithmetic, and does not do it. */
void machine_set_timed(bool timed);
/* The longest that timed calls have kept neighbours out since the last ask. 0 on a board. */
uint64_t machine_take_longest_turn(void);
/* Prints the figures that come from plans alone, if this machine has them. */
void machine_report_plans(void);

/* The kernel's loops over whole lines, for an arm that seeds its output itself. */
void machine_seed(void *start, size_t size, uint64_t seed);
size_t machine_landed(const void *start, size_t size, uint64_t seed);

/*
 * The peer has the NPU write fp16 sums in fp16, a form that we neither simulate nor risk on a
 * board. So from now on the estimate charges for half the bytes of these. A board takes no notice.
 */
void machine_halve_sums(const void *start, size_t size);

/* The vendor's driver. ork_npu runs no batched int4 while it is open. */
void rknpu_open(void);
void rknpu_close(void);
/* Each returns NULL or false if the driver reports a failure. */
void *rknpu_create(struct sim_mem_create *args);
void rknpu_destroy(const struct sim_mem_create *created, void *data);
bool rknpu_sync(const struct sim_mem_sync *args, const void *data);
bool rknpu_reset(void);
bool rknpu_submit(struct sim_submit *args);
/* Has a thread that sleeps otherwise call @work, beside the caller. */
void machine_start(void (*work)(void *arg), void *arg);
void machine_join(void);

#endif /* BENCH_MACHINE_H */
