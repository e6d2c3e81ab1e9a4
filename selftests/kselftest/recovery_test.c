// SPDX-License-Identifier: MIT
/* After a miss: resets, bounded reruns, probes and the dead device. */
#include "fixture.h"

TEST_F(form, a_stalled_job_is_rerun)
{
	struct rig *rig = dut_rig(self->shape, dut.cores, 2);

	REQUIRE_SIMULATOR();
	sim_command("fault stall core=%u", variant->form % dut.cores);
	EXPECT_RUNS(rig);
	EXPECT_EQ(1, rig->submit.drain.attempt);
	EXPECT_EQ(DRM_ORK_MISS_TIMEOUT, rig->submit.drain.miss);
}

TEST_F(npu, a_lost_interrupt_is_rerun)
{
	struct rig *rig = dut_rig(small[ORK_FORM_F16], dut.cores, 2);

	REQUIRE_SIMULATOR();
	sim_command("fault noirq");
	EXPECT_RUNS(rig);
	EXPECT_EQ(1, rig->submit.drain.attempt);
}

/* The vendor's waiter may notice the reset or sleep through it, so try more than once. */
TEST_F(npu, a_foreign_reset_is_survived)
{
	REQUIRE_SIMULATOR();
	for (uint32_t form = 0; form < ORK_FORM_COUNT; form++) {
		struct rig *rig = dut_rig(small[form], dut.cores, 4);

		sim_command("fault reset core=%u task=%u", form % dut.cores, form % 4);
		EXPECT_RUNS(rig);
		/* Our first reset returns undone. Taking it for done would cost another rerun. */
		EXPECT_EQ(1, rig->submit.drain.attempt);
	}
}

TEST_F(form, power_stays_on_until_the_last_write)
{
	struct rig *rig = dut_rig(self->shape, dut.cores, 3);

	REQUIRE_SIMULATOR();
	sim_command("fault poweroff task=2");
	sim_command("fault late task=2");
	EXPECT_RUNS(rig);
	EXPECT_EQ(0, rig->submit.drain.attempt);
}

TEST_F(npu, a_rerun_takes_one_core)
{
	struct rig *rig = dut_rig(small[ORK_FORM_F16], dut.cores, 2);
	uint64_t kicks = dut_stat("kicks");

	REQUIRE_SIMULATOR();
	sim_command("fault drop core=1 times=always");
	EXPECT_RUNS(rig);
	EXPECT_EQ(1, rig->submit.drain.attempt);
	EXPECT_EQ(kicks + 1 + dut.cores, sim_stat("kicks"));
}

TEST_F(npu, reruns_stop_at_the_callers_bound)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 3);

	REQUIRE_SIMULATOR();
	sim_command("fault drop task=1 times=2");
	ASSERT_EQ(0, rig_run(rig, 2));
	EXPECT_TRUE(rig_exact(rig));
	EXPECT_EQ(2, rig->submit.drain.attempt);

	sim_command("fault drop task=1 times=3");
	EXPECT_EQ(-EIO, rig_run(rig, 2));
	EXPECT_EQ(2, rig->submit.drain.attempt);
}

/* Probe jobs have one task, so a fault in the second spares them. */
TEST_F(npu, reruns_stop_at_the_kernels_bound)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 3);

	REQUIRE_SIMULATOR();
	sim_command("fault drop task=1 times=always");
	EXPECT_EQ(-EIO, rig_run(rig, RIG_ALL_RERUNS));
	EXPECT_EQ(dut.limits.max_reruns, rig->submit.drain.attempt);
	EXPECT_GE(rig->submit.drain.resets, dut.limits.max_reruns + 1);
	EXPECT_EQ(DRM_ORK_HEALTHY, npu_query(dut.fd).health);
}

