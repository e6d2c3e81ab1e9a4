/* SPDX-License-Identifier: GPL-2.0-only */
/* The cycles that one core takes for one of ggml's nodes, and the memory that it goes through. */
#ifndef MODEL_ESTIMATE_PRICE_H
#define MODEL_ESTIMATE_PRICE_H

#include <ggml.h>

#define MAX_READS 4

struct range {
	const char *start;
	size_t size;
};

struct price {
	double cycles;
	struct range reads[MAX_READS], written;
	size_t streamed; /* bytes of weights, which no cache holds */
};

/* @product is the MUL that the CPU fuses with @node, or NULL. Ends the run if @node is unknown. */
struct price price_of(const struct ggml_tensor *node, const struct ggml_tensor *product);

#endif /* MODEL_ESTIMATE_PRICE_H */
