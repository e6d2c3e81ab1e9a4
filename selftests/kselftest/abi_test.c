// SPDX-License-Identifier: MIT
/* The rules that let the ioctls last: padding, flags, strides, handles and pointers. */
#include <sys/ioctl.h>

#include "fixture.h"

static int submit(struct rig *rig)
{
	return npu_ioctl(dut.fd, DRM_IOCTL_ORK_CHAIN_SUBMIT, &rig->submit);
}

TEST_F(npu, query_describes_the_device)
{
	struct drm_ork_query query;

	memset(&query, 0xff, sizeof(query));
	ASSERT_EQ(0, npu_ioctl(dut.fd, DRM_IOCTL_ORK_QUERY, &query));
	EXPECT_EQ(DRM_ORK_ABI_VERSION, query.abi_version);
	EXPECT_TRUE(query.soc == 3588 || query.soc == 3583);
	EXPECT_GE(query.vendor_version, 906);
	EXPECT_EQ(DRM_ORK_HEALTHY, query.health);
	EXPECT_EQ(query.soc == 3588 ? 3 : 2, query.core_count);
	EXPECT_EQ(query.soc == 3588 ? DRM_ORK_CORES_ALL : DRM_ORK_CORES_ABSENT, query.core_limit);
	EXPECT_EQ(4095, query.max_tasks);
	EXPECT_EQ(query.vendor_version < 908 ? 1 : DRM_ORK_MAX_SPACES, query.space_count);
	EXPECT_LT(query.space_size, 1ULL << 32);
	EXPECT_EQ(0, query.pad);
}

TEST_F(npu, query_has_a_longer_answer)
{
	struct drm_ork_query2 query;

	memset(&query, 0xff, sizeof(query));
	ASSERT_EQ(0, npu_ioctl(dut.fd, DRM_IOCTL_ORK_QUERY, &query));
	EXPECT_EQ(UINT32_MAX, query.forms);
	memset(&query, 0xff, sizeof(query));
	ASSERT_EQ(0, npu_ioctl(dut.fd, DRM_IOCTL_ORK_QUERY2, &query));
	EXPECT_EQ(0, memcmp(&query, &dut.limits, offsetof(struct drm_ork_query, space_used)));
	EXPECT_EQ((1U << ORK_FORM_COUNT) - 1, query.forms);
	EXPECT_EQ(0, query.flags & ~DRM_ORK_QUERY_SHARED);
	EXPECT_EQ(0, query.cores_out);
	EXPECT_EQ(DRM_ORK_SUBMIT_DRAIN | DRM_ORK_SUBMIT_RESET | DRM_ORK_SUBMIT_SERIAL |
			  DRM_ORK_SUBMIT_TENTATIVE,
		  query.submit_flags);
}

TEST_F(npu, query_by_an_older_or_a_newer_program)
{
	const unsigned int number = DRM_COMMAND_BASE + DRM_ORK_QUERY;
	uint32_t older[2] = { 0, UINT32_MAX };
	struct {
		struct drm_ork_query2 query;
		uint64_t added;
	} newer = { .added = UINT64_MAX };

	ASSERT_EQ(0, npu_ioctl(dut.fd, DRM_IOR(number, uint32_t), older));
	EXPECT_EQ(DRM_ORK_ABI_VERSION, older[0]);
	EXPECT_EQ(UINT32_MAX, older[1]);
	ASSERT_EQ(0, npu_ioctl(dut.fd, DRM_IOR(number, newer), &newer));
	EXPECT_EQ(dut.cores, newer.query.base.core_count);
	EXPECT_EQ(0, newer.added);
}

TEST_F(npu, unknown_ioctl)
{
	uint64_t args = 0;

	EXPECT_EQ(-EINVAL, npu_ioctl(dut.fd, DRM_IOWR(DRM_COMMAND_END - 1, args), &args));
}

/* Every bit of @field outside @known makes the ioctl fail. */
static void expect_reserved(struct __test_metadata *_metadata, unsigned long request, void *args,
			    uint32_t *field, uint32_t known)
{
	uint32_t valid = *field;

	for (uint32_t bit = 1; bit; bit <<= 1) {
		*field = valid | bit;
		if (!(bit & known)) {
			ASSERT_EQ(-EINVAL, npu_ioctl(dut.fd, request, args))
			TH_LOG("ioctl %#lx took bit %#x", request, bit);
		}
	}
	*field = valid;
}

TEST_F(npu, padding_and_unknown_flags)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 1);
	struct drm_ork_buffer_create buffer = { .size = 64 };
	struct drm_ork_buffer_sync sync = { .handle = rig->buffers[0].handle, .size = 64 };
	struct drm_ork_chain_create create = rig->create;
	struct drm_ork_chain_destroy destroy = { .handle = create.handle };
	struct drm_ork_chain_submit *args = rig_prepare(rig, DRM_ORK_SUBMIT_DRAIN, 0);

	expect_reserved(_metadata, DRM_IOCTL_ORK_BUFFER_CREATE, &buffer, &buffer.pad, 0);
	expect_reserved(_metadata, DRM_IOCTL_ORK_BUFFER_CREATE, &buffer, &buffer.flags,
			DRM_ORK_BUFFER_OUTPUT);
	expect_reserved(_metadata, DRM_IOCTL_ORK_BUFFER_SYNC, &sync, &sync.flags,
			DRM_ORK_SYNC_SEED);
	expect_reserved(_metadata, DRM_IOCTL_ORK_CHAIN_CREATE, &create, &create.flags, 0);
	expect_reserved(_metadata, DRM_IOCTL_ORK_CHAIN_DESTROY, &destroy, &destroy.pad, 0);
	expect_reserved(_metadata, DRM_IOCTL_ORK_CHAIN_SUBMIT, args, &args->flags,
			npu_query2(dut.fd).submit_flags);
	expect_reserved(_metadata, DRM_IOCTL_ORK_CHAIN_SUBMIT, args, &args->pad, 0);
	expect_reserved(_metadata, DRM_IOCTL_ORK_CHAIN_SUBMIT, args, &rig->bindings[1].pad, 0);
	expect_reserved(_metadata, DRM_IOCTL_ORK_CHAIN_SUBMIT, args, &args->drain.flags, 0);
	expect_reserved(_metadata, DRM_IOCTL_ORK_CHAIN_SUBMIT, args, &args->drain.pad, 0);
	ASSERT_EQ(0, args->drain.job);

	ASSERT_EQ(0, rig_submit(rig, 0, RIG_ALL_RERUNS));
	expect_reserved(_metadata, DRM_IOCTL_ORK_CHAIN_DRAIN, &args->drain, &args->drain.flags, 0);
	expect_reserved(_metadata, DRM_IOCTL_ORK_CHAIN_DRAIN, &args->drain, &args->drain.pad, 0);
	expect_reserved(_metadata, DRM_IOCTL_ORK_CHAIN_DRAIN, &args->drain,
			(__u32 *)args->drain.pad2, 0);
	expect_reserved(_metadata, DRM_IOCTL_ORK_CHAIN_DRAIN, &args->drain,
			(__u32 *)&args->drain.pad2[1], 0);
	EXPECT_ENDS_WELL(rig);
}

/* A newer program's fields pass while they are zero, and only then. */
TEST_F(npu, tasks_may_grow)
{
	struct rig *rig = dut_plan(small[ORK_FORM_I8], 1, 2);
	struct {
		struct drm_ork_task task;
		uint64_t added;
	} tasks[2] = { { rig->descriptors[0], 0 }, { rig->descriptors[1], 1ULL << 63 } };

	rig->create.tasks = (uintptr_t)tasks;
	for (rig->create.task_stride = 0; rig->create.task_stride < sizeof(tasks[0].task);
	     rig->create.task_stride++)
		EXPECT_EQ(-EINVAL, rig_create_chain(rig));
	rig->create.task_stride = sizeof(tasks[0]);
	EXPECT_EQ(-E2BIG, rig_create_chain(rig));
	tasks[1].added = 0;
	rig_build(rig);
	EXPECT_RUNS(rig);
}

