// SPDX-License-Identifier: GPL-2.0-only
/* The gate, with a real neighbour on its other side. The fixture fails a test at any violation. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "kselftest/fixture.h"
#include "rknn.h"

#define VENDOR_DRIVER "/sys/bus/platform/drivers/RKNPU/"
#define OUR_DRIVER "/sys/bus/platform/drivers/" DRM_ORK_NAME "/"

static struct rig *rig_in(uint32_t space)
{
	struct rig *rig = dut_plan(small[ORK_FORM_I8], dut.cores, 2);

	rig->space = space;
	MUST(!rig_run(rig_build(rig), 0));
	return rig;
}

/* Returns the count of resets at which the turn will have ended: rknpu's own, and then ours. */
static uint64_t hang(struct rig *rig)
{
	uint64_t resets = sim_stat("resets");

	rig_refresh(rig, DRM_ORK_ACTIVATION);
	dut_submit_stuck(rig, 1);
	return resets + 2;
}

/* A gate lasts as long as rknpu's device, and remembers what its neighbours have done. */
static void remove_the_gate(void)
{
	dut_hang_up();
	MUST(EVENTUALLY(!syscall(SYS_delete_module, DRM_ORK_NAME, 0)));
	MUST(text_write(VENDOR_DRIVER "unbind", "npu") && text_write(VENDOR_DRIVER "bind", "npu"));
}

static void load(void)
{
	MUST(!system("modprobe " DRM_ORK_NAME));
	dut_reopen();
}

static uint64_t our_stat(const char *name)
{
	uint64_t value;
	glob_t found;

	MUST(!glob("/sys/kernel/debug/dri/*/" DRM_ORK_NAME, 0, NULL, &found));
	value = text_number(found.gl_pathv[0], name);
	globfree(&found);
	return value;
}

TEST_F(npu, a_job_waits_outside_for_one_attempt)
{
	struct rig *rig = rig_in(0);
	struct rknn rknn = rknn_open(0);
	uint64_t over = hang(rig);

	/* The rerun hangs as well, and may not overtake. */
	sim_command("fault stall");
	EXPECT_EQ(0, rknn_submit(&rknn, 4, 0));
	EXPECT_EQ(over, sim_stat("resets"));
	EXPECT_EQ(-EIO, rig_wait(rig));
	rknn_close(&rknn);
}

TEST_F(npu, calls_that_touch_no_hardware_do_not_wait)
{
	struct sim_mem_map map = { 0 };
	struct rknn rknn;
	struct rig *rig;
	uint64_t over;

	remove_the_gate();
	load();
	rig = rig_in(0);
	rknn = rknn_open(0);
	map.handle = rknn.words.create.handle;
	over = hang(rig);
	EXPECT_EQ(dut.limits.vendor_version, rknn_action(&rknn, SIM_GET_DRIVER_VERSION, 0));
	EXPECT_EQ(0, RKNN_CALL(rknn.fd, MEM_MAP, &map));
	rknn_sync(&rknn, &rknn.words, SIM_SYNC_TO_DEVICE);
	EXPECT_LT(sim_stat("resets"), over);
	/* This one reads a register. */
	rknn_action(&rknn, SIM_GET_HW_VERSION, 0);
	EXPECT_EQ(over, sim_stat("resets"));
	EXPECT_ENDS_WELL(rig);
	rknn_close(&rknn);
}

TEST_F(npu, a_sync_that_would_change_the_space_waits)
{
	remove_the_gate();
	load();
	for (uint32_t theirs = dut.limits.space_count == 1; theirs <= 1; theirs++) {
		struct rig *rig = rig_in(!theirs);
		struct rknn rknn = rknn_open(theirs);
		uint64_t over = hang(rig);

		rknn_sync(&rknn, &rknn.words, SIM_SYNC_TO_DEVICE);
		EXPECT_EQ(over, sim_stat("resets"));
		EXPECT_ENDS_WELL(rig);
		EXPECT_TRUE(rknn_run(&rknn, 2, 0));
		rknn_close(&rknn);
	}
}

