// SPDX-License-Identifier: MIT
/* Under the emulator, threads and fork() meet the device much as they meet the kernel's. */
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "lib/must.h"
#include "lib/rig.h"
#include "lib/sim.h"

#define THREADS 4
/* A bound on loops that end as soon as another thread has had its turn. */
#define PATIENCE 200000

struct caller {
	pthread_t thread;
	struct rig *rig;
	unsigned int flags;
	_Atomic int runs_left;
	int failures;
};

static struct rig *small_rig(int fd)
{
	struct ork_program shape = { .form = ORK_FORM_I8, .rows = 4, .k = 64, .n = 64 };

	return rig_build(rig_plan(fd, shape, 3, 2));
}

static void *run_jobs(void *argument)
{
	struct caller *caller = argument;
	struct rig *rig = caller->rig;

	while (caller->runs_left-- > 0) {
		rig_refresh(rig, DRM_ORK_ACTIVATION);
		caller->failures += rig_submit(rig, caller->flags, RIG_ALL_RERUNS) ||
				    (!caller->flags && rig_wait(rig)) || !rig_exact(rig);
	}
	return NULL;
}

static void start(struct caller *caller, int fd, unsigned int flags, int runs)
{
	*caller = (struct caller){ .rig = small_rig(fd), .flags = flags, .runs_left = runs };
	MUST(!pthread_create(&caller->thread, NULL, run_jobs, caller));
}

static void finish(struct caller *caller)
{
	MUST(!pthread_join(caller->thread, NULL));
	rig_free(caller->rig);
	assert_int_equal(caller->failures, 0);
}

/* Each job begins and ends within one ioctl, so only a call beside that one can see it. */
static void a_call_runs_while_another_sleeps(void **state)
{
	struct caller caller;
	bool seen = false;
	int fd = npu_open();

	start(&caller, fd, DRM_ORK_SUBMIT_DRAIN, PATIENCE);
	while (!seen && caller.runs_left > 0)
		seen = npu_query(fd).jobs_pending;
	caller.runs_left = 0;
	finish(&caller);
	close(fd);
	assert_true(seen);
}

static void threads_share_a_descriptor_through_faults(void **state)
{
	uint64_t fired = sim_stat("faults_fired");
	struct caller callers[THREADS];
	int fd = npu_open();

	sim_command("fault random seed=1 rate=5 kinds=drop,late,hole");
	for (int i = 0; i < THREADS; i++)
		start(&callers[i], fd, i % 2 ? DRM_ORK_SUBMIT_DRAIN : 0, 100);
	for (int i = 0; i < THREADS; i++)
		finish(&callers[i]);
	sim_command("clear");
	close(fd);
	assert_true(sim_stat("faults_fired") > fired);
	assert_int_equal(sim_stat("objects"), 0);
}

static void *wait_until_readable(void *descriptor)
{
	MUST(poll(descriptor, 1, 60000) == 1);
	return NULL;
}

static void poll_sees_a_job_that_comes_later(void **state)
{
	struct pollfd descriptor = { .fd = npu_open(), .events = POLLIN };
	struct rig *rig = small_rig(descriptor.fd);
	pthread_t poller;

	MUST(!pthread_create(&poller, NULL, wait_until_readable, &descriptor));
	usleep(20000);
	assert_int_equal(rig_submit(rig, 0, 0), 0);
	MUST(!pthread_join(poller, NULL));
	assert_int_equal(rig_drain(rig, 0, 0), 0);
	rig_free(rig);
	close(descriptor.fd);
}

static bool child_works(int inherited)
{
	struct rig *rig = small_rig(npu_open());

	close(inherited);
	return !rig_run(rig, 0) && rig_exact(rig) && sim_stat("kicks") < 20;
}

static void a_child_gets_its_own_board(void **state)
{
	struct caller callers[2];
	int fd = npu_open(), status;

	start(&callers[0], fd, 0, PATIENCE);
	start(&callers[1], fd, DRM_ORK_SUBMIT_DRAIN, PATIENCE);
	for (int i = 0; i < 10; i++) {
		pid_t child = fork();

		if (!child)
			_exit(!child_works(fd));
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, 0);
	}
	for (int i = 0; i < 2; i++) {
		callers[i].runs_left = 0;
		finish(&callers[i]);
	}
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_runs_while_another_sleeps),
		cmocka_unit_test(threads_share_a_descriptor_through_faults),
		cmocka_unit_test(poll_sees_a_job_that_comes_later),
		cmocka_unit_test(a_child_gets_its_own_board),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
