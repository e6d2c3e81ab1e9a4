// SPDX-License-Identifier: GPL-2.0-only
/* The `ork` arm: libork through its public calls, with default options. */
#include <err.h>

#include <ork/fusion.h>

#include "arm.h"
#include "base/util.h"
#include "lib/must.h"
#include "machine.h"
#include "swiglu.h"

#define MAX_OPS (MAX_EXPERTS * MAX_WIDTHS)

struct source {
	const float *pool;
	const struct batch *batch;
	const struct matmul *matmul;
	uint32_t weight;
};

struct library {
	const struct workload *work;
	struct ork_context *context;
	struct ork_options options;
	size_t counts[MAX_BATCHES];
	struct ork_linear_op ops[MAX_BATCHES][MAX_OPS];
	struct ork_op batched;
};

static void must_work(int result, const struct ork_error *error)
{
	if (result)
		errx(EXIT_FAILURE, "%s", error->message);
}

static int read_columns(void *user, uint32_t first, uint32_t count, float *rows)
{
	const struct source *s = user;

	for (uint32_t n = first; n < first + count; n++, rows += s->batch->k) {
		size_t window = workload_window(s->matmul, workload_column(s->batch, s->weight, n));

		memcpy(rows, s->pool + window, s->batch->k * sizeof(*rows));
	}
	return 0;
}

/* Returns the number of ops. */
static size_t pack_batch(struct library *lib, const struct batch *batch, struct ork_linear_op *ops)
{
	static const uint32_t precisions[] = { [FP16] = ORK_PRECISION_FP16,
					       [INT8] = ORK_PRECISION_INT8,
					       [W4A8] = ORK_PRECISION_INT4 };
	struct ork_linear_source sources[MAX_OPS] = { 0 };
	struct ork_linear *layers[MAX_OPS];
	struct source users[MAX_OPS];
	bool routed = batch->count > 1;
	struct ork_error error;
	size_t count = 0;

	for (const struct matmul *m = batch->matmuls; m < batch->matmuls + batch->count; m++) {
		for (uint32_t i = 0, n = 0; n < batch->n; n += batch->shape->widths[i++], count++) {
			users[count] = (struct source){ lib->work->pool, batch, m, i };
			sources[count] = (struct ork_linear_source){
				.precision = precisions[lib->work->recipe->kind],
				.k = batch->k,
				.n = batch->shape->widths[i],
				.read = read_columns,
				.user = &users[count],
			};
			ops[count] = (struct ork_linear_op){ .m = m->m,
							     .a = batch->a,
							     .c = batch->c + n,
							     .a_stride = batch->k_padded,
							     .c_stride = batch->n,
							     .a_rows = routed ? m->a_rows : NULL,
							     .c_rows = routed ? m->c_rows : NULL };
		}
	}
	must_work(ork_linear_pack(lib->context, sources, count, &machine_threads, layers, &error),
		  &error);
	for (size_t i = 0; i < count; i++)
		ops[i].layer = layers[i];
	return count;
}

static void pack_batched(struct library *lib, const struct batch *batch)
{
	int8_t *codes = must_alloc(batch->n, batch->k);
	struct ork_weight_source source = { .type = ORK_I4,
					    .k = batch->k,
					    .n = batch->n,
					    .data = codes,
					    .k_stride = 1,
					    .n_stride = batch->k };
	struct ork_weight *weight;
	struct ork_error error;

	for (size_t n = 0; n < batch->n; n++) {
		const float *column = lib->work->pool + workload_window(batch->matmuls, n);

		for (size_t i = 0; i < batch->k; i++)
			codes[n * batch->k + i] = workload_int4(column[i]);
	}
	must_work(ork_weight_pack(lib->context, &source, &weight, &error), &error);
	free(codes);
	lib->batched = (struct ork_op){
		.weight = weight, .m = batch->matmuls->m, .a = batch->a_codes, .c = batch->c
	};
}

static void *open_library(const struct workload *work)
{
	struct library *lib = must_alloc(1, sizeof(*lib));
	bool batched = work->recipe->kind == BATCHED_INT4;
	struct ork_error error;

	lib->work = work;
	lib->options.flags = batched ? ORK_OPTION_BATCH_FORM : 0;
	must_work(ork_context_create(&lib->options, &lib->context, &error), &error);
	if (batched)
		pack_batched(lib, work->batches);
	for (size_t i = 0; i < work->count && !batched; i++)
		lib->counts[i] = pack_batch(lib, &work->batches[i], lib->ops[i]);
	return lib;
}

void library_set_check(void *state, enum ork_check check)
{
	struct library *lib = state;
	struct ork_error error;

	lib->options.check = check;
	must_work(ork_context_configure(lib->context, &lib->options, &error), &error);
}

static void gate_row(void *arg, size_t row)
{
	const struct batch *batch = arg;
	const float *gate = batch->c + row * batch->n;

	swiglu(batch->gated + row * batch->n / 2, gate, gate + batch->n / 2, batch->n / 2);
}

static void reveal(void *state)
{
	struct library *lib = state;
	struct ork_error error;

	for (size_t i = 0; i < lib->work->count; i++) {
		const struct batch *batch = &lib->work->batches[i];

		if (!batch->gated)
			continue;
		must_work(ork_linear_run(lib->context, lib->ops[i], lib->counts[i], NULL, NULL,
					 &error),
			  &error);
		ork_spread(NULL, batch->c_rows, gate_row, (void *)batch);
	}
}

/* The gated batch @i, and the one after it. */
static int run_block(const struct library *lib, size_t i, struct ork_report *report,
		     struct ork_error *error)
{
	const struct ork_linear_op *wide = lib->ops[i], *down = lib->ops[i + 1];
	const struct ork_ffn_op op = { .gate.layer = wide[0].layer,
				       .up.layer = wide[1].layer,
				       .down.layer = down->layer,
				       .activation = ORK_ACTIVATION_SILU,
				       .m = wide->m,
				       .a = wide->a,
				       .c = down->c,
				       .a_stride = wide->a_stride };

	return ork_ffn_run(lib->context, &op, &machine_threads, report, error);
}

static void call(void *state, struct use *use)
{
	struct library *lib = state;
	struct ork_report report;
	struct ork_error error;

	for (size_t i = 0; i < lib->work->count; i++) {
		int result;

		if (lib->batched.weight)
			result = ork_matmul_with(lib->context, &lib->batched, 1, NULL,
						 &machine_threads, NULL, &report, &error);
		else if (lib->work->batches[i].gated)
			result = run_block(lib, i++, &report, &error);
		else
			result = ork_linear_run(lib->context, lib->ops[i], lib->counts[i],
						&machine_threads, &report, &error);
		must_work(result, &error);
		use->device_ns += report.device_ns;
		use->submits += report.submits;
	}
}

static void close_library(void *state)
{
	struct library *lib = state;

	ork_context_destroy(lib->context);
	free(lib);
}

const struct arm library_arm = { open_library, call, close_library, reveal };
