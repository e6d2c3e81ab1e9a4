// SPDX-License-Identifier: MIT
/* On each board profile, a geometry that the board loses ends in an error, never in wrong sums. */
#include "fixture.h"

/* clang-format off */
FIXTURE(board) {};
FIXTURE_VARIANT(board) {
	const char *name;
	bool lossy; /* of wide batched int4 */
	bool drops_unpadded;
};
FIXTURE_VARIANT_ADD(board, ideal) { "ideal", false, false };
FIXTURE_VARIANT_ADD(board, lpddr4x) { "lpddr4x", true, false };
FIXTURE_VARIANT_ADD(board, lpddr5) { "lpddr5", true, false };
FIXTURE_VARIANT_ADD(board, harsh) { "harsh", true, true };
/* clang-format on */

FIXTURE_SETUP(board)
{
	/* First, so that a new device's probe jobs meet the board too. */
	if (sim_present())
		sim_command("board %s", variant->name);
	dut_open();
}

FIXTURE_TEARDOWN(board)
{
	EXPECT_TRUE(dut_close());
	if (dut.simulated)
		sim_command("board ideal");
}

TEST_F(board, safe_geometries_need_no_rerun)
{
	static const struct ork_program shapes[] = {
		{ .form = ORK_FORM_I8, .rows = 9, .k = 512, .n = 64 },
		{ .form = ORK_FORM_F16, .rows = 9, .k = 256, .n = 32 },
		{ .form = ORK_FORM_I4, .rows = 1, .k = 480, .n = 128 },
		{ .form = ORK_FORM_I4_BATCH, .rows = 4, .k = 2048, .n = 64 },
	};

	REQUIRE_SIMULATOR();
	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		struct rig *rig = dut_rig(shapes[i], dut.cores, 2);

		ASSERT_EQ(0, rig_run(rig, 0));
		EXPECT_TRUE(rig_exact(rig));
	}
}

static void expect_verdict(struct __test_metadata *_metadata, struct ork_program shape, bool lost)
{
	struct rig *rig = dut_rig(shape, 1, 1);

	ASSERT_EQ(lost ? -EIO : 0, rig_run(rig, 1));
	EXPECT_EQ(lost ? 0 : rig_atoms(rig, 0), rig->counts[0].landed);
	EXPECT_TRUE(lost || rig_exact(rig));
	EXPECT_EQ(DRM_ORK_HEALTHY, npu_query(dut.fd).health);
}

TEST_F(board, a_refused_batched_geometry)
{
	struct ork_program shape = { .form = ORK_FORM_I4_BATCH, .rows = 2, .k = 1024, .n = 128 };

	REQUIRE_SIMULATOR();
	expect_verdict(_metadata, shape, variant->lossy);
}

TEST_F(board, unpadded_int4_of_several_rows)
{
	REQUIRE_SIMULATOR();
	expect_verdict(_metadata, small[ORK_FORM_I4], variant->drops_unpadded);
}

/* The shape that gave a real model wrong sums in two runs of five. */
TEST_F(board, an_erratic_batched_geometry)
{
	struct ork_program shape = { .form = ORK_FORM_I4_BATCH, .rows = 7, .k = 2560, .n = 64 };
	struct rig *rig = dut_rig(shape, 1, 2);
	unsigned int lost = 0;

	REQUIRE_SIMULATOR();
	for (int run = 0; run < 12; run++) {
		int ret = rig_run(rig, 0);

		lost += ret == -EIO;
		EXPECT_TRUE(ret == -EIO || (ret == 0 && rig_exact(rig)));
	}
	EXPECT_EQ(variant->lossy, lost > 0);
}

TEST_HARNESS_MAIN
