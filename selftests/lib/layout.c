// SPDX-License-Identifier: MIT
#include "layout.h"

#include "must.h"
#include "reference.h"

/* Batched int4 declares this many rows for each useful one, and so reads three atoms too far. */
#define BATCH 4
#define BATCH_OVER_READ 48

size_t layout_size(const struct ork_program *p, enum drm_ork_operand operand)
{
	size_t r = p->rows, k = p->k, n = p->n;
	const size_t sizes[ORK_FORM_COUNT][DRM_ORK_OPERANDS] = {
		[ORK_FORM_I8] = { r * k, k * n, 4 * r * n },
		[ORK_FORM_F16] = { 2 * r * k, 2 * k * n, 4 * r * n },
		[ORK_FORM_I4] = { r * k / 2, k * n / 2, 2 * r * n },
		[ORK_FORM_I4_BATCH] = { r * k / 2 + BATCH_OVER_READ, k * n / 2, 2 * r * n * BATCH },
	};

	return sizes[p->form][operand];
}

static size_t elements(const struct ork_program *p, enum drm_ork_operand input)
{
	return (size_t)p->k * (input == DRM_ORK_WEIGHT ? p->n : p->rows);
}

size_t layout_plain_size(const struct ork_program *p, enum drm_ork_operand input)
{
	return elements(p, input) * (p->form == ORK_FORM_F16 ? 2 : 1);
}

void layout_randomize(const struct ork_program *p, enum drm_ork_operand input, struct rng *rng,
		      void *plain)
{
	if (p->form == ORK_FORM_F16)
		rng_fill_f16(rng, plain, elements(p, input));
	else if (p->form == ORK_FORM_I8)
		rng_fill_i8(rng, plain, elements(p, input));
	else
		rng_fill_i4(rng, plain, elements(p, input));
}

static size_t activation_index(const struct ork_program *p, size_t r, size_t k)
{
	if (p->form == ORK_FORM_I4)
		return (k / 32 * p->rows + r) * 32 + k % 32;
	return r * p->k + k;
}

static size_t weight_index(const struct ork_program *p, size_t k, size_t n)
{
	static const size_t group_columns[ORK_FORM_COUNT] = { 32, 16, 64, 64 };
	size_t group = group_columns[p->form];

	return n / group * group * p->k + k / 32 * 32 * group + n % group * 32 + k % 32;
}

static size_t int16_index(const struct ork_program *p, size_t r, size_t n)
{
	if (p->form == ORK_FORM_I4)
		return (n / 8 * p->rows + r) * 8 + n % 8;
	return (n / 64 * p->rows + r) * BATCH * 64 + n % 64;
}

static void store(uint32_t form, uint8_t *packed, size_t to, const uint8_t *plain, size_t from)
{
	if (form == ORK_FORM_F16)
		memcpy(packed + 2 * to, plain + 2 * from, 2);
	else if (form == ORK_FORM_I8)
		packed[to] = plain[from];
	else if (to % 2)
		packed[to / 2] = (packed[to / 2] & 0x0f) | plain[from] << 4;
	else
		packed[to / 2] = (packed[to / 2] & 0xf0) | (plain[from] & 0x0f);
}

void layout_pack(const struct ork_program *p, enum drm_ork_operand input, const void *plain,
		 uint8_t *packed)
{
	size_t from = 0;

	if (input == DRM_ORK_WEIGHT) {
		for (size_t k = 0; k < p->k; k++)
			for (size_t n = 0; n < p->n; n++)
				store(p->form, packed, weight_index(p, k, n), plain, from++);
	} else {
		for (size_t r = 0; r < p->rows; r++)
			for (size_t k = 0; k < p->k; k++)
				store(p->form, packed, activation_index(p, r, k), plain, from++);
	}
}

size_t layout_wrong(const struct ork_program *p, const void *a, const void *b,
		    const uint8_t *output)
{
	int32_t *wide;
	size_t wrong;

	if (p->form == ORK_FORM_F16)
		return ref_wrong_f16(a, b, (const float *)output, p->rows, p->k, p->n);
	if (p->form == ORK_FORM_I8)
		return ref_wrong_int(a, b, (const int32_t *)output, p->rows, p->k, p->n);

	wide = must_alloc((size_t)p->rows * p->n, sizeof(*wide));
	for (size_t r = 0; r < p->rows; r++)
		for (size_t n = 0; n < p->n; n++)
			wide[r * p->n + n] = ((const int16_t *)output)[int16_index(p, r, n)];
	wrong = ref_wrong_int(a, b, wide, p->rows, p->k, p->n);
	free(wide);
	return wrong;
}
