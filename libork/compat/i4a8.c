// SPDX-License-Identifier: MIT
/*
 * The compact blob of four-bit codes: a header, N float scales, then the codes
 * as [N][K], two a byte, low nibble first. Applications rely on that layout and
 * its size, which leaves no room for a checksum.
 */
#include <math.h>
#include <string.h>

#include "compat.h"

#define MAGIC 0x4f344e31U

struct header {
	uint32_t magic;
	uint32_t version;
	uint32_t k;
	uint32_t n;
	uint32_t kind;
};

/* The version repeats the kind in its top bit, or one flipped bit would swap the codebook. */
static struct header make_header(uint32_t k, uint32_t n, uint32_t kind)
{
	return (struct header){ MAGIC, ORK_PACK_FORMAT_VERSION | kind << 31, k, n, kind };
}

static size_t nibbles_offset(size_t n)
{
	return sizeof(struct header) + n * sizeof(float);
}

static size_t blob_bytes(size_t k, size_t n)
{
	return nibbles_offset(n) + (k * n + 1) / 2;
}

static int check_room(const char *call, size_t size, size_t cap)
{
	if (cap < size)
		return ork_compat_fail(call, RC_ARGUMENT,
				       "the blob takes %zu bytes, but there is room for %zu", size,
				       cap);
	return 0;
}

static size_t encode(const struct quantised *q, uint8_t *out)
{
	const struct ork_weight_source *source = &q->source;
	struct header header =
		make_header(source->k, source->n, q->codebook - ork_compat_nibble_books);
	uint8_t *nibbles = out + nibbles_offset(source->n);
	uint8_t nibble_of[256] = { 0 };
	size_t i = 0;

	memcpy(out, &header, sizeof(header));
	memcpy(out + sizeof(header), q->scales, source->n * sizeof(float));
	for (uint8_t nibble = 0; nibble < 16; nibble++)
		nibble_of[(uint8_t)q->codebook->codes[nibble]] = nibble;
	for (ptrdiff_t n = 0; n < source->n; n++) {
		for (ptrdiff_t k = 0; k < source->k; k++, i++) {
			uint8_t code = q->codes[k * source->k_stride + n * source->n_stride];

			nibbles[i / 2] =
				i % 2 ? nibbles[i / 2] | nibble_of[code] << 4 : nibble_of[code];
		}
	}
	return blob_bytes(source->k, source->n);
}

static int decode(const char *call, const uint8_t *blob, struct quantised *q)
{
	const uint8_t *nibbles = blob + nibbles_offset(q->source.n);
	size_t count = (size_t)q->source.k * q->source.n;

	memcpy(q->scales, blob + sizeof(struct header), q->source.n * sizeof(float));
	for (uint32_t n = 0; n < q->source.n; n++)
		if (!isfinite(q->scales[n]))
			return ork_compat_fail(call, RC_ARGUMENT,
					       "the blob is damaged: scale %u is %g", n,
					       q->scales[n]);
	for (size_t i = 0; i < count; i++)
		q->codes[i] = q->codebook->codes[nibbles[i / 2] >> i % 2 * 4 & 15];
	return 0;
}

/* NULL unless the blob's size and header are those of a @k x @n weight. */
static const struct codebook *find_codebook(const char *call, int k, int n, const void *blob,
					    size_t size)
{
	if (ork_compat_check_pointer(call, "the blob", blob) ||
	    ork_compat_check_size(call, "K", k) || ork_compat_check_size(call, "N", n))
		return NULL;
	if (size != blob_bytes(k, n)) {
		ork_compat_fail(call, RC_ARGUMENT, "the blob has %zu bytes, but %dx%d takes %zu",
				size, k, n, blob_bytes(k, n));
		return NULL;
	}
	for (uint32_t kind = ORK_QK_UNIFORM; kind <= ORK_QK_CODEBOOK_NF4; kind++) {
		struct header header = make_header(k, n, kind);

		if (!memcmp(blob, &header, sizeof(header)))
			return &ork_compat_nibble_books[kind];
	}
	ork_compat_fail(call, RC_ARGUMENT,
			"the blob is damaged, another library's, or not of a %dx%d i4a8 weight", k,
			n);
	return NULL;
}

ork_w *ork_i4a8_mm_load(ork_npu *ctx, int K, int N, const void *blob, size_t n)
{
	const struct codebook *book = find_codebook(__func__, K, N, blob, n);
	struct quantised q;
	ork_w *w = NULL;

	if (!book)
		return NULL;
	if (!ork_compat_reserve(__func__, book, K, N, &q) && !decode(__func__, blob, &q))
		w = ork_compat_pack_quantised(__func__, ctx, &q, NULL);
	ork_compat_release(&q);
	return w;
}

/* The nibbles are read back from the weight, which spares keeping a second copy. */
size_t ork_i4a8_w_dump(const ork_w *w, void *out, size_t cap)
{
	const struct weight *weight = ork_compat_find(w);
	struct quantised q;
	size_t size = 0;
	uint32_t k, n;

	if (!weight || !weight->codebook)
		return ork_compat_fail(__func__, 0, "the weight has no four-bit codes");
	k = weight->info.k;
	n = weight->info.n;
	if (!out)
		return blob_bytes(k, n);
	if (check_room(__func__, blob_bytes(k, n), cap))
		return 0;
	if (!ork_compat_reserve(__func__, weight->codebook, k, n, &q)) {
		if (weight->native)
			ork_weight_unpack(weight->native, q.codes);
		else
			memcpy(q.codes, weight->values, (size_t)k * n);
		memcpy(q.scales, weight->scales, n * sizeof(float));
		q.source.k_stride = n;
		q.source.n_stride = 1;
		size = encode(&q, out);
	}
	ork_compat_release(&q);
	return size;
}

size_t ork_i4a8_pack_cpu_blob(ork_npu *ctx, int K, int N, const float *f32, const float *imatrix,
			      int nf4, void *out, size_t cap)
{
	const struct columns columns = { .f32 = f32, .imatrix = imatrix };
	struct quantised q;
	size_t size = 0;

	(void)ctx;
	if (ork_compat_check_size(__func__, "K", K) || ork_compat_check_size(__func__, "N", N))
		return 0;
	if (!out)
		return blob_bytes(K, N);
	if (check_room(__func__, blob_bytes(K, N), cap))
		return 0;
	if (!ork_compat_reserve(__func__, &ork_compat_nibble_books[!!nf4], K, N, &q) &&
	    !ork_compat_quantise(__func__, &columns, &q))
		size = encode(&q, out);
	ork_compat_release(&q);
	return size;
}
