// SPDX-License-Identifier: MIT
/* Buffers: their mappings, their share of an address space, syncing and seeding. */
#include <fcntl.h>

#include "fixture.h"

#define SIZE 12345

static void *map(const struct npu_buffer *buffer, int fd, size_t size, int access, int flags)
{
	return mmap(NULL, size, access, flags, fd, (off_t)buffer->mmap_offset);
}

static size_t whole_pages(size_t size)
{
	return (size + getpagesize() - 1) / getpagesize() * getpagesize();
}

static size_t nonzero_bytes(const uint8_t *data, size_t size)
{
	size_t count = 0;

	while (size--)
		count += !!*data++;
	return count;
}

TEST_F(npu, new_buffers_hold_nothing_of_old_ones)
{
	for (uint32_t i = 0; i < 8; i++) {
		uint32_t flags = i % 2 ? DRM_ORK_BUFFER_OUTPUT : 0;
		struct npu_buffer buffer = npu_buffer_create(dut.fd, SIZE, 0, flags);

		EXPECT_EQ(0, nonzero_bytes(buffer.data, whole_pages(SIZE)));
		if (!flags)
			memset(buffer.data, 0xa5, whole_pages(SIZE));
		npu_buffer_free(dut.fd, &buffer);
	}
}

TEST_F(npu, sizes_and_spaces_out_of_range)
{
	struct npu_buffer buffer;

	EXPECT_EQ(-EINVAL, npu_buffer_try(dut.fd, 0, 0, 0, &buffer));
	EXPECT_EQ(-E2BIG, npu_buffer_try(dut.fd, dut.limits.max_buffer_size + 1, 0, 0, &buffer));
	EXPECT_EQ(-E2BIG, npu_buffer_try(dut.fd, SIZE_MAX, 0, 0, &buffer));
	EXPECT_EQ(-EINVAL, npu_buffer_try(dut.fd, SIZE, dut.limits.space_count, 0, &buffer));
	EXPECT_EQ(-EINVAL, npu_buffer_try(dut.fd, SIZE, UINT32_MAX, 0, &buffer));
}

TEST_F(npu, outputs_map_read_only)
{
	struct npu_buffer output = npu_buffer_create(dut.fd, SIZE, 0, DRM_ORK_BUFFER_OUTPUT);
	int zero = open("/dev/zero", O_RDONLY);

	EXPECT_EQ(MAP_FAILED, map(&output, dut.fd, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED));
	EXPECT_EQ(EACCES, errno);
	EXPECT_EQ(-1, read(zero, output.data, 16));
	EXPECT_EQ(EFAULT, errno);
	close(zero);
	npu_buffer_free(dut.fd, &output);
}

TEST_F(npu, outputs_stay_read_only)
{
	struct npu_buffer output;
	struct drm_prime_handle export = { .flags = DRM_RDWR };

	REQUIRE_KERNEL();
	output = npu_buffer_create(dut.fd, SIZE, 0, DRM_ORK_BUFFER_OUTPUT);
	EXPECT_EQ(-1, mprotect(output.data, SIZE, PROT_READ | PROT_WRITE));
	EXPECT_EQ(EACCES, errno);
	export.handle = output.handle;
	EXPECT_GT(0, npu_ioctl(dut.fd, DRM_IOCTL_PRIME_HANDLE_TO_FD, &export));
	npu_buffer_free(dut.fd, &output);
}

/* A private copy of a page would never reach the NPU. */
TEST_F(npu, private_mappings_are_refused)
{
	for (uint32_t flags = 0; flags <= DRM_ORK_BUFFER_OUTPUT; flags++) {
		struct npu_buffer buffer = npu_buffer_create(dut.fd, SIZE, 0, flags);

		EXPECT_EQ(MAP_FAILED, map(&buffer, dut.fd, SIZE, PROT_READ, MAP_PRIVATE));
		EXPECT_EQ(EINVAL, errno);
		npu_buffer_free(dut.fd, &buffer);
	}
}

TEST_F(npu, the_guard_does_not_map)
{
	struct npu_buffer input = npu_buffer_create(dut.fd, SIZE, 0, 0);

	EXPECT_EQ(MAP_FAILED, map(&input, dut.fd, whole_pages(SIZE) + 1, PROT_READ, MAP_SHARED));
	EXPECT_EQ(EINVAL, errno);
	npu_buffer_free(dut.fd, &input);
}

