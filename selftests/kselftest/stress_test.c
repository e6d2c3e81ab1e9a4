// SPDX-License-Identifier: MIT
/* Many clients at once, under signals, while others are killed in mid-job. */
#include <pthread.h>
#include <signal.h>

#include "fixture.h"

#define PROCESSES 4
#define THREADS 4
#define KILLS 100
#define MIN_ROUNDS 6

/* Shared by all the processes. */
static struct {
	_Atomic bool stop;
	_Atomic unsigned int jobs;
	_Atomic bool victim_is_busy;
} * shared;

/* Batched int4 costs two resets, so only the first thread's first round takes it. */
static void *work(void *argument)
{
	uintptr_t thread = (uintptr_t)argument;
	struct rng rng = { thread + 1 };

	for (unsigned int round = 0; round < MIN_ROUNDS || !shared->stop; round++) {
		uint32_t form =
			thread % THREADS || round ? rng_range(&rng, 0, 2) : ORK_FORM_I4_BATCH;
		struct rig *rig = rig_plan(dut.fd, small[form], rng_range(&rng, 1, dut.cores),
					   rng_range(&rng, 1, 3));

		rig->rng.state = rng_next(&rng);
		rig_build(rig);
		MUST(!rig_run(rig, RIG_ALL_RERUNS) && rig_exact(rig));
		rig_refresh(rig, DRM_ORK_ACTIVATION);
		MUST(!rig_submit(rig, 0, RIG_ALL_RERUNS) && !rig_wait(rig) && rig_exact(rig));
		rig_free(rig);
		shared->jobs += 2;
		/* Leaves the victims CPU enough to get as far as a job. */
		sleep_ms(100);
	}
	return NULL;
}

static bool work_in_threads(unsigned int process)
{
	pthread_t threads[THREADS];
	sigset_t alarm;

	start_ticking(process % 2 ? SA_RESTART : 0);
	for (uintptr_t i = 0; i < THREADS; i++)
		MUST(!pthread_create(&threads[i], NULL, work, (void *)(process * THREADS + i)));
	/* Or this thread would take them all. */
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	MUST(!pthread_sigmask(SIG_BLOCK, &alarm, NULL));
	for (int i = 0; i < THREADS; i++)
		MUST(!pthread_join(threads[i], NULL));
	return stop_ticking() > 0;
}

/* Always has a job queued or running, until it is killed. */
static bool be_a_victim(unsigned int number)
{
	struct rig *rigs[2];

	for (int i = 0; i < 2; i++) {
		rigs[i] = dut_rig(small[number % 3], dut.cores, 4);
		MUST(!rig_submit(rigs[i], 0, RIG_ALL_RERUNS));
	}
	shared->victim_is_busy = true;
	for (int i = 0; !rig_wait(rigs[i]) && !rig_submit(rigs[i], 0, RIG_ALL_RERUNS); i = !i)
		;
	return false;
}

static void share_memory(void)
{
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	MUST(shared != MAP_FAILED);
}

TEST_F_TIMEOUT(npu, threads_share_a_file, 120)
{
	share_memory();
	shared->stop = true;
	EXPECT_TRUE(work_in_threads(0));
	EXPECT_EQ(THREADS * MIN_ROUNDS * 2, shared->jobs);
}

TEST_F_TIMEOUT(npu, processes_threads_signals_and_kills, 900)
{
	pid_t workers[PROCESSES];

	REQUIRE_KERNEL();
	share_memory();
	/* Late writes keep a job on the NPU for milliseconds, where a kill can find it. */
	if (dut.simulated)
		sim_command("fault random seed=1 rate=10 kinds=late,poweroff");
	for (int i = 0; i < PROCESSES; i++)
		workers[i] = dut_spawn(work_in_threads, i);
	for (unsigned int i = 0; i < KILLS; i++) {
		pid_t victim;

		shared->victim_is_busy = false;
		victim = dut_spawn(be_a_victim, i);
		ASSERT_TRUE(EVENTUALLY(shared->victim_is_busy));
		sleep_ms(i % 5);
		kill(victim, SIGKILL);
		ASSERT_EQ(-SIGKILL, dut_reap(victim));
	}
	shared->stop = true;
	for (int i = 0; i < PROCESSES; i++)
		EXPECT_EQ(0, dut_reap(workers[i]));
	TH_LOG("%u jobs were exact", shared->jobs);
	EXPECT_EQ(0, npu_query(dut.fd).jobs_pending);
	EXPECT_EQ(dut.limits.space_used[0], npu_query(dut.fd).space_used[0]);
}

TEST_HARNESS_MAIN
