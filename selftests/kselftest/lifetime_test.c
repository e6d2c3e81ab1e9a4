// SPDX-License-Identifier: MIT
/*
 * Things that go away in mid-job: handles, the file, the process, the module, the vendor's driver
 * and the power. The simulator calls it a violation if a running job loses its memory.
 */
#include <glob.h>
#include <signal.h>
#include <sys/syscall.h>

#include "fixture.h"

#define REQUIRE_OWN_MACHINE()     \
	do {                      \
		REQUIRE_KERNEL(); \
		REQUIRE_ROOT();   \
		REQUIRE_RISKY();  \
	} while (0)

/* Leaves one job running, and three more behind it. Returns the last. */
static struct rig *get_busy(void)
{
	struct rig *rigs[4];

	for (size_t i = 0; i < ARRAY_SIZE(rigs); i++) {
		rigs[i] = dut_rig(small[ORK_FORM_I8], dut.cores, 4);
		/* A chain's first submit would wait for the running job. */
		MUST(!rig_run(rigs[i], RIG_ALL_RERUNS));
		rig_refresh(rigs[i], DRM_ORK_ACTIVATION);
	}
	if (dut.simulated)
		dut_submit_stuck(rigs[0], RIG_ALL_RERUNS);
	else
		MUST(!rig_submit(rigs[0], DRM_ORK_SUBMIT_RESET, RIG_ALL_RERUNS));
	for (size_t i = 1; i < ARRAY_SIZE(rigs); i++)
		MUST(!rig_submit(rigs[i], 0, RIG_ALL_RERUNS));
	return rigs[3];
}

static void expect_a_fresh_start(struct __test_metadata *_metadata)
{
	struct rig *rig;

	dut_reopen();
	EXPECT_EQ(0, dut.limits.jobs_pending);
	rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);
	EXPECT_RUNS(rig);
}

TEST_F(npu, a_job_keeps_its_chain_and_buffers)
{
	struct rig *rig;

	REQUIRE_ALONE();
	rig = get_busy();
	ASSERT_EQ(0, npu_chain_destroy(dut.fd, rig->create.handle));
	npu_buffer_free(dut.fd, &rig->buffers[DRM_ORK_ACTIVATION]);
	npu_buffer_free(dut.fd, &rig->buffers[DRM_ORK_WEIGHT]);
	ASSERT_EQ(0, npu_handle_close(dut.fd, rig->buffers[DRM_ORK_OUTPUT].handle));
	EXPECT_ENDS_WELL(rig);
}

TEST_F(npu, close_drops_the_queued_jobs)
{
	uint64_t kicks;

	REQUIRE_ALONE();
	REQUIRE_KERNEL();
	get_busy();
	kicks = dut_stat("kicks");
	dut_hang_up();
	/* A probe may follow the stalled job, but no rerun and no queued job does. */
	EXPECT_LE(dut_stat("kicks"), kicks + 1);
	expect_a_fresh_start(_metadata);
}

TEST_F(npu, close_waits_for_one_attempt_whatever_it_has_to_free)
{
	struct npu_buffer idle;
	struct rig *rigs[8];
	uint64_t kicks;

	REQUIRE_SIMULATOR();
	idle = npu_buffer_create(dut.fd, 4096, 0, 0);
	MUST(!munmap(idle.data, idle.size));
	for (size_t i = 0; i < ARRAY_SIZE(rigs); i++) {
		rigs[i] = dut_rig(small[ORK_FORM_I8], 1, 2);
		EXPECT_RUNS(rigs[i]);
	}
	kicks = sim_stat("kicks");
	sim_command("fault drop task=1 times=always");
	dut_submit_stuck(rigs[0], RIG_ALL_RERUNS);
	for (size_t i = 1; i < ARRAY_SIZE(rigs); i++)
		ASSERT_EQ(0, rig_submit(rigs[i], 0, RIG_ALL_RERUNS));
	dut_hang_up();
	EXPECT_LE(sim_stat("kicks"), kicks + 1);
	sim_command("clear");
	expect_a_fresh_start(_metadata);
}

TEST_F(npu, close_with_jobs_never_drained)
{
	REQUIRE_ALONE();
	for (uint32_t form = 0; form < ORK_FORM_COUNT; form++)
		ASSERT_EQ(0, rig_submit(dut_rig(small[form], dut.cores, 2), 0, 0));
	expect_a_fresh_start(_metadata);
}

static bool die_busy(unsigned int signal)
{
	get_busy();
	return raise((int)signal) == 0;
}

TEST_F(npu, sigkill)
{
	REQUIRE_ALONE();
	REQUIRE_KERNEL();
	EXPECT_EQ(-SIGKILL, dut_reap(dut_spawn(die_busy, SIGKILL)));
	expect_a_fresh_start(_metadata);
}