TEST_F(npu, the_third_timeout_ends_a_job)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);

	REQUIRE_SIMULATOR();
	sim_command("fault stall times=3");
	EXPECT_EQ(-EIO, rig_run(rig, RIG_ALL_RERUNS));
	EXPECT_EQ(2, rig->submit.drain.attempt);
	EXPECT_EQ(DRM_ORK_MISS_TIMEOUT, rig->submit.drain.miss);
	EXPECT_RUNS(rig);
}

/* rknpu waits for the core, gives the job back unstarted, and reports no timeout. */
TEST_F(npu, a_job_that_never_started_costs_no_rerun_and_no_reset)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);
	uint64_t resets = dut_stat("resets");

	REQUIRE_SIMULATOR();
	sim_command("fault stuck");
	ASSERT_EQ(0, rig_run(rig, 0));
	EXPECT_TRUE(rig_exact(rig));
	EXPECT_EQ(DRM_ORK_MISS_NONE, rig->submit.drain.miss);
	EXPECT_EQ(resets, sim_stat("resets"));
}

/* Until a reset, the NPU computes wrong values and lands them all. */
TEST_F(form, the_last_miss_ends_in_a_reset)
{
	struct rig *rig = dut_rig(self->shape, 1, 3);
	uint64_t resets;

	REQUIRE_SIMULATOR();
	EXPECT_RUNS(rig);
	resets = sim_stat("resets");
	sim_command("fault drop task=1");
	ASSERT_EQ(-EIO, rig_run(rig, 0));
	EXPECT_EQ(1, rig->submit.drain.resets);
	EXPECT_GT(sim_stat("resets"), resets);
	EXPECT_RUNS(rig);
}

/* Opens another file, and returns what the device says of its health. */
static uint32_t health_after_open(void)
{
	int fd = npu_open();
	uint32_t health;

	MUST(fd >= 0);
	health = npu_query(fd).health;
	close(fd);
	return health;
}

/* This job runs in the caller's thread, which must not be kept for the probe jobs. */
TEST_F(npu, a_timed_out_job_does_not_wait_for_the_probes)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);

	REQUIRE_SIMULATOR();
	sim_command("fault stall times=4");
	EXPECT_EQ(-EIO, rig_run(rig, 0));
	EXPECT_EQ(DRM_ORK_HEALTHY, npu_query(dut.fd).health);
	EXPECT_EQ(-ENOTRECOVERABLE, rig_run(rig, 0));
	EXPECT_EQ(DRM_ORK_HEALTHY, health_after_open());
}

TEST_F(npu, a_dead_device_fails_at_once_and_revives)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);
	struct rig *queued = dut_rig(small[ORK_FORM_I8], 1, 2);
	uint64_t kicks;
	int ret;

	REQUIRE_SIMULATOR();
	sim_command("fault drop times=always");
	ASSERT_EQ(0, rig_submit(rig, 0, 0));
	ret = rig_submit(queued, 0, 0);
	EXPECT_EQ(-EIO, rig_wait(rig));
	EXPECT_EQ(-ENOTRECOVERABLE, ret ? ret : rig_wait(queued));
	EXPECT_EQ(DRM_ORK_DEAD, npu_query(dut.fd).health);

	kicks = sim_stat("kicks");
	EXPECT_EQ(-ENOTRECOVERABLE, rig_run(rig, RIG_ALL_RERUNS));
	EXPECT_EQ(kicks, sim_stat("kicks"));

	EXPECT_EQ(DRM_ORK_DEAD, health_after_open());
	sim_command("clear");
	EXPECT_EQ(DRM_ORK_DEAD, npu_query(dut.fd).health);
	EXPECT_EQ(DRM_ORK_HEALTHY, health_after_open());
	EXPECT_EQ(dut.cores, npu_query(dut.fd).core_count);
	EXPECT_RUNS(rig);
}

