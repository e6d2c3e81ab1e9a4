/* SPDX-License-Identifier: MIT */
/* The device under test. The harness forks for each test, so each has this state to itself. */
#ifndef SELFTESTS_DUT_H
#define SELFTESTS_DUT_H

#include <pthread.h>
#include <sys/types.h>

#include "lib/must.h"
#include "lib/rig.h"
#include "lib/sim.h"
#include "lib/text.h"

#define MS 1000000LL

struct dut {
	int fd;
	uint32_t cores;
	struct drm_ork_query limits;
	bool simulated;
	bool emulated;
	bool shared; /* another program has rknpu open, so nothing may reset the NPU */
	bool scripted; /* simulated and not shared: tests may inject faults and count kicks */
	bool risky; /* tests may unload, suspend or hang this machine */
};

extern struct dut dut;

/* A small program of each form, with no two dimensions alike. */
extern const struct ork_program small[ORK_FORM_COUNT];

void dut_open(void);
/* Closes the file, as a client that dies would: with its chains, buffers and jobs in place. */
void dut_hang_up(void);
/* Whether the test has left no violation, unfired fault, job or memory behind. */
bool dut_close(void);

/* Hangs up, and opens the node again once it is there. */
void dut_reopen(void);

/* Hands a rig over, for dut_close() to free. */
struct rig *dut_keep(struct rig *rig);
/* rig_plan() on the device; kept. */
struct rig *dut_plan(struct ork_program shape, uint32_t cores, uint32_t tasks);
/* The same, ready to run. */
struct rig *dut_rig(struct ork_program shape, uint32_t cores, uint32_t tasks);

/* Makes the test count as another user of the simulated rknpu, or ends that. */
void dut_share(bool shared);

/* The simulator's statistic, or 0 unless @scripted. */
uint64_t dut_stat(const char *name);
/* Submits a job, and returns while it is stuck on the simulated NPU, for a second or so. */
void dut_submit_stuck(struct rig *rig, uint32_t reruns);

/*
 * Starts another process, with a file of its own, that runs @body and exits with its result.
 * It dies with the test.
 */
pid_t dut_spawn(bool (*body)(unsigned int argument), unsigned int argument);
/* Waits for it. Returns its exit status, or minus the signal that killed it. */
int dut_reap(pid_t child);

int64_t now_ns(void);
void sleep_ms(unsigned int ms);
/* Signals each of @threads in turn, with a handler that only counts. */
void start_ticking(const pthread_t *threads, unsigned int count, unsigned int period_ms,
		   int sigaction_flags);
/* Returns the count. */
unsigned int stop_ticking(void);

/* Whether @condition comes true within 20 s. */
#define EVENTUALLY(condition)                                      \
	({                                                         \
		int64_t give_up = now_ns() + 20000 * MS;           \
		bool met;                                          \
		while (!(met = (condition)) && now_ns() < give_up) \
			sleep_ms(2);                               \
		met;                                               \
	})

#endif /* SELFTESTS_DUT_H */
