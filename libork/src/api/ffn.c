// SPDX-License-Identifier: MIT
/* ork_ffn_run() of <ork/fusion.h>. */
#include "nn/ffn.h"

#include "api/api.h"

#define FFN_LAYERS 3

/* Leaves out what lies between the layers. Each gemm that gets a B holds a reference. */
static int read_ffn(struct ork_gemm *gemms, size_t count, struct ork_context *context,
		    const struct ork_ffn_op *op, const struct ork_threads *threads,
		    struct ork_error *err)
{
	static const char *const names[] = { "gate", "up", "down" };
	const struct ork_ffn_layer *layers[] = { &op->gate, &op->up, &op->down };
	struct ork_fusion last = op->fusion ? *op->fusion : (struct ork_fusion){ 0 };
	struct ork_fusion wide = { .norm = last.norm, .activation = op->activation };
	struct ork_error cause;

	last.norm = (struct ork_norm){ 0 };
	for (size_t i = 0, at = FFN_LAYERS - count; i < count; i++, at++) {
		bool down = i + 1 == count;
		const struct ork_linear_op linear = {
			.layer = layers[at]->layer,
			.m = op->m,
			.a = op->a,
			.c = op->c,
			.a_stride = down ? 0 : op->a_stride,
			.c_stride = down ? op->c_stride : 0,
			.bias = layers[at]->bias,
			.b = layers[at]->b,
			.fusion = down ? &last : &wide,
		};

		if (ork_read_linear_op(&gemms[i], context, &linear, 0, threads, &cause))
			return ork_fail(err, cause.code, "%s: %s", names[at], cause.message);
		*(down ? &gemms[i].a : &gemms[i].c) = (struct ork_rows){ 0 };
		wide.activation = ORK_ACTIVATION_NONE;
	}
	return 0;
}

static int check_shapes(const struct ork_gemm *gemms, size_t count, struct ork_error *err)
{
	const struct ork_b_desc *first = &gemms->b->desc, *up = &gemms[count - 2].b->desc;
	const struct ork_b_desc *down = &gemms[count - 1].b->desc;

	if (first->k != up->k || first->n != up->n)
		return ork_fail(err, -EINVAL, "the gate is %ux%u, but up is %ux%u", first->k,
				first->n, up->k, up->n);
	if (down->k != up->n)
		return ork_fail(err, -EINVAL, "down's K is %u, but up's N is %u", down->k, up->n);
	return 0;
}

int ork_ffn_run(struct ork_context *context, const struct ork_ffn_op *op,
		const struct ork_threads *threads, struct ork_report *report, struct ork_error *err)
{
	struct ork_gemm gemms[FFN_LAYERS] = { 0 };
	size_t count;
	int ret;

	if (report)
		*report = (struct ork_report){ 0 };
	if (!context || !op)
		return ork_fail(err, -EINVAL, "a feed-forward block needs a context and an op");
	if (RESERVED_USED(op, 0))
		return ork_fail(err, -EINVAL, "the block's reserved fields are not zero");
	ret = ork_device_check_owner(context->device, "run a matmul", err);
	if (ret || !op->m)
		return ret;
	count = FFN_LAYERS - (!op->gate.layer && !op->gate.b && !op->gate.bias);
	ret = read_ffn(gemms, count, context, op, threads, err);
	if (!ret)
		ret = check_shapes(gemms, count, err);
	if (!ret)
		ret = ork_check_overlap(gemms, count, NULL, err);
	if (!ret)
		return ork_feed_forward(context, gemms, count, threads, report, err);
	for (size_t i = 0; i < count; i++)
		ork_weight_put(ork_weight_of(gemms[i].b));
	return ret;
}
