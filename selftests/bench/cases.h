/* SPDX-License-Identifier: GPL-2.0-only */
/* What is measured. A case is a few batches, each of which needs the result of the one before. */
#ifndef BENCH_CASES_H
#define BENCH_CASES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_BATCHES 4
#define MAX_WIDTHS 3
#define MAX_EXPERTS 32
#define MAX_DIMENSION 262144

/* All but the last have floats in and out. */
enum kind {
	FP16,
	INT8,
	W4A8,
	BATCHED_INT4
};

/* How the peer runs the slices of K; see peer.c. */
enum schedule {
	TUNED,
	ONE_CHAIN,
	ADD_EACH,
	ADD_LAST
};

struct strategy {
	enum schedule schedule;
	uint32_t slice;
	bool one_thread;
};

/* Matmuls that share an input. */
struct batch_shape {
	uint32_t k;
	uint32_t widths[MAX_WIDTHS];
	struct strategy peer;
	bool gated; /* its two widths are gate and up, and its result is their SwiGLU */
};

struct bench_case {
	char name[48];
	enum kind kind;
	uint32_t m;
	struct batch_shape batches[MAX_BATCHES];
	uint32_t layers; /* that the model has like this one; 0 if it is no model's */
	uint32_t experts; /* each with every batch's weights; 0 if nothing is routed */
	uint32_t board_us; /* what the peer took on a board; then no other arm runs */
};

/* The built-in cases from 0 up. False after the last. */
bool case_get(size_t index, struct bench_case *found);
/* Whether @name starts with those whole @words: "qwen3-4b-w4a8-1" does not take in 128 rows. */
bool case_is_called(const char *name, const char *words);
/* For a name like "i8-128x2048x2048". False if it is of another form; exits if it is too large. */
bool case_parse(const char *name, struct bench_case *found);

#endif /* BENCH_CASES_H */
