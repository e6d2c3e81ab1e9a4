// SPDX-License-Identifier: MIT
/* Two clients: neither can reach, fail or starve the other. */
#include "fixture.h"

/* A rig on a file of its own. */
static struct rig *other_client(struct ork_program shape)
{
	int fd = npu_open();

	MUST(fd >= 0);
	return rig_build(rig_plan(fd, shape, dut.cores, 2));
}

static void hang_up(struct rig *rig)
{
	int fd = rig->fd;

	rig->fd = -1;
	rig_free(rig);
	MUST(!close(fd));
}

TEST_F(npu, names_mean_nothing_in_another_file)
{
	struct rig *theirs = other_client(small[ORK_FORM_I8]);
	struct rig *ours = dut_plan(small[ORK_FORM_I8], dut.cores, 2);
	const struct npu_buffer *weights = &theirs->buffers[DRM_ORK_WEIGHT];

	ASSERT_EQ(0, rig_submit(theirs, 0, RIG_ALL_RERUNS));
	EXPECT_EQ(-ENOENT, npu_chain_destroy(dut.fd, theirs->create.handle));
	EXPECT_EQ(-ENOENT, npu_buffer_sync(dut.fd, weights->handle, 0, 0, 64));
	EXPECT_EQ(MAP_FAILED,
		  mmap(NULL, 64, PROT_READ, MAP_SHARED, dut.fd, (off_t)weights->mmap_offset));
	ours->submit.drain.job = theirs->submit.drain.job;
	EXPECT_EQ(-ENOENT, rig_wait(ours));

	ASSERT_EQ(0, rig_create_chain(ours));
	memcpy(ours->bindings, theirs->bindings, sizeof(ours->bindings));
	EXPECT_EQ(-ENOENT, rig_submit(ours, 0, 0));
	EXPECT_EQ(DRM_ORK_REFUSED_HANDLE, ours->submit.refusal.reason);

	EXPECT_ENDS_WELL(theirs);
	hang_up(theirs);
}

TEST_F(npu, a_failure_stays_with_its_client)
{
	struct rig *ours = dut_rig(small[ORK_FORM_I8], 1, 4), *theirs;

	REQUIRE_SIMULATOR();
	theirs = other_client(small[ORK_FORM_I8]);
	sim_command("fault drop task=3 times=always");
	ASSERT_EQ(0, rig_submit(ours, 0, 1));
	ASSERT_EQ(0, rig_submit(theirs, 0, 0));
	EXPECT_ENDS_WELL(theirs);
	EXPECT_EQ(DRM_ORK_MISS_NONE, theirs->submit.drain.miss);
	EXPECT_EQ(-EIO, rig_wait(ours));
	hang_up(theirs);
}

TEST_F(npu, a_miss_is_reset_though_its_client_has_gone)
{
	struct rig *ours = dut_rig(small[ORK_FORM_I8], 1, 2), *theirs;
	uint64_t fired = dut_stat("faults_fired");

	REQUIRE_SIMULATOR();
	REQUIRE_KERNEL();
	theirs = other_client(small[ORK_FORM_I8]);
	sim_command("fault drop task=1");
	ASSERT_EQ(0, rig_submit(theirs, 0, RIG_ALL_RERUNS));
	ASSERT_TRUE(EVENTUALLY(sim_stat("faults_fired") > fired));
	hang_up(theirs);
	ASSERT_EQ(0, rig_run(ours, 0));
	EXPECT_TRUE(rig_exact(ours));
}

/* Our first job holds the NPU while the rest queue. The fault then marks the next job to run. */
TEST_F(npu, clients_take_turns)
{
	struct rig *ours[8], *theirs;

	REQUIRE_SIMULATOR();
	theirs = other_client(small[ORK_FORM_I8]);
	/* A chain's first submit waits for the running job. */
	EXPECT_RUNS(theirs);
	for (size_t i = 0; i < ARRAY_SIZE(ours); i++) {
		ours[i] = dut_rig(small[ORK_FORM_I8], i ? dut.cores : 1, 2);
		EXPECT_RUNS(ours[i]);
	}
	dut_submit_stuck(ours[0], 1);
	sim_command("fault drop core=1");
	for (size_t i = 1; i < ARRAY_SIZE(ours); i++)
		ASSERT_EQ(0, rig_submit(ours[i], 0, 1));
	ASSERT_EQ(0, rig_submit(theirs, 0, 1));

	EXPECT_ENDS_WELL(theirs);
	EXPECT_EQ(1, theirs->submit.drain.attempt);
	for (size_t i = 0; i < ARRAY_SIZE(ours); i++)
		EXPECT_ENDS_WELL(ours[i]);
	hang_up(theirs);
}

TEST_F(npu, a_clients_jobs_run_in_order)
{
	struct rig *rigs[8];

	for (size_t i = 0; i < ARRAY_SIZE(rigs); i++)
		rigs[i] = dut_rig(small[ORK_FORM_I8], 1, 9 - i);
	for (size_t i = 0; i < ARRAY_SIZE(rigs); i++)
		ASSERT_EQ(0, rig_submit(rigs[i], 0, RIG_ALL_RERUNS));
	EXPECT_ENDS_WELL(rigs[7]);
	for (size_t i = 0; i < 7; i++) {
		EXPECT_EQ(0, rig_drain(rigs[i], 0, 0));
		EXPECT_TRUE(rig_exact(rigs[i]));
	}
}

TEST_F(npu, a_change_of_form_between_clients)
{
	struct rig *ours = dut_rig(small[ORK_FORM_I8], 1, 2);
	struct rig *theirs;

	REQUIRE_ALONE();
	theirs = other_client(small[ORK_FORM_I4_BATCH]);
	EXPECT_RUNS(theirs);
	hang_up(theirs);
	EXPECT_RUNS(ours);

	/* With no client in between, too. */
	theirs = dut_rig(small[ORK_FORM_I4_BATCH], 1, 2);
	EXPECT_RUNS(theirs);
	dut_reopen();
	ours = dut_rig(small[ORK_FORM_I8], 1, 2);
	EXPECT_RUNS(ours);
}

TEST_HARNESS_MAIN
