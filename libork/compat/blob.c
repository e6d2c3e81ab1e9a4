// SPDX-License-Identifier: MIT
/* Dumps and loads. A blob is libork's saved weight, checksum and all. */
#include <stdlib.h>

#include "compat.h"

_Static_assert(ORK_PACK_FORMAT_VERSION == 0x10000 + ORK_SAVED_VERSION,
	       "applications rebuild their packs only when this number changes");

uint32_t ork_pack_format_version(void)
{
	return ORK_PACK_FORMAT_VERSION;
}

size_t ork_pack_hdr_bytes(void)
{
	return ORK_SAVED_HEADER_BYTES;
}

static size_t dump_values(const char *call, enum ork_type type, int k, int n, const void *values,
			  uint32_t group, void *out, size_t cap)
{
	struct ork_weight_source source;
	struct ork_weight_info info;
	struct ork_error err;

	if (ork_compat_source(call, type, k, n, values, &source) ||
	    (out && ork_compat_check_pointer(call, "B", values)))
		return 0;
	source.group = group;
	if (ork_source_describe(&source, &info, &err) ||
	    (out && ork_source_save(&source, out, cap, &err))) {
		ork_compat_fail_native(call, &err);
		return 0;
	}
	return info.saved_bytes;
}

size_t ork_w_dump(const ork_w *w, void *out, size_t cap)
{
	const struct weight *weight = ork_compat_find(w);
	struct ork_error err;

	if (ork_compat_check_pointer(__func__, "the weight", weight))
		return 0;
	if (!weight->native)
		return dump_values(__func__, weight->info.type, weight->info.k, weight->info.n,
				   weight->values, weight->info.group, out, cap);
	if (out && ork_weight_save(weight->native, out, cap, &err)) {
		ork_compat_fail_native(__func__, &err);
		return 0;
	}
	return weight->info.saved_bytes;
}

size_t ork_i8_w_dump_cpu(ork_npu *ctx, int K, int N, const int8_t *B, void *out, size_t cap)
{
	(void)ctx;
	return dump_values(__func__, ORK_I8, K, N, B, 0, out, cap);
}

size_t ork_i4_w_dump_cpu(ork_npu *ctx, int K, int N, const int8_t *B, void *out, size_t cap)
{
	(void)ctx;
	return dump_values(__func__, ORK_I4, K, N, B, 0, out, cap);
}

static int check_contents(const char *call, const struct ork_weight_info *info,
			  const struct ork_weight_source *wanted)
{
	if (info->type == wanted->type && info->k == wanted->k && info->n == wanted->n)
		return 0;
	return ork_compat_fail(call, RC_ARGUMENT, "the blob holds %s %ux%u, not %s %ux%u",
			       ork_compat_name(info->type), info->k, info->n,
			       ork_compat_name(wanted->type), wanted->k, wanted->n);
}

/* Returns the blob's values, to be freed, and makes them and its group @source's. */
static void *unpack(const char *call, const void *blob, size_t size,
		    struct ork_weight_source *source)
{
	struct ork_weight_info info;
	struct ork_error err;
	void *values;

	if (ork_saved_describe(blob, size, &info, &err)) {
		ork_compat_fail_native(call, &err);
		return NULL;
	}
	if (check_contents(call, &info, source))
		return NULL;
	values = ork_compat_alloc(call, info.k, info.n * ork_compat_input_bytes(info.type));
	if (values && ork_saved_unpack(blob, size, values, &err)) {
		ork_compat_fail_native(call, &err);
		free(values);
		return NULL;
	}
	source->data = values;
	source->group = info.group;
	return values;
}

static int load_values(const char *call, struct weight *weight, const void *blob, size_t size,
		       struct ork_weight_source *wanted)
{
	void *values = unpack(call, blob, size, wanted);
	int rc = values ? ork_compat_fill(call, weight, wanted) : RC_FAILED;

	free(values);
	return rc;
}

static int load_native(const char *call, struct weight *weight, const void *blob, size_t size,
		       struct ork_weight_source *wanted)
{
	struct ork_error err;

	if (ork_weight_load(weight->ctx->native, blob, size, &weight->native, &err))
		return ork_compat_fail_native(call, &err);
	ork_weight_describe(weight->native, &weight->info);
	return check_contents(call, &weight->info, wanted);
}

static ork_w *load(const char *call, ork_npu *ctx, enum ork_type type, int k, int n,
		   const void *blob, size_t size)
{
	struct ork_weight_source wanted;
	struct weight *weight;

	if (ork_compat_check_pointer(call, "the blob", blob) ||
	    ork_compat_source(call, type, k, n, NULL, &wanted))
		return NULL;
	weight = ork_compat_create(call, ctx);
	if (weight &&
	    (ctx->native ? load_native : load_values)(call, weight, blob, size, &wanted)) {
		ork_w_free(ork_compat_handle(weight));
		return NULL;
	}
	return ork_compat_handle(weight);
}

ork_w *ork_i8_mm_load(ork_npu *ctx, int K, int N, const void *blob, size_t n)
{
	return load(__func__, ctx, ORK_I8, K, N, blob, n);
}

ork_w *ork_i4_mm_load(ork_npu *ctx, int K, int N, const void *blob, size_t n)
{
	return load(__func__, ctx, ORK_I4, K, N, blob, n);
}

ork_w *ork_f16_mm_load(ork_npu *ctx, int K, int N, const void *blob, size_t n)
{
	return load(__func__, ctx, ORK_F16, K, N, blob, n);
}

ork_w *ork_i4a8_mm_load_tiled(ork_npu *ctx, int K, int N, const void *blob, size_t n, int G)
{
	struct ork_weight_source source;
	struct weight *weight = NULL;
	void *values;

	if (ork_compat_check_pointer(__func__, "the blob", blob) ||
	    ork_compat_source(__func__, ORK_I4, K, N, NULL, &source))
		return NULL;
	values = unpack(__func__, blob, n, &source);
	source.type = ORK_I8;
	if (values && !ork_compat_set_group(__func__, &source, G ? G : K))
		weight = ork_compat_pack(__func__, ctx, &source);
	free(values);
	return ork_compat_handle(weight);
}
