// SPDX-License-Identifier: GPL-2.0-only
/* The cases, and the passes that measure their arms side by side. */
#include <math.h>

#include "arms.h"
#include "bench.h"
#include "meter.h"
#include "vendor.h"

#define CALLS 20
/* By default libork checks one result in this many, which a median would hide. */
#define CHECK_PERIOD 64

#define ARM(id) (1U << (id))
#define USUAL (ARM(FLOOR) | ARM(COARSE) | ARM(NOTES) | ARM(ORK) | ARM(AGAIN) | ARM(CHECKED))
#define LAYER (ARM(FLOOR) | ARM(NOTES) | ARM(ORK) | ARM(AGAIN) | ARM(HINT) | ARM(COMPAT))

static const char *const arm_names[ARMS] = {
	"floor", "coarse", "notes", "ork", "again", "checked", "hint", "compat", "wrong",
};

static struct bench_case {
	const char *name;
	unsigned int arms;
	double over_floor, over_notes; /* the targets, unless 0 */
	struct recipe recipe;
	bool measured[ARMS];
	struct reading costs[ARMS];
} cases[] = {
#define CASE(name_, arms_, floor_, notes_, ...)                                           \
	{                                                                                 \
		.name = name_, .arms = arms_, .over_floor = floor_, .over_notes = notes_, \
		.recipe = {                                                               \
			__VA_ARGS__                                                       \
		}                                                                         \
	}
#define ONE(m_, k_, n_) .shapes = { { .m = (m_), .k = (k_), .n = (n_), .count = 1 } }
	CASE("i4-128x2048x2048", USUAL, 1.25, 0.4, ORK_I4, ONE(128, 2048, 2048)),
	CASE("i4-128x512x2048", USUAL, 1.25, 0, ORK_I4, ONE(128, 512, 2048)),
	CASE("w4a8-128x4096x2560", USUAL, 1.25, 0, ORK_I4, ORK_OP_W4A8, ONE(128, 4096, 2560)),
	CASE("i8-512x2048x2048", USUAL, 1.0, 0, ORK_I8, ONE(512, 2048, 2048)),
	CASE("i8-1x2048x2048", USUAL, 1.1, 0, ORK_I8, ONE(1, 2048, 2048)),
	CASE("f16-128x1024x2048", USUAL, 1.0, 0, ORK_F16, ONE(128, 1024, 2048)),
	CASE("i4-32x16x2048x512", USUAL, 1.25, 0, ORK_I4,
	     .shapes = { { .m = 16, .k = 2048, .n = 512, .count = 32 } }),
	/* Q, K and V; the attention's output; gate and up; down. */
	CASE("i8-qwen3-1.7b-decode", LAYER, 1.1, 0, ORK_I8,
	     .shapes = { { 1, 2048, 2048, 3, 1024, true },
			 { 1, 2048, 2048, 1, 0, true },
			 { 1, 2048, 6144, 2, 0, true },
			 { 1, 6144, 2048, 1, 0, true } }),
	/* These two come last, in this order: they give the tail penalty. */
	CASE("i4batch-128x512x2048", ARM(ORK), 0, 0, ORK_I4, 0, ORK_OPTION_BATCH_FORM,
	     ONE(128, 512, 2048)),
	CASE("i4batch-129x512x2048", ARM(ORK), 0, 0, ORK_I4, 0, ORK_OPTION_BATCH_FORM,
	     ONE(129, 512, 2048)),
};

static const struct {
	const char *name;
	void (*run)(void);
} rows[] = {
	{ "reuse", bench_reuse },
	{ "waiting", bench_waiting },
	{ "scaling", bench_scaling },
	{ "loops", bench_loops },
};

static bool any_wrong;

/* The untimed first call absorbs the change of arm, and shows that no old result is reused. */
static bool run_pass(struct workload *work, struct arm *arm, bool trace, struct reading *cost)
{
	vendor_enter(arm->batched);
	arm->call(arm);
	if (arm->failed || !workload_grade(work))
		return false;
	*cost = meter_run(arm->call, arm, CALLS, trace);
	return !arm->failed && workload_grade(work);
}

static bool open_arm(struct arm *arm, enum arm_id id, const struct workload *work)
{
	if (id <= NOTES)
		return baseline_open(arm, id, work);
	library_open(arm, id, work);
	return true;
}

static void measure(struct bench_case *c, struct workload *work)
{
	struct reading passes[ARMS][1 + MAX_PASSES];
	struct arm arms[ARMS];
	enum arm_id ids[ARMS];
	size_t count = 0;

	for (enum arm_id id = 0; id < ARMS; id++)
		if (c->arms & ARM(id) && open_arm(&arms[id], id, work))
			ids[count++] = id;
	/* The first pass only counts system calls. */
	for (size_t pass = 0; pass <= meter_passes(); pass++) {
		for (size_t i = 0; i < count; i++) {
			enum arm_id id = ids[pass % 2 ? count - 1 - i : i];

			if (!arms[id].failed &&
			    !run_pass(work, &arms[id], !pass, &passes[id][pass]))
				arms[id].failed = true;
		}
	}
	for (size_t i = 0; i < count; i++) {
		enum arm_id id = ids[i];

		c->measured[id] = !arms[id].failed;
		if (c->measured[id]) {
			c->costs[id] = meter_median(passes[id] + 1, meter_passes());
			c->costs[id].of[SYSCALLS] = passes[id][0].of[SYSCALLS];
		} else {
			printf("%s: %s FAILED, or gave a wrong result\n", c->name, arm_names[id]);
			any_wrong = true;
		}
		arms[id].close(&arms[id]);
	}
}

