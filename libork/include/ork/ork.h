/* SPDX-License-Identifier: MIT */
/*
 * The matmul layer: C[M][N] = A[M][K] x B[K][N] on the NPU, for any M, K and N
 * from 1 up, on values that the caller has quantised. For floats in and out, see
 * <ork/linear.h>. A return of 0 means that every task wrote its output, and that
 * the result passed its check. Threads may share a context and its weights. In
 * the child of a fork(), inherited objects fail with -ECHILD, and can be destroyed.
 *
 * Zero every structure before filling it in: zero is each field's default.
 */
#ifndef ORK_ORK_H
#define ORK_ORK_H

#include <stddef.h>
#include <stdint.h>

#include "error.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ORK_MAX_CORES 3

struct ork_buffer;
struct ork_device;
struct ork_task;

struct ork_context;
struct ork_plan;
struct ork_run;
struct ork_weight;

const char *ork_version(void);

enum ork_type {
	ORK_I8 = 0, /* int8_t inputs, int32_t C */
	ORK_F16 = 1, /* IEEE binary16 inputs, float C */
	ORK_I4 = 2, /* inputs of -8 to 7, one in each int8_t; int32_t C */
};

enum ork_check {
	ORK_CHECK_AUTO = 0, /* every run */
	ORK_CHECK_ALWAYS = 1,
	ORK_CHECK_NEVER = 2,
};

/* The first miss or failed check is an error: no rerun, no step down, no memo. */
#define ORK_OPTION_NO_RECOVERY (1U << 0)
/* int4 starts at the batched form, not at the unpadded one. */
#define ORK_OPTION_BATCH_FORM (1U << 1)
/* No native or panel form runs. */
#define ORK_OPTION_BASIC_FORMS (1U << 3)

struct ork_options {
	uint32_t flags; /* ORK_OPTION_* */
	uint32_t cores; /* the most to use; 0 is all */
	uint32_t check; /* enum ork_check */
	/* To map a board's envelope: each program's rows and columns. 0 plans them. */
	uint32_t tile_rows;
	uint32_t tile_columns;
	uint32_t reserved[11];
};

/* The caller's threads. libork starts none, and no result depends on their number. */
struct ork_threads {
	/* Calls work(arg, i) for each i below @count, in any order, and returns after the last. */
	void (*parallel_for)(void *pool, size_t count, void (*work)(void *arg, size_t i),
			     void *arg);
	void *pool;
};

/* Opens the device; see ork_device_open() for the errors. @options may be NULL. */
int ork_context_create(const struct ork_options *options, struct ork_context **context,
		       struct ork_error *err);
/* Also frees the context's weights, and ends the runs that nobody waited for. */
void ork_context_destroy(struct ork_context *context);
/* For the runs that start from now on. */
int ork_context_configure(struct ork_context *context, const struct ork_options *options,
			  struct ork_error *err);
/* For <ork/chain.h>. The context keeps owning it. */
struct ork_device *ork_context_device(const struct ork_context *context);

/* In an entry's flags: the board runs this enum ork_form badly, whatever the shape. */
#define ORK_MEMO_AVOIDS(form) (1U << (16 + (form)))

/* Where libork has fallen back on this board. K and N are 0 if it holds for every shape. */
struct ork_memo_entry {
	uint32_t k; /* of one slice */
	uint32_t n; /* with padding */
	uint32_t min_rows; /* the entry holds for this range of M, or of 2M in w4a8 */
	uint32_t max_rows;
	uint32_t rung; /* where runs start: 0 is unpadded, 1 to 4 batched from wide to safe */
	uint32_t pad;
	uint32_t flags; /* ORK_MEMO_AVOIDS(), or 0 */
	uint32_t reserved;
};

/* Copies up to @capacity entries, and returns how many there are. */
size_t ork_context_memo(struct ork_context *context, struct ork_memo_entry *entries,
			size_t capacity);

