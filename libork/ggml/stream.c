// SPDX-License-Identifier: MIT
/*
 * Neighbouring matmuls on one input form a batch, which is one libork run.
 *
 * Q, K and V share an input too, but the CPU has work between them, so they come in separate
 * graphs. A batch therefore also computes the weights that followed it last time. Such a result is
 * used only if the same weight then meets the very same input bytes, so a wrong guess costs time
 * and nothing else.
 */
#include "stream.h"

#include <dlfcn.h>
#include <errno.h>

#include "floats.h"
#include "npu.h"
#include "tally.h"
#include "weight.h"

#define MAX_BATCH 16
/* K and V. */
#define MAX_AHEAD 2
/* GGML_TENSOR_FLAG_COMPUTE, which older headers lack. */
#define FLAG_COMPUTE 16

/* Memory that is kept from run to run, and whose content does not survive growing. */
struct scratch {
	void *data;
	size_t size;
};

/* Dense rows, as libork reads them. */
struct input {
	const void *data;
	size_t bytes;
	bool fp16;
};

struct batch {
	const struct ggml_tensor *nodes[MAX_BATCH];
	struct weight *weights[MAX_BATCH];
	size_t count;
	struct input input;
	struct ork_linear_op *ops;
	size_t op_count;
	/* Expert e has the rows from starts[e] to starts[e + 1]. */
	uint32_t *starts, *a_rows, *c_rows;
};

struct stream {
	int threads;
	bool marks_work; /* the program's ggml sets FLAG_COMPUTE */
	struct scratch ops, floats, routes;
	struct trail trail;
	/* The results computed ahead, and a copy of their input. */
	struct {
		uint64_t serial; /* the weight's, or 0 */
		struct scratch result;
	} ahead[MAX_AHEAD];
	struct input ahead_input;
	struct scratch ahead_bytes;
};

static int grow(struct scratch *scratch, size_t size, struct ork_error *err)
{
	if (scratch->data && size <= scratch->size)
		return 0;
	free(scratch->data);
	scratch->data = malloc(size ?: 1);
	scratch->size = scratch->data ? size : 0;
	if (scratch->data)
		return 0;
	npu_fail(err, -ENOMEM, "cannot allocate %zu bytes", size);
	return -ENOMEM;
}

static int prepare_input(struct stream *stream, const struct ggml_tensor *tensor,
			 struct input *input, struct ork_error *err)
{
	size_t bytes = ggml_nelements(tensor) * sizeof(float);
	bool fp16 = tensor->type == GGML_TYPE_F16;

	if ((fp16 || tensor->type == GGML_TYPE_F32) && ggml_is_contiguous(tensor)) {
		*input = (struct input){ tensor->data, ggml_nbytes(tensor), fp16 };
		return 0;
	}
	if (grow(&stream->floats, bytes, err))
		return err->code;
	floats_read(tensor, tensor->data, 0, ggml_nrows(tensor), stream->floats.data);
	*input = (struct input){ stream->floats.data, bytes, false };
	return 0;
}

/* Multiplies @m rows from @first on, into the same rows of @result. */
static struct ork_linear_op *add_op(struct batch *batch, const struct weight *weight,
				    int64_t matrix, int64_t first, int64_t m, float *result)
{
	struct ork_linear_op *op = &batch->ops[batch->op_count++];
	const int64_t *ne = weight->tensor.ne;

	*op = (struct ork_linear_op){ .layer = weight->layers[matrix], .m = m };
	op->c = result + first * ne[1];
	if (batch->input.fp16)
		op->a_fp16 = (const uint16_t *)batch->input.data + first * ne[0];
	else
		op->a = (const float *)batch->input.data + first * ne[0];
	return op;
}

/* A matrix serves neighbouring slices of the input, in each of the two outer dimensions. */
static void add_broadcast(struct batch *batch, const struct weight *weight,
			  const struct ggml_tensor *node)
{
	const int64_t *ne = weight->tensor.ne, m = node->ne[1] * node->ne[2] / ne[2];

	if (weight_matrices(&weight->tensor) == 1) {
		add_op(batch, weight, 0, 0, ggml_nrows(node), node->data);
		return;
	}
	for (int64_t i3 = 0; i3 < node->ne[3]; i3++) {
		for (int64_t i2 = 0; i2 < ne[2]; i2++)
			add_op(batch, weight, i3 / (node->ne[3] / ne[3]) * ne[2] + i2,
			       (i3 * ne[2] + i2) * m, m, node->data);
	}
}

