// SPDX-License-Identifier: MIT
/* What shows without a debugger: fdinfo, debugfs, tracepoints and the devcoredump. */
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "fixture.h"

#define TRACING "/sys/kernel/tracing/instances/ork_npu_selftest"
#define DUMP "/sys/bus/platform/devices/" DRM_ORK_NAME "/devcoredump/data"

static uint64_t fdinfo(int fd, const char *key)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	return text_number(path, key);
}

TEST_F(npu, fdinfo_is_each_clients_own)
{
	struct rig *rig;
	int other;

	REQUIRE_KERNEL();
	other = npu_open();
	ASSERT_GE(other, 0);
	rig = dut_rig(small[ORK_FORM_I8], 1, 2);
	EXPECT_RUNS(rig);
	EXPECT_NE(fdinfo(dut.fd, "drm-client-id"), fdinfo(other, "drm-client-id"));
	EXPECT_GE(fdinfo(dut.fd, "drm-engine-npu"), rig->submit.drain.device_ns);
	EXPECT_GT(fdinfo(dut.fd, "drm-engine-npu"), 0);
	EXPECT_EQ(npu_query(dut.fd).space_used[0] - dut.limits.space_used[0],
		  fdinfo(dut.fd, "drm-memory-system") * 1024);
	EXPECT_EQ(0, fdinfo(other, "drm-engine-npu"));
	EXPECT_EQ(0, fdinfo(other, "drm-memory-system"));
	close(other);
}

TEST_F(npu, fdinfo_counts_every_attempt)
{
	struct rig *rig;
	uint64_t before;

	REQUIRE_KERNEL();
	REQUIRE_SIMULATOR();
	rig = dut_rig(small[ORK_FORM_I8], 1, 2);
	before = fdinfo(dut.fd, "drm-engine-npu");
	sim_command("fault drop");
	EXPECT_RUNS(rig);
	EXPECT_GT(fdinfo(dut.fd, "drm-engine-npu") - before, rig->submit.drain.device_ns);
	EXPECT_EQ(1, fdinfo(dut.fd, "ork-reruns"));
	EXPECT_GE(fdinfo(dut.fd, "ork-resets"), 1);
}

/* Misses add up from test to test, and would get core 1 left out. A clean job cancels them. */
static void clear_core_1(void)
{
	MUST(!rig_run(dut_rig(small[ORK_FORM_I8], 2, 1), RIG_ALL_RERUNS));
}

/* A refusal, a job that recovers at its first rerun, and one that fails. */
static void eventful_jobs(struct __test_metadata *_metadata)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 2, 3);

	rig->bindings[DRM_ORK_OUTPUT].size = 64;
	EXPECT_EQ(-EOVERFLOW, rig_run(rig, 0));
	rig->bindings[DRM_ORK_OUTPUT].size = 0;
	sim_command("fault drop core=1 task=1 times=2");
	EXPECT_RUNS(rig);
	EXPECT_EQ(-EIO, rig_run(rig, 0));
}

TEST_F(npu, debugfs_counts)
{
	static const struct {
		const char *name;
		uint64_t rise;
	} counters[] = {
		{ "jobs", 2 },	 { "failures", 1 }, { "misses", 2 },   { "reruns", 1 },
		{ "resets", 2 }, { "probes", 1 },   { "refusals", 1 },
	};
	uint64_t before[ARRAY_SIZE(counters)];
	struct stat node;
	char path[64];

	REQUIRE_SIMULATOR();
	REQUIRE_KERNEL();
	REQUIRE_ROOT();
	clear_core_1();
	ASSERT_EQ(0, fstat(dut.fd, &node));
	(void)snprintf(path, sizeof(path), "/sys/kernel/debug/dri/%u/ork_npu", minor(node.st_rdev));
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		before[i] = text_number(path, counters[i].name);
	eventful_jobs(_metadata);
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		EXPECT_EQ(before[i] + counters[i].rise, text_number(path, counters[i].name))
		TH_LOG("%s", counters[i].name);
	}
	EXPECT_EQ(0, text_number(path, "dead"));
	EXPECT_EQ(dut.cores, text_number(path, "cores"));
}

