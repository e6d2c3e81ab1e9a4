// SPDX-License-Identifier: GPL-2.0-only
/*
 * How long a program takes. The activation is fetched first; then weights and
 * results stream while the multipliers work. docs/simulator.md has the fit.
 */
#include "model.h"

#define PROGRAM_NS 1850
#define ATOM_FETCH_PS 3200
/* At 1 GHz, for int8. It halves with each doubling of the input's width. */
#define PEAK_MACS_PER_NS 1024ULL
#define PERCENT_OF_PEAK 80
#define CORE_BYTES_PER_US 10300
#define DRAM_BYTES_PER_US 29700
/* Row-major output costs as much more for each atom as its rows are longer than this. */
#define FREE_PITCH 4096
#define ATOM_PS_PER_KIB 346

static u64 pitch_ns(const struct sim_program *p)
{
	u64 pitch = (u64)p->n * p->output_bytes;

	if (p->native_output || p->batched || pitch <= FREE_PITCH)
		return 0;
	return (p->rows - 1) * pitch / SIM_ATOM * (pitch - FREE_PITCH) * ATOM_PS_PER_KIB / 1024000;
}

u64 sim_program_ns(const struct sim_program *p, u32 cores)
{
	u64 row_bits = (u64)p->k * p->input_bits;
	u64 fetch = p->rows * row_bits / 8 / SIM_ATOM * ATOM_FETCH_PS / 1000;
	u64 multiply = p->rows * row_bits * p->n * 100 / (8 * PEAK_MACS_PER_NS * PERCENT_OF_PEAK);
	u64 bytes = p->extent[SIM_OUTPUT] + (p->reuses_weights ? 0 : p->extent[SIM_WEIGHT]);
	u64 stream = bytes * SIM_US / sim_min(CORE_BYTES_PER_US, DRAM_BYTES_PER_US / cores);

	return PROGRAM_NS + fetch + sim_max(multiply, stream) + pitch_ns(p);
}
