// SPDX-License-Identifier: MIT
/*
 * Applications may free a context and never its weights, or its weights
 * afterwards. Both are safe because an ork_w pointer is a serial number that is
 * never used twice, and no address.
 */
#include <search.h>
#include <stdlib.h>

#include "compat.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *live_weights; /* a tsearch() tree */
static uintptr_t last_serial;

/* A weight's serial number is its first member. */
static int compare_serials(const void *a, const void *b)
{
	const uintptr_t *x = a, *y = b;

	return (*x > *y) - (*x < *y);
}

struct weight *ork_compat_find(const ork_w *handle)
{
	uintptr_t serial = (uintptr_t)handle;
	struct weight *weight, **node;

	pthread_mutex_lock(&lock);
	node = tfind(&serial, &live_weights, compare_serials);
	weight = node ? *node : NULL;
	pthread_mutex_unlock(&lock);
	return weight;
}

struct weight *ork_compat_create(const char *call, ork_npu *ctx)
{
	struct weight *weight;
	bool entered;

	if (ork_compat_check_pointer(call, "the context", ctx))
		return NULL;
	weight = ork_compat_alloc(call, 1, sizeof(*weight));
	if (!weight)
		return NULL;
	weight->ctx = ctx;
	weight->domain = ctx->pack_domain < 0 ? 0 : ctx->pack_domain;
	pthread_mutex_lock(&lock);
	weight->serial = ++last_serial;
	entered = tsearch(weight, &live_weights, compare_serials);
	if (entered)
		LIST_INSERT_HEAD(&ctx->weights, weight, link);
	pthread_mutex_unlock(&lock);
	if (entered)
		return weight;
	free(weight);
	ork_compat_fail(call, RC_FAILED, "no memory for another weight");
	return NULL;
}

void ork_w_free(ork_w *w)
{
	struct weight *weight = ork_compat_find(w);

	if (!weight)
		return;
	pthread_mutex_lock(&lock);
	tdelete(weight, &live_weights, compare_serials);
	LIST_REMOVE(weight, link);
	pthread_mutex_unlock(&lock);
	ork_weight_destroy(weight->native);
	free(weight->values);
	free(weight->scales);
	free(weight);
}

void ork_mm_free(ork_npu *ctx, ork_w *w)
{
	(void)ctx;
	ork_w_free(w);
}

void ork_compat_free_weights(ork_npu *ctx)
{
	while (!LIST_EMPTY(&ctx->weights))
		ork_w_free(ork_compat_handle(LIST_FIRST(&ctx->weights)));
}

int ork_compat_check_weight(const char *call, const ork_npu *ctx, const struct weight *weight,
			    enum ork_type type)
{
	if (!weight)
		return ork_compat_fail(call, RC_ARGUMENT, "the weight is NULL or has been freed");
	if (weight->ctx != ctx)
		return ork_compat_fail(call, RC_ARGUMENT, "the weight is another context's");
	if (weight->info.type != type)
		return ork_compat_fail(call, RC_ARGUMENT, "the weight is %s, not %s",
				       ork_compat_name(weight->info.type), ork_compat_name(type));
	return 0;
}

int ork_compat_source(const char *call, enum ork_type type, int k, int n, const void *data,
		      struct ork_weight_source *source)
{
	*source = (struct ork_weight_source){
		.type = type, .k = k, .n = n, .data = data, .k_stride = n, .n_stride = 1
	};
	return ork_compat_check_size(call, "K", k) ?: ork_compat_check_size(call, "N", n);
}

int ork_compat_set_group(const char *call, struct ork_weight_source *source, int group)
{
	if (group < 1 || source->k % group)
		return ork_compat_fail(call, RC_ARGUMENT, "G is %d, which does not divide K of %u",
				       group, source->k);
	source->group = (uint32_t)group == source->k ? 0 : group;
	return 0;
}

/* An offline weight is only its values. */
static int keep_values(const char *call, struct weight *weight,
		       const struct ork_weight_source *source)
{
	size_t bytes = ork_compat_input_bytes(source->type);
	struct view from = ork_compat_dense(source->data, bytes, 1, source->k, source->n);
	struct view to = from;
	struct ork_error err;

	if (ork_source_describe(source, &weight->info, &err))
		return ork_compat_fail_native(call, &err);
	if (!weight->values)
		weight->values = ork_compat_alloc(call, source->k, source->n * bytes);
	if (!weight->values)
		return RC_FAILED;
	to.base = weight->values;
	from.stride[1] = source->k_stride;
	from.stride[2] = source->n_stride;
	ork_compat_copy(&to, &from);
	return 0;
}

