/* SPDX-License-Identifier: MIT */
/* A run is a batch of matmuls on its way. All of this needs the context's run lock. */
#ifndef ORK_MATMUL_RUN_H
#define ORK_MATMUL_RUN_H

#include "api/context.h"

/* The most times that one kick is submitted to no avail. */
#define ORK_KICK_FAILURES 6

struct ork_run {
	TAILQ_ENTRY(ork_run) link;
	struct ork_context *context;
	struct ork_options options;
	const struct ork_op *ops;
	size_t count;
	size_t next; /* the first matmul with pieces still to plan */
	bool begun; /* and the cursor is in it */
	bool background; /* other runs may be started before it ends */
	bool waited; /* nothing comes between its first kick and the wait for it */
	uint32_t in_flight;
	struct ork_demand ahead; /* of the run expected after it */
	int64_t *carry;
	size_t carry_count;
	int status;
	struct ork_report report;
	struct ork_error error;
	struct ork_cursor cursor;
};

/* feed.c: from runs to kicks in flight. */

void ork_run_init(struct ork_run *run, struct ork_context *context, const struct ork_op *ops,
		  size_t count);
/* Puts the runs' next kicks on free lanes. */
void ork_feed(struct ork_context *context);
/* Readies what the hint names, and the staging for the run after @run. */
void ork_look_ahead(struct ork_run *run, const struct ork_hint *hint);
/* Submits a loaded lane's job; with @drain, also waits for the verdict. */
int ork_launch(struct ork_lane *lane, bool drain, struct ork_error *err);
/* Takes the kick at @index out of flight. */
void ork_land(struct ork_context *context, uint32_t index);
/* Keeps the first failure. */
void ork_run_fail(struct ork_run *run, int status, const struct ork_error *err);

/* retire.c: verdicts, checks and recovery. */

/* Completes the oldest kick in flight, or has it planned again. */
void ork_retire(struct ork_context *context);
/* Waits for every kick in flight, and drops its results. */
void ork_flight_discard(struct ork_context *context);

static inline bool ork_run_recovers(const struct ork_run *run)
{
	return !(run->options.flags & ORK_OPTION_NO_RECOVERY);
}

/* Whether the ladder and its memo decide how a weight runs. */
static inline bool ork_run_learns(const struct ork_run *run, const struct ork_layout *layout)
{
	return layout->type == ORK_I4 && ork_run_recovers(run) && !run->options.tile_rows &&
	       !run->options.tile_columns;
}

static inline struct ork_memo_key ork_run_key(const struct ork_run *run, const struct ork_op *op,
					      const struct ork_layout *layout)
{
	return (struct ork_memo_key){ layout->k_slice, layout->n, op->m * ork_op_split(op),
				      run->options.flags & ORK_OPTION_BATCH_FORM };
}

/* The rung that a piece could step down to, or 0. */
static inline uint32_t ork_run_below(const struct ork_run *run, const struct ork_piece *piece)
{
	if (!ork_run_learns(run, &piece->block.layout))
		return 0;
	return ork_rung_below(&piece->block, &piece->goal);
}

#endif /* ORK_MATMUL_RUN_H */
