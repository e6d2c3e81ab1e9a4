// SPDX-License-Identifier: GPL-2.0-only
/* Three neighbours, while every kind of fault hits our jobs. All results must be right. */
#include <sys/syscall.h>

#include "kselftest/fixture.h"
#include "lib/trial.h"

/* The build for the soak runs more. */
#ifndef JOBS
#define JOBS 20
#endif

#define MISSES "drop,hole,late,stall,noirq,reset,poweroff,stuck"

static FILE *gather(void)
{
	uint64_t kicks = sim_stat("kicks");
	FILE *crowd = popen("neighbour --crowd cat", "we");

	MUST(crowd && EVENTUALLY(sim_stat("kicks") > kicks));
	return crowd;
}

static void arm_at_random(const char *kinds, uint64_t seed)
{
	sim_command("clear");
	sim_command("fault random seed=%ju rate=10 kinds=%s", (uintmax_t)seed, kinds);
}

/* Through libork, which alone notices a wrong value; then in changing address spaces. */
static void suffer(struct __test_metadata *_metadata, uint64_t seed)
{
	uint64_t fired = sim_stat("faults_fired");
	struct ork_context *context;
	struct rig *rigs[3];

	ASSERT_EQ(0, ork_context_create(NULL, &context, NULL));
	arm_at_random(MISSES ",corrupt", seed);
	for (uint32_t i = 0; i < JOBS; i++)
		EXPECT_TRUE(trial_passes(TRIAL(i % 3, 1 + i % 20, 96, 192, .seed = i), context));
	ork_context_destroy(context);

	arm_at_random(MISSES, seed + 1);
	for (uint32_t i = 0; i < ARRAY_SIZE(rigs); i++) {
		rigs[i] = dut_plan(small[i], dut.cores, 2);
		rigs[i]->space = i % dut.limits.space_count;
		rig_build(rigs[i]);
	}
	for (uint32_t i = 0; i < JOBS; i++)
		EXPECT_RUNS(rigs[i % ARRAY_SIZE(rigs)]);
	sim_command("clear");
	EXPECT_GT(sim_stat("faults_fired"), fired);
	printf("# %d jobs of ours, and %ju faults\n", 2 * JOBS,
	       (uintmax_t)(sim_stat("faults_fired") - fired));
}

TEST_F(npu, each_fault_and_then_any)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I8], dut.cores, 2);
	char misses[] = MISSES, *rest = misses;
	FILE *crowd = gather();

	while (rest) {
		sim_command("fault %s core=1", strsep(&rest, ","));
		EXPECT_RUNS(rig);
		EXPECT_EQ(0, sim_stat("faults_armed"));
		/* Misses in a row would have the core left out. */
		EXPECT_RUNS(rig);
	}
	suffer(_metadata, 4);
	EXPECT_EQ(0, pclose(crowd));
}

TEST_F(npu, after_batched_int4)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I4_BATCH], dut.cores, 2);
	FILE *crowd;

	EXPECT_RUNS(rig);
	crowd = gather();
	suffer(_metadata, 3);
	EXPECT_EQ(0, pclose(crowd));
}

TEST_F(npu, across_a_reload)
{
	FILE *crowd = gather();

	dut_submit_stuck(dut_rig(small[ORK_FORM_I8], dut.cores, 2), 1);
	dut_hang_up();
	ASSERT_TRUE(EVENTUALLY(!syscall(SYS_delete_module, DRM_ORK_NAME, 0)));
	sim_command("fault stall");
	ASSERT_EQ(0, system("modprobe " DRM_ORK_NAME));
	dut_reopen();
	suffer(_metadata, 5);
	EXPECT_EQ(0, pclose(crowd));
}

TEST_HARNESS_MAIN
