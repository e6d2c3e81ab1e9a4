/* SPDX-License-Identifier: GPL-2.0-only */
/* How the `peer` arm cuts up one batch for one strategy. A wave is one slice of K, of every tile.
 */
#ifndef BENCH_PEER_PLAN_H
#define BENCH_PEER_PLAN_H

#include "ork_npu_form.h"
#include "vendor.h"

/* Rows of A that go into one program. w4a8 gives the NPU two for each. */
struct band {
	uint32_t matmul;
	uint32_t first, count; /* among the rows of all the batch's matmuls */
	uint32_t rows; /* the NPU's, with padding */
	uint32_t rows_before; /* likewise, in all earlier bands */
};

struct tile {
	const struct band *band;
	uint32_t column, columns;
	size_t c_offset; /* in a wave's output */
};

struct peer_plan {
	const struct batch *batch;
	struct strategy strategy;
	uint32_t form, split;
	uint32_t n_padded, waves;
	uint32_t band_count, npu_rows;
	struct band *bands;
	uint32_t tile_count, core_tiles[CORES];
	struct tile *tiles; /* each core's in turn */
	size_t wave_bytes; /* of output */
	uint32_t slots; /* waves whose output has room at once */
};

/* False if the NPU cannot run that. */
bool peer_plan_create(struct peer_plan *plan, const struct batch *batch, enum kind kind,
		      struct strategy strategy);
void peer_plan_destroy(struct peer_plan *plan);
struct ork_program peer_program(const struct peer_plan *plan, const struct tile *tile,
				uint32_t wave);

static inline uint32_t peer_wave_k(const struct peer_plan *plan, uint32_t wave)
{
	uint32_t left = plan->batch->k_padded - wave * plan->strategy.slice;

	return left < plan->strategy.slice ? left : plan->strategy.slice;
}

/* Of @k values of either input. */
static inline size_t peer_bytes(const struct peer_plan *plan, size_t k)
{
	return k * ork_form_get(plan->form)->input_bits / 8;
}

/* Both inputs hold their waves one after another, each of @lines rows or columns. */
static inline size_t peer_offset(const struct peer_plan *plan, uint32_t wave, size_t lines,
				 size_t line)
{
	return peer_bytes(plan, (size_t)wave * plan->strategy.slice * lines +
					peer_wave_k(plan, wave) * line);
}

#endif /* BENCH_PEER_PLAN_H */
