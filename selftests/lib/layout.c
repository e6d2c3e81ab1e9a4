// SPDX-License-Identifier: MIT
#include "layout.h"

#include <stdbool.h>

#include "must.h"
#include "reference.h"

/* Batched int4 declares this many rows for each useful one, and so reads three atoms too far. */
#define BATCH 4
#define BATCH_OVER_READ 48

static bool is_f16(const struct ork_program *p)
{
	return p->form == ORK_FORM_F16 || p->form == ORK_FORM_F16_NATIVE;
}

static bool is_i8(const struct ork_program *p)
{
	return p->form == ORK_FORM_I8 || p->form == ORK_FORM_I8_NATIVE;
}

size_t layout_size(const struct ork_program *p, enum drm_ork_operand operand)
{
	size_t r = p->rows, k = p->k, n = p->n;
	const size_t sizes[ORK_FORM_COUNT][DRM_ORK_OPERANDS] = {
		[ORK_FORM_I8] = { r * k, k * n, 4 * r * n },
		[ORK_FORM_F16] = { 2 * r * k, 2 * k * n, 4 * r * n },
		[ORK_FORM_I4] = { r * k / 2, k * n / 2, 2 * r * n },
		[ORK_FORM_I4_BATCH] = { r * k / 2 + BATCH_OVER_READ, k * n / 2, 2 * r * n * BATCH },
		[ORK_FORM_I8_NATIVE] = { r * k, k * n, 4 * r * n },
		[ORK_FORM_F16_NATIVE] = { 2 * r * k, 2 * k * n, 4 * r * n },
		[ORK_FORM_I4_PANEL] = { r * k / 2, k * n / 2, 2 * r * n },
	};

	return sizes[p->form][operand];
}

static size_t elements(const struct ork_program *p, enum drm_ork_operand input)
{
	return (size_t)p->k * (input == DRM_ORK_WEIGHT ? p->n : p->rows);
}

size_t layout_plain_size(const struct ork_program *p, enum drm_ork_operand input)
{
	return elements(p, input) * (is_f16(p) ? 2 : 1);
}

void layout_randomize(const struct ork_program *p, enum drm_ork_operand input, struct rng *rng,
		      void *plain)
{
	if (is_f16(p))
		rng_fill_f16(rng, plain, elements(p, input));
	else if (is_i8(p))
		rng_fill_i8(rng, plain, elements(p, input));
	else
		rng_fill_i4(rng, plain, elements(p, input));
}

static size_t activation_index(const struct ork_program *p, size_t r, size_t k)
{
	switch (p->form) {
	case ORK_FORM_I4:
		return (k / 32 * p->rows + r) * 32 + k % 32;
	case ORK_FORM_I4_PANEL:
		return r / 8 * 8 * p->k + (k / 32 * 8 + r % 8) * 32 + k % 32;
	case ORK_FORM_F16_NATIVE:
		return (k / 8 * p->rows + r) * 8 + k % 8;
	default:
		return r * p->k + k;
	}
}

static size_t weight_index(const struct ork_program *p, size_t k, size_t n)
{
	size_t group = is_f16(p) ? 16 : is_i8(p) ? 32 : 64;

	return n / group * group * p->k + k / 32 * 32 * group + n % group * 32 + k % 32;
}

static size_t output_index(const struct ork_program *p, size_t r, size_t n)
{
	switch (p->form) {
	case ORK_FORM_I4:
	case ORK_FORM_I4_PANEL:
		return (n / 8 * p->rows + r) * 8 + n % 8;
	case ORK_FORM_I4_BATCH:
		return (n / 64 * p->rows + r) * BATCH * 64 + n % 64;
	case ORK_FORM_I8_NATIVE:
	case ORK_FORM_F16_NATIVE:
		return (n / 4 * p->rows + r) * 4 + n % 4;
	default:
		return r * p->n + n;
	}
}

static void store(const struct ork_program *p, uint8_t *packed, size_t to, const uint8_t *plain,
		  size_t from)
{
	if (is_f16(p))
		memcpy(packed + 2 * to, plain + 2 * from, 2);
	else if (is_i8(p))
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
				store(p, packed, weight_index(p, k, n), plain, from++);
	} else {
		for (size_t r = 0; r < p->rows; r++)
			for (size_t k = 0; k < p->k; k++)
				store(p, packed, activation_index(p, r, k), plain, from++);
	}
}

size_t layout_wrong(const struct ork_program *p, const void *a, const void *b,
		    const uint8_t *output)
{
	void *plain = must_alloc((size_t)p->rows * p->n, sizeof(int32_t));
	int32_t *cell = plain;
	size_t wrong;

	for (size_t r = 0; r < p->rows; r++) {
		for (size_t n = 0; n < p->n; n++, cell++) {
			if (is_f16(p) || is_i8(p))
				memcpy(cell, output + 4 * output_index(p, r, n), 4);
			else
				*cell = ((const int16_t *)output)[output_index(p, r, n)];
		}
	}
	wrong = is_f16(p) ? ref_wrong_f16(a, b, plain, p->rows, p->k, p->n)
			  : ref_wrong_int(a, b, plain, p->rows, p->k, p->n);
	free(plain);
	return wrong;
}
