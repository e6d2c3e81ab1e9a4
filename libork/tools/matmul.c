// SPDX-License-Identifier: MIT
/* ork matmul: multiplies two .npy files. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <ork/linear.h>
#include <ork/threads.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "npy.h"
#include "output.h"
#include "progress.h"

struct matmul {
	struct ork_options options;
	bool int4, w4a8;
	bool linear; /* libork converts or quantises the operands, to this precision: */
	uint32_t precision;
	uint32_t thread_count;
	const char *a_path, *b_path, *c_path;
	struct npy a, b, c;
	uint32_t m, k, n;
	struct ork_report report;
};

enum {
	KEY_INT4 = LONG_ONLY,
	KEY_W4A8,
	KEY_CHECK,
	KEY_PRECISION,
	KEY_THREADS
};

static const char *const precisions[] = {
	[ORK_PRECISION_FP16] = "fp16",
	[ORK_PRECISION_INT8] = "int8",
	[ORK_PRECISION_INT4] = "int4",
	NULL,
};

static const struct argp_option options[] = {
	{ "output", 'o', "C.npy", 0, "Write the product here, or to stdout for - (required)", 0 },
	{ "precision", KEY_PRECISION, "TYPE", 0, "Multiply floats as fp16 (default), int8 or int4",
	  0 },
	{ "threads", KEY_THREADS, "N", 0, "Pack and unpack on N threads (default 1)", 0 },
	{ "int4", KEY_INT4, NULL, 0, "A and B are int8 files with values from -8 to 7", 0 },
	{ "w4a8", KEY_W4A8, NULL, 0, "B alone is such a file; A is full-range int8", 0 },
	{ "check", KEY_CHECK, "WHEN", 0,
	  "Check the result: always (default), auto (the same) or never", 0 },
	{ 0 },
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	static const char *const checks[] = { "auto", "always", "never", NULL };
	struct matmul *job = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &job->options;
		return 0;
	case 'o':
		job->c_path = arg;
		return 0;
	case KEY_INT4:
		job->int4 = true;
		return 0;
	case KEY_W4A8:
		job->w4a8 = true;
		return 0;
	case KEY_CHECK:
		job->options.check = cli_choice(state, "--check", arg, checks);
		return 0;
	case KEY_PRECISION:
		job->linear = true;
		job->precision = cli_choice(state, "--precision", arg, precisions);
		return 0;
	case KEY_THREADS:
		job->thread_count = cli_number(state, "--threads", arg, ORK_MAX_THREADS);
		return 0;
	case ARGP_KEY_ARG:
		if (state->arg_num > 1)
			return ARGP_ERR_UNKNOWN;
		*(state->arg_num ? &job->b_path : &job->a_path) = arg;
		return 0;
	case ARGP_KEY_END:
		if (!job->b_path || !job->c_path)
			argp_error(state, "needs A.npy, B.npy and -o C.npy");
		if (job->int4 && job->w4a8)
			argp_error(state, "give --int4 or --w4a8, not both");
		if ((job->int4 || job->w4a8) && job->linear)
			argp_error(state,
				   "--precision is for floats, and --int4 and --w4a8 are not");
		if (!job->int4 && !job->w4a8 && job->precision != ORK_PRECISION_INT4)
			cli_check_form(state, &job->options, ORK_I8);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

/* @index counts through the whole array. */
static int refuse_value(const char *path, const struct npy *array, size_t index, double value,
			const char *range)
{
	size_t columns = array->shape[1];

	if (array->rank == 1)
		return cli_fail("%s: [%zu] is %g, outside %s", path, index, value, range);
	return cli_fail("%s: [%zu, %zu] is %g, outside %s", path, index / columns, index % columns,
			value, range);
}

#define INT4_RANGE "int4's range of -8 to 7"

static int check_int4(const char *path, const struct npy *array, const char *range)
{
	const int8_t *values = array->data;

	for (size_t i = 0; i < (size_t)array->shape[0] * array->shape[1]; i++)
		if (values[i] < -8 || values[i] > 7)
			return refuse_value(path, array, i, values[i], range);
	return 0;
}

/* Turns float64 into float32, in place. */
static int narrow(const char *path, struct npy *array)
{
	char *bytes = array->data;

	if (array->type != NPY_FLOAT64)
		return 0;
	for (size_t i = 0; i < (size_t)array->shape[0] * array->shape[1]; i++) {
		double wide;
		float value;

		memcpy(&wide, bytes + i * sizeof(wide), sizeof(wide));
		value = (float)wide;
		if (isinf(value) && !isinf(wide))
			return refuse_value(path, array, i, wide, "float32's range");
		memcpy(bytes + i * sizeof(value), &value, sizeof(value));
	}
	array->type = NPY_FLOAT32;
	return 0;
}

static int load(const char *path, struct npy *array)
{
	struct ork_error err;
	FILE *file;
	int ret;

	progress("reading %s", path);
	file = fopen(path, "rb");
	if (!file)
		return cli_fail("%s: %s", path, strerror(errno));
	ret = npy_read(file, array, &err);
	fclose(file);
	return ret ? cli_fail("%s: %s", path, err.message) : 0;
}

static int match_types(struct matmul *job)
{
	const char *a_type = npy_type_name(job->a.type), *b_type = npy_type_name(job->b.type);
	bool integers = job->a.type == NPY_INT8;

	if (integers != (job->b.type == NPY_INT8))
		return cli_fail("%s holds %s, but %s holds %s; both must be int8, or both floats",
				job->a_path, a_type, job->b_path, b_type);
	if ((job->int4 || job->w4a8) && !integers)
		return cli_fail("%s holds %s, but %s takes int8 files; try --precision int4",
				job->a_path, a_type, job->int4 ? "--int4" : "--w4a8");
	if (job->linear && integers)
		return cli_fail("%s holds int8, but --precision takes files of floats",
				job->a_path);
	job->linear |= !integers && (job->a.type != NPY_FLOAT16 || job->b.type != NPY_FLOAT16);
	return narrow(job->a_path, &job->a) || narrow(job->b_path, &job->b);
}

/* As in NumPy, a 1-D A is a row, a 1-D B is a column, and C lacks that dimension. */
static int match_operands(struct matmul *job)
{
	const struct npy *a = &job->a, *b = &job->b;

	job->m = a->rank == 2 ? a->shape[0] : 1;
	job->k = a->shape[a->rank - 1];
	job->n = b->shape[1];
	if (job->k != b->shape[0])
		return cli_fail("%s has %u columns, but %s has %u rows%s", job->a_path, job->k,
				job->b_path, b->shape[0],
				job->k == job->n ? "; B must be K x N, so transpose it" : "");
	if (job->int4 && check_int4(job->a_path, a, INT4_RANGE "; --w4a8 takes a full-range A"))
		return EXIT_FAILURE;
	if ((job->int4 || job->w4a8) && check_int4(job->b_path, b, INT4_RANGE))
		return EXIT_FAILURE;

	job->c = (struct npy){
		.type = a->type == NPY_INT8 ? NPY_INT32 : NPY_FLOAT32,
		.rank = a->rank + b->rank - 2,
		.shape = { a->rank == 2 ? job->m : job->n, a->rank == 2 ? job->n : 1 },
	};
	job->c.data = calloc((size_t)job->m * job->n, npy_item_size(job->c.type));
	if (!job->c.data)
		return cli_fail("out of memory for the %u x %u product of %s and %s", job->m,
				job->n, job->a_path, job->b_path);
	return 0;
}

static int run_linear(struct matmul *job, struct ork_context *context,
		      const struct ork_threads *threads, struct ork_error *err)
{
	const struct ork_linear_source source = {
		.precision = job->precision,
		.k = job->k,
		.n = job->n,
		.format = job->b.type == NPY_FLOAT16 ? ORK_FLOAT16 : ORK_FLOAT32,
		.data = job->b.data,
	};
	struct ork_linear_op op = { .m = job->m, .c = job->c.data };
	struct ork_linear *layer;

	if (ork_linear_pack(context, &source, 1, threads, &layer, err))
		return err->code;
	op.layer = layer;
	if (job->a.type == NPY_FLOAT16)
		op.a_fp16 = job->a.data;
	else
		op.a = job->a.data;
	progress("multiplying %ux%ux%u", job->m, job->k, job->n);
	return ork_linear_run(context, &op, 1, threads, &job->report, err);
}

static int run_as_given(struct matmul *job, struct ork_context *context,
			const struct ork_threads *threads, struct ork_error *err)
{
	struct ork_weight_source source = { .k = job->k, .n = job->n, .data = job->b.data };
	struct ork_op op = { .m = job->m, .a = job->a.data, .c = job->c.data };
	struct ork_weight *weight;

	if (job->int4 || job->w4a8)
		source.type = ORK_I4;
	else
		source.type = job->b.type == NPY_INT8 ? ORK_I8 : ORK_F16;
	if (ork_weight_pack(context, &source, &weight, err))
		return err->code;
	op.weight = weight;
	op.flags = job->w4a8 ? ORK_OP_W4A8 : 0;
	progress("multiplying %ux%ux%u", job->m, job->k, job->n);
	return ork_matmul_with(context, &op, 1, NULL, threads, NULL, &job->report, err);
}

static int multiply(struct matmul *job)
{
	struct ork_context *context;
	struct ork_threads *threads;
	struct ork_error err;
	int ret;

	progress("opening the device");
	if (ork_context_create(&job->options, &context, &err))
		return cli_fail("%s", err.message);
	progress("packing %s", job->b_path);
	ret = ork_threads_create(job->thread_count, &threads, &err);
	if (!ret)
		ret = (job->linear ? run_linear : run_as_given)(job, context, threads, &err);
	ork_threads_destroy(threads);
	ork_context_destroy(context);
	if (ret)
		return cli_fail("%s x %s: %s", job->a_path, job->b_path, err.message);
	progress("writing %s", job->c_path);
	ret = output_save(job->c_path, &job->c);
	progress_end();
	return ret ? cli_fail("cannot write %s: %s", job->c_path, strerror(-ret)) : 0;
}

static void print_report(const struct matmul *job)
{
	const struct ork_report *report = &job->report;
	FILE *out = strcmp(job->c_path, STANDARD_OUTPUT) ? stdout : stderr;
	uint64_t programs = 0;

	for (int core = 0; core < ORK_MAX_CORES; core++)
		programs += report->programs[core];
	fprintf(out, "shape:    %ux%ux%u%s\n", job->m, job->k, job->n, job->w4a8 ? " w4a8" : "");
	if (job->linear)
		fprintf(out, "floats:   as %s\n", precisions[job->precision]);
	fprintf(out, "form:     %s%s\n", ork_form_get(report->form)->name,
		report->stepped_down ? ", a fallback (see `ork info`)" : "");
	fprintf(out, "programs: %" PRIu64 "\n", programs);
	for (int core = 0; core < ORK_MAX_CORES; core++)
		if (report->programs[core])
			fprintf(out, "core %d:   %" PRIu64 " of %" PRIu64 " landed\n", core,
				report->landed[core], report->programs[core]);
	fprintf(out, "submits:  %u\n", report->submits);
	fprintf(out, "reruns:   %u\n", report->reruns);
	fprintf(out, "resets:   %u\n", report->resets);
	fprintf(out, "checks:   %u made, %u failed\n", report->checks, report->failed_checks);
}

int matmul_main(int argc, char **argv)
{
	static const struct argp argp = {
		.options = options,
		.parser = parse,
		.args_doc = "A.npy B.npy -o C.npy",
		.doc = "Multiply A (M x K) by B (K x N) on the NPU. Floats of any width give float32, "
		       "and int8 gives int32.",
		.children = cli_run_options,
	};
	struct matmul job = { .thread_count = 1 };
	bool failed;

	argp_parse(&argp, argc, argv, 0, NULL, &job);
	failed = load(job.a_path, &job.a) || load(job.b_path, &job.b) || match_types(&job) ||
		 match_operands(&job) || multiply(&job);
	if (!failed)
		print_report(&job);
	free(job.a.data);
	free(job.b.data);
	free(job.c.data);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
