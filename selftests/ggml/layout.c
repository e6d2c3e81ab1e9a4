// SPDX-License-Identifier: MIT
/* Prints what the backend takes ggml's types to be. Built with FIT_GGML, it prints the truth. */
#include "../../libork/ggml/abi.c" /* NOLINT(bugprone-suspicious-include): for its table */

#define VALUE(name) printf(#name " %ld\n", (long)(name))
#define MEMBER(type, name)                                                       \
	printf(#type "." #name " %zu %zu\n", offsetof(struct ggml_##type, name), \
	       sizeof(__typeof__(((struct ggml_##type *)0)->name)))

#ifdef FIT_GGML
#define HAS_TYPE(type, name, ...)                                                                \
	_Static_assert(__builtin_types_compatible_p(__typeof__(((struct ggml_##type *)0)->name), \
						    __VA_ARGS__),                                \
		       #name)
#define IS_WORD(type, name, index) _Static_assert(AT(type, name) == (index), #name)

/* What the backend stores as bare words, or calls through them. */
IS_WORD(backend, guid, BACKEND_GUID);
IS_WORD(backend, iface.get_name, BACKEND_NAME);
IS_WORD(backend, iface.free, BACKEND_FREE);
IS_WORD(backend_buffer_type, iface.get_name, TYPE_NAME);
IS_WORD(backend_buffer_type, iface.alloc_buffer, TYPE_ALLOC);
IS_WORD(backend_buffer, iface.free_buffer, BUFFER_FREE);
HAS_TYPE(backend, iface.free, void (*)(ggml_backend_t));
HAS_TYPE(backend, iface.graph_compute, enum ggml_status (*)(ggml_backend_t, struct ggml_cgraph *));
HAS_TYPE(backend_buffer_type, iface.alloc_buffer,
	 ggml_backend_buffer_t (*)(ggml_backend_buffer_type_t, size_t));
HAS_TYPE(backend_buffer, iface.free_buffer, void (*)(ggml_backend_buffer_t));
_Static_assert(sizeof(struct ggml_backend) <= sizeof(void *[ABI_WORDS]), "backend");
#endif

static void print_constants(void)
{
	VALUE(GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
	VALUE(GGML_BACKEND_BUFFER_USAGE_COMPUTE);
	VALUE(GGML_BACKEND_DEVICE_TYPE_CPU);
	VALUE(GGML_BACKEND_DEVICE_TYPE_GPU);
	VALUE(GGML_LOG_LEVEL_WARN);
	VALUE(GGML_OP_NONE);
	VALUE(GGML_PREC_F32);
	VALUE(GGML_STATUS_SUCCESS);
	VALUE(GGML_TENSOR_FLAG_OUTPUT);
	VALUE(GGML_TENSOR_FLAG_PARAM);
	VALUE(GGML_TYPE_F32);
	VALUE(GGML_TYPE_F16);
	VALUE(GGML_TYPE_Q4_0);
	VALUE(GGML_TYPE_Q4_K);
	VALUE(GGML_TYPE_Q6_K);
	VALUE(sizeof(struct gguf_init_params));
	VALUE(offsetof(struct gguf_init_params, ctx));
	VALUE(GGML_TYPE_I64);
	VALUE(GGML_ROPE_TYPE_NEOX);
	VALUE(sizeof(struct ggml_tensor));
	VALUE(sizeof(struct ggml_init_params));
	VALUE(sizeof(struct ggml_backend_reg));
	VALUE(sizeof(struct ggml_backend_device));
}

static void print_members(void)
{
	MEMBER(tensor, type), MEMBER(tensor, buffer), MEMBER(tensor, ne), MEMBER(tensor, nb);
	MEMBER(tensor, op), MEMBER(tensor, op_params), MEMBER(tensor, flags), MEMBER(tensor, src);
	MEMBER(tensor, view_src), MEMBER(tensor, data), MEMBER(tensor, name);
	MEMBER(init_params, mem_size), MEMBER(init_params, no_alloc);
	MEMBER(cgraph, n_nodes), MEMBER(cgraph, nodes), MEMBER(cgraph, use_counts);
	MEMBER(cgraph, visited_hash_set);
	MEMBER(hash_set, size), MEMBER(hash_set, used), MEMBER(hash_set, keys);
	MEMBER(type_traits, blck_size), MEMBER(type_traits, type_size);
	MEMBER(type_traits, to_float);
	MEMBER(type_traits, is_quantized);
	MEMBER(threadpool_params, cpumask);
	MEMBER(backend_dev_props, name), MEMBER(backend_dev_props, description);
	MEMBER(backend_dev_props, type);
	MEMBER(backend_reg, api_version), MEMBER(backend_reg, iface.get_name);
	MEMBER(backend_reg, iface.get_device_count), MEMBER(backend_reg, iface.get_device);
	MEMBER(backend_reg, iface.get_proc_address);
	MEMBER(backend_device, iface.get_name), MEMBER(backend_device, iface.get_description);
	MEMBER(backend_device, iface.get_type), MEMBER(backend_device, iface.get_props);
	MEMBER(backend_device, iface.init_backend), MEMBER(backend_device, iface.get_buffer_type);
	MEMBER(backend_device, iface.buffer_from_host_ptr);
	MEMBER(backend_device, iface.supports_op), MEMBER(backend_device, iface.supports_buft);
	MEMBER(backend_device, iface.offload_op), MEMBER(backend_device, reg);
}

int main(void)
{
	print_constants();
	print_members();
	/* A fitted table begins with one more row, which must repeat a known one. */
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		const struct layout *it = &layouts[i];

		printf("layout %d %d %d %d %d %d\n", it->api_version, it->backend_compute,
		       it->backend_device, it->buffer_type, it->type_is_host, it->type_device);
	}
	return 0;
}
