// SPDX-License-Identifier: GPL-2.0-only
/* Runs each inner loop once, for the script "cycles" to trace. */
#include "bench/lines.h"
#include "bench/swiglu.h"
#include "cycles.h"
#include "kernels/expand.h"
#include "kernels/rows.h"
#include "probe.h"

#define VALUES 1024
#define COLUMNS 128
#define LONG_BYTES 8192
#define SEED (7ULL << 60)

static _Alignas(64) float in[MANY_SLICES * MANY_ROWS * COLUMNS], out[MANY_ROWS * COLUMNS];

static void probe_unpack(enum ork_sums sums, const struct ork_kernels *k)
{
	static struct ork_checksum found[MANY_ROWS];
	void *rows[MANY_ROWS];

	for (size_t i = 0; i < MANY_ROWS; i++)
		rows[i] = out + i * COLUMNS;
	for (int variant = 0; variant < UNPACK_VARIANTS; variant++) {
		size_t count = variant & UNPACK_MANY_ROWS ? MANY_ROWS : 1;
		size_t row = sums == ORK_SUMS_W4A8 ? 32 : 16;
		struct ork_unpack u = {
			.kind = sums,
			.sums = (const uint8_t *)in,
			.rows = count,
			.columns = COLUMNS,
			.slices = variant & UNPACK_MANY_SLICES ? MANY_SLICES : 1,
			.row_stride = row,
			.atom_stride = count * row,
			.stride_64 = count * 64 * sizeof(float),
			.slice_stride = sizeof(out),
			.low_at = 16,
			.factors = variant & UNPACK_CHECKS ? in : NULL,
			.found = found,
			.column_sums = (const int16_t *)in,
			.column_sum_rows = sums == ORK_SUMS_W4A8,
			.c = rows,
			.add = variant & UNPACK_ADDS,
			/* The benchmark scales all but int4's plain sums. */
			.epilogue.a_scales = sums == ORK_SUMS_I16 ? NULL : in,
			.epilogue.a_offsets = sums == ORK_SUMS_W4A8 ? in : NULL,
			.epilogue.b_scales = in,
		};

		PROBE(UNPACK_LOOP(sums, variant), COLUMNS, k->unpack(&u));
		u.column_sum_rows = MANY_SLICES;
		if (sums == ORK_SUMS_W4A8 && !variant)
			PROBE(MANY_COLUMN_SUMS, COLUMNS, k->unpack(&u));
	}
}

static void probe_rows(const struct ork_row_kernels *k, size_t count, int first)
{
	const struct ork_norm rms = { ORK_NORM_RMS, 1, in, NULL };
	const struct ork_norm layer = { ORK_NORM_LAYER, 1, in, in };
	void *to[STREAMED_ROWS];
	const struct ork_burst burst = { to, (uint8_t *)in, 0, STREAMED_ROWS, count * sizeof(*in) };

	for (size_t i = 0; i < STREAMED_ROWS; i++)
		to[i] = out;
	PROBE(first + 2 * RMS_NORM, 1, k->normalise(out, in, &rms, count));
	PROBE(first + 2 * LAYER_NORM, 1, k->normalise(out, in, &layer, count));
	PROBE(first + 2 * MULTIPLY, 1, k->multiply(out, in, in, ORK_FLOAT32, count));
	PROBE(first + 2 * MULTIPLY_BFLOATS, 1, k->multiply(out, in, in, ORK_BFLOAT16, count));
	PROBE(first + 2 * WIDEN_BFLOATS, 1, k->multiply(out, in, NULL, ORK_BFLOAT16, count));
	PROBE(first + 2 * SILU, 1, k->activate(out, ORK_ACTIVATION_SILU, count));
	PROBE(first + 2 * GELU, 1, k->activate(out, ORK_ACTIVATION_GELU, count));
	PROBE(first + 2 * TURN_HALVES, 1, k->turn(out, in, ORK_PAIR_HALVES, count));
	PROBE(first + 2 * TURN_NEIGHBOURS, 1, k->turn(out, in, ORK_PAIR_NEIGHBOURS, count));
	PROBE(first + 2 * ADD, 1, k->add(out, in, count));
	PROBE(first + 2 * TO_HALVES, 1, k->shorten(out, ORK_FLOAT16, count));
	PROBE(first + 2 * TO_BFLOATS, 1, k->shorten(out, ORK_BFLOAT16, count));
	PROBE(first + 2 * STREAM, STREAMED_ROWS, k->stream(&burst));
}

