// SPDX-License-Identifier: GPL-2.0-only
/*
 * The `peer` arm: the method of happyme531/rknpu2_matmul_open, on rknpu itself. Like that library
 * it times its strategies for each batch, and keeps the fastest.
 */
#include <err.h>
#include <sys/param.h>

#include "lib/must.h"
#include "measure.h"
#include "peer_run.h"

/* Up to this many rows, one thread may be faster than four. */
#define FEW_ROWS 16
#define SAFE_INT4_SLICE 480

struct peer {
	size_t count;
	struct peer_batch *batches[MAX_BATCHES];
};

struct tuner {
	const struct batch *batch;
	enum kind kind;
	struct strategy best;
	uint64_t best_ns;
};

static void run_batch(void *batch, struct use *use)
{
	peer_batch_run(batch, use);
}

static void try_strategy(struct tuner *tuner, struct strategy strategy)
{
	struct peer_batch *candidate = peer_batch_create(tuner->batch, tuner->kind, strategy);
	uint64_t ns;

	if (!candidate)
		return;
	ns = measure(run_batch, candidate).counts.ns;
	if (ns < tuner->best_ns) {
		tuner->best = strategy;
		tuner->best_ns = ns;
	}
	peer_batch_destroy(candidate);
}

static void try_slice(struct tuner *tuner, uint32_t slice)
{
	enum schedule last = slice < tuner->batch->k_padded ? ADD_LAST : ONE_CHAIN;

	for (enum schedule schedule = ONE_CHAIN; schedule <= last; schedule++)
		try_strategy(tuner, (struct strategy){ schedule, slice, false });
	if (tuner->batch->c_rows <= FEW_ROWS)
		try_strategy(tuner, (struct strategy){ ONE_CHAIN, slice, true });
}

/* The slice that cuts K as evenly as can be, into as many as @slice does. */
static uint32_t evened(uint32_t k, uint32_t slice)
{
	return roundup(howmany(k, howmany(k, slice)), ORK_K_ALIGN);
}

static void try_int4_slices(struct tuner *tuner, const struct codes *codes)
{
	uint32_t k = tuner->batch->k_padded, longest = MIN(k, codes->form->max_k);

	while (longest > SAFE_INT4_SLICE && !codes_allow(codes, tuner->batch, longest))
		longest -= ORK_K_ALIGN;
	try_slice(tuner, longest);
	if (evened(k, longest) != longest && codes_allow(codes, tuner->batch, evened(k, longest)))
		try_slice(tuner, evened(k, longest));
}

static struct strategy tune(const struct batch *batch, enum kind kind, const struct codes *codes)
{
	/* In bytes of a row. The chip holds 128 rows of 2048. */
	static const uint32_t lengths[] = { 1024, 2048, 3072, 4096, 8192 };
	struct tuner tuner = { batch, kind, .best_ns = UINT64_MAX };
	uint32_t tried = 0;

	if (kind == W4A8)
		try_int4_slices(&tuner, codes);
	for (size_t i = 0; kind != W4A8 && i < sizeof(lengths) / sizeof(*lengths); i++) {
		uint32_t slice = evened(batch->k_padded, lengths[i] * 8 / codes->form->input_bits);

		if (slice != tried)
			try_slice(&tuner, slice);
		tried = slice;
	}
	if (tuner.best_ns == UINT64_MAX)
		errx(EXIT_FAILURE, "the peer's chains or buffers cannot hold this shape");
	return tuner.best;
}

static void *open_peer(const struct workload *work)
{
	static const uint32_t forms[] = {
		[FP16] = ORK_FORM_F16_NATIVE, [INT8] = ORK_FORM_I8_NATIVE, [W4A8] = ORK_FORM_I4
	};
	struct peer *peer = must_alloc(1, sizeof(*peer));
	enum kind kind = work->recipe->kind;
	struct codes codes;

	rknpu_open();
	codes_create(&codes, work, forms[kind]);
	for (; peer->count < work->count; peer->count++) {
		const struct batch *batch = &work->batches[peer->count];
		struct strategy strategy = batch->shape->peer;

		if (strategy.schedule == TUNED)
			strategy = tune(batch, kind, &codes);
		peer->batches[peer->count] = peer_batch_create(batch, kind, strategy);
		MUST(peer->batches[peer->count]);
		peer_batch_fill(peer->batches[peer->count], &codes);
	}
	codes_destroy(&codes);
	return peer;
}

static void call(void *state, struct use *use)
{
	const struct peer *peer = state;

	for (size_t i = 0; i < peer->count; i++)
		peer_batch_run(peer->batches[i], use);
}

static void close_peer(void *state)
{
	struct peer *peer = state;

	for (size_t i = 0; i < peer->count; i++)
		peer_batch_destroy(peer->batches[i]);
	free(peer);
	rknpu_close();
}

const struct arm peer_arm = { open_peer, call, close_peer, NULL };
