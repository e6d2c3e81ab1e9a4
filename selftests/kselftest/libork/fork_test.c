// SPDX-License-Identifier: MIT
/* What the child of a fork() can do with libork, and that none of it harms the parent. */
#include "lib/attention.h"
#include "lib/harness.h"
#include "lib/layer.h"

/* The harness's checks end in an empty loop. NOLINTBEGIN(bugprone-suspicious-semicolon) */

struct inherited {
	struct ork_context *context;
	struct trial trial;
	struct layer layer;
	struct ork_run *run;
};

static void try_inherited(struct inherited *it)
{
	const struct ork_linear_source floats = layer_source(&it->layer);
	const struct ork_weight_source source = trial_source(&it->trial);
	const struct ork_op op = trial_op(&it->trial);
	struct attention attention = ATTENTION(1, 1, 4, 4, 8);
	struct ork_linear *linear;
	struct ork_weight *weight;
	struct ork_run *run;

	MUST(trial_run(&it->trial, it->context) == -ECHILD);
	MUST(strstr(it->trial.error.message, "fork"));
	MUST(layer_run(&it->layer, it->context) == -ECHILD);
	MUST(ork_linear_apply(it->layer.linear, 1, it->layer.a, it->layer.c, NULL) == -ECHILD);
	MUST(ork_run_start(it->context, &op, 1, NULL, &run, NULL) == -ECHILD);
	MUST(ork_run_wait(it->run, NULL, NULL) == -ECHILD);
	attention_fill(&attention);
	MUST(attention_run(&attention, it->context) == -ECHILD);
	attention_free(&attention);

	/* These would write into memory that the parent's NPU reads. */
	memset(it->trial.b, 0, (size_t)source.k * source.n);
	layer_scale(&it->layer, 1, -1);
	MUST(ork_weight_pack(it->context, &source, &weight, NULL) == -ECHILD);
	MUST(ork_weight_repack(it->trial.weight, &source, NULL) == -ECHILD);
	MUST(ork_linear_pack(it->context, &floats, 1, NULL, &linear, NULL) == -ECHILD);
	MUST(ork_linear_repack(it->layer.linear, &floats, NULL, NULL) == -ECHILD);
}

static void be_the_child(struct inherited *it)
{
	struct ork_context *own;

	try_inherited(it);
	MUST(!ork_context_create(NULL, &own, NULL));
	MUST(trial_passes(TRIAL(ORK_I8, 4, 256, 96, .seed = 1), own));
	trial_free(&it->trial);
	layer_free(&it->layer);
	ork_context_destroy(it->context);
	for (uint32_t i = 0; i < 20; i++)
		MUST(trial_passes(TRIAL(ORK_I8, 4, 256, 96, .seed = i), own));
	ork_context_destroy(own);
	_exit(0);
}

static bool still_right(struct inherited *it)
{
	return !trial_run(&it->trial, it->context) && !trial_wrong(&it->trial) &&
	       !layer_run(&it->layer, it->context) &&
	       layer_error(&it->layer) <= layer_tolerance[it->layer.precision];
}

TEST(the_child_is_refused_and_the_parent_unharmed)
{
	struct inherited it = {
		.trial = TRIAL(ORK_I8, 4, 256, 96),
		.layer = LAYER(ORK_PRECISION_INT8, 4, 256, 96),
	};
	struct ork_op op;
	pid_t child;
	int status;

	ASSERT_EQ(0, ork_context_create(NULL, &it.context, NULL));
	trial_pack(&it.trial, it.context);
	layer_pack(&it.layer, 1, it.context);
	ASSERT_TRUE(still_right(&it));
	op = trial_op(&it.trial);
	ASSERT_EQ(0, ork_run_start(it.context, &op, 1, NULL, &it.run, NULL));

	child = fork();
	ASSERT_LE(0, child);
	if (!child)
		be_the_child(&it);
	EXPECT_EQ(0, ork_run_wait(it.run, NULL, NULL));
	EXPECT_EQ(0, trial_wrong(&it.trial));
	for (int i = 0; i < 20; i++)
		ASSERT_TRUE(still_right(&it));
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(0, status);
	EXPECT_TRUE(still_right(&it));

	trial_free(&it.trial);
	layer_free(&it.layer);
	ork_context_destroy(it.context);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN
