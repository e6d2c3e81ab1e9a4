// SPDX-License-Identifier: MIT
/* Waiting for a job: progress, deadlines, poll and signals. None of them is a verdict. */
#include <poll.h>
#include <signal.h>

#include "fixture.h"

static bool readable(int timeout_ms)
{
	struct pollfd file = { .fd = dut.fd, .events = POLLIN };

	return poll(&file, 1, timeout_ms) == 1 && file.revents == POLLIN;
}

TEST_F(npu, a_deadline_leaves_the_job_to_be_drained)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);
	int64_t deadline;

	REQUIRE_SIMULATOR();
	dut_submit_stuck(rig, RIG_ALL_RERUNS);
	EXPECT_EQ(-ETIME, rig_drain(rig, 0, 0));
	EXPECT_EQ(-ETIME, rig_drain(rig, 1, INT64_MIN));
	EXPECT_EQ(0, rig->counts[0].landed);
	EXPECT_EQ(rig_atoms(rig, 0), rig->counts[0].total);
	EXPECT_EQ(1, npu_query(dut.fd).jobs_pending);
	if (!dut.emulated) {
		deadline = now_ns() + 20 * MS;
		EXPECT_EQ(-ETIME, rig_drain(rig, 0, deadline));
		EXPECT_GE(now_ns(), deadline);
	}
	EXPECT_ENDS_WELL(rig);
	EXPECT_EQ(0, npu_query(dut.fd).jobs_pending);
}

TEST_F(npu, a_deadline_in_the_submit)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);
	int ret;

	rig_prepare(rig, DRM_ORK_SUBMIT_DRAIN, RIG_ALL_RERUNS)->drain.deadline_ns = 0;
	ret = npu_ioctl(dut.fd, DRM_IOCTL_ORK_CHAIN_SUBMIT, &rig->submit);
	EXPECT_NE(0, rig->submit.drain.job);
	ASSERT_EQ(0, ret == -ETIME ? rig_wait(rig) : ret);
	EXPECT_TRUE(rig_exact(rig));
}

TEST_F(form, what_lies_behind_a_frontier_is_right)
{
	struct rig *rig = dut_rig(self->shape, dut.cores, 16);
	const struct drm_ork_chain_drain *drain = &rig->submit.drain;
	uint32_t wanted = 1;
	int ret;

	ASSERT_EQ(0, rig_submit(rig, 0, 0));
	while ((ret = rig_drain(rig, wanted, DRM_ORK_FOREVER)) == -EINPROGRESS) {
		uint32_t behind = 0;

		for (uint32_t core = 0; core < dut.cores; core++) {
			for (uint32_t task = 0; task < drain->frontier[core]; task++, behind++)
				EXPECT_EQ(0, rig_task_wrong(rig, core * 16 + task));
		}
		ASSERT_GE(behind, wanted);
		wanted = behind + 1;
	}
	ASSERT_EQ(0, ret);
	EXPECT_TRUE(rig_exact(rig));
}

/* Without its interrupt the job stays on the NPU for a second, with all but one task landed. */
TEST_F(npu, progress_stops_at_a_hole_and_is_void_after_a_rerun)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 2, 4);
	const struct drm_ork_chain_drain *drain = &rig->submit.drain;

	REQUIRE_SIMULATOR();
	REQUIRE_KERNEL();
	sim_command("fault noirq");
	sim_command("fault drop core=1 task=1");
	ASSERT_EQ(0, rig_submit(rig, 0, RIG_ALL_RERUNS));
	ASSERT_EQ(-EINPROGRESS, rig_drain(rig, 5, DRM_ORK_FOREVER));
	EXPECT_EQ(-ETIME, rig_drain(rig, 6, now_ns() + 20 * MS));
	EXPECT_EQ(0, drain->attempt);
	EXPECT_EQ(4, drain->frontier[0]);
	EXPECT_EQ(1, drain->frontier[1]);
	EXPECT_EQ(0, rig->counts[5].landed);
	EXPECT_EQ(rig_atoms(rig, 7), rig->counts[7].landed);
	EXPECT_ENDS_WELL(rig);
	EXPECT_EQ(1, drain->attempt);
}

TEST_F(npu, full_progress_is_not_a_verdict)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 4);

	REQUIRE_SIMULATOR();
	REQUIRE_KERNEL();
	sim_command("fault noirq");
	ASSERT_EQ(0, rig_submit(rig, 0, 0));
	EXPECT_EQ(-EINPROGRESS, rig_drain(rig, 4, DRM_ORK_FOREVER));
	EXPECT_FALSE(readable(0));
	EXPECT_EQ(-EIO, rig_drain(rig, UINT32_MAX, DRM_ORK_FOREVER));
}

TEST_F(npu, poll_is_readable_while_a_verdict_waits)
{
	struct rig *first = dut_rig(small[ORK_FORM_I8], 1, 2);
	struct rig *second = dut_rig(small[ORK_FORM_I8], 1, 2);

	REQUIRE_KERNEL();
	EXPECT_FALSE(readable(0));
	ASSERT_EQ(0, rig_submit(first, 0, RIG_ALL_RERUNS));
	ASSERT_EQ(0, rig_submit(second, 0, RIG_ALL_RERUNS));
	ASSERT_TRUE(readable(-1));
	EXPECT_EQ(0, rig_drain(first, 0, 0));
	ASSERT_TRUE(readable(-1));
	EXPECT_EQ(0, rig_drain(second, 0, 0));
	EXPECT_FALSE(readable(0));
	EXPECT_TRUE(rig_exact(first) && rig_exact(second));
}

