// SPDX-License-Identifier: MIT
/* Another user of rknpu: we spare it resets, and wait for it. vm/tests has the gate's own. */
#include "fixture.h"

/* rknpu gives up on a queued job after 3 s, and on an address space after 6 s. */
#define CORE_HOLD_MS 3500
#define SPACE_HOLD_MS 6500

TEST_F(npu, query_says_whether_rknpu_is_shared)
{
	int second = npu_open();

	REQUIRE_SIMULATOR();
	EXPECT_EQ(0, npu_query2(second).flags);
	dut_share(true);
	EXPECT_EQ(DRM_ORK_QUERY_SHARED, npu_query2(dut.fd).flags);
	dut_share(false);
	EXPECT_EQ(0, npu_query2(dut.fd).flags);
	close(second);
}

TEST_F(npu, batched_int4_is_refused_beside_a_neighbour)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I4_BATCH], dut.cores, 2);
	uint64_t kicks = dut_stat("kicks"), resets = dut_stat("resets");

	REQUIRE_SIMULATOR();
	dut_share(true);
	EXPECT_EQ(-EUSERS, rig_run(rig, RIG_ALL_RERUNS));
	EXPECT_EQ(DRM_ORK_REFUSED_SHARED, rig->submit.refusal.reason);
	EXPECT_EQ(kicks, sim_stat("kicks"));
	EXPECT_EQ(resets, sim_stat("resets"));
	dut_share(false);
	EXPECT_RUNS(rig);
}

TEST_F(npu, queued_batched_int4_outlives_a_newcomer)
{
	struct rig *ahead = dut_rig(small[ORK_FORM_I8], 1, 2);
	struct rig *rig = dut_rig(small[ORK_FORM_I4_BATCH], 1, 2);

	REQUIRE_SIMULATOR();
	/* A chain's first submit would wait for the running job. */
	EXPECT_RUNS(rig);
	dut_submit_stuck(ahead, 1);
	ASSERT_EQ(0, rig_submit(rig, 0, 0));
	dut_share(true);
	EXPECT_ENDS_WELL(ahead);
	EXPECT_ENDS_WELL(rig);
}

TEST_F(npu, beside_a_neighbour_only_three_things_reset)
{
	struct rig *batched = dut_rig(small[ORK_FORM_I4_BATCH], 1, 2);
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);
	uint64_t resets;

	REQUIRE_SIMULATOR();
	EXPECT_RUNS(batched);
	dut_share(true);
	resets = sim_stat("resets");
	EXPECT_RUNS(rig);
	EXPECT_EQ(resets + 1, sim_stat("resets"));

	sim_command("fault drop task=1");
	EXPECT_RUNS(rig);
	EXPECT_EQ(resets + 2, sim_stat("resets"));

	ASSERT_EQ(0, rig_submit(rig, DRM_ORK_SUBMIT_RESET, 0));
	EXPECT_ENDS_WELL(rig);
	EXPECT_EQ(resets + 3, sim_stat("resets"));

	dut_reopen();
	for (uint32_t form = ORK_FORM_I8; form <= ORK_FORM_I4; form++) {
		rig = dut_rig(small[form], dut.cores, 2);
		EXPECT_RUNS(rig);
	}
	dut_hang_up();
	EXPECT_EQ(resets + 3, sim_stat("resets"));
}

static void expect_only_a_delay(struct __test_metadata *_metadata, struct rig *rig)
{
	uint64_t resets = sim_stat("resets");

	ASSERT_EQ(0, rig_run(rig, 0));
	EXPECT_TRUE(rig_exact(rig));
	EXPECT_EQ(DRM_ORK_MISS_NONE, rig->submit.drain.miss);
	EXPECT_EQ(resets, sim_stat("resets"));
}

TEST_F(npu, a_held_core_only_delays_a_job)
{
	REQUIRE_SIMULATOR();
	dut_share(true);
	for (uint32_t cores = 1; cores <= dut.cores; cores += 2) {
		struct rig *rig = dut_rig(small[ORK_FORM_I8], cores, 2);

		sim_command("hold 0 %d", CORE_HOLD_MS);
		expect_only_a_delay(_metadata, rig);
	}
}

