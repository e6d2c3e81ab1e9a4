// SPDX-License-Identifier: GPL-2.0-only
#include "price.h"

#include <err.h>
#include <ggml-backend.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "cycles.h"

#define HALF_MINUS_INFINITY 0xfc00
/* Among the parameters of ROPE. */
#define ROPE_DIMENSIONS 1
#define ROPE_MODE 2

static void must_know(const struct ggml_tensor *node, bool known)
{
	if (!known)
		errx(EXIT_FAILURE,
		     "the CPU got a node that was never traced: %s \"%s\", of %s; add it to %s",
		     ggml_op_desc(node), node->name, ggml_type_name((node->src[0] ?: node)->type),
		     __FILE__);
}

static double traced(int kind, int point)
{
	return node_cycles[kind * POINTS + point] - node_cycles[NODE_NONE];
}

static struct range range_of(const struct ggml_tensor *tensor)
{
	return tensor ? (struct range){ tensor->data, ggml_nbytes(tensor) } : (struct range){ 0 };
}

static bool has_float_rows(const struct ggml_tensor *tensor)
{
	return tensor && tensor->type == GGML_TYPE_F32 && tensor->nb[0] == sizeof(float);
}

/* NODE_NONE if it is none of those that go row by row. */
static enum node_kind row_kind(const struct ggml_tensor *node)
{
	const struct ggml_tensor *a = node->src[0], *b = node->src[1];
	bool floats = has_float_rows(a) && has_float_rows(node);
	bool pair = floats && has_float_rows(b) && b->ne[0] == a->ne[0];
	bool narrows = has_float_rows(a) && node->type == GGML_TYPE_F16;
	const struct {
		const char *name;
		bool matches;
	} kinds[] = {
		[NODE_ADD] = { "ADD", pair },
		[NODE_MUL] = { "MUL", pair },
		[NODE_ADD_SCALAR] = { "ADD", floats && has_float_rows(b) && b->ne[0] == 1 },
		[NODE_SCALE] = { "SCALE", floats },
		[NODE_NORM] = { "NORM", floats },
		[NODE_RMS_NORM] = { "RMS_NORM", floats },
		[NODE_SWIGLU] = { "SWIGLU", pair },
		[NODE_GELU] = { "GELU", floats },
		[NODE_ROPE] = { "ROPE", floats && node->op_params[ROPE_DIMENSIONS] == SHORT_ROW &&
						node->op_params[ROPE_MODE] == GGML_ROPE_TYPE_NEOX },
		[NODE_GET_ROWS] = { "GET_ROWS", floats },
		[NODE_SET_ROWS] = { "SET_ROWS", narrows },
		[NODE_NARROW] = { "CPY", narrows && ggml_is_contiguous(node) },
		[NODE_TRANSPOSE] = { "CONT", a && has_float_rows(node) && ggml_is_transposed(a) },
		[NODE_IM2COL] = { "IM2COL", has_float_rows(b) && node->type == GGML_TYPE_F16 },
	};

	for (size_t kind = 0; kind < sizeof(kinds) / sizeof(*kinds); kind++) {
		if (kinds[kind].matches && !strcmp(ggml_op_desc(node), kinds[kind].name))
			return kind;
	}
	/* That too is a copy of each row. */
	return floats && node->op == GGML_OP_CONT ? NODE_GET_ROWS : NODE_NONE;
}

static struct price price_rows(const struct ggml_tensor *node, const struct ggml_tensor *product)
{
	enum node_kind kind = product ? NODE_RMS_NORM_MUL : row_kind(node);
	const struct ggml_tensor *rows = kind == NODE_SET_ROWS ? node->src[0] : node;
	int64_t width = rows->ne[0] * (kind == NODE_ROPE ? rows->ne[1] : 1);
	double each_value = (traced(kind, 1) - traced(kind, 0)) / (LONG_ROW - SHORT_ROW);
	struct price price = {
		.cycles = (traced(kind, 0) + each_value * (double)(width - SHORT_ROW)) *
			  (double)ggml_nelements(rows) / (double)width / TRACED_ROWS,
		.reads = { range_of(node->src[0]),
			   range_of(product ? product->src[1] : node->src[1]) },
		.written = range_of(product ?: node),
	};

