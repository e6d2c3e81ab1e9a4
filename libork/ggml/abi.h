/* SPDX-License-Identifier: MIT */
/*
 * All that the backend knows of ggml. One build serves every layout that abi.c lists. With
 * FIT_GGML the types come from one source's own headers, which then also check the prototypes.
 */
#ifndef ORK_GGML_ABI_H
#define ORK_GGML_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* clang-format off */
#ifdef FIT_GGML
#include <ggml-backend-impl.h>
#include <ggml-cpu.h>
#include <ggml-impl.h>
#include <gguf.h>
#else
typedef struct ggml_backend *ggml_backend_t;
typedef struct ggml_backend_buffer *ggml_backend_buffer_t;
typedef struct ggml_backend_buffer_type *ggml_backend_buffer_type_t;
typedef struct ggml_backend_device *ggml_backend_dev_t;
typedef struct ggml_backend_reg *ggml_backend_reg_t;
struct ggml_context;
struct gguf_context;
typedef bool (*ggml_abort_callback)(void *data);

enum ggml_backend_buffer_usage {
	GGML_BACKEND_BUFFER_USAGE_WEIGHTS = 1, GGML_BACKEND_BUFFER_USAGE_COMPUTE
};
enum ggml_backend_dev_type { GGML_BACKEND_DEVICE_TYPE_CPU, GGML_BACKEND_DEVICE_TYPE_GPU };
enum ggml_log_level { GGML_LOG_LEVEL_WARN = 3 };
enum ggml_op { GGML_OP_NONE }; /* the others differ between versions, so they go by name */
enum ggml_prec { GGML_PREC_F32 = 10 };
enum ggml_status { GGML_STATUS_SUCCESS };
enum ggml_tensor_flag { GGML_TENSOR_FLAG_OUTPUT = 2, GGML_TENSOR_FLAG_PARAM = 4 };
enum ggml_type { GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_Q4_0, GGML_TYPE_Q4_K = 12,
		 GGML_TYPE_Q6_K = 14, GGML_TYPE_I64 = 27 };
#define GGML_ROPE_TYPE_NEOX 2

struct ggml_tensor {
	enum ggml_type type;
	ggml_backend_buffer_t buffer;
	int64_t ne[4]; /* the dimensions, from the innermost */
	size_t nb[4]; /* their strides, in bytes */
	enum ggml_op op;
	int32_t op_params[16], flags;
	struct ggml_tensor *src[10], *view_src;
	size_t view_offs;
	void *data;
	char name[64];
	void *unused[2];
};

struct gguf_init_params {
	bool no_alloc;
	struct ggml_context **ctx;
};

struct ggml_init_params {
	size_t mem_size;
	void *mem_buffer;
	bool no_alloc;
};

struct ggml_hash_set {
	size_t size;
	uint32_t *used; /* a bit for each key */
	struct ggml_tensor **keys;
};

/* The next four are only the beginnings of ggml's. */
struct ggml_cgraph {
	int size, n_nodes, n_leafs;
	struct ggml_tensor **nodes, **unused[3];
	int32_t *use_counts;
	struct ggml_hash_set visited_hash_set;
};

struct ggml_type_traits {
	const char *type_name;
	int64_t blck_size, unused;
	size_t type_size;
	bool is_quantized;
	void (*to_float)(const void *from, float *to, int64_t count);
};

struct ggml_threadpool_params {
	bool cpumask[512];
};

struct ggml_backend_dev_props {
	const char *name, *description;
	size_t memory_free, memory_total;
	enum ggml_backend_dev_type type;
};

struct ggml_backend_reg {
	int api_version;
	struct {
		const char *(*get_name)(ggml_backend_reg_t self);
		size_t (*get_device_count)(ggml_backend_reg_t self);
		ggml_backend_dev_t (*get_device)(ggml_backend_reg_t self, size_t index);
		void *(*get_proc_address)(ggml_backend_reg_t self, const char *name);
	} iface;
	void *context;
};

struct ggml_backend_device {
	struct {
		const char *(*get_name)(ggml_backend_dev_t self);
		const char *(*get_description)(ggml_backend_dev_t self);
		void *get_memory;
		enum ggml_backend_dev_type (*get_type)(ggml_backend_dev_t self);
		void (*get_props)(ggml_backend_dev_t self, struct ggml_backend_dev_props *props);
		ggml_backend_t (*init_backend)(ggml_backend_dev_t self, const char *params);
		ggml_backend_buffer_type_t (*get_buffer_type)(ggml_backend_dev_t self);
		void *get_host_buffer_type;
		ggml_backend_buffer_t (*buffer_from_host_ptr)(ggml_backend_dev_t self, void *memory,
							      size_t size, size_t largest);
		bool (*supports_op)(ggml_backend_dev_t self, const struct ggml_tensor *op);
		bool (*supports_buft)(ggml_backend_dev_t self, ggml_backend_buffer_type_t type);
		bool (*offload_op)(ggml_backend_dev_t self, const struct ggml_tensor *op);
		void *unused[3];
	} iface;
	ggml_backend_reg_t reg;
	void *context;
};
#endif /* FIT_GGML */