TEST_F(npu, bindings_may_grow)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);
	struct {
		struct drm_ork_binding binding;
		uint64_t added;
	} bindings[] = { { rig->bindings[0], 0 },
			 { rig->bindings[1], 0 },
			 { rig->bindings[2], 1 } };

	rig_prepare(rig, 0, RIG_ALL_RERUNS)->bindings = (uintptr_t)bindings;
	for (rig->submit.binding_stride = 0; rig->submit.binding_stride < sizeof(rig->bindings[0]);
	     rig->submit.binding_stride++)
		EXPECT_EQ(-EINVAL, submit(rig));
	rig->submit.binding_stride = sizeof(bindings[0]);
	EXPECT_EQ(-E2BIG, submit(rig));
	bindings[2].added = 0;
	ASSERT_EQ(0, submit(rig));
	EXPECT_ENDS_WELL(rig);
}

TEST_F(npu, bad_pointers)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);
	void *nowhere = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct drm_ork_chain_create create = rig->create;

	REQUIRE_KERNEL();
	EXPECT_EQ(-EFAULT, npu_ioctl(dut.fd, DRM_IOCTL_ORK_CHAIN_SUBMIT, nowhere));
	rig->descriptors[1].words = (uintptr_t)nowhere;
	EXPECT_EQ(-EFAULT, npu_ioctl(dut.fd, DRM_IOCTL_ORK_CHAIN_CREATE, &create));
	create.tasks = (uintptr_t)nowhere;
	EXPECT_EQ(-EFAULT, npu_ioctl(dut.fd, DRM_IOCTL_ORK_CHAIN_CREATE, &create));
	rig_prepare(rig, 0, 0)->bindings = (uintptr_t)nowhere;
	EXPECT_EQ(-EFAULT, submit(rig));
	EXPECT_EQ(0, rig->submit.drain.job);

	/* The verdict is not lost with the counts. */
	rig_prepare(rig, DRM_ORK_SUBMIT_DRAIN, RIG_ALL_RERUNS)->drain.counts = (uintptr_t)nowhere;
	EXPECT_EQ(-EFAULT, submit(rig));
	rig->submit.drain.counts = (uintptr_t)rig->counts;
	EXPECT_ENDS_WELL(rig);
}

TEST_F(npu, counts_stop_at_their_capacity)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 2, 2);

	rig_prepare(rig, DRM_ORK_SUBMIT_DRAIN, RIG_ALL_RERUNS)->drain.count_capacity = 3;
	ASSERT_EQ(0, submit(rig));
	EXPECT_EQ(rig_atoms(rig, 2), rig->counts[2].landed);
	EXPECT_EQ(0, rig->counts[3].total);

	rig_prepare(rig, DRM_ORK_SUBMIT_DRAIN, RIG_ALL_RERUNS)->drain.count_capacity = UINT32_MAX;
	ASSERT_EQ(0, submit(rig));
	EXPECT_TRUE(rig_exact(rig));

	rig_prepare(rig, DRM_ORK_SUBMIT_DRAIN, RIG_ALL_RERUNS)->drain.counts = 0;
	ASSERT_EQ(0, submit(rig));
	EXPECT_EQ(2, rig->submit.drain.frontier[1]);
}

TEST_F(npu, stale_handles)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 1);

	EXPECT_EQ(-ENOENT, rig_wait(rig));
	EXPECT_RUNS(rig);
	EXPECT_EQ(-ENOENT, rig_wait(rig));
	/* A collected job's number must not come to mean a later job. */
	struct drm_ork_chain_drain collected = rig->submit.drain;

	ASSERT_EQ(0, rig_submit(rig, 0, RIG_ALL_RERUNS));
	EXPECT_EQ(-ENOENT, npu_ioctl(dut.fd, DRM_IOCTL_ORK_CHAIN_DRAIN, &collected));
	EXPECT_ENDS_WELL(rig);

	ASSERT_EQ(0, npu_chain_destroy(dut.fd, rig->create.handle));
	EXPECT_EQ(-ENOENT, npu_chain_destroy(dut.fd, rig->create.handle));
	EXPECT_EQ(-ENOENT, npu_chain_destroy(dut.fd, 0));
	EXPECT_EQ(-ENOENT, rig_submit(rig, 0, 0));
	EXPECT_EQ(-ENOENT, npu_buffer_sync(dut.fd, UINT32_MAX, 0, 0, 64));
}

TEST_HARNESS_MAIN
