// SPDX-License-Identifier: MIT
/* Each reason for which CHAIN_CREATE and CHAIN_SUBMIT refuse, and each limit. */
#include "fixture.h"

static const struct ork_program tiny = { .form = ORK_FORM_I8, .rows = 1, .k = 32, .n = 32 };

/* Two cores of three tasks, of which the second core's second is @shape. */
#define ODD_TASK 4
static struct rig *plan_around(struct ork_program shape)
{
	struct rig *rig = dut_plan(small[shape.form], 2, 3);

	ork_form_emit(&shape, rig->tasks[ODD_TASK].words);
	return rig;
}

/* Gives the odd task another offset. */
static struct rig *plan_offset(enum drm_ork_operand operand, int32_t change)
{
	struct rig *rig = dut_plan(small[ORK_FORM_I8], 2, 3);

	rig_set_offset(rig, ODD_TASK, operand,
		       rig->tasks[ODD_TASK].program.offset[operand] + change);
	return rig;
}

TEST_F(npu, empty_cores)
{
	static const uint32_t counts[][DRM_ORK_MAX_CORES] = { { 0, 0, 0 },
							      { 0, 2, 0 },
							      { 1, 0, 1 } };
	struct rig *rig = dut_plan(tiny, 1, 2);

	for (uint32_t i = 0; i < ARRAY_SIZE(counts) && i < dut.cores; i++) {
		memcpy(rig->create.task_count, counts[i], sizeof(counts[i]));
		EXPECT_EQ(-EINVAL, rig_create_chain(rig));
		EXPECT_EQ(DRM_ORK_REFUSED_EMPTY_CORE, rig->create.refusal.reason);
		EXPECT_EQ(counts[i][0], rig->create.refusal.core);
	}
}

TEST_F(npu, task_limit)
{
	struct rig *rig = dut_rig(tiny, 1, dut.limits.max_tasks);

	EXPECT_RUNS(rig);
	rig_add(rig, 0, tiny, false);
	EXPECT_EQ(-E2BIG, rig_create_chain(rig));
	EXPECT_REFUSAL(rig->create.refusal, TASKS, rig->task_count, dut.limits.max_tasks);

	/* These add up to 1 in 32 bits. */
	rig->create.task_count[0] = 2;
	rig->create.task_count[1] = UINT32_MAX;
	EXPECT_EQ(-E2BIG, rig_create_chain(rig));
	EXPECT_REFUSAL(rig->create.refusal, TASKS, UINT32_MAX, dut.limits.max_tasks);
	EXPECT_EQ(1, rig->create.refusal.core);
}

TEST_F(npu, slot_limit)
{
	uint32_t most = dut.limits.max_slots;
	struct drm_ork_binding *bindings = must_alloc(most, sizeof(*bindings));
	struct rig *rig = dut_plan(tiny, 1, 1);
	uint32_t *slot = &rig->descriptors[0].slots[DRM_ORK_OUTPUT];

	*slot = most;
	EXPECT_EQ(-E2BIG, rig_create_chain(rig));
	EXPECT_REFUSAL(rig->create.refusal, SLOTS, most + 1, most);
	*slot = UINT32_MAX;
	EXPECT_EQ(-E2BIG, rig_create_chain(rig));
	EXPECT_REFUSAL(rig->create.refusal, SLOTS, 1ULL << 32, most);

	/* The bindings of the unused slots between are ignored. */
	*slot = most - 1;
	rig_build(rig);
	memcpy(bindings, rig->bindings, sizeof(rig->bindings));
	bindings[*slot] = rig->bindings[DRM_ORK_OUTPUT];
	bindings[DRM_ORK_OUTPUT] = (struct drm_ork_binding){ .handle = 999, .offset = 1 };
	rig_prepare(rig, 0, RIG_ALL_RERUNS)->bindings = (uintptr_t)bindings;
	rig->submit.binding_count = most;
	EXPECT_EQ(0, npu_ioctl(dut.fd, DRM_IOCTL_ORK_CHAIN_SUBMIT, &rig->submit));
	free(bindings);
	EXPECT_ENDS_WELL(rig);
}

TEST_F(npu, chain_limit)
{
	uint32_t most = dut.limits.max_chains, last;
	struct rig *rig = dut_plan(tiny, 1, 1);

	for (uint32_t i = 0; i < most; i++)
		ASSERT_EQ(0, rig_create_chain(rig));
	last = rig->create.handle;
	EXPECT_EQ(-EMFILE, rig_create_chain(rig));
	EXPECT_REFUSAL(rig->create.refusal, CHAINS, most + 1, most);
	ASSERT_EQ(0, npu_chain_destroy(dut.fd, last));
	rig_build(rig);
	EXPECT_RUNS(rig);
}

TEST_F(npu, job_limit)
{
	uint32_t most = dut.limits.max_jobs;
	struct rig *first = NULL, *extra = dut_rig(tiny, 1, 1);

	for (uint32_t i = 0; i < most; i++) {
		struct rig *rig = dut_rig(tiny, 1, 1);

		ASSERT_EQ(0, rig_submit(rig, 0, RIG_ALL_RERUNS));
		first = first ? first : rig;
	}
	EXPECT_EQ(-EBUSY, rig_submit(extra, 0, 0));
	EXPECT_REFUSAL(extra->submit.refusal, JOBS, most + 1, most);
	EXPECT_ENDS_WELL(first);
	EXPECT_RUNS(extra);
}

TEST_F(npu, program_length)
{
	static const uint32_t lengths[] = { 0, 107, 109, 112, UINT32_MAX };
	struct rig *rig = dut_plan(tiny, 2, 3);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		rig->descriptors[ODD_TASK].word_count = lengths[i];
		EXPECT_EQ(-EINVAL, rig_create_chain(rig));
		EXPECT_REFUSAL(rig->create.refusal, LENGTH, 108, lengths[i]);
		EXPECT_PLACE(rig->create.refusal, 1, 1);
	}
}

TEST_F(npu, unknown_form)
{
	struct rig *rig = dut_plan(tiny, 2, 3);

	/* bf16 */
	rig->tasks[ODD_TASK].words[ORK_WORD_PRECISION] = ork_write(ORK_CNA_CONV_CON1, 0x200001b0);
	EXPECT_EQ(-EINVAL, rig_create_chain(rig));
	EXPECT_EQ(DRM_ORK_REFUSED_FORM, rig->create.refusal.reason);
	EXPECT_PLACE(rig->create.refusal, 1, 1);
}

TEST_F(form, mixed_forms)
{
	struct rig *rig = dut_plan(self->shape, 1, 2);

	rig_add(rig, 1, small[(variant->form + 1) % ORK_FORM_COUNT], false);
	EXPECT_EQ(-EINVAL, rig_create_chain(rig));
	EXPECT_EQ(DRM_ORK_REFUSED_MIXED_FORMS, rig->create.refusal.reason);
	EXPECT_PLACE(rig->create.refusal, 1, 0);
}

/* Boards have hung or miscomputed on these, or have never run them. */
TEST_F(npu, shapes_outside_the_envelope)
{
	static const struct {
		uint32_t form, rows, k, n, reason, needed, present;
	} cases[] = {
		{ ORK_FORM_I8, 1, 48, 32, DRM_ORK_REFUSED_K, 48, 10752 },
		{ ORK_FORM_I8, 1, 10784, 32, DRM_ORK_REFUSED_K, 10784, 10752 },
		{ ORK_FORM_I4, 1, 2080, 64, DRM_ORK_REFUSED_K, 2080, 2048 },
		{ ORK_FORM_I8, 1, 32, 48, DRM_ORK_REFUSED_N, 48, 8192 },
		{ ORK_FORM_I8, 1, 32, 8224, DRM_ORK_REFUSED_N, 8224, 8192 },
		{ ORK_FORM_F16, 4, 128, 8192, DRM_ORK_REFUSED_N, 8192, 4096 },
		{ ORK_FORM_I4, 2, 64, 8192, DRM_ORK_REFUSED_N, 8192, 4096 },
		{ ORK_FORM_I4_BATCH, 2, 64, 4160, DRM_ORK_REFUSED_N, 4160, 4096 },
		{ ORK_FORM_I8, 705, 512, 32, DRM_ORK_REFUSED_ROWS, 705, 704 },
		{ ORK_FORM_I4, 129, 32, 64, DRM_ORK_REFUSED_ROWS, 129, 128 },
		{ ORK_FORM_I4_BATCH, 129, 32, 64, DRM_ORK_REFUSED_ROWS, 129, 128 },
		{ ORK_FORM_I8, 129, 256, 32, DRM_ORK_REFUSED_DATA_BANKS, 129 * 4, 512 },
		{ ORK_FORM_I8, 27, 1184, 32, DRM_ORK_REFUSED_DATA_BANKS, 27 * 19, 512 },
		{ ORK_FORM_F16, 177, 1024, 1024, DRM_ORK_REFUSED_DATA_BANKS, 177 * 32, 11 * 512 },
		{ ORK_FORM_I4, 66, 992, 64, DRM_ORK_REFUSED_DATA_BANKS, 66 * 8, 512 },
		{ ORK_FORM_I4_BATCH, 9, 2048, 64, DRM_ORK_REFUSED_DATA_BANKS, 33 * 16, 512 },
		{ ORK_FORM_I8, 321, 1024, 32, DRM_ORK_REFUSED_BANK_SPLIT, 2, 1 },
		{ ORK_FORM_I8, 641, 512, 32, DRM_ORK_REFUSED_BANK_SPLIT, 2, 1 },
		{ ORK_FORM_I8, 65, 2560, 32, DRM_ORK_REFUSED_BANK_SPLIT, 3, 2 },
		{ ORK_FORM_F16, 176, 1024, 16, DRM_ORK_REFUSED_BANK_SPLIT, 2, 1 },
		{ ORK_FORM_F16, 176, 1024, 32, DRM_ORK_REFUSED_BANK_SPLIT, 2, 1 },
		{ ORK_FORM_I8_NATIVE, 2, 8224, 32, DRM_ORK_REFUSED_K, 8224, 8192 },
		{ ORK_FORM_I8_NATIVE, 129, 32, 32, DRM_ORK_REFUSED_ROWS, 129, 128 },
		{ ORK_FORM_I8_NATIVE, 5, 3840, 32, DRM_ORK_REFUSED_ROWS, 5, 4 },
		{ ORK_FORM_I8_NATIVE, 33, 6144, 32, DRM_ORK_REFUSED_ROWS, 33, 32 },
		{ ORK_FORM_I8_NATIVE, 17, 6176, 32, DRM_ORK_REFUSED_ROWS, 17, 16 },
		{ ORK_FORM_I8_NATIVE, 32, 992, 8224, DRM_ORK_REFUSED_N, 8224, 8192 },
		{ ORK_FORM_I8_NATIVE, 33, 992, 32, DRM_ORK_REFUSED_DATA_BANKS, 33 * 16, 512 },
		{ ORK_FORM_I8_NATIVE, 65, 4096, 32, DRM_ORK_REFUSED_BANK_SPLIT, 4, 3 },
		{ ORK_FORM_F16_NATIVE, 4, 4128, 16, DRM_ORK_REFUSED_K, 4128, 4096 },
		{ ORK_FORM_F16_NATIVE, 4, 128, 8192, DRM_ORK_REFUSED_N, 8192, 4096 },
		{ ORK_FORM_F16_NATIVE, 6, 32, 16, DRM_ORK_REFUSED_ROWS, 6, 384 },
		{ ORK_FORM_F16_NATIVE, 388, 32, 16, DRM_ORK_REFUSED_ROWS, 388, 384 },
		{ ORK_FORM_F16_NATIVE, 68, 2048, 16, DRM_ORK_REFUSED_BANK_SPLIT, 4, 3 },
		{ ORK_FORM_I4_PANEL, 8, 2080, 64, DRM_ORK_REFUSED_K, 2080, 2048 },
		{ ORK_FORM_I4_PANEL, 8, 64, 8192, DRM_ORK_REFUSED_N, 8192, 4096 },
		{ ORK_FORM_I4_PANEL, 520, 32, 64, DRM_ORK_REFUSED_ROWS, 520, 512 },
		{ ORK_FORM_I4_PANEL, 264, 2048, 64, DRM_ORK_REFUSED_BANK_SPLIT, 4, 3 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rig *rig = plan_around((struct ork_program){ .form = cases[i].form,
								    .rows = cases[i].rows,
								    .k = cases[i].k,
								    .n = cases[i].n });

		EXPECT_EQ(-EINVAL, rig_create_chain(rig));
		EXPECT_EQ(cases[i].reason, rig->create.refusal.reason)
		TH_LOG("case %zu", i);
		EXPECT_EQ(cases[i].needed, rig->create.refusal.needed);
		EXPECT_EQ(cases[i].present, rig->create.refusal.present);
		EXPECT_PLACE(rig->create.refusal, 1, 1);
	}
}

/* The write engine's own copy of the height would make it write one row more. */
TEST_F(form, copies_of_a_dimension_must_agree)
{
	struct rig *rig = dut_plan(self->shape, 2, 3);
	__u64 *word = &rig->tasks[ODD_TASK].words[64], right = *word;

	*word += ork_word(0, 0, 1);
	EXPECT_EQ(-EINVAL, rig_create_chain(rig));
	EXPECT_REFUSAL(rig->create.refusal, WORD, right, *word);
	EXPECT_EQ(ORK_DPU_DATA_CUBE_HEIGHT, rig->create.refusal.reg);
	EXPECT_PLACE(rig->create.refusal, 1, 1);
}

TEST_F(form, the_reuse_bit_is_the_kernels)
{
	struct rig *rig = dut_plan(self->shape, 1, 2);

	rig->tasks[1].words[ORK_WORD_BANKS] |= ork_word(0, 0, ORK_CBUF_WEIGHT_REUSE);
	rig->tasks[1].words[ORK_WORD_BANKS_AGAIN] |= ork_word(0, 0, ORK_CBUF_WEIGHT_REUSE);
	EXPECT_EQ(-EINVAL, rig_create_chain(rig));
	EXPECT_EQ(DRM_ORK_REFUSED_WORD, rig->create.refusal.reason);
	EXPECT_EQ(ORK_CNA_CBUF_CON0, rig->create.refusal.reg);
}

TEST_F(npu, a_slot_is_read_or_written)
{
	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		struct rig *rig = dut_plan(tiny, 2, 3);
		uint32_t slot = i == DRM_ORK_OUTPUT ? DRM_ORK_WEIGHT : DRM_ORK_OUTPUT;

		rig->descriptors[ODD_TASK].slots[i] = slot;
		EXPECT_EQ(-EINVAL, rig_create_chain(rig));
		EXPECT_EQ(DRM_ORK_REFUSED_SLOT_ROLE, rig->create.refusal.reason);
		EXPECT_EQ(slot, rig->create.refusal.slot);
		EXPECT_PLACE(rig->create.refusal, 1, 1);
	}
}

