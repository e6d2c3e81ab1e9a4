/* SPDX-License-Identifier: GPL-2.0-only */
/* What one program does, from its register values alone. Nothing here has state. */
#ifndef SIM_MODEL_H
#define SIM_MODEL_H

#include "port.h"

#define SIM_ATOM 16
#define SIM_BANKS 12
#define SIM_BANK_BYTES 32768ULL
#define SIM_BANK_ENTRIES 512

enum sim_type {
	SIM_INT8,
	SIM_FP16,
	SIM_INT4
};
enum sim_operand {
	SIM_ACTIVATION,
	SIM_WEIGHT,
	SIM_OUTPUT,
	SIM_OPERANDS
};

struct sim_program {
	enum sim_type type;
	u32 input_bits;
	u32 output_bytes;
	u32 group; /* columns that are computed together */
	u32 width, height, rows; /* as declared: rows = width * height */
	u32 k, n;
	bool batched; /* int4 in which only every fourth row is useful */
	bool native_output; /* an atom of every row, then the next atom of every row */

	u32 address[SIM_OPERANDS];
	u64 extent[SIM_OPERANDS]; /* bytes touched from each address on */
	u32 fetch_lines, fetch_line_step, fetch_atom_step; /* steps in atoms */
	u32 store_group_step, store_row_step, store_atom_step; /* steps in bytes */

	u32 data_banks, weight_banks, line_entries, grains;
	bool reuses_weights;

	u32 next_address, next_words; /* no words: no link */
	u32 bad_register; /* what a refusal is about */
};

/* Reads @words up to the one that starts the program. Returns NULL, or why it is unsafe. */
const char *sim_decode(const u64 *words, u32 count, struct sim_program *p);

/* In atoms from the activation's address. */
static inline u64 sim_row_start(const struct sim_program *p, u32 row)
{
	u32 x = row % p->width, y = row / p->width;

	return (u64)(y / p->fetch_lines) * p->fetch_line_step + y % p->fetch_lines * p->width + x;
}

/* In bytes from the output's address. */
static inline u64 sim_cell(const struct sim_program *p, u32 row, u32 column)
{
	u32 byte = column % p->group * p->output_bytes;

	return (u64)(column / p->group) * p->store_group_step + (u64)row * p->store_row_step +
	       (u64)(byte / SIM_ATOM) * p->store_atom_step + byte % SIM_ATOM;
}

#define SIM_SCRATCH_BYTES ((4 << 20) + 64)

/* Fills the output's whole extent. */
void sim_compute(const struct sim_program *p, const u8 *activation, const u8 *weight, u8 *output,
		 void *scratch);

/* Makes the cell at @cell clearly wrong. */
void sim_falsify(const struct sim_program *p, u8 *cell, u64 chance);

/*
 * The inner loops, in sums.c for the host and in standin/sums.c for the VM. Each widens
 * elements to a type of its own, and may reorder those of an atom.
 */
size_t sim_wide_bytes(enum sim_type type, u32 elements);
/*
 * Widens @count pieces of @atoms each, @step bytes apart. Returns false if any may not be finite.
 */
bool sim_widen(enum sim_type type, void *to, const u8 *from, u32 count, u32 atoms, u64 step);
/* One row times each column of a group: int32, or the bits of fp32. */
void sim_sums(const struct sim_program *p, u32 *sums, const void *row, const void *columns,
	      bool finite);

/* The silicon sums this many products exactly, and adds such runs in fp32, in K's order. */
#define SIM_FP16_RUN 32

/* fp16 without floating point. The sums are the bits of an fp32. */
s64 sim_fp16_to_fixed(u16 half);
u32 sim_fp16_dot_finite(const s64 *a, const s64 *b, u32 k);
/* The sum if it is infinite or not a number, else 0. */
u32 sim_fp16_dot_special(const s64 *a, const s64 *b, u32 k);

/* How long one of @cores busy cores takes over @p. */
u64 sim_program_ns(const struct sim_program *p, u32 cores);

#endif /* SIM_MODEL_H */
