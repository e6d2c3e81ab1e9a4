/* SPDX-License-Identifier: GPL-2.0-only */
/* What ggml's nodes take on one Cortex-A76. The script "trace" works it out from probe.c. */
#ifndef MODEL_ESTIMATE_CYCLES_H
#define MODEL_ESTIMATE_CYCLES_H

#include <ggml.h>

/* Each kind of node is traced at two or three points. */
#define POINTS 3

/* Those that go row by row: TRACED_ROWS of SHORT_ROW values, and of LONG_ROW. */
#define TRACED_ROWS 16
#define SHORT_ROW 128
#define LONG_ROW 512

/* Attention: one head, on a hidden tile of keys; on two; and on a visible one. */
#define TILE 64

/* Matmuls: TRACED_K by TRACED_N, and by twice that, with one row or with MANY_TOKENS. */
#define TRACED_K(many) ((many) ? 512 : 2048)
#define TRACED_N 16
#define MANY_TOKENS 16
#define TRACED_TYPES                                                                          \
	{                                                                                     \
		GGML_TYPE_F16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0, GGML_TYPE_Q4_K, GGML_TYPE_Q6_K \
	}
#define TYPE_COUNT 5

/* The CPU's own layout is the file's for a type that has no other. */
enum matmul_way {
	FILE_ONE_ROW,
	OWN_ONE_ROW,
	OWN_MANY_ROWS,
	MATMUL_WAYS
};

enum node_kind {
	NODE_NONE, /* a graph with nothing to do, whose time is in all the others' */
	NODE_ADD,
	NODE_MUL,
	NODE_ADD_SCALAR, /* one for each row */
	NODE_SCALE,
	NODE_NORM,
	NODE_RMS_NORM,
	NODE_RMS_NORM_MUL,
	NODE_SWIGLU,
	NODE_GELU,
	NODE_ROPE, /* a row is a token's heads, each of SHORT_ROW */
	NODE_GET_ROWS,
	NODE_SET_ROWS,
	NODE_NARROW,
	NODE_TRANSPOSE,
	NODE_IM2COL,
	NODE_TILED_64, /* attention, by the width of a head */
	NODE_TILED_128,
	NODE_UNTILED_64,
	NODE_UNTILED_128,
	NODE_MATMUL, /* and on, by type and then by way */
	NODE_KINDS = NODE_MATMUL + TYPE_COUNT * MATMUL_WAYS
};

extern const double node_cycles[NODE_KINDS * POINTS];

#endif /* MODEL_ESTIMATE_CYCLES_H */
