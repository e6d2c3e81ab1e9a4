// SPDX-License-Identifier: MIT
/* Kernel memory: every allocation may fail, and the client pays for what it keeps. */
#include <fcntl.h>
#include <sys/stat.h>

#include "fixture.h"

#define FAIL_NTH "/proc/thread-self/fail-nth"
#define CGROUPS "/sys/fs/cgroup"
#define CGROUP CGROUPS "/ork_npu_selftest"

#define REQUIRE_FAULT_INJECTION()                                                           \
	do {                                                                                \
		REQUIRE_KERNEL();                                                           \
		REQUIRE_RISKY();                                                            \
		REQUIRE(allow_failures(), "needs root, and a kernel with CONFIG_FAILSLAB"); \
	} while (0)

static int fail_nth_fd;

/* By default, an allocation that may sleep is never failed, and each failure is logged. */
static bool allow_failures(void)
{
	fail_nth_fd = open(FAIL_NTH, O_RDWR);
	return fail_nth_fd >= 0 && !chdir("/sys/kernel/debug") &&
	       text_write("failslab/ignore-gfp-wait", "N") && text_write("failslab/verbose", "0") &&
	       text_write("fail_page_alloc/ignore-gfp-wait", "N") &&
	       text_write("fail_page_alloc/ignore-gfp-highmem", "N") &&
	       text_write("fail_page_alloc/min-order", "0") &&
	       text_write("fail_page_alloc/verbose", "0");
}

static void fail_nth(unsigned int nth)
{
	char text[16];
	int length = snprintf(text, sizeof(text), "%u", nth);

	MUST(pwrite(fail_nth_fd, text, length, 0) == length);
}

/* Disarms the failure, and says whether it had struck. */
static bool struck(void)
{
	char left[16] = "";

	MUST(pread(fail_nth_fd, left, sizeof(left), 0) > 0);
	fail_nth(0);
	return left[0] == '0';
}

/*
 * Fails the first allocation of @call, then the second, until none is left. @call returns 0 or a
 * negative errno, and @after judges each success and undoes it.
 */
static void fail_each_allocation(struct __test_metadata *_metadata, int (*call)(void *),
				 bool (*after)(void *), void *argument)
{
	unsigned int failures = 0, nth = 1;
	bool more;

	do {
		int ret;

		fail_nth(nth++);
		ret = call(argument);
		more = struck();
		failures += ret != 0;
		ASSERT_TRUE(ret ? more && ret == -ENOMEM : after(argument))
		TH_LOG("allocation %u gave %d", nth - 1, ret);
	} while (more);
	EXPECT_GT(failures, 0);
	TH_LOG("%u of %u failed allocations failed the call", failures, nth - 2);
}

static int create_buffer(void *args)
{
	return npu_ioctl(dut.fd, DRM_IOCTL_ORK_BUFFER_CREATE, args);
}

static bool free_buffer(void *args)
{
	return !npu_handle_close(dut.fd, ((struct drm_ork_buffer_create *)args)->handle);
}

TEST_F(npu, buffer_create_fails_cleanly)
{
	struct drm_ork_buffer_create args = { .size = 3 * 4096 };

	REQUIRE_FAULT_INJECTION();
	for (args.flags = 0; args.flags <= DRM_ORK_BUFFER_OUTPUT; args.flags++)
		fail_each_allocation(_metadata, create_buffer, free_buffer, &args);
	EXPECT_EQ(dut.limits.space_used[0], npu_query(dut.fd).space_used[0]);
}

static int create_chain(void *rig)
{
	return rig_create_chain(rig);
}

static bool chain_runs(void *rig)
{
	return !rig_run(rig, RIG_ALL_RERUNS) && rig_exact(rig);
}

TEST_F(npu, chain_create_fails_cleanly)
{
	REQUIRE_FAULT_INJECTION();
	fail_each_allocation(_metadata, create_chain, chain_runs,
			     dut_rig(small[ORK_FORM_I8], dut.cores, 2));
}

static int run_chain(void *rig)
{
	return rig_submit(rig, DRM_ORK_SUBMIT_DRAIN, RIG_ALL_RERUNS);
}

/* A chain's first submit allocates the most, so each round gets a new one. */
static bool renew_chain(void *rig)
{
	bool exact = rig_exact(rig);

	rig_refresh(rig, DRM_ORK_ACTIVATION);
	return exact && !rig_create_chain(rig);
}

TEST_F(npu, submit_fails_cleanly)
{
	REQUIRE_FAULT_INJECTION();
	fail_each_allocation(_metadata, run_chain, renew_chain,
			     dut_rig(small[ORK_FORM_I8], dut.cores, 2));
}

/* The dump and the probe job after a failure allocate too. */
TEST_F(npu, a_failed_job_stays_failed)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);
	bool more = true;

	REQUIRE_SIMULATOR();
	REQUIRE_FAULT_INJECTION();
	EXPECT_RUNS(rig);
	sim_command("fault drop task=1 times=always");
	for (unsigned int nth = 1; more; nth++) {
		int ret;

		fail_nth(nth);
		ret = rig_submit(rig, DRM_ORK_SUBMIT_DRAIN, 0);
		more = struck();
		ASSERT_TRUE(ret == -EIO || ret == -ENOMEM);
	}
	sim_command("clear");
	EXPECT_RUNS(rig);
}

static int open_node(void *path)
{
	dut.fd = open(path, O_RDWR);
	return dut.fd < 0 ? -errno : 0;
}

static bool node_works(void *path)
{
	bool works = chain_runs(dut_rig(small[ORK_FORM_I8], 1, 1));

	dut_hang_up();
	return works;
}

/* The first client also opens the vendor's driver. */
TEST_F(npu, open_fails_cleanly)
{
	char link[32], *path;

	REQUIRE_FAULT_INJECTION();
	(void)snprintf(link, sizeof(link), "/proc/self/fd/%d", dut.fd);
	path = realpath(link, NULL);
	dut_hang_up();
	fail_each_allocation(_metadata, open_node, node_works, path);
	free(path);
}

static int64_t charged(const char *kind)
{
	return (int64_t)text_number(CGROUP "/memory.stat", kind);
}

/* The counters lag by a batch of pages for each CPU, hence the margins. */
static bool pays_for_its_memory(unsigned int unused)
{
	struct rig *rig = dut_plan((struct ork_program){ .rows = 1, .k = 32, .n = 32 }, 1, 4000);
	struct npu_buffer buffer;
	int64_t kernel;

	MUST(text_write(CGROUP "/cgroup.procs", "0"));
	buffer = npu_buffer_create(dut.fd, 32 << 20, 0, 0);
	MUST(EVENTUALLY(charged("shmem") > 28 << 20));
	npu_buffer_free(dut.fd, &buffer);
	MUST(EVENTUALLY(charged("shmem") < 4 << 20));

	/* A chain keeps at least each task's shape and three offsets. */
	kernel = charged("kernel");
	for (int i = 0; i < 40; i++)
		MUST(!rig_create_chain(rig));
	return EVENTUALLY(charged("kernel") - kernel > 30 * 4000 * 24);
}

TEST_F(npu, memory_is_charged_to_the_client)
{
	REQUIRE_KERNEL();
	REQUIRE(text_write(CGROUPS "/cgroup.subtree_control", "+memory") && !mkdir(CGROUP, 0755),
		"needs root, and the memory controller of cgroup2");
	EXPECT_EQ(0, dut_reap(dut_spawn(pays_for_its_memory, 0)));
	EXPECT_TRUE(EVENTUALLY(!rmdir(CGROUP)));
}

TEST_HARNESS_MAIN
