// SPDX-License-Identifier: GPL-2.0-only
/*
 * The peer's call, with libork's inner loops and no check of any kind. It scans A for each row's
 * scale, and then follows one of three schedules:
 *
 *   ONE_CHAIN  packs all of A, submits every wave at once, and adds them up in one pass.
 *   ADD_EACH   submits wave by wave from another thread. Meanwhile it packs the next wave, and
 *              syncs the one before and adds it to C.
 *   ADD_LAST   is the same, but only syncs meanwhile, and adds in one pass at the end.
 *
 * The last pass over gate and up also applies SwiGLU.
 */
#include "peer_run.h"

#include "kernels/kernels.h"
#include "lib/must.h"
#include "peer_plan.h"
#include "swiglu.h"

/* Rows that one thread packs at a time: whole panels, and whole lines of native input. */
#define PACK_ROWS 8
#define MAX_SLICE 8192
#define PIECE_COLUMNS (ORK_UNPACK_COLUMNS / 2)

/* What one thread does at a time: rows of a band, and in a tile some of its columns too. */
struct piece {
	const struct band *band;
	struct ork_range rows;
	const struct tile *tile;
	struct ork_range columns;
};

struct peer_batch {
	struct peer_plan plan;
	struct vendor_buffer buffers[DRM_ORK_OPERANDS];
	struct vendor_job *jobs;
	uint32_t job_count;
	struct piece *inputs, *outputs;
	size_t input_count, output_count;
	const float **a; /* each row of all the matmuls, like the next two */
	void **c;
	float *a_scales;
	float *b_scales;
	int16_t *column_sums;
	/* What the pass or the submit in hand is about. */
	struct ork_range waves;
	const struct vendor_job *job;
	struct use *use;
};

static bool is_fp16(const struct peer_batch *peer)
{
	return peer->plan.form == ORK_FORM_F16_NATIVE;
}

static void scan(void *arg, size_t index)
{
	struct peer_batch *peer = arg;
	const struct piece *piece = &peer->inputs[index];

	for (size_t i = 0, row = piece->band->first + piece->rows.first; i < piece->rows.count;
	     i++) {
		uint32_t bits =
			ork_kernels()->largest(peer->a[row + i], peer->plan.batch->k_padded);

		peer->a_scales[row + i] = MAX(ork_bits_float(bits), 1e-30F) / 127;
	}
}

static void pack_row(const struct peer_batch *peer, const struct band *band, size_t row,
		     uint32_t wave)
{
	const struct ork_kernels *kernels = ork_kernels();
	const struct peer_plan *plan = &peer->plan;
	const float *from = peer->a[band->first + row] + (size_t)wave * plan->strategy.slice;
	size_t k = peer_wave_k(plan, wave), bytes = peer_bytes(plan, k);
	/* The rows that are interleaved, atom by atom. */
	size_t ways = plan->form == ORK_FORM_I8_NATIVE	? 1
		      : plan->form == ORK_FORM_I4_PANEL ? ORK_PANEL_ROWS
							: band->rows;
	size_t line = row * plan->split, stride = ways * ORK_ATOM_BYTES;
	uint8_t *to = peer->buffers[DRM_ORK_ACTIVATION].data +
		      peer_offset(plan, wave, plan->npu_rows, band->rows_before) +
		      line / ways * ways * bytes + line % ways * ORK_ATOM_BYTES;
	float factor = 1 / peer->a_scales[band->first + row];
	uint16_t values[MAX_SLICE];

	if (is_fp16(peer)) {
		kernels->narrow(values, from, factor, k);
		kernels->copy_atoms(to, stride, (const uint8_t *)values, bytes);
	} else if (plan->split == 1) {
		kernels->quantise((int8_t *)to, from, factor, k);
	} else {
		kernels->quantise((int8_t *)values, from, factor, k);
		kernels->split_w4a8(to, to + ORK_ATOM_BYTES, stride, (const int8_t *)values, k);
	}
}

