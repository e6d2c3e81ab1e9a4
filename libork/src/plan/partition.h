/* SPDX-License-Identifier: MIT */
/*
 * The planner, which needs no device. A cursor cuts a matmul into pieces, a kick
 * collects the pieces of one chain, and its schedule deals their programs to the
 * cores.
 */
#ifndef ORK_MATMUL_PLAN_H
#define ORK_MATMUL_PLAN_H

#include <ork/chain.h>

#include "plan/tiling.h"

#define ORK_KICK_PIECES 256
#define ORK_OP_FLAGS (ORK_OP_W4A8 | ORK_OP_SCALED)

struct ork_limits {
	uint32_t cores;
	uint32_t programs; /* in a chain */
	uint32_t pieces;
	size_t staging_bytes; /* for each of a chain's A and C */
	size_t part_bytes;
};

/* @query may be NULL, for an RK3588 with the module's defaults. */
struct ork_limits ork_limits_of(const struct drm_ork_query *query);

int ork_options_check(const struct ork_options *options, struct ork_error *err);
/* The first rung, for a matmul among @count of them. */
struct ork_tiling_goal ork_goal_of(const struct ork_options *options, uint32_t cores,
				   const struct ork_layout *layout, size_t count);
/* Checks what the planner reads of @op: its rows and flags. */
int ork_op_check_shape(const struct ork_op *op, const struct ork_layout *layout,
		       struct ork_error *err);

static inline uint32_t ork_op_split(const struct ork_op *op)
{
	return op->flags & ORK_OP_W4A8 ? 2 : 1;
}

static inline uint32_t ork_options_cores(const struct ork_options *options,
					 const struct ork_limits *limits)
{
	return options->cores ? MIN(options->cores, limits->cores) : limits->cores;
}

/* A block, and where in a matmul it lies. */
struct ork_piece {
	struct ork_block block;
	struct ork_tiling_goal goal;
	const struct ork_op *op;
	uint32_t part;
	uint32_t first_row; /* of A */
	uint32_t programs;
	bool a_in_place;
	bool c_in_place;
	bool a_shared; /* an earlier piece of the kick stages it */
};

struct ork_rectangle {
	struct ork_span rows; /* of A */
	struct ork_region region;
};

/* Pieces that share results come in ascending K. */
struct ork_cursor {
	const struct ork_op *op;
	const struct ork_layout *layout;
	struct ork_grid grid;
	struct ork_tiling_goal goal;
	uint32_t part;
	uint32_t depth;
	struct ork_rectangle stack[96]; /* each halves one of three 32-bit dimensions */
};

void ork_cursor_start(struct ork_cursor *cursor, const struct ork_op *op,
		      const struct ork_layout *layout, const struct ork_grid *grid,
		      const struct ork_tiling_goal *goal);
/* The next piece, which fits an empty kick. */
int ork_cursor_peek(struct ork_cursor *cursor, const struct ork_limits *limits,
		    struct ork_piece *piece, struct ork_error *err);
/* Moves past it. False if it was the last. */
bool ork_cursor_advance(struct ork_cursor *cursor);

/* Slots 0 and 2 are the staging and 1 the first weight. Other operands take further ones. */
struct ork_kick {
	uint32_t cores;
	uint32_t count;
	uint32_t programs;
	uint32_t slot_count;
	size_t a_bytes; /* staged */
	size_t c_bytes;
	size_t result_bytes; /* staged or in place */
	struct ork_piece pieces[ORK_KICK_PIECES];
};

void ork_kick_start(struct ork_kick *kick, uint32_t cores);
/* False if @piece needs another kick. */
bool ork_kick_add(struct ork_kick *kick, const struct ork_limits *limits,
		  const struct ork_piece *piece);

/* A rectangle of results, all of whose programs run on one core. */
struct ork_cell {
	uint32_t piece;
	uint32_t core;
	uint32_t end; /* the core's frontier once they have landed */
	struct ork_span rows; /* whole bands */
	struct ork_span tile;
};

struct ork_schedule {
	uint32_t task_count[ORK_MAX_CORES];
	uint32_t cell_count;
	struct ork_cell *cells; /* in the order of the pieces */
};

/* @tasks and the schedule's cells each need room for the kick's programs. */
void ork_kick_schedule(const struct ork_kick *kick, struct ork_schedule *schedule,
		       struct ork_task *tasks);

#endif /* ORK_MATMUL_PLAN_H */