static int unload(void)
{
	return syscall(SYS_delete_module, DRM_ORK_NAME, 0) ? -errno : 0;
}

/* Loads the module again, with @command. */
static void reload(const char *command)
{
	dut_hang_up();
	MUST(EVENTUALLY(!unload()));
	MUST(!system(command));
	dut_reopen();
}

#define REQUIRE_INSTALLED() \
	REQUIRE(!system("modinfo ork_npu >/dev/null 2>&1"), "modprobe could not load it again")

TEST_F(npu, unload)
{
	pid_t child;
	int status;

	REQUIRE_OWN_MACHINE();
	REQUIRE_INSTALLED();
	child = dut_spawn(die_busy, SIGSTOP);
	ASSERT_EQ(child, waitpid(child, &status, WUNTRACED));
	dut_hang_up();
	EXPECT_EQ(-EWOULDBLOCK, unload());
	kill(child, SIGKILL);
	reload("modprobe ork_npu");
	EXPECT_EQ(-SIGKILL, dut_reap(child));
	expect_a_fresh_start(_metadata);
}

TEST_F(npu, module_parameters)
{
	struct npu_buffer all, more;
	struct rig *rigs[2];

	REQUIRE_OWN_MACHINE();
	REQUIRE_INSTALLED();
	reload("modprobe ork_npu reset_on_type_change=1 space_mib=16");
	for (int i = 0; i < 2; i++) {
		rigs[i] = dut_rig(small[i], 1, 1);
		EXPECT_RUNS(rigs[i]);
	}
	EXPECT_GE(rigs[1]->submit.drain.resets, 1);

	/* A full space still has room for programs. */
	rigs[0] = dut_rig(small[ORK_FORM_F16], dut.cores, 10);
	EXPECT_LT(dut.limits.space_size, 16 << 20);
	all = npu_buffer_create(dut.fd, dut.limits.space_size - npu_query(dut.fd).space_used[0], 0,
				DRM_ORK_BUFFER_OUTPUT);
	EXPECT_EQ(-ENOSPC, npu_buffer_try(dut.fd, 1, 0, DRM_ORK_BUFFER_OUTPUT, &more));
	EXPECT_RUNS(rigs[0]);
	npu_buffer_free(dut.fd, &all);
	reload("modprobe ork_npu");
}

static char *resolve(const char *pattern)
{
	glob_t found;
	char *path;

	MUST(!glob(pattern, 0, NULL, &found));
	path = realpath(found.gl_pathv[0], NULL);
	MUST(path);
	globfree(&found);
	return path;
}

#define VENDOR_DEVICE "/sys/bus/platform/devices/" DRM_ORK_NAME "/supplier:*/supplier"

TEST_F(npu, vendor_unbind)
{
	char *device, *unbind, *bind;
	struct npu_buffer buffer;
	struct rig *rig;

	REQUIRE_OWN_MACHINE();
	REQUIRE(dut.simulated,
		"unbinding rknpu reads registers with the power off, which hangs a board");
	device = resolve(VENDOR_DEVICE);
	unbind = resolve(VENDOR_DEVICE "/driver/unbind");
	bind = resolve(VENDOR_DEVICE "/driver/bind");
	rig = get_busy();
	ASSERT_TRUE(text_write(unbind, basename(device)));

	EXPECT_EQ(-ENODEV, rig_wait(rig));
	EXPECT_EQ(-ENODEV, npu_buffer_try(dut.fd, 64, 0, 0, &buffer));
	/* The mappings are still good. */
	rig_refresh(rig, DRM_ORK_ACTIVATION);
	EXPECT_EQ(-ENODEV, npu_open());

	/* The old file stays open beside the new device. */
	EXPECT_TRUE(text_write(bind, basename(device)));
	expect_a_fresh_start(_metadata);
	free(bind);
	free(unbind);
	free(device);
}

/* The VM's shared directories would not survive their devices' suspend, so it only freezes. */
TEST_F(npu, suspend)
{
	struct rig *rig;
	uint64_t resets;

	REQUIRE_OWN_MACHINE();
	REQUIRE(text_write("/sys/power/pm_test", dut.simulated ? "freezer" : "devices"),
		"needs CONFIG_PM_DEBUG");
	EXPECT_TRUE(text_write("/sys/module/suspend/parameters/pm_test_delay", "0"));
	resets = dut_stat("resets");
	rig = get_busy();
	EXPECT_TRUE(text_write("/sys/power/state", "freeze"));
	/* The freezer has waited for the stalled job: rknpu's reset, and then ours. */
	if (dut.simulated)
		EXPECT_GE(sim_stat("resets"), resets + 2);
	EXPECT_TRUE(text_write("/sys/power/pm_test", "none"));
	EXPECT_ENDS_WELL(rig);
	EXPECT_RUNS(rig);
}

TEST_HARNESS_MAIN