	must_know(node, kind != NODE_NONE);
	/* The benchmark's indices are consecutive. */
	if (node->op == GGML_OP_GET_ROWS)
		price.reads[0] =
			(struct range){ price.reads[0].start + *(int32_t *)node->src[1]->data *
								       node->src[0]->nb[1],
					price.written.size };
	if (kind == NODE_SET_ROWS)
		price.written =
			(struct range){ price.written.start +
						*(int64_t *)node->src[1]->data * node->nb[1],
					ggml_nrows(rows) * node->nb[1] };
	return price;
}

static bool is_visible(const struct ggml_tensor *mask, int64_t token, int64_t key, int64_t side)
{
	for (int64_t i = token; mask && i < MIN(token + side, mask->ne[1]); i++) {
		const uint16_t *row =
			(const uint16_t *)((const char *)mask->data + i * mask->nb[1]);

		for (int64_t j = key; j < MIN(key + side, mask->ne[0]); j++)
			if (row[j] != HALF_MINUS_INFINITY)
				return true;
	}
	return !mask;
}

/* ggml takes many tokens in square tiles, and a few score by score. It skips what is hidden. */
static struct price price_attention(const struct ggml_tensor *node)
{
	const struct ggml_tensor *q = node->src[0], *k = node->src[1], *v = node->src[2];
	const struct ggml_tensor *mask = node->src[3];
	int64_t side = q->ne[1] >= TILE ? TILE : 1, seen = 0;
	int kind = (side > 1 ? NODE_TILED_64 : NODE_UNTILED_64) + (q->ne[0] == 128);
	double masking = traced(kind, 1) - traced(kind, 0), share = (double)side / TILE;
	double scoring = traced(kind, 2) - traced(kind, 0), cycles = 0;

	must_know(node, (q->ne[0] == 64 || q->ne[0] == 128) && v->ne[0] == q->ne[0] &&
				k->type == GGML_TYPE_F16 && v->type == k->type && q->ne[3] == 1 &&
				!node->src[4] && !node->src[5]);
	for (int64_t token = 0; token < q->ne[1]; token += side) {
		cycles += traced(kind, 0) - masking;
		for (int64_t key = 0; key < k->ne[1]; key += side) {
			cycles += mask ? share * masking : 0;
			if (!is_visible(mask, token, key, side))
				continue;
			cycles += share * scoring;
			seen = MAX(seen, MIN(key + side, k->ne[1]));
		}
	}
	return (struct price){
		.cycles = cycles * (double)q->ne[2],
		.reads = { range_of(q),
			   { k->data, seen * k->nb[1] },
			   { v->data, seen * v->nb[1] },
			   range_of(mask) },
		.written = range_of(node),
	};
}

static struct price price_matmul(const struct ggml_tensor *node)
{
	static const enum ggml_type types[TYPE_COUNT] = TRACED_TYPES;
	const struct ggml_tensor *weight = node->src[0], *input = node->src[1];
	/* A board would repack all that the CPU has in its own buffers, whatever this machine does.
	 */
	bool own = !ggml_is_quantized(weight->type) ||
		   !strncmp(ggml_backend_buft_name(ggml_backend_buffer_get_type(weight->buffer)),
			    "CPU", 3);
	bool many = ggml_nrows(input) > 1;
	enum matmul_way way = !own ? FILE_ONE_ROW : many ? OWN_MANY_ROWS : OWN_ONE_ROW;
	double columns, converting;
	int type = 0, kind;

	while (type < TYPE_COUNT && types[type] != weight->type)
		type++;
	must_know(node,
		  type < TYPE_COUNT && (!many || (own && input->ne[1] >= MANY_TOKENS)) &&
			  input->type == (many && weight->type == GGML_TYPE_F16 ? GGML_TYPE_F16
										: GGML_TYPE_F32));
	kind = NODE_MATMUL + type * MATMUL_WAYS + (int)way;
	columns = traced(kind, 1) - traced(kind, 0);
	converting = traced(kind, 0) - columns;
	return (struct price){
		.cycles = (converting + columns * (double)node->ne[0] / TRACED_N) *
			  (double)ggml_nelements(input) / TRACED_K(many) / (many ? MANY_TOKENS : 1),
		.reads = { range_of(input) },
		.written = range_of(node),
		.streamed = ggml_nbytes(weight),
	};
}

struct price price_of(const struct ggml_tensor *node, const struct ggml_tensor *product)
{
	if (node->op == GGML_OP_FLASH_ATTN_EXT)
		return price_attention(node);
	return node->op == GGML_OP_MUL_MAT ? price_matmul(node) : price_rows(node, product);
}
