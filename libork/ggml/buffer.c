// SPDX-License-Identifier: MIT
#include "buffer.h"

#include <pthread.h>
#include <sys/mman.h>

#include "npu.h"
#include "repack.h"
#include "tally.h"
#include "weight.h"

/* The most weights that are reserved together. */
#define MAX_SIBLINGS 8

struct slot {
	struct ggml_tensor *tensor;
	struct weight *weight; /* once its room is reserved, or refused */
	bool npu_only; /* the store lacks its bytes */
	ggml_backend_buffer_t repacked;
	struct slot *next;
};

struct store {
	/* Room for every tensor. A page takes memory only once it is written. */
	void *memory;
	/* The same as a buffer of the CPU's, which the tensors that the CPU needs are moved to. */
	ggml_backend_buffer_t host;
	pthread_mutex_t restore_lock;
	struct slot *slots;
};

static void free_buffer(ggml_backend_buffer_t buffer)
{
	struct store *store = buffer->context;

	for (struct slot *slot = store->slots, *next; slot; slot = next) {
		next = slot->next;
		ggml_backend_buffer_free(slot->repacked);
		free(slot);
	}
	ggml_backend_buffer_free(store->host);
	munmap(store->memory, buffer->size);
	free(store);
}

static void *get_base(ggml_backend_buffer_t buffer)
{
	return ((struct store *)buffer->context)->memory;
}

static enum ggml_status init_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor)
{
	struct store *store = buffer->context;
	struct slot *slot;

	if (tensor->view_src || buffer->usage == GGML_BACKEND_BUFFER_USAGE_COMPUTE)
		return GGML_STATUS_SUCCESS;
	slot = malloc(sizeof(*slot));
	if (!slot)
		return GGML_STATUS_ALLOC_FAILED;
	*slot = (struct slot){ .tensor = tensor, .next = store->slots };
	store->slots = slot;
	return GGML_STATUS_SUCCESS;
}

static struct slot *find_slot(const struct store *store, const struct ggml_tensor *tensor)
{
	struct slot *slot = store->slots;

	while (slot && slot->tensor != (tensor->view_src ?: tensor))
		slot = slot->next;
	return slot;
}

/*
 * No graph exists yet, so GGUF's names must tell which weights may share an input: those that
 * begin alike, as in blk.3.attn_ or blk.3.ffn_, and have the same K.
 */
static bool are_siblings(const struct ggml_tensor *a, const struct ggml_tensor *b)
{
	const char *end = strchr(a->name, '_');

	return end && !strncmp(a->name, b->name, end - a->name + 1) && a->ne[0] == b->ne[0] &&
	       weight_matrices(a) == weight_matrices(b);
}

/* A vector is more likely a norm's, which the CPU must get back as it was. */
static bool is_packed_on_load(const struct ggml_tensor *tensor)
{
	return weight_suits(tensor) && !ggml_is_vector(tensor);
}

/* Leaves memory for the weights still to come, each in the smaller of its two forms. */
static void reserve_with_siblings(struct store *store, struct slot *first)
{
	const struct ggml_tensor *tensors[MAX_SIBLINGS] = { first->tensor };
	uint64_t spare = npu.cpu_decodes ? ggml_nbytes(first->tensor) : 0;
	struct slot *slots[MAX_SIBLINGS] = { first };
	size_t count = 1;

	for (struct slot *slot = store->slots; slot; slot = slot->next) {
		const struct ggml_tensor *tensor = slot->tensor;
		bool sibling;

		if (slot == first || slot->weight || !is_packed_on_load(tensor) ||
		    weight_find(tensor))
			continue;
		sibling = count < MAX_SIBLINGS && are_siblings(first->tensor, tensor);
		if (sibling) {
			slots[count] = slot;
			tensors[count++] = tensor;
		}
		if (npu.cpu_decodes)
			spare += ggml_nbytes(tensor);
		else if (!sibling)
			spare += MIN(ggml_nbytes(tensor), weight_bytes(tensor));
	}
	weight_reserve(tensors, count, spare);
	for (size_t i = 0; i < count; i++)
		slots[i]->weight = weight_find(tensors[i]);
}

/* From here on ggml takes it for one of the CPU's tensors, and has no reason to copy it. */
static void give_to_cpu(ggml_backend_buffer_t buffer, struct slot *slot, const void *data)
{
	struct store *store = buffer->context;
	struct ggml_tensor *tensor = slot->tensor;

	if (slot->weight)
		slot->repacked = repack_move(tensor);
	if (slot->repacked)
		weight_move(slot->weight, tensor->data);
	else
		tensor->buffer = store->host;
	ggml_backend_buffer_set_usage(tensor->buffer, buffer->usage);
	ggml_backend_tensor_set(tensor, data, 0, ggml_nbytes(tensor));
}

static void load(ggml_backend_buffer_t buffer, struct slot *slot, const void *data)
{
	if (!slot->weight && buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS &&
	    is_packed_on_load(slot->tensor))
		reserve_with_siblings(buffer->context, slot);
	if (slot->weight)
		weight_fill(slot->weight, data);
	slot->npu_only = slot->weight && slot->weight->layers && !npu.cpu_decodes;
	if (!slot->npu_only)
		give_to_cpu(buffer, slot, data);
}

/* The tensor's place in the store, with its bytes there. */
static char *bytes_of(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor)
{
	struct store *store = buffer->context;
	struct slot *slot = find_slot(store, tensor);
	struct ork_error err;

	pthread_mutex_lock(&store->restore_lock);
	if (slot && slot->npu_only) {
		say("the program reads '%s' back from the NPU, and gets it rounded; "
		    "GGML_ORK_DECODE=cpu keeps the original",
		    slot->tensor->name);
		if (weight_restore(slot->weight, slot->tensor->data, &err))
			GGML_ABORT("ork: %s", err.message);
		slot->npu_only = false;
	}
	pthread_mutex_unlock(&store->restore_lock);
	return tensor->data;
}

static char *bytes_to_change(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor)
{
	char *bytes = bytes_of(buffer, tensor);
	struct weight *weight = weight_find(tensor->view_src ?: tensor);

	if (weight)
		weight_outdate(weight);
	return bytes;
}

static void set_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, const void *data,
		       size_t offset, size_t size)
{
	struct slot *slot = find_slot(buffer->context, tensor);

	if (slot && slot->tensor == tensor && size == ggml_nbytes(tensor))
		load(buffer, slot, data);
	else
		memcpy(bytes_to_change(buffer, tensor) + offset, data, size);
}

static void memset_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, uint8_t value,
			  size_t offset, size_t size)
{
	memset(bytes_to_change(buffer, tensor) + offset, value, size);
}

static void get_tensor(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor, void *data,
		       size_t offset, size_t size)
{
	memcpy(data, bytes_of(buffer, tensor) + offset, size);
}

static void clear(ggml_backend_buffer_t buffer, uint8_t value)
{
	struct store *store = buffer->context;

	memset(store->memory, value, buffer->size);
	for (struct slot *slot = store->slots; slot; slot = slot->next) {
		struct weight *weight = weight_find(slot->tensor);

		slot->npu_only = false;
		if (weight)
			weight_outdate(weight);
		if (slot->repacked)
			ggml_backend_buffer_clear(slot->repacked, value);
	}
}

static ggml_backend_buffer_t alloc_buffer(ggml_backend_buffer_type_t type, size_t size)
{
	static const struct ggml_backend_buffer_i interface = {
		.free_buffer = free_buffer,
		.get_base = get_base,
		.init_tensor = init_tensor,
		.memset_tensor = memset_tensor,
		.set_tensor = set_tensor,
		.get_tensor = get_tensor,
		.clear = clear,
	};
	struct store *store = calloc(1, sizeof(*store));

	if (!store)
		return NULL;
	store->memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (store->memory == MAP_FAILED) {
		free(store);
		return NULL;
	}
	store->host = ggml_backend_cpu_buffer_from_ptr(store->memory, size);
	pthread_mutex_init(&store->restore_lock, NULL);
	return ggml_backend_buffer_init(type, interface, store, size);
}

static const char *get_name(__attribute__((unused)) ggml_backend_buffer_type_t type)
{
	return "ORK";
}

static size_t get_alignment(__attribute__((unused)) ggml_backend_buffer_type_t type)
{
	return ggml_backend_buft_get_alignment(ggml_backend_cpu_buffer_type());
}

const struct ggml_backend_buffer_type_i buffer_type_interface = {
	.get_name = get_name,
	.alloc_buffer = alloc_buffer,
	.get_alignment = get_alignment,
};