static double elapsed(const struct bench_case *c, enum arm_id id)
{
	return c->measured[id] ? c->costs[id].of[ELAPSED] : NAN;
}

static void print_case(const struct bench_case *c, const struct workload *work)
{
	printf("\n%-22s %10s %10s %10s %6s %8s %9s %6s %6s\n", c->name, "elapsed us", "exposed us",
	       "total us", "TOPS", "syscalls", "cache KiB", "resets", "allocs");
	for (enum arm_id id = 0; id < ARMS; id++) {
		const double *of = c->costs[id].of;

		if (c->measured[id])
			printf("  %-20s %10.1f %10s %10.1f %6.2f %8s %9s %6s %6.2g\n",
			       arm_names[id], of[ELAPSED] / 1000,
			       figure_text(of[EXPOSED] / 1000, 1), of[TOTAL] / 1000,
			       workload_operations(work) / of[ELAPSED] / 1000,
			       figure_text(of[SYSCALLS], 1), figure_text(of[CACHE_BYTES] / 1024, 1),
			       figure_text(of[RESETS], 2), of[ALLOCATIONS]);
	}
}

static void note_targets(const struct bench_case *c, const struct workload *work)
{
	double sampled = fmax(elapsed(c, CHECKED) - elapsed(c, ORK), 0) / CHECK_PERIOD;
	double best = fmin(elapsed(c, FLOOR), elapsed(c, COARSE));
	const double *ork = c->costs[ORK].of;

	if (!c->measured[ORK])
		return;
	for (enum arm_id id = ORK; c->over_floor && id < ARMS; id++)
		if (id != AGAIN && id != CHECKED)
			target_at_most((elapsed(c, id) + sampled) / best, c->over_floor,
				       "%s: %s / best floor", c->name, arm_names[id]);
	if (c->over_notes)
		target_at_most((ork[ELAPSED] + sampled) / elapsed(c, NOTES), c->over_notes,
			       "%s: ork / notes", c->name);
	target_at_most(ork[CACHE_BYTES] / workload_cache_bytes(work), 1.25,
		       "%s: cache maintenance / needed", c->name);
	if (work->ops[0].m > 1)
		return;
	target_at_most(ork[SYSCALLS] / (double)work->batches, 1, "%s: system calls a batch",
		       c->name);
	target_at_most(ork[ALLOCATIONS], 0, "%s: allocations", c->name);
}

static void run_case(struct bench_case *c)
{
	struct workload *work = workload_create(&c->recipe);

	measure(c, work);
	print_case(c, work);
	note_targets(c, work);
	workload_destroy(work);
	vendor_enter(false);
}

/* One of its programs reads the weights an atom too early. */
static void try_wrong_arm(void)
{
	static const struct recipe recipe = { ORK_I8, ONE(4, 512, 512) };
	struct workload *work = workload_create(&recipe);
	struct reading cost;
	struct arm arm;
	bool caught;

	baseline_open(&arm, WRONG, work);
	caught = !run_pass(work, &arm, false, &cost) && !arm.failed;
	printf("The deliberately wrong arm %s\n", caught ? "fails, as it must" : "WAS NOT CAUGHT");
	any_wrong |= !caught;
	arm.close(&arm);
	workload_destroy(work);
}

static void print_lines(void)
{
	for (const struct bench_case *c = cases; c < cases + COUNT(cases); c++) {
		for (enum arm_id id = 0; id < ARMS; id++) {
			const double *of = c->costs[id].of;

			if (c->measured[id])
				printf("bench\t%s\t%s\t%.0f\t%s\t%.0f\t%s\t%s\n", c->name,
				       arm_names[id], of[ELAPSED], figure_text(of[EXPOSED], 0),
				       of[TOTAL], figure_text(of[SYSCALLS], 1),
				       figure_text(of[CACHE_BYTES], 0));
		}
	}
}

static const char *name_at(size_t index)
{
	return index < COUNT(cases) ? cases[index].name : rows[index - COUNT(cases)].name;
}

/* Marks the cases and rows whose names start with @prefix. */
static bool choose(bool *chosen, size_t count, const char *prefix)
{
	bool found = false;

	for (size_t i = 0; i < count; i++) {
		bool matches = !strncmp(name_at(i), prefix, strlen(prefix));

		chosen[i] |= matches;
		found |= matches;
	}
	return found;
}

int main(int argc, char **argv)
{
	const struct bench_case *tail = &cases[COUNT(cases) - 2];
	bool chosen[COUNT(cases) + COUNT(rows)] = { false };

	for (int i = argc > 1; i < argc; i++) {
		if (choose(chosen, COUNT(chosen), i ? argv[i] : ""))
			continue;
		fprintf(stderr,
			"usage: ork-bench [CASE]...\nNo case starts with \"%s\". They are:\n",
			argv[i]);
		for (size_t j = 0; j < COUNT(chosen); j++)
			fprintf(stderr, "  %s\n", name_at(j));
		return 2;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	meter_init();
	vendor_open();
	report_machine();
	try_wrong_arm();
	for (size_t i = 0; i < COUNT(chosen); i++) {
		if (chosen[i] && i < COUNT(cases))
			run_case(&cases[i]);
		else if (chosen[i])
			rows[i - COUNT(cases)].run();
	}
	target_at_most(elapsed(tail, ORK) / elapsed(tail + 1, ORK), 1.05,
		       "tail penalty: batched int4, M = 128 / M = 129");
	report_targets();
	print_lines();
	return any_wrong;
}