TEST_F(npu, alignment)
{
	struct rig *bound = dut_rig(tiny, 1, 1);

	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		uint32_t align = i == DRM_ORK_OUTPUT ? 64 : 16;
		struct rig *rig = plan_offset(i, (int32_t)align / 2);

		EXPECT_EQ(-EINVAL, rig_create_chain(rig));
		EXPECT_REFUSAL(rig->create.refusal, ALIGNMENT, align,
			       rig->tasks[ODD_TASK].program.offset[i] + align / 2);
		EXPECT_PLACE(rig->create.refusal, 1, 1);

		bound->bindings[i].offset = align / 2;
		EXPECT_EQ(-EINVAL, rig_submit(bound, 0, 0));
		EXPECT_REFUSAL(bound->submit.refusal, ALIGNMENT, align, align / 2);
		EXPECT_EQ(i, bound->submit.refusal.slot);
		bound->bindings[i].offset = 0;
	}
}

TEST_F(npu, outputs_overlap_in_a_slot)
{
	/* The neighbour before, the neighbour after, and a task of the other core. */
	static const int32_t changes[] = { -64, 64, -4 * 5 * 64 * 4 };

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		struct rig *rig = plan_offset(DRM_ORK_OUTPUT, changes[i]);

		EXPECT_EQ(-EINVAL, rig_create_chain(rig));
		EXPECT_EQ(DRM_ORK_REFUSED_OVERLAP, rig->create.refusal.reason);
	}
}

TEST_F(npu, an_output_overlaps_padding)
{
	struct rig *rig = dut_plan(small[ORK_FORM_I4_BATCH], 1, 2);

	rig_set_offset(rig, 1, DRM_ORK_OUTPUT, rig->tasks[1].program.offset[DRM_ORK_OUTPUT] - 64);
	EXPECT_EQ(-EINVAL, rig_create_chain(rig));
	EXPECT_EQ(DRM_ORK_REFUSED_OVERLAP, rig->create.refusal.reason);
}

TEST_F(npu, outputs_overlap_through_their_bindings)
{
	struct rig *rig = dut_rig(tiny, 1, 2);

	rig_use_spare_slot(rig, 1, DRM_ORK_OUTPUT);
	rig->bindings[RIG_SPARE_SLOT].offset -= 64;
	EXPECT_EQ(-EINVAL, rig_submit(rig, 0, 0));
	EXPECT_EQ(DRM_ORK_REFUSED_OVERLAP, rig->submit.refusal.reason);
	rig->bindings[RIG_SPARE_SLOT].offset += 64;
	EXPECT_RUNS(rig);
	EXPECT_EQ(DRM_ORK_REFUSED_NONE, rig->submit.refusal.reason);
}

