// SPDX-License-Identifier: MIT
/* Done means every task: whatever goes missing, the drain fails and its counts say where. */
#include "fixture.h"

#define TASKS 5

/* Runs with one fault and no rerun. Only the faulty task may be short; returns by how much. */
static uint32_t atoms_missed(struct __test_metadata *_metadata, struct rig *rig, const char *kind,
			     uint32_t core, uint32_t task)
{
	const struct drm_ork_chain_drain *drain = &rig->submit.drain;
	uint32_t faulty = core * TASKS + task;

	sim_command("fault %s core=%u task=%u", kind, core, task);
	ASSERT_EQ(-EIO, rig_run(rig, 0))
	TH_LOG("%s on core %u, task %u", kind, core, task);
	EXPECT_EQ(DRM_ORK_MISS_OUTPUT, drain->miss);
	EXPECT_EQ(0, drain->attempt);
	for (uint32_t i = 0; i < rig->task_count; i++) {
		EXPECT_EQ(rig_atoms(rig, i), rig->counts[i].total);
		if (i != faulty)
			EXPECT_EQ(rig_atoms(rig, i), rig->counts[i].landed);
	}
	for (uint32_t i = 0; i < dut.cores; i++)
		EXPECT_EQ(i == core ? task : TASKS, drain->frontier[i]);
	return rig->counts[faulty].total - rig->counts[faulty].landed;
}

TEST_F(form, a_dropped_task_is_named)
{
	struct rig *rig = dut_rig(self->shape, dut.cores, TASKS);

	REQUIRE_SIMULATOR();
	/* The first, the middle and the last. */
	for (uint32_t core = 0; core < dut.cores; core++)
		for (uint32_t task = 0; task < TASKS; task += 2)
			EXPECT_EQ(rig_atoms(rig, core * TASKS + task),
				  atoms_missed(_metadata, rig, "drop", core, task));
}

TEST_F(form, a_dropped_task_is_rerun)
{
	struct rig *rig = dut_rig(self->shape, dut.cores, TASKS);

	REQUIRE_SIMULATOR();
	for (uint32_t core = 0; core < dut.cores; core++) {
		for (uint32_t task = 0; task < TASKS; task += 2) {
			sim_command("fault drop core=%u task=%u", core, task);
			EXPECT_RUNS(rig);
			EXPECT_EQ(1, rig->submit.drain.attempt);
			EXPECT_EQ(DRM_ORK_MISS_OUTPUT, rig->submit.drain.miss);
		}
	}
}

TEST_F(form, one_missing_atom_is_counted)
{
	struct rig *rig = dut_rig(self->shape, dut.cores, TASKS);

	REQUIRE_SIMULATOR();
	for (uint32_t task = 0; task < TASKS; task++)
		EXPECT_EQ(1, atoms_missed(_metadata, rig, "hole", task % dut.cores, task));
	sim_command("fault hole task=1");
	EXPECT_RUNS(rig);
	EXPECT_EQ(1, rig->submit.drain.attempt);
}

/* The tasks are longer than the pieces in which the drain reads them. */
TEST_F(form, no_atom_stands_in_for_another)
{
	struct ork_program shape = { .form = variant->form, .rows = 24, .k = 32, .n = 1024 };
	struct rig *rig = dut_rig(shape, 1, 2);
	uint32_t atoms = rig_atoms(rig, 0);
	const uint32_t holes[] = { 0, 1, 2, 3, 2047, 2048, atoms - 5, atoms - 1 };

	REQUIRE_SIMULATOR();
	for (size_t i = 0; i < ARRAY_SIZE(holes); i++) {
		sim_command("fault hole task=%zu atom=%u", i % 2, holes[i]);
		ASSERT_EQ(-EIO, rig_run(rig, 0))
		TH_LOG("atom %u", holes[i]);
		EXPECT_EQ(rig_atoms(rig, i % 2) - 1, rig->counts[i % 2].landed);
	}
}

