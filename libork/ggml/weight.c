// SPDX-License-Identifier: MIT
#include "weight.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <sys/sysinfo.h>

#include "floats.h"
#include "npu.h"
#include "tally.h"

/* The part of all memory that weights leave alone, for the KV cache and the rest of the system. */
#define HEADROOM_DIVISOR 8

/* A ggml buffer that weights came in. */
struct home {
	ggml_backend_buffer_t buffer;
	void (*free_buffer)(ggml_backend_buffer_t buffer);
	struct weight *weights;
	struct home *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct home *homes;
/* Every home's weights, by address and layout. */
static void *tree;
static uint64_t last_serial;
/* Counts the homes freed, so that a trail can tell that its weight is still there. */
static uint64_t era;

bool weight_suits(const struct ggml_tensor *tensor)
{
	return floats_readable(tensor) && !ggml_is_empty(tensor) &&
	       tensor->ne[0] <= ORK_LINEAR_MAX_K && tensor->ne[1] <= INT32_MAX;
}

uint64_t weight_bytes(const struct ggml_tensor *tensor)
{
	return ggml_nelements(tensor) * (npu.precision == ORK_PRECISION_FP16 ? 2 : 1);
}

static int compare(const void *left, const void *right)
{
	const struct ggml_tensor *a = left, *b = right;

	if (a->data != b->data)
		return (uintptr_t)a->data < (uintptr_t)b->data ? -1 : 1;
	if (a->type != b->type)
		return a->type < b->type ? -1 : 1;
	return memcmp(a->ne, b->ne, sizeof(a->ne)) ?: memcmp(a->nb, b->nb, sizeof(a->nb));
}

static struct weight *find(const struct ggml_tensor *tensor)
{
	struct weight **found = tfind(tensor, &tree, compare);

	return found ? *found : NULL;
}

struct weight *weight_find(const struct ggml_tensor *tensor)
{
	struct weight *weight;

	pthread_mutex_lock(&lock);
	weight = find(tensor);
	pthread_mutex_unlock(&lock);
	return weight;
}

/* ggml aborts when a small allocation fails, and its callbacks have no way to do otherwise. */
static void *checked(void *allocation)
{
	GGML_ASSERT(allocation && "out of memory");
	return allocation;
}

static struct weight *create(const struct ggml_tensor *tensor)
{
	struct weight *weight = checked(calloc(1, sizeof(*weight)));

	weight->tensor = *tensor;
	return weight;
}

static void destroy_layers(struct weight *weight)
{
	for (int64_t i = 0; weight->layers && i < weight_matrices(&weight->tensor); i++)
		ork_linear_destroy(weight->layers[i]);
	free(weight->layers);
	weight->layers = NULL;
	weight->serial = 0;
}

static struct home **link_to_home(ggml_backend_buffer_t buffer)
{
	struct home **link = &homes;

	while (*link && (*link)->buffer != buffer)
		link = &(*link)->next;
	return link;
}

static void free_home(ggml_backend_buffer_t buffer)
{
	struct home **link, *home;

	pthread_mutex_lock(&lock);
	link = link_to_home(buffer);
	home = *link;
	*link = home->next;
	for (struct weight *weight = home->weights, *next; weight; weight = next) {
		next = weight->next;
		tdelete(weight, &tree, compare);
		destroy_layers(weight);
		free(weight);
	}
	era++;
	pthread_mutex_unlock(&lock);

	if (home->free_buffer)
		home->free_buffer(buffer);
	free(home);
}

/* ggml tells nobody when another backend's buffer goes, so this steps into its destructor. */
static struct home *home_of(ggml_backend_buffer_t buffer)
{
	struct home **link = link_to_home(buffer);

	if (!*link) {
		*link = checked(calloc(1, sizeof(**link)));
		(*link)->buffer = buffer;
		(*link)->free_buffer = buffer->iface.free_buffer;
		buffer->iface.free_buffer = free_home;
	}
	return *link;
}

static struct ork_linear_source source_of(const struct ggml_tensor *tensor)
{
	return (struct ork_linear_source){ .precision = npu.precision,
					   .k = tensor->ne[0],
					   .n = tensor->ne[1] };
}

/* In one call, since layers must share a buffer to share a submit. */
static int create_layers(struct weight **weights, size_t count, struct ork_error *err)
{
	struct ork_linear_source *sources;
	struct ork_linear **layers;
	size_t total = 0;
	int ret;

	for (size_t i = 0; i < count; i++)
		total += weight_matrices(&weights[i]->tensor);
	sources = checked(calloc(total, sizeof(*sources)));
	layers = checked(calloc(total, sizeof(struct ork_linear *)));
	for (size_t i = 0, at = 0; i < count; i++) {
		for (int64_t j = 0; j < weight_matrices(&weights[i]->tensor); j++)
			sources[at++] = source_of(&weights[i]->tensor);
	}
	ret = ork_linear_pack(npu.context, sources, total, NULL, layers, err);
	for (size_t i = 0, at = 0; !ret && i < count; i++) {
		size_t matrices = weight_matrices(&weights[i]->tensor);
		size_t bytes = matrices * sizeof(struct ork_linear *);

		weights[i]->layers = memcpy(checked(malloc(bytes)), layers + at, bytes);
		at += matrices;
	}
	free(layers);
	free(sources);
	return ret;
}

/* The NPU's memory is pinned, so the kernel would sooner kill the program than refuse it. */
static int check_memory(uint64_t bytes, struct ork_error *err)
{
	FILE *file = fopen("/proc/meminfo", "re");
	uint64_t total = 0, available = 0;
	char line[128];

	if (!file)
		return npu_fail(err, -errno, "cannot read /proc/meminfo: %s", strerror(errno));
	while (fgets(line, sizeof(line), file)) {
		if (!strncmp(line, "MemTotal:", 9))
			total = strtoull(line + 9, NULL, 10) << 10;
		if (!strncmp(line, "MemAvailable:", 13))
			available = strtoull(line + 13, NULL, 10) << 10;
	}
	fclose(file);
	bytes += total / HEADROOM_DIVISOR;
	if (bytes > available)
		return npu_fail(err, -ENOMEM,
				"too little free memory: %zu MiB, and with the rest of the model "
				"and a margin it takes %zu",
				(size_t)(available >> 20), (size_t)(bytes >> 20));
	return 0;
}

static int check_readable(ggml_backend_buffer_t buffer, struct ork_error *err)
{
	ggml_backend_dev_t device = buffer->buft->device;

	if (ggml_backend_buffer_is_host(buffer) || !device ||
	    ggml_backend_dev_type(device) != GGML_BACKEND_DEVICE_TYPE_CPU)
		return 0;
	return npu_fail(err, -ENOTSUP,
			"the program has rearranged it for the CPU, in %s; use an F16 model",
			ggml_backend_buffer_name(buffer));
}

static ggml_backend_buffer_t buffer_of(const struct ggml_tensor *tensor)
{
	return (tensor->view_src ?: tensor)->buffer;
}

static struct weight *reserve(const struct ggml_tensor *const *tensors, size_t count,
			      uint64_t spare)
{
	struct weight **weights = checked(calloc(count, sizeof(struct weight *))), *first;
	struct home *home = home_of(buffer_of(tensors[0]));
	struct ork_error err;

	for (size_t i = 0; i < count; i++) {
		weights[i] = create(tensors[i]);
		weights[i]->home = home;
		weights[i]->next = home->weights;
		home->weights = weights[i];
		checked(tsearch(weights[i], &tree, compare));
		spare += weight_bytes(tensors[i]);
	}
	if (check_readable(home->buffer, &err) || check_memory(spare, &err) ||
	    create_layers(weights, count, &err)) {
		for (size_t i = 0; i < count; i++)
			tally_left(tensors[i], err.message);
	}
	first = weights[0];
	free(weights);
	return first;
}

struct weight *weight_reserve(const struct ggml_tensor *const *tensors, size_t count,
			      uint64_t spare)
{
	struct weight *weight;

	pthread_mutex_lock(&lock);
	weight = find(tensors[0]) ?: reserve(tensors, count, spare);
	pthread_mutex_unlock(&lock);
	return weight;
}

struct matrix {
	const struct ggml_tensor *tensor;
	const void *data;
	int64_t first_row;
};

static int read_rows(void *user, uint32_t first, uint32_t count, float *rows)
{
	const struct matrix *matrix = user;

	floats_read(matrix->tensor, matrix->data, matrix->first_row + first, count, rows);
	return 0;
}

/* On every core: a model is loaded before the program says how many threads it wants. */
static int fill(struct weight *weight, const void *data, struct ork_error *err)
{
	struct matrix matrix = { .tensor = &weight->tensor, .data = data };
	struct ork_linear_source source = source_of(&weight->tensor);
	int cores = get_nprocs();
	struct ork_threads threads = npu_threads(&cores);
	int64_t start = ggml_time_us();
	uint64_t bytes = 0;

	source.read = read_rows;
	source.user = &matrix;
	for (int64_t i = 0; i < weight_matrices(&weight->tensor); i++) {
		struct ork_linear_info info;

		matrix.first_row = i * source.n;
		if (ork_linear_repack(weight->layers[i], &source, &threads, err))
			return err->code;
		ork_linear_describe(weight->layers[i], &info);
		bytes += info.resident_bytes;
	}
	weight->serial = ++last_serial;
	if (weight->home)
		tally_taken(bytes, ggml_time_us() - start);
	return 0;
}

void weight_fill(struct weight *weight, const void *data)
{
	struct ork_error err;

	pthread_mutex_lock(&lock);
	if (weight->layers && fill(weight, data, &err)) {
		destroy_layers(weight);
		tally_left(&weight->tensor, err.message);
	}
	pthread_mutex_unlock(&lock);
}

void weight_outdate(struct weight *weight)
{
	pthread_mutex_lock(&lock);
	weight->serial = 0;
	pthread_mutex_unlock(&lock);
}

void weight_move(struct weight *weight, void *data)
{
	pthread_mutex_lock(&lock);
	tdelete(weight, &tree, compare);
	weight->tensor.data = data;
	checked(tsearch(weight, &tree, compare));
	pthread_mutex_unlock(&lock);
}

int weight_restore(const struct weight *weight, void *data, struct ork_error *err)
{
	const struct ggml_tensor *tensor = &weight->tensor;
	int64_t k = tensor->ne[0], n = tensor->ne[1];
	float *row = checked(calloc(2 * k, sizeof(*row))), *importance = row + k;
	int ret = 0;

	for (int64_t i = 0; i < k; i++)
		importance[i] = 1;
	for (int64_t i = 0; !ret && i < ggml_nrows(tensor); i++) {
		ret = ork_linear_unpack(weight->layers[i / n], i % n, 1, row, err);
		if (!ret)
			ggml_quantize_chunk(
				tensor->type, row, (char *)data + i * tensor->nb[1], 0, 1, k,
				ggml_quantize_requires_imatrix(tensor->type) ? importance : NULL);
	}
	free(row);
	return ret;
}

/* All of a home at once, so that what was taken is said once. */
static int get_resident(const struct ggml_tensor *tensor, struct weight **weight,
			struct ork_error *err)
{
	*weight = find(tensor) ?: reserve(&tensor, 1, 0);
	if (!(*weight)->layers)
		return npu_fail(err, -ENOSPC, "the weight '%s' is not on the NPU", tensor->name);
	if ((*weight)->serial)
		return 0;
	for (struct weight *other = (*weight)->home->weights; other; other = other->next) {
		if (other->layers && !other->serial && fill(other, other->tensor.data, err))
			return err->code;
	}
	return 0;
}

static int get_passing(const struct ggml_tensor *tensor, struct weight **weight,
		       struct ork_error *err)
{
	*weight = create(tensor);
	if (!create_layers(weight, 1, err) && !fill(*weight, tensor->data, err))
		return 0;
	weight_put(*weight);
	return err->code;
}

int weight_get(const struct ggml_tensor *tensor, struct weight **weight, struct ork_error *err)
{
	ggml_backend_buffer_t buffer = buffer_of(tensor);
	int ret;

	pthread_mutex_lock(&lock);
	if (buffer && buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS)
		ret = get_resident(tensor, weight, err);
	else
		ret = get_passing(tensor, weight, err);
	pthread_mutex_unlock(&lock);
	return ret;
}

void weight_put(struct weight *weight)
{
	if (weight->home)
		return;
	destroy_layers(weight);
	free(weight);
}

void weight_note_use(struct trail *trail, struct weight *weight, const struct ggml_tensor *input)
{
	pthread_mutex_lock(&lock);
	if (trail->weight && trail->era == era) {
		struct weight *last = trail->weight;
		bool shared = input == trail->input && weight != last &&
			      weight->home == last->home &&
			      weight->tensor.ne[0] == last->tensor.ne[0] &&
			      weight_matrices(&weight->tensor) == 1;

		last->follower = shared ? weight : NULL;
	}
	*trail = (struct trail){ weight->home ? weight : NULL, input, era };
	pthread_mutex_unlock(&lock);
}

const struct weight *weight_follower(const struct weight *weight)
{
	const struct weight *follower;

	pthread_mutex_lock(&lock);
	follower = weight->follower && weight->follower->serial ? weight->follower : NULL;
	pthread_mutex_unlock(&lock);
	return follower;
}
