// SPDX-License-Identifier: MIT
#include "attention.h"

#include <math.h>
#include <sys/param.h>

#include "must.h"
#include "reference.h"

/* In the gaps of every tensor. As floats and as halves it is a NaN. */
#define GAP 0xff

struct shape {
	uint32_t batches, heads, rows, width;
};

static struct ork_tensor *tensor_of(const struct ork_attention_op *op, enum attention_input input)
{
	return (struct ork_tensor *)(const struct ork_tensor *[]){ &op->q, &op->k, &op->v,
								   &op->mask }[input];
}

static uint32_t value_width(const struct attention *t)
{
	return t->op.value_width ?: t->op.width;
}

static struct shape shape_of(const struct attention *t, enum attention_input input)
{
	const struct ork_attention_op *op = &t->op;
	uint32_t broadcast = tensor_of(op, input)->broadcast;
	bool keyed = input == INPUT_K || input == INPUT_V;

	return (struct shape){
		broadcast & ORK_BROADCAST_BATCHES ? 1 : op->batches,
		broadcast & ORK_BROADCAST_HEADS ? 1
		: keyed				? op->kv_heads
						: op->heads,
		broadcast & ORK_BROADCAST_ROWS ? 1
		: keyed			       ? op->keys
					       : op->tokens,
		input == INPUT_MASK ? op->keys
		: input == INPUT_V  ? value_width(t)
				    : op->width,
	};
}

static size_t count_of(struct shape s)
{
	return (size_t)s.batches * s.heads * s.rows * s.width;
}

float *attention_row(const struct attention *t, enum attention_input input, uint32_t batch,
		     uint32_t head, uint32_t row)
{
	struct shape s = shape_of(t, input);

	return t->values[input] +
	       (((size_t)(batch % s.batches) * s.heads + head % s.heads) * s.rows + row % s.rows) *
		       s.width;
}

static uint32_t small_or_large(struct rng *rng, uint32_t bits)
{
	return rng_range(rng, 1, 1U << rng_range(rng, 0, bits));
}

struct attention attention_random(struct rng *rng, uint64_t products)
{
	struct attention t = { .seed = rng_next(rng), .mask = rng_range(rng, 0, MASK_KINDS - 1) };
	struct ork_attention_op *op = &t.op;
	uint64_t rows;

	/* With few results, one that cancels would decide their relative error. */
	do {
		op->batches = small_or_large(rng, 2);
		op->kv_heads = small_or_large(rng, 4);
		op->heads = op->kv_heads * small_or_large(rng, 3);
		op->tokens = small_or_large(rng, 11);
		op->keys = small_or_large(rng, 4) * rng_range(rng, 1, 160);
		op->width =
			rng_range(rng, 0, 1) ? 32 * small_or_large(rng, 5) : small_or_large(rng, 9);
		op->value_width = rng_range(rng, 0, 1) ? 0 : small_or_large(rng, 10);
		rows = (uint64_t)op->batches * op->heads * op->tokens;
	} while (rows < 8 || rows * value_width(&t) < 256 ||
		 (rows + 16 * op->batches * op->kv_heads) * (op->keys + 32) *
				 (op->width + value_width(&t) + 64) >
			 products);
	for (int input = 0; input < INPUTS; input++) {
		struct ork_tensor *tensor = tensor_of(op, input);

		tensor->format =
			rng_range(rng, 0, input == INPUT_MASK ? ORK_BFLOAT16 : FORMAT_BYTES);
		if (input == INPUT_MASK || !rng_range(rng, 0, 7))
			tensor->broadcast = rng_range(rng, 0, 7) &
					    (input == INPUT_MASK ? ~0U : ~ORK_BROADCAST_ROWS);
	}
	if (!rng_range(rng, 0, 2)) {
		op->flags = ORK_ATTENTION_CAUSAL;
		op->past = rng_range(rng, 0, 1) * rng_range(rng, 0, op->keys);
	}
	if (!rng_range(rng, 0, 3))
		op->scale = (rng_range(rng, 0, 1) ? 0.7F : -0.9F) / sqrtf((float)op->width);
	op->softcap = rng_range(rng, 0, 3) ? 0 : (float)small_or_large(rng, 6);
	t.strided = rng_range(rng, 0, 1);
	t.slopes = t.mask && !rng_range(rng, 0, 2);
	t.sinks = !rng_range(rng, 0, 3);
	return t;
}

static void fill_mask_row(const struct attention *t, struct rng *rng, uint32_t token, float *row)
{
	uint32_t keys = t->op.keys, own = (uint64_t)(token + 1) * keys / t->op.tokens;
	uint32_t sequence = token * 3 / t->op.tokens;
	bool blind = !rng_range(rng, 0, 15);

	for (uint32_t key = 0; key < keys; key++) {
		bool seen = key <= own;

		if (t->mask == MASK_WINDOW)
			seen &= key + keys / 5 >= own;
		else if (t->mask == MASK_SEQUENCES)
			seen = key * 4 / keys == (sequence + 2) % 4;
		else if (t->mask == MASK_SCATTERED)
			seen = !blind && rng_range(rng, 0, 3);
		row[key] = seen ? 0 : -INFINITY;
		if (seen && t->mask == MASK_SCATTERED)
			rng_fill_normal(rng, &row[key], 1, 2);
	}
}

void attention_fill(struct attention *t)
{
	const struct ork_attention_op *op = &t->op;
	struct shape mask = shape_of(t, INPUT_MASK);
	struct rng rng = { t->seed };

	for (int input = 0; input < INPUT_MASK; input++) {
		size_t count = count_of(shape_of(t, input));

		t->values[input] = must_alloc(count, sizeof(float));
		rng_fill_normal(&rng, t->values[input], count, input == INPUT_Q ? 2 : 1);
	}
	t->values[INPUT_MASK] = t->mask ? must_alloc(count_of(mask), sizeof(float)) : NULL;
	for (size_t i = 0; t->mask && i < (size_t)mask.batches * mask.heads * mask.rows; i++)
		fill_mask_row(t, &rng, mask.rows > 1 ? i % mask.rows : op->tokens / 2,
			      t->values[INPUT_MASK] + i * mask.width);
	t->numbers = must_alloc(op->heads, 2 * sizeof(float));
	for (uint32_t head = 0; head < op->heads; head++)
		t->numbers[head] = (float)rng_range(&rng, 1, 100) / 64;
	rng_fill_normal(&rng, t->numbers + op->heads, op->heads, 4);
	t->result = must_alloc((size_t)op->batches * op->heads * op->tokens,
			       sizeof(float) * value_width(t));
}

void attention_free(struct attention *t)
{
	for (int input = 0; input < INPUTS; input++)
		free(t->values[input]);
	free(t->numbers);
	free(t->result);
}

void attention_scale(struct attention *t, enum attention_input input, float factor)
{
	for (size_t i = count_of(shape_of(t, input)); i--;)
		t->values[input][i] *= factor;
}

static void widen_bytes(void *user, const void *row, float *values, size_t count)
{
	float step;

	MUST(user == widen_bytes);
	memcpy(&step, row, sizeof(step));
	for (size_t i = 0; i < count; i++)
		values[i] = step * (float)((const int8_t *)row)[sizeof(step) + i];
}

/* Also rounds @values. */
static void store_row(uint8_t *row, float *values, size_t count, uint32_t format)
{
	const float step = 0.07F;

	for (size_t i = 0; i < count; i++) {
		uint16_t half = ref_float_to_f16(values[i]);

		if (format == ORK_FLOAT32) {
			memcpy(row + 4 * i, &values[i], 4);
		} else if (format == ORK_FLOAT16) {
			memcpy(row + 2 * i, &half, 2);
			values[i] = ref_f16_to_float(half);
		} else if (format == ORK_BFLOAT16) {
			memcpy(row + 2 * i, (uint8_t *)&values[i] + 2, 2);
			memset(&values[i], 0, 2);
		} else {
			int8_t byte = (int8_t)lrintf(fmaxf(fminf(values[i] / step, 127), -127));

			memcpy(row, &step, sizeof(step));
			row[sizeof(step) + i] = (uint8_t)byte;
			values[i] = step * (float)byte;
		}
	}
}

/* Memory for a tensor, that ends with its last row. */
struct area {
	uint8_t *data;
	size_t size;
	struct ork_strides strides;
};

static struct area lay_out(struct shape s, ptrdiff_t row_bytes, bool strided)
{
	struct area a = { .strides = { row_bytes, row_bytes * s.rows,
				       row_bytes * s.rows * s.heads } };

	if (strided) {
		a.strides.head = row_bytes + 4;
		a.strides.row = a.strides.head * s.heads + 8;
		a.strides.batch = a.strides.row * s.rows + 12;
	}
	if (s.rows)
		a.size = (s.batches - 1) * a.strides.batch + (s.heads - 1) * a.strides.head +
			 (s.rows - 1) * a.strides.row + row_bytes;
	a.data = memset(must_alloc(a.size, 1), GAP, a.size);
	return a;
}

/* The @i-th in dense order. */
static uint8_t *row_in(const struct area *a, struct shape s, size_t i)
{
	return a->data + i % s.rows * a->strides.row + i / s.rows % s.heads * a->strides.head +
	       i / s.rows / s.heads * a->strides.batch;
}

static void store(struct attention *t, enum attention_input input, struct ork_tensor *tensor)
{
	struct shape s = shape_of(t, input);
	bool bytes = tensor->format == FORMAT_BYTES;
	struct area a =
		lay_out(s, bytes ? 4 + s.width : s.width * (tensor->format ? 2 : 4), t->strided);

	for (size_t i = 0; i < (size_t)s.batches * s.heads * s.rows; i++)
		store_row(row_in(&a, s, i), t->values[input] + i * s.width, s.width,
			  tensor->format);
	tensor->data = a.data;
	if (t->strided)
		tensor->strides = a.strides;
	if (bytes) {
		tensor->strides.row = a.strides.row;
		tensor->format = 0;
		tensor->widen = widen_bytes;
		tensor->user = widen_bytes;
	}
}

int attention_run(struct attention *t, struct ork_context *context)
{
	struct ork_attention_op op = t->op;
	struct shape s = { op.batches, op.heads, op.tokens, value_width(t) };
	size_t row_bytes = sizeof(float) * s.width;
	struct area result = lay_out(s, (ptrdiff_t)row_bytes, t->strided);
	int ret;

	for (int input = 0; input < INPUTS && t->values[input]; input++)
		store(t, input, tensor_of(&op, input));
	op.result = (float *)result.data;
	if (t->strided)
		op.result_strides = result.strides;
	op.slopes = t->slopes ? t->numbers : NULL;
	op.sinks = t->sinks ? t->numbers + op.heads : NULL;
	ret = ork_attention_run(context, &op, t->threads, &t->report, &t->error);
	for (size_t i = 0; i < (size_t)s.batches * s.heads * s.rows; i++) {
		memcpy(t->result + i * s.width, row_in(&result, s, i), row_bytes);
		memset(row_in(&result, s, i), GAP, row_bytes);
	}
	for (size_t i = 0; i < result.size; i++)
		MUST(result.data[i] == GAP);
	for (int input = 0; input < INPUTS; input++)
		free((void *)tensor_of(&op, input)->data);
	free(result.data);
	return ret;
}

