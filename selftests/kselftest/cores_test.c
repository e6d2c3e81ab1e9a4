// SPDX-License-Identifier: MIT
/* A core that keeps missing is left out, and tried again later. */
#include "fixture.h"

#define FIRST_RETRY_MS 10000

/* Runs jobs until @core is left out, and returns how many that took. */
static unsigned int jobs_until_out(struct rig *rig, uint32_t core)
{
	unsigned int jobs = 0;

	for (; jobs < 20 && !(npu_query2(dut.fd).cores_out & 1U << core); jobs++) {
		MUST(!rig_run(rig, RIG_ALL_RERUNS) && rig_exact(rig));
		/* An open waits for the probe jobs that are due. */
		close(npu_open());
	}
	return jobs;
}

/* Lets the virtual clock run. */
static void pass_ms(struct rig *rig, unsigned int ms)
{
	for (; ms; ms -= 2000) {
		sim_command("hold 0 2000");
		MUST(!rig_run(rig, 0));
	}
}

/* clang-format off */
FIXTURE(fault) {};
FIXTURE_VARIANT(fault) { const char *spec; uint32_t core; unsigned int jobs; };
FIXTURE_VARIANT_ADD(fault, stall) { "stall core=1", 1, 3 };
FIXTURE_VARIANT_ADD(fault, drop) { "drop core=2", 2, 3 };
FIXTURE_VARIANT_ADD(fault, hole) { "hole core=1", 1, 3 };
FIXTURE_VARIANT_ADD(fault, no_interrupt) { "noirq core=2", 2, 3 };
/* A probe job has one task, and passes. */
FIXTURE_VARIANT_ADD(fault, drop_that_probes_escape) { "drop core=1 task=1", 1, 8 };
FIXTURE_SETUP(fault) { dut_open(); }
FIXTURE_TEARDOWN(fault) { EXPECT_TRUE(dut_close()); }
/* clang-format on */

TEST_F(fault, a_bad_core_is_left_out_until_it_is_well)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);
	struct rig *idle = dut_rig(small[ORK_FORM_I8], 1, 1);
	uint64_t resets, kicks;

	REQUIRE_VIRTUAL_TIME();
	sim_command("fault %s times=always", variant->spec);
	EXPECT_EQ(variant->jobs, jobs_until_out(rig, variant->core));
	EXPECT_EQ(7 & 7 << variant->core, npu_query2(dut.fd).cores_out);
	EXPECT_EQ(dut.cores, npu_query(dut.fd).core_count);

	/* The old chain and a new one both keep off it. */
	resets = sim_stat("resets");
	EXPECT_RUNS(rig);
	rig = dut_rig(small[ORK_FORM_F16], dut.cores, 2);
	EXPECT_RUNS(rig);
	EXPECT_EQ(resets, sim_stat("resets"));

	/* It is tried again, and a second time after twice as long. */
	pass_ms(idle, FIRST_RETRY_MS);
	EXPECT_RUNS(rig);
	close(npu_open());
	EXPECT_GT(sim_stat("resets"), resets);
	EXPECT_NE(0, npu_query2(dut.fd).cores_out);
	sim_command("clear");
	pass_ms(idle, FIRST_RETRY_MS);
	EXPECT_RUNS(rig);
	EXPECT_NE(0, npu_query2(dut.fd).cores_out);
	pass_ms(idle, FIRST_RETRY_MS);
	EXPECT_RUNS(rig);
	EXPECT_EQ(0, npu_query2(dut.fd).cores_out);
	kicks = sim_stat("kicks");
	EXPECT_RUNS(rig);
	EXPECT_EQ(kicks + 1, sim_stat("kicks"));
}

TEST_F(npu, a_probe_job_that_cannot_run_blames_no_core)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);

	REQUIRE_VIRTUAL_TIME();
	sim_command("fault drop core=1 times=always");
	EXPECT_EQ(3, jobs_until_out(rig, 1));
	sim_command("clear");
	sim_command("idle %d", FIRST_RETRY_MS);
	sim_command("no-tables 1000");
	rig_run(rig, 0);
	EXPECT_EQ(6, npu_query2(dut.fd).cores_out);
	sim_command("no-tables 0");
	sim_command("idle %d", FIRST_RETRY_MS);
	EXPECT_RUNS(rig);
	EXPECT_EQ(0, npu_query2(dut.fd).cores_out);
}

/* Memory runs out after so many buffers. The emulator gives a child a board of its own. */
static bool revives_whole(int buffers, uint32_t cores)
{
	struct npu_buffer buffer;
	struct rig *rig;
	int fd;

	sim_command("fault stall times=always");
	fd = npu_open();
	MUST(npu_query(fd).health == DRM_ORK_DEAD);
	sim_command("clear");
	sim_command("idle 5000");
	sim_command("tables %d", buffers);
	sim_command("no-tables 1000");
	npu_buffer_try(fd, 64, 0, 0, &buffer);
	sim_command("no-tables 0");
	sim_command("idle 10000");
	if (npu_buffer_try(fd, 64, 0, 0, &buffer) || npu_query(fd).core_count != cores)
		return false;
	rig = dut_keep(rig_build(rig_plan(fd, small[ORK_FORM_I8], cores, 2)));
	return !rig_run(rig, 0) && rig_exact(rig);
}

TEST_F(npu, a_revival_that_is_cut_short_is_repeated)
{
	REQUIRE_VIRTUAL_TIME();
	for (int buffers = 0, status; buffers < 10; buffers++) {
		if (!fork())
			_exit(!revives_whole(buffers, dut.cores));
		ASSERT_LT(0, wait(&status));
		EXPECT_EQ(0, status);
	}
}

TEST_F(npu, a_core_comes_back_on_the_kernels_clock)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);

	REQUIRE_SIMULATOR();
	REQUIRE_KERNEL();
	EXPECT_RUNS(rig);
	sim_command("fault stall core=1 times=always");
	EXPECT_EQ(3, jobs_until_out(rig, 1));
	ASSERT_EQ(0, rig_run(rig, 0));
	sim_command("clear");
	EXPECT_TRUE(EVENTUALLY(!rig_run(rig, 0) && !npu_query2(dut.fd).cores_out));
	EXPECT_RUNS(rig);
}

TEST_F(npu, passing_faults_leave_no_core_out)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);

	REQUIRE_SIMULATOR();
	for (int round = 0; round < 3; round++) {
		sim_command("fault drop core=1 times=3");
		for (int job = 0; job < 4; job++)
			EXPECT_RUNS(rig);
		EXPECT_EQ(0, npu_query2(dut.fd).cores_out);
	}
}

/* As when a board loses a shape. */
TEST_F(npu, a_miss_that_core_0_shares_blames_no_core)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);

	REQUIRE_SIMULATOR();
	sim_command("fault drop core=0 task=1 times=always");
	sim_command("fault drop core=1 task=1 times=always");
	for (int job = 0; job < 10; job++)
		EXPECT_EQ(-EIO, rig_run(rig, 0));
	EXPECT_EQ(0, npu_query2(dut.fd).cores_out);
}

TEST_F(npu, a_miss_that_follows_its_list_to_core_0_blames_no_core)
{
	struct rig *rig = dut_plan(small[ORK_FORM_I8], 1, 1);

	REQUIRE_SIMULATOR();
	rig_add(rig, 1, small[ORK_FORM_I8], false);
	rig_add(rig, 1, small[ORK_FORM_I8], false);
	rig_build(rig);
	/* Only the second list has such a task. */
	sim_command("fault drop core=0 task=1 times=always");
	sim_command("fault drop core=1 task=1 times=always");
	for (int job = 0; job < 10; job++)
		EXPECT_EQ(-EIO, rig_run(rig, 1));
	EXPECT_EQ(0, npu_query2(dut.fd).cores_out);
}

TEST_F(npu, tentative_jobs_count_against_a_core)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);

	REQUIRE_VIRTUAL_TIME();
	sim_command("fault drop core=2 times=always");
	for (int job = 0; job < 3; job++)
		EXPECT_EQ(-EIO,
			  rig_submit(rig, DRM_ORK_SUBMIT_DRAIN | DRM_ORK_SUBMIT_TENTATIVE, 0));
	EXPECT_EQ(4, npu_query2(dut.fd).cores_out);
}

/* With no open() to prompt it, and only for a chain that would use the core. */
TEST_F(npu, a_later_chain_tries_the_core_again_beside_a_neighbour)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);
	struct rig *idle = dut_rig(small[ORK_FORM_I8], 1, 1);
	uint64_t kicks;

	REQUIRE_VIRTUAL_TIME();
	dut_share(true);
	sim_command("fault drop core=1 times=always");
	EXPECT_EQ(3, jobs_until_out(rig, 1));
	sim_command("clear");
	pass_ms(idle, 2 * FIRST_RETRY_MS);
	EXPECT_EQ(6, npu_query2(dut.fd).cores_out);

	rig = dut_rig(small[ORK_FORM_F16], dut.cores, 2);
	kicks = sim_stat("kicks");
	EXPECT_RUNS(rig);
	EXPECT_EQ(0, npu_query2(dut.fd).cores_out);
	/* A probe job for each core, and the chain on all of them at once. */
	EXPECT_EQ(kicks + 3, sim_stat("kicks"));
}

TEST_HARNESS_MAIN