TEST_F(form, several_holes_are_all_counted)
{
	struct rig *rig = dut_rig(self->shape, 2, TASKS);

	REQUIRE_SIMULATOR();
	sim_command("fault drop core=0 task=1");
	sim_command("fault hole core=0 task=3");
	sim_command("fault drop core=1 task=4");
	ASSERT_EQ(-EIO, rig_run(rig, 0));
	for (uint32_t i = 0; i < rig->task_count; i++)
		EXPECT_EQ(i == 1 || i == TASKS + 4 ? 0 : rig_atoms(rig, i) - (i == 3),
			  rig->counts[i].landed);
	EXPECT_EQ(1, rig->submit.drain.frontier[0]);
	EXPECT_EQ(4, rig->submit.drain.frontier[1]);
}

/* The buffer still holds this very result from the run before. */
TEST_F(form, an_old_result_is_not_taken_for_a_landing)
{
	struct rig *rig = dut_rig(self->shape, 1, TASKS);

	REQUIRE_SIMULATOR();
	EXPECT_RUNS(rig);
	sim_command("fault drop task=3");
	ASSERT_EQ(-EIO, rig_submit(rig, DRM_ORK_SUBMIT_DRAIN, 0));
	EXPECT_EQ(0, rig->counts[3].landed);
}

/* A rerun answers for itself, whatever else went missing in the attempt before. */
TEST_F(form, a_rerun_can_miss_too)
{
	struct rig *rig = dut_rig(self->shape, 2, TASKS);

	REQUIRE_SIMULATOR();
	sim_command("fault drop core=1 task=1");
	sim_command("fault drop core=0 task=4 times=2");
	ASSERT_EQ(-EIO, rig_run(rig, 1));
	EXPECT_EQ(1, rig->submit.drain.attempt);
	EXPECT_EQ(0, rig->counts[4].landed);
	EXPECT_EQ(4, rig->submit.drain.frontier[0]);
}

TEST_F(form, writes_that_trail_the_interrupt_are_awaited)
{
	struct rig *rig = dut_rig(self->shape, dut.cores, TASKS);

	REQUIRE_SIMULATOR();
	for (uint32_t core = 0; core < dut.cores; core++) {
		for (uint32_t task = 0; task < TASKS; task += 2) {
			sim_command("fault late core=%u task=%u", core, task);
			EXPECT_RUNS(rig);
			EXPECT_EQ(0, rig->submit.drain.attempt);
		}
	}
}

/* The simulator calls it a violation if a buffer goes while a write to it is on its way. */
TEST_F(form, nothing_is_written_after_the_verdict)
{
	REQUIRE_SIMULATOR();
	for (int run = 0; run < 8; run++) {
		struct rig *rig = rig_build(rig_plan(dut.fd, self->shape, dut.cores, 2));

		sim_command("fault late core=%u task=1", run % dut.cores);
		EXPECT_RUNS(rig);
		rig_free(rig);
	}
}

TEST_F(npu, output_without_an_interrupt_is_not_done)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, TASKS);

	REQUIRE_SIMULATOR();
	sim_command("fault noirq core=1");
	ASSERT_EQ(-EIO, rig_run(rig, 0));
	EXPECT_EQ(DRM_ORK_MISS_TIMEOUT, rig->submit.drain.miss);
	/* Though all of it is there. */
	EXPECT_TRUE(rig_exact(rig));
}

TEST_F(npu, a_stalled_core_counts_nothing)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 2, TASKS);

	REQUIRE_SIMULATOR();
	sim_command("fault stall core=1");
	ASSERT_EQ(-EIO, rig_run(rig, 0));
	EXPECT_EQ(DRM_ORK_MISS_TIMEOUT, rig->submit.drain.miss);
	for (uint32_t i = 0; i < rig->task_count; i++)
		EXPECT_EQ(i < TASKS ? rig_atoms(rig, i) : 0, rig->counts[i].landed);
}

/* The limit of the promise: the kernel sees that a task wrote, not what. libork checks that. */
TEST_F(npu, a_wrong_value_lands_like_any_other)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], 1, TASKS);

	REQUIRE_SIMULATOR();
	sim_command("fault corrupt task=2");
	ASSERT_EQ(0, rig_run(rig, 0));
	for (uint32_t i = 0; i < TASKS; i++)
		EXPECT_EQ(i == 2, rig_task_wrong(rig, i));
	rig_refresh(rig, DRM_ORK_ACTIVATION);
	ASSERT_EQ(0, rig_submit(rig, DRM_ORK_SUBMIT_RESET, 0));
	EXPECT_ENDS_WELL(rig);
}

TEST_HARNESS_MAIN
