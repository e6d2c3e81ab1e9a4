// SPDX-License-Identifier: GPL-2.0-only
/* The benchmark. docs/performance.md has the method. */
#include <err.h>

#include "lib/must.h"
#include "report.h"

#define PLANS "plans"

struct selection {
	struct result *results;
	size_t count;
	bool plans;
};

static void select_case(struct selection *chosen, const struct bench_case *recipe)
{
	chosen->results = reallocarray(chosen->results, chosen->count + 1, sizeof(struct result));
	MUST(chosen->results);
	chosen->results[chosen->count++] = (struct result){ .recipe = *recipe };
}

static void select_name(struct selection *chosen, const char *name)
{
	bool plans = case_is_called(PLANS, name);
	size_t before = chosen->count;
	struct bench_case recipe;

	chosen->plans |= plans;
	if (case_parse(name, &recipe))
		select_case(chosen, &recipe);
	for (size_t i = 0; case_get(i, &recipe); i++) {
		if (case_is_called(recipe.name, name))
			select_case(chosen, &recipe);
	}
	if (plans || chosen->count > before)
		return;
	warnx("no case is called \"%s\". Give i8-MxKxN, w4a8-MxKxN or f16-MxKxN, or the first words of:",
	      name);
	for (size_t i = 0; case_get(i, &recipe); i++)
		fprintf(stderr, "  %s\n", recipe.name);
	fputs("  " PLANS "\n  model\n", stderr);
	exit(2);
}

/* A call in which the estimate too does its arithmetic. */
static void grade(const struct workload *work, const struct arm *arm, void *state, enum arm_id id)
{
	struct use use = { 0 };

	workload_spoil(work);
	MUST(!workload_grade(work));
	arm->call(state, &use);
	if (arm->reveal)
		arm->reveal(state);
	if (!workload_grade(work))
		errx(EXIT_FAILURE, "%s: the results of `%s` are wrong", work->recipe->name,
		     report_arm_name(work->recipe, id));
}

static void run_arm(struct result *result, const struct workload *work, const struct arm *arm,
		    void *state, enum arm_id id)
{
	/* Those cases stand for another's weights, and ours may overflow their slices. */
	if (!work->recipe->board_us)
		grade(work, arm, state, id);
	result->arms[id] = measure(arm->call, state);
	report_arm(result, id);
}

static void run_case(struct result *result)
{
	const struct arm *baseline = result->recipe.kind == BATCHED_INT4 ? &notes_arm : &peer_arm;
	void *library = NULL, *state;
	struct workload work;

	workload_create(&work, &result->recipe);
	if (!result->recipe.board_us) {
		library = library_arm.open(&work);
		run_arm(result, &work, &library_arm, library, ORK);
		library_set_check(library, ORK_CHECK_NEVER);
		run_arm(result, &work, &library_arm, library, UNCHECKED);
		library_set_check(library, ORK_CHECK_AUTO);
	}
	state = baseline->open(&work);
	run_arm(result, &work, baseline, state, BASELINE);
	baseline->close(state);
	/* The baseline ran between the two, so a drift in the machine shows as their difference. */
	if (library) {
		machine_take_longest_turn();
		run_arm(result, &work, &library_arm, library, AGAIN);
		result->longest_turn_ns = machine_take_longest_turn();
		library_arm.close(library);
	}
	workload_destroy(&work);
}

int main(int argc, char **argv)
{
	struct selection chosen = { 0 };
	bool calibrated;

	if (argc < 2)
		select_name(&chosen, "");
	for (int i = 1; i < argc; i++)
		select_name(&chosen, argv[i]);
	machine_open();
	if (chosen.count)
		report_heading();
	for (size_t i = 0; i < chosen.count; i++)
		run_case(&chosen.results[i]);
	calibrated = report_calibration(chosen.results, chosen.count);
	report_targets(chosen.results, chosen.count);
	if (chosen.plans)
		machine_report_plans();
	report_lines(chosen.results, chosen.count);
	free(chosen.results);
	if (!calibrated)
		errx(EXIT_FAILURE,
		     "the estimate is too far from the peer's own figures to be believed");
	return EXIT_SUCCESS;
}
