// SPDX-License-Identifier: MIT
/*
 * The gate and up are multiplied together as down's input is packed. So each is stored on its own,
 * and they need not share a type, a tiling or a chain.
 */
#include "nn/ffn.h"

/* bfloat16's rounding is lost in that of an integer layer, but would spoil fp16's accuracy. */
static uint32_t format_between(const struct ork_gemm *gemms, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (ork_layout_type(&gemms[i].b->layout)->integer)
			return ORK_BFLOAT16;
	return ORK_FLOAT32;
}

/* Makes the Cs of the @wide ops down's A. False if out of memory. */
static bool connect(struct ork_gemm *gemms, size_t wide, struct ork_scratch *hidden)
{
	struct ork_gemm *down = &gemms[wide];
	uint8_t *data;
	size_t stride;

	down->a_format = format_between(gemms, wide + 1);
	stride = roundup(ork_value_bytes(&down->b->layout, down->a_format) * down->b->desc.k,
			 ORK_LINE_BYTES);
	if (!ork_scratch_provide(hidden, wide * down->m * stride + ORK_LINE_BYTES))
		return false;
	data = (uint8_t *)hidden->data + -(uintptr_t)hidden->data % ORK_LINE_BYTES;
	for (size_t i = 0; i < wide; i++) {
		gemms[i].c = (struct ork_rows){ data + i * down->m * stride, stride, NULL };
		gemms[i].fusion.c_format = down->a_format;
	}
	down->a = gemms[0].c;
	down->a_multiplier = wide > 1 ? gemms[1].c.data : NULL;
	return true;
}

int ork_feed_forward(struct ork_context *context, struct ork_gemm *gemms, size_t count,
		     const struct ork_threads *threads, struct ork_report *report,
		     struct ork_error *err)
{
	struct ork_pipeline *spare = ork_pipeline_take(context);
	struct ork_run run;

	ork_run_init(&run, context, gemms, count - 1, NULL, false);
	run.threads = threads;
	if (!spare || !connect(gemms, count - 1, &spare->hidden))
		run.status = ork_out_of_memory(&run.error);
	ork_run_through(&run, NULL);
	ork_run_continue(&run, &gemms[count - 1], 1);
	ork_run_through(&run, NULL);
	if (spare)
		ork_pipeline_give(context, spare);
	return ork_run_conclude(&run, report, err);
}