TEST_F(npu, a_held_space_only_delays_jobs_and_new_buffers)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);

	REQUIRE_SIMULATOR();
	REQUIRE_SPACES();
	EXPECT_RUNS(rig);
	dut_share(true);
	sim_command("hold 1 %d", SPACE_HOLD_MS);
	expect_only_a_delay(_metadata, rig);
	sim_command("hold 1 %d", SPACE_HOLD_MS);
	expect_only_a_delay(_metadata, dut_rig(small[ORK_FORM_F16], 1, 1));
}

TEST_F(npu, a_buffer_is_freed_once_its_space_is_free)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 1);
	struct npu_buffer weights;
	uint64_t objects;

	REQUIRE_VIRTUAL_TIME();
	REQUIRE_SPACES();
	EXPECT_RUNS(rig);
	objects = sim_stat("objects");
	weights = npu_buffer_create(dut.fd, 4096, 0, 0);
	dut_share(true);
	sim_command("hold 1 %d", SPACE_HOLD_MS);
	npu_buffer_free(dut.fd, &weights);
	/* So the call has not waited. */
	EXPECT_EQ(objects + 1, sim_stat("objects"));
	EXPECT_RUNS(rig);
	EXPECT_EQ(objects, sim_stat("objects"));
}

/* A reset under the held job would be a violation. */
TEST_F(npu, whatever_becomes_of_the_fence_no_reset_comes_before_it)
{
	static const char *const faults[] = { "drop",  "hole",	   "late",  "stall",
					      "noirq", "poweroff", "reset", "stuck" };
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);

	REQUIRE_VIRTUAL_TIME();
	dut_share(true);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		sim_command("hold 0 %d", CORE_HOLD_MS);
		sim_command("fault %s", faults[i]);
		rig_refresh(rig, DRM_ORK_ACTIVATION);
		ASSERT_EQ(0, rig_submit(rig, DRM_ORK_SUBMIT_DRAIN | DRM_ORK_SUBMIT_RESET, 0));
		EXPECT_TRUE(rig_exact(rig));
	}
}

TEST_F(npu, a_neighbour_that_never_lets_go_ends_the_wait)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);
	uint64_t resets = dut_stat("resets");

	REQUIRE_VIRTUAL_TIME();
	dut_share(true);
	sim_command("hold 0 35000");
	EXPECT_EQ(-ETIMEDOUT, rig_run(rig, RIG_ALL_RERUNS));
	expect_only_a_delay(_metadata, rig);
	EXPECT_EQ(resets, sim_stat("resets"));
}

TEST_F(npu, beside_a_neighbour_a_stuck_core_is_still_avoided)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);

	REQUIRE_VIRTUAL_TIME();
	dut_share(true);
	sim_command("fault stuck core=2 times=always");
	for (int job = 0; job < 3; job++) {
		ASSERT_EQ(0, rig_run(rig, RIG_ALL_RERUNS));
		EXPECT_TRUE(rig_exact(rig));
	}
	close(npu_open());
	EXPECT_EQ(4, npu_query2(dut.fd).cores_out);
}

/* Boards have only entered batched int4 by a reset. */
TEST_F(npu, batched_int4_resets_after_a_neighbours_job)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I4_BATCH], 1, 2);

	REQUIRE_VIRTUAL_TIME();
	EXPECT_RUNS(rig);
	EXPECT_RUNS(rig);
	EXPECT_EQ(0, rig->submit.drain.resets);
	sim_command("hold 0 1");
	EXPECT_RUNS(rig);
	EXPECT_EQ(1, rig->submit.drain.resets);
}

/* Such an rknpu would change the space under the neighbour's job, which is a violation. */
TEST_F(npu, an_old_rknpu_keeps_a_neighbours_space)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);

	REQUIRE_VIRTUAL_TIME();
	REQUIRE(dut.limits.space_count == 1, "needs an rknpu before 0.9.8");
	EXPECT_RUNS(rig);
	dut_share(true);
	sim_command("hold 1 %d", CORE_HOLD_MS);
	EXPECT_EQ(-ETIMEDOUT, rig_run(rig, RIG_ALL_RERUNS));
	dut_share(false);
	expect_only_a_delay(_metadata, rig);
}

TEST_HARNESS_MAIN