static void expect_the_close_to_wait(struct __test_metadata *_metadata, struct rknn *rknn)
{
	struct rig *rig = rig_in(0);
	uint64_t over = hang(rig);

	rknn_close(rknn);
	EXPECT_EQ(over, sim_stat("resets"));
	EXPECT_ENDS_WELL(rig);
}

TEST_F(npu, buffers_are_freed_between_turns)
{
	struct rknn rknn = rknn_open(0);

	expect_the_close_to_wait(_metadata, &rknn);
}

TEST_F(npu, a_neighbour_may_have_come_before_the_gate)
{
	struct rknn rknn;

	remove_the_gate();
	rknn = rknn_open(0);
	/* It outlasts the load. */
	sim_command("lag 4000");
	EXPECT_TRUE(rknn_run(&rknn, 4, SIM_JOB_NONBLOCK));
	/* A probe job on core 0 alone would miss, and reset. */
	sim_command("fault drop");
	load();
	expect_the_close_to_wait(_metadata, &rknn);
}

static bool waits_at_the_gate(pid_t pid)
{
	char path[32], *place;
	bool waits;

	snprintf(path, sizeof(path), "/proc/%d/wchan", pid);
	place = text_read(path, NULL);
	waits = place && strstr(place, "ork_gate");
	free(place);
	return waits;
}

TEST_F(npu, a_killed_waiter_leaves_nothing_behind)
{
	struct rig *rig = rig_in(0);
	struct rknn rknn = rknn_open(0);
	pid_t child = fork();
	uint64_t kicks;

	/* Forking can take longer than the hang lasts. */
	ASSERT_GE(child, 0);
	if (!child)
		_exit(raise(SIGSTOP) || rknn_submit(&rknn, 2, 0));
	ASSERT_EQ(child, waitpid(child, NULL, WUNTRACED));
	hang(rig);
	kicks = sim_stat("kicks");
	kill(child, SIGCONT);
	ASSERT_TRUE(EVENTUALLY(waits_at_the_gate(child)));
	kill(child, SIGKILL);
	EXPECT_EQ(-SIGKILL, dut_reap(child));
	EXPECT_ENDS_WELL(rig);
	/* Our rerun, and not its job. */
	EXPECT_EQ(kicks + dut.cores, sim_stat("kicks"));
	EXPECT_RUNS(rig);
	rknn_close(&rknn);
}

TEST_F(npu, no_reset_comes_under_a_non_blocking_job)
{
	static const uint32_t masks[] = { 0, 1, 2, 4 };
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);

	for (uint32_t i = 0; i < ARRAY_SIZE(masks); i++) {
		struct rknn rknn = rknn_open(dut.limits.space_count > 1 && i == 1);
		uint64_t kicks;

		sim_command("lag 600");
		EXPECT_TRUE(rknn_run(&rknn, masks[i], SIM_JOB_NONBLOCK));
		kicks = sim_stat("kicks");
		ASSERT_EQ(0, rig_submit(rig, DRM_ORK_SUBMIT_RESET, 0));
		EXPECT_ENDS_WELL(rig);
		/* One fence serves both jobs. */
		EXPECT_RUNS(rig);
		EXPECT_EQ(kicks + 3, sim_stat("kicks"));
		rknn_close(&rknn);
	}
}

/* Only a further call of its owner's would end one that has hung. */
TEST_F(npu, a_long_non_blocking_job_does_not_keep_the_gate_shut)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);
	struct rknn rknn = rknn_open(0);
	uint64_t kicks, waits = our_stat("waits");

	sim_command("lag 7000");
	EXPECT_TRUE(rknn_run(&rknn, 1, SIM_JOB_NONBLOCK));
	kicks = sim_stat("kicks");
	ASSERT_EQ(0, rig_submit(rig, 0, 0));
	ASSERT_TRUE(EVENTUALLY(our_stat("waits") > waits));
	rknn_action(&rknn, SIM_SET_DOMAIN, 0);
	EXPECT_EQ(kicks, sim_stat("kicks"));
	EXPECT_ENDS_WELL(rig);
	rknn_close(&rknn);
}

