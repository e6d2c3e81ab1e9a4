/* SPDX-License-Identifier: GPL-2.0-only */
/* What the inner loops take on a Cortex-A76. The script "cycles" works it out from probe.c. */
#ifndef ESTIMATE_CYCLES_H
#define ESTIMATE_CYCLES_H

#include "kernels/kernels.h"

/* Rows are often short, so the cost of a call counts. Other lengths are interpolated. */
#define SHORT_VALUES 128
#define LONG_VALUES 1024
#define STREAMED_ROWS 8

enum row_loop {
	RMS_NORM,
	LAYER_NORM,
	MULTIPLY,
	MULTIPLY_BFLOATS,
	WIDEN_BFLOATS,
	SILU,
	GELU,
	TURN_HALVES,
	TURN_NEIGHBOURS,
	ADD,
	TO_HALVES,
	TO_BFLOATS,
	STREAM, /* for each of STREAMED_ROWS */
	ROW_LOOP_COUNT
};

/* Each gives cycles for one value, or for one byte of those that take bytes. */
enum loop {
	PACK_I4,
	SPLIT_W4A8,
	COPY_DENSE,
	COPY_ATOMS,
	WIDEN,
	LARGEST,
	ROTATE,
	QUANTISE,
	NARROW,
	SUM_I8,
	DOT_I8,
	DOT_F16,
	EXPAND_ROTATE, /* and the next two, by the GGUF format */
	EXPAND_ROUND = EXPAND_ROTATE + 3,
	EXPAND_GATHER,
	PROJECT_ONE, /* for a call with one cell, and with MANY_CELLS */
	PROJECT_MANY,
	SEED_SHORT,
	SEED_LONG,
	SCAN_SHORT,
	SCAN_LONG,
	BENCH_SWIGLU,
	ROW_LOOPS, /* and on: for one call, on SHORT_VALUES and then on LONG_VALUES */
	LAST_ROW_LOOP = ROW_LOOPS + 2 * ROW_LOOP_COUNT - 1,
	MANY_COLUMN_SUMS, /* one w4a8 row in one slice, with MANY_SLICES rows of column sums */
	UNPACK /* and on: for one column, by UNPACK_LOOP() */
};

/* The module's line loops are vectorised from this many bytes on. */
#define LONG_RUN 512

/* The bits of a variant of unpacking. Other numbers of rows and slices are interpolated. */
#define UNPACK_ADDS 1
#define UNPACK_CHECKS 2
#define UNPACK_MANY_ROWS 4
#define UNPACK_MANY_SLICES 8
#define UNPACK_VARIANTS 16
#define MANY_ROWS 16
#define MANY_SLICES 3
#define MANY_CELLS 8

#define UNPACK_LOOP(sums, variant) (UNPACK + (sums)*UNPACK_VARIANTS + (variant))

extern const double loop_cycles[UNPACK_LOOP(ORK_SUMS_F32 + 1, 0)];

#endif /* ESTIMATE_CYCLES_H */
