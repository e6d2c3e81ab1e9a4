// SPDX-License-Identifier: GPL-2.0-only
/* Looks for cliffs in the plans of float layers, at every K. Nothing runs. */
#include <err.h>
#include <math.h>
#include <sys/param.h>

#include <ork/chain.h>
#include <ork/linear.h>

#include "bench/report.h"
#include "lib/must.h"
#include "sim/model.h"

#define M 512
#define N 2048
#define FIRST_K 768
#define LAST_K 16384
#define TIME_LIMIT 1.4
#define PADDING_LIMIT 1.03

struct totals {
	uint64_t ns, sums, weights;
};

static uint64_t task_ns(const struct ork_task *task, uint32_t cores)
{
	__u64 words[ORK_MAX_STRIDE_WORDS];
	struct sim_program decoded;

	ork_form_emit(&task->program, words);
	ork_program_link(task->program.form, words, false, 0);
	MUST(!sim_decode(words, ORK_LINKED_WORDS, &decoded));
	return sim_program_ns(&decoded, cores);
}

static void add_chain(struct totals *totals, const struct ork_plan_chain *chain)
{
	const struct ork_task *task = chain->tasks;
	uint64_t longest = 0;
	uint32_t cores = 0;

	while (cores < ORK_MAX_CORES && chain->task_count[cores])
		cores++;
	for (uint32_t core = 0; core < cores; core++) {
		uint64_t ns = 0;

		for (uint32_t i = 0; i < chain->task_count[core]; i++, task++) {
			ns += task_ns(task, cores);
			totals->sums += (uint64_t)task->program.rows * task->program.n;
			totals->weights += (uint64_t)task->program.k * task->program.n;
		}
		longest = MAX(longest, ns);
	}
	totals->ns += longest;
}

static struct totals add_up(uint32_t precision, uint32_t m, uint32_t k)
{
	struct totals totals = { 0 };
	struct ork_plan_chain chain;
	struct ork_error error;
	struct ork_plan *plan;

	if (ork_linear_plan(precision, m, k, N, NULL, &plan, &error))
		errx(EXIT_FAILURE, "%s", error.message);
	for (size_t i = 0; i < ork_plan_chain_count(plan); i++) {
		MUST(!ork_plan_get_chain(plan, i, &chain, &error));
		add_chain(&totals, &chain);
	}
	ork_plan_destroy(plan);
	return totals;
}

static void sweep(const char *type, uint32_t precision, uint32_t slice)
{
	double best = INFINITY, worst = 0, sums = 0, padding = 0;
	uint32_t best_k = 0, worst_k = 0;
	char name[80];

	for (uint32_t k = FIRST_K; k <= LAST_K; k += ORK_K_ALIGN) {
		struct totals totals = add_up(precision, M, k);
		double ns = (double)totals.ns / k;
		uint32_t slices = howmany(k, slice), rounded = roundup(k, 64);

		best_k = ns < best ? k : best_k;
		best = fmin(best, ns);
		worst_k = ns > worst ? k : worst_k;
		worst = fmax(worst, ns);
		sums = fmax(sums, (double)totals.sums / M / N / slices);
		padding = fmax(padding, (double)add_up(precision, 1, k).weights / N / rounded);
	}
	snprintf(name, sizeof(name), "%s: NPU time for each multiply-add, at K = %u over K = %u",
		 type, worst_k, best_k);
	report_figure(name, worst / best, TIME_LIMIT);
	snprintf(name, sizeof(name), "%s: partial sums, over one for each %u of K", type, slice);
	report_figure(name, sums, 1);
	snprintf(name, sizeof(name), "%s: weights read for one row, over K rounded up to 64", type);
	report_figure(name, padding, PADDING_LIMIT);
}

void machine_report_plans(void)
{
	printf("\nThe worst plans of %d x K x %d, for K from %d to %d, and their limits\n", M, N,
	       FIRST_K, LAST_K);
	sweep("int8", ORK_PRECISION_INT8, 2048);
	sweep("fp16", ORK_PRECISION_FP16, 1024);
}
