/* SPDX-License-Identifier: MIT */
/* One matmul on seeded full-range data, and its grading against the CPU reference. */
#ifndef SELFTESTS_TRIAL_H
#define SELFTESTS_TRIAL_H

#include <stdbool.h>

#include <ork/chain.h>
#include <ork/ork.h>

#include "must.h"
#include "random.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Fill in the first fields, then call trial_fill(). */
struct trial {
	uint32_t type;
	uint32_t m, k, n;
	uint32_t flags; /* ORK_OP_* */
	uint32_t group;
	uint64_t seed;

	void *a, *b, *c;
	float *a_scales, *b_scales;
	struct ork_weight *weight;
	struct ork_report report;
	struct ork_error error;
};

#define TRIAL(kind, rows, depth, columns, ...) \
	((struct trial){ .type = (kind), .m = (rows), .k = (depth), .n = (columns), __VA_ARGS__ })

void trial_fill(struct trial *t);
/* Makes int4 weights as small as quantised ones mostly are, which allows the longest slices. */
void trial_soften(struct trial *t);
size_t trial_value_bytes(const struct trial *t);
struct ork_weight_source trial_source(const struct trial *t);
/* Fills too, unless that has been done. A failure aborts the test. */
void trial_pack(struct trial *t, struct ork_context *context);
/* Also spoils C, so that a result cannot be left over from an earlier run. */
struct ork_op trial_op(struct trial *t);
int trial_run(struct trial *t, struct ork_context *context);
/* How many results are wrong, in all rows or in one. */
size_t trial_wrong(const struct trial *t);
size_t trial_wrong_row(const struct trial *t, size_t row);
void trial_free(struct trial *t);

/* All of the above. If it gives false, a TAP comment says why. */
bool trial_passes(struct trial t, struct ork_context *context);

#endif /* SELFTESTS_TRIAL_H */
