// SPDX-License-Identifier: MIT
/* Checks an attention op, and fills in its defaults. */
#include "nn/attention.h"

#include <math.h>

#define BROADCASTS (ORK_BROADCAST_ROWS | ORK_BROADCAST_HEADS | ORK_BROADCAST_BATCHES)
/* No address space is larger, and three such spans add up without overflow. */
#define MAX_SPAN (PTRDIFF_MAX / 4)

/* A tensor's sizes from its rows on, and the bytes that it spans. */
struct extent {
	const char *name;
	uint32_t counts[3];
	uint32_t width;
	uintptr_t first, end;
};

static int check_sizes(struct ork_attention_op *op, struct ork_error *err)
{
	if (op->flags & ~ORK_ATTENTION_CAUSAL || op->pad || RESERVED_USED(op, 0))
		return ork_fail(err, -EINVAL, "the op has unknown flags or reserved fields");
	op->batches = op->batches ?: 1;
	op->kv_heads = op->kv_heads ?: op->heads;
	op->value_width = op->value_width ?: op->width;
	if (!op->heads || !op->width)
		return ork_fail(err, -EINVAL, "attention needs %s",
				op->heads ? "a width" : "heads");
	if (op->heads % op->kv_heads)
		return ork_fail(err, -EINVAL, "%u heads cannot be shared evenly among %u KV heads",
				op->heads, op->kv_heads);
	if (MAX(op->width, op->value_width) > ORK_ATTENTION_MAX_WIDTH)
		return ork_fail(err, -E2BIG, "a width of %u is over the limit of %u",
				MAX(op->width, op->value_width), ORK_ATTENTION_MAX_WIDTH);
	if (MAX((uint64_t)op->tokens * op->heads, op->keys) > ORK_ATTENTION_MAX_ROWS)
		return ork_fail(err, -E2BIG,
				"%u keys, or %u tokens in %u heads, are over the limit of %u",
				op->keys, op->tokens, op->heads, ORK_ATTENTION_MAX_ROWS);
	return 0;
}

static int check_numbers(struct ork_attention_op *op, struct ork_error *err)
{
	if (!isfinite(op->scale) || (op->softcap && !isnormal(op->softcap)))
		return ork_fail(err, -EINVAL, "a scale of %g with a softcap of %g makes no scores",
				op->scale, op->softcap);
	op->scale = op->scale ?: (float)(1 / sqrt(op->width));
	if (op->past && !(op->flags & ORK_ATTENTION_CAUSAL))
		return ork_fail(err, -EINVAL, "a past needs ORK_ATTENTION_CAUSAL");
	if (op->slopes && !op->mask.data)
		return ork_fail(err, -EINVAL, "slopes need a mask to multiply");
	for (uint32_t head = 0; (op->slopes || op->sinks) && head < op->heads; head++) {
		if (op->slopes && !(op->slopes[head] > 0 && isfinite(op->slopes[head])))
			return ork_fail(err, -EINVAL,
					"slope %u is %g, and must be finite and above 0", head,
					op->slopes[head]);
		if (op->sinks && !(op->sinks[head] < INFINITY))
			return ork_fail(err, -EINVAL, "sink %u is %g", head, op->sinks[head]);
	}
	return 0;
}

/* Leaves each stride as it is to be used, which for a broadcast is 0, and finds the span. */
static int resolve(struct ork_tensor *t, struct extent *e, struct ork_error *err)
{
	ptrdiff_t *strides[] = { &t->strides.row, &t->strides.head, &t->strides.batch };
	ptrdiff_t size = t->widen ? 1 : (ptrdiff_t)ork_float_bytes(t->format);
	ptrdiff_t dense = t->widen ? 1 : size * e->width;
	uintptr_t bits = (uintptr_t)t->data;

	if (!t->data)
		return ork_fail(err, -EINVAL, "%s has no data", e->name);
	if (t->format > ORK_BFLOAT16 || t->broadcast & ~BROADCASTS || RESERVED_USED(t, 0))
		return ork_fail(err, -EINVAL, "%s has an unknown format, flags or reserved fields",
				e->name);
	if (t->widen && !t->strides.row)
		return ork_fail(err, -EINVAL,
				"%s is in the caller's format, so it needs a stride for its rows",
				e->name);
	e->first = (uintptr_t)t->data;
	e->end = e->first + dense;
	for (size_t i = 0; i < ARRAY_SIZE(strides); i++) {
		ptrdiff_t stride = *strides[i] ?: dense, span;

		*strides[i] = 0;
		if (t->broadcast >> i & 1)
			continue;
		if (__builtin_mul_overflow(stride, e->counts[i], &span) || span > MAX_SPAN ||
		    span < -MAX_SPAN)
			return ork_fail(err, -EINVAL,
					"%s does not fit in memory with a stride of %td", e->name,
					stride);
		dense = labs(span);
		if (e->counts[i] == 1)
			continue;
		*strides[i] = stride;
		*(stride < 0 ? &e->first : &e->end) += span - stride;
		bits |= (uintptr_t)stride;
	}
	if (bits % size)
		return ork_fail(err, -EINVAL,
				"%s has data or strides that are no multiple of %td bytes", e->name,
				size);
	return 0;
}

/* Each dimension must step over all that have shorter strides. */
static bool overlaps_itself(const struct ork_strides *s, const struct extent *e)
{
	const ptrdiff_t strides[] = { labs(s->row), labs(s->head), labs(s->batch) };

	for (size_t i = 0; i < ARRAY_SIZE(strides); i++) {
		ptrdiff_t inner = (ptrdiff_t)sizeof(float) * e->width;

		for (size_t j = 0; j < ARRAY_SIZE(strides); j++)
			if (j != i && strides[j] <= strides[i])
				inner += strides[j] * (e->counts[j] - 1);
		if (e->counts[i] > 1 && strides[i] < inner)
			return true;
	}
	return false;
}

static int check_tensors(struct ork_attention_op *op, struct ork_error *err)
{
	struct ork_tensor result = { .data = op->result, .strides = op->result_strides };
	struct extent out = { "the result",
			      { op->tokens, op->heads, op->batches },
			      .width = op->value_width };
	struct ork_tensor slopes = { .data = op->slopes }, sinks = { .data = op->sinks };
	struct {
		struct ork_tensor *tensor;
		bool used;
		struct extent extent;
	} inputs[] = {
		{ &op->q,
		  true,
		  { "Q", { op->tokens, op->heads, op->batches }, .width = op->width } },
		{ &op->k,
		  op->keys,
		  { "K", { op->keys, op->kv_heads, op->batches }, .width = op->width } },
		{ &op->v,
		  op->keys,
		  { "V", { op->keys, op->kv_heads, op->batches }, .width = op->value_width } },
		{ &op->mask,
		  op->keys && op->mask.data,
		  { "the mask", { op->tokens, op->heads, op->batches }, .width = op->keys } },
		{ &slopes, op->slopes, { "the array of slopes", { 1, 1, 1 }, .width = op->heads } },
		{ &sinks, op->sinks, { "the array of sinks", { 1, 1, 1 }, .width = op->heads } },
	};

	if (op->mask.widen)
		return ork_fail(err, -EINVAL, "the mask cannot be in a format of the caller's");
	if (resolve(&result, &out, err))
		return -EINVAL;
	op->result_strides = result.strides;
	if (overlaps_itself(&result.strides, &out))
		return ork_fail(err, -EINVAL, "the result's rows overlap each other");
	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++) {
		struct extent *in = &inputs[i].extent;

		if (!inputs[i].used)
			*inputs[i].tensor = (struct ork_tensor){ 0 };
		else if (resolve(inputs[i].tensor, in, err))
			return -EINVAL;
		if (in->first < out.end && out.first < in->end)
			return ork_fail(err, -EINVAL, "%s overlaps the result", in->name);
	}
	return 0;
}

int ork_attention_run(struct ork_context *context, const struct ork_attention_op *op,
		      const struct ork_threads *threads, struct ork_report *report,
		      struct ork_error *err)
{
	struct ork_attention_op whole;
	struct ork_run run;
	int ret;

	if (report)
		*report = (struct ork_report){ 0 };
	if (!context || !op)
		return ork_fail(err, -EINVAL, "attention needs a context and an op");
	whole = *op;
	ret = ork_device_check_owner(context->device, "run attention", err) ?: check_sizes(&whole, err) ?: check_numbers(&whole, err);
	if (ret || !whole.tokens)
		return ret;
	ret = check_tensors(&whole, err);
	if (ret)
		return ret;
	ork_run_init(&run, context, NULL, 0, NULL, false);
	run.threads = threads;
	ork_attend(&run, &whole);
	return ork_run_conclude(&run, report, err);
}
