/* SPDX-License-Identifier: MIT */
/* The parts of the backend. Each calls only those above it. docs/llama.md has the design. */
#ifndef ORK_GGML_BACKEND_H
#define ORK_GGML_BACKEND_H

#include <errno.h>
#include <ork/fusion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "abi.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define SECOND_US 1000000LL
#define MAX_BATCH 8
/* How many nodes ahead we look for others to run with one. */
#define WINDOW 48
/* The fewest that are a prompt, for attention and for GGML_ORK_DECODE=cpu, as for a GPU in ggml. */
#define PROMPT_TOKENS 32

#define fail(err, ...) (snprintf((err)->message, sizeof((err)->message), __VA_ARGS__), false)

/* ggml aborts when a small allocation fails, and its callbacks have no way to do otherwise. */
static inline void *checked(void *allocation)
{
	if (!allocation)
		abort();
	return allocation;
}

/* libork has no room, or will not take this data or shape, though the NPU is well. */
static inline bool is_refusal(int code)
{
	return code == -EDOM || code == -EINVAL || code == -E2BIG || code == -ENOMEM ||
	       code == -ENOSPC;
}

static inline bool is_op(const struct ggml_tensor *node, const char *name)
{
	return !strcmp(ggml.op_name(node->op), name);
}

/* It computes nothing. */
static inline bool is_view(const struct ggml_tensor *node)
{
	return !node->op ||
	       (node->view_src && (is_op(node, "RESHAPE") || is_op(node, "VIEW") ||
				   is_op(node, "PERMUTE") || is_op(node, "TRANSPOSE")));
}

static inline bool is_wanted(const struct ggml_tensor *node)
{
	return (!ggml.marks_work || node->flags & FLAG_COMPUTE) && ggml.nelements(node);
}

/* @b may be NULL. */
static inline bool overlap(const struct ggml_tensor *a, const struct ggml_tensor *b)
{
	return b && (uintptr_t)a->data < (uintptr_t)b->data + ggml.nbytes(b) &&
	       (uintptr_t)b->data < (uintptr_t)a->data + ggml.nbytes(a);
}

static inline void *slice_of(const struct ggml_tensor *tensor, int64_t i2, int64_t i3)
{
	return (char *)tensor->data + i2 * tensor->nb[2] + i3 * tensor->nb[3];
}

/* The rows of a matmul's input that each of its matrices meets, or that choose their experts. */
static inline int64_t tokens_of(const struct ggml_tensor *node)
{
	const struct ggml_tensor *weight = node->src[0];

	return node->src[2] ? node->ne[2]
			    : node->ne[1] * (node->ne[2] / weight->ne[2]) *
				      (node->ne[3] / weight->ne[3]);
}

/* Q6_K is just above this. */
static inline bool is_narrow(double bytes, double values)
{
	return 8 * bytes < 6.5 * values;
}

#define DECODE_ON_NPU 1
#define DECODE_ON_CPU 2

extern struct npu {
	struct ork_context *context; /* NULL for a while after a failure */
	int decode; /* 0 goes by the cost */
	uint32_t precision, weight_bytes;
	bool int4; /* is asked for; what does not suit it has @precision */
	bool has_run;
	bool failing; /* no job has passed since one failed */
} npu;

/* abi.c fills in `ggml`, from the library that @caller lies in. */
bool abi_bind(const void *caller, struct ork_error *err);

/* report.c. Notes are warnings, since llama.cpp hides a library's plain information. */
#define say(format, ...) ggml.log_internal(GGML_LOG_LEVEL_WARN, "ork: " format "\n", ##__VA_ARGS__)
/* After these two the program goes on without the NPU, unless the user has forbidden that. */
void report_no_npu(const char *reason);
void report_failure(const char *reason);
void report_no_int4(const char *reason);
void report_taken(size_t count, int64_t microseconds);
void report_layer(const struct ork_linear *layer);
/* It has no copy. If it @expands, the NPU still multiplies it for a long prompt. */
void report_left(const struct ggml_tensor *weight, bool expands, const char *reason);
void report_run(const struct ork_report *report);
/* These come at the end of each graph, and at the beginning and end of each backend instance. */
void report_graph(void);
void report_open(void);
void report_close(void);