static void pack(void *arg, size_t index)
{
	struct peer_batch *peer = arg;
	const struct piece *piece = &peer->inputs[index];

	if (peer->plan.strategy.schedule == ONE_CHAIN && !is_fp16(peer))
		scan(peer, index);
	for (uint32_t row = piece->rows.first; row < ork_range_end(piece->rows); row++)
		for (uint32_t wave = peer->waves.first; wave < ork_range_end(peer->waves); wave++)
			pack_row(peer, piece->band, row, wave);
}

/* @c has the piece's rows. */
static void add_piece(const struct peer_batch *peer, const struct piece *piece, void *const *c)
{
	const struct peer_plan *plan = &peer->plan;
	const struct band *band = piece->band;
	size_t cell = ork_form_get(plan->form)->output_bytes, row = band->first + piece->rows.first;
	size_t row_stride = (size_t)plan->split * ORK_ATOM_BYTES;
	bool first = !peer->waves.first;
	struct ork_unpack u = {
		.kind = is_fp16(peer)	   ? ORK_SUMS_F32
			: plan->split == 1 ? ORK_SUMS_I32
					   : ORK_SUMS_W4A8,
		.sums = peer->buffers[DRM_ORK_OUTPUT].data +
			peer->waves.first % plan->slots * plan->wave_bytes + piece->tile->c_offset +
			cell * piece->columns.first * band->rows + piece->rows.first * row_stride,
		.rows = piece->rows.count,
		.columns = piece->columns.count,
		.slices = peer->waves.count,
		.row_stride = row_stride,
		.atom_stride = (size_t)band->rows * ORK_ATOM_BYTES,
		.stride_64 = 64 * cell * band->rows,
		.slice_stride = plan->wave_bytes,
		.low_at = ORK_ATOM_BYTES,
		.first = piece->tile->column + piece->columns.first,
		.column_sums = peer->column_sums + (size_t)band->matmul * plan->n_padded,
		.column_sum_rows = first && plan->split > 1,
		.c = c,
		.add = !first,
		.epilogue = { .a_scales = peer->a_scales + row, .b_scales = peer->b_scales },
	};

	ork_kernels()->unpack(&u);
}

static void add(void *arg, size_t index)
{
	const struct peer_batch *peer = arg;
	const struct batch *batch = peer->plan.batch;
	const struct piece *piece = &peer->outputs[index];
	size_t row = piece->band->first + piece->rows.first;
	size_t column = piece->tile->column + piece->columns.first;
	bool gates = batch->gated && peer->waves.first + peer->waves.count == peer->plan.waves;
	_Alignas(64) float near[ORK_UNPACK_ROWS][PIECE_COLUMNS];
	void *c[ORK_UNPACK_ROWS];

	/* Sums that are complete in one pass never leave the cache. */
	for (size_t i = 0; i < piece->rows.count; i++)
		c[i] = gates && !peer->waves.first ? near[i] - column : peer->c[row + i];
	add_piece(peer, piece, c);
	for (size_t i = 0; gates && i < piece->rows.count; i++) {
		const float *sums = (const float *)c[i] + column;
		float *to = batch->gated + ((row + i) * batch->n + column) / 2;

		for (size_t n = 0; n < piece->columns.count; n += 2 * GATE_RUN)
			swiglu(to + n / 2, sums + n, sums + n + GATE_RUN, GATE_RUN);
	}
}

static void spread(struct peer_batch *peer, size_t count, void (*work)(void *arg, size_t i))
{
	ork_spread(peer->plan.strategy.one_thread ? NULL : &machine_threads, count, work, peer);
}

static void pack_waves(struct peer_batch *peer, uint32_t first, uint32_t count)
{
	const struct peer_plan *plan = &peer->plan;
	size_t start = peer_offset(plan, first, plan->npu_rows, 0);
	size_t end = peer_offset(plan, first + count - 1, plan->npu_rows, plan->npu_rows);

	peer->waves = (struct ork_range){ first, count };
	spread(peer, peer->input_count, pack);
	vendor_clean(&peer->buffers[DRM_ORK_ACTIVATION], start, end - start);
}

static void add_waves(struct peer_batch *peer, uint32_t first, uint32_t count)
{
	peer->waves = (struct ork_range){ first, count };
	spread(peer, peer->output_count, add);
}

