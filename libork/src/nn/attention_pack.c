// SPDX-License-Identifier: MIT
/*
 * Q, K and V, as the NPU takes them. A key that no query of the sweep sees is not even read, so
 * whatever it holds can neither spoil a sum, nor set a scale, nor loosen a check.
 */
#include <math.h>

#include "nn/attention.h"

#define ROW_BYTES (2 * ORK_K_ALIGN)

static struct ork_quantiser quantiser_of(const struct ork_tensor *tensor, uint32_t width)
{
	size_t padded = roundup(width, ORK_K_ALIGN);

	return (struct ork_quantiser){ .round = ork_round_f16,
				       .format = tensor->widen ? ORK_FLOAT32 : tensor->format,
				       .k = tensor->widen ? padded : width,
				       .k_padded = padded,
				       .group_k = padded };
}

/* The row in its quantiser's format. */
static const void *read_row(const struct ork_tensor *tensor, const void *row, uint32_t width,
			    float *scratch)
{
	if (!tensor->widen)
		return row;
	tensor->widen(tensor->user, row, scratch, width);
	memset(scratch + width, 0, (roundup(width, ORK_K_ALIGN) - width) * sizeof(*scratch));
	return scratch;
}

/* Each row has a scale of its own, a power of two, so that one of halves stays exact. */
void ork_pack_q(const struct ork_step *step, uint32_t band)
{
	const struct ork_attention *a = step->attention;
	const struct ork_attention_plan *plan = &a->plan;
	const struct ork_sweep *sweep = &step->sweep;
	const struct ork_quantiser quantiser = quantiser_of(&a->op->q, a->op->width);
	uint32_t first = sweep->rows.first + band % plan->bands * plan->band_rows;
	float read[ORK_ATTENTION_MAX_WIDTH], scratch[ORK_ATTENTION_MAX_WIDTH];
	size_t at = (size_t)band * plan->band_rows;
	uint8_t *atoms = sweep->q + 2 * at * plan->width;

	for (uint32_t r = 0; first < plan->rows && r < plan->band_rows; r++, at++) {
		struct ork_query query = ork_query_of(a, sweep, band / plan->bands, first + r);
		uint16_t *halves = sweep->q_rows + at * plan->width;
		int exponent = 0;

		if (first + r < plan->rows)
			ork_quantise(&quantiser,
				     read_row(&a->op->q, ork_query_row(&a->op->q, sweep, query),
					      a->op->width, read),
				     scratch, halves, &sweep->q_scales[at], &exponent);
		else
			memset(halves, 0, plan->width * sizeof(*halves));
		if (exponent)
			sweep->q_scales[at] = ldexpf(sweep->q_scales[at], exponent);
		ork_kernels()->copy_atoms(atoms + r * ORK_ATOM_BYTES,
					  (size_t)plan->band_rows * ORK_ATOM_BYTES,
					  (const uint8_t *)halves, 2 * (size_t)plan->width);
	}
}

/* One head's slice of K or of V, on its way. */
struct reader {
	const struct ork_tensor *tensor;
	uint32_t width;
	struct ork_quantiser quantiser;
	ptrdiff_t first; /* key */
	const struct ork_keys *seen;
	struct ork_slice *slice;
	uint32_t most; /* the bits of the largest size, unless it has halves */
	float floats[ORK_ATTENTION_MAX_WIDTH];
	uint16_t halves[ORK_ATTENTION_MAX_WIDTH];
};

static const void *key_at(const struct reader *r, uint32_t key)
{
	return (const uint8_t *)r->tensor->data + r->first + key * r->tensor->strides.row;
}

static const float *floats_of(struct reader *r, uint32_t key)
{
	return ork_load_row(&r->quantiser, read_row(r->tensor, key_at(r, key), r->width, r->floats),
			    r->floats);
}

static void note_broken(struct ork_slice *slice, uint32_t key)
{
	ork_add_key(&slice->broken, key);
	slice->any_broken = true;
}

static void open_reader(struct reader *r, struct ork_step *step, uint32_t head, bool values)
{
	const struct ork_attention_op *op = step->attention->op;

	r->tensor = values ? &op->v : &op->k;
	r->width = values ? op->value_width : op->width;
	r->quantiser = quantiser_of(r->tensor, r->width);
	r->first = ork_offset(&r->tensor->strides, step->sweep.batch,
			      step->sweep.heads.first + head, step->first_key);
	r->seen = &step->heads[head].seen;
	r->slice = values ? &step->heads[head].v : &step->heads[head].k;
	r->slice->scale = 1;
	r->most = 0;
	memset(r->halves, 0, r->quantiser.k_padded * sizeof(*r->halves));
	for (uint32_t key = 0; r->quantiser.format != ORK_FLOAT16 && key < step->heads[head].keys;
	     key++) {
		uint32_t bits;

		if (!ork_has_key(r->seen, key))
			continue;
		bits = ork_kernels()->largest(floats_of(r, key), r->quantiser.k_padded);
		if (bits < ORK_NOT_FINITE)
			r->most = MAX(r->most, bits);
		else
			note_broken(r->slice, key);
	}
}

static const void *halves_of(struct reader *r, uint32_t key)
{
	if (r->quantiser.format != ORK_FLOAT16)
		r->slice->scale =
			ork_round_f16(r->halves, floats_of(r, key), r->quantiser.k_padded, r->most);
	else if (r->width == r->quantiser.k_padded)
		return key_at(r, key);
	else
		memcpy(r->halves, key_at(r, key), r->width * sizeof(*r->halves));
	return r->halves;
}

/* Stores a key's halves, with @stride bytes from each 32 to the next. */
static void read_key(struct reader *r, uint32_t key, uint8_t *to, size_t stride)
{
	size_t count = r->quantiser.k_padded;

	if (ork_has_key(r->seen, key) && !ork_has_key(&r->slice->broken, key)) {
		if (ork_softmax_kernels()->copy_halves(to, stride, halves_of(r, key), count))
			return;
		note_broken(r->slice, key);
	}
	for (size_t i = 0; i < count / ORK_K_ALIGN; i++)
		memset(to + i * stride, 0, ROW_BYTES);
}

/* The head's tile with the fewest keys above @keys, or NULL. */
static const struct ork_step_tile *next_longer(const struct ork_step *step, uint32_t head,
					       uint32_t keys)
{
	struct ork_range tiles = step->heads[head].tiles;
	const struct ork_step_tile *next = NULL;

	for (uint32_t i = tiles.first; i < ork_range_end(tiles); i++)
		if (step->tiles[i].keys > keys && (!next || step->tiles[i].keys < next->keys))
			next = &step->tiles[i];
	return next;
}

/* Each 16 sums are followed by the norms of their terms. */
static void add_checksums(float *to, const float *from, size_t width)
{
	for (size_t k = 0; k < width; k++) {
		size_t sum = k / 16 * 32 + k % 16, norm = sum + 16;

		to[sum] += from[sum];
		to[norm] = sqrtf(to[norm] * to[norm] + from[norm] * from[norm]);
	}
}

/* A tile's checksums build on those of the next shorter one. */
void ork_pack_k(struct ork_step *step, uint32_t head)
{
	const struct ork_attention *a = step->attention;
	size_t width = a->plan.width;
	uint8_t *cells = step->k + 2 * width * a->plan.slice_keys * head;
	const float *before = NULL;
	const struct ork_step_tile *tile;
	struct reader reader;

	open_reader(&reader, step, head, false);
	for (uint32_t done = 0; (tile = next_longer(step, head, done)); done = tile->keys) {
		float *checksums = step->k_checksums + 2 * width * tile->twin;

		for (uint32_t key = done; key < tile->keys; key++)
			read_key(&reader, key, cells + ork_column_offset(width, key),
				 ORK_CELL_BYTES);
		for (size_t k = 0; k < width; k += ORK_K_ALIGN)
			ork_f16_checker.project(checksums + 2 * k,
						cells + ork_column_offset(width, done) +
							k / ORK_K_ALIGN * ORK_CELL_BYTES,
						ork_column_offset(width, ORK_F16_COLUMNS),
						a->key_factors + done, tile->keys - done,
						ORK_F16_COLUMNS);
		if (before)
			add_checksums(checksums, before, width);
		before = checksums;
	}
}

/* 32 keys, which lie in @rows, go into each copy of V that has them. */
static void store_v(const struct ork_step *step, uint32_t head, uint32_t key, const uint8_t *rows)
{
	size_t width = step->attention->plan.value_width;
	struct ork_range tiles = step->heads[head].tiles;

	for (size_t n = 0; n < width; n += ORK_F16_COLUMNS) {
		const uint8_t *made = NULL;

		for (uint32_t i = tiles.first; i < ork_range_end(tiles); i++) {
			const struct ork_program *program = &step->weighing.programs[i];
			uint8_t *cell;

			if (step->tiles[i].twin != i || key >= program->k)
				continue;
			cell = step->v + program->offset[DRM_ORK_WEIGHT] +
			       ork_column_offset(program->k, n) +
			       key / ORK_K_ALIGN * ORK_CELL_BYTES;
			if (made)
				ork_kernels()->copy_atoms(cell, ORK_ATOM_BYTES, made,
							  ORK_CELL_BYTES);
			else
				ork_kernels()->transpose(cell, rows + 2 * n, (ptrdiff_t)(2 * width),
							 2);
			made = cell;
		}
	}
}

void ork_pack_v(struct ork_step *step, uint32_t head)
{
	const struct ork_attention *a = step->attention;
	float *checksums = step->v_checksums + (size_t)head * a->plan.slice_keys;
	uint16_t rows[ORK_K_ALIGN * ORK_ATTENTION_MAX_WIDTH];
	size_t width = a->plan.value_width;
	struct reader reader;

	open_reader(&reader, step, head, true);
	for (uint32_t key = 0; key < step->heads[head].keys; key++) {
		uint16_t *row = rows + key % ORK_K_ALIGN * width;
		struct ork_expected sum = { .real = { 0 } };

		read_key(&reader, key, (uint8_t *)row, ROW_BYTES);
		ork_f16_checker.expect(&sum, row, a->value_pairs, width);
		checksums[key] = (float)sum.real[0];
		reader.slice->size += fabsf(checksums[key]);
		if ((key + 1) % ORK_K_ALIGN == 0)
			store_v(step, head, key + 1 - ORK_K_ALIGN, (const uint8_t *)rows);
	}
}