/* A weight matrix in the caller's memory. Packing copies it. */
struct ork_weight_source {
	uint32_t type; /* enum ork_type */
	uint32_t k;
	uint32_t n;
	uint32_t group; /* rows of B that share a scale, a multiple of 32; 0 is all */
	const void *data;
	/* B[k][n] is data[k * k_stride + n * n_stride]. Both 0 is dense [K][N]. */
	ptrdiff_t k_stride;
	ptrdiff_t n_stride;
	const float *scales; /* [groups][N], kept and saved with the weight; or NULL */
	/* The threads to pack it with, or NULL. A run uses its own. */
	__extension__ union {
		uint64_t reserved[4];
		const struct ork_threads *threads;
	};
};

struct ork_weight_info {
	uint32_t type;
	uint32_t k;
	uint32_t n;
	uint32_t group;
	uint32_t k_slice; /* the most K in one program */
	uint32_t space; /* where it lives, or its first part does */
	uint64_t resident_bytes;
	uint64_t saved_bytes;
	const float *scales; /* the weight's copy, or NULL */
	uint64_t reserved[4];
};

/* The bytes that more weights may take, by the system's free memory and this process's cgroups. */
uint64_t ork_memory_room(void);

/*
 * Fails, harming nothing, with -ENOSPC when every address space is full, and with -ENOMEM beyond
 * ork_memory_room().
 */
int ork_weight_pack(struct ork_context *context, const struct ork_weight_source *source,
		    struct ork_weight **weight, struct ork_error *err);
/* New values of the same type and shape, for a weight that no run is using. */
int ork_weight_repack(struct ork_weight *weight, const struct ork_weight_source *source,
		      struct ork_error *err);
/* A run that still uses the weight keeps it until the run ends. */
void ork_weight_destroy(struct ork_weight *weight);
void ork_weight_describe(const struct ork_weight *weight, struct ork_weight_info *info);
/* The values again, as dense [K][N]. */
void ork_weight_unpack(const struct ork_weight *weight, void *data);

/* The version of the saved-weight format that this library writes. */
#define ORK_SAVED_VERSION 1
#define ORK_SAVED_HEADER_BYTES 32

/* Writes saved_bytes to @saved, or fails with -ENOBUFS. */
int ork_weight_save(const struct ork_weight *weight, void *saved, size_t capacity,
		    struct ork_error *err);
/* Fails with -EBADMSG for damaged data. @saved needs no alignment. */
int ork_weight_load(struct ork_context *context, const void *saved, size_t size,
		    struct ork_weight **weight, struct ork_error *err);
/* The same, with @threads, which may be NULL. */
int ork_weight_load_with(struct ork_context *context, const void *saved, size_t size,
			 const struct ork_threads *threads, struct ork_weight **weight,
			 struct ork_error *err);

/* These four need no device. */

/* What packing @source would give. Its data may be NULL, which leaves out k_slice. */
int ork_source_describe(const struct ork_weight_source *source, struct ork_weight_info *info,
			struct ork_error *err);
/* The same bytes as packing and then saving. */
int ork_source_save(const struct ork_weight_source *source, void *saved, size_t capacity,
		    struct ork_error *err);
/* Verifies saved data. The info has no scales. */
int ork_saved_describe(const void *saved, size_t size, struct ork_weight_info *info,
		       struct ork_error *err);
int ork_saved_unpack(const void *saved, size_t size, void *data, struct ork_error *err);

/* A holds full-range int8 values, for an int4 weight. */
#define ORK_OP_W4A8 (1U << 0)
/*
 * C is float: the sum, over the groups in ascending order, of
 * (integer sum * a_scale) * b_scale.
 */
#define ORK_OP_SCALED (1U << 1)

/* One matmul. */
struct ork_op {
	const struct ork_weight *weight;
	uint32_t m;
	uint32_t flags; /* ORK_OP_* */
	const void *a;
	void *c;
	size_t a_stride; /* elements from row to row; 0 is dense */
	size_t c_stride;
	const float *a_scales; /* [M][groups]; NULL is all 1 */
	const float *b_scales; /* [groups][N]; NULL is the weight's, or else all 1 */
	/*
	 * The device buffers that A and C lie in, if any, to spare the copies.
	 * An A that the NPU cannot read in place is copied. A C that it cannot
	 * write in place is an error, since the CPU may not write it either.
	 */
	const struct ork_buffer *a_buffer;
	const struct ork_buffer *c_buffer;
	/* In place of @weight: a B for this run alone, which packs it as it goes. */
	__extension__ union {
		uint64_t reserved[4];
		const struct ork_weight_source *b;
	};
};