/* npu.c. Its lock guards `npu`, all homes and weights, and what report.c counts. */
#define LOCKED(...) (npu_lock(), __VA_ARGS__, npu_unlock())
bool npu_open(struct ork_error *err);
void npu_lock(void);
void npu_unlock(void);
/* Whether there is a context. It tries for a new one when that is due. */
bool npu_ready(void);
/* Ends the context, whose layers must be gone. */
void npu_lose(const char *reason);

/* cpu.c: a private instance of the program's CPU backend, whose threads also serve libork. */
struct cpu *cpu_create(void);
void cpu_destroy(struct cpu *cpu);
void cpu_set_threads(struct cpu *cpu, int count);
void cpu_set_abort(struct cpu *cpu, ggml_abort_callback callback, void *data);
void *cpu_function(const char *name);
/* An ork_threads' parallel_for, with a struct cpu for its pool. What is queued goes first. */
void cpu_for(void *pool, size_t count, void (*work)(void *arg, size_t i), void *arg);
void cpu_begin(struct cpu *cpu, const struct ggml_cgraph *graph);
/* @weight, if not NULL, stands in for the node's first source. */
void cpu_queue(struct cpu *cpu, struct ggml_tensor *node, struct ggml_tensor *weight);
/* Computes what is queued. False if the graph has failed, or was aborted. */
bool cpu_flush(struct cpu *cpu);
enum ggml_status cpu_end(struct cpu *cpu);

/* home.c: a home is one of our buffers, and keeps the weights that lie in it. */
extern struct home {
	ggml_backend_buffer_t buffer;
	void (*free_buffer)(ggml_backend_buffer_t buffer); /* the CPU's */
	int file; /* what it maps read-only, or -1 */
	uint64_t version; /* of the file */
	int64_t modified;
	uint64_t needed; /* the file's bytes that the CPU reads for each token */
	enum {
		UNCALIBRATED,
		CALIBRATED,
		CALIBRATION_REFUSED
	} calibration; /* for int4 */
	void *weights; /* a tree */
	struct home *next;
} * homes;
void home_add(ggml_backend_buffer_t buffer);
struct home *home_remove(ggml_backend_buffer_t buffer);
/* NULL unless @tensor is among the weights that the program has given us. */
struct home *home_of(const struct ggml_tensor *tensor);
bool homes_hold_weights(void);
void homes_look_at_files(void);
/* Whether a copy of @bytes fits, if it spares the CPU reading @freed bytes of the files. */
bool homes_have_room(uint64_t bytes, uint64_t freed, struct ork_error *err);

/* imatrix.c */
struct pass;
void imatrix_open(void);
/* Settles which homes are calibrated, before the graph is packed. False if it refuses any. */
bool imatrix_judge(const struct pass *pass);
/* The sum of the squares of each of a @matrix's inputs, or NULL if it is not to be int4. */
const float *imatrix_sums(const struct home *home, const struct ggml_tensor *weight,
			  int64_t matrix);

/* source.c. Each describes @weight's @i-th matrix, and neither of the two may then move. */
struct matrix {
	struct ork_linear *layer; /* or else a run expands @source as it goes */
	struct ork_linear_source source;
	const struct ggml_tensor *weight;
	const char *data;
};
void source_for_copy(struct matrix *matrix, const struct home *home,
		     const struct ggml_tensor *weight, int64_t i);
void source_for_run(struct matrix *matrix, const struct ggml_tensor *weight, int64_t i);
/* The enum ork_float that libork has a loop of its own for, or 0. */
uint32_t source_fast_format(const struct ggml_tensor *weight);

/* weight.c: the copies of weights, which are only caches. */
struct batch { /* matmuls on one input, like Q, K and V, which make one run */
	const struct ggml_tensor *nodes[MAX_BATCH];
	const struct matrix *layers[MAX_BATCH]; /* all of the weight's; NULL leaves it to the CPU */
	int places[MAX_BATCH]; /* in the graph */
	size_t count;
};
void weights_free(struct home *home);
/* Of the homes whose calibration was refused. */
void weights_drop_refused(void);
void weights_lose_npu(const char *reason);
bool weight_is_new(const struct ggml_tensor *tensor);
/*
 * Brings the NPU's copies up to date. It @decodes from them too, so they replace the weights. One
 * that has no room is expanded for this batch alone, if that beats the CPU.
 */