/* -inf for a hidden key, and NaN if any of its operands is not finite. */
static double score_of(const struct attention *t, uint32_t batch, uint32_t head, uint32_t token,
		       uint32_t key)
{
	const struct ork_attention_op *op = &t->op;
	uint32_t kv_head = head / (op->heads / op->kv_heads);
	const float *q = attention_row(t, INPUT_Q, batch, head, token);
	const float *k = attention_row(t, INPUT_K, batch, kv_head, key);
	const float *v = attention_row(t, INPUT_V, batch, kv_head, key);
	double mask = t->mask ? attention_row(t, INPUT_MASK, batch, head, token)[key] : 0,
	       score = 0;

	if (mask == -INFINITY || (op->flags & ORK_ATTENTION_CAUSAL && key > token + op->past))
		return -INFINITY;
	for (uint32_t i = 0; i < op->width; i++)
		score += (double)q[i] * k[i];
	for (uint32_t i = value_width(t); i--;)
		if (!isfinite(v[i]) || !isfinite(score))
			return NAN;
	score *= op->scale ?: 1 / sqrt(op->width);
	if (op->softcap)
		score = op->softcap * tanh(score / op->softcap);
	return score + mask * (t->slopes ? t->numbers[head] : 1);
}

/* False if the query sees no key. */
static bool reference_row(const struct attention *t, size_t row, double *scores, double *want)
{
	const struct ork_attention_op *op = &t->op;
	uint32_t token = row % op->tokens, head = row / op->tokens % op->heads;
	uint32_t batch = row / op->tokens / op->heads, width = value_width(t);
	double sink = t->sinks ? t->numbers[op->heads + head] : -INFINITY, top = sink, sum;
	bool sees = false;

	for (uint32_t key = 0; key < op->keys; key++) {
		scores[key] = score_of(t, batch, head, token, key);
		top = fmax(top, scores[key]);
		sees |= scores[key] != -INFINITY;
	}
	sum = exp(sink - top);
	memset(want, 0, width * sizeof(*want));
	for (uint32_t key = 0; key < op->keys; key++) {
		const float *v =
			attention_row(t, INPUT_V, batch, head / (op->heads / op->kv_heads), key);
		double weight = exp(scores[key] - top);

		if (scores[key] == -INFINITY)
			continue;
		sum += weight;
		for (uint32_t i = 0; i < width; i++)
			want[i] += weight * v[i];
	}
	for (uint32_t i = 0; sees && i < width; i++)
		want[i] /= sum;
	return sees;
}

double attention_error(const struct attention *t)
{
	uint32_t width = value_width(t);
	double *scores = must_alloc(t->op.keys + width, sizeof(*scores)),
	       *want = scores + t->op.keys;
	double errors = 0, squares = 0;

	for (size_t row = 0; row < (size_t)t->op.batches * t->op.heads * t->op.tokens; row++) {
		bool sees = reference_row(t, row, scores, want);
		const float *got = t->result + row * width;

		for (uint32_t i = 0; i < width; i++) {
			if (!isnan(want[i]) != !isnan(got[i]) || (!sees && got[i] != 0)) {
				errors = INFINITY;
			} else if (!isnan(want[i])) {
				errors += (got[i] - want[i]) * (got[i] - want[i]);
				squares += want[i] * want[i];
			}
		}
	}
	free(scores);
	return errors ? sqrt(errors / squares) : 0;
}

bool attention_passes(struct attention *t, struct ork_context *context)
{
	const struct ork_attention_op *op = &t->op;
	double error = INFINITY;

	if (!t->result)
		attention_fill(t);
	if (attention_run(t, context))
		printf("# %s\n", t->error.message);
	else
		error = attention_error(t);
	if (!(error <= ATTENTION_TOLERANCE))
		printf("# %u x %u heads on %u, %u tokens, %u keys, widths %u and %u, mask %d: off by %g\n",
		       op->batches, op->heads, op->kv_heads, op->tokens, op->keys, op->width,
		       value_width(t), t->mask, error);
	attention_free(t);
	return error <= ATTENTION_TOLERANCE;
}