TEST_F(npu, a_mapping_outlives_its_handle_and_its_file)
{
	struct npu_buffer input = npu_buffer_create(dut.fd, SIZE, 0, 0);
	uint8_t *again = map(&input, dut.fd, SIZE, PROT_READ, MAP_SHARED);

	ASSERT_NE(MAP_FAILED, again);
	memset(input.data, 1, SIZE);
	npu_buffer_free(dut.fd, &input);
	dut_hang_up();
	EXPECT_EQ(SIZE, nonzero_bytes(again, SIZE));
	EXPECT_EQ(0, munmap(again, SIZE));
}

TEST_F(npu, space_is_counted_and_returned)
{
	uint64_t before = dut.limits.space_used[0];
	struct npu_buffer input = npu_buffer_create(dut.fd, SIZE, 0, 0);
	struct npu_buffer output = npu_buffer_create(dut.fd, SIZE, 0, DRM_ORK_BUFFER_OUTPUT);

	EXPECT_EQ(before + 2 * whole_pages(SIZE) + DRM_ORK_INPUT_GUARD,
		  npu_query(dut.fd).space_used[0]);
	npu_buffer_free(dut.fd, &input);
	npu_buffer_free(dut.fd, &output);
	EXPECT_EQ(before, npu_query(dut.fd).space_used[0]);
}

/* As when an RKNN program has taken the rest: the module's own count has room to spare. */
TEST_F(npu, the_vendor_runs_out_of_addresses)
{
	struct npu_buffer buffer;

	REQUIRE_SIMULATOR();
	sim_command("space-mib 1");
	EXPECT_EQ(-ENOSPC, npu_buffer_try(dut.fd, 2 << 20, 0, 0, &buffer));
	sim_command("space-mib 4096");
	EXPECT_EQ(dut.limits.space_used[0], npu_query(dut.fd).space_used[0]);
}

/* rknpu reports that as it does a full space. */
TEST_F(npu, a_lack_of_page_tables_is_no_lack_of_addresses)
{
	struct npu_buffer buffer;

	REQUIRE_SIMULATOR();
	sim_command("no-tables 1");
	ASSERT_EQ(0, npu_buffer_try(dut.fd, 4096, 0, 0, &buffer));
	npu_buffer_free(dut.fd, &buffer);
	/* The VM has memory to reclaim. */
	if (dut.emulated) {
		sim_command("no-tables 100");
		EXPECT_EQ(-ENOMEM, npu_buffer_try(dut.fd, 4096, 0, 0, &buffer));
		sim_command("no-tables 0");
	}
}

TEST_F(npu, sync_stays_inside_its_buffer)
{
	struct npu_buffer input = npu_buffer_create(dut.fd, SIZE, 0, 0);

	EXPECT_EQ(0, npu_buffer_sync(dut.fd, input.handle, 0, SIZE - 1, 1));
	EXPECT_EQ(-EOVERFLOW, npu_buffer_sync(dut.fd, input.handle, 0, SIZE - 1, 2));
	EXPECT_EQ(-EOVERFLOW, npu_buffer_sync(dut.fd, input.handle, 0, 64, UINT64_MAX));
	EXPECT_EQ(-EOVERFLOW, npu_buffer_sync(dut.fd, input.handle, 0, UINT64_MAX, 64));
	npu_buffer_free(dut.fd, &input);
}

static int seed(const struct rig *rig, enum drm_ork_operand operand, uint64_t offset, uint64_t size)
{
	return npu_buffer_sync(dut.fd, rig->buffers[operand].handle, DRM_ORK_SYNC_SEED, offset,
			       size);
}

TEST_F(npu, seeding_takes_whole_lines_of_a_free_output)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 1);

	EXPECT_EQ(-EINVAL, seed(rig, DRM_ORK_WEIGHT, 0, 64));
	EXPECT_EQ(-EINVAL, seed(rig, DRM_ORK_OUTPUT, 16, 64));
	EXPECT_EQ(-EINVAL, seed(rig, DRM_ORK_OUTPUT, 0, 48));
	EXPECT_EQ(-EOVERFLOW, seed(rig, DRM_ORK_OUTPUT, 64, rig->sizes[DRM_ORK_OUTPUT]));
	ASSERT_EQ(0, rig_submit(rig, 0, RIG_ALL_RERUNS));
	EXPECT_EQ(-EBUSY, seed(rig, DRM_ORK_OUTPUT, 64, 64));
	EXPECT_ENDS_WELL(rig);
}

