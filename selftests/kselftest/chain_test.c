// SPDX-License-Identifier: MIT
/* Chains that nothing disturbs give the CPU's results, however they are submitted. */
#include "fixture.h"

TEST_F(form, one_task)
{
	struct rig *rig = dut_rig(self->shape, 1, 1);

	EXPECT_RUNS(rig);
}

TEST_F(form, each_core_count)
{
	for (uint32_t cores = 1; cores <= dut.cores; cores++) {
		struct rig *rig = dut_rig(self->shape, cores, 5);

		EXPECT_RUNS(rig);
	}
}

TEST_F(form, uneven_cores_and_shapes)
{
	struct rig *rig = dut_keep(rig_new(dut.fd, 1));

	for (uint32_t core = 0; core < dut.cores; core++) {
		for (uint32_t task = 0; task < 7 - 3 * core; task++) {
			struct ork_program shape = self->shape;

			shape.rows = (1 + (core + task) % 4) * ork_form_get(shape.form)->row_align;
			shape.k = 32 * (1 + task);
			shape.n *= 1 + core;
			rig_add(rig, core, shape, false);
		}
	}
	rig_build(rig);
	EXPECT_RUNS(rig);
}

/* Stale cache lines on either side show here, as each run differs from the one before. */
TEST_F(form, new_inputs_in_old_buffers)
{
	struct rig *rig = dut_rig(self->shape, dut.cores, 3);

	for (int run = 0; run < 8; run++) {
		if (run % 2)
			rig_refresh(rig, DRM_ORK_WEIGHT);
		EXPECT_RUNS(rig);
	}
}

TEST_F(form, queued_jobs)
{
	struct rig *rigs[6];

	for (int i = 0; i < 6; i++) {
		rigs[i] = dut_rig(self->shape, 1 + i % dut.cores, 2);
		ASSERT_EQ(0, rig_submit(rigs[i], 0, RIG_ALL_RERUNS));
	}
	for (int i = 5; i >= 0; i--)
		EXPECT_ENDS_WELL(rigs[i]);
}

TEST_F(form, an_undisturbed_job_costs_one_kick)
{
	struct rig *rig = dut_rig(self->shape, dut.cores, 4);
	uint64_t kicks, tasks, resets;

	REQUIRE_SIMULATOR();
	EXPECT_RUNS(rig);
	kicks = sim_stat("kicks");
	tasks = sim_stat("tasks");
	resets = sim_stat("resets");
	EXPECT_RUNS(rig);
	EXPECT_EQ(kicks + 1, sim_stat("kicks"));
	EXPECT_EQ(tasks + rig->task_count, sim_stat("tasks"));
	EXPECT_EQ(resets, sim_stat("resets"));
	EXPECT_EQ(0, rig->submit.drain.attempt);
	EXPECT_EQ(0, rig->submit.drain.resets);
	EXPECT_EQ(DRM_ORK_MISS_NONE, rig->submit.drain.miss);
	EXPECT_GT(rig->submit.drain.device_ns, 0);
}

TEST_F(form, serial_flag)
{
	struct rig *rig = dut_rig(self->shape, dut.cores, 3);
	uint64_t kicks = dut_stat("kicks");

	ASSERT_EQ(0, rig_submit(rig, DRM_ORK_SUBMIT_SERIAL, RIG_ALL_RERUNS));
	EXPECT_ENDS_WELL(rig);
	if (dut.scripted)
		EXPECT_EQ(kicks + dut.cores, sim_stat("kicks"));
}

TEST_F(npu, reset_flag)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, 2);
	uint64_t resets;

	REQUIRE_ALONE();
	EXPECT_RUNS(rig);
	resets = dut_stat("resets");
	rig_refresh(rig, DRM_ORK_ACTIVATION);
	ASSERT_EQ(0, rig_submit(rig, DRM_ORK_SUBMIT_RESET, RIG_ALL_RERUNS));
	EXPECT_ENDS_WELL(rig);
	EXPECT_GE(rig->submit.drain.resets, 1);
	if (dut.simulated)
		EXPECT_EQ(resets + 1, sim_stat("resets"));
}

TEST_F(npu, only_batched_int4_resets_at_a_change_of_form)
{
	/* Each form follows each other form once. */
	static const uint8_t order[] = { 0, 1, 2, 3, 0, 2, 1, 3, 2, 0, 3, 1, 0 };

	REQUIRE_ALONE();
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		struct rig *rig = dut_rig(small[order[i]], dut.cores, 2);

		EXPECT_RUNS(rig);
		if (i && dut.simulated)
			EXPECT_EQ(order[i] == ORK_FORM_I4_BATCH ||
					  order[i - 1] == ORK_FORM_I4_BATCH,
				  rig->submit.drain.resets);
	}
}

TEST_F(form, one_chain_serves_many_weights)
{
	struct rig *first = dut_rig(self->shape, dut.cores, 2);
	struct rig *second = dut_rig(self->shape, dut.cores, 2);

	second->create.handle = first->create.handle;
	ASSERT_EQ(0, rig_submit(first, 0, RIG_ALL_RERUNS));
	ASSERT_EQ(0, rig_submit(second, 0, RIG_ALL_RERUNS));
	EXPECT_ENDS_WELL(first);
	EXPECT_ENDS_WELL(second);
}

/* Two tasks have one weight offset but two slots, so the second must fetch its own weights. */
TEST_F(form, weights_in_two_slots)
{
	struct rig *rig = dut_plan(self->shape, 1, 1);

	rig_add(rig, 0, self->shape, false);
	rig_use_spare_slot(rig_build(rig), 1, DRM_ORK_WEIGHT);
	EXPECT_RUNS(rig);
}