static int32_t expert_of(const struct ggml_tensor *ids, int64_t row)
{
	return *(const int32_t *)((const char *)ids->data + row % ids->ne[0] * ids->nb[0] +
				  row / ids->ne[0] * ids->nb[1]);
}

/* Sorts the result's rows by expert. An id of -1 chooses none. */
static int route(struct stream *stream, struct batch *batch, struct ork_error *err)
{
	const struct ggml_tensor *node = batch->nodes[0], *ids = node->src[2];
	int64_t experts = node->src[0]->ne[2], rows = ggml_nelements(ids);
	int64_t inputs = node->src[1]->ne[1];

	if (grow(&stream->routes, (experts + 1 + 2 * rows) * sizeof(uint32_t), err))
		return err->code;
	batch->starts = memset(stream->routes.data, 0, (experts + 1) * sizeof(uint32_t));
	batch->a_rows = batch->starts + experts + 1;
	batch->c_rows = batch->a_rows + rows;

	for (int64_t row = 0; row < rows; row++) {
		int32_t expert = expert_of(ids, row);

		if (expert < -1 || expert >= experts)
			return npu_fail(err, -EINVAL, "'%s' has no expert %d", node->src[0]->name,
					expert);
		if (expert >= 0)
			batch->starts[expert]++;
	}
	for (int64_t expert = 0; expert < experts; expert++)
		batch->starts[expert + 1] += batch->starts[expert];
	for (int64_t row = rows - 1; row >= 0; row--) {
		int32_t expert = expert_of(ids, row);

		if (expert >= 0) {
			uint32_t at = --batch->starts[expert];

			batch->a_rows[at] = row / ids->ne[0] * inputs + row % inputs;
			batch->c_rows[at] = row;
		}
	}
	return 0;
}

static void add_experts(struct batch *batch, const struct weight *weight,
			const struct ggml_tensor *node)
{
	const uint32_t *starts = batch->starts;
	int64_t experts = weight->tensor.ne[2];

	if (starts[experts] < ggml_nrows(node))
		memset(node->data, 0, ggml_nbytes(node));
	for (int64_t i = 0; i < experts; i++) {
		struct ork_linear_op *op;

		if (starts[i] == starts[i + 1])
			continue;
		op = add_op(batch, weight, i, 0, starts[i + 1] - starts[i], node->data);
		op->a_rows = batch->a_rows + starts[i];
		op->c_rows = batch->c_rows + starts[i];
	}
}

/* Fills in @node from what was computed ahead, if it is there. */
static bool recall(struct stream *stream, const struct input *input, const struct weight *weight,
		   const struct ggml_tensor *node)
{
	const struct input *known = &stream->ahead_input;

	for (size_t i = 0; i < MAX_AHEAD; i++) {
		if (stream->ahead[i].serial == weight->serial && known->fp16 == input->fp16 &&
		    known->bytes == input->bytes &&
		    !memcmp(known->data, input->data, input->bytes)) {
			memcpy(node->data, stream->ahead[i].result.data, ggml_nbytes(node));
			stream->ahead[i].serial = 0;
			return true;
		}
	}
	return false;
}

static void forget_ahead(struct stream *stream)
{
	for (size_t i = 0; i < MAX_AHEAD; i++)
		stream->ahead[i].serial = 0;
}

static int look_ahead(struct stream *stream, struct batch *batch, struct ork_error *err)
{
	const struct weight *weight = batch->weights[batch->count - 1];
	int64_t m = ggml_nrows(batch->nodes[0]);
	size_t count = 0;

	forget_ahead(stream);
	while (count < MAX_AHEAD) {
		weight = weight_follower(weight);
		if (!weight || weight == batch->weights[0])
			break;
		if (grow(&stream->ahead[count].result, m * weight->tensor.ne[1] * sizeof(float),
			 err))
			return err->code;
		add_op(batch, weight, 0, 0, m, stream->ahead[count].result.data);
		stream->ahead[count++].serial = weight->serial;
	}
	if (!count)
		return 0;
	if (grow(&stream->ahead_bytes, batch->input.bytes, err))
		return err->code;
	stream->ahead_input = batch->input;
	stream->ahead_input.data =
		memcpy(stream->ahead_bytes.data, batch->input.data, batch->input.bytes);
	return 0;
}

