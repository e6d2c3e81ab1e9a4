// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stand-ins for libork's inner loops, which the linker puts behind ork_kernels(). Each notes the
 * memory that its loop touches and the cycles that it takes, and gives a result that is nothing
 * special.
 */
#include "attention_cycles.h"
#include "bench/lines.h"
#include "cache.h"
#include "cost.h"
#include "cycles.h"
#include "format/unpack_c.h"
#include "kernels/kernels.h"
#include "wrap.h"

static void run(enum loop loop, size_t units)
{
	cost_loop(loop_cycles[loop] * (double)units);
}

static void write_atoms(uint8_t *atoms, size_t stride, size_t bytes)
{
	for (size_t i = 0; i < bytes / ORK_ATOM_BYTES; i++)
		cache_write(atoms + i * stride, ORK_ATOM_BYTES);
}

static bool pack_i4(uint8_t *atoms, size_t stride, const int8_t *values, size_t count)
{
	cache_read(values, count);
	write_atoms(atoms, stride, count / 2);
	run(PACK_I4, count);
	return true;
}

static void split_w4a8(uint8_t *high, uint8_t *low, size_t stride, const int8_t *values,
		       size_t count)
{
	cache_read(values, count);
	write_atoms(high, stride, count / 2);
	write_atoms(low, stride, count / 2);
	run(SPLIT_W4A8, count);
}

static void copy_atoms(uint8_t *atoms, size_t stride, const uint8_t *from, size_t bytes)
{
	cache_read(from, bytes);
	write_atoms(atoms, stride, bytes);
	run(stride == ORK_ATOM_BYTES ? COPY_DENSE : COPY_ATOMS, bytes);
}

static void convert(enum loop loop, void *out, size_t out_bytes, const void *in, size_t in_bytes,
		    size_t count)
{
	cache_read(in, count * in_bytes);
	cache_write(out, count * out_bytes);
	run(loop, count);
}

static void widen(float *out, const uint8_t *halves, size_t count)
{
	convert(WIDEN, out, sizeof(*out), halves, 2, count);
}

static uint32_t largest(const float *in, size_t count)
{
	cache_read(in, count * sizeof(*in));
	run(LARGEST, count);
	return ork_float_bits(1);
}

static uint32_t rotate(float *out, const float *in, const float *gains, size_t count)
{
	cache_read(gains, count * sizeof(*gains));
	convert(ROTATE, out, sizeof(*out), in, sizeof(*in), count);
	return ork_float_bits(1);
}

static void quantise(int8_t *out, const float *in, float factor, size_t count)
{
	(void)factor;
	convert(QUANTISE, out, sizeof(*out), in, sizeof(*in), count);
}

static void narrow(uint16_t *out, const float *in, float factor, size_t count)
{
	(void)factor;
	convert(NARROW, out, sizeof(*out), in, sizeof(*in), count);
}

static int32_t sum_i8(const int8_t *values, size_t count)
{
	cache_read(values, count);
	run(SUM_I8, count);
	return 0;
}

static uint64_t dot_i8(const int8_t *values, const int8_t *digits, size_t count)
{
	cache_read(values, count);
	cache_read(digits, ORK_DIGITS * count);
	run(DOT_I8, count);
	return 0;
}

static void dot_f16(double *sums, const uint8_t *halves, const float *pairs, size_t count)
{
	(void)sums;
	cache_read(halves, 2 * count);
	cache_read(pairs, 2 * count * sizeof(*pairs));
	run(DOT_F16, count);
}

/* The value at @x on the line through (1, @one) and (@many, @at_many). */
static double interpolate(double one, double at_many, double many, size_t x)
{
	return one + (at_many - one) * ((double)x - 1) / (many - 1);
}

static void project(int64_t *sums, const uint8_t *cells, size_t stride, const int32_t *factors,
		    size_t count, bool nibbles)
{
	memset(sums, 0, ORK_K_ALIGN * sizeof(*sums));
	cache_read(factors, count * (nibbles ? 64 : 32) * sizeof(*factors));
	for (size_t i = 0; i < count; i++)
		cache_read(cells + i * stride, ORK_CELL_BYTES);
	cost_loop((nibbles ? 2 : 1) * interpolate(loop_cycles[PROJECT_ONE],
						  loop_cycles[PROJECT_MANY], MANY_CELLS, count));
}

static double unpack_cycles(const struct ork_unpack *u)
{
	const double *few = &loop_cycles[UNPACK_LOOP(
		u->kind, (u->add ? UNPACK_ADDS : 0) | (u->factors ? UNPACK_CHECKS : 0))];
	const double *many = few + UNPACK_MANY_SLICES;
	double column_sum =
		(loop_cycles[MANY_COLUMN_SUMS] - loop_cycles[UNPACK_LOOP(ORK_SUMS_W4A8, 0)]) /
		(MANY_SLICES - 1);

	return (double)u->columns *
	       (column_sum * ((double)MAX(u->column_sum_rows, 1) - 1) +
		interpolate(interpolate(few[0], few[UNPACK_MANY_ROWS], MANY_ROWS, u->rows),
			    interpolate(many[0], many[UNPACK_MANY_ROWS], MANY_ROWS, u->rows),
			    MANY_SLICES, u->slices));
}

static void read_columns(const void *array, const struct ork_unpack *u)
{
	if (array)
		cache_read((const uint32_t *)array + u->first, u->columns * sizeof(uint32_t));
}

/* One atom of every row. */
static void read_down(const uint8_t *top, const struct ork_unpack *u, size_t bytes)
{
	if (u->row_stride == bytes) {
		cache_read(top, u->rows * bytes);
		return;
	}
	for (size_t row = 0; row < u->rows; row++)
		cache_read(top + row * u->row_stride, bytes);
}

static void unpack(const struct ork_unpack *u)
{
	for (size_t slice = 0; slice < u->slices; slice++)
		for (size_t n = 0; n < u->columns; n += ORK_ATOM_BYTES / ork_sum_size(u->kind))
			read_down(ork_unpack_at(u, n) + slice * u->slice_stride, u,
				  ORK_ATOM_BYTES + (u->kind == ORK_SUMS_W4A8 ? u->low_at : 0));
	for (size_t row = 0; row < u->column_sum_rows; row++)
		cache_read(u->column_sums + row * u->column_sum_stride + u->first,
			   u->columns * sizeof(*u->column_sums));
	read_columns(u->factors, u);
	read_columns(u->epilogue.b_scales, u);
	read_columns(u->epilogue.bias, u);
	for (size_t row = 0; u->c && row < u->rows; row++)
		cache_write((uint32_t *)u->c[row] + u->first, u->columns * sizeof(uint32_t));
	cost_loop(unpack_cycles(u));
}

/* Some loops that pack weights are missing, so a timed call that reached one would crash. */
static const struct ork_kernels counted = {
	.pack_i4 = pack_i4,
	.split_w4a8 = split_w4a8,
	.copy_atoms = copy_atoms,
	.project = project,
	.transpose = counted_transpose,
	.project_f16 = counted_project_f16,
	.widen = widen,
	.largest = largest,
	.rotate = rotate,
	.quantise = quantise,
	.narrow = narrow,
	.sum_i8 = sum_i8,
	.dot_i8 = dot_i8,
	.dot_f16 = dot_f16,
	.unpack = unpack,
};

WRAP(const struct ork_kernels *, ork_kernels, (void))
{
	return cost_timed ? &counted : __real_ork_kernels();
}

WRAP(bool, ork_verify,
     (const struct ork_results *out, const struct ork_patch *patches, size_t count,
      struct ork_checksum *totals))
{
	/* The stand-ins' checksums mean nothing. */
	return cost_timed || __real_ork_verify(out, patches, count, totals);
}

/* The drain depends on what these two do, so they do it. */
void machine_seed(void *start, size_t size, uint64_t seed)
{
	ork_lines_seed(start, size, seed);
	if (cost_timed)
		cost_fill(loop_cycles[size < LONG_RUN ? SEED_SHORT : SEED_LONG] * (double)size,
			  start, size);
}

size_t machine_landed(const void *start, size_t size, uint64_t seed)
{
	size_t landed = ork_lines_landed(start, size, seed);

	if (cost_timed) {
		cache_read(start, size);
		run(size < LONG_RUN ? SCAN_SHORT : SCAN_LONG, size);
	}
	return landed;
}
