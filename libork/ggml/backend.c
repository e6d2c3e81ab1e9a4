// SPDX-License-Identifier: MIT
/* The plug-in as ggml sees it: its entry point, its device and its backend instances. */
#include "buffer.h"
#include "claim.h"
#include "npu.h"
#include "stream.h"
#include "tally.h"

#define NAME "ORK"
#define DESCRIPTION "RK3588 NPU"
#define UNUSED __attribute__((unused))

ggml_backend_reg_t ggml_backend_init(void);

static struct ggml_backend_reg reg;
/*
 * ggml takes weights' buffers from the registered device, and activations' buffers from an
 * instance's device. So instances get a twin that names host memory, and no result is copied.
 */
static struct ggml_backend_device device, twin;
static struct ggml_backend_buffer_type buffer_type;

static const char *backend_name(UNUSED ggml_backend_t backend)
{
	return NAME;
}

static void backend_free(ggml_backend_t backend)
{
	stream_destroy(backend->context);
	free(backend);
	tally_close();
}

static enum ggml_status backend_compute(ggml_backend_t backend, struct ggml_cgraph *graph)
{
	struct ork_error err;

	if (!stream_compute(backend->context, graph, &err))
		return GGML_STATUS_SUCCESS;
	say_error("%s", err.message);
	return GGML_STATUS_FAILED;
}

static void backend_set_threads(ggml_backend_t backend, int count)
{
	stream_set_threads(backend->context, count);
}

static ggml_backend_t device_init(UNUSED ggml_backend_dev_t self, UNUSED const char *params)
{
	static ggml_guid guid = { 0x6f, 0x72, 0x6b, 0x5e, 0x91, 0x3c, 0x47, 0xd2,
				  0xa8, 0x0b, 0x35, 0x88, 0xe4, 0x1f, 0x7a, 0xc6 };
	ggml_backend_t backend = malloc(sizeof(*backend));

	if (!backend)
		return NULL;
	*backend = (struct ggml_backend){
		.guid = &guid,
		.iface = { .get_name = backend_name,
			   .free = backend_free,
			   .graph_compute = backend_compute },
		.device = &twin,
		.context = stream_create(),
	};
	if (!backend->context) {
		free(backend);
		return NULL;
	}
	claim_precedence(&device);
	tally_open();
	return backend;
}

static const char *device_name(UNUSED ggml_backend_dev_t self)
{
	return NAME;
}

static const char *device_description(UNUSED ggml_backend_dev_t self)
{
	return DESCRIPTION;
}

/* It has none of its own. */
static void device_memory(UNUSED ggml_backend_dev_t self, size_t *available, size_t *total)
{
	*available = 0;
	*total = 0;
}

/* As a GPU it would be given the KV cache too. */
static enum ggml_backend_dev_type device_type(UNUSED ggml_backend_dev_t self)
{
	return GGML_BACKEND_DEVICE_TYPE_ACCEL;
}

static void device_properties(ggml_backend_dev_t self, struct ggml_backend_dev_props *properties)
{
	*properties = (struct ggml_backend_dev_props){ .name = NAME,
						       .description = DESCRIPTION,
						       .type = device_type(self) };
}

static ggml_backend_buffer_type_t device_buffer_type(ggml_backend_dev_t self)
{
	return self == &twin ? ggml_backend_cpu_buffer_type() : &buffer_type;
}

static const char *reg_name(UNUSED ggml_backend_reg_t self)
{
	return NAME;
}

static size_t reg_device_count(UNUSED ggml_backend_reg_t self)
{
	return 1;
}

static ggml_backend_dev_t reg_device(UNUSED ggml_backend_reg_t self, UNUSED size_t index)
{
	return &device;
}

static void *reg_function(UNUSED ggml_backend_reg_t self, const char *name)
{
	return strcmp(name, "ggml_backend_set_n_threads") ? NULL : backend_set_threads;
}

/* ggml changes its structures without changing its API version. It may append "-dirty". */
static bool is_our_ggml(void)
{
	const char *version = ggml_version();

	return strcspn(version, "-") == strlen(BUILT_FOR_GGML) &&
	       !strncmp(version, BUILT_FOR_GGML, strlen(BUILT_FOR_GGML));
}

ggml_backend_reg_t ggml_backend_init(void)
{
	struct ork_error err;

	if (!is_our_ggml()) {
		say_error("not using the NPU: this backend was built for ggml %s, and the program "
			  "has ggml %s; run 'make ggml' with the program's own source",
			  BUILT_FOR_GGML, ggml_version());
		return NULL;
	}
	if (npu_open(&err)) {
		say_error("not using the NPU: %s", err.message);
		return NULL;
	}
	reg = (struct ggml_backend_reg){
		.api_version = GGML_BACKEND_API_VERSION,
		.iface = { .get_name = reg_name,
			   .get_device_count = reg_device_count,
			   .get_device = reg_device,
			   .get_proc_address = reg_function },
	};
	device = (struct ggml_backend_device){
		.iface = { .get_name = device_name,
			   .get_description = device_description,
			   .get_memory = device_memory,
			   .get_type = device_type,
			   .get_props = device_properties,
			   .init_backend = device_init,
			   .get_buffer_type = device_buffer_type,
			   .supports_op = claim_op,
			   .supports_buft = claim_buffer_type },
		.reg = &reg,
	};
	twin = device;
	buffer_type = (struct ggml_backend_buffer_type){ .iface = buffer_type_interface,
							 .device = &device };
	return &reg;
}
