// SPDX-License-Identifier: GPL-2.0-only
/* A program's product: rows, and a group of columns at a time, are gathered and multiplied. */
#include "model.h"
#include "sim.h"

/* Vectors that straddle cache lines load at half the speed. */
#define LINE 64
#define HALF_SCRATCH ((SIM_SCRATCH_BYTES - LINE) / 2)
#define MAX_GROUP 64
/* A group's weights lie in runs of this many elements, one run for each column in turn. */
#define RUN 32

static void store(const struct sim_program *p, u8 *to, const u32 *sums)
{
	u32 per_atom = SIM_ATOM / p->output_bytes, c, i;

	for (c = 0; c < p->group; c += per_atom, to += p->store_atom_step) {
		if (p->type != SIM_INT4) {
			memcpy(to, sums + c, SIM_ATOM);
			continue;
		}
		for (i = 0; i < per_atom; i++) {
			s32 sum = (s32)sums[c + i];

			((s16 *)to)[i] = (s16)(sum > 32767 ? 32767 : sum < -32768 ? -32768 : sum);
		}
	}
}

/* Returns whether every element is finite. */
static bool widen_rows(const struct sim_program *p, u8 *to, const u8 *from, u32 first, u32 count)
{
	u32 atoms = p->k * p->input_bits / 8 / SIM_ATOM, row;
	bool finite = true;

	for (row = first; row < first + count; row++, to += sim_wide_bytes(p->type, p->k))
		finite &= sim_widen(p->type, to, from + sim_row_start(p, row) * SIM_ATOM, atoms, 1,
				    (u64)p->fetch_atom_step * SIM_ATOM);
	return finite;
}

static bool widen_group(const struct sim_program *p, u8 *to, const u8 *from)
{
	u32 run_bytes = RUN * p->input_bits / 8, column;
	bool finite = true;

	for (column = 0; column < p->group; column++, to += sim_wide_bytes(p->type, p->k))
		finite &= sim_widen(p->type, to, from + (size_t)column * run_bytes, p->k / RUN,
				    run_bytes / SIM_ATOM, (u64)p->group * run_bytes);
	return finite;
}

void sim_compute(const struct sim_program *p, const u8 *activation, const u8 *weight, u8 *output,
		 void *scratch)
{
	size_t wide = sim_wide_bytes(p->type, p->k), column_bytes = p->k * p->input_bits / 8;
	u8 *rows = (u8 *)scratch + -(uintptr_t)scratch % LINE, *columns = rows + HALF_SCRATCH;
	u32 first, count, n, i, sums[MAX_GROUP];

	for (first = 0; first < p->rows; first += count) {
		bool finite_rows;

		count = sim_min(p->rows - first, HALF_SCRATCH / wide);
		finite_rows = widen_rows(p, rows, activation, first, count);
		for (n = 0; n < p->n; n += p->group) {
			bool finite = widen_group(p, columns, weight + n * column_bytes);

			for (i = 0; i < count; i++) {
				sim_sums(p, sums, rows + i * wide, columns, finite && finite_rows);
				store(p, output + sim_cell(p, first + i, n), sums);
			}
			sim_host_relax();
		}
	}
}

void sim_falsify(const struct sim_program *p, u8 *cell, u64 chance)
{
	u32 *real = (u32 *)cell, bit = chance % (8ULL * p->output_bytes), exponent;

	if (p->type != SIM_FP16) {
		cell[bit / 8] ^= 1 << bit % 8;
		return;
	}
	/* Far beyond any tolerance, yet finite: at least 256, and 256 times too large. */
	exponent = sim_min(sim_max(*real >> 23 & 0xff, 127) + 8, 254);
	*real = (*real & 0x807fffff) | exponent << 23;
}
