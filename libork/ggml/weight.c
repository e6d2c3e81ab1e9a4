// SPDX-License-Identifier: MIT
/*
 * The program's bytes are the truth. A copy is made at first use, and holds for one version of
 * them: the time of a mapped file, or else their hash, which is taken at every use.
 */
#define XXH_INLINE_ALL
#include <search.h>
#include <xxhash.h>

#include "backend.h"

#define HASH_CHUNK ((size_t)256 << 10)
/* A refusal lasts this long, since memory may be freed, and an infinity mended. */
#define REFUSAL_US (60 * SECOND_US)

struct weight {
	struct ggml_tensor tensor; /* a copy, since ggml's may be gone before its buffer is */
	struct home *home;
	struct matrix *layers;
	struct matrix *expanded; /* in their place, while they have no room */
	uint64_t version, repacked_version;
	uint64_t replaced; /* what the layers took off the home's need */
	int64_t retry_us, repack_retry_us;
	struct ggml_tensor repacked; /* it has a buffer once it is made */
};

static int compare(const void *left, const void *right)
{
	const struct ggml_tensor *a = left, *b = right;

	if (a->data != b->data)
		return a->data < b->data ? -1 : 1;
	return (int)(a->type - b->type) ?: memcmp(a->ne, b->ne, sizeof(a->ne)) ?: memcmp(a->nb, b->nb, sizeof(a->nb));
}

static int64_t matrices_of(const struct weight *weight)
{
	return weight->tensor.ne[2] * weight->tensor.ne[3];
}

static void drop_layers(struct weight *weight)
{
	for (int64_t i = 0; weight->layers && i < matrices_of(weight); i++)
		ork_linear_destroy(weight->layers[i].layer);
	free(weight->layers);
	weight->layers = NULL;
	weight->home->needed += weight->replaced;
	weight->replaced = 0;
}

static void destroy(void *weight)
{
	drop_layers(weight);
	ggml.backend_buffer_free(((struct weight *)weight)->repacked.buffer);
	free(((struct weight *)weight)->expanded);
	free(weight);
}

void weights_free(struct home *home)
{
	tdestroy(home->weights, destroy);
}

/* Drops the layers of a weight that shares bytes with @other, or of any if that is NULL. */
static void drop_under(const void *link, VISIT visit, void *other)
{
	struct weight *weight = *(struct weight *const *)link;

	if ((visit == postorder || visit == leaf) && (!other || overlap(&weight->tensor, other)))
		drop_layers(weight);
}

void weights_drop_refused(void)
{
	for (struct home *home = homes; home; home = home->next)
		if (home->calibration == CALIBRATION_REFUSED)
			twalk_r(home->weights, drop_under, NULL);
}

void weights_lose_npu(const char *reason)
{
	for (struct home *home = homes; home; home = home->next)
		twalk_r(home->weights, drop_under, NULL);
	npu_lose(reason);
}

bool weight_is_new(const struct ggml_tensor *tensor)
{
	return !tfind(tensor, &home_of(tensor)->weights, compare);
}

static struct weight *weight_of(const struct ggml_tensor *tensor)
{
	struct home *home = home_of(tensor);
	struct weight **found = tfind(tensor, &home->weights, compare), *weight;

	if (found)
		return *found;
	weight = checked(calloc(1, sizeof(*weight)));
	*weight = (struct weight){ .tensor = *tensor, .home = home };
	/* It may have taken the place of others. Any that live on are packed again. */
	if (home->file < 0)
		twalk_r(home->weights, drop_under, &weight->tensor);
	checked(tsearch(weight, &home->weights, compare));
	return weight;
}

struct hash {
	const char *data;
	size_t size;
	_Atomic uint64_t sum;
};

static void hash_chunk(void *arg, size_t i)
{
	struct hash *hash = arg;
	size_t at = i * HASH_CHUNK;

	hash->sum += XXH3_64bits_withSeed(hash->data + at, MIN(HASH_CHUNK, hash->size - at), i);
}

static uint64_t version_of(const struct weight *weight, struct cpu *cpu)
{
	struct hash hash = { weight->tensor.data, ggml.nbytes(&weight->tensor), 0 };

	if (weight->home->file < 0)
		cpu_for(cpu, howmany(hash.size, HASH_CHUNK), hash_chunk, &hash);
	return hash.sum + weight->home->version;
}

static struct matrix *new_matrices(const struct weight *weight)
{
	return checked(calloc(matrices_of(weight), sizeof(struct matrix)));
}

/* In one call, since layers must be packed together to share a job. */
static int make_layers(struct weight **weights, size_t count, bool decodes, struct cpu *cpu,
		       struct ork_error *err)
{
	size_t each = matrices_of(weights[0]), total = count * each;
	struct ork_linear_source *sources = checked(calloc(total, sizeof(*sources)));
	struct ork_linear **layers = checked(calloc(total, sizeof(struct ork_linear *)));
	const struct ork_threads threads = { cpu_for, cpu };
	uint64_t bytes = 0, freed = 0;
	int ret = -ENOMEM;

	for (size_t i = 0; i < total; i++) {
		struct weight *weight = weights[i / each];
		uint64_t values = weight->tensor.ne[0] * weight->tensor.ne[1];

		weight->layers = weight->layers ?: new_matrices(weight);
		source_for_copy(&weight->layers[i % each], weight->home, &weight->tensor,
				(int64_t)(i % each));
		sources[i] = weight->layers[i % each].source;
		bytes += sources[i].precision == ORK_PRECISION_INT4 ? values / 2
								    : values * npu.weight_bytes;
	}
	for (size_t i = 0; decodes && i < count; i++)
		freed += ggml.nbytes(&weights[i]->tensor);
	if (homes_have_room(bytes, freed, err))
		ret = ork_linear_pack(npu.context, sources, total, &threads, layers, err);
	for (size_t i = 0; !ret && i < total; i++) {
		weights[i / each]->layers[i % each].layer = layers[i];
		report_layer(layers[i]);
	}
	for (size_t i = 0; ret && i < count; i++)
		drop_layers(weights[i]);
	free(layers);
	free(sources);
	return ret;
}

static uint64_t replace(struct weight *weight)
{
	uint64_t bytes = MIN(weight->home->needed, ggml.nbytes(&weight->tensor));

	weight->home->needed -= bytes;
	return bytes;
}

static void set_expanded(struct weight *weight, bool expands)
{
	free(weight->expanded);
	weight->expanded = expands ? new_matrices(weight) : NULL;
	for (int64_t i = 0; expands && i < matrices_of(weight); i++)
		source_for_run(&weight->expanded[i], &weight->tensor, i);
}

/* False if one of several has an infinity, so that each must be tried alone. */
static bool pack(struct weight **weights, size_t count, bool decodes, struct cpu *cpu)
{
	int64_t start = ggml.time_us();
	struct ork_error err;
	int ret = make_layers(weights, count, decodes, cpu, &err);
	bool no_room = ret == -ENOMEM || ret == -ENOSPC;

	if (ret == -EDOM && count > 1)
		return false;
	if (!ret)
		report_taken(count, ggml.time_us() - start);
	else if (!is_refusal(ret))
		weights_lose_npu(err.message);
	for (size_t i = 0; i < count && npu.context; i++) {
		/* Expanding reads the file's pages, whose room the CPU's own layout may have. */
		set_expanded(weights[i], no_room && !weights[i]->repacked.buffer);
		if (ret && !weights[i]->retry_us)
			report_left(&weights[i]->tensor, weights[i]->expanded, err.message);
		weights[i]->retry_us = ret ? ggml.time_us() + REFUSAL_US : 0;
		weights[i]->replaced = !ret && decodes ? replace(weights[i]) : 0;
	}
	return true;
}

static void choose_layers(struct batch *batch, struct weight **weights)
{
	struct batch rest = { .count = 0 };
	bool expands;

	for (size_t i = 0; i < batch->count; i++)
		if (weights[i]->expanded)
			rest.nodes[rest.count++] = batch->nodes[i];
	expands = rest.count && npu.context && cost_favours_expanding(&rest);
	for (size_t i = 0; i < batch->count; i++)
		batch->layers[i] = weights[i]->layers ?: expands ? weights[i]->expanded : NULL;
}