/* Calls once a second until one works or @seconds are over. Returns how many probed. */
static unsigned int keep_calling(struct rig *rig, unsigned int seconds, int *verdict)
{
	uint64_t end = sim_stat("clock_ns") + seconds * 1000 * MS;
	unsigned int probes = 0;

	do {
		uint64_t start;

		sim_command("idle 1000");
		start = sim_stat("clock_ns");
		*verdict = rig_run(rig, 0);
		probes += sim_stat("clock_ns") - start > MS;
	} while (*verdict == -ENOTRECOVERABLE && sim_stat("clock_ns") < end);
	return probes;
}

TEST_F(npu, a_dead_device_revives_under_an_open_file)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);
	int verdict;

	REQUIRE_VIRTUAL_TIME();
	for (int round = 0; round < 2; round++) {
		sim_command("fault stall times=always");
		ASSERT_EQ(-EIO, rig_run(rig, 0));
		ASSERT_EQ(-ENOTRECOVERABLE, rig_run(rig, 0));
		/* After pauses of 4, 8 and 16 s, and then of 32. Each takes 4 s. */
		EXPECT_EQ(3, keep_calling(rig, 50, &verdict));
		EXPECT_EQ(10, keep_calling(rig, 360, &verdict));
		EXPECT_EQ(-ENOTRECOVERABLE, verdict);
		sim_command("clear");
		keep_calling(rig, 40, &verdict);
		ASSERT_EQ(0, verdict);
		EXPECT_TRUE(rig_exact(rig));
	}
}

TEST_F(npu, any_call_that_needs_the_npu_revives_it)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);
	struct rig *later = dut_plan(small[ORK_FORM_I8], 1, 2);
	struct npu_buffer buffer;

	REQUIRE_VIRTUAL_TIME();
	for (int call = 0; call < 2; call++) {
		sim_command("fault drop times=4");
		ASSERT_EQ(-EIO, rig_run(rig, 0));
		ASSERT_EQ(DRM_ORK_DEAD, npu_query(dut.fd).health);
		sim_command("idle 5000");
		ASSERT_EQ(0, call ? npu_buffer_try(dut.fd, 64, 0, 0, &buffer)
				  : rig_create_chain(later));
		EXPECT_EQ(DRM_ORK_HEALTHY, npu_query(dut.fd).health);
		EXPECT_RUNS(rig);
	}
	npu_buffer_free(dut.fd, &buffer);
}

/* rknpu stalls and complains if its power deadline meets our reference, or never powers off. */
TEST_F(npu, power_is_held_only_while_writes_may_trail)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);
	uint64_t held = dut_stat("idle_hold_ns");

	REQUIRE_VIRTUAL_TIME();
	sim_command("fault stuck times=2");
	ASSERT_EQ(0, rig_submit(rig, DRM_ORK_SUBMIT_DRAIN | DRM_ORK_SUBMIT_RESET, 0));
	EXPECT_TRUE(rig_exact(rig));
	EXPECT_EQ(held, sim_stat("idle_hold_ns"));
}

/* No reset frees such a core. */
TEST_F(npu, a_core_that_is_stuck_for_good_is_given_up)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);
	uint64_t resets = dut_stat("resets");

	REQUIRE_VIRTUAL_TIME();
	sim_command("fault stuck times=always");
	EXPECT_EQ(-EIO, rig_run(rig, RIG_ALL_RERUNS));
	EXPECT_EQ(0, rig->submit.drain.attempt);
	EXPECT_EQ(DRM_ORK_MISS_TIMEOUT, rig->submit.drain.miss);
	EXPECT_EQ(-ENOTRECOVERABLE, rig_run(rig, RIG_ALL_RERUNS));
	EXPECT_EQ(resets, sim_stat("resets"));
	sim_command("clear");
	EXPECT_EQ(DRM_ORK_HEALTHY, health_after_open());
}