int ork_compat_fill(const char *call, struct weight *weight, const struct ork_weight_source *source)
{
	struct ork_context *context = weight->ctx->native;
	struct ork_error err;

	if (ork_compat_check_pointer(call, "B", source->data))
		return RC_ARGUMENT;
	if (!context)
		return keep_values(call, weight, source);
	if (weight->native ? ork_weight_repack(weight->native, source, &err)
			   : ork_weight_pack(context, source, &weight->native, &err))
		return ork_compat_fail_native(call, &err);
	ork_weight_describe(weight->native, &weight->info);
	return 0;
}

struct weight *ork_compat_pack(const char *call, ork_npu *ctx,
			       const struct ork_weight_source *source)
{
	struct weight *weight = ork_compat_create(call, ctx);

	if (weight && ork_compat_fill(call, weight, source)) {
		ork_w_free(ork_compat_handle(weight));
		return NULL;
	}
	return weight;
}

static ork_w *pack(const char *call, ork_npu *ctx, enum ork_type type, int k, int n, const void *b,
		   int group)
{
	struct ork_weight_source source;

	if (ork_compat_source(call, type, k, n, b, &source) ||
	    ork_compat_set_group(call, &source, group))
		return NULL;
	return ork_compat_handle(ork_compat_pack(call, ctx, &source));
}

ork_w *ork_i8_mm_pack(ork_npu *ctx, int K, int N, const int8_t *B)
{
	return pack(__func__, ctx, ORK_I8, K, N, B, K);
}

ork_w *ork_i4_mm_pack(ork_npu *ctx, int K, int N, const int8_t *B)
{
	return pack(__func__, ctx, ORK_I4, K, N, B, K);
}

ork_w *ork_f16_mm_pack(ork_npu *ctx, int K, int N, const ork_f16 *B)
{
	return pack(__func__, ctx, ORK_F16, K, N, B, K);
}

ork_w *ork_i4_mm_pack_grouped(ork_npu *ctx, int K, int N, const int8_t *B, int G)
{
	return pack(__func__, ctx, ORK_I4, K, N, B, G);
}

ork_w *ork_f16_mm_scratch(ork_npu *ctx, int K, int N)
{
	struct ork_weight_source source;
	struct weight *weight;
	void *zeros;

	if (ork_compat_source(__func__, ORK_F16, K, N, NULL, &source))
		return NULL;
	zeros = ork_compat_alloc(__func__, N, sizeof(ork_f16));
	if (!zeros)
		return NULL;
	/* One row serves for all. */
	source.data = zeros;
	source.k_stride = 0;
	weight = ork_compat_pack(__func__, ctx, &source);
	free(zeros);
	return ork_compat_handle(weight);
}

static int repack(const char *call, ork_npu *ctx, ork_w *w, enum ork_type type, int k, int n,
		  const void *b)
{
	struct weight *weight = ork_compat_find(w);
	struct ork_weight_source source;
	int rc;

	if (ork_compat_check_weight(call, ctx, weight, type) ||
	    ork_compat_source(call, type, k, n, b, &source))
		return RC_ARGUMENT;
	if (source.k != weight->info.k || source.n != weight->info.n)
		return ork_compat_fail(call, RC_ARGUMENT, "the weight is %ux%u, not %dx%d",
				       weight->info.k, weight->info.n, k, n);
	source.group = weight->info.group;
	rc = ork_compat_fill(call, weight, &source);
	if (!rc)
		weight->codebook = NULL;
	return rc;
}

int ork_i8_mm_repack(ork_npu *ctx, ork_w *w, int K, int N, const int8_t *B)
{
	return repack(__func__, ctx, w, ORK_I8, K, N, B);
}

int ork_f16_mm_repack(ork_npu *ctx, ork_w *w, int K, int N, const ork_f16 *B)
{
	return repack(__func__, ctx, w, ORK_F16, K, N, B);
}

size_t ork_w_bytes(const ork_w *w)
{
	const struct weight *weight = ork_compat_find(w);

	return weight ? weight->info.resident_bytes : 0;
}

size_t ork_w_resident_bytes(ork_npu *ctx, int K, int N, int wbits, int want_bf)
{
	struct ork_weight_source source;
	struct ork_weight_info info;
	struct ork_error err;
	uint32_t type = 0;

	(void)ctx;
	(void)want_bf;
	while (type <= ORK_I4 && (int)ork_form_get(type)->input_bits != wbits)
		type++;
	if (type > ORK_I4)
		return ork_compat_fail(__func__, 0, "wbits is %d; use 4, 8 or 16", wbits);
	if (ork_compat_source(__func__, type, K, N, NULL, &source))
		return 0;
	if (ork_source_describe(&source, &info, &err)) {
		ork_compat_fail_native(__func__, &err);
		return 0;
	}
	return info.resident_bytes;
}

int ork_w_domain(const ork_w *w)
{
	const struct weight *weight = ork_compat_find(w);

	return weight ? weight->domain : 0;
}

const int8_t *ork_w_codes(const ork_w *w)
{
	const struct weight *weight = ork_compat_find(w);

	return weight && weight->info.type != ORK_F16 ? weight->values : NULL;
}
