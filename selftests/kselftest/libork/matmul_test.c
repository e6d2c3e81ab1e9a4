// SPDX-License-Identifier: MIT
/* A small case of each kind of matmul, for the VM and for boards. */
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <ork/chain.h>

#include "fixture.h"
#include "lib/npu.h"
#include "lib/sim.h"
#include "lib/text.h"
#include "lib/trial.h"

/* The harness's checks end in an empty loop. NOLINTBEGIN(bugprone-suspicious-semicolon) */

static bool is_shared(struct ork_context *context)
{
	return npu_shared(ork_device_fd(ork_context_device(context)));
}

TEST_F(npu, every_type)
{
	for (uint32_t type = ORK_I8; type <= ORK_I4; type++) {
		EXPECT_TRUE(trial_passes(TRIAL(type, 1, 1, 1), self->context));
		EXPECT_TRUE(trial_passes(TRIAL(type, 1, 2048, 512), self->context));
		EXPECT_TRUE(trial_passes(TRIAL(type, 37, 1100, 203), self->context));
		EXPECT_TRUE(trial_passes(TRIAL(type, 140, 128, 1200), self->context));
	}
	EXPECT_TRUE(trial_passes(TRIAL(ORK_F16, 144, 1024, 16), self->context));
	EXPECT_TRUE(trial_passes(TRIAL(ORK_F16, 176, 1024, 32), self->context));
}

TEST_F(npu, every_form_that_needs_no_reset)
{
	uint32_t forms = 1U << ORK_FORM_I4_BATCH;

	for (uint32_t i = 0; i < 6; i++) {
		const struct ork_options options = { .flags = i / 3 ? ORK_OPTION_BASIC_FORMS : 0 };
		struct trial t = TRIAL(i % 3, 136, 96, 192);

		ASSERT_EQ(0, ork_context_configure(self->context, &options, NULL));
		trial_pack(&t, self->context);
		EXPECT_EQ(0, trial_run(&t, self->context));
		EXPECT_EQ(0, trial_wrong(&t));
		/* A board may have to fall back from one. */
		forms |= t.report.stepped_down && !sim_present() ? ~0U : 1U << t.report.form;
		trial_free(&t);
	}
	EXPECT_EQ(0, ~forms & ((1U << ORK_FORM_COUNT) - 1));
}

TEST_F(npu, a_runs_own_b)
{
	for (uint32_t i = 0; i < 6; i++) {
		struct trial t = TRIAL(i % 3, 7, 300, 130, .seed = i);
		struct ork_weight_source source;
		struct ork_op op;

		/* Each lies where the one before it did, so the NPU must not see that one. */
		trial_fill(&t);
		source = trial_source(&t);
		op = trial_op(&t);
		op.b = &source;
		EXPECT_EQ(0, ork_matmul_batch(self->context, &op, 1, NULL, NULL, NULL));
		EXPECT_EQ(0, trial_wrong(&t));
		trial_free(&t);
	}
}

TEST_F(npu, w4a8_and_scales)
{
	EXPECT_TRUE(
		trial_passes(TRIAL(ORK_I4, 70, 1100, 130, .flags = ORK_OP_W4A8), self->context));
	for (uint32_t group = 0; group <= 256; group += 128) {
		EXPECT_TRUE(trial_passes(
			TRIAL(ORK_I8, 5, 600, 100, .flags = ORK_OP_SCALED, .group = group),
			self->context));
		EXPECT_TRUE(trial_passes(TRIAL(ORK_I4, 5, 600, 100, .group = group,
					       .flags = ORK_OP_SCALED | ORK_OP_W4A8),
					 self->context));
	}
}

