// SPDX-License-Identifier: MIT
/* The accuracy of attention against float64, for the VM and for boards. */
#include <ork/chain.h>

#include "fixture.h"
#include "lib/attention.h"
#include "lib/npu.h"
#include "lib/sim.h"

/* The harness's checks end in an empty loop. NOLINTBEGIN(bugprone-suspicious-semicolon) */

TEST_F(npu, random_shapes)
{
	struct rng rng = { 5 };

	for (int i = 0; i < 12; i++) {
		struct attention t = attention_random(&rng, 3000000);

		EXPECT_TRUE(attention_passes(&t, self->context));
		EXPECT_EQ(0, t.report.failed_checks);
	}
}

/* A board gets whole tiles of a real model's, which would take the VM a minute. */
TEST_F(npu, a_prompt_after_a_cache)
{
	uint32_t tokens = sim_present() ? 8 : 768, width = sim_present() ? 32 : 128;
	struct attention t = ATTENTION(4, 2, tokens, 1100 + tokens, width,
				       .op.flags = ORK_ATTENTION_CAUSAL, .op.past = 1100);

	EXPECT_TRUE(attention_passes(&t, self->context));
	EXPECT_EQ(0, t.report.failed_checks);
}

TEST_F(npu, accuracy_under_faults)
{
	static const char *const faults[] = {
		"drop",
		"hole",
		"late",
		"stall",
		"noirq",
		"reset",
		"poweroff",
		"stuck",
		"corrupt how=value",
		"corrupt how=topbit",
		"corrupt how=swap",
		"corrupt how=halve",
		"corrupt how=zero",
		"corrupt how=stale",
	};

	if (!sim_present())
		SKIP(return, "faults need the simulator");
	if (npu_shared(ork_device_fd(ork_context_device(self->context))))
		SKIP(return, NPU_SHARED_SKIP);
	for (size_t i = 0; i < sizeof(faults) / sizeof(*faults); i++) {
		struct attention t = ATTENTION(2, 1, 8, 544, 32, .seed = i, .mask = MASK_SCATTERED);

		sim_command("fault %s", faults[i]);
		EXPECT_TRUE(attention_passes(&t, self->context));
		EXPECT_EQ(0, sim_stat("faults_armed"));
		EXPECT_TRUE(t.report.failed_checks || !strstr(faults[i], "corrupt"));
	}
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN
