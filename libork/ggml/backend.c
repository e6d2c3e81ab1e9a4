// SPDX-License-Identifier: MIT
/*
 * The plug-in as ggml sees it: a GPU that has the CPU's memory and the CPU's operations. So a
 * program's own switches for GPUs choose what we get, and its weights stay as on the CPU.
 */
#include "backend.h"

ggml_backend_reg_t ggml_backend_init(void);

static struct ggml_backend_device device;
static void *type_words[ABI_WORDS];
#define BUFFER_TYPE ((ggml_backend_buffer_type_t)type_words)

static const char *name_of(void *object)
{
	return "ORK";
}

static void instance_free(struct cpu *cpu)
{
	cpu_destroy(cpu);
	LOCKED(report_close());
}

static ggml_backend_t device_init(ggml_backend_dev_t self, const char *params)
{
	static uint8_t guid[16] = { 0x6f, 0x72, 0x6b, 0x5e, 0x91, 0x3c, 0x47, 0xd2,
				    0xa8, 0x0b, 0x35, 0x88, 0xe4, 0x1f, 0x7a, 0xc6 };
	struct cpu *cpu = cpu_create();

	WORD(cpu, BACKEND_GUID) = guid;
	WORD(cpu, BACKEND_NAME) = name_of;
	WORD(cpu, BACKEND_FREE) = instance_free;
	WORD(cpu, ggml.layout.backend_compute) = graph_compute;
	WORD(cpu, ggml.layout.backend_device) = self;
	LOCKED(report_open());
	return (ggml_backend_t)cpu;
}

static void buffer_free(ggml_backend_buffer_t buffer)
{
	struct home *home;

	LOCKED(home = home_remove(buffer), weights_free(home));
	if (home->free_buffer)
		home->free_buffer(buffer);
	free(home);
}

/* Our buffers are the CPU's, with our type, and our destructor: the only notice of their end. */
static ggml_backend_buffer_t adopt(ggml_backend_buffer_t buffer)
{
	if (!buffer)
		return NULL;
	LOCKED(home_add(buffer));
	WORD(buffer, BUFFER_FREE) = buffer_free;
	WORD(buffer, ggml.layout.buffer_type) = BUFFER_TYPE;
	return buffer;
}

static ggml_backend_buffer_t type_alloc(ggml_backend_buffer_type_t self, size_t size)
{
	return adopt(ggml.backend_buft_alloc_buffer(ggml.backend_cpu_buffer_type(), size));
}

static ggml_backend_buffer_t device_wrap(ggml_backend_dev_t self, void *memory, size_t size,
					 size_t largest)
{
	return adopt(ggml.backend_cpu_buffer_from_ptr(memory, size));
}

static const char *device_description(ggml_backend_dev_t self)
{
	return "RK3588 NPU";
}

static enum ggml_backend_dev_type device_type(ggml_backend_dev_t self)
{
	return GGML_BACKEND_DEVICE_TYPE_GPU;
}

static void device_properties(ggml_backend_dev_t self, struct ggml_backend_dev_props *props)
{
	ggml.cpu->iface.get_props(ggml.cpu, props);
	props->name = name_of(self);
	props->description = device_description(self);
	props->type = device_type(self);
}

static ggml_backend_buffer_type_t device_buffer_type(ggml_backend_dev_t self)
{
	return BUFFER_TYPE;
}

static bool device_supports_type(ggml_backend_dev_t self, ggml_backend_buffer_type_t type)
{
	return type == BUFFER_TYPE;
}

/* We take no weight that the program put elsewhere, but this shows if it put them all there. */
static bool device_offloads(ggml_backend_dev_t self, const struct ggml_tensor *op)
{
	npu_lock();
	if (op->src[0] && op->src[0]->data && !homes_hold_weights())
		report_no_npu("the program gave it no layer; set -ngl all, or n_gpu_layers=-1");
	npu_unlock();
	return false;
}

static size_t reg_device_count(ggml_backend_reg_t self)
{
	return self == device.reg;
}

static ggml_backend_dev_t reg_device(ggml_backend_reg_t self, size_t index)
{
	return &device;
}

static void *reg_function(ggml_backend_reg_t self, const char *name)
{
	if (!strcmp(name, "ggml_backend_set_n_threads"))
		return cpu_set_threads;
	return strcmp(name, "ggml_backend_set_abort_callback") ? NULL : cpu_set_abort;
}

static void describe(struct ggml_backend_reg *reg)
{
	*reg = (struct ggml_backend_reg){
		.api_version = ggml.layout.api_version,
		.iface = { .get_name = (void *)name_of,
			   .get_device_count = reg_device_count,
			   .get_device = reg_device,
			   .get_proc_address = reg_function },
	};
	device = *ggml.cpu;
	device.reg = reg;
	device.iface.get_name = (void *)name_of;
	device.iface.get_description = device_description;
	device.iface.get_type = device_type;
	device.iface.get_props = device_properties;
	device.iface.init_backend = device_init;
	device.iface.get_buffer_type = device_buffer_type;
	device.iface.buffer_from_host_ptr = device_wrap;
	device.iface.supports_buft = device_supports_type;
	device.iface.offload_op = device_offloads;

	memcpy(type_words, ggml.backend_cpu_buffer_type(),
	       ggml.layout.type_device * sizeof(void *));
	type_words[TYPE_NAME] = name_of;
	type_words[TYPE_ALLOC] = type_alloc;
	/* llama.cpp fits the context to the memory only by what is not the host's. */
	type_words[ggml.layout.type_is_host] = NULL;
	type_words[ggml.layout.type_device] = &device;
}

ggml_backend_reg_t ggml_backend_init(void)
{
	static struct ggml_backend_reg reg, again;
	struct ork_error err;

	if (abi_bind(__builtin_return_address(0), &err) && (npu.weight_bytes || npu_open(&err))) {
		/* A second load has no device, which older versions would list twice. */
		if (again.api_version)
			return &again;
		describe(&reg);
		if (selftest(&device, &err)) {
			again = reg;
			LOCKED(imatrix_open());
			return &reg;
		}
	}
	report_no_npu(err.message);
	return NULL;
}
