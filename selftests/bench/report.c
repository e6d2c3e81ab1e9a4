// SPDX-License-Identifier: GPL-2.0-only
#include "report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define CALIBRATION_LIMIT 0.20
#define CHECK_LIMIT 0.10
/* Up to here a call is bound by reading the weights, which every arm must. */
#define FEW_ROWS 8
#define FEW_ROWS_LIMIT 1.05

/* The chip's ceiling: its 64-bit bus at 2112 MHz, and three cores at 1 GHz. */
#define BUS_BYTES_PER_NS 33.8
#define INT8_MACS_PER_NS 3072.0

const char *report_arm_name(const struct bench_case *recipe, enum arm_id arm)
{
	static const char *const names[ARMS] = { "ork", "peer", "unchecked", "again" };

	return arm == BASELINE && recipe->kind == BATCHED_INT4 ? "notes" : names[arm];
}

void report_heading(void)
{
	printf("\n%-30s %-9s %9s %9s %7s", "case", "arm", "us", "NPU us", "submits");
	if (machine_is_estimate)
		printf(" %8s %8s %8s %8s %9s", "syscalls", "programs", "NPU MB", "CPU MB",
		       "synced MB");
	putchar('\n');
}

void report_arm(const struct result *result, enum arm_id arm)
{
	const struct counts *c = &result->arms[arm].counts;
	const struct use *use = &result->arms[arm].use;

	printf("%-30s %-9s %9.0f %9.0f %7" PRIu64, result->recipe.name,
	       report_arm_name(&result->recipe, arm), (double)c->ns / 1e3,
	       (double)use->device_ns / 1e3, use->submits);
	if (machine_is_estimate)
		printf(" %8" PRIu64 " %8" PRIu64 " %8.2f %8.2f %9.2f", c->syscalls, c->programs,
		       (double)c->npu_bytes / 1e6, (double)c->cpu_bytes / 1e6,
		       (double)c->synced_bytes / 1e6);
	putchar('\n');
	fflush(stdout);
}

static double ns_of(const struct result *result, enum arm_id arm)
{
	return (double)result->arms[arm].counts.ns;
}

bool report_calibration(const struct result *results, size_t count)
{
	bool holds = true, first = true;

	for (const struct result *r = results; r < results + count; r++) {
		bool guessed = r->recipe.batches->peer.schedule == TUNED;
		double us = ns_of(r, BASELINE) / 1e3, error;

		if (!r->recipe.board_us)
			continue;
		if (first)
			printf("\n%-30s %9s %9s %7s\n", "the peer's own figures", "its us", "here",
			       "error");
		first = false;
		error = us / r->recipe.board_us - 1;
		holds &= guessed || fabs(error) <= CALIBRATION_LIMIT;
		printf("%-30s %9u %9.0f %+6.0f%%%s\n", r->recipe.name, r->recipe.board_us, us,
		       100 * error, guessed ? "  (its schedule is unknown)" : "");
	}
	return holds || !machine_is_estimate;
}

static double ceiling_ns(const struct bench_case *recipe)
{
	double weights = 0, bytes = recipe->kind == FP16 ? 2 : recipe->kind == INT8 ? 1 : 0.5;

	for (size_t i = 0; i < MAX_BATCHES; i++)
		for (size_t j = 0; j < MAX_WIDTHS; j++)
			weights += (double)recipe->batches[i].k * recipe->batches[i].widths[j];
	/* fp16 multiplies at half the rate. w4a8 has twice the rate, and twice the rows. */
	return fmax(weights * bytes / BUS_BYTES_PER_NS,
		    weights * recipe->m * fmax(bytes, 1) / INT8_MACS_PER_NS);
}

static const char *verdict(double figure, double limit)
{
	return figure <= limit ? "" : " MISSED";
}

void report_targets(const struct result *results, size_t count)
{
	bool first = true;

	for (const struct result *r = results; r < results + count; r++) {
		double ork = ns_of(r, ORK), ratio = ork / ns_of(r, BASELINE);
		double limit = r->recipe.m <= FEW_ROWS ? FEW_ROWS_LIMIT : 1, share;
		double rows = r->recipe.layers ? 1e9 * r->recipe.m / r->recipe.layers : 0;

		if (r->recipe.board_us)
			continue;
		if (first)
			printf("\n%-30s %8s %-13s %5s %-7s %6s %8s %9s %9s\n", "case", "ork/base",
			       "limit", "check", "", "A/A", machine_is_estimate ? "turn, us" : "",
			       "tokens/s", "ceiling");
		first = false;
		share = 1 - ns_of(r, UNCHECKED) / ork;
		printf("%-30s %8.3f %5.2f%-8s %4.1f%%%-8s %6.3f", r->recipe.name, ratio, limit,
		       verdict(ratio, limit), 100 * share, verdict(share, CHECK_LIMIT),
		       ns_of(r, AGAIN) / ork);
		/* With no precision, a 0 is left blank. */
		printf(" %8.0" PRIu64, r->longest_turn_ns / 1000);
		if (r->recipe.layers)
			printf(" %9.1f %9.1f", rows / ork, rows / ceiling_ns(&r->recipe));
		putchar('\n');
	}
}

void report_figure(const char *name, double figure, double limit)
{
	printf("%-70s %6.3f %5.2f%s\n", name, figure, limit, verdict(figure, limit));
}

void report_lines(const struct result *results, size_t count)
{
	putchar('\n');
	for (const struct result *r = results; r < results + count; r++) {
		for (enum arm_id arm = ORK; arm < ARMS; arm++) {
			const struct sample *s = &r->arms[arm];
			char bytes[24] = "-";

			if (!s->counts.ns)
				continue;
			if (machine_is_estimate)
				snprintf(bytes, sizeof(bytes), "%" PRIu64,
					 s->counts.npu_bytes + s->counts.cpu_bytes);
			printf("bench\t%s\t%s\t%" PRIu64 "\t%" PRIu64 "\t%s\t%" PRIu64 "\n",
			       r->recipe.name, report_arm_name(&r->recipe, arm), s->counts.ns,
			       s->use.device_ns, bytes, s->use.submits);
		}
	}
}
