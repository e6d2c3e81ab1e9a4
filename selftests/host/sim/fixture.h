/* SPDX-License-Identifier: GPL-2.0-only */
/* A host with a virtual clock, and jobs that are built and submitted with no checks at all. */
#ifndef SIM_TESTS_FIXTURE_H
#define SIM_TESTS_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/layout.h"
#include "sim/model.h"
#include "sim/sim.h"
#include "ork_npu_program.h"

#define JOB_TASKS 4
#define SEED_BYTE 0xa7
#define CACHED (SIM_MEM_NON_CONTIGUOUS | SIM_MEM_CACHEABLE | SIM_MEM_EXACT_IOVA)

/* Each test has a new simulator, and fails if it leaves a violation unclaimed. */
#define SIM_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_setup, fixture_teardown)
int fixture_setup(void **state);
int fixture_teardown(void **state);

extern struct sim *sim;
extern u64 now;
/* If set, it runs once in the middle of the first sleep that passes this time. */
extern void (*meanwhile)(void);
extern u64 meanwhile_at;

u64 statistic(const char *name);
void command(const char *text);
void reset(void);
/* Exactly one violation has come since the last claim, and its message has @part in it. */
void claim_violation(const char *part);

struct buffer {
	struct sim_mem_create args;
	struct sim_object *object;
	u8 *cpu;
};

/* It lasts until the test ends. */
struct buffer buffer_create(u64 size, u32 flags, int domain);
void buffer_clean(const struct buffer *buffer);
void buffer_invalidate(const struct buffer *buffer);

/* Each core runs the same number of tasks, each with buffers of exactly the size it needs. */
struct task {
	struct ork_program program;
	void *a, *b;
	struct buffer buffers[DRM_ORK_OPERANDS];
	u64 *words;
};

struct job {
	u32 cores, count;
	struct task tasks[3][JOB_TASKS];
	struct buffer programs, descriptors;
	struct sim_submit args;
};

/*
 * With @reuse, a core's tasks come in pairs, of which the second reuses the first's weights.
 * fp16 on several cores has one weight for all.
 */
struct job *job_create(struct ork_program program, u32 cores, u32 count, bool reuse);
struct job *job_single(u32 form, u32 rows, u32 k, u32 n);
/* Seeds the outputs, cleans them and the programs, and submits. */
int job_submit(struct job *job);
/* Wrong cells in all tasks, as the CPU sees them now. */
size_t job_wrong(const struct job *job);
/* Submits, which must succeed, lets every write land, and gives job_wrong(). */
size_t job_run(struct job *job);

size_t task_wrong(const struct task *task);
/* Atoms that still hold the seed, padding included. */
size_t task_missing(const struct task *task);
void task_set(struct task *task, u32 reg, u32 value);

#endif /* SIM_TESTS_FIXTURE_H */