/* What comes next, to be readied while the NPU works. It never changes a result. */
struct ork_hint {
	const struct ork_weight *weight; /* of the next run, or NULL; this run uses it too */
	uint32_t m;
	uint32_t flags; /* its ORK_OP_* */
	const void *span; /* memory that the CPU will read next, or NULL */
	size_t span_bytes;
	uint64_t reserved[4];
};

/* What a run took. Filled in on failure too. */
struct ork_report {
	uint32_t submits;
	uint32_t reruns; /* the kernel's, and libork's after a step down or a failed check */
	uint32_t resets;
	uint32_t checks; /* result checks made */
	uint32_t failed_checks;
	uint32_t form; /* enum ork_form, of the last chain */
	uint64_t programs[ORK_MAX_CORES]; /* in each chain's last attempt */
	uint64_t landed[ORK_MAX_CORES]; /* those of them that landed whole */
	uint64_t device_ns;
	uint64_t staging_bytes; /* the most that the run held at once */
	__extension__ union {
		uint64_t reserved[4];
		uint64_t stepped_down; /* chains that ran as a fallback; see ork_context_memo() */
	};
};

/*
 * One dense matmul. For an integer weight C is int32_t, even if the weight has
 * scales: floats take ORK_OP_SCALED, or <ork/linear.h>. Fails with
 * -ERANGE if an integer sum does not fit in int32, and with -EIO if the NPU could
 * not be brought to a verified result. After any failure C is undefined.
 */
int ork_matmul(struct ork_context *context, const struct ork_weight *weight, uint32_t m,
	       const void *a, void *c, struct ork_error *err);
/*
 * Independent matmuls: no C may overlap an input. Neighbours of one type share a chain
 * as far as they fit, and an A that several of them share is packed once. Where two
 * name the same C, the later one's result stands. @hint and @report may be NULL.
 */
int ork_matmul_batch(struct ork_context *context, const struct ork_op *ops, size_t count,
		     const struct ork_hint *hint, struct ork_report *report, struct ork_error *err);
/* The same with @options in place of the context's, and with @threads. Either may be NULL. */
int ork_matmul_with(struct ork_context *context, const struct ork_op *ops, size_t count,
		    const struct ork_options *options, const struct ork_threads *threads,
		    const struct ork_hint *hint, struct ork_report *report, struct ork_error *err);
/*
 * Starts a batch; several may be in flight. @ops is copied, but what it points
 * to must stay as it is until ork_run_wait().
 */
int ork_run_start(struct ork_context *context, const struct ork_op *ops, size_t count,
		  const struct ork_hint *hint, struct ork_run **run, struct ork_error *err);
/* Completes the run and frees it. */
int ork_run_wait(struct ork_run *run, struct ork_report *report, struct ork_error *err);

struct ork_shape {
	uint32_t type; /* enum ork_type */
	uint32_t flags; /* ORK_OP_* */
	uint32_t m;
	uint32_t k;
	uint32_t n;
	uint32_t k_slice; /* int4 only; 0 is the one that is exact for any weights */
	uint32_t reserved[2];
};

/* One chain of a plan. Slot 0 is the staged A, 1 the weights and 2 the staged C. */
struct ork_plan_chain {
	const struct ork_task *tasks; /* valid until the next call on the plan */
	uint32_t task_count[ORK_MAX_CORES];
	uint32_t reserved;
	uint64_t slot_bytes[3];
};

/* The chains that a matmul would run as. Needs no device. @options may be NULL. */
int ork_plan_create(const struct ork_shape *shape, const struct ork_options *options,
		    struct ork_plan **plan, struct ork_error *err);
void ork_plan_destroy(struct ork_plan *plan);
size_t ork_plan_chain_count(const struct ork_plan *plan);
int ork_plan_get_chain(struct ork_plan *plan, size_t index, struct ork_plan_chain *chain,
		       struct ork_error *err);

#ifdef __cplusplus
}
#endif

#endif /* ORK_ORK_H */
