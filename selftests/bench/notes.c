// SPDX-License-Identifier: GPL-2.0-only
/*
 * The `notes` arm: batched int4 by the method of oRKLLM/ork-driver's lab notes, on rknpu itself.
 * It seeds the useful cells, syncs each core's output whole, and verifies a tile as it unpacks it.
 */
#include <err.h>

#include "codes.h"
#include "kernels/kernels.h"
#include "lib/must.h"
#include "vendor.h"

/* The notes' best at K = 512 that both of their boards run. */
#define K 512
#define ROWS 32
#define COLUMNS 256

#define ROW_BYTES (K / 2)
#define RUN_STRIDE (4 * ORK_BATCH_ROW_BYTES)
#define TILE_BYTES ((size_t)ROWS * COLUMNS / 64 * RUN_STRIDE)
#define SENTINEL 0x7ffe7ffe7ffe7ffeULL
/* Output that has not landed by then is missing. */
#define PATIENCE_NS 50000000

struct notes {
	const struct batch *batch;
	struct vendor_buffer buffers[DRM_ORK_OPERANDS];
	struct vendor_job job;
	uint32_t bands;
	struct ork_range cores[CORES]; /* of tiles, which count down the rows first */
	void **c;
	_Atomic bool missing;
};

static void pack(void *arg, size_t band)
{
	const struct notes *notes = arg;

	ork_kernels()->pack_i4(notes->buffers[DRM_ORK_ACTIVATION].data + band * ROWS * ROW_BYTES,
			       ORK_ATOM_BYTES, notes->batch->a_codes + band * ROWS * K, ROWS * K);
}

static void seed(void *arg, size_t core)
{
	const struct notes *notes = arg;
	const struct vendor_buffer *output = &notes->buffers[DRM_ORK_OUTPUT];
	size_t start = notes->cores[core].first * TILE_BYTES;
	size_t size = notes->cores[core].count * TILE_BYTES;

	for (size_t at = start; at < start + size; at += RUN_STRIDE)
		machine_seed(output->data + at, ORK_BATCH_ROW_BYTES, SENTINEL);
	vendor_clean(output, start, size);
}

static void invalidate(void *arg, size_t core)
{
	const struct notes *notes = arg;

	vendor_invalidate(&notes->buffers[DRM_ORK_OUTPUT], notes->cores[core].first * TILE_BYTES,
			  notes->cores[core].count * TILE_BYTES);
}

static void verify_and_unpack(void *arg, size_t tile)
{
	struct notes *notes = arg;
	struct ork_unpack u = {
		.kind = ORK_SUMS_I16,
		.sums = notes->buffers[DRM_ORK_OUTPUT].data + tile * TILE_BYTES,
		.rows = ROWS,
		.columns = COLUMNS,
		.slices = 1,
		.row_stride = RUN_STRIDE,
		.atom_stride = ORK_ATOM_BYTES,
		.stride_64 = ROWS * RUN_STRIDE,
		.first = tile / notes->bands * COLUMNS,
		.c = notes->c + tile % notes->bands * ROWS,
	};

	for (size_t at = 0; at < TILE_BYTES; at += RUN_STRIDE) {
		if (machine_landed(u.sums + at, ORK_BATCH_ROW_BYTES, SENTINEL) <
		    ORK_BATCH_ROW_BYTES)
			notes->missing = true;
	}
	ork_kernels()->unpack(&u);
}

static void call(void *state, struct use *use)
{
	struct notes *notes = state;
	uint64_t deadline;

	ork_spread(&machine_threads, notes->bands, pack, notes);
	vendor_clean(&notes->buffers[DRM_ORK_ACTIVATION], 0,
		     (size_t)notes->bands * ROWS * ROW_BYTES);
	ork_spread(&machine_threads, CORES, seed, notes);
	vendor_submit(&notes->job, use);
	deadline = machine_counts().ns + PATIENCE_NS;
	do {
		bool last_chance = machine_counts().ns > deadline;

		notes->missing = false;
		ork_spread(&machine_threads, CORES, invalidate, notes);
		ork_spread(&machine_threads, ork_range_end(notes->cores[CORES - 1]),
			   verify_and_unpack, notes);
		if (notes->missing && last_chance) {
			rknpu_reset();
			errx(EXIT_FAILURE, "this board drops batched programs of the notes' shape");
		}
	} while (notes->missing);
}

static void create_job(struct notes *notes, uint32_t tiles)
{
	struct ork_program *programs = must_alloc(tiles, sizeof(*programs));
	uint32_t counts[CORES];

	for (size_t core = 0; core < CORES; core++) {
		notes->cores[core] = ork_share(tiles, 1, core, CORES);
		counts[core] = notes->cores[core].count;
	}
	for (uint32_t i = 0; i < tiles; i++) {
		programs[i] = (struct ork_program){ ORK_FORM_I4_BATCH, ROWS, K, COLUMNS, { 0 } };
		programs[i].offset[DRM_ORK_ACTIVATION] = i % notes->bands * ROWS * ROW_BYTES;
		programs[i].offset[DRM_ORK_WEIGHT] = i / notes->bands * COLUMNS * ROW_BYTES;
		programs[i].offset[DRM_ORK_OUTPUT] = i * TILE_BYTES;
	}
	notes->job = vendor_job_create(programs, counts, notes->buffers);
	free(programs);
}

static void *open_notes(const struct workload *work)
{
	struct notes *notes = must_alloc(1, sizeof(*notes));
	const struct batch *batch = work->batches;
	size_t m = batch->matmuls->m, n = batch->n, tiles = m / ROWS * (n / COLUMNS);
	struct codes codes;

	MUST(batch->k == K && m % ROWS == 0 && n % COLUMNS == 0);
	rknpu_open();
	notes->batch = batch;
	notes->bands = m / ROWS;
	notes->c = must_alloc(m, sizeof(*notes->c));
	for (size_t row = 0; row < m; row++)
		notes->c[row] = batch->c + row * n;
	/* The padding rows read a little past the last. */
	notes->buffers[DRM_ORK_ACTIVATION] = vendor_buffer_create((m + 1) * ROW_BYTES);
	notes->buffers[DRM_ORK_WEIGHT] = vendor_buffer_create(n * ROW_BYTES);
	notes->buffers[DRM_ORK_OUTPUT] = vendor_buffer_create(tiles * TILE_BYTES);
	codes_create(&codes, work, ORK_FORM_I4_BATCH);
	codes_lay_out(&codes, notes->buffers[DRM_ORK_WEIGHT].data, batch->matmuls, 0, K, n);
	codes_destroy(&codes);
	vendor_clean(&notes->buffers[DRM_ORK_WEIGHT], 0, n * ROW_BYTES);
	create_job(notes, tiles);
	/* Boards have entered and left this form only by a reset. */
	MUST(rknpu_reset());
	return notes;
}

static void close_notes(void *state)
{
	struct notes *notes = state;

	MUST(rknpu_reset());
	vendor_buffer_destroy(&notes->job.image);
	for (size_t i = 0; i < DRM_ORK_OPERANDS; i++)
		vendor_buffer_destroy(&notes->buffers[i]);
	free(notes->c);
	free(notes);
	rknpu_close();
}

const struct arm notes_arm = { open_notes, call, close_notes, NULL };