/* The sizes are no constants, as they are none in the module. */
static void probe_lines(size_t run, size_t chunk)
{
	volatile size_t landed;

	PROBE(SEED_SHORT, ORK_BATCH_ROW_BYTES, ork_lines_seed(out, run, SEED));
	PROBE(SEED_LONG, LONG_BYTES, ork_lines_seed(out, chunk, SEED));
	PROBE(SCAN_SHORT, ORK_BATCH_ROW_BYTES, landed = ork_lines_landed(in, run, SEED));
	PROBE(SCAN_LONG, LONG_BYTES, landed = ork_lines_landed(in, chunk, SEED));
	(void)landed;
}

/* Its scales are not zero, and no branch depends on a code. */
static void probe_expansion(const struct ork_expander *x)
{
	static uint8_t column[2 * VALUES];
	static float units[2 * VALUES / ORK_MAX_ROTATION];
	struct ork_expansion e = { .rotations = ARRAY_SIZE(units), .values = (void *)in, units };

	memset(column, 0x31, sizeof(column));
	for (e.format = ORK_GGUF_Q4_0; e.format <= ORK_GGUF_Q6_K; e.format++)
		PROBE(EXPAND_ROTATE + e.format - ORK_GGUF_Q4_0, 2 * VALUES, x->rotate(&e, column));
	PROBE(EXPAND_ROUND, 2 * VALUES, x->round((uint8_t *)out, 64, &e, 1));
	PROBE(EXPAND_GATHER, 8 * ORK_CELL_BYTES,
	      x->gather((void *)out, (void *)in, ORK_CELL_BYTES, 8));
}

int main(void)
{
	const struct ork_kernels *k = ork_kernels();
	volatile size_t run = ORK_BATCH_ROW_BYTES, chunk = LONG_BYTES;
	const int8_t *values = (const int8_t *)in;
	const uint8_t *bytes = (const uint8_t *)in;
	uint8_t *atoms = (uint8_t *)out;
	double sums[2] = { 0 };

	PROBE(PACK_I4, VALUES, k->pack_i4(atoms, 32, values, VALUES));
	PROBE(SPLIT_W4A8, VALUES, k->split_w4a8(atoms, atoms + 16, 32, values, VALUES));
	PROBE(COPY_DENSE, VALUES, k->copy_atoms(atoms, 16, bytes, VALUES));
	PROBE(COPY_ATOMS, VALUES, k->copy_atoms(atoms, 32, bytes, VALUES));
	PROBE(WIDEN, VALUES, k->widen(out, bytes, VALUES));
	PROBE(LARGEST, VALUES, k->largest(in, VALUES));
	PROBE(ROTATE, ORK_MAX_ROTATION, k->rotate(out, in, in, ORK_MAX_ROTATION));
	PROBE(QUANTISE, VALUES, k->quantise((int8_t *)out, in, 1, VALUES));
	PROBE(NARROW, VALUES, k->narrow((uint16_t *)out, in, 1, VALUES));
	PROBE(SUM_I8, VALUES, k->sum_i8(values, VALUES));
	PROBE(DOT_I8, VALUES, k->dot_i8(values, values, VALUES));
	PROBE(DOT_F16, VALUES, k->dot_f16(sums, bytes, in, VALUES));
	PROBE(PROJECT_ONE, 1, k->project((void *)out, bytes, 0, (void *)in, 1, false));
	PROBE(PROJECT_MANY, 1, k->project((void *)out, bytes, 0, (void *)in, MANY_CELLS, false));
	probe_lines(run, chunk);
	probe_rows(ork_row_kernels(), SHORT_VALUES, ROW_LOOPS);
	probe_rows(ork_row_kernels(), LONG_VALUES, ROW_LOOPS + 1);
	for (enum ork_sums kind = ORK_SUMS_I32; kind <= ORK_SUMS_F32; kind++)
		probe_unpack(kind, k);
	PROBE(BENCH_SWIGLU, VALUES, swiglu(out, in, in, VALUES));
	probe_expansion(ork_expander());
	return 0;
}
