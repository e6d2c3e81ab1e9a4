// SPDX-License-Identifier: MIT
/* Another user of rknpu: we spare it resets, and wait for it. */
#include "fixture.h"
#include "sim/rknpu.h"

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

TEST_F(npu, queued_batched_int4_gives_way_to_a_newcomer)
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
	EXPECT_EQ(-EUSERS, rig_wait(rig));
	EXPECT_EQ(0, rig->submit.drain.resets);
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

	REQUIRE_SIMULATOR();
	REQUIRE_SPACES();
	EXPECT_RUNS(rig);
	objects = sim_stat("objects");
	weights = npu_buffer_create(dut.fd, 4096, 0, 0);
	dut_share(true);
	sim_command("hold 1 %d", SPACE_HOLD_MS);
	npu_buffer_free(dut.fd, &weights);
	/* So the call has not waited. */
	EXPECT_EQ(objects + 1, sim_stat("objects"));
	/* The emulator has no timers, so there it takes another job. */
	if (dut.emulated)
		EXPECT_RUNS(rig);
	EXPECT_TRUE(EVENTUALLY(sim_stat("objects") == objects));
}

TEST_F(npu, a_neighbour_that_never_lets_go_ends_the_wait)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);
	uint64_t resets = dut_stat("resets");

	REQUIRE_VIRTUAL_TIME();
	dut_share(true);
	sim_command("hold 0 70000");
	EXPECT_EQ(-ETIMEDOUT, rig_run(rig, RIG_ALL_RERUNS));
	expect_only_a_delay(_metadata, rig);
	EXPECT_EQ(resets, sim_stat("resets"));
}

TEST_F(npu, a_neighbour_that_leaves_does_not_end_the_wait)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);

	REQUIRE_KERNEL();
	REQUIRE_SIMULATOR();
	dut_share(true);
	/* Alone, we would give up after 10 s. */
	sim_command("hold 0 14000");
	ASSERT_EQ(0, rig_submit(rig, 0, 0));
	sleep(5);
	dut_share(false);
	EXPECT_ENDS_WELL(rig);
	EXPECT_EQ(DRM_ORK_MISS_NONE, rig->submit.drain.miss);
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
	/* A job that never started does not tell which core was in its way. */
	EXPECT_EQ(6, npu_query2(dut.fd).cores_out);
}

/* It may have run in between, and boards have only entered batched int4 by a reset. */
TEST_F(npu, batched_int4_resets_after_a_time_with_no_client)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I4_BATCH], 1, 2);

	REQUIRE_SIMULATOR();
	EXPECT_RUNS(rig);
	dut_reopen();
	rig = dut_rig(small[ORK_FORM_I4_BATCH], 1, 2);
	EXPECT_RUNS(rig);
	EXPECT_GE(rig->submit.drain.resets, 1);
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

static uint32_t live_space(int vendor_fd)
{
	struct sim_action action = { .flags = SIM_GET_DOMAIN };

	MUST(!npu_ioctl(vendor_fd, DRM_IOWR(DRM_COMMAND_BASE + SIM_IOCTL_ACTION, action), &action));
	return action.value;
}

TEST_F(npu, space_0_is_selected_again_when_idle)
{
	struct rig *rig = dut_plan(small[ORK_FORM_I8], 1, 2);
	uint64_t switches = dut_stat("domain_switches");
	int vendor_fd;

	REQUIRE_KERNEL();
	REQUIRE_SIMULATOR();
	REQUIRE_SPACES();
	rig->space = 3;
	rig_build(rig);
	EXPECT_RUNS(rig);
	EXPECT_GT(sim_stat("domain_switches"), switches);
	vendor_fd = npu_open_driver("rknpu");
	EXPECT_TRUE(EVENTUALLY(live_space(vendor_fd) == 0));
	EXPECT_RUNS(rig);
	dut_hang_up();
	EXPECT_TRUE(EVENTUALLY(live_space(vendor_fd) == 0));
	close(vendor_fd);
}

TEST_HARNESS_MAIN