TEST_F(npu, binding_count)
{
	static const uint32_t counts[] = { 0, 2, 4, UINT32_MAX };
	struct rig *rig = dut_rig(tiny, 1, 1);

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		rig_prepare(rig, 0, 0)->binding_count = counts[i];
		EXPECT_EQ(-EINVAL, npu_ioctl(dut.fd, DRM_IOCTL_ORK_CHAIN_SUBMIT, &rig->submit));
		EXPECT_REFUSAL(rig->submit.refusal, BINDINGS, 3, counts[i]);
	}
}

TEST_F(npu, unknown_buffer)
{
	struct rig *rig = dut_rig(tiny, 1, 1);

	for (int i = DRM_ORK_OPERANDS - 1; i >= 0; i--) {
		npu_buffer_free(dut.fd, &rig->buffers[i]);
		EXPECT_EQ(-ENOENT, rig_submit(rig, 0, 0));
		EXPECT_EQ(DRM_ORK_REFUSED_HANDLE, rig->submit.refusal.reason);
		EXPECT_EQ(i, rig->submit.refusal.slot);
	}
}

TEST_F(npu, direction)
{
	struct rig *rig = dut_rig(tiny, 1, 1);

	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		uint32_t other = i == DRM_ORK_OUTPUT ? DRM_ORK_WEIGHT : DRM_ORK_OUTPUT;

		rig->bindings[i].handle = rig->buffers[other].handle;
		EXPECT_EQ(-EINVAL, rig_submit(rig, 0, 0));
		EXPECT_EQ(DRM_ORK_REFUSED_DIRECTION, rig->submit.refusal.reason);
		EXPECT_EQ(i, rig->submit.refusal.slot);
		rig->bindings[i].handle = rig->buffers[i].handle;
	}
}

TEST_F(npu, buffers_in_two_spaces)
{
	struct rig *rig = dut_rig(tiny, 1, 1);
	struct npu_buffer foreign;

	REQUIRE_SPACES();
	REQUIRE_RISKY();
	foreign = npu_buffer_create(dut.fd, rig->sizes[DRM_ORK_WEIGHT], 1, 0);
	rig->bindings[DRM_ORK_WEIGHT].handle = foreign.handle;
	EXPECT_EQ(-EXDEV, rig_submit(rig, 0, 0));
	EXPECT_REFUSAL(rig->submit.refusal, SPACE, 0, 1);
	EXPECT_EQ(DRM_ORK_WEIGHT, rig->submit.refusal.slot);
	npu_buffer_free(dut.fd, &foreign);
}

TEST_F(npu, an_output_is_held_until_its_job_is_collected)
{
	struct rig *first = dut_plan(tiny, 1, 1), *second = dut_rig(tiny, 1, 1);
	struct npu_buffer own = second->buffers[DRM_ORK_OUTPUT];

	first->sizes[DRM_ORK_OUTPUT] *= 3;
	rig_build(first);
	ASSERT_EQ(0, rig_submit(first, 0, RIG_ALL_RERUNS));

	second->bindings[DRM_ORK_OUTPUT].handle = first->buffers[DRM_ORK_OUTPUT].handle;
	second->bindings[DRM_ORK_OUTPUT].offset = 64;
	EXPECT_EQ(-EBUSY, rig_submit(second, 0, 0));
	EXPECT_EQ(DRM_ORK_REFUSED_IN_FLIGHT, second->submit.refusal.reason);
	EXPECT_EQ(DRM_ORK_OUTPUT, second->submit.refusal.slot);

	/* Right behind it is free, and its job has ended by the time that this one has. */
	second->buffers[DRM_ORK_OUTPUT] = first->buffers[DRM_ORK_OUTPUT];
	second->bindings[DRM_ORK_OUTPUT].offset = 128;
	EXPECT_RUNS(second);
	second->bindings[DRM_ORK_OUTPUT].offset = 0;
	EXPECT_EQ(-EBUSY, rig_submit(second, 0, 0));

	EXPECT_ENDS_WELL(first);
	EXPECT_RUNS(second);
	second->buffers[DRM_ORK_OUTPUT] = own;
}

TEST_HARNESS_MAIN