TEST_F(npu, a_tentative_failure_starts_no_probe)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);
	uint64_t kicks = dut_stat("kicks");

	REQUIRE_SIMULATOR();
	sim_command("fault drop times=always");
	for (int i = 0; i < 4; i++) {
		EXPECT_EQ(-EIO,
			  rig_submit(rig, DRM_ORK_SUBMIT_DRAIN | DRM_ORK_SUBMIT_TENTATIVE, 0));
		EXPECT_EQ(1, rig->submit.drain.resets);
	}
	EXPECT_EQ(DRM_ORK_HEALTHY, health_after_open());
	EXPECT_EQ(kicks + 4, sim_stat("kicks"));
	sim_command("clear");
	EXPECT_RUNS(rig);
}

TEST_F(npu, two_failed_probes_are_forgiven)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);

	REQUIRE_SIMULATOR();
	sim_command("fault drop times=3");
	EXPECT_EQ(-EIO, rig_run(rig, 0));
	EXPECT_RUNS(rig);
	EXPECT_EQ(0, rig->submit.drain.attempt);
}

TEST_F(npu, a_probe_checks_its_values)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);

	REQUIRE_SIMULATOR();
	sim_command("fault drop task=1");
	sim_command("fault corrupt times=always");
	EXPECT_EQ(-EIO, rig_run(rig, 0));
	EXPECT_EQ(-ENOTRECOVERABLE, rig_run(rig, 0));
	sim_command("clear");
	EXPECT_EQ(DRM_ORK_HEALTHY, health_after_open());
}

/* On the emulator's virtual clock, which no load on the host can disturb. */
TEST_F(npu, recovery_takes_bounded_time)
{
	static const struct {
		const char *fault;
		int verdict;
		uint64_t most_ms;
	} cases[] = {
		{ "drop task=1", 0, 500 },
		{ "stall", 0, 1500 },
		{ "drop times=always", -EIO, 5000 },
		{ "stall times=always", -EIO, 5000 },
	};
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 3);

	REQUIRE_VIRTUAL_TIME();
	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		uint64_t start = sim_stat("clock_ns"), took_ms;
		int ret;

		sim_command("fault %s", cases[i / 2].fault);
		ret = rig_submit(rig, i % 2 ? DRM_ORK_SUBMIT_DRAIN : 0, RIG_ALL_RERUNS);
		EXPECT_EQ(cases[i / 2].verdict, i % 2 ? ret : rig_wait(rig));
		took_ms = (sim_stat("clock_ns") - start) / MS;
		TH_LOG("%s, %s: %ju ms", cases[i / 2].fault, i % 2 ? "in one call" : "queued",
		       (uintmax_t)took_ms);
		EXPECT_LE(took_ms, cases[i / 2].most_ms);
		sim_command("clear");
		ASSERT_EQ(DRM_ORK_HEALTHY, health_after_open());
	}
}

/* The cores are counted again when a dead device revives. */
static void revive_with(struct __test_metadata *_metadata, struct rig *rig, const char *fault)
{
	sim_command("fault drop times=4");
	ASSERT_EQ(-EIO, rig_run(rig, 0));
	sim_command("clear");
	sim_command("fault %s", fault);
	ASSERT_EQ(DRM_ORK_HEALTHY, health_after_open());
}

TEST_F(npu, a_faulty_core_is_not_offered)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);
	struct rig *later = dut_plan(small[ORK_FORM_I8], dut.cores, 2);

	REQUIRE_SIMULATOR();
	revive_with(_metadata, rig, "corrupt core=1 times=always");
	EXPECT_EQ(1, npu_query(dut.fd).core_count);
	EXPECT_EQ(DRM_ORK_CORES_FAULTY, npu_query(dut.fd).core_limit);
	EXPECT_EQ(-EINVAL, rig_create_chain(later));
	EXPECT_REFUSAL(later->create.refusal, CORES, dut.cores, 1);
	/* A chain from before keeps off that core. */
	EXPECT_RUNS(rig);

	revive_with(_metadata, rig, "drop core=1");
	EXPECT_EQ(dut.cores, npu_query(dut.fd).core_count);
}

TEST_HARNESS_MAIN
