/* SPDX-License-Identifier: MIT */
/* The two fixtures: "npu" opens the device, and "form" repeats a test for each program form. */
#ifndef SELFTESTS_FIXTURE_H
#define SELFTESTS_FIXTURE_H

#include "dut.h"
#include "lib/harness.h"

#define REQUIRE(condition, reason)            \
	do {                                  \
		if (!(condition))             \
			SKIP(return, reason); \
	} while (0)
#define REQUIRE_ALONE() REQUIRE(!dut.shared, NPU_SHARED_SKIP)
#define REQUIRE_SIMULATOR()                                                          \
	do {                                                                         \
		REQUIRE(dut.simulated, "injects faults, which needs the simulator"); \
		REQUIRE_ALONE();                                                     \
	} while (0)
#define REQUIRE_SPACES() REQUIRE(dut.limits.space_count > 1, "this rknpu has one address space")
#define REQUIRE_KERNEL() REQUIRE(!dut.emulated, "needs a kernel, which the emulator lacks")
#define REQUIRE_VIRTUAL_TIME()                                               \
	do {                                                                 \
		REQUIRE(dut.emulated, "needs the emulator's virtual clock"); \
		REQUIRE_ALONE();                                             \
	} while (0)
#define REQUIRE_ROOT() REQUIRE(!geteuid(), "needs root")
#define REQUIRE_RISKY()                                                               \
	do {                                                                          \
		REQUIRE(dut.risky, "could hang the board; set ORK_SELFTEST_RISKY=1"); \
		REQUIRE_ALONE();                                                      \
	} while (0)

/* With new activations and all reruns, the chain is done and every cell is right. */
#define EXPECT_RUNS(rig)                                    \
	do {                                                \
		ASSERT_EQ(0, rig_run(rig, RIG_ALL_RERUNS)); \
		EXPECT_TRUE(rig_exact(rig));                \
	} while (0)

/* The same for a job already submitted. */
#define EXPECT_ENDS_WELL(rig)                \
	do {                                 \
		ASSERT_EQ(0, rig_wait(rig)); \
		EXPECT_TRUE(rig_exact(rig)); \
	} while (0)

#define EXPECT_REFUSAL(refusal, why, need, have)                    \
	do {                                                        \
		EXPECT_EQ(DRM_ORK_REFUSED_##why, (refusal).reason); \
		EXPECT_EQ(need, (refusal).needed);                  \
		EXPECT_EQ(have, (refusal).present);                 \
	} while (0)

#define EXPECT_PLACE(refusal, at_core, at_task)     \
	do {                                        \
		EXPECT_EQ(at_core, (refusal).core); \
		EXPECT_EQ(at_task, (refusal).task); \
	} while (0)

/* clang-format off */
FIXTURE(npu) {};
FIXTURE_SETUP(npu) { dut_open(); }
FIXTURE_TEARDOWN(npu) { EXPECT_TRUE(dut_close()); }

FIXTURE(form) { struct ork_program shape; };
FIXTURE_VARIANT(form) { enum ork_form form; };
FIXTURE_VARIANT_ADD(form, int8) { ORK_FORM_I8 };
FIXTURE_VARIANT_ADD(form, fp16) { ORK_FORM_F16 };
FIXTURE_VARIANT_ADD(form, int4) { ORK_FORM_I4 };
FIXTURE_VARIANT_ADD(form, int4_batch) { ORK_FORM_I4_BATCH };
FIXTURE_VARIANT_ADD(form, int8_native) { ORK_FORM_I8_NATIVE };
FIXTURE_VARIANT_ADD(form, fp16_native) { ORK_FORM_F16_NATIVE };
FIXTURE_VARIANT_ADD(form, int4_panel) { ORK_FORM_I4_PANEL };
FIXTURE_SETUP(form)
{
	dut_open();
	self->shape = small[variant->form];
	/* Linux 6.1's harness leaves out the test only after a setup that has not passed. */
	if (dut.shared && ork_form_get(variant->form)->needs_reset)
		SKIP(_metadata->passed = 0, NPU_SHARED_SKIP);
}
FIXTURE_TEARDOWN(form) { EXPECT_TRUE(dut_close()); }
/* clang-format on */

#endif /* SELFTESTS_FIXTURE_H */