static int run_batch(struct stream *stream, struct batch *batch, struct ork_error *err)
{
	const struct ggml_tensor *first = batch->nodes[0];
	struct ork_threads threads = npu_threads(&stream->threads);
	bool routed = is_op(first, "MUL_MAT_ID");
	struct ork_report report = { 0 };
	size_t most_ops = MAX_AHEAD;
	int ret;

	for (size_t i = 0; i < batch->count; i++)
		most_ops += batch->weights[i]->tensor.ne[2] * first->ne[3];
	if (grow(&stream->ops, most_ops * sizeof(*batch->ops), err) ||
	    prepare_input(stream, first->src[1], &batch->input, err) ||
	    (routed && route(stream, batch, err)))
		return err->code;
	batch->ops = stream->ops.data;

	for (size_t i = 0; i < batch->count; i++) {
		weight_note_use(&stream->trail, batch->weights[i], first->src[1]);
		if (routed)
			add_experts(batch, batch->weights[i], batch->nodes[i]);
		else if (!recall(stream, &batch->input, batch->weights[i], batch->nodes[i]))
			add_broadcast(batch, batch->weights[i], batch->nodes[i]);
	}
	if (!batch->op_count)
		return 0;
	if (!routed && look_ahead(stream, batch, err))
		return err->code;
	ret = ork_linear_run(npu.context, batch->ops, batch->op_count, &threads, &report, err);
	tally_run(&report);
	return ret;
}

static bool needs_work(const struct stream *stream, const struct ggml_tensor *node)
{
	if (stream->marks_work && !(node->flags & FLAG_COMPUTE))
		return false;
	return !is_free(node) && !ggml_is_empty(node);
}

static bool may_join(const struct batch *batch, const struct ggml_tensor *node)
{
	const struct ggml_tensor *first = batch->nodes[0];

	return !batch->count || (batch->count < MAX_BATCH && node->op == first->op &&
				 node->src[1] == first->src[1] && node->src[2] == first->src[2] &&
				 node->src[0]->ne[2] == first->src[0]->ne[2]);
}

/* Takes the nodes from *@next on, as far as they form a batch. */
static int collect(const struct stream *stream, struct ggml_cgraph *graph, int *next,
		   struct batch *batch, struct ork_error *err)
{
	for (; *next < ggml_graph_n_nodes(graph); ++*next) {
		const struct ggml_tensor *node = ggml_graph_node(graph, *next);

		if (!needs_work(stream, node))
			continue;
		if (!is_matmul(node) || !weight_suits(node->src[0]))
			return npu_fail(err, -EINVAL, "the NPU cannot compute this %s, '%s'",
					ggml_op_desc(node), node->name);
		if (!may_join(batch, node))
			break;
		if (weight_get(node->src[0], &batch->weights[batch->count], err))
			return err->code;
		batch->nodes[batch->count++] = node;
	}
	return 0;
}

int stream_compute(struct stream *stream, struct ggml_cgraph *graph, struct ork_error *err)
{
	int next = 0, ret = 0;

	while (!ret && next < ggml_graph_n_nodes(graph)) {
		struct batch batch = { 0 };

		ret = collect(stream, graph, &next, &batch, err);
		tally_say_weights();
		if (!ret && batch.count)
			ret = run_batch(stream, &batch, err);
		for (size_t i = 0; i < batch.count; i++)
			weight_put(batch.weights[i]);
	}
	if (ret)
		forget_ahead(stream);
	return ret;
}

void stream_set_threads(struct stream *stream, int count)
{
	stream->threads = MAX(count, 1);
}

struct stream *stream_create(void)
{
	struct stream *stream = calloc(1, sizeof(*stream));

	if (!stream)
		return NULL;
	stream->threads = GGML_DEFAULT_N_THREADS;
	/* The flag came with this function, between two of ggml's version numbers. */
	stream->marks_work = dlsym(RTLD_DEFAULT, "ggml_build_forward_select");
	return stream;
}

void stream_destroy(struct stream *stream)
{
	for (size_t i = 0; i < MAX_AHEAD; i++)
		free(stream->ahead[i].result.data);
	free(stream->ahead_bytes.data);
	free(stream->routes.data);
	free(stream->floats.data);
	free(stream->ops.data);
	free(stream);
}