void weights_pack(struct batch *batch, bool decodes, struct cpu *cpu)
{
	struct weight *weights[MAX_BATCH], *stale[MAX_BATCH];
	size_t count = batch->count, stale_count = 0;

	for (size_t i = 0; i < count; i++)
		weights[i] = weight_of(batch->nodes[i]->src[0]);
	for (size_t i = 0; i < count; i++) {
		uint64_t old = weights[i]->version;

		if (weights[i]->retry_us > ggml.time_us())
			continue;
		weights[i]->version = version_of(weights[i], cpu);
		if (weights[i]->version != old)
			drop_layers(weights[i]);
		if (!weights[i]->layers)
			stale[stale_count++] = weights[i];
	}
	if (stale_count && !pack(stale, stale_count, decodes, cpu))
		for (size_t i = 0; i < stale_count && npu.context; i++)
			pack(&stale[i], 1, decodes, cpu);
	choose_layers(batch, weights);
}

/* The CPU takes its own layouts only beside an input that it knows to be in its memory. */
static bool cpu_multiplies(const struct ggml_tensor *node, struct ggml_tensor *weight)
{
	struct ggml_tensor trial = *node, input = *node->src[1];

	input.buffer = NULL;
	trial.src[0] = weight;
	trial.src[1] = &input;
	return ggml.cpu->iface.supports_op(ggml.cpu, &trial);
}

static void make_repacked(struct weight *weight, const struct ggml_tensor *node)
{
	ggml_backend_buffer_type_t *(*get_types)(ggml_backend_dev_t) =
		cpu_function("ggml_backend_dev_get_extra_bufts");
	ggml_backend_buffer_type_t *type = get_types ? get_types(ggml.cpu) : NULL;
	struct ggml_tensor *copy = &weight->repacked;
	ggml_backend_buffer_t buffer = NULL;
	/* Until the weight has its layers, it may yet have to be expanded for want of room. */
	uint64_t to_come =
		weight->layers ? 0 : 2 * ggml.backend_buffer_get_size(weight->home->buffer);
	struct ork_error err;

	weight->repack_retry_us = ggml.time_us() + REFUSAL_US;
	*copy = weight->tensor;
	copy->data = NULL;
	for (; !buffer && type && *type; type++) {
		copy->buffer = ggml.backend_buft_alloc_buffer(*type, 0);
		/* The copy takes the place of the file's pages, if those all fit. */
		if (cpu_multiplies(node, copy) && homes_have_room(to_come, 0, &err))
			buffer = ggml.backend_buft_alloc_buffer(
				*type, ggml.backend_buft_get_alloc_size(*type, copy));
		ggml.backend_buffer_free(copy->buffer);
	}
	copy->buffer = NULL;
	if (buffer &&
	    !ggml.backend_tensor_alloc(buffer, copy, ggml.backend_buffer_get_base(buffer)))
		replace(weight);
}

/* Only Q4_0 decodes much faster so. A hash at each use would cost more than that gains. */
struct ggml_tensor *weight_repacked(const struct ggml_tensor *node)
{
	const struct ggml_tensor *tensor = node->src[0];
	struct weight *weight;

	if (tensor->type != GGML_TYPE_Q4_0 || tensor->view_src || home_of(tensor)->file < 0)
		return NULL;
	weight = weight_of(tensor);
	if (!weight->repacked.buffer && !weight->expanded &&
	    weight->repack_retry_us <= ggml.time_us())
		make_repacked(weight, node);
	if (!weight->repacked.buffer || !cpu_multiplies(node, &weight->repacked))
		return NULL;
	if (weight->repacked_version != weight->home->version)
		ggml.backend_tensor_set(&weight->repacked, tensor->data, 0, ggml.nbytes(tensor));
	weight->repacked_version = weight->home->version;
	return &weight->repacked;
}
