// SPDX-License-Identifier: MIT
/* A program that would run off a buffer is refused, and the NPU never sees it. */
#include "fixture.h"

static const uint32_t address_regs[DRM_ORK_OPERANDS] = { 0x1070, 0x1110, 0x4020 };

static void expect_short(struct __test_metadata *_metadata, struct rig *rig, uint32_t slot,
			 uint64_t needed, uint64_t present)
{
	uint64_t kicks = dut_stat("kicks");

	ASSERT_EQ(-EOVERFLOW, rig_submit(rig, DRM_ORK_SUBMIT_DRAIN, 0));
	EXPECT_REFUSAL(rig->submit.refusal, EXTENT, needed, present);
	EXPECT_EQ(slot, rig->submit.refusal.slot);
	EXPECT_EQ(address_regs[slot], rig->submit.refusal.reg);
	EXPECT_EQ(0, rig->submit.drain.job);
	EXPECT_EQ(kicks, dut_stat("kicks"));
}

/* Submits with a buffer of @size in one slot. */
static void expect_short_buffer(struct __test_metadata *_metadata, struct rig *rig, uint32_t slot,
				uint64_t needed, uint64_t size)
{
	struct npu_buffer buffer = npu_buffer_create(
		dut.fd, size, 0, slot == DRM_ORK_OUTPUT ? DRM_ORK_BUFFER_OUTPUT : 0);

	rig->bindings[slot].handle = buffer.handle;
	expect_short(_metadata, rig, slot, needed, size);
	rig->bindings[slot].handle = rig->buffers[slot].handle;
	npu_buffer_free(dut.fd, &buffer);
}

/* 352 rows into staging sized for 320 once hung a board until it was power cycled. */
TEST_F(npu, the_fp16_overrun_that_hung_a_board)
{
	struct ork_program shape = { .form = ORK_FORM_F16, .rows = 352, .k = 512, .n = 1024 };
	struct rig *rig = dut_rig(shape, 1, 1);

	expect_short_buffer(_metadata, rig, DRM_ORK_OUTPUT, 1310720 + 131072, 1310720);
	EXPECT_PLACE(rig->submit.refusal, 0, 0);
	expect_short_buffer(_metadata, rig, DRM_ORK_ACTIVATION, 360448, 327680);
	expect_short_buffer(_metadata, rig, DRM_ORK_WEIGHT, 1048576, 1048576 - 4096);
}

/* The page has room for the byte, which must not matter. */
TEST_F(form, one_byte_short)
{
	struct rig *rig = dut_rig(self->shape, dut.cores, 3);

	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		expect_short_buffer(_metadata, rig, i, rig->sizes[i], rig->sizes[i] - 1);
		EXPECT_PLACE(rig->submit.refusal, dut.cores - 1, 2);
	}
	EXPECT_RUNS(rig);
}

TEST_F(npu, batched_int4_reads_48_bytes_past_its_rows)
{
	struct ork_program shape = { .form = ORK_FORM_I4_BATCH, .rows = 4, .k = 2048, .n = 64 };
	struct rig *rig = dut_rig(shape, 1, 1);

	REQUIRE_ALONE();
	expect_short_buffer(_metadata, rig, DRM_ORK_ACTIVATION, 4096 + 48, 4096);
	EXPECT_RUNS(rig);
}

TEST_F(npu, batched_int4_writes_its_padding_rows)
{
	struct ork_program shape = { .form = ORK_FORM_I4_BATCH, .rows = 4, .k = 128, .n = 64 };
	struct rig *rig = dut_rig(shape, 1, 1);

	/* Up to the last useful cell. */
	expect_short_buffer(_metadata, rig, DRM_ORK_OUTPUT, 2048, 2048 - 384);
}

TEST_F(form, the_farthest_task_need_not_be_the_last)
{
	struct rig *rig = dut_plan(self->shape, 2, 3);
	struct drm_ork_task last = rig->descriptors[5];

	rig->descriptors[5] = rig->descriptors[1];
	rig->descriptors[1] = last;
	rig_build(rig);
	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		expect_short_buffer(_metadata, rig, i, rig->sizes[i], rig->sizes[i] - 16);
		EXPECT_PLACE(rig->submit.refusal, 0, 1);
	}
}

TEST_F(form, an_offset_takes_from_the_buffer)
{
	struct rig *rig = dut_rig(self->shape, 1, 2);

	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		rig->bindings[i].offset = 64;
		expect_short(_metadata, rig, i, rig->sizes[i], rig->sizes[i] - 64);
		rig->bindings[i].offset = 0;
	}
}

TEST_F(form, a_declared_size_can_only_narrow)
{
	struct rig *rig = dut_rig(self->shape, 1, 2);

	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		rig->bindings[i].size = rig->sizes[i] - 1;
		expect_short(_metadata, rig, i, rig->sizes[i], rig->sizes[i] - 1);
		rig->bindings[i].size = UINT64_MAX;
		expect_short_buffer(_metadata, rig, i, rig->sizes[i], rig->sizes[i] - 1);
		rig->bindings[i].size = rig->sizes[i];
	}
	EXPECT_RUNS(rig);
}

TEST_F(npu, binding_offsets_do_not_wrap)
{
	static const uint64_t offsets[] = { 1ULL << 31, 1ULL << 32, 1ULL << 63, -64ULL };
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 1);

	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		for (size_t j = 0; j < ARRAY_SIZE(offsets); j++) {
			rig->bindings[i].offset = offsets[j];
			expect_short(_metadata, rig, i, rig->sizes[i], 0);
		}
		rig->bindings[i].offset = 0;
	}
}

TEST_F(form, program_offsets_do_not_wrap)
{
	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		struct rig *rig = dut_plan(self->shape, 1, 1);

		rig_set_offset(rig, 0, i, -64U);
		rig_build(rig);
		expect_short(_metadata, rig, i, -64U + rig->sizes[i], rig->sizes[i]);
	}
}

TEST_F(form, the_kernel_runs_its_own_copy)
{
	struct rig *rig = dut_rig(self->shape, 1, 2);

	memset(rig->tasks[0].words, 0xff, sizeof(rig->tasks[0].words));
	memset(rig->descriptors, 0xff, 2 * sizeof(*rig->descriptors));
	EXPECT_RUNS(rig);
}

TEST_HARNESS_MAIN
