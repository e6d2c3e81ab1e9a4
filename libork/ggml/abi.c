// SPDX-License-Identifier: MIT
/* Finds the program's ggml, and measures its CPU backend's objects to learn their layout. */
#include <dlfcn.h>

#include "backend.h"

/* What ggml keeps in front of each tensor. */
#define OBJECT_BYTES 32
#define AT(type, member) (offsetof(struct ggml_##type, member) / sizeof(void *))

struct ggml ggml;

static const struct layout layouts[] = {
#ifdef FIT_GGML
	{ GGML_BACKEND_API_VERSION, AT(backend, iface.graph_compute), AT(backend, device),
	  AT(backend_buffer, buft), AT(backend_buffer_type, iface.is_host),
	  AT(backend_buffer_type, device) },
#endif
	{ 2, 11, 15, 9, 5, 6 }, /* from 0.9.4 */
	{ 2, 13, 17, 11, 5, 6 }, /* from 0.11.1 */
	{ 3, 13, 17, 14, 7, 8 }, /* from 1.0.0 */
};

static int find_word(const void *object, const void *value)
{
	int index = 0;

	while (index < ABI_WORDS && WORD(object, index) != value)
		index++;
	return index;
}

static bool has_our_graphs(void)
{
	struct ggml_context *context = ggml.init((struct ggml_init_params){ .mem_size = 1 << 20 });
	struct ggml_tensor *a = ggml.new_tensor_2d(context, GGML_TYPE_F16, 3, 5);
	struct ggml_tensor *c = ggml.mul_mat(context, a, a);
	struct ggml_cgraph *graph = ggml.new_graph(context);
	bool same;

	ggml.build_forward_expand(graph, c);
	same = ggml.tensor_overhead() == sizeof(*a) + OBJECT_BYTES && a->ne[1] == 5 &&
	       a->nb[1] == 6 && a->data == a + 1 && c->src[1] == a && graph->n_nodes == 1 &&
	       graph->nodes[0] == c;
	ggml.free(context);
	return same;
}

static bool find_layout(struct ork_error *err)
{
	ggml_backend_buffer_type_t type = ggml.backend_cpu_buffer_type();
	ggml_backend_buffer_t buffer = ggml.backend_buft_alloc_buffer(type, 0);
	ggml_backend_t backend = checked(ggml.backend_dev_init(ggml.cpu, NULL));
	ggml_backend_reg_t reg = ggml.backend_dev_backend_reg(ggml.cpu);
	int device_at = find_word(backend, ggml.cpu), type_at = find_word(buffer, type);
	const struct layout *found = NULL;

	for (const struct layout *it = layouts; !found && it < layouts + ARRAY_SIZE(layouts); it++)
		if (it->api_version == reg->api_version && it->backend_device == device_at &&
		    it->buffer_type == type_at && WORD(backend, it->backend_compute) &&
		    WORD(type, it->type_is_host) && !WORD(type, it->type_device) &&
		    !WORD(type, it->type_device + 1))
			found = it;
	ggml.backend_free(backend);
	ggml.backend_buffer_free(buffer);
	if (!found || ggml.cpu->reg != reg || !has_our_graphs())
		return fail(
			err,
			"ggml %s has a layout that this backend does not know; fit it to the program's source with 'make ggml GGML=DIR'",
			ggml.version());
	ggml.layout = *found;
	return true;
}

bool abi_bind(const void *caller, struct ork_error *err)
{
	Dl_info info;
	void *library =
		dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;

	if (ggml.init && ggml.init != dlsym(library, "ggml_init"))
		return fail(err, "another copy of ggml in this process has it");
#define BIND(name, symbol)                         \
	if (!(ggml.name = dlsym(library, symbol))) \
		return fail(err, "the program's ggml lacks " symbol "; it takes 0.9.4 or later");
#define BIND_GGML(result, name, ...) BIND(name, "ggml_" #name)
#define BIND_GGUF(result, name, ...) BIND(name, #name)
	GGML_FUNCTIONS(BIND_GGML)
	GGUF_FUNCTIONS(BIND_GGUF)
	/* The flag came with this function, between two of ggml's version numbers. */
	ggml.marks_work = dlsym(library, "ggml_build_forward_select");
	ggml.cpu = ggml.backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
	if (!ggml.cpu)
		return fail(err, "the program must load ggml's CPU backend first");
	return find_layout(err);
}