TEST_F(npu, poll_wakes_for_a_failure)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);

	REQUIRE_SIMULATOR();
	REQUIRE_KERNEL();
	sim_command("fault drop task=1");
	ASSERT_EQ(0, rig_submit(rig, 0, 0));
	ASSERT_TRUE(readable(-1));
	EXPECT_EQ(-EIO, rig_drain(rig, 0, 0));
}

TEST_F(npu, a_repeated_submit_only_resumes_the_wait)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);
	uint64_t kicks = dut_stat("kicks"), job;

	ASSERT_EQ(0, rig_submit(rig, 0, RIG_ALL_RERUNS));
	job = rig->submit.drain.job;
	ASSERT_EQ(0, npu_ioctl(dut.fd, DRM_IOCTL_ORK_CHAIN_SUBMIT, &rig->submit));
	rig->submit.flags = DRM_ORK_SUBMIT_DRAIN;
	ASSERT_EQ(0, npu_ioctl(dut.fd, DRM_IOCTL_ORK_CHAIN_SUBMIT, &rig->submit));
	EXPECT_EQ(job, rig->submit.drain.job);
	EXPECT_TRUE(rig_exact(rig));
	EXPECT_EQ(-ENOENT, npu_ioctl(dut.fd, DRM_IOCTL_ORK_CHAIN_SUBMIT, &rig->submit));
	if (dut.scripted)
		EXPECT_EQ(kicks + 1, sim_stat("kicks"));
}

/* Returns how often the call came back interrupted. */
static unsigned int run_under_signals(struct __test_metadata *_metadata, int sigaction_flags)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 3);
	uint64_t kicks = sim_stat("kicks");
	pthread_t waiter = pthread_self();
	unsigned int interruptions = 0;
	int ret;

	sim_command("fault drop task=1 times=2");
	/* With a deadline, the job goes to the queue and this thread sleeps. */
	rig_prepare(rig, DRM_ORK_SUBMIT_DRAIN, 2)->drain.deadline_ns = DRM_ORK_FOREVER - 1;
	start_ticking(&waiter, 1, 1, sigaction_flags);
	while ((ret = npu_ioctl_once(dut.fd, DRM_IOCTL_ORK_CHAIN_SUBMIT, &rig->submit)) == -EINTR)
		interruptions++;
	EXPECT_GT(stop_ticking(), 1);
	EXPECT_EQ(0, ret);
	EXPECT_TRUE(rig_exact(rig));
	EXPECT_EQ(kicks + 3, sim_stat("kicks"));
	return interruptions;
}

TEST_F(npu, a_signal_never_submits_twice)
{
	REQUIRE_SIMULATOR();
	REQUIRE_KERNEL();
	EXPECT_GT(run_under_signals(_metadata, 0), 0);
	EXPECT_EQ(0, run_under_signals(_metadata, SA_RESTART));
}

/* A signal that cut a sleep short could pass for 50 ms of silence, or for a skipped reset. */
TEST_F(npu, a_signal_shortens_no_wait_of_the_kernels)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 3);
	pthread_t waiter = pthread_self();

	REQUIRE_SIMULATOR();
	REQUIRE_KERNEL();
	start_ticking(&waiter, 1, 1, 0);
	sim_command("fault late task=1");
	EXPECT_RUNS(rig);
	EXPECT_EQ(0, rig->submit.drain.attempt);
	sim_command("fault drop task=1");
	EXPECT_RUNS(rig);
	EXPECT_EQ(1, rig->submit.drain.resets);
	EXPECT_GT(stop_ticking(), 1);
}

struct waiter {
	pthread_t thread;
	struct drm_ork_chain_drain drain;
	int ret;
};

static void *wait_for_verdict(void *argument)
{
	struct waiter *waiter = argument;

	waiter->ret = npu_ioctl(dut.fd, DRM_IOCTL_ORK_CHAIN_DRAIN, &waiter->drain);
	return NULL;
}

TEST_F(npu, one_of_several_waiters_gets_the_verdict)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 4);
	struct waiter waiters[4];
	int verdicts = 0;

	REQUIRE_ALONE();
	ASSERT_EQ(0, rig_submit(rig, DRM_ORK_SUBMIT_RESET, RIG_ALL_RERUNS));
	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++) {
		waiters[i].drain = rig->submit.drain;
		MUST(!pthread_create(&waiters[i].thread, NULL, wait_for_verdict, &waiters[i]));
	}
	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++) {
		MUST(!pthread_join(waiters[i].thread, NULL));
		if (waiters[i].ret == -ENOENT)
			continue;
		EXPECT_EQ(0, waiters[i].ret);
		rig->submit.drain = waiters[i].drain;
		verdicts++;
	}
	EXPECT_EQ(1, verdicts);
	EXPECT_TRUE(rig_exact(rig));
}

TEST_HARNESS_MAIN