TEST_F(npu, tracepoints_tell_the_story)
{
	static const char *const story[] = {
		"ork_refusal:", "needed=7680 present=64",
		"ork_submit:",	"tasks=6",
		"ork_kick:",	"lists=0x3 attempt=0",
		"ork_miss:",	"miss=1",
		"ork_reset:",	"tries=1",
		"ork_kick:",	"lists=0x1 attempt=1",
		"ork_kick:",	"lists=0x2 attempt=1",
		"ork_verdict:", "verdict=0 attempt=1",
		"ork_verdict:", "verdict=-5 attempt=0",
	};
	char *trace, *rest;

	REQUIRE_SIMULATOR();
	REQUIRE_KERNEL();
	REQUIRE_ROOT();
	clear_core_1();
	ASSERT_EQ(0, mkdir(TRACING, 0700));
	EXPECT_TRUE(text_write(TRACING "/events/ork_npu/enable", "1"));
	eventful_jobs(_metadata);
	trace = text_read(TRACING "/trace", NULL);
	EXPECT_EQ(0, rmdir(TRACING));
	rest = trace;
	for (size_t i = 0; rest && i < ARRAY_SIZE(story); i++)
		rest = strstr(rest, story[i]);
	EXPECT_NE(NULL, rest)
	TH_LOG("%s", trace);
	free(trace);
}

TEST_F(npu, a_failed_job_leaves_a_dump)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I4], 2, 3);
	const struct drm_ork_dump_task *tasks;
	struct drm_ork_dump *dump;
	size_t size;

	REQUIRE_SIMULATOR();
	REQUIRE_KERNEL();
	REQUIRE_ROOT();
	clear_core_1();
	/* The kernel keeps one dump for a device, until it is written to. */
	ASSERT_TRUE(EVENTUALLY(!text_write(DUMP, "1") && errno == ENOENT));
	sim_command("fault drop core=1 task=1");
	EXPECT_RUNS(rig);
	sim_command("fault drop core=1 task=1");
	EXPECT_EQ(-EIO, rig_submit(rig, DRM_ORK_SUBMIT_DRAIN | DRM_ORK_SUBMIT_TENTATIVE, 0));
	EXPECT_EQ(-1, access(DUMP, F_OK));

	sim_command("fault drop core=1 task=1");
	sim_command("fault hole core=0 task=2");
	ASSERT_EQ(-EIO, rig_run(rig, 0));
	dump = (struct drm_ork_dump *)text_read(DUMP, &size);
	MUST(dump && size == dump->header_size + 6 * sizeof(*tasks));
	EXPECT_EQ(DRM_ORK_DUMP_MAGIC, dump->magic);
	EXPECT_EQ(sizeof(*tasks), dump->task_size);
	EXPECT_EQ(ORK_FORM_I4, dump->form);
	EXPECT_EQ(DRM_ORK_MISS_OUTPUT, dump->miss);
	EXPECT_EQ(0, memcmp(dump->task_count, rig->create.task_count, sizeof(dump->task_count)));
	tasks = (const void *)((const char *)dump + dump->header_size);
	for (uint32_t i = 0; i < 6; i++) {
		EXPECT_EQ(small[ORK_FORM_I4].rows, tasks[i].rows);
		EXPECT_EQ(small[ORK_FORM_I4].k, tasks[i].k);
		EXPECT_EQ(small[ORK_FORM_I4].n, tasks[i].n);
		EXPECT_EQ(rig_atoms(rig, i), tasks[i].count.total);
		EXPECT_EQ(i == 4 ? 0 : rig_atoms(rig, i) - (i == 2), tasks[i].count.landed);
	}
	free(dump);
}

TEST_HARNESS_MAIN
