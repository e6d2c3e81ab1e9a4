// SPDX-License-Identifier: MIT
/* Many clients at once, under signals, while others are killed in mid-job. */
#include <signal.h>

#include "fixture.h"

#define PROCESSES 4
#define THREADS 4
#define KILLS 100
/* The workers keep pace with the kills, so that the two overlap on any machine. */
#define ROUNDS 10

/* Shared by all the processes. */
static struct {
	_Atomic unsigned int kills, jobs;
	_Atomic bool victim_is_busy;
} * shared;

static _Atomic unsigned int threads_done;

static void *work(void *argument)
{
	unsigned int thread = *(unsigned int *)argument;
	struct rng rng = { thread + 1 };

	for (unsigned int round = 0; round <= ROUNDS; round++) {
		/* Batched int4 costs two resets, so each thread takes it once. */
		uint32_t form = round == thread % ROUNDS && !dut.shared ? ORK_FORM_I4_BATCH
									: rng_range(&rng, 0, 2);
		struct rig *rig = rig_plan(dut.fd, small[form], rng_range(&rng, 1, dut.cores),
					   rng_range(&rng, 1, 3));

		while (shared->kills < round * KILLS / ROUNDS)
			sleep_ms(100);
		rig->rng.state = rng_next(&rng);
		rig_build(rig);
		MUST(!rig_run(rig, RIG_ALL_RERUNS) && rig_exact(rig));
		rig_refresh(rig, DRM_ORK_ACTIVATION);
		MUST(!rig_submit(rig, 0, RIG_ALL_RERUNS) && !rig_wait(rig) && rig_exact(rig));
		rig_free(rig);
		shared->jobs += 2;
	}
	threads_done++;
	return NULL;
}

static bool work_in_threads(unsigned int process)
{
	unsigned int numbers[THREADS], signals;
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++) {
		numbers[i] = process * THREADS + i;
		MUST(!pthread_create(&threads[i], NULL, work, &numbers[i]));
	}
	/* Among all the processes, that is a signal every millisecond. */
	start_ticking(threads, THREADS, PROCESSES, process % 2 ? SA_RESTART : 0);
	while (threads_done < THREADS)
		sleep_ms(100);
	signals = stop_ticking();
	for (int i = 0; i < THREADS; i++)
		MUST(!pthread_join(threads[i], NULL));
	return dut.emulated || signals > 0;
}

/* Runs one job after another until it is killed. */
static bool be_a_victim(unsigned int number)
{
	struct rig *rig = dut_rig(small[number % 3], dut.cores, 2);

	/* Every other one is killed in the one-call submit, which may run the job in its thread. */
	while (!rig_submit(rig, number % 2 ? DRM_ORK_SUBMIT_DRAIN : 0, RIG_ALL_RERUNS)) {
		shared->victim_is_busy = true;
		MUST(number % 2 || !rig_wait(rig));
	}
	return false;
}

static void share_memory(void)
{
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	MUST(shared != MAP_FAILED);
}

TEST_F(npu, threads_share_a_file)
{
	share_memory();
	shared->kills = KILLS;
	EXPECT_TRUE(work_in_threads(0));
	EXPECT_EQ(THREADS * (ROUNDS + 1) * 2, (unsigned int)shared->jobs);
}

TEST_F_TIMEOUT(npu, processes_threads_signals_and_kills, 1500)
{
	pid_t workers[PROCESSES];

	REQUIRE_KERNEL();
	share_memory();
	/* Late writes keep a job on the NPU for milliseconds, where a kill can find it. */
	if (dut.scripted)
		sim_command("fault random seed=1 rate=10 kinds=late,poweroff");
	for (int i = 0; i < PROCESSES; i++)
		workers[i] = dut_spawn(work_in_threads, i);
	for (unsigned int i = 0; i < KILLS; shared->kills = ++i) {
		pid_t victim;

		shared->victim_is_busy = false;
		victim = dut_spawn(be_a_victim, i);
		while (!shared->victim_is_busy) {
			ASSERT_EQ(0, waitpid(victim, NULL, WNOHANG));
			sleep_ms(2);
		}
		sleep_ms(i % 5);
		kill(victim, SIGKILL);
		ASSERT_EQ(-SIGKILL, dut_reap(victim));
	}
	for (int i = 0; i < PROCESSES; i++)
		EXPECT_EQ(0, dut_reap(workers[i]));
	EXPECT_EQ(PROCESSES * THREADS * (ROUNDS + 1) * 2, (unsigned int)shared->jobs);
	EXPECT_EQ(0, npu_query(dut.fd).jobs_pending);
	EXPECT_EQ(dut.limits.space_used[0], npu_query(dut.fd).space_used[0]);
}

TEST_HARNESS_MAIN