static void take_wave(struct peer_batch *peer, uint32_t wave)
{
	const struct peer_plan *plan = &peer->plan;

	vendor_invalidate(&peer->buffers[DRM_ORK_OUTPUT], wave % plan->slots * plan->wave_bytes,
			  plan->wave_bytes);
	if (plan->strategy.schedule == ADD_EACH)
		add_waves(peer, wave, 1);
}

static void submit(void *arg)
{
	struct peer_batch *peer = arg;

	vendor_submit(peer->job, peer->use);
}

static void run_schedule(struct peer_batch *peer, struct use *use)
{
	const struct peer_plan *plan = &peer->plan;

	if (plan->strategy.schedule == ONE_CHAIN) {
		pack_waves(peer, 0, plan->waves);
		vendor_submit(peer->jobs, use);
		vendor_invalidate(&peer->buffers[DRM_ORK_OUTPUT], 0,
				  plan->waves * plan->wave_bytes);
		add_waves(peer, 0, plan->waves);
		return;
	}
	if (!is_fp16(peer))
		spread(peer, peer->input_count, scan);
	pack_waves(peer, 0, 1);
	peer->use = use;
	for (uint32_t wave = 0; wave < plan->waves; wave++) {
		peer->job = &peer->jobs[wave];
		machine_start(submit, peer);
		if (wave + 1 < plan->waves)
			pack_waves(peer, wave + 1, 1);
		if (wave)
			take_wave(peer, wave - 1);
		machine_join();
	}
	take_wave(peer, plan->waves - 1);
	if (plan->strategy.schedule == ADD_LAST)
		add_waves(peer, 0, plan->waves);
}

void peer_batch_run(struct peer_batch *peer, struct use *use)
{
	const struct vendor_buffer *sums = &peer->buffers[DRM_ORK_OUTPUT];

	machine_halve_sums(sums->data, is_fp16(peer) ? sums->created.size : 0);
	run_schedule(peer, use);
	machine_halve_sums(NULL, 0);
}

static void append(struct piece **pieces, size_t *count, struct piece piece)
{
	*pieces = reallocarray(*pieces, *count + 1, sizeof(piece));
	MUST(*pieces);
	(*pieces)[(*count)++] = piece;
}

static void cut_pieces(struct peer_batch *peer)
{
	const struct peer_plan *plan = &peer->plan;
	uint32_t step = plan->batch->c_rows < PACK_ROWS * THREADS ? PACK_ROWS / THREADS : PACK_ROWS;

	for (const struct band *b = plan->bands; b < plan->bands + plan->band_count; b++)
		for (uint32_t row = 0; row < b->count; row += step)
			append(&peer->inputs, &peer->input_count,
			       (struct piece){ b, .rows = ork_range_until(row, step, b->count) });
	for (const struct tile *t = plan->tiles; t < plan->tiles + plan->tile_count; t++) {
		uint32_t rows = t->band->count,
			 columns = MIN(t->columns, plan->batch->n - t->column);

		for (uint32_t n = 0; n < columns; n += PIECE_COLUMNS)
			for (uint32_t row = 0; row < rows; row += ORK_UNPACK_ROWS)
				append(&peer->outputs, &peer->output_count,
				       (struct piece){
					       t->band, ork_range_until(row, ORK_UNPACK_ROWS, rows),
					       t, ork_range_until(n, PIECE_COLUMNS, columns) });
	}
}

static void create_jobs(struct peer_batch *peer)
{
	const struct peer_plan *plan = &peer->plan;
	uint32_t waves = plan->strategy.schedule == ONE_CHAIN ? plan->waves : 1, counts[CORES];
	struct ork_program *programs =
		must_alloc((size_t)plan->tile_count * waves, sizeof(*programs));

	peer->job_count = plan->waves / waves;
	peer->jobs = must_alloc(peer->job_count, sizeof(*peer->jobs));
	for (size_t core = 0; core < CORES; core++)
		counts[core] = plan->core_tiles[core] * waves;
	for (uint32_t job = 0; job < peer->job_count; job++) {
		for (uint32_t i = 0; i < plan->tile_count * waves; i++)
			programs[i] = peer_program(plan, &plan->tiles[i / waves], job + i % waves);
		peer->jobs[job] = vendor_job_create(programs, counts, peer->buffers);
	}
	free(programs);
}

static void find_rows(struct peer_batch *peer)
{
	const struct batch *batch = peer->plan.batch;
	size_t row = 0;

	peer->a = must_alloc(batch->c_rows, sizeof(*peer->a));
	peer->c = must_alloc(batch->c_rows, sizeof(*peer->c));
	peer->a_scales = must_alloc(batch->c_rows, sizeof(*peer->a_scales));
	for (const struct matmul *m = batch->matmuls; m < batch->matmuls + batch->count; m++) {
		for (size_t i = 0; i < m->m; i++, row++) {
			peer->a[row] = batch->a + (size_t)m->a_rows[i] * batch->k_padded;
			peer->c[row] = batch->c + (size_t)m->c_rows[i] * batch->n;
			peer->a_scales[row] = 1;
		}
	}
}

struct peer_batch *peer_batch_create(const struct batch *batch, enum kind kind,
				     struct strategy strategy)
{
	struct peer_batch *peer = must_alloc(1, sizeof(*peer));
	const struct peer_plan *plan = &peer->plan;
	size_t line, columns;

	if (strategy.slice > MAX_SLICE || !peer_plan_create(&peer->plan, batch, kind, strategy)) {
		free(peer);
		return NULL;
	}
	line = peer_bytes(plan, batch->k_padded);
	columns = (size_t)plan->n_padded * batch->count;
	peer->buffers[DRM_ORK_ACTIVATION] = vendor_buffer_create(line * plan->npu_rows);
	peer->buffers[DRM_ORK_WEIGHT] = vendor_buffer_create(line * columns);
	peer->buffers[DRM_ORK_OUTPUT] = vendor_buffer_create(plan->wave_bytes * plan->slots);
	peer->b_scales = is_fp16(peer) ? NULL : must_alloc(plan->n_padded, sizeof(float));
	peer->column_sums = must_alloc(columns, sizeof(*peer->column_sums));
	find_rows(peer);
	cut_pieces(peer);
	create_jobs(peer);
	return peer;
}

void peer_batch_fill(struct peer_batch *peer, const struct codes *codes)
{
	const struct vendor_buffer *weights = &peer->buffers[DRM_ORK_WEIGHT];
	const struct peer_plan *plan = &peer->plan;
	const struct batch *batch = plan->batch;
	size_t bytes = peer_bytes(plan, batch->k_padded) * plan->n_padded;

	for (size_t i = 0; i < batch->count; i++) {
		for (uint32_t wave = 0; wave < plan->waves; wave++)
			codes_lay_out(codes,
				      weights->data + i * bytes +
					      peer_offset(plan, wave, plan->n_padded, 0),
				      &batch->matmuls[i], wave * plan->strategy.slice,
				      peer_wave_k(plan, wave), plan->n_padded);
		for (uint32_t n = 0; n < batch->n && plan->split > 1; n++)
			peer->column_sums[i * plan->n_padded + n] =
				(int16_t)codes_sum(codes, &batch->matmuls[i], n, batch->k_padded);
	}
	for (size_t n = 0; n < batch->n && peer->b_scales; n++)
		peer->b_scales[n] = codes->scale;
	vendor_clean(weights, 0, bytes * batch->count);
}

void peer_batch_destroy(struct peer_batch *peer)
{
	for (size_t i = 0; i < peer->job_count; i++)
		vendor_buffer_destroy(&peer->jobs[i].image);
	for (size_t i = 0; i < DRM_ORK_OPERANDS; i++)
		vendor_buffer_destroy(&peer->buffers[i]);
	peer_plan_destroy(&peer->plan);
	free(peer->jobs);
	free(peer->inputs);
	free(peer->outputs);
	free(peer->a);
	free(peer->c);
	free(peer->a_scales);
	free(peer->b_scales);
	free(peer->column_sums);
	free(peer);
}