void weights_pack(struct batch *batch, bool decodes, struct cpu *cpu);
/* A copy of the node's weight in the CPU's own layout, or NULL. */
struct ggml_tensor *weight_repacked(const struct ggml_tensor *node);

/* One graph on its way through the table of operations. */
struct pass {
	struct cpu *cpu;
	struct ggml_cgraph *graph;
	void **results; /* for each node, where its result is if it was computed early */
	struct angles *angles; /* a list */
	bool narrow; /* its weights have so few bits that the CPU decodes */
};

/* cost.c */
bool cost_is_narrow(const struct ggml_cgraph *graph);
/* Whether the NPU beats the CPU on a batch, were its input of that many @tokens. */
bool cost_favours_npu(const struct pass *pass, const struct batch *batch, int64_t tokens);
/* Whether it does so on a batch as it is, with no copies of its weights. */
bool cost_favours_expanding(const struct batch *batch);
/* For a prompt. It reads the mask. */
bool cost_favours_attention(const struct ggml_tensor *node);

/* matmul.c. An operation gives the node at @at a result, or queues it for the CPU. */
void matmul_run(struct pass *pass, int at);
/*
 * Its steps, which need the lock. The first takes the node at @at, if it is a matmul that suits the
 * NPU, and its siblings up to where an operand may change.
 */
bool matmul_collect(const struct pass *pass, int at, struct batch *batch);
bool matmul_pays(const struct pass *pass, const struct batch *batch);
/* Has the CPU catch up, without the lock. False if the graph has failed, or there is no NPU. */
bool matmul_ready(struct pass *pass);
void matmul_pack(struct pass *pass, struct batch *batch);
/* For a node with one matrix and a contiguous input. False if the NPU does not have its weight. */
bool matmul_op(const struct batch *batch, size_t i, struct ork_linear_op *op);
/* Takes note of how a run of libork's has ended. */
bool matmul_passed(int code, const struct ork_report *report, const struct ork_error *err);

/* readers.c */
/* Whether nothing can see the node's result but so many other nodes. */
bool is_private(const struct pass *pass, const struct ggml_tensor *node, size_t readers);
/* The place of the node that alone sees the result of the one at @at, or -1. */
int sole_reader(const struct pass *pass, int at);
/* By the nodes from @from up to @to. @tensor may be NULL. */
bool is_written_between(const struct pass *pass, const struct ggml_tensor *tensor, int from,
			int to);

/* rope.c. The table for a node that is run at @at, once the CPU's queue is flushed. */
const float *rope_angles(struct pass *pass, const struct ggml_tensor *rope, int at);
void rope_forget(struct pass *pass);

/* chain.c */
#define MAX_CHAIN 16
struct chain { /* nodes, each of which is the sole reader of the one before */
	int places[MAX_CHAIN];
	size_t count;
	const float *bias;
	struct ork_fusion fusion; /* but for the table of @rope */
	const struct ggml_tensor *rope;
	void *store; /* where the last node copies to, if it does */
};
enum reach {
	TO_BIAS,
	TO_ACTIVATION,
	TO_RESIDUAL,
	TO_STORE
};
/* From the matmul at @at, for a run at @from. The CPU must have caught up. */
void chain_after(const struct pass *pass, int from, int at, enum reach reach, struct chain *chain);
/* False unless the node at @at is a norm that libork can do. */
bool chain_of_norm(const struct pass *pass, int at, struct chain *chain);
/* Of a node whose description is one of these two, or else none. */
enum ork_activation activation_of(const struct ggml_tensor *node, const char *silu,
				  const char *gelu);

/* fusion.c: MUL_MAT, RMS_NORM and NORM */
void fusion_run(struct pass *pass, int at);

/* attention.c */
void attention_run(struct pass *pass, int at);

/* graph.c */
enum ggml_status graph_compute(struct cpu *cpu, struct ggml_cgraph *graph);

/* selftest.c. The versions of ggml that our own tests cover pass at once. */
bool selftest(ggml_backend_dev_t device, struct ork_error *err);

#endif /* ORK_GGML_BACKEND_H */