/* Older versions lack these: the flag of a node to compute, and the rank of 8 bits' precision. */
#define FLAG_COMPUTE 16
#define PRECISION_Q8 30
/* Among the parameters of ROPE. Older versions leave the last 0. */
enum { ROPE_WIDTH = 1, ROPE_MODE, ROPE_OFFSET = 15 };
/* Room for the whole of a structure of which we know only the beginning. */
#define WHOLE(type) union { type known; char bytes[1024]; }

/* Backends, buffers and buffer types are arrays of words to us, since their tables grow. */
#define ABI_WORDS 40
#define WORD(object, index) (((void **)(object))[index])
enum { BACKEND_GUID, BACKEND_NAME, BACKEND_FREE };
enum { TYPE_NAME, TYPE_ALLOC };
enum { BUFFER_FREE };

struct layout {
	int api_version, backend_compute, backend_device, buffer_type, type_is_host, type_device;
};

#define GGML_FUNCTIONS(X) \
	X(ggml_backend_buffer_t, backend_alloc_ctx_tensors, struct ggml_context *, ggml_backend_t) \
	X(void, backend_buffer_free, ggml_backend_buffer_t) \
	X(void *, backend_buffer_get_base, ggml_backend_buffer_t) \
	X(size_t, backend_buffer_get_size, ggml_backend_buffer_t) \
	X(enum ggml_backend_buffer_usage, backend_buffer_get_usage, ggml_backend_buffer_t) \
	X(void, backend_buffer_set_usage, ggml_backend_buffer_t, enum ggml_backend_buffer_usage) \
	X(ggml_backend_buffer_t, backend_buft_alloc_buffer, ggml_backend_buffer_type_t, size_t) \
	X(size_t, backend_buft_get_alloc_size, ggml_backend_buffer_type_t, const struct ggml_tensor *) \
	X(ggml_backend_buffer_t, backend_cpu_buffer_from_ptr, void *, size_t) \
	X(ggml_backend_buffer_type_t, backend_cpu_buffer_type, void) \
	X(ggml_backend_reg_t, backend_dev_backend_reg, ggml_backend_dev_t) \
	X(ggml_backend_dev_t, backend_dev_by_type, enum ggml_backend_dev_type) \
	X(ggml_backend_t, backend_dev_init, ggml_backend_dev_t, const char *) \
	X(void, backend_free, ggml_backend_t) \
	X(enum ggml_status, backend_graph_compute, ggml_backend_t, struct ggml_cgraph *) \
	X(enum ggml_status, backend_tensor_alloc, ggml_backend_buffer_t, struct ggml_tensor *, void *) \
	X(void, backend_tensor_set, struct ggml_tensor *, const void *, size_t, size_t) \
	X(void, build_forward_expand, struct ggml_cgraph *, struct ggml_tensor *) \
	X(struct ggml_tensor *, custom_4d, struct ggml_context *, enum ggml_type, int64_t, int64_t, \
	  int64_t, int64_t, struct ggml_tensor **, int, \
	  void (*)(struct ggml_tensor *, int, int, void *), int, void *) \
	X(void, free, struct ggml_context *) \
	X(struct ggml_tensor *, get_first_tensor, const struct ggml_context *) \
	X(struct ggml_tensor *, get_next_tensor, const struct ggml_context *, struct ggml_tensor *) \
	X(const struct ggml_type_traits *, get_type_traits, enum ggml_type) \
	X(struct ggml_context *, init, struct ggml_init_params) \
	X(bool, is_contiguous, const struct ggml_tensor *) \
	X(void, log_internal, enum ggml_log_level, const char *, ...) \
	X(struct ggml_tensor *, mul_mat, struct ggml_context *, struct ggml_tensor *, struct ggml_tensor *) \
	X(size_t, nbytes, const struct ggml_tensor *) \
	X(int64_t, nelements, const struct ggml_tensor *) \
	X(struct ggml_cgraph *, new_graph, struct ggml_context *) \
	X(struct ggml_tensor *, new_tensor_2d, struct ggml_context *, enum ggml_type, int64_t, int64_t) \
	X(const char *, op_desc, const struct ggml_tensor *) \
	X(const char *, op_name, enum ggml_op) \
	X(size_t, tensor_overhead, void) \
	X(void, threadpool_params_init, struct ggml_threadpool_params *, int) \
	X(int64_t, time_us, void) \
	X(const char *, version, void)

#define X(result, name, ...) result ggml_##name(__VA_ARGS__);
GGML_FUNCTIONS(X) /* NOLINT(readability-redundant-declaration) */
#undef X

#define GGUF_FUNCTIONS(X) \
	X(void, gguf_free, struct gguf_context *) \
	X(struct gguf_context *, gguf_init_from_file, const char *, struct gguf_init_params)

#define X(result, name, ...) result name(__VA_ARGS__);
GGUF_FUNCTIONS(X) /* NOLINT(readability-redundant-declaration) */
#undef X

/* Not left to the dynamic linker, since Python's packages each keep their ggml private. */
extern struct ggml {
#define X(result, name, ...) __typeof__(ggml_##name) *(name);
	GGML_FUNCTIONS(X)
#undef X
#define X(result, name, ...) __typeof__(name) *(name);
	GGUF_FUNCTIONS(X)
#undef X
	bool marks_work; /* it sets FLAG_COMPUTE */
	struct layout layout;
	ggml_backend_dev_t cpu;
} ggml;
/* clang-format on */

#endif /* ORK_GGML_ABI_H */