TEST_F(npu, neighbours_find_their_own_space_selected)
{
	struct drm_prime_handle prime = { .flags = O_CLOEXEC };
	struct rknn exporter = rknn_open(0), importer = rknn_open(0);
	struct rig *rig = rig_in(dut.limits.space_count - 1);

	prime.handle = exporter.words.create.handle;
	ASSERT_EQ(0, npu_ioctl(exporter.fd, DRM_IOCTL_PRIME_HANDLE_TO_FD, &prime));
	EXPECT_EQ(0, npu_ioctl(importer.fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &prime));
	close(prime.fd);

	rknn_action(&importer, SIM_SET_DOMAIN, 2);
	EXPECT_RUNS(rig);
	EXPECT_EQ(2, rknn_action(&importer, SIM_GET_DOMAIN, 0));
	rknn_close(&importer);
	rknn_close(&exporter);
}

TEST_F(npu, a_dumb_buffer_waits_too)
{
	struct drm_mode_create_dumb dumb = { .width = 8, .height = 8, .bpp = 8 };
	struct rig *rig = rig_in(0);
	int card = open("/dev/dri/card0", O_RDWR | O_CLOEXEC);
	uint64_t over = hang(rig);

	EXPECT_EQ(0, npu_ioctl(card, DRM_IOCTL_MODE_CREATE_DUMB, &dumb));
	EXPECT_EQ(over, sim_stat("resets"));
	EXPECT_ENDS_WELL(rig);
	close(card);
}

/* Unbinding under an open file leaves batched int4 behind, with nothing but the gate to know. */
TEST_F(npu, a_pending_reset_outlives_the_driver)
{
	for (int neighbour = 0; neighbour <= 1; neighbour++) {
		struct rig *rig = dut_rig(small[ORK_FORM_I4_BATCH], 1, 2);
		uint64_t resets;

		EXPECT_RUNS(rig);
		resets = sim_stat("resets");
		ASSERT_TRUE(text_write(OUR_DRIVER "unbind", DRM_ORK_NAME));
		dut_hang_up();
		if (neighbour) {
			struct rknn rknn = rknn_open(0);

			EXPECT_TRUE(rknn_run(&rknn, 0, 0));
			rknn_close(&rknn);
		}
		ASSERT_TRUE(text_write(OUR_DRIVER "bind", DRM_ORK_NAME));
		dut_reopen();
		EXPECT_EQ(resets + 1, sim_stat("resets"));
		EXPECT_EQ(dut.cores, our_stat("probes"));
	}
}

TEST_F(npu, tidying_backs_off_while_a_call_is_inside)
{
	struct npu_buffer buffer = npu_buffer_create(dut.fd, 4096, 0, 0);
	struct rknn rknn = rknn_open(0);
	uint64_t objects = sim_stat("objects"), kicks = sim_stat("kicks");
	uint64_t failed = our_stat("failed_tidies");
	pid_t child;

	MUST(!munmap(buffer.data, buffer.size));
	sim_command("lag 6000");
	child = fork();
	ASSERT_GE(child, 0);
	if (!child)
		_exit(rknn_submit(&rknn, 1, 0));
	ASSERT_TRUE(EVENTUALLY(sim_stat("kicks") > kicks));
	ASSERT_EQ(0, npu_handle_close(dut.fd, buffer.handle));
	EXPECT_EQ(objects, sim_stat("objects"));
	EXPECT_EQ(0, dut_reap(child));
	EXPECT_TRUE(EVENTUALLY(sim_stat("objects") == objects - 1));
	/* After 1 s and 2 s more. With no doubling there would be four. */
	EXPECT_GE(our_stat("failed_tidies"), failed + 1);
	EXPECT_LE(our_stat("failed_tidies"), failed + 2);
	rknn_close(&rknn);
}

TEST_F(npu, the_gate_cannot_be_unloaded)
{
	dut_hang_up();
	ASSERT_TRUE(EVENTUALLY(!syscall(SYS_delete_module, DRM_ORK_NAME, 0)));
	EXPECT_EQ(-1, syscall(SYS_delete_module, DRM_ORK_NAME "_gate", O_NONBLOCK));
	EXPECT_EQ(EWOULDBLOCK, errno);
	load();
}

TEST_HARNESS_MAIN
