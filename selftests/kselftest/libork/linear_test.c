// SPDX-License-Identifier: MIT
/* The accuracy of float layers against float64, for the VM and for boards. */
#include "fixture.h"
#include "lib/layer.h"
#include "lib/npu.h"
#include "lib/sim.h"

/* The harness's checks end in an empty loop. NOLINTBEGIN(bugprone-suspicious-semicolon) */

static const uint32_t ks[] = { 576, 896, 2080, 4864 };

TEST_F(npu, accuracy_at_any_scale)
{
	static const float factors[] = { 1, 1e6F, 1e-6F };

	for (uint32_t i = 0; i < PRECISIONS * COUNT(ks); i++) {
		for (size_t f = 0; f < COUNT(factors); f++) {
			struct layer l = LAYER(i % PRECISIONS, 4, ks[i / PRECISIONS], 64);

			layer_fill(&l);
			layer_scale(&l, factors[f], factors[f]);
			EXPECT_TRUE(layer_passes(l, self->context));
		}
	}
}

TEST_F(npu, rows_and_groups)
{
	for (uint32_t p = 0; p < PRECISIONS; p++) {
		EXPECT_TRUE(layer_passes(LAYER(p, 1, 896, 300), self->context));
		EXPECT_TRUE(layer_passes(LAYER(p, 133, 100, 70), self->context));
	}
	EXPECT_TRUE(
		layer_passes(LAYER(ORK_PRECISION_INT4, 5, 600, 100, .group = 128), self->context));
}

TEST_F(npu, accuracy_under_faults)
{
	uint64_t fired;

	if (!sim_present())
		SKIP(return, "faults need the simulator");
	if (npu_shared(ork_device_fd(ork_context_device(self->context))))
		SKIP(return, NPU_SHARED_SKIP);
	fired = sim_stat("faults_fired");
	sim_command("fault random seed=1 rate=30 kinds=drop,hole,late,corrupt");
	for (uint32_t i = 0; i < PRECISIONS * COUNT(ks); i++) {
		struct layer l = LAYER(i % PRECISIONS, 4, ks[i / PRECISIONS], 64);

		if (i % 2)
			sim_command("fault corrupt");
		EXPECT_TRUE(layer_passes(l, self->context));
	}
	sim_command("clear");
	EXPECT_GT(sim_stat("faults_fired") - fired, 6);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN
