/* SPDX-License-Identifier: MIT */
/*
 * What the files of the compatibility layer share. Wherever there is a @call,
 * it names the application's call, and a failure has been printed under it.
 */
#ifndef ORK_COMPAT_H
#define ORK_COMPAT_H

#include <ork/chain.h>
#include <ork/ork.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "ork_npu.h"

#pragma GCC visibility push(hidden)

enum {
	RC_FAILED = -1,
	RC_ARGUMENT = -2,
	RC_UNSUPPORTED = -3
};

/* report.c */

/* Prints the cause, and returns @rc. */
__attribute__((format(printf, 3, 4), cold)) int ork_compat_fail(const char *call, int rc,
								const char *format, ...);
/* Prints libork's error, and returns the nearest RC_*. */
int ork_compat_fail_native(const char *call, const struct ork_error *err);
/* calloc() */
void *ork_compat_alloc(const char *call, size_t count, size_t size);
/* 0, or RC_ARGUMENT for a null pointer or a size below 1. */
int ork_compat_check_pointer(const char *call, const char *name, const void *pointer);
int ork_compat_check_size(const char *call, const char *name, int size);
/* 0, unless @ctx is NULL or offline. */
int ork_compat_check_device(const char *call, const ork_npu *ctx);
uint64_t ork_compat_now_ns(void);
/* Adds a run that began at @start_ns, and had its arguments checked at @checked_ns. */
void ork_compat_account(uint64_t start_ns, uint64_t checked_ns, const struct ork_report *report);

/* context.c */

struct ork_npu {
	struct ork_context *native; /* NULL if offline */
	uint32_t check; /* ORK_CHECK */
	const struct soc *soc;
	int cores;
	int core_limit; /* ORK_CORES */
	atomic_int core_budget;
	int pack_domain;
	atomic_int active_domain;
	uint64_t domains; /* a bit for each allocated one */
	pthread_mutex_t lock; /* for the next two */
	LIST_HEAD(, dma_buffer) buffers;
	LIST_HEAD(, ork_async) started;
	LIST_HEAD(, weight) weights; /* under weight.c's lock */
};

/* view.c */

/* A type's name and sizes are those of its base form, which has its number. */
_Static_assert((int)ORK_I8 == ORK_FORM_I8 && (int)ORK_F16 == ORK_FORM_F16 &&
		       (int)ORK_I4 == ORK_FORM_I4,
	       "types and forms");

static inline const char *ork_compat_name(uint32_t type)
{
	return ork_form_get(type)->name;
}

/* In the application's memory, where an int4 value has a byte. */
static inline size_t ork_compat_input_bytes(uint32_t type)
{
	return (ork_form_get(type)->input_bits + 7) / 8;
}

#define OUTPUT_BYTES 4

/* The bits of a C that failed: a NaN, or INT32_MIN. */
static inline uint32_t ork_compat_poison_bits(bool floats)
{
	return floats ? 0x7fc00000 : 0x80000000;
}

/* Some matrices in the application's memory. All zero is a view of nothing. */
struct view {
	char *base;
	size_t element_bytes;
	ptrdiff_t size[3]; /* matrices, rows, columns */
	ptrdiff_t stride[3]; /* in elements */
};

struct view ork_compat_dense(const void *base, size_t element_bytes, int matrices, int rows,
			     int columns);
/* @count of the matrices, from @first on. */
struct view ork_compat_slice(const struct view *view, int first, int count);
/* The part of @view that is there whatever its strides hold: its first dense run of cells. */
struct view ork_compat_head(const struct view *view);
/* Between views of the same size. */
void ork_compat_copy(const struct view *to, const struct view *from);
/* Whether the bytes from @view's lowest to its highest meet those of any of @others. */
bool ork_compat_overlaps(const struct view *view, const struct view *others, size_t count);
/* Fills @c with @poison, sparing what belongs to @inputs. */
void ork_compat_poison(const struct view *c, uint32_t poison, const struct view *inputs,
		       size_t count);

/* weight.c */

struct weight {
	uintptr_t serial;
	ork_npu *ctx;
	struct ork_weight_info info;
	struct ork_weight *native; /* NULL if offline */
	void *values; /* [K][N], if offline */
	const struct codebook *codebook; /* NULL unless the values are i4a8 codes */
	float *scales; /* of those codes */
	int domain;
	LIST_ENTRY(weight) link;
};

static inline ork_w *ork_compat_handle(const struct weight *weight)
{
	return weight ? (ork_w *)weight->serial : NULL;
}

/* NULL, in silence, if @handle is NULL or its weight is gone. */
struct weight *ork_compat_find(const ork_w *handle);
/* 0 if @weight is one of @ctx's and of @type. */
int ork_compat_check_weight(const char *call, const ork_npu *ctx, const struct weight *weight,
			    enum ork_type type);
/* Describes a dense B, which may be NULL. */
int ork_compat_source(const char *call, enum ork_type type, int k, int n, const void *data,
		      struct ork_weight_source *source);
int ork_compat_set_group(const char *call, struct ork_weight_source *source, int group);
/* An empty weight. */
struct weight *ork_compat_create(const char *call, ork_npu *ctx);
/* Gives a weight its first values, or new ones. */
int ork_compat_fill(const char *call, struct weight *weight,
		    const struct ork_weight_source *source);
/* Creates and fills. */
struct weight *ork_compat_pack(const char *call, ork_npu *ctx,
			       const struct ork_weight_source *source);
void ork_compat_free_weights(ork_npu *ctx);

/* quantise.c */

struct codebook {
	int limit; /* the code of a column's largest magnitude */
	bool uniform; /* every integer up to the limit is a code */
	int8_t codes[16]; /* by nibble, if it has four bits */
};

/* By ORK_QK_*. */
extern const struct codebook ork_compat_nibble_books[2];

/* Float weights, a column at a time. */
struct columns {
	const float *f32; /* [N][K], or else: */
	ork_dequant_row_fn dequant;
	void *dctx;
	const float *imatrix; /* or NULL */
};

/* Quantised weights. The source's data are the codes. */
struct quantised {
	struct ork_weight_source source;
	const struct codebook *codebook;
	int8_t *codes;
	float *scales;
};

/* Allocates codes as [N][K], and scales. Release @q whatever this returns. */
int ork_compat_reserve(const char *call, const struct codebook *codebook, int k, int n,
		       struct quantised *q);
void ork_compat_release(struct quantised *q);
int ork_compat_quantise(const char *call, const struct columns *columns, struct quantised *q);
/* Copies the scales to @scales_out, unless that is NULL. */
ork_w *ork_compat_pack_quantised(const char *call, ork_npu *ctx, struct quantised *q,
				 float *scales_out);

/* run.c */

/* For a run on the fewest cores of @bound, the budget and ORK_CORES; below 1 is no bound. */
struct ork_options ork_compat_options(const ork_npu *ctx, int bound);
/* Makes the waits that come after @ctx is gone fail. */
void ork_compat_abandon_runs(ork_npu *ctx);

/* dma.c */

/* Syncs the imported dma-bufs that @views lie in. */
void ork_compat_sync(ork_npu *ctx, const struct view *views, size_t count);
/* Takes no lock, since it is for ork_npu_free(). */
bool ork_compat_in_buffer(ork_npu *ctx, const struct view *view);
void ork_compat_free_buffers(ork_npu *ctx);

#pragma GCC visibility pop

#endif /* ORK_COMPAT_H */