/* Boards have hung on fp16 like this, so the kernel runs its lists one after another. */
TEST_F(form, weights_in_two_buffers)
{
	bool fp16 = variant->form == ORK_FORM_F16 || variant->form == ORK_FORM_F16_NATIVE;
	struct rig *rig = dut_rig(self->shape, 2, 1);
	struct npu_buffer copy = npu_buffer_create(dut.fd, rig->sizes[DRM_ORK_WEIGHT], 0, 0);
	uint64_t kicks = dut_stat("kicks");

	memcpy(copy.data, rig->buffers[DRM_ORK_WEIGHT].data, copy.size);
	ASSERT_EQ(0, npu_buffer_sync(dut.fd, copy.handle, 0, 0, copy.size));
	rig_use_spare_slot(rig, 1, DRM_ORK_WEIGHT);
	/* Two slots of one buffer are harmless. */
	EXPECT_RUNS(rig);
	rig->bindings[RIG_SPARE_SLOT].handle = copy.handle;
	EXPECT_RUNS(rig);
	if (dut.scripted)
		EXPECT_EQ(kicks + 2 + fp16, sim_stat("kicks"));
	npu_buffer_free(dut.fd, &copy);
}

/* Every operand straddles a page, and the bytes around the output keep their zeros. */
TEST_F(form, bindings_at_an_offset)
{
	struct rig *rig = dut_plan(self->shape, dut.cores, 2);
	size_t used = rig->sizes[DRM_ORK_OUTPUT], start = 4096 - 64, touched = 0;

	for (int i = 0; i < DRM_ORK_OPERANDS; i++)
		rig->sizes[i] += 8192;
	rig_build(rig);
	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		rig->sizes[i] -= 8192;
		rig->bindings[i].offset = i == DRM_ORK_OUTPUT ? start : 4096 - 16;
	}
	rig_refresh(rig, DRM_ORK_WEIGHT);
	EXPECT_RUNS(rig);
	for (size_t i = 0; i < rig->buffers[DRM_ORK_OUTPUT].size; i++)
		touched += (i < start || i >= start + used) && rig->buffers[DRM_ORK_OUTPUT].data[i];
	EXPECT_EQ(0, touched);
}

/* The zeros of a new buffer have to reach the NPU without a sync. */
TEST_F(form, inputs_never_written_are_zero)
{
	struct rig *rig = dut_rig(self->shape, 1, 1);
	struct npu_buffer *weights = &rig->buffers[DRM_ORK_WEIGHT];

	npu_buffer_free(dut.fd, weights);
	*weights = npu_buffer_create(dut.fd, rig->sizes[DRM_ORK_WEIGHT], 0, 0);
	rig->bindings[DRM_ORK_WEIGHT].handle = weights->handle;
	memset(rig->tasks[0].plain[DRM_ORK_WEIGHT], 0,
	       layout_plain_size(&self->shape, DRM_ORK_WEIGHT));
	EXPECT_RUNS(rig);
}

/* 512 products of -8 and -8 pass int16 by one, so every cell is 0x7fff: a value that real models
 * hit. */
TEST_F(npu, saturated_results_are_not_taken_for_the_seed)
{
	REQUIRE_ALONE();
	for (uint32_t form = ORK_FORM_I4; form <= ORK_FORM_I4_BATCH; form++) {
		struct ork_program shape = { .form = form, .rows = 4, .k = 512, .n = 64 };
		struct rig *rig = dut_rig(shape, 1, 1);
		const int16_t *cells = (const int16_t *)rig->buffers[DRM_ORK_OUTPUT].data;

		for (int i = DRM_ORK_ACTIVATION; i <= DRM_ORK_WEIGHT; i++) {
			memset(rig->tasks[0].plain[i], -8, layout_plain_size(&shape, i));
			rig_upload(rig, i);
		}
		ASSERT_EQ(0, rig_submit(rig, DRM_ORK_SUBMIT_DRAIN, dut.simulated ? 0 : 2));
		EXPECT_EQ(rig_atoms(rig, 0), rig->counts[0].landed);
		for (uint32_t i = 0; i < shape.n; i++)
			ASSERT_EQ(INT16_MAX, cells[i]);
	}
}

TEST_F(form, the_same_result_twice_is_not_taken_for_the_seed)
{
	struct rig *rig = dut_rig(self->shape, 1, 2);

	for (int run = 0; run < 2; run++) {
		ASSERT_EQ(0, rig_submit(rig, 0, dut.simulated ? 0 : RIG_ALL_RERUNS));
		EXPECT_ENDS_WELL(rig);
	}
}

TEST_F(npu, address_spaces_take_turns)
{
	struct rig *rigs[3];

	REQUIRE_SPACES();
	REQUIRE_RISKY();
	for (int i = 0; i < 3; i++) {
		rigs[i] = dut_plan(small[i], dut.cores, 2);
		rigs[i]->space = i * (dut.limits.space_count - 1) / 2;
		rig_build(rigs[i]);
	}
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 3; i++) {
			rig_refresh(rigs[i], DRM_ORK_ACTIVATION);
			ASSERT_EQ(0, rig_submit(rigs[i], 0, RIG_ALL_RERUNS));
		}
		for (int i = 0; i < 3; i++)
			EXPECT_ENDS_WELL(rigs[i]);
	}
}

TEST_HARNESS_MAIN