TEST_F(form, a_seeded_output_runs)
{
	struct rig *rig = dut_rig(self->shape, dut.cores, 2);
	const uint64_t *output = (const uint64_t *)rig->buffers[DRM_ORK_OUTPUT].data;
	uint64_t last_seed = 0;

	for (int run = 0; run < 2; run++) {
		ASSERT_EQ(0, seed(rig, DRM_ORK_OUTPUT, 0, rig->sizes[DRM_ORK_OUTPUT]));
		EXPECT_NE(last_seed, output[0]);
		last_seed = output[0];
		EXPECT_RUNS(rig);
	}
}

static void expect_drop_caught(struct __test_metadata *_metadata, struct rig *rig)
{
	sim_command("fault drop task=2");
	ASSERT_EQ(-EIO, rig_run(rig, 0));
	EXPECT_EQ(0, rig->counts[2].landed);
}

TEST_F(npu, seeding_ahead_hides_no_drop)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 3);
	size_t size = rig->sizes[DRM_ORK_OUTPUT];

	REQUIRE_SIMULATOR();
	ASSERT_EQ(0, seed(rig, DRM_ORK_OUTPUT, 0, size));
	expect_drop_caught(_metadata, rig);

	/* A seed that a job has used up. */
	ASSERT_EQ(0, seed(rig, DRM_ORK_OUTPUT, 0, size));
	EXPECT_RUNS(rig);
	expect_drop_caught(_metadata, rig);

	/* One that falls a line short. */
	ASSERT_EQ(0, seed(rig, DRM_ORK_OUTPUT, 0, size - 64));
	expect_drop_caught(_metadata, rig);

	/* One that a later seed has partly overwritten. */
	ASSERT_EQ(0, seed(rig, DRM_ORK_OUTPUT, 0, size));
	ASSERT_EQ(0, seed(rig, DRM_ORK_OUTPUT, size - 64, 64));
	expect_drop_caught(_metadata, rig);
}

TEST_F(npu, seeded_ranges_add_up_in_any_order)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 3);
	size_t lines = rig->sizes[DRM_ORK_OUTPUT] / 64;
	const uint64_t *output = (const uint64_t *)rig->buffers[DRM_ORK_OUTPUT].data;

	REQUIRE_SIMULATOR();
	/* With a gap of one line here or there, and at last with none. */
	for (size_t gap = 0; gap <= lines; gap += lines / 4) {
		uint64_t first = 0;

		EXPECT_RUNS(rig);
		for (size_t i = 0; i < lines; i++) {
			size_t line = i ^ 1;

			if (line == gap)
				continue;
			ASSERT_EQ(0, seed(rig, DRM_ORK_OUTPUT, line * 64, 64));
			first = output[line * 8];
		}
		expect_drop_caught(_metadata, rig);
		/* The dropped task's output still holds the seed that the job relied on. */
		EXPECT_EQ(gap == lines, output[lines * 8 - 1] == first);
	}
}

/* The first attempt lands the last task, so only a fresh seed can show that the second drops it. */
TEST_F(npu, a_rerun_seeds_again)
{
	struct rig *rig = dut_keep(rig_new(dut.fd, 1));

	REQUIRE_SIMULATOR();
	for (uint32_t i = 0; i < 4; i++)
		rig_add(rig, i > 0, small[ORK_FORM_I8], false);
	rig_build(rig);
	ASSERT_EQ(0, seed(rig, DRM_ORK_OUTPUT, 0, rig->sizes[DRM_ORK_OUTPUT]));
	/* Core 0 has a third task only when it takes over core 1's list. */
	sim_command("fault drop core=1 task=0");
	sim_command("fault drop core=0 task=2");
	ASSERT_EQ(-EIO, rig_run(rig, 1));
	EXPECT_EQ(rig_atoms(rig, 1), rig->counts[1].landed);
	EXPECT_EQ(0, rig->counts[3].landed);
}

TEST_HARNESS_MAIN