TEST_F(npu, sums_beyond_the_hardware)
{
	struct trial int4 = TRIAL(ORK_I4, 1, 512, 64), int8 = TRIAL(ORK_I8, 1, 131072, 1);

	trial_fill(&int4);
	memset(int4.a, -8, int4.k);
	memset(int4.b, -8, (size_t)int4.k * int4.n);
	EXPECT_TRUE(trial_passes(int4, self->context));
	trial_fill(&int8);
	memset(int8.a, -128, int8.k);
	memset(int8.b, -128, int8.k);
	trial_pack(&int8, self->context);
	EXPECT_EQ(-ERANGE, trial_run(&int8, self->context));
	trial_free(&int8);
}

TEST_F(npu, batched_form)
{
	struct ork_options options = { .flags = ORK_OPTION_BATCH_FORM, .check = ORK_CHECK_ALWAYS };

	if (is_shared(self->context))
		SKIP(return, NPU_SHARED_SKIP);
	ASSERT_EQ(0, ork_context_configure(self->context, &options, NULL));
	EXPECT_TRUE(trial_passes(TRIAL(ORK_I4, 40, 512, 400), self->context));
	EXPECT_TRUE(trial_passes(TRIAL(ORK_I4, 9, 3072, 128, .flags = ORK_OP_W4A8), self->context));
}

TEST_F(npu, experts_in_flight)
{
	struct trial experts[8];
	struct ork_op ops[COUNT(experts)];
	struct ork_run *runs[2];

	for (uint32_t i = 0; i < COUNT(experts); i++) {
		experts[i] = TRIAL(ORK_I4, 3 + i, 512, 128, .seed = i);
		trial_pack(&experts[i], self->context);
		ops[i] = trial_op(&experts[i]);
	}
	ASSERT_EQ(0, ork_run_start(self->context, ops, 4, NULL, &runs[0], NULL));
	ASSERT_EQ(0, ork_run_start(self->context, ops + 4, 4, NULL, &runs[1], NULL));
	EXPECT_EQ(0, ork_run_wait(runs[1], NULL, NULL));
	EXPECT_EQ(0, ork_run_wait(runs[0], NULL, NULL));
	for (uint32_t i = 0; i < COUNT(experts); i++) {
		EXPECT_EQ(0, trial_wrong(&experts[i]));
		trial_free(&experts[i]);
	}
}

TEST_F(npu, recovery)
{
	static const char *const faults[] = { "drop core=1", "corrupt core=2" };

	if (!sim_present())
		SKIP(return, "faults need the simulator");
	if (is_shared(self->context))
		SKIP(return, NPU_SHARED_SKIP);
	for (uint32_t i = 0; i < 3 * COUNT(faults); i++) {
		sim_command("fault %s", faults[i / 3]);
		EXPECT_TRUE(trial_passes(TRIAL(i % 3, 90, 256, 192), self->context));
	}
}

#define DUMP "/sys/bus/platform/devices/" DRM_ORK_NAME "/devcoredump/data"

TEST_F(npu, a_recovered_miss_makes_no_probe_and_no_dump)
{
	struct stat node;
	uint64_t probes;
	char path[64];

	if (sim_emulated())
		SKIP(return, "needs a kernel, which the emulator lacks");
	if (!sim_present() || geteuid())
		SKIP(return, "needs the simulator, and root");
	if (is_shared(self->context))
		SKIP(return, NPU_SHARED_SKIP);
	ASSERT_EQ(0, fstat(ork_device_fd(ork_context_device(self->context)), &node));
	(void)snprintf(path, sizeof(path), "/sys/kernel/debug/dri/%u/ork_npu", minor(node.st_rdev));
	/* Writing to an earlier test's dump discards it, a little later. */
	while (text_write(DUMP, "1") || errno != ENOENT)
		usleep(10000);
	probes = text_number(path, "probes");
	for (uint32_t type = ORK_I8; type <= ORK_I4; type++) {
		sim_command("fault drop times=4");
		EXPECT_TRUE(trial_passes(TRIAL(type, 32, 256, 128), self->context));
	}
	EXPECT_EQ(probes, text_number(path, "probes"));
	EXPECT_EQ(-1, access(DUMP, F_OK));
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN
